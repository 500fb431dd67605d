// Objects from which a controller makes further objects, in a way that addonpin does not evaluate.
import { isDeepStrictEqual } from 'node:util';
import { mappingAt, textAt } from '../data/access.ts';
import { objectsOfResourceSet } from '../engines/flux/resource-set.ts';
import type { Manifest } from '../kube/deployer.ts';
import type { Finding } from '../kube/finding.ts';
import { describeObject, identify, objectKey } from '../kube/identity.ts';

/** For each API group, its kinds that deploy. */
const DEPLOYERS = new Map([
  ['fluxcd.controlplane.io', /^(ResourceSet|ResourceSetInputProvider|FluxInstance)$/],
  ['kappctrl.k14s.io', /^App$/],
  ['packaging.carvel.dev', /^Package(Install|Repository)$/],
  ['config.projectsveltos.io', /^(Cluster)?Profile$/],
  ['configsync.gke.io', /^(Root|Repo)Sync$/],
  ['fleet.cattle.io', /^(GitRepo|HelmOp|Bundle)$/],
  ['addons.cluster.x-k8s.io', /^(HelmChartProxy|ClusterResourceSet)$/],
]);

/** The fields of `spec` that only say when, or with which login, a deployer works. A change to any other is reported. */
const NO_BEARING = new Set(
  `wait dependsOn schedule syncPeriod pollingInterval disablePolling forceSyncGeneration serviceAccountName secretRef
  certSecretRef clientSecretName helmSecretName caBundle`.split(/\s+/),
);

type Candidate = Pick<Manifest, 'body'> & Partial<Pick<Manifest, 'deployer'>>;

function deployersAmong(manifests: readonly Candidate[]) {
  return manifests.flatMap(({ body, deployer }) => {
    const [group = ''] = textAt(body, 'apiVersion')?.split('/') ?? [];
    if (!DEPLOYERS.get(group)?.test(textAt(body, 'kind') ?? '')) return [];
    const { id } = identify(body);
    const decides = Object.fromEntries(Object.entries(mappingAt(body, 'spec')).filter(([key]) => !NO_BEARING.has(key)));
    // The objects of a set are compared as its parent's, which hides the operator's pruning if the parent does none.
    const isCompared = deployer && deployer.removal !== 'stays' && objectsOfResourceSet(body) !== undefined;
    return [{ id, decides, isCompared }];
  });
}

/** Reports changes to deployers that addonpin cannot render. A new deployer is skipped, since it removes nothing. */
export function changedForeignDeployers({
  before,
  after,
}: Record<'before' | 'after', readonly Candidate[]>): Finding[] {
  const next = new Map(deployersAmong(after).map((found) => [objectKey(found.id), found]));
  return deployersAmong(before)
    .filter(({ id, decides, isCompared }) => {
      const now = next.get(objectKey(id));
      return !(isCompared && (!now || now.isCompared)) && !isDeepStrictEqual(decides, now?.decides);
    })
    .map(({ id }) => ({
      rule: 'unproven',
      severity: 'warning',
      object: id,
      message: `${describeObject(id)} ${next.has(objectKey(id)) ? 'changes' : 'is removed'}, and addonpin does not render what it brings into the cluster.`,
      remedy: 'Check by hand what its controller will change or delete.',
    }));
}
