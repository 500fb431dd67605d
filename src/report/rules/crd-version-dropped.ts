import { crdVersions } from '../../kube/crd.ts';
import type { Finding } from '../../kube/finding.ts';
import { CRD, describeObject, typeOf } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';

export const crdVersionDropped: Rule = ({ changed }) =>
  changed.flatMap(({ before, after }): Finding[] => {
    const storage = typeOf(after.id) === CRD ? crdVersions(before.body).find(({ isStorage }) => isStorage) : undefined;
    if (!storage || crdVersions(after.body).some(({ name }) => name === storage.name)) return [];
    return [
      {
        rule: 'crd-version-dropped',
        severity: 'error',
        rejected: true,
        object: after.id,
        field: 'status.storedVersions',
        message: `${describeObject(after.id)} will be refused: it drops ${storage.name}, in which its objects are stored.`,
        remedy:
          'Go through a release that has both versions, rewrite the stored objects, and take the old one out of status.storedVersions.',
      },
    ];
  });
