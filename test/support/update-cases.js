// Small updates, each with what a real API server answers. `npm run test:cluster` holds these labels against one.
const [OK, NO, NOT_CLIENT_SIDE, NOT_SERVER_SIDE] = [[], ['client', 'server'], ['client'], ['server']];

const container = { name: 'app', image: 'registry.example/app:1' };
const template = (spec) => ({
  metadata: { labels: { app: 'a', tier: 'web' } },
  spec: { containers: [container], ...spec },
});
const workload = { selector: { matchLabels: { app: 'a' } }, template: template() };
const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '2Gi' } } };
const version = (name, storage, served = true) => ({
  name,
  storage,
  served,
  schema: { openAPIV3Schema: { type: 'object' } },
});

const KINDS = {
  Deployment: ['apps/v1', { spec: workload }],
  DaemonSet: ['apps/v1', { spec: workload }],
  StatefulSet: [
    'apps/v1',
    { spec: { ...workload, serviceName: 'a', volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }] } },
  ],
  Job: ['batch/v1', { spec: { template: template({ restartPolicy: 'Never' }) } }],
  CronJob: [
    'batch/v1',
    { spec: { schedule: '0 0 * * *', jobTemplate: { spec: { template: template({ restartPolicy: 'Never' }) } } } },
  ],
  Pod: ['v1', { spec: { containers: [container], automountServiceAccountToken: false } }],
  Service: ['v1', { spec: { ports: [{ port: 80 }] } }],
  ConfigMap: ['v1', { data: { a: 'b' } }],
  Secret: ['v1', { stringData: { a: 'b' } }],
  PersistentVolumeClaim: ['v1', { spec: claim }],
  PersistentVolume: [
    'v1',
    { spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, hostPath: { path: '/a' } } },
  ],
  ResourceQuota: ['v1', { spec: { hard: { pods: '99' }, scopes: ['BestEffort', 'Terminating'] } }],
  RoleBinding: ['rbac.authorization.k8s.io/v1', { roleRef: { kind: 'Role', name: 'a' } }],
  StorageClass: ['storage.k8s.io/v1', { provisioner: 'example.com/a' }],
  CSIDriver: ['storage.k8s.io/v1', { spec: {} }],
  PriorityClass: ['scheduling.k8s.io/v1', { value: 10 }],
  RuntimeClass: ['node.k8s.io/v1', { handler: 'a' }],
  IngressClass: ['networking.k8s.io/v1', { spec: { controller: 'example.com/a' } }],
  EndpointSlice: ['discovery.k8s.io/v1', { addressType: 'IPv4', endpoints: [] }],
  ResourceClaimTemplate: [
    'resource.k8s.io/v1',
    { spec: { spec: { devices: { requests: [{ name: 'a', exactly: { deviceClassName: 'a' } }] } } } },
  ],
  CustomResourceDefinition: [
    'apiextensions.k8s.io/v1',
    {
      spec: {
        scope: 'Namespaced',
        names: { kind: 'Tide', plural: 'tides' },
        versions: [version('v1', true), version('v2', false)],
      },
    },
  ],
};

const POD = 'spec.template.spec';
const APP = `${POD}.containers.0`;
const probe = { httpGet: { port: 80 } };
const local = { 'spec.type': 'LoadBalancer', 'spec.externalTrafficPolicy': 'Local' };
const classed = (name) => ({ 'metadata.annotations': { 'volume.beta.kubernetes.io/storage-class': name } });
const csi = (more) => ({ 'spec.hostPath': undefined, 'spec.csi': { driver: 'a', volumeHandle: 'a', ...more } });
const limited = (more) => ({ 'spec.containers.0.resources': { limits: { cpu: '1' }, ...more } });
const indexed = { 'spec.completionMode': 'Indexed', 'spec.completions': 2, 'spec.parallelism': 2 };

