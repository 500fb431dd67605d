import { count } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { parseVersion } from '../../versions/version.ts';
import type { Rule, Step } from '../compare/comparison.ts';

/** A first number this large is a year, which promises nothing about compatibility. */
const FIRST_YEAR = 2000;

/** Warns of a skipped major version, or a skipped minor version of the application. Chart minors rise too often. */
export function jumpOf(subject: string, { isApplication, ...step }: Step): Finding[] {
  const [from, to] = [parseVersion(step.from), parseVersion(step.to)];
  if (!from || !to) return [];
  const [[major = 0, minor = 0], [nextMajor = 0, nextMinor = 0]] = [from.numbers, to.numbers];
  if (from.family !== to.family || nextMajor >= FIRST_YEAR || nextMajor < major) return [];
  const finding = (jump: string, isRisky: boolean, ifNote?: string): Finding[] => [
    {
      rule: 'version-jump',
      severity: isRisky ? 'warning' : 'note',
      message: `${subject} ${from.bare} to ${to.bare} ${jump}.`,
      remedy: isRisky ? 'Check that upstream supports it in one step, or take the releases in between first.' : ifNote,
    },
  ];
  if (nextMajor > major + 1) return finding(`crosses ${nextMajor - major} major versions`, true);
  if (nextMajor > major) {
    const skips = isApplication && nextMinor > 0;
    return finding(
      `is a new major version${skips ? `, and skips ${nextMajor}.0` : ''}`,
      skips,
      "Read upstream's release notes for breaking changes.",
    );
  }
  return nextMinor > minor + 1 ? finding(`skips ${count(nextMinor - minor - 1, 'minor version')}`, isApplication) : [];
}

export const versionJump: Rule = ({ versions }) =>
  versions.flatMap(({ addon, steps = [] }) => steps.flatMap((step) => jumpOf(addon, step)));
