import { CRD, describeObject, typeOf, type ObjectId } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';

const HOLDS: Record<string, string> = {
  [CRD]: 'every object of its kind',
  '/Namespace': 'everything in it',
  '/PersistentVolumeClaim': 'the data on its volume',
  '/PersistentVolume': 'the data on it',
};

/** What would be deleted along with the object. */
export function heldBy(id: ObjectId): string | undefined {
  return HOLDS[typeOf(id)];
}

export const dataLoss: Rule = ({ removed }) =>
  removed
    .filter(({ id }) => heldBy(id))
    .map(({ id }) => ({
      rule: 'data-loss',
      severity: 'error',
      object: id,
      message: `${describeObject(id)} is removed. A pruning sync deletes it, and with it ${heldBy(id)}.`,
      remedy: 'Back up or migrate what it holds first, or keep it by listing it among your own resources.',
    }));
