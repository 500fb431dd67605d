// Finds the helmfiles of a project, and evaluates the releases of each outermost one in all its environments.
import { unique } from '../../base/collections.ts';
import { attempt } from '../../base/failure.ts';
import {
  at,
  isMapping,
  itemsAt,
  listAt,
  mappingAt,
  textAt,
  textsAt,
  withoutKeys,
  type Mapping,
} from '../../data/access.ts';
import { isUnknown, unknownFrom } from '../../data/unknown.ts';
import { mapTexts } from '../../data/walk.ts';
import type { TemplateGap } from '../../gitops/partial-template.ts';
import { chartTemplates, manifestFiles } from '../../gitops/read/objects.ts';
import { perView, type View } from '../../project/project.ts';
import { dirname } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { mergeJoining, Reader } from './reader.ts';
import { isDeployed, loadStates, templateData, type State } from './state.ts';

/** One evaluation of an outermost helmfile. */
export interface Run {
  root: string;
  environment: string;
  /** Whether this evaluation assumes that each unknown value is set. */
  assumesSet: boolean;
  states: State[];
  releases: Release[];
  files: ReadonlySet<string>;
}

/** A template can define a new environment in each one. */
const MOST_RUNS = 1000;
/** The name that is asked for to find the environments that `default` does not see. */
const ANY_OTHER = 'addonpin-any-other';

function hasKey(text: string, keys: string): boolean {
  return new RegExp(`^(\\xEF\\xBB\\xBF|\\xFF\\xFE|\\xFE\\xFF)?["']?(${keys})["']?[ \\t]*:`, 'm').test(text);
}

