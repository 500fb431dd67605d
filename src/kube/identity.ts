import { truncate } from '../base/collections.ts';
import { textAt, type Mapping } from '../data/access.ts';

/** The identity of an object in a cluster, which does not include the API version. */
export interface ObjectId {
  group: string;
  kind: string;
  namespace: string;
  name: string;
}

export interface KubeObject {
  id: ObjectId;
  apiVersion: string;
  body: Mapping;
}

const CLUSTER_SCOPED: Record<string, string> = {
  '': 'Namespace Node PersistentVolume ComponentStatus',
  'admissionregistration.k8s.io':
    'MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding MutatingAdmissionPolicy MutatingAdmissionPolicyBinding',
  'apiextensions.k8s.io': 'CustomResourceDefinition',
  'apiregistration.k8s.io': 'APIService',
  'certificates.k8s.io': 'CertificateSigningRequest ClusterTrustBundle',
  'flowcontrol.apiserver.k8s.io': 'FlowSchema PriorityLevelConfiguration',
  'networking.k8s.io': 'IngressClass IPAddress ServiceCIDR',
  'node.k8s.io': 'RuntimeClass',
  policy: 'PodSecurityPolicy',
  'rbac.authorization.k8s.io': 'ClusterRole ClusterRoleBinding',
  'resource.k8s.io': 'DeviceClass ResourceSlice',
  'scheduling.k8s.io': 'PriorityClass',
  'storage.k8s.io': 'StorageClass CSIDriver CSINode VolumeAttachment VolumeAttributesClass',
};

/** The groups that replaced `extensions`. The API server stores an object once, under either group. */
const FROM_EXTENSIONS: Record<string, string> = {
  Deployment: 'apps',
  DaemonSet: 'apps',
  ReplicaSet: 'apps',
  Ingress: 'networking.k8s.io',
  NetworkPolicy: 'networking.k8s.io',
  PodSecurityPolicy: 'policy',
};

/** `apps/Deployment`, or `/Secret` for the core group. */
export function typeOf({ group, kind }: Pick<ObjectId, 'group' | 'kind'>): string {
  return `${group === 'extensions' ? (FROM_EXTENSIONS[kind] ?? group) : group}/${kind}`;
}

/** A CRD's group must contain a dot, and cannot be one of the built-in groups. */
export function isBuiltIn({ group }: Pick<ObjectId, 'group'>): boolean {
  return !group.includes('.') || group in CLUSTER_SCOPED || /^(coordination|discovery|events)\.k8s\.io$/.test(group);
}

export const CRD = 'apiextensions.k8s.io/CustomResourceDefinition';

export function objectKey(id: ObjectId): string {
  return `${typeOf(id)}\n${id.namespace || 'default'}\n${id.name}`;
}

export function describeObject({ kind, namespace, name }: ObjectId): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function describeObjects(objects: readonly { id: ObjectId }[], most?: number): string {
  const names = objects.map(({ id }) => describeObject(id));
  return truncate(names, most);
}

/** The types that take no namespace: Kubernetes' own, and those that a CRD among `bodies` declares. */
export function clusterScopedTypes(bodies: readonly Mapping[]): Set<string> {
  return new Set([
    ...Object.entries(CLUSTER_SCOPED).flatMap(([group, kinds]) => kinds.split(' ').map((kind) => `${group}/${kind}`)),
    ...bodies
      .filter((body) => body.kind === 'CustomResourceDefinition' && textAt(body, 'spec', 'scope') === 'Cluster')
      .map((body) => `${textAt(body, 'spec', 'group')}/${textAt(body, 'spec', 'names', 'kind')}`),
  ]);
}

const BUILT_IN_CLUSTER_SCOPED: ReadonlySet<string> = clusterScopedTypes([]);

export function identify(body: Mapping, clusterScoped = BUILT_IN_CLUSTER_SCOPED, defaultNamespace = ''): KubeObject {
  const apiVersion = textAt(body, 'apiVersion') ?? '';
  const type = {
    group: apiVersion.slice(0, Math.max(0, apiVersion.lastIndexOf('/'))),
    kind: textAt(body, 'kind') ?? '',
  };
  const namespace = clusterScoped.has(typeOf(type)) ? '' : textAt(body, 'metadata', 'namespace') || defaultNamespace;
  const name = textAt(body, 'metadata', 'name') ?? textAt(body, 'metadata', 'generateName') ?? '';
  return { id: { ...type, namespace, name }, apiVersion, body };
}
