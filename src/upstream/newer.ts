import { withLocation } from '../base/failure.ts';
import type { Destination } from '../model/format.ts';
import type { Lock } from '../project/lock.ts';
import { branchTipOf, type BranchTip } from '../sources/url/branch-tip.ts';
import { familyOf, numbered, type Level, type Numbered } from '../versions/select.ts';
import {
  compareVersions,
  isCommit,
  isPrerelease,
  isShortCommit,
  parseVersion,
  type Version,
} from '../versions/version.ts';
import type { References } from './resolve.ts';

export interface Newer {
  /** The release in use: for a commit, its tag where it has one. */
  current: string | undefined;
  version: Version | undefined;
  /** The newer releases of the same tag family, newest first. Undefined if upstream cannot list them. */
  releases: Numbered[] | undefined;
  /** The newest release of that family, which may be the one in use. */
  newest: Numbered | undefined;
}

export async function newerReleases([reference]: References, lock: Lock, prereleases = false): Promise<Newer> {
  const { remote } = reference;
  const all = await withLocation(reference, remote.releases());
  const { version: written = '' } = remote;
  const isInUse = ({ commit }: Numbered) =>
    commit === written || (isShortCommit(written) && commit?.startsWith(written));
  const current = numbered(all ?? []).find(isInUse)?.name ?? lock.releaseOf(remote);
  const version = parseVersion(current);
  const isWanted = (tag: Numbered): boolean =>
    (prereleases || !isPrerelease(tag.version, version)) && (!version || compareVersions(tag.version, version) > 0);
  const family = all && familyOf(all, current);
  const releases = family?.filter(isWanted);
  return {
    current,
    version,
    releases,
    newest: releases?.[0] ?? family?.find((tag) => version && compareVersions(tag.version, version) === 0),
  };
}

export function atLevel({ version, releases = [] }: Newer, level: Level): Numbered[] {
  const fixedPlaces = { patch: [0, 1], minor: [0], latest: [] }[level];
  return releases.filter((tag) => fixedPlaces.every((place) => tag.version.numbers[place] === version?.numbers[place]));
}

/** For references to a commit that has no release tag: the tip of its branch, which is or descends from that commit. */
export async function tipOfUntagged(references: References, lock: Lock): Promise<BranchTip | undefined> {
  const [reference] = references;
  const { version = '' } = reference.remote;
  if (reference.unpinnable || !(isCommit(version) || isShortCommit(version))) return undefined;
  if ((await newerReleases(references, lock)).version) return undefined;
  return withLocation(reference, branchTipOf(reference.remote, lock.get(reference.remote)?.branch));
}

/** Where references to an untagged commit go next. Undefined if their branch is unknown, and empty at its tip. */
export async function newerCommit(references: References, lock: Lock): Promise<Map<string, Destination> | undefined> {
  const tip = await tipOfUntagged(references, lock);
  if (!tip) return undefined;
  const behind = references.filter(({ remote }) => !tip.commit.startsWith(remote.version ?? ''));
  const to = { release: undefined, branch: tip.branch };
  return new Map(behind.map(({ remote }) => [remote.text, { ...to, remote: remote.at(tip.commit) }]));
}
