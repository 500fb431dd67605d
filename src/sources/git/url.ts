// Parses git URLs as kustomize does, quirks included, so that addonpin pins exactly what kustomize clones.
import { join, leavesTree } from '../../tree/paths.ts';

export interface GitUrl {
  cloneUrl: string;
  /** Normalised; empty for the top of the repository. */
  path: string;
  /** Empty where kustomize fetches HEAD. */
  ref: string;
}

const SCHEME = /^(?:ssh|https|http|file):\/\//i;
const USER = /^[a-zA-Z][a-zA-Z\d-]*@/;
const GITHUB = /^github\.com[/:]/i;

function cutQuery(text: string): [address: string, query: string | undefined] {
  const cut = text.indexOf('?');
  return cut < 0 ? [text, undefined] : [text.slice(0, cut), text.slice(cut + 1)];
}

/** Kustomize drops the whole query, and so the ref, if one pair is malformed. */
export function hasBrokenQuery(text: string): boolean {
  return /;|%(?![\da-f]{2})/i.test(cutQuery(text)[1] ?? '');
}

/** Which pair of the query holds the ref: the first `ref` unless it is empty, then the first `version`. */
function findRef(pairs: readonly string[]): { index: number; ref: string } | undefined {
  const decoded = pairs.map((pair) => [...new URLSearchParams(`&${pair}`)][0]);
  const found = ['ref', 'version']
    .map((key) => decoded.findIndex((pair) => pair?.[0] === key))
    .filter((index) => index >= 0)
    .map((index) => ({ index, ref: decoded[index]?.[1] ?? '' }));
  return found.find(({ ref }) => ref !== '') ?? found[0];
}

function splitHost(address: string): { host: string; rest: string } | undefined {
  const scheme = SCHEME.exec(address)?.[0].toLowerCase() ?? '';
  if (scheme === 'file://') return { host: scheme, rest: address.slice(scheme.length) };
  const user = USER.exec(address.slice(scheme.length))?.[0] ?? '';
  const tail = address.slice(scheme.length + user.length);
  const isGitHub = GITHUB.test(tail);
  if (!scheme && !user && !isGitHub) return undefined;

  const end = tail.search(scheme ? /\// : /[/:]/) + 1 || tail.length;
  const rest = tail.slice(end);
  if (isGitHub) return { host: scheme === 'ssh://' || user ? `${user}github.com:` : 'https://github.com/', rest };
  return end === 0 ? undefined : { host: scheme + user + tail.slice(0, end), rest };
}

function splitRepository(rest: string, isLocal: boolean): [repository: string, path: string] | undefined {
  const azure = /_git\/[^/]*/.exec(rest);
  if (azure) return [rest.slice(0, azure.index + azure[0].length), rest.slice(azure.index + azure[0].length + 1)];
  const slashes = rest.indexOf('//');
  if (slashes >= 0) return [rest.slice(0, slashes), rest.slice(slashes + 2)];
  const suffix = rest.indexOf('.git');
  if (suffix >= 0) return [rest.slice(0, suffix + 4), rest.slice(suffix + 4)];
  if (isLocal) return [rest, ''];
  const segments = rest.split('/');
  return segments.length < 2 ? undefined : [segments.slice(0, 2).join('/'), segments.slice(2).join('/')];
}

/** Returns undefined for text that kustomize would not treat as a git URL. */
export function parseGitUrl(text: string): GitUrl | undefined {
  const [address, query = ''] = cutQuery(text);
  const located = splitHost(address.replace(/^git::/i, ''));
  const [repository, inner = ''] = (located && splitRepository(located.rest, located.host === 'file://')) ?? [];
  const path = join(`./${inner}`);
  if (!located || !repository || leavesTree(path)) return undefined;
  const ref = hasBrokenQuery(text) ? '' : (findRef(query.split('&'))?.ref ?? '');
  return { cloneUrl: located.host + repository, path: path === '.' ? '' : path, ref };
}

/** Escapes only what kustomize would misread, so that tags stay legible. */
export function encodeRef(ref: string): string {
  return encodeURIComponent(ref).replace(/%2F|%40/g, decodeURIComponent);
}

/** Changes the ref's value and nothing else; adds one if there is none. */
export function withRef(text: string, ref: string): string {
  const [address, query] = cutQuery(text);
  const pairs = query ? query.split('&') : [];
  const index = findRef(pairs)?.index ?? pairs.length;
  pairs[index] = `${pairs[index]?.split('=')[0] ?? 'ref'}=${encodeRef(ref)}`;
  return `${address}?${pairs.join('&')}`;
}

/** One name for a repository, whichever protocol reaches it: `github.com/argoproj/argo-cd`. */
export function repositoryName(cloneUrl: string): string {
  const scheme = /^[a-z+]+:\/\//i.exec(cloneUrl)?.[0].toLowerCase() ?? '';
  const name = cloneUrl
    .slice(scheme.length)
    .replace(/^[^/]*@/, '')
    .replace(/^([^/:]+):(?!\d+\/)\/?/, '$1/')
    .replace(scheme === 'ssh://' ? /^([^/:]+):\d+/ : /^([^/:]+):443\b/, '$1')
    .replace(/\/+$/, '')
    .replace(/\.git$/, '')
    .replace(/^www\.(?=github\.com)/i, '');
  return /^(github|gitlab)\.com\//i.test(name)
    ? name.toLowerCase()
    : name.replace(/^[^/]*/, (host) => host.toLowerCase());
}
