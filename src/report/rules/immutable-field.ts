import { at } from '../../data/access.ts';
import { simulateApply } from '../../kube/api-server/apply.ts';
import { claimFieldsFilledIn, claimGrowth, VALIDATORS } from '../../kube/api-server/validation.ts';
import type { Deployer } from '../../kube/deployer.ts';
import { rejectionOf, warningOn, type Finding } from '../../kube/finding.ts';
import { typeOf } from '../../kube/identity.ts';
import { heldBy } from '../../kube/lifecycle/removal.ts';
import type { Pair, Rule } from '../compare/comparison.ts';
import { changedFields, summarise } from '../compare/fields.ts';

const RECREATE_JOB: Record<Deployer['tool'], string> = {
  kubectl: '',
  helm: '',
  argocd: ', or give it the sync options Force=true,Replace=true',
  flux: ', or annotate it with kustomize.toolkit.fluxcd.io/force: enabled',
};

/** Why the old object may be gone by the time that the new one is applied. */
function whyGone({ before: { id, body }, after: { deployer } }: Pair): string | undefined {
  if (id.kind === 'Job' && typeof at(body, 'spec', 'ttlSecondsAfterFinished') === 'number') {
    return 'It deletes itself after it has finished';
  }
  // kubectl stands for any deployer that the repository does not name, and this annotation points to Argo CD.
  const isHook = deployer.tool === 'kubectl' && at(body, 'metadata', 'annotations', 'argocd.argoproj.io/hook');
  return isHook ? 'It is a hook, which Argo CD deletes and creates again' : undefined;
}

function remedyFor(pair: Pair): string {
  const { id, deployer } = pair.after;
  const gone = whyGone(pair);
  if (gone) return `${gone}. If it is still there, delete it first.`;
  if (heldBy(pair.before) && id.kind !== 'StatefulSet') {
    return 'Deleting it would delete its data too. Keep the old value with a patch, or migrate first.';
  }
  if (id.kind === 'Job') return `Delete the old Job before you apply${RECREATE_JOB[deployer.tool]}.`;
  const how = id.kind === 'StatefulSet' ? ' with --cascade=orphan, which keeps its pods' : '';
  return `Delete the object first${how}, or keep the old value with a patch.`;
}

/** For a pod template, also names the fields that differ. */
function cannotChange({ before, after }: Pair, field: string): string {
  const inside =
    field === 'spec.template'
      ? changedFields(before.body, after.body).filter(({ path }) => path.startsWith(field))
      : [];
  return inside.length > 0 ? `cannot change (it differs in ${summarise(inside)})` : 'cannot change';
}

export const immutableField: Rule = ({ updated, settings }) =>
  updated.flatMap((pair): Finding[] => {
    const { id, body } = pair.after;
    const validate = VALIDATORS[typeOf(id)];
    if (!validate || !at(body, 'metadata', 'name')) return [];

    const update = simulateApply(typeOf(id), pair.before.body, pair.after, settings);
    const rejections = validate(update).map(
      ({ field, reason = cannotChange(pair, field), remedy = remedyFor(pair) }): Finding => ({
        ...rejectionOf(id, 'immutable-field', `${field} ${reason}`, remedy, field),
        severity: whyGone(pair) ? 'warning' : 'error',
      }),
    );
    if (rejections.length > 0 || id.kind !== 'PersistentVolumeClaim') return rejections;
    if (update.isReplace && !at(body, 'spec', 'volumeName')) {
      const what = 'is replaced without its spec.volumeName, which the server refuses once the claim is bound';
      return [warningOn(id, 'immutable-field', what, 'Apply the claim instead of replacing it.', 'spec.volumeName')];
    }
    const [filled] = claimFieldsFilledIn(update);
    if (filled) {
      const what = `now sets ${filled}, which the server refuses unless the live claim has that very value`;
      return [warningOn(id, 'immutable-field', what, 'Compare it with the live claim, and set that value.', filled)];
    }
    if (!(claimGrowth(update) > 0)) return [];
    const remedy = 'A claim can grow only if it is bound and its StorageClass has allowVolumeExpansion.';
    return [warningOn(id, 'claim-grows', 'asks for more storage', remedy, 'spec.resources.requests.storage')];
  });
