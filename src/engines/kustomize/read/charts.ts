// The charts that a kustomization inflates.
import { placeOf, type Finding } from '../../../kube/finding.ts';
import type { View } from '../../../project/project.ts';
import { chartRemote } from '../../../sources/helm/remote.ts';
import { unsupportedRemote, type Remote } from '../../../sources/remote.ts';
import { SKIP } from '../../../sources/skip-reasons.ts';
import { join } from '../../../tree/paths.ts';
import type { KeyPath } from '../../../yaml/data.ts';
import { lazyPlace, type Edit } from '../../../yaml/source.ts';
import { passesNamespaceToCharts } from '../run/run.ts';
import { pathOfStep, type Step } from './fields.ts';
import { keyOf, textOf, valueOf } from './file.ts';
import type { Graph } from './graph.ts';
import type { Entry, Kustomization } from './kustomization.ts';

export interface ChartConfig {
  step: Step;
  file: string;
  chart: unknown;
  path: KeyPath | undefined;
}

export interface Chart {
  entry: Entry;
  remote: Remote | undefined;
  vendored: string | undefined;
}

/** The directory that kustomize unpacks a pulled chart into. If the chart is there already, it pulls nothing. */
export function pullDirectory({ chartHome = 'charts' }: Entry, { addon, version }: Remote): string {
  return version ? join(chartHome, `${addon}-${version}`) : chartHome;
}

/** Where kustomize looks for the chart of an entry, from its layer. */
export function chartDirectory(entry: Entry): string {
  const remote = entry.reference?.remote;
  return remote ? join(pullDirectory(entry, remote), remote.addon) : entry.text;
}

/** For a pulled chart, the entry's text is the version. For a local one, it is the directory that nothing names. */
export function readChart(
  { tree }: View,
  kustomization: Kustomization,
  { step, file, chart, path }: ChartConfig,
): Chart {
  const isLegacy = step.field === 'helmChartInflationGenerator';
  const [nameKey = '', versionKey = '', repoKey = ''] = isLegacy
    ? ['chartName', 'chartVersion', 'chartRepoUrl']
    : ['name', 'version', 'repo'];
  const [name = '', version, repo] = [nameKey, versionKey, repoKey].map((key) => textOf(chart, key) || undefined);
  const chartHome =
    textOf(chart, 'chartHome') ?? textOf(valueOf(kustomization.data, 'helmGlobals'), 'chartHome') ?? 'charts';
  const entry: Entry = {
    step,
    file,
    path: undefined,
    text: join(chartHome, name),
    prefix: '',
    accepts: 'directory',
    chartHome,
  };
  // Kustomize hands these to helm as they are, and a config home can hold plugins.
  const isOption = [name, textOf(chart, 'releaseName')].some((text) => text?.startsWith('-'));
  const hasPlugins =
    !/^(https?|oci):/i.test(repo ?? 'oci:') &&
    [chart, valueOf(kustomization.data, 'helmGlobals')].some((one) => textOf(one, 'configHome'));
  if (isOption || hasPlugins) {
    entry.danger = isOption ? 'a name that helm would take for an option' : 'a Helm plugin from its configHome';
  }
  const remote = repo ? chartRemote(repo, name, version) : undefined;
  if (!remote) {
    return {
      entry: { ...entry, local: tree.locate(join(kustomization.dir, entry.text)) },
      remote,
      vendored: undefined,
    };
  }

  const dir = join(kustomization.dir, pullDirectory(entry, remote));
  const found = tree.locate(join(dir, name));
  const vendored = version && tree.read(join(dir, '.gitattributes'))?.includes(encodeURI(remote.url)) ? dir : undefined;
  // A copy that git ignores is what kustomize has left from a pull, not the user's.
  const local = found && (vendored || tree.files().includes(join(found.path, 'Chart.yaml'))) ? found : undefined;
  if (local && !version) {
    const reason = SKIP.committedChart(local.path);
    return { entry: { ...entry, local }, remote: unsupportedRemote(remote.text, reason, name), vendored: undefined };
  }
  return {
    entry: { ...entry, text: version ?? '', path: path && [...path, keyOf(chart, versionKey) ?? versionKey], local },
    remote,
    vendored,
  };
}

/** What must be spelled out before the charts of a layer move one directory down. */
export function chartEdits(kustomization: Kustomization): Edit[] {
  const globals = valueOf(kustomization.data, 'helmGlobals');
  const [key, homeKey, home] = [
    keyOf(kustomization.data, 'helmGlobals'),
    keyOf(globals, 'chartHome'),
    textOf(globals, 'chartHome'),
  ];
  const without = kustomization.steps.filter(
    ({ field, value }) => field === 'helmCharts' && !textOf(value, 'namespace'),
  );
  const namespace =
    without.length > 0 && passesNamespaceToCharts() ? textOf(kustomization.data, 'namespace') : undefined;
  return [
    ...(key && homeKey && home?.startsWith('..') ? [{ path: [0, key, homeKey], value: join('..', home) }] : []),
    ...(namespace ? without.map((step) => ({ path: [...pathOfStep(step), 'namespace'], value: namespace })) : []),
  ];
}

/** A chart that a split has parted from its kustomization repeats that one's namespace. */
export function staleNamespaces(graph: Graph, kustomization: Kustomization): Finding[] {
  const { namespaceFrom } = kustomization.marks;
  const source = namespaceFrom ? graph.kustomization(join(kustomization.dir, namespaceFrom)) : undefined;
  const wanted = textOf(source?.data, 'namespace');
  return kustomization.steps
    .filter(({ field, value }) => source && field === 'helmCharts' && textOf(value, 'namespace') !== wanted)
    .map((step) => ({
      rule: 'split-diverged',
      severity: 'error',
      message: `This chart repeats the namespace of ${source?.file}, which is now ${wanted ?? 'unset'}.`,
      remedy: 'Write the same here and run `addonpin sync`, or delete the comment that says so.',
      ...placeOf(lazyPlace(graph.view.tree, kustomization.file, [...pathOfStep(step), 'namespace'])),
    }));
}
