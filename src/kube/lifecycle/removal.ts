// What becomes of an object that its deployer no longer renders.
import { listAt, textAt, type Mapping } from '../../data/access.ts';
import type { Manifest, Removal } from '../deployer.ts';
import { CRD, typeOf, type ObjectId } from '../identity.ts';
import { fluxExclusion, hasFluxPolicy, isKeptByHelm, syncOptionsOf } from './annotations.ts';
import { hookOf } from './hooks.ts';

export interface Fate {
  removal: Removal;
  /** Why this object stays although its deployer deletes others, as a clause that can follow "because". */
  reason?: string | undefined;
}

const HOLDS: Record<string, string> = {
  [CRD]: 'every object of its kind',
  '/Namespace': 'everything in it',
  '/PersistentVolumeClaim': 'the data on its volume',
  '/PersistentVolume': 'the data on it',
};

/** What would be deleted along with the object. */
export function heldBy({ id, body }: { id: ObjectId; body: Mapping }): string | undefined {
  const ownsClaims =
    typeOf(id) === 'apps/StatefulSet' &&
    textAt(body, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete' &&
    listAt(body, 'spec', 'volumeClaimTemplates').length > 0;
  return ownsClaims ? 'its claims and the data on their volumes' : HOLDS[typeOf(id)];
}

const KEEP = 'it has helm.sh/resource-policy: keep';

function stays(reason: string): Fate {
  return { removal: 'stays', reason };
}

function underArgo(manifest: Manifest): Fate {
  const { removal, isDeleted } = manifest.deployer;
  const options = syncOptionsOf(manifest.body);
  const option = isDeleted ? 'Delete' : 'Prune';
  if (options.includes(`${option}=false`)) return stays(`it has the sync option ${option}=false`);
  if (isDeleted && manifest.body.kind === 'CustomResourceDefinition') {
    return stays('deleting an Application spares its CRDs');
  }
  if (isDeleted && isKeptByHelm(manifest.body)) return stays(KEEP);
  if (!isDeleted && hookOf(manifest)) return stays('hooks are not pruned');
  // The object's own option overrides the Application's.
  if (options.includes(`${option}=confirm`)) return { removal: 'if-pruned' };
  return { removal: removal === 'stays' && options.includes(`${option}=true`) ? 'if-pruned' : removal };
}

export function removalOf(manifest: Manifest): Fate {
  const { body, deployer, isFromCrds } = manifest;
  if (deployer.tool === 'argocd') return underArgo(manifest);
  if (deployer.tool === 'flux') {
    const policy = hasFluxPolicy(body, 'prune', 'disabled')
      ? 'kustomize.toolkit.fluxcd.io/prune: disabled'
      : fluxExclusion(body);
    if (policy) return stays(`it has ${policy}`);
  }
  if (deployer.tool === 'helm') {
    if (isFromCrds) return stays("it came from the chart's crds/");
    if (hookOf(manifest)) return stays('hooks are not part of the release');
    if (isKeptByHelm(body)) return stays(KEEP);
  }
  return { removal: deployer.removal };
}
