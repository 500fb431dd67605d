import { groupBy, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { referencesLoadedBy } from '../../formats/targets.ts';
import { read, type Target } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { VersionMove } from '../../report/compare/comparison.ts';
import { releasesIfKnown, type Remote } from '../../sources/remote.ts';
import { numbered } from '../../versions/select.ts';
import { parseVersion, shortVersion } from '../../versions/version.ts';

export interface InUse {
  remote: Remote;
  release: string | undefined;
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

export async function versionMoves(old: readonly InUse[], next: readonly InUse[]): Promise<VersionMove[]> {
  const describe = (uses: readonly InUse[]): string | undefined =>
    unique(uses.map(({ release }) => shortVersion(release))).join(' and ') || undefined;
  const moves = [...groupBy([...old, ...next], ({ remote }) => remote.upstream)].map(
    async ([upstream, [{ remote }]]) => {
      const sides = [old, next].map((side) => side.filter((use) => use.remote.upstream === upstream));
      const [from, to] = sides.map(describe);
      if (from === to) return [];
      const [before, after] = await Promise.all(
        sides.map(async (uses) => (from && to ? unique((await Promise.all(uses.map(numberOf))).flat()) : [])),
      );
      return [{ addon: remote.addon, upstream, from, to, before, after }];
    },
  );
  return (await Promise.all(moves)).flat();
}

/** Marks the addons that the target has at several versions only because its clusters or environments differ. */
export function withStaged(view: View, target: Target, moves: readonly VersionMove[]): VersionMove[] {
  return moves.map((move) => {
    const all = (move.after ?? []).length > 1 ? attempt(() => read(view, target).deployments()) : [];
    const own = all instanceof Failure ? [] : all.filter(({ content }) => content.remote?.upstream === move.upstream);
    const byCluster = [...groupBy(own, ({ destination }) => destination ?? '').values()];
    const hasOneVersion = byCluster.every(
      (group) => unique(group.map(({ content }) => content.remote?.version)).length === 1,
    );
    return byCluster.length > 1 && hasOneVersion ? { ...move, isStaged: true } : move;
  });
}
