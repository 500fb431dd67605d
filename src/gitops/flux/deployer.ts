import { mappingAt, textAt, type Mapping } from '../../data/access.ts';
import type { CrdPolicy, Deployer, ReleaseOptions } from '../../kube/deployer.ts';
import type { GitopsObject } from '../read/objects.ts';

export function kustomizationDeployer({ body }: GitopsObject): Deployer {
  const { prune, force, suspend, deletionPolicy = 'MirrorPrune' } = mappingAt(body, 'spec');
  const removal = prune === false ? 'stays' : 'deleted';
  const orphans = suspend === true || deletionPolicy === 'Orphan';
  const deletion = orphans ? 'stays' : deletionPolicy === 'MirrorPrune' ? removal : 'deleted';
  return { tool: 'flux', apply: 'server-side', removal, deletion, force: force === true };
}

const CRD_POLICIES = new Map<unknown, CrdPolicy>([
  ['Skip', 'skip'],
  ['Create', 'create'],
  ['CreateReplace', 'replace'],
]);

function actionOptions(action: Mapping, crds: CrdPolicy): ReleaseOptions['upgrade'] {
  return {
    crds: CRD_POLICIES.get(action.crds) ?? crds,
    takesOwnership: action.disableTakeOwnership !== true,
    runsHooks: action.disableHooks !== true,
  };
}

export function releaseDeployer({ body, namespace }: GitopsObject): Deployer {
  const [install, upgrade] = [mappingAt(body, 'spec', 'install'), mappingAt(body, 'spec', 'upgrade')];
  // By default an upgrade applies as the install did. Flux ignores force under server-side apply.
  const mode = textAt(upgrade, 'serverSideApply') ?? 'auto';
  const isServerSide = mode === 'auto' ? install.serverSideApply !== false : mode === 'enabled';
  return {
    tool: 'helm',
    apply: isServerSide ? 'server-side' : upgrade.force === true ? 'replace' : 'three-way',
    removal: 'deleted',
    // Flux does not uninstall a suspended release.
    deletion: mappingAt(body, 'spec').suspend === true ? 'stays' : 'deleted',
    release: {
      runner: 'flux',
      storage: textAt(body, 'spec', 'storageNamespace') ?? namespace,
      isBoundToChartName: upgrade.chartNameChangeStrategy !== 'InPlaceUpdate',
      install: actionOptions(install, install.skipCRDs === true ? 'skip' : 'create'),
      upgrade: actionOptions(upgrade, 'skip'),
    },
  };
}
