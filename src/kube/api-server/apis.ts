// Which versions of Kubernetes' own APIs a release serves.
import { typeOf, type KubeObject } from '../identity.ts';

type Releases = [minor: number, apiVersion: string, kinds?: string][];

/** The 1.x release that removed each API, from the Deprecated API Migration Guide. A row without kinds covers all. */
const REMOVALS: Releases = [
  [16, 'extensions/v1beta1', 'Deployment DaemonSet ReplicaSet NetworkPolicy PodSecurityPolicy'],
  [16, 'apps/v1beta1'],
  [16, 'apps/v1beta2'],
  [22, 'extensions/v1beta1', 'Ingress'],
  [22, 'networking.k8s.io/v1beta1', 'Ingress IngressClass'],
  [22, 'admissionregistration.k8s.io/v1beta1', 'MutatingWebhookConfiguration ValidatingWebhookConfiguration'],
  [22, 'apiextensions.k8s.io/v1beta1'],
  [22, 'apiregistration.k8s.io/v1beta1'],
  [22, 'certificates.k8s.io/v1beta1', 'CertificateSigningRequest'],
  [22, 'coordination.k8s.io/v1beta1', 'Lease'],
  [22, 'rbac.authorization.k8s.io/v1beta1'],
  [22, 'scheduling.k8s.io/v1beta1', 'PriorityClass'],
  [22, 'storage.k8s.io/v1beta1', 'CSIDriver CSINode StorageClass VolumeAttachment'],
  [25, 'autoscaling/v2beta1'],
  [25, 'batch/v1beta1'],
  [25, 'discovery.k8s.io/v1beta1'],
  [25, 'events.k8s.io/v1beta1'],
  [25, 'node.k8s.io/v1beta1'],
  [25, 'policy/v1beta1'],
  [26, 'autoscaling/v2beta2'],
  [26, 'flowcontrol.apiserver.k8s.io/v1beta1'],
  [27, 'storage.k8s.io/v1beta1', 'CSIStorageCapacity'],
  [29, 'flowcontrol.apiserver.k8s.io/v1beta2'],
  [32, 'flowcontrol.apiserver.k8s.io/v1beta3'],
];

/** The release that first served each stable API of recent years. */
const ARRIVALS: Releases = [
  [19, 'networking.k8s.io/v1', 'Ingress IngressClass'],
  [21, 'batch/v1', 'CronJob'],
  [21, 'discovery.k8s.io/v1', 'EndpointSlice'],
  [21, 'policy/v1', 'PodDisruptionBudget'],
  [23, 'autoscaling/v2', 'HorizontalPodAutoscaler'],
  [29, 'flowcontrol.apiserver.k8s.io/v1', 'FlowSchema PriorityLevelConfiguration'],
  [30, 'admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding'],
  [33, 'networking.k8s.io/v1', 'IPAddress ServiceCIDR'],
  [34, 'resource.k8s.io/v1', 'DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice'],
  [34, 'storage.k8s.io/v1', 'VolumeAttributesClass'],
  [36, 'admissionregistration.k8s.io/v1', 'MutatingAdmissionPolicy MutatingAdmissionPolicyBinding'],
];

