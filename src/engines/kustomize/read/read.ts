import { attempt, Failure, type Place } from '../../../base/failure.ts';
import { isOwnRepository } from '../../../git/remotes.ts';
import type { Reference } from '../../../model/format.ts';
import type { View } from '../../../project/project.ts';
import { unsupportedRemote, type Remote, type Snapshot } from '../../../sources/remote.ts';
import { SKIP } from '../../../sources/skip-reasons.ts';
import { parseRemote, type Accepts } from '../../../sources/url/parse.ts';
import { MemoryTree } from '../../../tree/memory-tree.ts';
import { basename, dirname, join, leavesTree, relative } from '../../../tree/paths.ts';
import type { Tree } from '../../../tree/tree.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { lazyPlace } from '../../../yaml/source.ts';
import { readChart, type ChartConfig } from './charts.ts';
import {
  isInline,
  isPlugin,
  isResource,
  pathOfStep,
  pathsInPlugin,
  pathsInStep,
  stepsOf,
  type Step,
  type Written,
} from './fields.ts';
import {
  kustomizationFiles,
  newKustomizationFile,
  readKustomizationFile,
  templateIn,
  textOf,
  valueOf,
} from './file.ts';
import type { Graph } from './graph.ts';
import { isGenerated, type Entry, type Kustomization } from './kustomization.ts';
import { readMarks } from './marks.ts';
import { inspectUpstream } from './upstream.ts';

// A URL that names this very repository. Whatever is merged into the default branch reaches the cluster through it.

const DEFAULT_BRANCH = /^(refs\/heads\/)?(HEAD|main|master)$/;

/** Judges by the git remotes alone, because an upstream's path, such as `base`, often exists in this repository too. */
export function namesOwnRepository({ kind, upstream }: Remote): boolean {
  return (kind === 'git' || kind === 'file') && isOwnRepository(upstream, () => false);
}

/** The path in the project that the URL will serve once the working tree is merged, whether or not it exists. */
export function pathBehind(tree: Tree, remote: Remote): string | undefined {
  const { ref = '', version, path } = remote;
  if (!DEFAULT_BRANCH.test(ref) || !namesOwnRepository(remote)) return undefined;
  // Where a file's name holds the version, the remote's path starts with the branch.
  const inRepository = remote.kind === 'file' && version !== ref ? path.slice(ref.length + 1) : path;
  const spelled = relative(tree.top, join(`./${inRepository}`));
  return leavesTree(spelled) ? undefined : (tree.locate(spelled)?.path ?? spelled);
}

/** The content of the path behind the URL, in the form that fetching the URL would give. */
export function workingCopy(tree: Tree, remote: Remote, path: string): Snapshot {
  if (tree.locate(path)?.type !== (remote.kind === 'file' ? 'file' : 'directory')) {
    throw new Failure(`${remote.url} names ${path} of this repository, which does not exist.`, {
      cause: 'missing-path',
    });
  }
  const id = 'working tree';
  if (remote.kind === 'git') return { id, tree, entry: path };
  return { id, tree: new MemoryTree(new Map([[basename(path), tree.readEntry(path)]])), entry: basename(path) };
}

const VENDOR_PATH = /^((?:.*\/)?vendor\/([^/]+\/[^/]+))(?:\/[^/]+)?$/;

/** A bot or a person may have written a new version into the path of a vendored copy that does not exist yet. */
function originByName(view: View, name: string, accepts: Accepts): Remote | undefined {
  const parse = (url: string) => parseRemote(url, accepts, view.config.upstreams);
  const known = view.lock.vendored();
  const [exact, duplicate] = known.filter((vendored) => vendored.name === name);
  // Two git branches may have vendored different files under one name.
  if (duplicate) return unsupportedRemote(`vendor/${name}`, SKIP.ambiguousCopy);
  if (exact) return parse(exact.url);
  const shape = (text: string): string => text.replace(/\/[^_]*/, '/');
  const sibling = known.find((vendored) => shape(vendored.name) === shape(name));
  const version = /\/([^_]*\d[^_]*)/.exec(name)?.[1];
  return sibling && version ? parse(sibling.url)?.at(version) : undefined;
}

