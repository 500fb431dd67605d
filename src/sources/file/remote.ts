import { Failure } from '../../base/failure.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { readCache, sha256, writeCache } from '../../system/cache.ts';
import { download, type Reply } from '../../system/http.ts';
import { progress } from '../../system/terminal.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { listReleases, releaseNotesUrl, resolveRef, tagDate } from '../git/repository.ts';
import { repositoryName } from '../git/url.ts';
import type { Remote } from '../remote.ts';

/** The result of parsing a file URL: what it identifies, and how to rewrite it for another version. */
export interface FileAddress extends Pick<
  Remote,
  'upstream' | 'addon' | 'path' | 'version' | 'ref' | 'floating' | 'unpinnable' | 'lookalikes'
> {
  /** The git repository whose tags are the releases. */
  repository?: string | undefined;
  rewrite: (version: string) => string;
  rewriteRef?: (ref: string) => string;
  /** Fetches the file with a token, for hosts that accept tokens only on another URL. */
  withToken?: ((authorization: string) => Promise<Reply>) | undefined;
}

/** The last segment of the URL, which kustomize uses as the key in a generated ConfigMap. */
function fileName(url: string): string {
  const name = url.replace(/\?.*/s, '').split('/').at(-1) ?? '';
  return /^\w[\w.+-]{0,200}$/.test(name) ? name : 'upstream.yaml';
}

function checkBody(url: string, body: Buffer): void {
  const start = body.toString('utf8', 0, 1024).trimStart();
  if (start === '' && body.toString().trim() === '') {
    throw new Failure(`${url} answered with an empty body.`, { cause: 'unreadable' });
  }
  if (
    /^(<!--.*?-->\s*|<\?xml.*?>\s*)?<(!doctype html|html|head|body)\b/is.test(start) &&
    !/\.(html?|tmpl)$/.test(fileName(url))
  ) {
    throw new Failure(`${url} answered with a web page (HTML), not with the file.`, {
      cause: 'unreadable',
      remedy: 'Use the raw URL, or ?ref= for a git base. If this is a sign-in page, the host needs a token.',
    });
  }
}

/** One file over HTTP. `parse` reads the rewritten URL of another version. */
export function fileRemote(text: string, address: FileAddress, parse: (text: string) => Remote): Remote {
  const { repository, rewrite, rewriteRef = rewrite, withToken, ...identity } = address;
  const url = withoutCredentials(text);
  const entry = fileName(text);
  const snapshot = (id: string, bytes: Buffer) => ({ id, entry, tree: new MemoryTree(new Map([[entry, bytes]])) });
  return {
    ...identity,
    kind: 'file',
    text,
    url,
    at: (next) => parse(rewrite(next)),
    atRef: (next) => parse(rewriteRef(next)),
    releases: async () => (repository ? listReleases(repository) : undefined),
    async fetch() {
      progress(`Downloading ${url}`);
      // Kustomize sends a `#` in the path to the server.
      const { body, neededToken, visited } = await download(text.replaceAll('#', '%23'), withToken);
      checkBody(url, body);
      const id = `sha256:${sha256(body)}`;
      writeCache(id, body);
      const release = visited.map((step) => /\/releases\/download\/(.+)\/[^/]+$/.exec(step)?.[1]).find(Boolean);
      return { ...snapshot(id, body), neededToken, release };
    },
    async fetchById(id) {
      const bytes = readCache(id);
      return bytes && snapshot(id, bytes);
    },
    commit: async () => (repository && address.ref ? resolveRef(repository, address.ref) : undefined),
    releaseDate: async (tag) => (repository ? tagDate(repository, tag) : undefined),
    releaseNotes: (tag) => repository && releaseNotesUrl(repositoryName(repository), tag),
  };
}

export interface HttpUrl {
  /** Scheme and authority as written, credentials included. */
  origin: string;
  host: string;
  path: string;
  /** Includes the leading `?`. Empty if the URL has no query. */
  query: string;
}

/** Splits without normalising, so that the parts can be joined into the very same text. */
export function splitHttpUrl(text: string): HttpUrl | undefined {
  const [, origin, host, path = '', query = ''] =
    /^(https?:\/\/(?:[^/?]*@)?([^/?@]+))([^?]*)(\?.*)?$/is.exec(text) ?? [];
  return origin && host && URL.canParse(origin) ? { origin, host: host.toLowerCase(), path, query } : undefined;
}

export function encodeSegments(version: string): string {
  return encodeURIComponent(version).replace(/%2F|%40|%2B/g, decodeURIComponent);
}

export function decodeSegments(text: string): string {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get('v') ?? text;
}
