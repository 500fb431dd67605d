import { groupBy, unique, uniqueBy } from '../base/collections.ts';
import { attemptList } from '../base/failure.ts';
import { referencesLoadedBy } from '../formats/targets.ts';
import type { Finding } from '../kube/finding.ts';
import type { Deployment } from '../model/deployment.ts';
import { read, type Target } from '../model/format.ts';
import { lockKey } from '../project/lock.ts';
import type { View } from '../project/project.ts';
import type { Step, VersionMove } from '../report/compare/comparison.ts';
import { releasesIfKnown, type Remote } from '../sources/remote.ts';
import { describeChange } from '../upstream/locking.ts';
import { numbered } from '../versions/select.ts';
import { isDowngrade, parseVersion, shortVersion } from '../versions/version.ts';

export interface InUse {
  remote: Remote;
  release: string | undefined;
  /** Set for a chart, which may come from git too. */
  isChart?: boolean;
}

export function versionsOf(view: View, target: Target): InUse[] {
  const references = [...read(view, target).references, ...referencesLoadedBy(view, target)];
  return references.map(({ remote }) => ({ remote, release: view.lock.releaseOf(remote) }));
}

/** The version tag that points at the same commit as this branch or commit, if upstream lists one. */
async function numberOf({ remote, release }: InUse): Promise<string[]> {
  if (release && parseVersion(release)) return [release];
  const releases = (await releasesIfKnown(remote)) ?? [];
  const commit = releases.find(({ name }) => name === release)?.commit ?? release;
  return numbered(releases)
    .filter((tag) => commit && tag.commit === commit)
    .slice(0, 1)
    .map(({ name }) => name);
}

/** Pairs each use with itself by its position. Where uses come or go, the nearest versions make a pair. */
function stepsOf(before: readonly string[], after: readonly string[], isApplication: boolean): Step[] {
  const ascending = (tags: readonly string[]) =>
    tags.toSorted((a, b) => Number(isDowngrade(a, b)) - Number(isDowngrade(b, a)));
  const gone = ascending(before.filter((tag) => !after.includes(tag)));
  const pairs =
    before.length === after.length
      ? before.map((from, index) => [from, after[index]])
      : [
          ...gone.map((from) => [from, ascending(after).find((to) => isDowngrade(to, from))]),
          ...after
            .filter((to) => !before.includes(to))
            .map((to) => [gone.findLast((from) => isDowngrade(to, from)), to]),
        ];
  const isReordered = ascending(before).join() === ascending(after).join();
  const steps = pairs.flatMap(([from, to]) => (from && to && from !== to ? { from, to, isApplication } : []));
  return isReordered ? [] : uniqueBy(steps, ({ from, to }) => `${from} ${to}`);
}

export async function versionMoves(old: readonly InUse[], next: readonly InUse[]): Promise<VersionMove[]> {
  const describe = (uses: readonly InUse[]): string | undefined =>
    unique(uses.map(({ release }) => shortVersion(release))).join(' and ') || undefined;
  const moves = [...groupBy([...old, ...next], ({ remote }) => remote.upstream)].map(
    async ([upstream, [{ remote, isChart }]]) => {
      const sides = [old, next].map((side) => side.filter((use) => use.remote.upstream === upstream));
      const [from, to] = sides.map(describe);
      if (from === to) return [];
      const [before = [], after = []] = await Promise.all(
        sides.map(async (uses) => (from && to ? (await Promise.all(uses.map(numberOf))).flat() : [])),
      );
      const steps = stepsOf(before, after, !isChart && (remote.kind === 'git' || remote.kind === 'file'));
      return [{ addon: remote.addon, upstream, from, to, before: unique(before), after: unique(after), steps }];
    },
  );
  return (await Promise.all(moves)).flat();
}

/** The addons that the target has at several versions, unless only its clusters or environments differ, as in a rollout. */
export function mixedVersions(view: View, target: Target, moves: readonly VersionMove[]): Finding[] {
  const isStaged = (upstream: string | undefined): boolean => {
    const own = attemptList(() => read(view, target).deployments()).filter(
      ({ spec }) => spec.content.remote?.upstream === upstream,
    );
    const byCluster = [...groupBy(own, ({ destination }) => destination ?? '').values()];
    const hasOneVersion = (group: Deployment[]) =>
      unique(group.map(({ spec }) => spec.content.remote?.version)).length === 1;
    return byCluster.length > 1 && byCluster.every(hasOneVersion);
  };
  // Releases of one chart may have different versions, which is not worth reporting if they already differed before.
  const wereApart = ({ before = [], steps = [] }: VersionMove): boolean =>
    before.length > 1 && steps.some(({ isApplication }) => !isApplication);
  return moves
    .filter(({ after = [] }) => after.some((version) => after.some((other) => isDowngrade(version, other))))
    .filter((move) => !wereApart(move) && !isStaged(move.upstream))
    .map(({ addon, to }) => ({
      rule: 'mixed-versions',
      severity: 'warning',
      message: `Parts of ${addon} are at different versions: ${to}.`,
      remedy: 'Pin this target, which moves all of its references to one.',
    }));
}

/** Finds a target's references whose locked content changed between two views while their version did not. */
export function relockedBetween(before: View, after: View): (target: Target) => Finding[] {
  const changed = new Map(
    [...before.lock.entries].filter(
      ([key, { content }]) => (after.lock.entries.get(key)?.content ?? content) !== content,
    ),
  );
  return (target) => {
    const references = changed.size > 0 ? read(after, target).references : [];
    return references
      .flatMap(({ remote }) => [remote, ...after.lock.chainsBelow(remote).flatMap((chain) => chain.slice(-1))])
      .flatMap((remote): Finding[] => {
        const [old, next] = [changed.get(lockKey(remote)), after.lock.get(remote)];
        if (!old || !next) return [];
        const message = describeChange(remote, old.content, next.content);
        const remedy = 'Find out why. Deployers already get the new content, so the report shows no difference.';
        return [{ rule: 'upstream-changed', severity: 'warning', file: 'addonpin.lock', message, remedy }];
      });
  };
}
