// Ranges as Masterminds semver 3.4 and later reads them. They differ from npm's in grammar and in pre-releases.

/** A version as Masterminds semver reads it. Helm, Flux and Argo CD all use that library. */
export interface HelmVersion {
  major: bigint;
  minor: bigint;
  patch: bigint;
  /** The dot-separated parts after the hyphen. A release has none. */
  prerelease: string[];
}

const PARTS = String.raw`[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*`;
/** The source of a pattern for what may follow the numbers. It captures the pre-release. */
export const SUFFIXES = String.raw`(?:-(${PARTS}))?(?:\+${PARTS})?`;
const LENIENT = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${SUFFIXES}$`);
const STRICT_NUMBERS = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?=$|[-+])/;
const UINT64_LIMIT = 2n ** 64n;

/** Accepts a leading `v`, missing numbers and leading zeros, as in `v1.02`. */
export function parseHelmVersion(text: string): HelmVersion | undefined {
  const match = LENIENT.exec(text);
  if (!match) return undefined;
  const [major = 0n, minor = 0n, patch = 0n] = [1, 2, 3].map((group) => BigInt(match[group] ?? 0));
  const prerelease = match[4]?.split('.') ?? [];
  if ([major, minor, patch].some((number) => number >= UINT64_LIMIT)) return undefined;
  return prerelease.some((part) => /^0\d+$/.test(part)) ? undefined : { major, minor, patch, prerelease };
}

/** Whether the text is a version by the letter of Semantic Versioning: three numbers, no `v` and no leading zero. */
export function isStrictVersion(text: string): boolean {
  return STRICT_NUMBERS.test(text) && parseHelmVersion(text) !== undefined;
}

function compare<T extends bigint | string>(a: T, b: T): number {
  return Number(a > b) - Number(a < b);
}

/** Numbers sort by value and below words. Words sort by their bytes, so `rc9` is above `rc10`. */
function compareParts(a: string | undefined, b: string | undefined): number {
  if (a === undefined || b === undefined) return Number(a !== undefined) - Number(b !== undefined);
  const isNumber = (part: string): boolean => /^\d+$/.test(part) && BigInt(part) < UINT64_LIMIT;
  if (isNumber(a) && isNumber(b)) return compare(BigInt(a), BigInt(b));
  return Number(isNumber(b)) - Number(isNumber(a)) || compare(a, b);
}

function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  if (a.length === 0 || b.length === 0) return Number(a.length === 0) - Number(b.length === 0);
  const longer = a.length > b.length ? a : b;
  return longer.map((_, index) => compareParts(a[index], b[index])).find((order) => order !== 0) ?? 0;
}

/** Build metadata has no effect on the order. */
function compareHelmVersions(a: HelmVersion, b: HelmVersion): number {
  return (
    compare(a.major, b.major) ||
    compare(a.minor, b.minor) ||
    compare(a.patch, b.patch) ||
    comparePrereleases(a.prerelease, b.prerelease)
  );
}

/** The version in one comparison. Numbers that are missing or wildcards count as zero. */
interface Bound extends HelmVersion {
  /** How many numbers are written before the first wildcard: 0 for `*`, 2 for `1.2.x` and `1.2`. */
  given: number;
}

type Test = (version: HelmVersion, bound: Bound) => boolean;

const atLeast: Test = (version, bound) => compareHelmVersions(version, bound) >= 0;
const sameMinor: Test = (version, bound) => version.major === bound.major && version.minor === bound.minor;

const tilde: Test = (version, bound) => {
  if (!atLeast(version, bound)) return false;
  if (bound.given === 1) return version.major === bound.major;
  // The library reads `~0.0.0` as it reads `*`.
  return sameMinor(version, bound) || (bound.given !== 2 && bound.major + bound.minor + bound.patch === 0n);
};

const caret: Test = (version, bound) => {
  if (!atLeast(version, bound) || version.major !== bound.major) return false;
  if (bound.major > 0n || bound.given === 1) return true;
  return version.minor === bound.minor && (bound.minor > 0n || bound.given === 2 || version.patch === bound.patch);
};

const equal: Test = (version, bound) =>
  bound.given < 3 ? tilde(version, bound) : compareHelmVersions(version, bound) === 0;

const notEqual: Test = (version, bound) => {
  if (bound.given === 1) return version.major !== bound.major;
  if (bound.given !== 2) return compareHelmVersions(version, bound) !== 0;
  return !sameMinor(version, bound) || comparePrereleases(version.prerelease, bound.prerelease) !== 0;
};

const above: Test = (version, bound) => {
  if (bound.given !== 1 && bound.given !== 2) return compareHelmVersions(version, bound) > 0;
  return !atMost(version, bound);
};

const atMost: Test = (version, bound) => {
  if (bound.given === 3) return compareHelmVersions(version, bound) <= 0;
  if (version.major !== bound.major) return version.major < bound.major;
  return bound.given === 1 || version.minor <= bound.minor;
};

const OPERATORS: Record<string, Test> = {
  '': equal,
  '=': equal,
  '!=': notEqual,
  '>': above,
  '<': (version, bound) => !atLeast(version, bound),
  '>=': atLeast,
  '=>': atLeast,
  '<=': atMost,
  '=<': atMost,
  '~': tilde,
  '~>': tilde,
  '^': caret,
};

const NUMBER = String.raw`[\dxX*]+`;
const BOUND = new RegExp(String.raw`^v?(${NUMBER})(?:\.(${NUMBER}))?(?:\.(${NUMBER}))?${SUFFIXES}$`);
// The library counts `|` as a digit here, so it reads `1||2 - 3` as `>=1 || 2 <=3`.
const HYPHEN_END = String.raw`v?[\dxX*|]+(?:\.[\dxX*|]+){0,2}${SUFFIXES}`;
const HYPHEN_RANGE = new RegExp(String.raw`\s*(?<from>${HYPHEN_END})\s+-\s+(?<to>${HYPHEN_END})\s*`, 'g');
const LONGEST_RANGE = 512;

interface Comparison {
  test: Test;
  bound: Bound;
}

function parseBound(text: string): Bound | undefined {
  const match = BOUND.exec(text);
  if (!match) return undefined;
  const numbers = [match[1], match[2], match[3], undefined];
  const given = numbers.findIndex((number) => number === undefined || ['x', 'X', '*'].includes(number));
  const core = given === 0 ? '0' : numbers.slice(0, given).join('.');
  const version = parseHelmVersion(match[4] === undefined ? core : `${core}-${match[4]}`);
  return version && { ...version, given };
}

function parseComparison(text: string): Comparison | undefined {
  const operator = /^[=!<>~^]*/.exec(text)?.[0] ?? '';
  const [test, bound] = [OPERATORS[operator], parseBound(text.slice(operator.length))];
  return test && bound && { test, bound };
}

/** The comparisons between two `||`, all of which must hold. Commas or spaces separate them. */
function parseAlternative(text: string): Comparison[] | undefined {
  const words = text
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/(?<=[=<>~^]) /g, '')
    .split(/ ?, ?| /);
  const comparisons = words.flatMap((word) => parseComparison(word) ?? []);
  return comparisons.length === words.length ? comparisons : undefined;
}

function parseRange(range: string): Comparison[][] | undefined {
  if (range.length > LONGEST_RANGE) return undefined;
  const alternatives = range.replace(HYPHEN_RANGE, '>= $<from>, <= $<to> ').split('||').map(parseAlternative);
  return alternatives.every((comparisons) => comparisons !== undefined) ? alternatives : undefined;
}

/** A pre-release in any comparison of an alternative opens that alternative to all pre-releases. */
function admits(alternatives: readonly Comparison[][], version: HelmVersion): boolean {
  return alternatives.some(
    (comparisons) =>
      (version.prerelease.length === 0 || comparisons.some(({ bound }) => bound.prerelease.length > 0)) &&
      comparisons.every(({ test, bound }) => test(version, bound)),
  );
}

/** A single version is a valid range too. */
export function isHelmRange(range: string): boolean {
  return parseRange(range) !== undefined;
}

/** As in Helm, the answer is false when the version or the range cannot be parsed. */
export function satisfiesHelmRange(version: string, range: string): boolean {
  return highestInHelmRange([version], range) !== undefined;
}

/** Of versions that differ only in their `v` or their build metadata, the one listed first is chosen. */
export function highestInHelmRange(versions: readonly string[], range: string): string | undefined {
  const alternatives = parseRange(range) ?? [];
  const matching = versions.flatMap((name) => {
    const version = parseHelmVersion(name);
    return version && admits(alternatives, version) ? [{ name, version }] : [];
  });
  return matching.sort((a, b) => compareHelmVersions(b.version, a.version))[0]?.name;
}
