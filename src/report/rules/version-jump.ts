import { count } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { compareVersions, parseVersion, type Version } from '../../versions/version.ts';
import type { Rule } from '../compare/comparison.ts';

/** A first number this large is a year, which promises nothing about compatibility. */
const FIRST_YEAR = 2000;

function jumpBetween(from: Version, to: Version): string | undefined {
  const [[major = 0, minor = 0], [nextMajor = 0, nextMinor = 0]] = [from.numbers, to.numbers];
  if (from.family !== to.family || nextMajor >= FIRST_YEAR || nextMajor < major) return undefined;
  if (nextMajor > major + 1) return `crosses ${nextMajor - major} major versions`;
  if (nextMajor > major) return 'is a new major version';
  return nextMinor > minor + 1 ? `skips ${count(nextMinor - minor - 1, 'minor version')}` : undefined;
}

const sorted = (tags: readonly string[]): Version[] =>
  tags.flatMap((tag) => parseVersion(tag) ?? []).sort(compareVersions);

export const versionJump: Rule = ({ versions }) =>
  versions.flatMap(({ addon, before = [], after = [] }): Finding[] => {
    const [from] = sorted(before.filter((tag) => !after.includes(tag)));
    const to = sorted(after).at(-1);
    const jump = from && to && jumpBetween(from, to);
    if (!jump) return [];
    const message = `${addon} ${from.bare} to ${to.bare} ${jump}.`;
    return [
      { rule: 'version-jump', severity: 'note', message, remedy: 'Check that upstream supports it in one step.' },
    ];
  });
