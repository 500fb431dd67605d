const COMMON = 'main|master|stable|latest';

/** Names that conventionally point at changing content. The convention differs with where the name is used. */
export const FLOATING_NAMES = {
  imageTag: new RegExp(`^(${COMMON}|edge|nightly|canary|dev|develop|head)(-[a-z]+)?$`, 'i'),
  releaseTag: new RegExp(`^(${COMMON}|edge|nightly|canary|dev|tip|continuous|snapshot)$`, 'i'),
  /** Finds the name, or an unexpanded `${VARIABLE}`, as one segment of a URL's path. */
  urlSegment: new RegExp(String.raw`(?<=/)(?:${COMMON}|nightly|v?\$\{?\w+\}?)(?=/|\.ya?ml$|$)`),
  branch: new RegExp(`^(${COMMON}|develop|dev|trunk|HEAD|gh-pages)$`),
  defaultBranch: /^(main|master|develop|trunk)$/,
};

/** A tag taken apart: `controller-v1.9.4-rc.1` is family `controller-`, numbers 1.9.4 and suffix `-rc.1`. */
export interface Version {
  family: string;
  /** The family with its `v`, if it has one. */
  prefix: string;
  numbers: number[];
  suffix: string;
  /** All that follows the prefix. */
  bare: string;
}

/** Matches a Kubernetes version, and captures its minor number. */
export const KUBE_VERSION = /^v?1\.(\d+)(?:[.+-].*)?$/;

const TAG = /^(.*?)(v?)(?<![\d.])(\d{1,15}(?:\.\d{1,15}){1,3})(?!\d)([\w.+-]*)$/;
const PRERELEASE_WORD = /alpha|beta|rc|pre|dev|snapshot|nightly|canary|next|test|^[ab]\d/i;
const LONGEST_TAG = 250;

/** Finds a three-part version in a longer text, such as a path. `v1beta1` and `stable-1-23` do not match. */
export const VERSION_IN_TEXT = /(?<![\da-z.])v?\d+\.\d+\.\d+(?:-(?:alpha|beta|rc|pre)(?:[.-]?\d+)?)?(?!\d|\.\d)/i;

export function parseVersion(tag: string | undefined): Version | undefined {
  const match = tag && tag.length <= LONGEST_TAG ? TAG.exec(tag) : null;
  if (!match) return undefined;
  const [, family = '', v = '', core = '', suffix = ''] = match;
  if (/[\s<>=~^*|,]/.test(family) || /^\.[xX]/.test(suffix)) return undefined;
  return { family, prefix: family + v, numbers: core.split('.').map(Number), suffix, bare: core + suffix };
}

export function bareVersion(tag: string): string {
  return parseVersion(tag)?.bare ?? tag;
}

/** Writes `tag` with the prefix of `model`: 2.0.0 with the model `v1.0.0` gives `v2.0.0`. */
export function respell(tag: string, model: string): string {
  const version = parseVersion(tag);
  return version ? (parseVersion(model)?.prefix ?? '') + version.bare : tag;
}

export function isCommit(ref: string | undefined): boolean {
  return ref !== undefined && /^([\da-f]{40}|[\da-f]{64})$/.test(ref);
}

export function isDigest(ref: string | undefined): boolean {
  return ref !== undefined && /^sha256:[\da-f]{64}$/.test(ref);
}

/** Whether the ref is a full commit hash or a digest. */
export function isHash(ref: string | undefined): boolean {
  return isCommit(ref) || isDigest(ref);
}

/** An exact version has three or more numbers. Helm reads one with fewer as a range. */
export function isExactVersion(text: string | undefined): boolean {
  return (parseVersion(text)?.numbers.length ?? 0) > 2 && !/[\s|,]/.test(text ?? '');
}

export function isShortCommit(ref: string): boolean {
  return /^[\da-f]{7,39}$/.test(ref);
}

export function shortVersion(version: string | undefined): string {
  return version === undefined ? 'no version' : isHash(version) ? version.slice(0, version.indexOf(':') + 13) : version;
}

function withoutBuild(suffix: string): string {
  return suffix.replace(/\+.*/, '');
}

/** Some projects always use a suffix, as in `8.0.32-2.0.8`. A suffix shaped like `current`'s is not a pre-release. */
export function isPrerelease({ suffix }: Version, current?: Version): boolean {
  const shape = (text: string): string => withoutBuild(text).replace(/\d+/g, '0');
  if (shape(suffix) === '') return false;
  return PRERELEASE_WORD.test(withoutBuild(suffix)) || shape(suffix) !== shape(current?.suffix ?? '');
}

export function compareVersions(a: Version, b: Version): number {
  for (let place = 0; place < 4; place++) {
    const difference = (a.numbers[place] ?? 0) - (b.numbers[place] ?? 0);
    if (difference !== 0) return difference;
  }
  // Avoid localeCompare where possible: its first call loads ICU data, which takes as long as start-up.
  if (a.suffix === b.suffix) return 0;
  const isFinal = ({ suffix }: Version): number => Number(withoutBuild(suffix) === '');
  return isFinal(a) - isFinal(b) || a.suffix.localeCompare(b.suffix, 'en', { numeric: true });
}

/** People write a release with or without its `v`, and a commit in full or in short. */
export function isSameRelease(a: string | undefined, b: string | undefined): boolean {
  if (a === undefined || b === undefined) return false;
  const abbreviates = (short: string, full: string): boolean =>
    isHash(full) && short.length > 6 && full.startsWith(short);
  return bareVersion(a) === bareVersion(b) || abbreviates(a, b) || abbreviates(b, a);
}

export function isDowngrade(from: string | undefined, to: string | undefined): boolean {
  const [old, next] = [parseVersion(from), parseVersion(to)];
  return old !== undefined && next !== undefined && old.family === next.family && compareVersions(next, old) < 0;
}

/** Judges a git ref by its name alone. The lock corrects this where upstream is known to differ. */
export function looksFloating(ref: string | undefined): boolean {
  if (ref === undefined) return true;
  if (isCommit(ref) || isShortCommit(ref)) return false;
  const version = parseVersion(ref);
  if (!version || /^(releases?|rel|stable|branch)[-_/]$/i.test(version.family)) return true;
  return version.numbers.length < 3 && (version.family !== '' || /^-(branch|stable)/.test(version.suffix));
}

/** Replaces each whole occurrence of one version number by another. */
export function replaceVersion(text: string, from: string, to: string): string {
  const escaped = from.replace(/[.+]/g, '\\$&');
  return text.replace(new RegExp(String.raw`(?<!\d|\d\.)${escaped}(?!\d|\.\d)`, 'g'), () => to);
}
