import { crdVersions } from '../../kube/crd.ts';
import { rejectionOf, type Finding } from '../../kube/finding.ts';
import { CRD, typeOf } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';

const REMEDY =
  'Go through a release that has both versions, rewrite the stored objects, and take the old one out of status.storedVersions.';

export const crdVersionDropped: Rule = ({ changed }) =>
  changed.flatMap(({ before, after }): Finding[] => {
    const storage = typeOf(after.id) === CRD ? crdVersions(before.body).find(({ isStorage }) => isStorage) : undefined;
    if (!storage || crdVersions(after.body).some(({ name }) => name === storage.name)) return [];
    const why = `it drops ${storage.name}, in which its objects are stored`;
    return [rejectionOf(after.id, 'crd-version-dropped', why, REMEDY, 'status.storedVersions')];
  });