function vendoredOrigin(view: View, path: string, accepts: Accepts): { remote: Remote; dir: string } | undefined {
  const [, dir, name] = VENDOR_PATH.exec(path) ?? [];
  if (!dir || !name) return undefined;
  const url = readMarks(view.tree.read(newKustomizationFile(dir))?.toString() ?? '').vendoredFrom;
  const isOurs = !view.tree.locate(dir) || view.lock.vendored().some((vendored) => vendored.name === name);
  if (!url && !isOurs) return undefined;
  const remote = url ? parseRemote(url, accepts, view.config.upstreams) : originByName(view, name, accepts);
  return remote && { remote, dir };
}

/** The kustomization that a split generated `dir` from, or else `dir` itself. */
export function ownerOf(view: View, dir: string): string {
  const marksIn = (where: string) =>
    readMarks(view.tree.read(kustomizationFiles(view.tree, where)[0] ?? where)?.toString() ?? '');
  const isPart = dir !== '.' && isGenerated(marksIn(dir)) && kustomizationFiles(view.tree, dirname(dir)).length > 0;
  return isPart ? ownerOf(view, dirname(dir)) : dir;
}

function placeOfEntry({ tree }: View, { file, path, step }: Entry): Place {
  return lazyPlace(tree, file, path ?? pathOfStep(step));
}

function makeReference(view: View, parent: Kustomization, entry: Entry, remote: Remote, vendored?: string): Reference {
  return Object.assign(placeOfEntry(view, entry), {
    remote,
    owner: isGenerated(parent.marks) ? ownerOf(view, parent.dir) : parent.dir,
    vendored,
    unpinnable: remote.unpinnable ?? (entry.path ? undefined : SKIP.inlinePlugin),
    inspect: (snapshot, at) =>
      inspectUpstream(snapshot, at, { config: view.config, holdsObjects: entry.accepts !== 'file' }),
    canVendor: true,
  } satisfies Omit<Reference, keyof Place>);
}

/** Adds to the entry the remote or the local path that it names. */
function resolveEntry(view: View, parent: Kustomization, entry: Entry): Entry {
  const remote = parseRemote(entry.text, entry.accepts, view.config.upstreams);
  if (remote) return { ...entry, reference: makeReference(view, parent, entry, remote) };
  const path = entry.text.startsWith('/') ? entry.text : join(parent.dir, entry.text);
  const local = view.tree.locate(path);
  const origin = entry.text.includes('vendor/') ? vendoredOrigin(view, local?.path ?? path, entry.accepts) : undefined;
  if (origin) return { ...entry, local, reference: makeReference(view, parent, entry, origin.remote, origin.dir) };

  const lacksKustomization = local?.type === 'directory' && kustomizationFiles(view.tree, local.path).length === 0;
  if (entry.accepts !== 'file' && (!local || lacksKustomization || local.type === 'submodule')) {
    const isSubmodule = local?.type === 'submodule';
    const why = !local
      ? 'does not exist'
      : isSubmodule
        ? 'lies in a submodule whose files are not available'
        : 'holds no kustomization';
    const template = local && templateIn(view.tree, local.path);
    const remedy = template && `Run \`addonpin pin --version V ${local.path}\` to create one from its template.`;
    const place = placeOfEntry(view, entry);
    parent.problems.push(new Failure(`${entry.text} ${why}.`, { cause: 'missing-path', place, remedy }));
  }
  entry.local = local;
  return entry;
}

