import { attempt, Failure, type Place } from '../../../base/failure.ts';
import type { Reference } from '../../../model/format.ts';
import type { View } from '../../../project/project.ts';
import { unsupportedRemote, type Remote } from '../../../sources/remote.ts';
import { SKIP } from '../../../sources/skip-reasons.ts';
import { parseRemote, type Accepts } from '../../../sources/url/parse.ts';
import { keepSecret } from '../../../system/secrets.ts';
import { dirname, join } from '../../../tree/paths.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { lazyPlace } from '../../../yaml/source.ts';
import { readChart, type ChartConfig } from './charts.ts';
import {
  isInline,
  isPlugin,
  isResource,
  pathOfStep,
  stepsOf,
  writtenInPlugin,
  writtenInStep,
  type Step,
  type Written,
} from './fields.ts';
import {
  kustomizationFiles,
  listOf,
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

const VENDOR_PATH = /^((?:.*\/)?vendor\/([^/]+\/[^/]+))(?:\/[^/]+)?$/;

/** A bot or a person may have written a new version into the path of a vendored copy that does not exist yet. */
function originByName(view: View, name: string, accepts: Accepts): Remote | undefined {
  const parse = (url: string) => parseRemote(url, accepts, view.config.upstreams);
  const known = view.lock.vendored();
  const [exact, namesake] = known.filter((vendored) => vendored.name === name);
  // Two branches can have given one name to different files.
  if (exact) {
    return namesake ? unsupportedRemote(`vendor/${name}`, SKIP.ambiguousCopy) : parse(exact.url);
  }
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
  const remote = url
    ? parseRemote(url, accepts, view.config.upstreams)
    : isOurs
      ? originByName(view, name, accepts)
      : undefined;
  return remote && { remote, dir };
}

/** The layer that `dir` is a piece of, or `dir` itself. */
function ownerOf(view: View, dir: string): string {
  const marksIn = (where: string) =>
    readMarks(view.tree.read(kustomizationFiles(view.tree, where)[0] ?? where)?.toString() ?? '');
  const isPiece = dir !== '.' && isGenerated(marksIn(dir)) && kustomizationFiles(view.tree, dirname(dir)).length > 0;
  return isPiece ? ownerOf(view, dirname(dir)) : dir;
}

function makeReference(
  view: View,
  kustomization: Kustomization,
  entry: Entry,
  found: { remote: Remote; dir?: string | undefined },
): Reference {
  const place = lazyPlace(view.tree, entry.file, entry.path ?? pathOfStep(entry.step));
  return Object.assign(place, {
    remote: found.remote,
    owner: isGenerated(kustomization.marks) ? ownerOf(view, kustomization.dir) : kustomization.dir,
    vendored: found.dir,
    unpinnable: found.remote.unpinnable ?? (entry.path ? undefined : SKIP.inlinePlugin),
    inspect: (snapshot, remote) =>
      inspectUpstream(snapshot, remote, { config: view.config, holdsObjects: entry.accepts !== 'file' }),
    canVendor: true,
  } satisfies Omit<Reference, keyof Place>);
}

/** Completes the entry with what it names. */
function link(view: View, kustomization: Kustomization, entry: Entry): Entry {
  const remote = parseRemote(entry.text, entry.accepts, view.config.upstreams);
  if (remote) return { ...entry, reference: makeReference(view, kustomization, entry, { remote }) };
  const spelled = entry.text.startsWith('/') ? entry.text : join(kustomization.dir, entry.text);
  const local = view.tree.locate(spelled);
  const origin = entry.text.includes('vendor/')
    ? vendoredOrigin(view, local?.path ?? spelled, entry.accepts)
    : undefined;
  if (origin) return { ...entry, local, reference: makeReference(view, kustomization, entry, origin) };

  const lacksKustomization = local?.type === 'directory' && kustomizationFiles(view.tree, local.path).length === 0;
  if (entry.accepts !== 'file' && (!local || lacksKustomization || local.type === 'submodule')) {
    const why = !local
      ? 'does not exist'
      : local.type === 'submodule'
        ? 'lies in a submodule'
        : 'holds no kustomization';
    const place = lazyPlace(view.tree, entry.file, entry.path ?? pathOfStep(entry.step));
    const remedy =
      local &&
      templateIn(view.tree, local.path) &&
      `\`addonpin pin --version V ${local.path}\` makes one of its template.`;
    kustomization.problems.push(new Failure(`${entry.text} ${why}.`, { cause: 'missing-path', place, remedy }));
  }
  entry.local = local;
  return entry;
}

function chartEntry(view: View, kustomization: Kustomization, config: ChartConfig): Entry {
  const { entry, remote, vendored } = readChart(view, kustomization, config);
  return { ...entry, reference: remote && makeReference(view, kustomization, entry, { remote, dir: vendored }) };
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') {
    return [value, ...[...value.matchAll(/\b(?:path|src): *["']?([^\s"']+)/g)].map((match) => match[1] ?? '')];
  }
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** Nothing says which values of another plugin's config are paths, so each one that names a file counts. */
function guessedPaths(view: View, kustomization: Kustomization, config: unknown): Omit<Written, 'path'>[] {
  const names = textsIn(config).map((text) => text.replace(/^[^=:/]*=/, ''));
  const files = names.filter(
    (text) => !isInline(text) && view.tree.locate(join(kustomization.dir, text))?.type === 'file',
  );
  return files.map((text) => ({ text, prefix: '', accepts: 'file' }));
}

function pluginEntries(graph: Graph, kustomization: Kustomization, step: Step, listed: readonly Entry[]): Entry[] {
  const { view } = graph;
  const files = listed.flatMap(({ local, reference }) => {
    if (!local || reference) return [];
    const resources =
      local.type === 'file'
        ? [{ local }]
        : graph
            .closure(local.path)
            .kustomizations.flatMap(({ entries }) => entries.filter((entry) => isResource(entry.step)));
    return resources.flatMap((resource) => (resource.local?.type === 'file' ? [resource.local.path] : []));
  });
  const inline = typeof step.value === 'string' && isInline(step.value) ? step.value : undefined;
  return (inline ? [kustomization.file] : files).flatMap((file) => {
    const configs = attempt(() => parseLoose(inline ?? view.tree.text(file), file));
    if (configs instanceof Failure) {
      kustomization.problems.push(configs);
      return [];
    }
    return configs.flatMap((config, index) => {
      const isBuiltin = textOf(config, 'apiVersion') === 'builtin';
      const found = isBuiltin
        ? writtenInPlugin(config, index)
        : guessedPaths(view, kustomization, config).map((one) => ({ ...one, path: undefined }));
      const entries = found.map((one) =>
        link(view, kustomization, { ...one, step, file, path: inline ? undefined : one.path }),
      );
      const isChart = isBuiltin && textOf(config, 'kind') === 'HelmChartInflationGenerator';
      return isChart
        ? [
            ...entries,
            chartEntry(view, kustomization, { step, file, chart: config, path: inline ? undefined : [index] }),
          ]
        : entries;
    });
  });
}

function entriesOfStep(graph: Graph, kustomization: Kustomization, step: Step): Entry[] {
  // Spreading would be a tenth of the time that a thousand overlays take.
  const listed = writtenInStep(step).map(({ path, text, prefix, accepts }) =>
    link(graph.view, kustomization, { path, text, prefix, accepts, step, file: kustomization.file, local: undefined }),
  );
  if (isPlugin(step)) return [...listed, ...pluginEntries(graph, kustomization, step, listed)];
  if (!step.field.startsWith('helm')) return listed;
  return [
    ...listed,
    chartEntry(graph.view, kustomization, {
      step,
      file: kustomization.file,
      chart: step.value,
      path: pathOfStep(step),
    }),
  ];
}

/** A layer that cannot be read comes back empty, with the reason among its problems. */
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
    const place = isList ? undefined : lazyPlace(graph.view.tree, kustomization.file, pathOfStep(step));
    if (place) kustomization.problems.push(new Failure(`${step.key} must be a list.`, { cause: 'unreadable', place }));
    kustomization.entries.push(...entriesOfStep(graph, kustomization, step));
    // A file diff or an error of kustomize could show these.
    if (step.field === 'secretGenerator') {
      listOf(step.value, 'literals').forEach((literal) => keepSecret(String(literal)));
    }
  }
  return kustomization;
}
