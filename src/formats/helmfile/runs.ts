// Finds the helmfiles of a project, and evaluates each outermost one in all its environments.
import { unique } from '../../base/collections.ts';
import { attempt } from '../../base/failure.ts';
import { mappingAt } from '../../data/access.ts';
import { isUnknown } from '../../data/unknown.ts';
import { chartTemplates, manifestFiles } from '../../gitops/read/files.ts';
import { perView, type View } from '../../project/project.ts';
import type { Tree } from '../../tree/tree.ts';
import { Reader } from './reader.ts';
import { releasesOf, type Release } from './releases.ts';
import { loadStates, type State } from './state.ts';

/** One evaluation of an outermost helmfile. */
export interface Run {
  root: string;
  environment: string;
  /** Whether it takes each unknown for set. */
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

/** A helmfile can have any name, and is rarely YAML as it stands, so its top-level keys tell it from other files. */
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

export function hasGaps({ states, releases }: Run): boolean {
  return [...states, ...releases].some(({ gaps }) => gaps.length > 0);
}

function environmentsIn(states: readonly State[]): string[] {
  const names = states.flatMap(({ spec }) => Object.keys(mappingAt(spec, 'environments')));
  return names.filter((name) => !isUnknown(name) && name !== ANY_OTHER);
}

function runsOf(tree: Tree, root: string): Run[] {
  const runs: Run[] = [];
  // Which environments are defined can depend on the one that is asked for. A set visits what is added to it.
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
  // Of two files that list each other, the first is the outer one.
  const isInner = (file: string): boolean =>
    candidates.some(
      (root) => root !== file && parts.get(root)?.has(file) && (!parts.get(file)?.has(root) || root < file),
    );
  return candidates.filter((file) => !isInner(file)).flatMap((file) => all.get(file) ?? []);
});
