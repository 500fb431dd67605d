// The checks that the API server runs when a built-in kind is updated, modelled on pkg/apis/*/validation.
import { isDeepStrictEqual } from 'node:util';
import { at, isMapping, listAt, mappingAt, textAt, type Mapping } from '../../data/access.ts';
import type { Update } from './apply.ts';
import { amountOf } from './quantity.ts';

// The API server compares Go values, not YAML. This module normalises values, so that equivalent ones compare equal.

const names = (list: string): Set<string> => new Set(list.split(' '));

/** Maps of user-defined keys, in which an empty value differs from a missing key. */
const TEXT_MAPS = names(
  'labels annotations matchLabels nodeSelector parameters data binaryData volumeAttributes options',
);
const QUANTITY_MAPS = names('limits requests capacity overhead hard');
const QUANTITIES = names('sizeLimit divisor');
/** Fields that are not pointers in Go, so that their zero value equals leaving them out. */
const PLAIN_VALUES = names(
  'hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly hostPort initialDelaySeconds divisor',
);
const PLAIN_STRUCTS = names('metadata resources status');
/** Fields of type `*string`, where an empty string differs from a missing field. */
const OPTIONAL_TEXTS = names('storageClassName runtimeClassName loadBalancerClass');

function storedField(key: string, value: unknown): unknown {
  if (isMapping(value) && (TEXT_MAPS.has(key) || QUANTITY_MAPS.has(key))) {
    const normalise = QUANTITY_MAPS.has(key) ? amountOf : (item: unknown) => item ?? '';
    const entries = Object.entries(value).map(([name, item]) => [name, normalise(item)]);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  const inner = QUANTITIES.has(key) && value !== null ? amountOf(value) : stored(value);
  if (Array.isArray(inner)) return inner.length > 0 ? inner : undefined;
  if (isMapping(inner)) return PLAIN_STRUCTS.has(key) && Object.keys(inner).length === 0 ? undefined : inner;
  const isZero = inner === '' ? !OPTIONAL_TEXTS.has(key) : !inner && PLAIN_VALUES.has(key);
  return isZero ? undefined : (inner ?? undefined);
}

export function stored(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(stored);
  if (!isMapping(value)) return value;
  const fields = Object.entries(value).map(([key, child]) => [key, storedField(key, child)]);
  return Object.fromEntries(fields.filter(([, child]) => child !== undefined));
}

function isSameField(key: string, a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(storedField(key, a), storedField(key, b));
}

export interface Rejection {
  field: string;
  /** The words that follow the field's name in the message. The default is "cannot change". */
  reason?: string;
  remedy?: string;
}

type Validator = (update: Update) => Rejection[];

function differs({ live, next }: Pick<Update, 'live' | 'next'>, field: string): boolean {
  const path = field.split('.');
  return !isSameField(path.at(-1) ?? '', at(live, ...path), at(next, ...path));
}

function immutable(...fields: string[]): Validator {
  return (update) => fields.filter((field) => differs(update, field)).map((field) => ({ field }));
}

/** Treats every field under `parent` as immutable, except those in `mutable`. */
function allBut(update: Update, parent: string, mutable: readonly string[]): Rejection[] {
  const keys = new Set(
    [update.live, update.next].flatMap((side) => Object.keys(mappingAt(side, ...parent.split('.')))),
  );
  return immutable(...[...keys].filter((key) => !mutable.includes(key)).map((key) => `${parent}.${key}`))(update);
}

/** The server compares these fields strictly with the stored object, from which empty maps have been dropped. */
function emptyMaps({ applied, live }: Update, ...fields: string[]): Rejection[] {
  const isEmpty = (value: unknown): boolean => Object.keys(mappingAt(value)).length === 0;
  return fields
    .filter((field) => isMapping(applied[field]) && isEmpty(applied[field]) && isEmpty(live[field]))
    .map((field) => ({
      field,
      reason: 'is written as {}, which the API server treats as a change',
      remedy: 'Remove the empty field with a patch.',
    }));
}

function leftoverRollingUpdate({ next }: Update, strategy: string): Rejection[] {
  const { type, rollingUpdate } = mappingAt(next, 'spec', strategy);
  if (type === 'RollingUpdate' || !rollingUpdate) return [];
  const patch = JSON.stringify({
    spec: { [strategy]: { type: strategy === 'strategy' ? 'Recreate' : 'OnDelete', rollingUpdate: null } },
  });
  const remedy = `First change the live object: kubectl patch KIND NAME --patch '${patch}'`;
  const reason = `stays on the live object, and is not allowed with type ${String(type)}`;
  return [{ field: `spec.${strategy}.rollingUpdate`, reason, remedy }];
}

function jobTemplate(update: Update): Rejection[] {
  if (at(update.live, 'spec', 'suspend') !== true) return immutable('spec.template')(update);
  // The scheduling fields of a suspended Job can change until it first starts.
  const affinity = ['podAffinity', 'podAntiAffinity'].filter((key) =>
    differs(update, `spec.template.spec.affinity.${key}`),
  );
  const others = allBut(update, 'spec.template.spec', ['nodeSelector', 'tolerations', 'schedulingGates', 'affinity']);
  return [...affinity, ...others].length > 0 ? [{ field: 'spec.template' }] : [];
}

const job: Validator = (update) => {
  if (update.isReplace && !at(update.applied, 'spec', 'selector')) {
    return [{ field: 'spec.selector', reason: 'was generated by the server, and replacing the Job would drop it' }];
  }
  const { completionMode, completions, parallelism } = mappingAt(update.next, 'spec');
  const isElastic = completionMode === 'Indexed' && completions === parallelism;
  const fixed = [
    'selector',
    'completionMode',
    'podFailurePolicy',
    'backoffLimitPerIndex',
    'successPolicy',
    'managedBy',
  ];
  if (!isElastic) fixed.push('completions');
  return [...jobTemplate(update), ...immutable(...fixed.map((field) => `spec.${field}`))(update)];
};

const pod: Validator = (update) => {
  const withoutImages = (side: Mapping): Mapping => {
    const strip = (list: string) => [
      list,
      listAt(side, 'spec', list).map((container, index) => ({
        ...mappingAt(container),
        image: '',
        // In a patch, an omitted imagePullPolicy keeps its live value, whatever the new image would default to.
        ...(update.isReplace || at(update.applied, 'spec', list, index, 'imagePullPolicy')
          ? {}
          : { imagePullPolicy: '' }),
      })),
    ];
    return { spec: { ...mappingAt(side, 'spec'), ...Object.fromEntries(['containers', 'initContainers'].map(strip)) } };
  };
  const sides = { ...update, live: withoutImages(update.live), next: withoutImages(update.next) };
  const [had = [], has = []] = [update.live, update.next].map((side) =>
    listAt(side, 'spec', 'tolerations').map((toleration) => ({ ...mappingAt(toleration), tolerationSeconds: null })),
  );
  const losesToleration = had.some((toleration) => !has.some((other) => isSameField('', toleration, other)));
  return [
    ...allBut(sides, 'spec', ['activeDeadlineSeconds', 'tolerations', 'schedulingGates']),
    ...(losesToleration ? [{ field: 'spec.tolerations', reason: 'can only be added to' }] : []),
  ];
};

const service: Validator = (update) => {
  const [old, next] = [mappingAt(update.live, 'spec'), mappingAt(update.next, 'spec')];
  if (old.type === 'ExternalName' || next.type === 'ExternalName') return [];
  const found: Rejection[] = [];
  // An omitted clusterIP keeps its live value.
  if (next.clusterIP && next.clusterIP !== old.clusterIP) found.push({ field: 'spec.clusterIP' });
  else if (old.clusterIP === 'None' && next.type !== 'ClusterIP') {
    found.push({ field: 'spec.clusterIP', reason: `stays None, which a ${String(next.type)} cannot have` });
  }
  if (old.type === 'LoadBalancer' && next.type === 'LoadBalancer') {
    found.push(...immutable('spec.loadBalancerClass')(update));
    // If healthCheckNodePort is omitted, the server keeps the port that it allocated.
    const isChecked = [old, next].every((side) => side.externalTrafficPolicy === 'Local') && next.healthCheckNodePort;
    if (isChecked) found.push(...immutable('spec.healthCheckNodePort')(update));
  }
  const [family, nextFamily] = [textAt(old, 'ipFamilies', 0), textAt(next, 'ipFamilies', 0)];
  if (old.clusterIP !== 'None' && family && nextFamily && family !== nextFamily) {
    found.push({ field: 'spec.ipFamilies' });
  }
  return found;
};

function frozenData(update: Update, strict: string): Rejection[] {
  if (update.live.immutable !== true) return [];
  const changed = immutable('immutable', 'data', 'binaryData')(update);
  return [
    ...changed.map(({ field }) => ({ field, reason: 'cannot change once immutable is true' })),
    ...emptyMaps(update, strict),
  ];
}

export function claimGrowth({ live, next }: Update): number {
  const [old, size] = [live, next].map((side) => amountOf(at(side, 'spec', 'resources', 'requests', 'storage')));
  return (size ?? 0) - (old ?? 0);
}

const CLASS = 'volume.beta.kubernetes.io/storage-class';

/** The fields that a claim now sets, and that the cluster has most likely filled in with a value of its own. */
export function claimFieldsFilledIn({ live, next }: Update): string[] {
  const hasClass = textAt(live, 'metadata', 'annotations', CLASS) !== undefined;
  return ['storageClassName', 'volumeName']
    .filter((field) => textAt(live, 'spec', field) === undefined && textAt(next, 'spec', field) !== undefined)
    .filter((field) => (field === 'volumeName' ? textAt(next, 'spec', field) !== '' : !hasClass))
    .map((field) => `spec.${field}`);
}

const claim: Validator = (update) => {
  const unset = ['storageClassName', 'volumeName'].filter((field) =>
    isSameField(field, at(update.live, 'spec', field), undefined),
  );
  const shrinks =
    claimGrowth(update) < 0 ? [{ field: 'spec.resources.requests.storage', reason: 'cannot shrink' }] : [];
  const [old, next] = [update.live, update.next].map((side) => textAt(side, 'metadata', 'annotations', CLASS));
  const movesToSpec = next === undefined && old === at(update.next, 'spec', 'storageClassName');
  return [
    ...(old === next || movesToSpec ? [] : [{ field: `metadata.annotations.${CLASS}` }]),
    ...allBut(update, 'spec', ['resources', 'volumeAttributesClassName', ...unset]),
    ...immutable('spec.resources.limits')(update),
    ...shrinks,
  ];
};

const VOLUME_SETTINGS = [
  'capacity',
  'accessModes',
  'claimRef',
  'persistentVolumeReclaimPolicy',
  'storageClassName',
  'mountOptions',
  'volumeAttributesClassName',
];

/** Besides VOLUME_SETTINGS, nodeAffinity and csi.controllerExpandSecretRef can be set while they are unset. */
const volume: Validator = (update) => {
  const { csi, nodeAffinity } = mappingAt(update.live, 'spec');
  const once = at(csi, 'controllerExpandSecretRef') ? [] : ['controllerExpandSecretRef'];
  return [
    ...allBut(update, 'spec', [...VOLUME_SETTINGS, ...(csi ? ['csi'] : []), ...(nodeAffinity ? [] : ['nodeAffinity'])]),
    ...(csi ? allBut(update, 'spec.csi', once) : []),
  ];
};

const STATEFUL_SETTINGS = [
  'replicas',
  'ordinals',
  'template',
  'updateStrategy',
  'revisionHistoryLimit',
  'minReadySeconds',
  'persistentVolumeClaimRetentionPolicy',
];

export const VALIDATORS: Record<string, Validator> = {
  'apps/Deployment': (update) => [...immutable('spec.selector')(update), ...leftoverRollingUpdate(update, 'strategy')],
  'apps/DaemonSet': immutable('spec.selector'),
  'apps/ReplicaSet': immutable('spec.selector'),
  'apps/StatefulSet': (update) => [
    ...allBut(update, 'spec', STATEFUL_SETTINGS),
    ...leftoverRollingUpdate(update, 'updateStrategy'),
  ],
  'batch/Job': job,
  '/Pod': pod,
  '/Service': service,
  '/ConfigMap': (update) => frozenData(update, 'binaryData'),
  '/Secret': (update) => [...immutable('type')(update), ...frozenData(update, 'data')],
  '/PersistentVolumeClaim': claim,
  '/PersistentVolume': volume,
  '/ResourceQuota'(update) {
    const [live = {}, next = {}] = [update.live, update.next].map((side) => ({
      spec: { scopes: listAt(side, 'spec', 'scopes').toSorted() },
    }));
    return immutable('spec.scopes')({ ...update, live, next });
  },
  'rbac.authorization.k8s.io/RoleBinding': immutable('roleRef'),
  'rbac.authorization.k8s.io/ClusterRoleBinding': immutable('roleRef'),
  'storage.k8s.io/StorageClass': (update) => [
    ...immutable('provisioner', 'parameters', 'reclaimPolicy', 'volumeBindingMode')(update),
    ...emptyMaps(update, 'parameters'),
  ],
  'storage.k8s.io/CSIDriver'(update) {
    const untilRecently =
      (update.cluster.kubeVersion ?? Infinity) < 29 ? ['spec.podInfoOnMount', 'spec.fsGroupPolicy'] : [];
    return immutable('spec.attachRequired', 'spec.volumeLifecycleModes', ...untilRecently)(update);
  },
  'storage.k8s.io/VolumeAttributesClass': immutable('driverName', 'parameters'),
  'resource.k8s.io/ResourceClaim': immutable('spec'),
  'resource.k8s.io/ResourceClaimTemplate': immutable('spec'),
  'scheduling.k8s.io/PriorityClass': immutable('value', 'preemptionPolicy'),
  'networking.k8s.io/IngressClass': immutable('spec.controller'),
  'node.k8s.io/RuntimeClass': immutable('handler'),
  'discovery.k8s.io/EndpointSlice': immutable('addressType'),
  'apiextensions.k8s.io/CustomResourceDefinition': immutable('spec.scope', 'spec.names.kind'),
};
