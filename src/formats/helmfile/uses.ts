// Each release of the project in each environment, with its chart and the place of its version.
import { groupBy, groupByEach, memoize, unique } from '../../base/collections.ts';
import { attempt, Failure, type Place } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt } from '../../data/access.ts';
import { isUnknown } from '../../data/unknown.ts';
import { allFiles, type Reference } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { Marker, wordRange } from '../../trace/marks.ts';
import { basename, dirname, join, leavesTree } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { lineAt } from '../../yaml/source.ts';
import { lockedVersion, lockFileOf, type Locked } from './lock.ts';
import { isRemotePath } from './reader.ts';
import { evaluate, isFromNamedRepository, optionOf, projectRuns, type Release, type Run } from './releases.ts';
import { valuesFilesOfState, type State } from './state.ts';

export interface Span {
  file: string;
  start: number;
  end: number;
  /** What a template puts before the string, such as the `v` of `v{{ .Values.version }}`. */
  prefix: string;
}

/** The text to trace: the version, or else the chart, beside which a version can be written. */
function tracedText({ version, chart }: Release): string {
  return version ?? chart;
}

/** Finds the string that holds each release's version, by evaluating the helmfile again with marks. */
export function trace(tree: Tree, run: Run): Map<Release, Span> {
  const known = run.releases.map(tracedText).filter((text) => !isUnknown(text));
  if (known.length === 0) return new Map();
  const marker = new Marker(known.flatMap((text) => [text, text.replace(/^v(?=\d)/, '')]));
  const texts = [...run.files].flatMap((file): [string, string][] => {
    const text = tree.locate(file)?.type === 'file' && attempt(() => tree.text(file));
    return typeof text === 'string' ? [[file, marker.markText(text, file)]] : [];
  });
  const marked = evaluate(tree, run, new Map(texts)).releases;
  const pairs = run.releases.flatMap((release, index): [Release, Span][] => {
    // A release's name can be the same text as its chart, so releases are matched by position.
    const twin = marked.length === run.releases.length ? marked[index] : marked.find(({ key }) => key === release.key);
    const holder = marker.holderOf(twin && tracedText(twin), tracedText(release));
    const range = holder?.suffix === '' && wordRange(tree.text(holder.file), holder);
    return holder && range ? [[release, { ...range, file: holder.file, prefix: holder.prefix }]] : [];
  });
  return new Map(pairs);
}

export const statesByFile = perView((view) =>
  groupBy(
    projectRuns(view).flatMap(({ states }) => states),
    ({ file }) => file,
  ),
);

/** A target is a helmfile, or a values file that holds a version. */
export const usesByTarget = perView((view) =>
  groupByEach(projectUses(view), ({ release: { state }, reference }) => [state.file, reference?.owner ?? state.file]),
);

/** The uses of a target. A helmfile that only includes others gets the releases of those files. */
export function usesOfTarget(view: View, target: string): Use[] {
  return (
    usesByTarget(view).get(target) ??
    projectUses(view).filter(({ release }) => release.state.parents.some(({ file }) => file === target))
  );
}

export interface Use {
  run: Run;
  release: Release;
  /** What the release may be if every unknown value is assumed to be set. Empty if there are no unknowns. */
  variants: Release[];
  /** The states of the release's helmfile in the evaluation that gave `variants`. */
  variantStates: State[];
  /** Absent for a chart in the project, which is in `dir`. */
  reference?: Reference;
  dir?: string;
  span?: Span | undefined;
  locked?: Locked | undefined;
  problem?: Failure | undefined;
}

const allStates = perView((view) => projectRuns(view).flatMap(({ states }) => states));