/** With ARRIVALS, every kind that a cluster serves or once served by default. 0 stands for 1.16 or before. */
const EARLIER_ARRIVALS: Releases = [
  [0, 'v1', 'Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume'],
  [0, 'v1', 'PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount'],
  [0, 'admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration ValidatingWebhookConfiguration'],
  [0, 'apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
  [0, 'apiregistration.k8s.io/v1', 'APIService'],
  [0, 'apps/v1', 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet'],
  [0, 'authentication.k8s.io/v1', 'TokenReview'],
  [0, 'authorization.k8s.io/v1', 'LocalSubjectAccessReview SubjectAccessReview'],
  [0, 'authorization.k8s.io/v1', 'SelfSubjectAccessReview SelfSubjectRulesReview'],
  [0, 'autoscaling/v1', 'HorizontalPodAutoscaler'],
  [0, 'batch/v1', 'Job'],
  [0, 'coordination.k8s.io/v1', 'Lease'],
  [0, 'networking.k8s.io/v1', 'NetworkPolicy'],
  [0, 'rbac.authorization.k8s.io/v1', 'ClusterRole ClusterRoleBinding Role RoleBinding'],
  [0, 'scheduling.k8s.io/v1', 'PriorityClass'],
  [0, 'storage.k8s.io/v1', 'StorageClass VolumeAttachment'],
  [17, 'storage.k8s.io/v1', 'CSINode'],
  [18, 'storage.k8s.io/v1', 'CSIDriver'],
  [19, 'certificates.k8s.io/v1', 'CertificateSigningRequest'],
  [19, 'events.k8s.io/v1', 'Event'],
  [20, 'node.k8s.io/v1', 'RuntimeClass'],
  [24, 'storage.k8s.io/v1', 'CSIStorageCapacity'],
  [28, 'authentication.k8s.io/v1', 'SelfSubjectReview'],

  [0, 'admissionregistration.k8s.io/v1beta1', 'MutatingWebhookConfiguration ValidatingWebhookConfiguration'],
  [0, 'apiextensions.k8s.io/v1beta1', 'CustomResourceDefinition'],
  [0, 'apiregistration.k8s.io/v1beta1', 'APIService'],
  [0, 'autoscaling/v2beta1', 'HorizontalPodAutoscaler'],
  [0, 'autoscaling/v2beta2', 'HorizontalPodAutoscaler'],
  [0, 'batch/v1beta1', 'CronJob'],
  [0, 'certificates.k8s.io/v1beta1', 'CertificateSigningRequest'],
  [0, 'coordination.k8s.io/v1beta1', 'Lease'],
  [0, 'events.k8s.io/v1beta1', 'Event'],
  [0, 'extensions/v1beta1', 'Ingress'],
  [0, 'networking.k8s.io/v1beta1', 'Ingress'],
  [0, 'node.k8s.io/v1beta1', 'RuntimeClass'],
  [0, 'policy/v1beta1', 'PodDisruptionBudget PodSecurityPolicy'],
  [0, 'rbac.authorization.k8s.io/v1beta1', 'ClusterRole ClusterRoleBinding Role RoleBinding'],
  [0, 'scheduling.k8s.io/v1beta1', 'PriorityClass'],
  [0, 'storage.k8s.io/v1beta1', 'CSIDriver CSINode StorageClass VolumeAttachment'],
  [17, 'discovery.k8s.io/v1beta1', 'EndpointSlice'],
  [18, 'networking.k8s.io/v1beta1', 'IngressClass'],
  [20, 'flowcontrol.apiserver.k8s.io/v1beta1', 'FlowSchema PriorityLevelConfiguration'],
  [21, 'storage.k8s.io/v1beta1', 'CSIStorageCapacity'],
  [23, 'flowcontrol.apiserver.k8s.io/v1beta2', 'FlowSchema PriorityLevelConfiguration'],
  [26, 'flowcontrol.apiserver.k8s.io/v1beta3', 'FlowSchema PriorityLevelConfiguration'],
];

function releaseOf(releases: Releases, apiVersion: string, kind: string): number | undefined {
  return releases.find(
    ([, version, kinds]) => version === apiVersion && (!kinds || kinds.split(' ').includes(kind)),
  )?.[0];
}

function releaseIn(releases: Releases, { apiVersion, id }: KubeObject): number | undefined {
  return releaseOf(releases, apiVersion, id.kind);
}

/** Each kind that Kubernetes 1.`minor` serves by default, as `group/version/Kind`. */
export function servedKinds(minor: number): string[] {
  return [...EARLIER_ARRIVALS, ...ARRIVALS].flatMap(([first, apiVersion, kinds = '']) =>
    kinds
      .split(' ')
      .filter((kind) => first <= minor && minor < (releaseOf(REMOVALS, apiVersion, kind) ?? Infinity))
      .map((kind) => `${apiVersion}/${kind}`),
  );
}

export function goneFrom(object: KubeObject): number | undefined {
  return releaseIn(REMOVALS, object);
}

export function servedFrom(object: KubeObject): number | undefined {
  return releaseIn(ARRIVALS, object);
}

/** The apiVersion under which the cluster serves the object, or undefined if the kind has been removed. */
export function servedVersion(object: KubeObject, kubeVersion: number | undefined): string | undefined {
  if ((goneFrom(object) ?? Infinity) > (kubeVersion ?? 0)) return object.apiVersion;
  const [group] = typeOf(object.id).split('/');
  return object.id.kind === 'PodSecurityPolicy' ? undefined : `${group}/${group === 'autoscaling' ? 'v2' : 'v1'}`;
}
