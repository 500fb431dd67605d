import picomatch from 'picomatch';
import { memoize } from '../base/collections.ts';
import type { ObjectId } from '../kube/identity.ts';
import type { RuleName } from '../kube/rules.ts';
import type { Remote } from '../sources/remote.ts';
import { isWithin, join } from '../tree/paths.ts';
import { inRange } from '../versions/select.ts';
import { isSameRelease, parseVersion, shortVersion } from '../versions/version.ts';
import type { Config } from './config-schema.ts';

const matchers = new Map<string, (path: string) => boolean>();

/** A pattern also covers everything below what it matches. */
export function matchesPath(pattern: string | undefined, path: string): boolean {
  if (pattern === undefined) return true;
  return memoize(matchers, pattern, () => {
    const clean = join(`./${pattern}`);
    return /[*?[{]/.test(clean) ? picomatch([clean, `${clean}/**`], { dot: true }) : (other) => isWithin(other, clean);
  })(path);
}

/** An addon matches its name, and any trailing part of its upstream, such as `argoproj/argo-cd`. */
export function matchesAddon(
  name: string | undefined,
  { addon, upstream }: Pick<Remote, 'addon' | 'upstream'>,
): boolean {
  if (name === undefined) return true;
  const wanted = name.toLowerCase();
  return addon.toLowerCase() === wanted || `/${upstream.toLowerCase()}`.endsWith(`/${wanted}`);
}

export function rangesFor(config: Config, target: string, remote: Remote): string[] {
  return config.ranges
    .filter(({ addon, path }) => matchesAddon(addon, remote) && matchesPath(path, target))
    .map(({ range }) => range);
}

/** The first range that `release` is not known to satisfy. */
export function violatedRange(ranges: readonly string[], release: string | undefined): string | undefined {
  const version = parseVersion(release);
  return ranges.find((range) => !version || !inRange(version, range, { current: version }));
}

export type Exception = Config['exceptions'][number];

/** An exception may also name addons by a glob, such as `harbour/*` for all repositories of one owner. */
function matchesAddonGlob(pattern: string | undefined, remote: Pick<Remote, 'addon' | 'upstream'>): boolean {
  if (pattern === undefined || !picomatch.scan(pattern).isGlob) return matchesAddon(pattern, remote);
  const matches = picomatch([pattern, `**/${pattern}`], { nocase: true, dot: true, nonegate: true });
  return matches(remote.addon) || matches(remote.upstream);
}

/** `Kind/name` stands for that name in any namespace. An exception that names an object covers nothing else. */
function matchesObject(pattern: string | undefined, object: ObjectId | undefined): boolean {
  if (pattern === undefined || !object) return pattern === undefined;
  const { kind, namespace, name } = object;
  const names = [`${kind}/${name}`, ...(namespace ? [`${kind}/${namespace}/${name}`] : [])];
  return names.some((name) => picomatch.isMatch(name, pattern, { dot: true, nonegate: true }));
}

export function exceptionsFor(
  config: Config,
  rule: RuleName,
  target: string,
  remote: Pick<Remote, 'addon' | 'upstream'> | undefined,
  object?: ObjectId,
): Exception[] {
  return config.exceptions.filter(
    (exception) =>
      exception.rule === rule &&
      matchesPath(exception.path, target) &&
      matchesObject(exception.object, object) &&
      (remote ? matchesAddonGlob(exception.addon, remote) : exception.addon === undefined),
  );
}

export function hasExpired({ expires }: Exception | Hold): boolean {
  return expires !== undefined && expires < new Date().toISOString().slice(0, 10);
}

/** The first of the exceptions that has not expired. */
export function inForce(exceptions: readonly Exception[]): Exception | undefined {
  return exceptions.find((exception) => !hasExpired(exception));
}

export type Hold = Config['holds'][number];

export function holdsOn({ holds }: Config, remote: Pick<Remote, 'addon' | 'upstream'>): Hold[] {
  return holds.filter((hold) => matchesAddon(hold.addon, remote) && !hasExpired(hold));
}

/** The hold that stops the whole addon, or this release of it. */
export function holdOn(config: Config, remote: Pick<Remote, 'addon' | 'upstream'>, release?: string): Hold | undefined {
  return holdsOn(config, remote).find(({ version }) => version === undefined || isSameRelease(version, release));
}

export function describeHold({ addon, version, reason, expires }: Hold): string {
  return `${addon}${version ? ` ${shortVersion(version)}` : ''} is held${expires ? ` through ${expires}` : ''}: ${reason}`;
}

const HOURS: Record<string, number> = { h: 1, d: 24, w: 168 };

export function durationMs(duration = '0h'): number {
  return Number.parseInt(duration, 10) * (HOURS[/[hdw]/.exec(duration)?.[0] ?? 'h'] ?? 1) * 3_600_000;
}

export function isIgnored({ ignore }: Config, path: string): boolean {
  return ignore.some((pattern) => matchesPath(pattern, path));
}
