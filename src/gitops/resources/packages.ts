// The kinds whose content a package manager inside the cluster fetches. They are listed, and not pinned.
import { textAt } from '../../data/access.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { listedOnly, type Reader } from './addon.ts';

export const crossplanePackage: Reader = ({ source }) => {
  const [, image, version] = /^(.+?)(?:[:@]([^/]+))?$/.exec(textAt(source, 'spec', 'package') ?? '') ?? [];
  const reason = SKIP.notEvaluated('what a Crossplane package installs');
  return image ? [{ field: ['spec', 'package'], remote: listedOnly(image, version, reason) }] : [];
};

export const olmSubscription: Reader = ({ name, source }) => {
  const key = textAt(source, 'spec', 'startingCSV') ? 'startingCSV' : 'channel';
  const [catalog, operator = name, version] = ['source', 'name', key].map((one) => textAt(source, 'spec', one));
  const remote = listedOnly(catalog ? `${catalog}/${operator}` : operator, version, SKIP.chosenInCluster('OLM'));
  return catalog || version ? [{ field: ['spec', key], remote }] : [];
};