/** `helm repo add` lasts for the whole run, so a repository of a helmfile above or beside this one serves too. */
function repositoryUrl(view: View, state: State, name: string): string | undefined {
  const urlsIn = ({ spec }: State): string[] =>
    listAt(spec, 'repositories').flatMap((repository) => {
      const url = textAt(repository, 'name') === name ? textAt(repository, 'url') : undefined;
      return url ? [at(repository, 'oci') === true ? `oci://${url.replace(/^oci:\/\//, '')}` : url] : [];
    });
  const own = [...state.parents, state].flatMap(urlsIn).at(-1);
  if (own) return own;
  const isBeside = (other: State): boolean =>
    other.file === state.file ||
    dirname(other.parents[0]?.file ?? other.file) === dirname(state.parents[0]?.file ?? state.file);
  const others = unique(allStates(view).filter(isBeside).flatMap(urlsIn));
  return others.length === 1 ? others[0] : undefined;
}

function remoteOf(view: View, { state, name: release, chart, spec }: Release, version: string | undefined): Remote {
  const listed = (reason: SkipReason): Remote => {
    const known = isUnknown(version) ? undefined : version;
    const name = isUnknown(chart) ? `release ${release && !isUnknown(release) ? release : 'of a template'}` : chart;
    const { upstream, addon } = unsupportedRemote(name.replace(/^release /, ''), reason);
    return { ...unsupportedRemote(known ? `${name}@${known}` : name, reason, addon), upstream, version: known };
  };
  if (isUnknown(chart)) return listed(SKIP.notEvaluated('its chart'));
  const isOci = chart.startsWith('oci://');
  if (!isOci && isRemotePath(chart)) {
    return listed(
      chart.endsWith('.tgz') ? SKIP.archiveUrl : SKIP.notEvaluated('a chart that helmfile downloads itself'),
    );
  }
  const [alias = '', ...path] = chart.split('/');
  if (/^\.{0,2}$/.test(alias) || path.length === 0) return listed(SKIP.notInProject(`the chart ${chart}`));
  const url = isOci ? 'oci:/' : repositoryUrl(view, state, alias);
  if (!url) return listed(SKIP.helmAlias);
  if (isUnknown(url)) return listed(SKIP.notEvaluated("its repository's URL"));
  if (isUnknown(version)) return listed(SKIP.notEvaluated('its version'));
  if (version?.includes('@')) return listed(SKIP.notEvaluated('a version with a digest'));
  const repository = isOci ? dirname(chart) : [url.replace(/\/+$/, ''), ...path.slice(0, -1)].join('/');
  const devel = optionOf({ state, spec }, 'devel') === true;
  return chartRemote(repository, basename(chart), version, { devel });
}

/** Where the release is written, as far as its text shows. */
function placeOfRelease({ tree }: View, { state, chart, name }: Release): Place {
  for (const [key, value] of Object.entries({ name, chart })) {
    for (const file of [state.file, ...state.bases]) {
      const lines = String(tree.read(file)).split('\n');
      const from = Math.max(
        lines.findIndex((line) => line.startsWith('releases:')),
        0,
      );
      const isIt = (line: string) =>
        `${line.replace(/["']|#.*/g, '').replace(/[{,}\r]/g, ' ')} `.includes(` ${key}: ${value} `);
      const index = lines.slice(from).findIndex(isIt);
      if (index >= 0) return { file, line: from + index + 1 };
    }
  }
  return { file: state.file, line: 1 };
}

/** A plain file of state values is a target of its own, so that one environment can be pinned alone. */
function ownerOf({ state }: Release, span: Span | undefined): string {
  const isValuesFile = span && valuesFilesOfState(state).includes(span.file);
  return isValuesFile ? span.file : state.file;
}

const references = perView(() => new Map<string, Reference>());

function mayBe(release: Release, variant: Release): boolean {
  const keys = ['name', 'chart', 'version'] as const;
  return (
    release.state.file === variant.state.file &&
    keys.every((key) => release[key] === variant[key] || isUnknown(variant[key]))
  );
}

