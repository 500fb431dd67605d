import { at, listAt, textAt } from '../../data/access.ts';
import { TOOL_NAMES, type Deployer } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { CRD, describeObject, typeOf } from '../../kube/identity.ts';
import { hookOf } from '../../kube/lifecycle/hooks.ts';
import { heldBy, removalOf } from '../../kube/lifecycle/removal.ts';
import type { Deployed, Pair, Recreated, Rule } from '../compare/comparison.ts';

const BACK_UP = 'Back up or migrate what it holds first';

function howToKeep({ tool, isDeleted }: Deployer): string {
  const first = 'keep it by first deploying it with';
  return {
    kubectl: 'keep it by listing it among your own resources',
    argocd: `${first} the sync option ${isDeleted ? 'Delete' : 'Prune'}=false`,
    flux: `${first} kustomize.toolkit.fluxcd.io/prune: disabled`,
    helm: `${first} helm.sh/resource-policy: keep`,
  }[tool];
}

function loss(object: Deployed, what: string, otherwise: string): Finding {
  const message = `${describeObject(object.id)} ${what}, and with it ${heldBy(object)}.`;
  return { rule: 'data-loss', severity: 'error', object: object.id, message, remedy: `${BACK_UP}, or ${otherwise}.` };
}

function ofRemoved(object: Deployed): Finding[] {
  const { deployer } = object;
  const { removal } = removalOf(object);
  if (removal === 'stays' || !heldBy(object)) return [];
  if (deployer.tool === 'argocd' && typeOf(object.id) === CRD) {
    const what = 'is removed. Argo CD does not track CRDs, so it stays behind until someone deletes it';
    return [loss(object, what, 'keep it by listing it among your own resources')];
  }
  const who = removal === 'deleted' ? TOOL_NAMES[deployer.tool] : 'A pruning sync';
  const gone = deployer.tool === 'helm' ? 'leaves the release' : 'is removed';
  return [loss(object, `${gone}. ${who} deletes it`, howToKeep(deployer))];
}

function ofRecreated({ before, after, cause, reason }: Recreated): Finding[] {
  // Argo CD has recreated such a hook on every sync, so it holds nothing that this change would lose.
  const isRoutine = cause === 'hook' && after.deployer.tool === 'argocd' && hookOf(before);
  if (!heldBy(before) || isRoutine) return [];
  const { tool } = cause === 'owner' ? before.deployer : after.deployer;
  const otherwise = {
    force: 'keep the old value with a patch',
    hook: 'remove its hook annotation with a patch',
    owner: howToKeep(before.deployer),
  }[cause];
  return [loss(before, `is created anew, because ${reason}. ${TOOL_NAMES[tool]} deletes the old one`, otherwise)];
}

/** A StatefulSet that leaves out `replicas` is scaled by something else. */
function ofScaledDown({ before, after }: Pair): Finding[] {
  const [had = 1, has] = [before, after].map(({ body }) => at(body, 'spec', 'replicas'));
  const dropsClaims =
    typeOf(after.id) === 'apps/StatefulSet' &&
    textAt(after.body, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenScaled') === 'Delete' &&
    listAt(after.body, 'spec', 'volumeClaimTemplates').length > 0;
  if (!dropsClaims || typeof has !== 'number' || has >= Number(had)) return [];
  const message = `${describeObject(after.id)} gets fewer replicas under whenScaled: Delete, which deletes the claims of those that go.`;
  const remedy = `${BACK_UP}, or set whenScaled to Retain.`;
  return [{ rule: 'data-loss', severity: 'error', object: after.id, field: 'spec.replicas', message, remedy }];
}

export const dataLoss: Rule = ({ removed, recreated, updated }) => [
  ...updated.flatMap(ofScaledDown),
  ...removed.flatMap(ofRemoved),
  ...recreated.flatMap(ofRecreated),
];
