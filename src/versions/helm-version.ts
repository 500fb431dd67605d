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

export function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  if (a.length === 0 || b.length === 0) return Number(a.length === 0) - Number(b.length === 0);
  const longer = a.length > b.length ? a : b;
  return longer.map((_, index) => compareParts(a[index], b[index])).find((order) => order !== 0) ?? 0;
}

/** Build metadata has no effect on the order. */
export function compareHelmVersions(a: HelmVersion, b: HelmVersion): number {
  return (
    compare(a.major, b.major) ||
    compare(a.minor, b.minor) ||
    compare(a.patch, b.patch) ||
    comparePrereleases(a.prerelease, b.prerelease)
  );
}