/** Kind, the modes in which it is refused, what the new object sets, and what the old one sets. */
const TABLE = [
  ['Deployment', NO, { 'spec.selector.matchLabels.tier': 'web' }],
  ['Deployment', OK, { 'spec.selector.matchExpressions': [], [`${APP}.image`]: 'registry.example/app:2' }],
  ['Deployment', NOT_SERVER_SIDE, { 'spec.strategy': { type: 'Recreate' } }],
  ['Deployment', NOT_SERVER_SIDE, { 'spec.strategy': { type: 'Recreate', rollingUpdate: null } }],
  [
    'Deployment',
    OK,
    { 'spec.strategy': { type: 'Recreate' } },
    { 'spec.strategy': { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } },
  ],
  ['Deployment', OK, {}, { 'spec.strategy': { type: 'Recreate' } }],
  ['Deployment', NO, { apiVersion: 'apps/v1beta1' }],
  ['DaemonSet', NO, { 'spec.selector': { matchExpressions: [{ key: 'app', operator: 'In', values: ['a'] }] } }],
  ['DaemonSet', OK, { 'spec.updateStrategy': { type: 'OnDelete' } }],
  ['StatefulSet', NO, { 'spec.serviceName': 'b' }],
  ['StatefulSet', NO, { 'spec.volumeClaimTemplates.0.spec.storageClassName': '' }],
  ['StatefulSet', NO, { 'spec.volumeClaimTemplates.0.metadata.annotations': { a: '' } }],
  [
    'StatefulSet',
    OK,
    {
      'spec.volumeClaimTemplates.0.spec.resources.requests.storage': '2048Mi',
      'spec.podManagementPolicy': 'OrderedReady',
    },
  ],
  [
    'StatefulSet',
    OK,
    { 'spec.volumeClaimTemplates.0.status': {}, 'spec.volumeClaimTemplates.0.metadata.creationTimestamp': null },
  ],
  ['StatefulSet', OK, { 'spec.replicas': 3, 'spec.revisionHistoryLimit': 2 }],
  ['StatefulSet', NO, { 'spec.updateStrategy': { type: 'OnDelete' } }],
  ['StatefulSet', NOT_SERVER_SIDE, { 'spec.updateStrategy': { type: 'OnDelete', rollingUpdate: null } }],
  [
    'StatefulSet',
    OK,
    { 'spec.updateStrategy': { type: 'OnDelete' } },
    { 'spec.updateStrategy': { type: 'RollingUpdate' } },
  ],
  ['Job', NO, { [`${APP}.image`]: 'registry.example/app:2' }],
  ['Job', NO, { [`${APP}.securityContext`]: {} }],
  ['Job', NO, { [`${POD}.enableServiceLinks`]: true }],
  ['Job', NO, { [`${POD}.affinity`]: {} }],
  ['Job', NO, { 'spec.template.metadata.labels.more': '' }],
  [
    'Job',
    OK,
    {
      [`${POD}.securityContext`]: {},
      [`${POD}.hostPID`]: false,
      [`${APP}.resources`]: { limits: {} },
      [`${APP}.workingDir`]: '',
    },
  ],
  ['Job', OK, { [`${APP}.resources.limits.cpu`]: '500m' }, { [`${APP}.resources.limits.cpu`]: 0.5 }],
  [
    'Job',
    OK,
    { [`${APP}.livenessProbe`]: { httpGet: { port: 80, path: '/', scheme: 'HTTP' }, periodSeconds: 10 } },
    { [`${APP}.livenessProbe`]: probe },
  ],
  [
    'Job',
    OK,
    { [`${POD}.volumes`]: [{ name: 'v', configMap: { name: 'c', defaultMode: 420 } }] },
    { [`${POD}.volumes`]: [{ name: 'v', configMap: { name: 'c' } }] },
  ],
  ['Job', OK, { [`${APP}.env`]: [{ name: 'A', value: '' }] }, { [`${APP}.env`]: [{ name: 'A' }] }],
  ['Job', OK, { [`${POD}.serviceAccountName`]: 'a' }, { [`${POD}.serviceAccount`]: 'a' }],
  ['Job', OK, { [`${APP}.image`]: 'app', [`${APP}.imagePullPolicy`]: 'Always' }, { [`${APP}.image`]: 'app' }],
  ['Job', OK, { 'spec.parallelism': 4, 'spec.backoffLimit': 1 }],
  ['Job', NO, { 'spec.completions': 1, 'spec.parallelism': 2 }, { 'spec.parallelism': 2 }],
  ['Job', OK, { ...indexed, 'spec.completions': 5, 'spec.parallelism': 5 }, indexed],
  ['Job', NO, { ...indexed, 'spec.completions': 5 }, indexed],
  [
    'Job',
    OK,
    { [`${POD}.tolerations`]: [{ operator: 'Exists' }], 'spec.template.metadata.annotations': { a: 'b' } },
    { 'spec.suspend': true },
  ],
  ['Job', NO, { 'spec.suspend': true, [`${APP}.args`]: ['a'] }, { 'spec.suspend': true }],
  ['CronJob', OK, { [`spec.jobTemplate.${APP}.image`]: 'registry.example/app:2' }],
  ['Pod', OK, { 'spec.containers.0.image': 'registry.example/app:2' }],
  ['Pod', NO, { 'spec.containers.0.args': ['a'] }],
  ['Service', NO, { 'spec.clusterIP': 'None' }],
  ['Service', OK, {}, { 'spec.clusterIP': 'None' }],
  ['Service', NO, { 'spec.type': 'NodePort' }, { 'spec.clusterIP': 'None' }],
  ['Service', OK, { 'spec.type': 'LoadBalancer', 'spec.loadBalancerClass': 'example.com/a' }],
  [
    'Service',
    NO,
    { 'spec.type': 'LoadBalancer', 'spec.loadBalancerClass': 'example.com/a' },
    { 'spec.type': 'LoadBalancer' },
  ],
  ['Service', OK, {}, { 'spec.type': 'LoadBalancer', 'spec.loadBalancerClass': 'example.com/a' }],
  ['ConfigMap', OK, { immutable: true, 'data.a': 'c' }],
  ['ConfigMap', NO, { immutable: true, 'data.more': '' }, { immutable: true }],
  ['ConfigMap', NO, {}, { immutable: true }],
  ['ConfigMap', OK, { immutable: true, data: {} }, { immutable: true, data: undefined }],
  ['ConfigMap', NOT_CLIENT_SIDE, { 'data.a': '<'.repeat(44_000) }],
  ['ConfigMap', OK, { 'data.a': 'é'.repeat(130_000) }],
  ['ConfigMap', NO, { 'metadata.annotations.a': 'a'.repeat(262_144) }],
  ['Secret', NO, { type: 'example.com/a' }],
  ['Secret', OK, { immutable: true, stringData: undefined, data: { a: 'Yg==' }, type: 'Opaque' }, { immutable: true }],
  ['Secret', NO, { immutable: true, 'stringData.a': 'c' }, { immutable: true }],
  ['Secret', NO, { immutable: true, stringData: undefined, data: {} }, { immutable: true, stringData: undefined }],
  ['PersistentVolumeClaim', NO, { 'spec.resources.requests.storage': '1Gi' }],
  ['PersistentVolumeClaim', NO, { 'spec.storageClassName': 'b' }, { 'spec.storageClassName': '' }],
  ['PersistentVolumeClaim', OK, { 'spec.storageClassName': 'b', 'spec.volumeMode': 'Filesystem' }],
  ['PersistentVolume', NO, { 'spec.hostPath.path': '/b' }],
  [
    'PersistentVolume',
    OK,
    { 'spec.capacity.storage': '5Gi', 'spec.hostPath.type': '', 'spec.persistentVolumeReclaimPolicy': 'Delete' },
  ],
  ['ResourceQuota', NO, { 'spec.scopes': ['BestEffort'] }],
  ['ResourceQuota', OK, { 'spec.scopes': ['Terminating', 'BestEffort'] }],
  ['RoleBinding', NO, { 'roleRef.kind': 'ClusterRole' }],
  ['RoleBinding', OK, { 'roleRef.apiGroup': 'rbac.authorization.k8s.io', subjects: [{ kind: 'Group', name: 'a' }] }],
  ['StorageClass', NO, { volumeBindingMode: 'WaitForFirstConsumer' }],
  ['StorageClass', NO, { parameters: {} }, { parameters: {} }],
  ['StorageClass', OK, { reclaimPolicy: 'Delete', allowVolumeExpansion: true }],
  ['CSIDriver', NO, { 'spec.attachRequired': false }],
  ['CSIDriver', OK, { 'spec.fsGroupPolicy': 'File', 'spec.volumeLifecycleModes': ['Persistent'] }],
  ['PriorityClass', NO, { value: 11 }],
  ['RuntimeClass', NO, { handler: 'b' }],
  ['IngressClass', NO, { 'spec.controller': 'example.com/b' }],
  ['EndpointSlice', NO, { addressType: 'IPv6' }],
  ['Service', NO, { ...local, 'spec.healthCheckNodePort': 30_002 }, { ...local, 'spec.healthCheckNodePort': 30_001 }],
  ['Service', OK, local, { ...local, 'spec.healthCheckNodePort': 30_003 }],
  ['PersistentVolumeClaim', NO, classed('b'), classed('a')],
  ['PersistentVolumeClaim', NO, classed('a')],
  ['PersistentVolumeClaim', OK, { 'spec.storageClassName': 'a' }, classed('a')],
  ['PersistentVolume', OK, csi({ controllerExpandSecretRef: { name: 'a', namespace: 'a' } }), csi()],
  ['PersistentVolume', NO, csi({ volumeHandle: 'b' }), csi()],
  ['ResourceClaimTemplate', NO, { 'spec.spec.devices.requests.0.exactly.deviceClassName': 'b' }],
  ['Pod', NO, {}, { 'spec.tolerations': [{ key: 'a', operator: 'Exists' }] }],
  ['Pod', NO, { 'spec.containers.0.imagePullPolicy': 'Always' }],
  ['Pod', OK, { 'spec.containers.0.image': 'registry.example/app:latest' }],
  ['Pod', OK, limited({ requests: { cpu: '1' } }), limited()],
  ['Job', OK, { [`${APP}.livenessProbe`]: { ...probe, timeoutSeconds: 0 } }, { [`${APP}.livenessProbe`]: probe }],
  ['Secret', OK, { immutable: true, stringData: undefined, data: { a: 'Yg==\n' } }, { immutable: true }],
  ['RoleBinding', NO, { apiVersion: 'rbac.authorization.k8s.io/v1alpha1' }],
  ['ResourceClaimTemplate', NO, { apiVersion: 'resource.k8s.io/v1beta2' }],
  ['CustomResourceDefinition', NO, { 'spec.names.kind': 'Wave' }],
  ['CustomResourceDefinition', NO, { 'spec.versions': [version('v2', true)] }],
  ['CustomResourceDefinition', OK, { 'spec.versions': [version('v1', true)] }],
  ['CustomResourceDefinition', OK, { 'spec.versions': [version('v1', false, false), version('v2', true)] }],
];