/** Recognises a helmfile by its top-level keys, since it can have any name and is rarely valid YAML as written. */
function looksLikeHelmfile({ tree }: View, file: string): boolean {
  const text = file.endsWith('.json') ? undefined : attempt(() => tree.searchText(file));
  const isNamed = /helmfile/i.test(file);
  if (typeof text !== 'string' || (!isNamed && !text.includes('releases') && !text.includes('helmfiles'))) return false;
  if (hasKey(text, 'kind|apiVersion')) return false;
  if (hasKey(text, 'helmfiles') || (isNamed && hasKey(text, 'releases|bases|repositories'))) return true;
  const hasSection = hasKey(text, 'repositories|helmDefaults|bases|environments|templates');
  return hasKey(text, 'releases') && (hasSection ? /\b(chart|inherit):/ : /\bchart:\s*["']?oci:/).test(text);
}

export function evaluate(
  tree: Tree,
  { root, environment, assumesSet }: Pick<Run, 'root' | 'environment' | 'assumesSet'>,
  replaced?: ReadonlyMap<string, string>,
): Run {
  const reader = new Reader(tree, assumesSet, replaced, [root, environment]);
  const states = loadStates(reader, root, environment);
  const releases = states.flatMap((state) => releasesOf(reader, state));
  return { root, environment, assumesSet, states, releases, files: reader.files };
}

function hasGaps({ states, releases }: Run): boolean {
  return [...states, ...releases].some(({ gaps }) => gaps.length > 0);
}

function environmentsIn(states: readonly State[]): string[] {
  const names = states.flatMap(({ spec }) => Object.keys(mappingAt(spec, 'environments')));
  return names.filter((name) => !isUnknown(name) && name !== ANY_OTHER);
}

function runsOf(tree: Tree, root: string): Run[] {
  const runs: Run[] = [];
  // Evaluating one environment can reveal others. The loop also visits those that are added to the set.
  const environments = new Set(['default', ...environmentsIn(loadStates(new Reader(tree, false), root, ANY_OTHER))]);
  for (const environment of environments) {
    const run = evaluate(tree, { root, environment, assumesSet: false });
    runs.push(run, ...(hasGaps(run) ? [evaluate(tree, { root, environment, assumesSet: true })] : []));
    for (const name of environmentsIn(run.states)) environments.add(name);
    if (runs.length > MOST_RUNS) break;
  }
  return runs;
}

export const projectRuns = perView((view): Run[] => {
  const templates = new Set(chartTemplates(view));
  const named = view.tree.files().filter((file) => file.endsWith('.gotmpl') && !templates.has(file));
  const candidates = unique([...manifestFiles(view), ...named]).filter((file) => looksLikeHelmfile(view, file));
  const all = new Map(candidates.map((file) => [file, runsOf(view.tree, file)]));
  const partsOf = (root: string): string[] =>
    (all.get(root) ?? []).flatMap(({ states }) => states.flatMap(({ file, bases }) => [file, ...bases]));
  const parts = new Map(candidates.map((root) => [root, new Set(partsOf(root))]));
  // If two helmfiles include each other, the first is taken as the outer one.
  const isInner = (file: string): boolean =>
    candidates.some(
      (root) => root !== file && parts.get(root)?.has(file) && (!parts.get(file)?.has(root) || root < file),
    );
  return candidates.filter((file) => !isInner(file)).flatMap((file) => all.get(file) ?? []);
});

export interface Release {
  state: State;
  /** Tells it from the other releases of one helmfile and environment. */
  key: string;
  name: string;
  namespace: string | undefined;
  /** Without the tag that an `oci://` address may end in. */
  chart: string;
  version: string | undefined;
  /** `skipped` is what a false `condition` makes it: neither installed nor uninstalled. */
  status: 'installed' | 'uninstalled' | 'skipped';
  /** The release's settings after `inherit`. `spec` holds the same settings with their templates evaluated. */
  written: Mapping;
  spec: Mapping;
  gaps: TemplateGap[];
}

const MOST_ROUNDS = 6;

/** A later template wins over an earlier one, and the release over all. Lists are joined. */
function inherit(spec: Mapping, templates: Mapping, seen: string[] = []): Mapping {
  const layers = listAt(spec, 'inherit').flatMap((entry) => {
    const name = textAt(entry, 'template') ?? '';
    if (seen.includes(name) || seen.length > MOST_ROUNDS) return [];
    return [withoutKeys(inherit(mappingAt(templates, name), templates, [...seen, name]), textsAt(entry, 'except'))];
  });
  return [...layers, spec].reduce((all, next) => {
    const set = Object.entries(next).filter(([, value]) => value !== null && value !== '');
    return mergeJoining(all, Object.fromEntries(set));
  });
}

function withDefaultInherit(spec: Mapping, state: State): Mapping {
  const own = itemsAt(spec, 'inherit');
  const names = itemsAt(state.spec, 'defaultInherit');
  const added = names.filter((name) => own.every((entry) => at(entry, 'template') !== name));
  return { ...spec, inherit: [...added.map((template) => ({ template })), ...own] };
}

export function textOf(value: unknown): string {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean'
    ? String(value).trim()
    : '';
}

/** A setting of the release, or else of its helmfile's `helmDefaults`. */
export function optionOf({ state, spec }: Pick<Release, 'state' | 'spec'>, key: string): unknown {
  return spec[key] ?? at(state.spec, 'helmDefaults', key);
}

/** Whether the release's chart is named after one of its helmfile's `repositories`. */
export function isFromNamedRepository({ state, chart }: Release): boolean {
  return listAt(state.spec, 'repositories').some((repository) => chart.startsWith(`${textAt(repository, 'name')}/`));
}

/** What the templates of a release and its values files see. */
export function releaseData(state: State, spec: Mapping): Mapping {
  const Release = {
    Name: textOf(spec.name),
    Chart: textOf(spec.chart),
    ChartVersion: textOf(spec.version),
    Namespace: textOf(spec.namespace),
    KubeContext: textOf(optionOf({ state, spec }, 'kubeContext')),
    Labels: { ...mappingAt(spec, 'labels'), ...mappingAt(state.spec, 'commonLabels') },
  };
  const KubeContext = textOf(state.spec.kubeContext);
  return { ...templateData(state, state.values), KubeContext, Release };
}

/** The fields can name each other, so they are evaluated until they stop changing. */
function withTemplatesFilled(reader: Reader, state: State, written: Mapping): Mapping {
  const place = { file: state.file, dir: dirname(state.file) };
  const fill = (value: unknown, spec: Mapping): unknown =>
    mapTexts(value, (text) => (text.includes('{{') ? reader.expand(text, releaseData(state, spec), place) : text));
  const known = reader.gaps.length;
  let spec = written;
  for (let round = 0, previous = ''; round < MOST_ROUNDS && previous !== JSON.stringify(spec); round++) {
    previous = JSON.stringify(spec);
    reader.gaps.length = known;
    const fields = ['name', 'chart', 'namespace', 'version', 'labels'].map((key) => [key, fill(written[key], spec)]);
    spec = { ...written, ...Object.fromEntries(fields) };
  }
  const paths = listAt(spec, 'values').map((entry) => (typeof entry === 'string' ? fill(entry, spec) : entry));
  return {
    ...spec,
    installed: fill(spec.installedTemplate, spec) ?? spec.installed,
    condition: fill(spec.conditionTemplate, spec) ?? spec.condition,
    values: [...listAt(fill(spec.valuesTemplate, spec)), ...paths],
    secrets: fill(spec.secrets, spec),
    set: [...listAt(fill(spec.setTemplate, spec)), ...listAt(spec, 'set')],
  };
}

function statusOf({ installed, condition }: Mapping, { values }: State): Release['status'] {
  const path = textOf(condition);
  const isOn = /^(true|false)?$/i.test(path) ? path.toLowerCase() !== 'false' : at(values, ...path.split('.'));
  // A condition whose whole section is missing is an error, unless secrets or the command line give it.
  const isUnset = isOn === undefined && isMapping(at(values, ...path.split('.').slice(0, -1)));
  if (isOn === false || (isUnset && !isUnknown(path))) return 'skipped';
  return /^(false|no|off)$/i.test(textOf(installed)) ? 'uninstalled' : 'installed';
}

export function releasesOf(reader: Reader, state: State): Release[] {
  const counts = new Map<string, number>();
  return (isDeployed(state) ? listAt(state.spec, 'releases') : []).filter(isMapping).map((own) => {
    const known = reader.gaps.length;
    const written = inherit(withDefaultInherit(own, state), mappingAt(state.spec, 'templates'));
    const spec = withTemplatesFilled(reader, state, written);
    // A template that could not be evaluated may have held the chart.
    const address = textOf(spec.chart) || textOf(spec.directory) || unknownFrom('chart');
    const [, chart = address, tag] = /^(oci:\/\/.+\/[^/:@]+):([^/]+)$/.exec(address) ?? [];
    const [name, namespace] = [textOf(spec.name), textOf(state.spec.namespace ?? spec.namespace) || undefined];
    const id = [state.file, state.environment, namespace, name].join('\n');
    counts.set(id, (counts.get(id) ?? 0) + 1);
    const version = [...new Set([tag, textOf(spec.version)])].filter(Boolean).join(' ') || undefined;
    const [status, gaps] = [statusOf(spec, state), reader.gaps.slice(known)];
    return { state, key: `${id}\n${counts.get(id)}`, name, namespace, chart, version, status, written, spec, gaps };
  });
}
