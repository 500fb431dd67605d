// Objects from which a controller makes further objects, in a way that addonpin does not evaluate.
import { isDeepStrictEqual } from 'node:util';
import { at } from '../data/access.ts';
import type { Manifest } from '../kube/deployer.ts';
import type { Finding } from '../kube/finding.ts';
import { clusterScopedTypes, describeObject, identify, objectKey, typeOf } from '../kube/identity.ts';
import type { Sides } from '../report/compare/comparison.ts';

/** For each type, the fields of `spec` that decide what it deploys. */
const DECIDING_FIELDS = new Map([
  ['fluxcd.controlplane.io/ResourceSet', 'inputs inputsFrom inputStrategy resources resourcesTemplate'],
  ['fluxcd.controlplane.io/ResourceSetInputProvider', 'type url filter defaultValues'],
  ['fluxcd.controlplane.io/FluxInstance', 'sync.url sync.ref sync.path'],
  ['source.toolkit.fluxcd.io/GitRepository', 'include'],
  ['kappctrl.k14s.io/App', 'fetch template deploy'],
  ['packaging.carvel.dev/PackageInstall', 'packageRef values'],
  ['config.projectsveltos.io/ClusterProfile', 'clusterSelector helmCharts policyRefs kustomizationRefs'],
  ['config.projectsveltos.io/Profile', 'clusterSelector helmCharts policyRefs kustomizationRefs'],
  ['configsync.gke.io/RootSync', 'git oci helm'],
  ['configsync.gke.io/RepoSync', 'git oci helm'],
  ['fleet.cattle.io/GitRepo', 'repo branch revision paths targets targetNamespace'],
]);

function deployersAmong(manifests: readonly Manifest[]) {
  return manifests.flatMap(({ body }) => {
    const { id } = identify(body, clusterScopedTypes([]));
    const fields = DECIDING_FIELDS.get(typeOf(id))?.split(' ');
    return fields ? [{ id, decides: fields.map((field) => at(body, 'spec', ...field.split('.'))) }] : [];
  });
}

/** One that is new can remove nothing. */
export function changedForeignDeployers({ before, after }: Sides): Finding[] {
  const next = new Map(deployersAmong(after).map(({ id, decides }) => [objectKey(id), decides]));
  return deployersAmong(before)
    .filter(({ id, decides }) => decides.some(Boolean) && !isDeepStrictEqual(decides, next.get(objectKey(id))))
    .map(({ id }) => ({
      rule: 'unproven',
      severity: 'warning',
      object: id,
      message: `${describeObject(id)} ${next.has(objectKey(id)) ? 'changes' : 'is removed'}, and addonpin does not render what it brings into the cluster.`,
      remedy: 'Check by hand what its controller will change or delete.',
    }));
}