function make(kind, index, settings = {}) {
  const [apiVersion, fields] = KINDS[kind];
  const isCrd = kind === 'CustomResourceDefinition';
  const object = structuredClone({
    apiVersion,
    kind,
    metadata: { name: isCrd ? `tides.case-${index}.example.com` : `case-${index}` },
    ...fields,
  });
  if (isCrd) object.spec.group = `case-${index}.example.com`;
  for (const [path, value] of Object.entries(settings)) {
    const keys = path.split('.');
    keys.slice(0, -1).reduce((parent, key) => (parent[key] ??= {}), object)[keys.at(-1)] = value;
  }
  return object;
}

export const CASES = TABLE.map(([kind, refusedIn, next, old], index) => ({
  title: `${kind} ${index}: ${JSON.stringify(old ?? {})} to ${JSON.stringify(next).slice(0, 120)}`,
  old: make(kind, index, old),
  next: make(kind, index, next),
  refusedIn,
}));

export function streamOf(side, cases = CASES) {
  return cases.map((one) => JSON.stringify(one[side])).join('\n---\n');
}

/** The titles of the cases that addonpin expects the server to refuse. */
export async function predictRefusals(box, mode) {
  box.write({ 'old.yaml': streamOf('old'), 'next.yaml': streamOf('next') });
  const [{ findings }] = (
    await box.json(`diff old.yaml next.yaml --kube-version 1.34${mode === 'server' ? ' --server-side' : ''}`)
  ).targets;
  const names = findings.filter(({ rejected }) => rejected).map(({ object }) => object.name);
  return CASES.filter(({ next }) => names.includes(next.metadata.name)).map(({ title }) => title);
}

export function labelledRefusals(mode) {
  return CASES.filter(({ refusedIn }) => refusedIn.includes(mode)).map(({ title }) => title);
}
