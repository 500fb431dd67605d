import { describeObject } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';
import { heldBy } from './data-loss.ts';

export const removed: Rule = (comparison) => {
  const caution = comparison.removed.some(({ id }) => heldBy(id)) ? ' Deal with the data-loss error first.' : '';
  return comparison.removed.map(({ id, hint }) => ({
    rule: 'removed',
    severity: 'warning',
    object: id,
    message: `${describeObject(id)} is removed${hint ? ` (${hint})` : ''}.`,
    remedy: `kubectl apply leaves it in the cluster: delete it, or sync with pruning.${caution}`,
  }));
};