function useOf(view: View, run: Run, release: Release, span: Span | undefined, other?: Run): Use {
  const twin = other?.releases.find(({ key }) => key === release.key);
  const variants = twin ? [twin] : (other?.releases.filter((variant) => mayBe(release, variant)) ?? []);
  const variantStates = other?.states.filter(({ file }) => file === release.state.file) ?? [];
  const { state, chart, version } = release;
  const dir = join(dirname(state.file), chart);
  const found = chart.startsWith('/') || leavesTree(dir) ? undefined : view.tree.locate(dir);
  const common = { run, release, variants, variantStates };
  if (found?.type === 'directory' && !isFromNamedRepository(release)) return { ...common, dir: found.path };

  const lock = isUnknown(version) ? undefined : attempt(() => lockedVersion(view.tree, release));
  const [locked, problem] = lock instanceof Failure ? [undefined, lock] : [lock];
  const remote = remoteOf(view, release, locked?.entry?.version ?? version);
  const canBeOverridden = twin !== undefined && (isUnknown(twin.version) || isUnknown(twin.chart));
  const unpinnable =
    remote.unpinnable ??
    (canBeOverridden ? SKIP.filledIn('version', 'the environment, which can override this default') : undefined) ??
    (span ? undefined : SKIP.notOneString('version'));
  const place = span
    ? { file: span.file, line: lineAt(view.tree.text(span.file), span.start) }
    : placeOfRelease(view, release);
  const owner = ownerOf(release, span);
  const variable = span && version ? `${span.file}:${span.start}` : undefined;
  const key = JSON.stringify([place, span?.start, owner, remote.text, unpinnable]);
  const reference = memoize(references(view), key, () => ({
    ...place,
    remote,
    owner,
    variable,
    unpinnable,
    inspect: allFiles,
  }));
  return { ...common, reference, span, locked, problem };
}

/** The run that takes unknowns for unset, and what only the other run has. */
function usesOfEnvironment(view: View, [first, second]: [Run, ...Run[]]): Use[] {
  const twins = new Map(second?.releases.map((release) => [release.key, release]));
  const spans = trace(view.tree, first);
  const own = first.releases.map((release) => {
    const twin = twins.get(release.key);
    const isOn = twin?.status === 'installed';
    return useOf(view, first, isOn ? { ...release, status: 'installed' } : release, spans.get(release), second);
  });
  const isCovered = (other: Release): boolean =>
    first.releases.some((release) => mayBe(release, other)) &&
    !(isUnknown(other.name) && isUnknown(other.chart) && second?.releases.length !== first.releases.length);
  const more = second?.releases.filter((release) => !isCovered(release)) ?? [];
  if (!second || more.length === 0) return own;
  const moreSpans = trace(view.tree, second);
  return [...own, ...more.map((release) => useOf(view, second, release, moreSpans.get(release)))];
}

/** Whether the release is in `default` only because helmfile has that environment whether or not it is defined. */
export function isImplicit({ state }: Release): boolean {
  const defined = Object.keys(mappingAt(state.spec, 'environments'));
  return state.environment === 'default' && defined.length > 0 && !defined.includes('default');
}

export const projectUses = perView((view): Use[] => {
  const groups = groupBy(projectRuns(view), ({ root, environment }) => `${root}\n${environment}`);
  // Helmfile would fail in an environment that lacks the values that its templates need.
  const fails = ({ release }: Use): boolean =>
    isImplicit(release) && [release.name, release.chart, release.version].some(isUnknown);
  const uses = [...groups.values()].flatMap((runs) => usesOfEnvironment(view, runs)).filter((use) => !fails(use));
  // If each environment has its own lock file, an environment without one, usually `default`, is not deployed.
  const lockedFiles = new Set(uses.flatMap(({ locked, release }) => (locked ? [release.state.file] : [])));
  const isUnused = ({ release: { state } }: Use): boolean =>
    lockedFiles.has(state.file) && !view.tree.read(lockFileOf(state));
  return uses.filter((use) => !(isImplicit(use.release) && isUnused(use)));
});
