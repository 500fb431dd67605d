import type { Finding } from '../../kube/finding.ts';
import { isDowngrade } from '../../versions/version.ts';
import type { Rule } from '../compare/comparison.ts';

export const downgrade: Rule = ({ versions }) =>
  versions.flatMap(({ addon, before = [], after = [] }): Finding[] => {
    const isLost = (old: string): boolean => !after.includes(old) && !after.some((next) => isDowngrade(next, old));
    // If the references had mixed versions, a version between them is a downgrade when the newer one is gone.
    const goesBack = (next: string): boolean =>
      before.some(
        (old) => isDowngrade(old, next) && (isLost(old) || !before.some((other) => isDowngrade(next, other))),
      );
    const to = after.find((next) => !before.includes(next) && goesBack(next));
    if (!to) return [];
    const message = `${addon} goes back from ${before.find((old) => isDowngrade(old, to))} to ${to}.`;
    const remedy = 'Check that the older version can read what the newer one has stored.';
    return [{ rule: 'downgrade', severity: 'warning', message, remedy }];
  });
