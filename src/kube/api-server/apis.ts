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
  [21, 'discovery.k8s.io/v1'],
  [21, 'policy/v1'],
  [23, 'autoscaling/v2'],
  [29, 'flowcontrol.apiserver.k8s.io/v1'],
  [30, 'admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding'],
  [33, 'networking.k8s.io/v1', 'IPAddress ServiceCIDR'],
  [34, 'resource.k8s.io/v1'],
  [34, 'storage.k8s.io/v1', 'VolumeAttributesClass'],
  [36, 'admissionregistration.k8s.io/v1', 'MutatingAdmissionPolicy MutatingAdmissionPolicyBinding'],
];

function releaseIn(releases: Releases, { apiVersion, id }: KubeObject): number | undefined {
  return releases.find(
    ([, version, kinds]) => version === apiVersion && (!kinds || kinds.split(' ').includes(id.kind)),
  )?.[0];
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
