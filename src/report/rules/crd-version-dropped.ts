import { droppedStorageVersion, droppedStoredVersions } from '../../kube/crd.ts';
import { rejectionOf, type Finding } from '../../kube/finding.ts';
import type { Rule } from '../compare/comparison.ts';

const REMEDY =
  'Go through a release that has both versions, rewrite the stored objects, and take the old one out of status.storedVersions. `addonpin upgrade-path` gives the steps.';

export const crdVersionDropped: Rule = ({ updated, added, settings }) =>
  // A CRD that is new to the render may be in the cluster already.
  [...updated, ...added.map((after) => ({ before: undefined, after }))].flatMap(({ before, after }): Finding[] => {
    const dropped = droppedStoredVersions(before?.body, after.body, settings.live);
    if (dropped.length === 0) return [];
    const isInManifest = before && droppedStorageVersion(before.body, after.body);
    const how = isInManifest
      ? 'in which its objects are stored'
      : 'which the cluster lists in its status.storedVersions';
    const why = `it drops ${dropped.join(' and ')}, ${how}`;
    return [rejectionOf(after.id, 'crd-version-dropped', why, REMEDY, 'status.storedVersions')];
  });
