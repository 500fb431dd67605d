// The defaults that the API server sets, for the fields that it treats as immutable.
import { at, isMapping, listAt, mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { containersOf, splitImage } from '../pods.ts';

type Defaulter = (object: Mapping) => void;

function fill(target: unknown, defaults: Mapping): void {
  if (!isMapping(target)) return;
  for (const [key, value] of Object.entries(defaults)) {
    const current = target[key] ?? '';
    if (current === '' || (Array.isArray(current) && current.length === 0)) target[key] = value;
  }
}

function defaultContainer(container: unknown): void {
  const { tag, digest } = splitImage(textAt(container, 'image') ?? '');
  const imagePullPolicy = tag === 'latest' || (!tag && !digest) ? 'Always' : 'IfNotPresent';
  fill(container, {
    imagePullPolicy,
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
  });
  for (const port of listAt(container, 'ports')) fill(port, { protocol: 'TCP' });
  for (const variable of listAt(container, 'env')) fill(at(variable, 'valueFrom', 'fieldRef'), { apiVersion: 'v1' });
  const probes = ['livenessProbe', 'readinessProbe', 'startupProbe'].map((name) => at(container, name));
  for (const probe of probes) {
    const defaults = { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };
    for (const [key, value] of Object.entries(defaults)) mappingAt(probe)[key] ||= value;
  }
  for (const handler of [...probes, ...Object.values(mappingAt(container, 'lifecycle'))]) {
    fill(at(handler, 'httpGet'), { path: '/', scheme: 'HTTP' });
  }
}

function defaultClaim(claim: unknown): void {
  fill(at(claim, 'spec'), { volumeMode: 'Filesystem' });
}

function defaultVolume(volume: unknown): void {
  if (Object.keys(mappingAt(volume)).length === 1) fill(volume, { emptyDir: {} });
  for (const source of ['configMap', 'secret', 'downwardAPI', 'projected']) {
    fill(at(volume, source), { defaultMode: 0o644 });
  }
  for (const source of [volume, ...listAt(volume, 'projected', 'sources')]) {
    fill(at(source, 'serviceAccountToken'), { expirationSeconds: 3600 });
    for (const item of listAt(source, 'downwardAPI', 'items')) fill(at(item, 'fieldRef'), { apiVersion: 'v1' });
  }
  defaultClaim(at(volume, 'ephemeral', 'volumeClaimTemplate'));
}

function defaultPod(spec: unknown): void {
  if (!isMapping(spec)) return;
  fill(spec, {
    restartPolicy: 'Always',
    dnsPolicy: 'ClusterFirst',
    schedulerName: 'default-scheduler',
    terminationGracePeriodSeconds: 30,
    securityContext: {},
  });
  // The server keeps the deprecated `serviceAccount` equal to `serviceAccountName`.
  spec.serviceAccount = spec.serviceAccountName = textAt(spec, 'serviceAccountName') || spec.serviceAccount;
  for (const container of [...listAt(spec, 'containers'), ...listAt(spec, 'initContainers')]) {
    defaultContainer(container);
  }
  for (const volume of listAt(spec, 'volumes')) defaultVolume(volume);
}

const defaultBinding: Defaulter = ({ roleRef }) => fill(roleRef, { apiGroup: 'rbac.authorization.k8s.io' });

export const DEFAULTS: Record<string, Defaulter> = {
  'apps/Deployment'({ spec }) {
    fill(spec, { strategy: {} });
    fill(at(spec, 'strategy'), { type: 'RollingUpdate' });
    if (at(spec, 'strategy', 'type') === 'RollingUpdate') fill(at(spec, 'strategy'), { rollingUpdate: {} });
  },
  'apps/StatefulSet'({ spec }) {
    fill(spec, { podManagementPolicy: 'OrderedReady', updateStrategy: {} });
    if (!at(spec, 'updateStrategy', 'type')) {
      fill(at(spec, 'updateStrategy'), { type: 'RollingUpdate', rollingUpdate: {} });
    }
    for (const claim of listAt(spec, 'volumeClaimTemplates')) {
      defaultClaim(claim);
      fill(claim, { status: {} });
      fill(at(claim, 'status'), { phase: 'Pending' });
      Object.assign(mappingAt(claim), { apiVersion: null, kind: null });
    }
  },
  'batch/Job'({ spec }) {
    if ((at(spec, 'completions') ?? at(spec, 'parallelism') ?? undefined) === undefined) fill(spec, { completions: 1 });
    fill(spec, { parallelism: 1, completionMode: 'NonIndexed' });
    for (const rule of listAt(spec, 'podFailurePolicy', 'rules')) {
      for (const condition of listAt(rule, 'onPodConditions')) fill(condition, { status: 'True' });
    }
    defaultPod(at(spec, 'template', 'spec'));
  },
  '/Pod'({ spec }) {
    defaultPod(spec);
    for (const { resources } of containersOf({ spec })) {
      fill(resources, { requests: {} });
      fill(at(resources, 'requests'), mappingAt(resources, 'limits'));
    }
    fill(spec, { enableServiceLinks: true, serviceAccountName: 'default', serviceAccount: 'default' });
  },
  '/Service': ({ spec }) => fill(spec, { type: 'ClusterIP', clusterIP: at(spec, 'clusterIPs', 0) }),
  '/Secret'(secret) {
    const data = mappingAt(secret, 'data');
    // Go's base64 decoder ignores line breaks.
    for (const [key, text] of Object.entries(data)) {
      data[key] = typeof text === 'string' ? text.replace(/[\r\n]/g, '') : text;
    }
    for (const [key, text] of Object.entries(mappingAt(secret, 'stringData'))) {
      secret.data = { ...mappingAt(secret, 'data'), [key]: Buffer.from(String(text)).toString('base64') };
    }
    secret.stringData = undefined;
    fill(secret, { type: 'Opaque' });
  },
  '/PersistentVolumeClaim': defaultClaim,
  '/PersistentVolume': defaultClaim,
  'rbac.authorization.k8s.io/RoleBinding': defaultBinding,
  'rbac.authorization.k8s.io/ClusterRoleBinding': defaultBinding,
  'storage.k8s.io/StorageClass': (object) => fill(object, { reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' }),
  'storage.k8s.io/CSIDriver': ({ spec }) =>
    fill(spec, {
      attachRequired: true,
      podInfoOnMount: false,
      volumeLifecycleModes: ['Persistent'],
      fsGroupPolicy: 'ReadWriteOnceWithFSType',
    }),
  'scheduling.k8s.io/PriorityClass': (object) => fill(object, { preemptionPolicy: 'PreemptLowerPriority', value: 0 }),
  'apiextensions.k8s.io/CustomResourceDefinition': ({ spec }) => fill(spec, { scope: 'Namespaced' }),
};
