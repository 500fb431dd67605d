import { droppedStorageVersion } from '../../kube/crd.ts';
import { rejectionOf, type Finding } from '../../kube/finding.ts';
import type { Rule } from '../compare/comparison.ts';

const REMEDY =
  'Go through a release that has both versions, rewrite the stored objects, and take the old one out of status.storedVersions.';

export const crdVersionDropped: Rule = ({ updated }) =>
  updated.flatMap(({ before, after }): Finding[] => {
    const storage = droppedStorageVersion(before.body, after.body);
    if (!storage) return [];
    const why = `it drops ${storage}, in which its objects are stored`;
    return [rejectionOf(after.id, 'crd-version-dropped', why, REMEDY, 'status.storedVersions')];
  });
