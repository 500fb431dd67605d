import { isDowngrade } from '../../versions/version.ts';
import type { Rule } from '../compare/comparison.ts';

export const mixedVersions: Rule = ({ versions }) =>
  versions
    .filter(
      ({ after = [], isStaged }) => !isStaged && after.some((one) => after.some((other) => isDowngrade(one, other))),
    )
    .map(({ addon, to }) => ({
      rule: 'mixed-versions',
      severity: 'warning',
      message: `Parts of ${addon} are at different versions: ${to}.`,
      remedy: 'Pin this target, which moves all of its references to one.',
    }));
