import { truncate, unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { inRange, isRange } from './range.ts';
import {
  compareVersions,
  isCommit,
  isDigest,
  isExactVersion,
  isPrerelease,
  isShortCommit,
  parseVersion,
  type Version,
} from './version.ts';

/** A tag, a branch or a chart version that upstream offers. */
export interface Release {
  name: string;
  commit?: string | undefined;
  isBranch?: boolean | undefined;
}

export interface Numbered extends Release {
  version: Version;
}

/** The tags that carry a version, newest first. `v1.1` may be moved later, so `v1.1.0` comes before it. */
export function numbered(releases: readonly Release[]): Numbered[] {
  return releases
    .flatMap((release) => {
      const version = release.isBranch ? undefined : parseVersion(release.name);
      return version ? [{ ...release, version }] : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version) || b.version.numbers.length - a.version.numbers.length);
}

function inFamily(tags: readonly Numbered[], family: string): Numbered[] {
  return tags.filter(({ version }) => version.family === family);
}

/** The tags of `current`'s family; for a branch or commit, the plain `v1.2.3` ones, or all if there are none. */
export function familyOf(releases: readonly Release[], current: string | undefined): Numbered[] {
  const tags = numbered(releases);
  const families = [parseVersion(current)?.family ?? '', ''].map((family) => inFamily(tags, family));
  return families.find((family) => family.length > 0) ?? tags;
}

export function withoutPrereleases(tags: readonly Numbered[], current: string | undefined): Numbered[] {
  return tags.filter(({ version }) => !isPrerelease(version, parseVersion(current)));
}

export interface Selection {
  wanted: string;
  current: string | undefined;
  prereleases?: boolean | undefined;
}

function ofOneFamily(tags: Numbered[], wanted: string): Numbered[] {
  const families = unique(tags.map(({ version }) => version.family));
  if (families.length < 2) return tags;
  const examples = families.flatMap((family) => inFamily(tags, family)[0]?.name ?? []);
  throw new Failure(`${wanted} fits several kinds of tag: ${truncate(examples)}.`, {
    remedy: 'Give the whole tag, with its prefix.',
  });
}

function exactMatches(releases: readonly Release[], { wanted, current }: Selection): Release[] {
  const version = parseVersion(wanted);
  const named = releases.filter(({ name }) => name === wanted);
  if (version?.family !== '') {
    return named.toSorted((a, b) => Number(a.isBranch ?? false) - Number(b.isBranch ?? false));
  }

  const sameNumber = familyOf(releases, current).filter((tag) =>
    [tag.version.bare, tag.version.bare.replace(/\+.*/, '')].includes(version.bare),
  );
  const prefix = parseVersion(current)?.prefix;
  const rank = (tag: Numbered): number => Number(tag.name === wanted) * 2 + Number(tag.version.prefix === prefix);
  const tags = ofOneFamily(sameNumber, wanted).sort((a, b) => rank(b) - rank(a));
  // A few projects publish each release as a branch, such as release/v3.29.0.
  const branches = releases.filter(
    ({ name, isBranch }) => isBranch && version.numbers.length > 2 && name === `${prefix}${version.bare}`,
  );
  return [...tags, ...named.filter(({ isBranch }) => !isBranch || version.numbers.length > 2), ...branches];
}

/** The releases that `wanted` can mean, best first: an exact tag, else a commit, else those within a range. */
export function selectReleases(releases: readonly Release[], selection: Selection): Release[] {
  const { wanted, current, prereleases } = selection;
  const exact = exactMatches(releases, selection);
  if (exact.length > 0) return exact;
  if (isDigest(wanted)) return [{ name: wanted }];
  if (isCommit(wanted) || isShortCommit(wanted)) {
    const commit = releases.find((release) => release.commit?.startsWith(wanted))?.commit ?? wanted;
    return [{ name: commit, commit }];
  }
  // npm's ranges ignore build metadata, so one that is not published would match another build.
  if (!isRange(wanted) || (isExactVersion(wanted) && wanted.includes('+'))) return [];
  const options = { current: parseVersion(current), prereleases };
  const matching = familyOf(releases, current).filter(({ version }) => inRange(version, wanted, options));
  return ofOneFamily(matching, wanted);
}

/** The tag names to try when upstream cannot list its releases. */
export function guessReleases({ wanted, current }: Selection): Release[] {
  const version = parseVersion(wanted);
  if (!version) return isRange(wanted) && !isShortCommit(wanted) ? [] : [{ name: wanted }];
  if (version.family !== '') return [{ name: wanted }];
  const prefixes = [parseVersion(current)?.prefix ?? version.prefix, version.prefix, 'v', ''];
  return unique(prefixes).map((prefix) => ({ name: prefix + version.bare }));
}

/** A few versions that exist: those around `wanted`, and the newest. */
export function nearbyVersions(releases: readonly Release[], { wanted, current }: Selection): string[] {
  const family = familyOf(releases, current);
  const stable = withoutPrereleases(family, current);
  const tags = stable.length > 0 ? stable : family;
  const version = parseVersion(wanted);
  const firstOlder = version ? tags.findIndex((tag) => compareVersions(tag.version, version) < 0) : 0;
  const middle = firstOlder < 0 ? tags.length : firstOlder;
  const near = tags.slice(Math.max(0, middle - 2), middle + 3);
  return unique([...tags.slice(0, 1), ...near].map(({ name }) => name)).reverse();
}
