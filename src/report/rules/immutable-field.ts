import { simulateApply } from '../../kube/api-server/apply.ts';
import { claimGrowth, VALIDATORS } from '../../kube/api-server/validation.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObject, typeOf } from '../../kube/identity.ts';
import { at } from '../../yaml/data.ts';
import type { Pair, Rule } from '../compare/comparison.ts';
import { changedFields, summarise } from '../compare/fields.ts';
import { heldBy } from './data-loss.ts';

/** Why the old object may be gone by the time that the new one is applied. */
function whyGone({ before: { id, body } }: Pair): string | undefined {
  if (id.kind === 'Job' && typeof at(body, 'spec', 'ttlSecondsAfterFinished') === 'number') {
    return 'It deletes itself after it has finished';
  }
  const isHook = ['helm.sh/hook', 'argocd.argoproj.io/hook'].some((name) => at(body, 'metadata', 'annotations', name));
  return isHook ? 'It is a hook, which Helm and Argo CD delete and create again' : undefined;
}

function remedyFor(pair: Pair): string {
  const { id } = pair.after;
  const gone = whyGone(pair);
  if (gone) return `${gone}. If it is still there, delete it first.`;
  if (heldBy(id)) return 'Deleting it would delete its data too. Keep the old value with a patch, or migrate first.';
  if (id.kind === 'Job') return 'Delete the old Job before you apply.';
  const how = id.kind === 'StatefulSet' ? ' with --cascade=orphan, which keeps its pods' : '';
  return `Delete the object first${how}, or keep the old value with a patch.`;
}

/** A pod template is long, so it helps to know what in it differs. */
function cannotChange({ before, after }: Pair, field: string): string {
  const inside =
    field === 'spec.template'
      ? changedFields(before.body, after.body).filter(({ path }) => path.startsWith(field))
      : [];
  return inside.length > 0 ? `cannot change (it differs in ${summarise(inside)})` : 'cannot change';
}

export const immutableField: Rule = ({ kept, settings }) =>
  kept.flatMap((pair): Finding[] => {
    const { id, body } = pair.after;
    const validate = VALIDATORS[typeOf(id)];
    if (!validate || !at(body, 'metadata', 'name')) return [];
    const update = simulateApply(typeOf(id), pair.before.body, pair.after, settings);
    const rejections = validate(update).map(
      ({ field, reason = cannotChange(pair, field), remedy = remedyFor(pair) }): Finding => {
        const severity = whyGone(pair) ? 'warning' : 'error';
        return {
          rule: 'immutable-field',
          severity,
          rejected: true,
          object: id,
          field,
          message: `${describeObject(id)} will be refused: ${field} ${reason}.`,
          remedy,
        };
      },
    );
    if (rejections.length > 0 || id.kind !== 'PersistentVolumeClaim' || !(claimGrowth(update) > 0)) return rejections;
    const remedy = 'That works only if the claim is bound and its class has allowVolumeExpansion.';
    return [
      {
        rule: 'claim-grows',
        severity: 'warning',
        object: id,
        field: 'spec.resources.requests.storage',
        message: `${describeObject(id)} asks for more storage.`,
        remedy,
      },
    ];
  });
