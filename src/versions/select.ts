import satisfies from 'semver/functions/satisfies.js';
import validRange from 'semver/ranges/valid.js';
import { truncate, unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { highestInHelmRange, parseHelmVersion } from './helm-range.ts';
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

/** Helm, Flux and Argo CD also write commas and `!=`, which npm's grammar lacks. */
function alternatives(range: string): { allowed: string; excluded: string[] }[] {
  return range.split('||').map((part) => ({
    allowed: part.replace(/!=\s*[^\s,]+|,/g, ' ').trim() || '*',
    excluded: [...part.matchAll(/!=\s*([^\s,]+)/g)].map((match) => match[1] ?? ''),
  }));
}

export function isRange(text: string): boolean {
  return text.trim() !== '' && alternatives(text).every(({ allowed }) => validRange(allowed) !== null);
}

export interface RangeOptions {
  /** The version in use, whose kind of suffix does not count as a pre-release. */
  current?: Version | undefined;
  prereleases?: boolean | undefined;
}

export function inRange(version: Version, range: string, { current, prereleases = false }: RangeOptions = {}): boolean {
  const core = [0, 1, 2].map((place) => version.numbers[place] ?? 0).join('.');
  const text = isPrerelease(version, current) ? `${core}-${version.suffix.replace(/^[-._]/, '')}` : core;
  // In Helm's grammar, `-0` opens a range to the pre-releases of every version in it.
  const options = { loose: true, includePrerelease: prereleases || /\d-0\b/.test(range) };
  return alternatives(range).some(
    ({ allowed, excluded }) =>
      satisfies(text, allowed, options) && !excluded.some((range) => satisfies(text, range, options)),
  );
}

// Which of the published versions a deployer takes for the version or range in a file.

/** The program that resolves a version. Kustomize and Terraform leave that to Helm. */
export type Resolver = 'helm' | 'flux' | 'argocd';

/** What `helm --devel` puts in place of a missing version. */
export const ANY_VERSION_OR_PRERELEASE = '>0.0.0-0';

/** Flux needs three parts to see a version. Helm and Argo CD also accept `1` and `1.2`. */
export function isVersionFor(resolver: Resolver, text: string): boolean {
  return parseHelmVersion(text) !== undefined && (resolver !== 'flux' || text.split('.').length > 2);
}

export function highestFor(resolver: Resolver, versions: readonly string[], range: string): string | undefined {
  const readable = versions.filter((version) => isVersionFor(resolver, version));
  return highestInHelmRange(readable, range);
}

/** An exact match, else the highest version in the range. */
export function selectPublished(
  versions: readonly string[],
  wanted = '*',
  resolver: Resolver = 'helm',
): string | undefined {
  if (versions.includes(wanted)) return wanted;
  // Helm would fall back to another build of the same number, which is not the one that the file names.
  const build = parseHelmVersion(wanted) && /\+.*/.exec(wanted)?.[0];
  return highestFor(resolver, build ? versions.filter((version) => version.endsWith(build)) : versions, wanted);
}

/** A tag, a branch or a chart version that upstream offers. */
export interface Release {
  name: string;
  commit?: string | undefined;
  isBranch?: boolean | undefined;
  /** What the index of a Helm repository repeats from the chart. */
  kubeVersion?: string | undefined;
  isDeprecated?: boolean | undefined;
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

/** How far an update may go. */
export const LEVELS = ['patch', 'minor', 'latest'] as const;

export type Level = (typeof LEVELS)[number];

export const STEPS = ['next-minor', ...LEVELS] as const;
export type Step = (typeof STEPS)[number];

function sharesPlaces(version: Version, other: Version, places: number): boolean {
  return version.numbers.slice(0, places).every((number, place) => number === other.numbers[place]);
}

export function isSameMinor(version: Version, other: Version): boolean {
  return sharesPlaces(version, other, 2);
}

/** The newer releases, newest first, that are at most one `step` from `current`. The minor after 2.14 can be 3.0. */
export function withinStep(current: Version, newer: readonly Numbered[], step: Step): Numbered[] {
  const places = { patch: 2, 'next-minor': 0, minor: 1, latest: 0 }[step];
  const near = newer.filter(({ version }) => sharesPlaces(current, version, places));
  const next = near.findLast(({ version }) => !isSameMinor(current, version))?.version;
  if (step !== 'next-minor' || !next) return near;
  return near.filter(({ version }) => isSameMinor(version, next) || isSameMinor(version, current));
}
