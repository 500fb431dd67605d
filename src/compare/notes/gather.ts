// Reads the notes on an upgrade from a chart's archive and index, or from a git repository.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { asFailure, attempt } from '../../base/failure.ts';
import { at, listAt, textAt, textsAt } from '../../data/access.ts';
import type { Reference, States } from '../../model/format.ts';
import { parseForgeRaw } from '../../sources/file/forge-raw.ts';
import { parseForgeRelease } from '../../sources/file/forge-release.ts';
import { splitHttpUrl } from '../../sources/file/remote.ts';
import { readFilesAt } from '../../sources/git/documents.ts';
import { wasListed } from '../../sources/git/repository.ts';
import { parseGitUrl } from '../../sources/git/url.ts';
import { entriesIfRead } from '../../sources/helm/index.ts';
import type { Remote } from '../../sources/remote.ts';
import { readCache, writeCache } from '../../system/cache.ts';
import { basename, dirname, join, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { parseVersion } from '../../versions/version.ts';
import { parseJson, parseLoose } from '../../yaml/data.ts';
import { isNotesFile, isInSpan, LARGEST_DOCUMENT, passagesIn, type Passage, type Span } from './passages.ts';

/** One addon that goes to a higher version. */
export interface Upgrade extends Span {
  reference: Reference;
  /** The new version as upstream spells it. */
  release: string;
}

export const CHANGES_ANNOTATION = 'artifacthub.io/changes';
const MOST_DOCUMENTS = 60;
const LONGEST_ANNOTATION = 20_000;

function chosen(paths: readonly string[], span: Span): string[] {
  return paths.filter((path) => isNotesFile(path, span)).slice(0, MOST_DOCUMENTS);
}

function textOf(bytes: Buffer | undefined): string {
  return bytes?.toString('utf8', 0, LARGEST_DOCUMENT) ?? '';
}

/** The annotation lists either sentences, or objects with a kind and a description. */
function annotatedChanges(release: string, annotation = '', span: Span): Passage[] {
  const version = parseVersion(release)?.numbers.join('.');
  if (!version || !isInSpan(version, span) || annotation.length > LONGEST_ANNOTATION) return [];
  const changes = attempt(() => parseLoose(annotation, CHANGES_ANNOTATION));
  return listAt(changes, 0).flatMap((change) => {
    const [kind, description] = [textAt(change, 'kind'), textAt(change, 'description') ?? textAt(change)];
    if (!description || kind === 'added' || kind === 'fixed') return [];
    const text = kind === 'removed' || kind === 'deprecated' ? `${kind}: ${description}` : description;
    return [{ file: CHANGES_ANNOTATION, version, text: text.replace(/\s+/g, ' ').trim(), isGuidance: false }];
  });
}

/** The files of the new version, which the render needs too. */
export async function contentOf(
  { after, fetcher }: States,
  { remote, vendored }: Reference,
): Promise<{ tree: Tree; entry: string }> {
  return vendored ? { tree: after.tree, entry: vendored } : fetcher.built(remote, after.lock);
}

/** Upstream writes a chart's `sources` and `home`, so only plain addresses on these two hosts become links. */
function linkInChart(chart: unknown, file: string): string | undefined {
  const addresses = textsAt([...listAt(chart, 'sources'), at(chart, 'home')])
    .map((address) => address.replace(/(\.git|\/)$/, ''))
    .filter((address) => /^https:\/\/git(hub|lab)\.com(\/[\w-][\w.-]*){2,12}$/.test(address));
  const directory = addresses.find(
    (address) => address.includes('/tree/') && basename(address) === textAt(chart, 'name'),
  );
  if (!directory) return addresses.find((address) => /chart|helm/.test(address)) ?? addresses[0];
  return encodeURI(`${directory.replace('/tree/', '/blob/')}/${file === CHANGES_ANNOTATION ? 'Chart.yaml' : file}`);
}

export async function chartNotes(states: States, upgrade: Upgrade): Promise<Passage[]> {
  const { remote } = upgrade.reference;
  const { tree, entry } = await contentOf(states, upgrade.reference);
  const all = tree.walk(entry, (name) => name === 'templates' || name === 'crds');
  const [manifest] = all.filter((path) => basename(path) === 'Chart.yaml').sort((a, b) => a.length - b.length);
  if (!manifest) return [];
  const root = dirname(manifest);
  const paths = all.map((path) => relative(root, path));
  const files = [...paths.filter((path) => /^readme\.md$/i.test(path)), ...chosen(paths, upgrade)];

  const repository = remote.text.slice(0, remote.text.lastIndexOf(`/${remote.addon}`));
  const entries = (await entriesIfRead(repository, remote.addon)?.catch((error) => void asFailure(error))) ?? [];
  const chart = attempt(() => parseLoose(textOf(tree.read(manifest)), manifest));
  const annotations = new Map(entries.map(({ version, changes }) => [version, changes]));
  annotations.set(
    upgrade.release,
    textAt(chart, 0, 'annotations', CHANGES_ANNOTATION) ?? annotations.get(upgrade.release),
  );
  return [
    ...(await Promise.all(files.map((file) => passagesIn(file, textOf(tree.read(join(root, file))), upgrade)))).flat(),
    ...[...annotations].flatMap(([release, annotation]) => annotatedChanges(release, annotation, upgrade)),
  ].map((passage) => ({ ...passage, link: linkInChart(at(chart, 0), passage.file) }));
}

/** The notes in a repository that the render fetches whole. */
export async function checkoutNotes(states: States, upgrade: Upgrade): Promise<Passage[]> {
  const { tree } = await contentOf(states, upgrade.reference);
  const files = chosen(tree.files(), upgrade);
  tree.prefetch(files);
  return (await Promise.all(files.map((file) => passagesIn(file, textOf(tree.read(file)), upgrade)))).flat();
}

/** The git repository to fetch notes from. A run that reads only vendored copies stays off the network. */
export function repositoryOf({ remote, vendored }: Reference): string | undefined {
  const url = cloneUrlOf(remote);
  return url && (!vendored || wasListed(url)) ? url : undefined;
}

function cloneUrlOf({ kind, text }: Remote): string | undefined {
  if (kind === 'git') return parseGitUrl(text)?.cloneUrl;
  const url = kind === 'file' ? splitHttpUrl(text) : undefined;
  return url && (parseForgeRelease(url) ?? parseForgeRaw(url))?.repository;
}

const fetches = perRun(() => new Map<string, Promise<Passage[]>>());

export function fetchedNotes({ after }: States, url: string, upgrade: Upgrade): Promise<Passage[]> {
  const { reference, release, from } = upgrade;
  // A tag that upstream moves gets other content in the lock, and so another key.
  const key = JSON.stringify(['notes', url, release, from, after.lock.get(reference.remote)?.content]);
  return memoize(fetches(), key, async () => {
    let documents = parseJson(readCache(key) ?? '');
    if (!Array.isArray(documents)) {
      const files = await readFilesAt(url, release, (paths) => chosen(paths, upgrade));
      documents = [...files].map(([file, bytes]) => [file, textOf(bytes)]);
      writeCache(key, Buffer.from(JSON.stringify(documents)));
    }
    return (
      await Promise.all(
        listAt(documents).map((document) => passagesIn(textAt(document, 0) ?? '', textAt(document, 1) ?? '', upgrade)),
      )
    ).flat();
  });
}