function chartEntry(view: View, parent: Kustomization, config: ChartConfig): Entry {
  const { entry, remote, vendored } = readChart(view, parent, config);
  return { ...entry, reference: remote && makeReference(view, parent, entry, remote, vendored) };
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') {
    return [value, ...[...value.matchAll(/\b(?:path|src): *["']?([^\s"']+)/g)].map((match) => match[1] ?? '')];
  }
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** The config of a third-party plugin has no known schema, so every value that names a file counts as a path. */
function guessedPaths(view: View, parent: Kustomization, config: unknown): Omit<Written, 'path'>[] {
  const names = textsIn(config).map((text) => text.replace(/^[^=:/]*=/, ''));
  const files = names.filter((text) => !isInline(text) && view.tree.locate(join(parent.dir, text))?.type === 'file');
  return files.map((text) => ({ text, prefix: '', accepts: 'file' }));
}

function pluginEntries(graph: Graph, parent: Kustomization, step: Step, listed: readonly Entry[]): Entry[] {
  const { view } = graph;
  const files = listed.flatMap(({ local, reference }) => {
    if (!local || reference) return [];
    if (local.type === 'file') return [local.path];
    const entries = graph.reachable(local.path).flatMap((child) => child.entries);
    return entries.flatMap((entry) =>
      isResource(entry.step) && entry.local?.type === 'file' ? [entry.local.path] : [],
    );
  });
  const inline = typeof step.value === 'string' && isInline(step.value) ? step.value : undefined;
  return (inline ? [parent.file] : files).flatMap((file) => {
    const configs = attempt(() => parseLoose(inline ?? view.tree.text(file), file));
    if (configs instanceof Failure) {
      parent.problems.push(configs);
      return [];
    }
    return configs.flatMap((config, index) => {
      const isBuiltin = textOf(config, 'apiVersion') === 'builtin';
      const found = isBuiltin
        ? pathsInPlugin(config, index)
        : guessedPaths(view, parent, config).map((path) => ({ ...path, path: undefined }));
      const entries = found.map((entry) =>
        resolveEntry(view, parent, { ...entry, step, file, path: inline ? undefined : entry.path }),
      );
      if (!isBuiltin || textOf(config, 'kind') !== 'HelmChartInflationGenerator') return entries;
      return [...entries, chartEntry(view, parent, { step, file, chart: config, path: inline ? undefined : [index] })];
    });
  });
}

function entriesOfStep(graph: Graph, parent: Kustomization, step: Step): Entry[] {
  // Object spread here would take a tenth of the time of reading a thousand overlays.
  const listed = pathsInStep(step).map(({ path, text, prefix, accepts }) =>
    resolveEntry(graph.view, parent, { path, text, prefix, accepts, step, file: parent.file, local: undefined }),
  );
  if (isPlugin(step)) return [...listed, ...pluginEntries(graph, parent, step, listed)];
  if (!step.field.startsWith('helm')) return listed;
  const chart = { step, file: parent.file, chart: step.value, path: pathOfStep(step) };
  return [...listed, chartEntry(graph.view, parent, chart)];
}

/** A kustomization that cannot be read is returned empty, with the reason among its problems. */
export function readKustomization(graph: Graph, dir: string): Kustomization | undefined {
  const { tree } = graph.view;
  const read = attempt(() => readKustomizationFile(tree, dir));
  if (!read) return undefined;
  const { file, text, data } =
    read instanceof Failure ? { file: kustomizationFiles(tree, dir)[0] ?? dir, text: '', data: {} } : read;
  const kustomization: Kustomization = {
    file,
    text,
    data,
    dir,
    isComponent: valueOf(data, 'kind') === 'Component',
    marks: readMarks(text),
    steps: stepsOf(data),
    entries: [],
    problems: read instanceof Failure ? [read] : [],
  };
  for (const step of kustomization.steps) {
    const isList = step.index !== undefined || !(isResource(step) || isPlugin(step) || step.field === 'components');
    const place = isList ? undefined : lazyPlace(tree, file, pathOfStep(step));
    if (place) kustomization.problems.push(new Failure(`${step.key} must be a list.`, { cause: 'unreadable', place }));
    kustomization.entries.push(...entriesOfStep(graph, kustomization, step));
  }
  return kustomization;
}
