import { posix } from 'node:path';

// Paths in a Tree use `/` on every platform, start at its top (`.`) and have no trailing slash.

export const { basename, dirname } = posix;

/** A relative path with no empty segment, and none that starts with a dot. Most are, and need no normalising. */
const PLAIN_PATH = /^[^./][^/]*(?:\/[^./][^/]*)*$/;

export function join(...parts: string[]): string {
  const joined = parts.join('/');
  if (PLAIN_PATH.test(joined)) return joined;
  const path = posix.join(...parts);
  return path.length > 1 && path.endsWith('/') ? path.slice(0, -1) : path;
}

export function leavesTree(path: string): boolean {
  return path === '..' || path.startsWith('../') || path.startsWith('/');
}

/** Whether `path` is `dir` or lies below it. */
export function isWithin(path: string, dir: string): boolean {
  return dir === '.' ? !leavesTree(path) : path === dir || path.startsWith(`${dir}/`);
}

/** Deep enough that no `..` of a real path runs out of parents. */
const ANCHOR = '/_'.repeat(64);

export function relative(from: string, to: string): string {
  if (from === '.' && PLAIN_PATH.test(to)) return to;
  if (to.startsWith(`${from}/`) && PLAIN_PATH.test(to)) return to.slice(from.length + 1);
  return posix.relative(`${ANCHOR}/${from}`, `${ANCHOR}/${to}`) || '.';
}

/** `text` as one path segment that is valid on Linux, macOS and Windows, and that no program reads as an option. */
export function safeName(text: string): string {
  return (
    text
      .replace(/[^\w.+-]+/g, '-')
      .replace(/^[.-]+|\.+$/g, '')
      .slice(0, 100) || '_'
  );
}

/** `name`, or `name-2`, `name-3` and so on until one is free. */
export function freeName(name: string, isTaken: (candidate: string) => boolean): string {
  let candidate = name;
  for (let suffix = 2; isTaken(candidate); suffix++) candidate = `${name}-${suffix}`;
  return candidate;
}
