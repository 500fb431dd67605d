// The index of a Helm repository.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, isMapping, listAt, textAt } from '../../data/access.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { progress } from '../../system/terminal.ts';
import { decodeText, parseJson, parseLoose } from '../../yaml/data.ts';
import { downloadFromRepository } from '../login.ts';

export interface IndexEntry {
  version: string;
  url: string | undefined;
  digest: string | undefined;
  created: string | undefined;
  kubeVersion?: string | undefined;
  isDeprecated?: boolean | undefined;
  /** The annotation `artifacthub.io/changes`, which is YAML text. */
  changes: string | undefined;
}

/** Cuts one chart's entries out of the text. An index can be 30 MB, nearly all of it about other charts. */
function blockOf(text: string, chart: string): string | undefined {
  const entries = /^entries:[ \t]*\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( +)\S/m.exec(text);
  if (!entries) return undefined;
  const [, indent = ''] = entries;
  const start = ['', '"', "'"]
    .map((quote) => text.indexOf(`\n${indent}${quote}${chart}${quote}:`, entries.index))
    .find((offset) => offset >= 0);
  if (start === undefined) return '';
  const nextKey = new RegExp(`\\n(?: {0,${indent.length - 1}}[^\\s#]|${indent}(?:[^\\s#-]|-\\S))`, 'g');
  nextKey.lastIndex = start + 1;
  return text.slice(start, nextKey.exec(text)?.index);
}

function entriesOf(text: string, chart: string, url: string): unknown[] {
  const block = blockOf(text, chart);
  // The block fails to parse if it uses a YAML anchor defined outside it. The whole index is parsed then.
  const part = block === undefined ? undefined : attempt(() => parseLoose(block, url)[0] ?? {});
  if (isMapping(part) && !(part instanceof Failure)) return listAt(part, chart);
  const entries = at(parseJson(text) ?? parseLoose(text, url)[0], 'entries');
  if (entries === undefined) {
    throw new Failure(`${url} is not the index of a Helm repository.`, { cause: 'unreadable' });
  }
  return listAt(entries, chart);
}

export function parseIndex(text: string, chart: string, url: string): IndexEntry[] {
  return entriesOf(text, chart, url).flatMap((entry) => {
    const [version, digest, created, kubeVersion] = ['version', 'digest', 'created', 'kubeVersion'].map((key) =>
      textAt(entry, key),
    );
    const changes = textAt(entry, 'annotations', 'artifacthub.io/changes');
    const isDeprecated = String(at(entry, 'deprecated')) === 'true' || undefined;
    return version
      ? [{ version, digest, created, kubeVersion, isDeprecated, changes, url: textAt(entry, 'urls', 0) }]
      : [];
  });
}

/** The repository's URL with a trailing slash on its path, so that relative chart URLs resolve under it. */
function repositoryBase(repository: string): string {
  return repository.replace(/\/*(\?.*)?$/s, '/$1');
}

/** Helm gives a relative chart URL the query of the repository's URL, which may hold an access token. */
export function archiveUrl(repository: string, url: string): string {
  const base = repositoryBase(repository);
  if (URL.canParse(url) || !URL.canParse(url, base)) return url;
  return Object.assign(new URL(url, base), { search: new URL(base).search }).href;
}

function indexAddress(repository: string): string {
  return repositoryBase(repository).replace(/\/(\?.*)?$/s, '/index.yaml$1');
}

const texts = perRun(() => new Map<string, Promise<string>>());
const charts = perRun(() => new Map<string, Promise<IndexEntry[]>>());

/** The chart's entries, if this run has read the index. Nothing is downloaded. */
export function entriesIfRead(repository: string, chart: string): Promise<IndexEntry[]> | undefined {
  return charts().get(`${indexAddress(repository)} ${chart}`);
}

export function readIndex(repository: string, chart: string): Promise<IndexEntry[]> {
  const address = indexAddress(repository);
  const url = withoutCredentials(address);
  return memoize(charts(), `${address} ${chart}`, async () => {
    const text = await memoize(texts(), address, async () => {
      progress(`Downloading ${url}`);
      const { body } = await downloadFromRepository(repository, address);
      if (/^\s*<(!doctype|html)/i.test(body.toString('utf8', 0, 200))) {
        throw new Failure(`${url} answered with a web page (HTML).`, { cause: 'unreadable' });
      }
      return decodeText(body, url);
    });
    const entries = parseIndex(text, chart, url);
    if (entries.length === 0) throw new Failure(`${url} has no chart ${chart}.`, { cause: 'missing-path' });
    return entries;
  });
}
