import { withLocation } from '../base/failure.ts';
import type { Lock } from '../project/lock.ts';
import { familyOf, numbered, type Numbered } from '../versions/select.ts';
import {
  compareVersions,
  isPrerelease,
  isShortCommit,
  parseVersion,
  type Level,
  type Version,
} from '../versions/version.ts';
import type { References } from './resolve.ts';

export interface Newer {
  /** The release in use: for a commit, its tag where it has one. */
  current: string | undefined;
  version: Version | undefined;
  /** The newer releases of the same tag family, newest first. Undefined if upstream cannot list them. */
  releases: Numbered[] | undefined;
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
  return { current, version, releases: all && familyOf(all, current).filter(isWanted) };
}

export function atLevel({ version, releases = [] }: Newer, level: Level): Numbered[] {
  const fixedPlaces = { patch: [0, 1], minor: [0], latest: [] }[level];
  return releases.filter((tag) => fixedPlaces.every((place) => tag.version.numbers[place] === version?.numbers[place]));
}
