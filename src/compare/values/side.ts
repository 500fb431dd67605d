// One release in one state: its chart, its values, and the means to render it again.
import { memoize, once } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import type { Leaf } from '../../data/walk.ts';
import { chartPaths } from '../../engines/chart/dependencies.ts';
import { digestOfFiles } from '../../engines/chart/reuse-render.ts';
import { withSubcharts } from '../../engines/chart/source.ts';
import { withDependencies } from '../../engines/helm/chart-files.ts';
import type { HelmRun } from '../../engines/helm/for-cluster.ts';
import { isChartRendering } from '../../engines/helm/render.ts';
import { openContent } from '../../engines/render.ts';
import type { DeploymentGraph } from '../../graph/graph.ts';
import type { Deployment } from '../../model/deployment.ts';
import { join, relative } from '../../tree/paths.ts';
import { Probe, valuesFile } from './probe.ts';
import { chartReads, type ChartReads } from './reads.ts';
import { parseValues, type Configured, type Release } from './releases.ts';

export interface ReleaseState {
  /** The chart in `chart/`, with its subcharts unpacked. */
  files: ReadonlyMap<string, Buffer>;
  reads(): ChartReads;
  probe(): Probe;
  /** The same release, had the user not set these values. */
  without(values: readonly Leaf[]): ReleaseState;
}

/** The run of helm that kustomize makes for an entry of `helmCharts`. */
async function inflationRun(
  { view, fetcher }: DeploymentGraph,
  { entry, settings }: Release,
): Promise<HelmRun | undefined> {
  const remote = entry?.reference?.remote;
  const found = entry?.local
    ? { tree: view.tree, entry: entry.local.path }
    : remote && remote.kind !== 'unsupported' && (await fetcher.built(remote, view.lock));
  if (!found) return undefined;
  const files = new Map(settings.values.map(({ path, bytes }) => [path, bytes]));
  for (const file of chartPaths(found.tree, found.entry)) {
    files.set(join('chart', relative(found.entry, file)), found.tree.read(file) ?? Buffer.alloc(0));
  }
  return { files, settings, flags: [] };
}

/** The run of helm for a release that does not render. */
async function failedRun(
  { view, fetcher }: DeploymentGraph,
  deployment: Deployment,
  { settings }: Release,
): Promise<HelmRun | undefined> {
  const files = await openContent(deployment, view, fetcher)
    .then((content) => withDependencies(content.view.tree, content.dir, (remote) => fetcher.built(remote, view.lock)))
    .catch(asFailure);
  if (files instanceof Failure) return undefined;
  for (const file of [...settings.values, ...(settings.parameters ?? []).map(({ value }) => value)]) {
    if (typeof file !== 'string') files.set(join(file.path), file.bytes);
  }
  return { files, settings, flags: [] };
}

/** Many releases can share one chart. */
const readsByChart = perRun(() => new Map<string, ChartReads>());
const sides = new WeakMap<HelmRun, Map<string, Promise<ReleaseState>>>();

/** Renders that share a run of helm share a side, and with it the outcome of each trial. */
export async function openSide(
  graph: DeploymentGraph,
  { output, deployment }: Configured,
  release: Release,
): Promise<ReleaseState | undefined> {
  const own = output && isChartRendering(output) ? output : undefined;
  const run =
    own?.run ??
    (await (output || release.entry ? inflationRun(graph, release) : failedRun(graph, deployment, release)));
  if (!run) return undefined;
  const wrapped = Object.keys(release.wrapped);
  const known = memoize(sides, run, () => new Map<string, Promise<ReleaseState>>());
  return memoize(known, JSON.stringify(wrapped), () => sideOf(run, wrapped, own?.templates));
}

async function sideOf(run: HelmRun, wrapped: readonly string[], templates: Buffer | undefined): Promise<ReleaseState> {
  const sources = await withSubcharts(run.files);
  const files = new Map([...sources].filter(([file]) => file.startsWith('chart/')));
  const isWrapper = wrapped.length > 0;
  // The values that a wrapper chart passes to its dependencies are the user's settings, not chart defaults.
  if (isWrapper) {
    const rest = Object.entries(parseValues(files.get('chart/values.yaml'))).filter(([key]) => !wrapped.includes(key));
    files.set('chart/values.yaml', valuesFile(Object.fromEntries(rest)));
  }
  const reads = once(() => memoize(readsByChart(), digestOfFiles(files), () => chartReads(files)));
  const without = (values: readonly Leaf[]): ReleaseState => ({
    files,
    reads,
    probe: once(() => new Probe(run, sources, isWrapper, values.length > 0 ? undefined : templates, values)),
    without,
  });
  return without([]);
}

/** A values file of the user's may lie in the chart's directory, and a change to it is no change of the chart. */
export function isSameChart(old: ReleaseState, next: ReleaseState): boolean {
  const isPart = (file: string): boolean => /\/(templates\/|charts\/|(Chart|requirements|values)\.yaml$)/.test(file);
  const [was, now] = [old, next].map(({ files }) => [...files].filter(([file]) => isPart(file)));
  return was?.length === now?.length && (was ?? []).every(([file, bytes]) => next.files.get(file)?.equals(bytes));
}
