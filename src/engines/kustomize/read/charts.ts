// The charts that a kustomization inflates.
import type { KeyPath } from '../../../data/access.ts';
import { placeOf, type Finding } from '../../../kube/finding.ts';
import type { View } from '../../../project/project.ts';
import { chartRemote } from '../../../sources/helm/remote.ts';
import { unsupportedRemote, type Remote } from '../../../sources/remote.ts';
import { SKIP } from '../../../sources/skip-reasons.ts';
import { join, relative } from '../../../tree/paths.ts';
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
  remote?: Remote;
  vendored?: string | undefined;
}

/** The directory that kustomize unpacks a pulled chart into. If the chart is there already, it pulls nothing. */
export function pullDirectory({ chartHome = 'charts' }: Entry, { addon, version }: Remote): string {
  return version ? join(chartHome, `${addon}-${version}`) : chartHome;
}

/** Where kustomize looks for the chart of an entry, relative to the kustomization. */
export function chartDirectory(entry: Entry): string {
  const remote = entry.reference?.remote;
  return remote ? join(pullDirectory(entry, remote), remote.addon) : entry.text;
}

/** The entry's text is the version of a remote chart, or the directory of a local one. */
export function readChart({ tree }: View, parent: Kustomization, { step, file, chart, path }: ChartConfig): Chart {
  const isLegacy = step.field === 'helmChartInflationGenerator';
  const [nameKey = '', versionKey = '', repoKey = ''] = isLegacy
    ? ['chartName', 'chartVersion', 'chartRepoUrl']
    : ['name', 'version', 'repo'];
  const [name = '', version, repo] = [nameKey, versionKey, repoKey].map((key) => textOf(chart, key) || undefined);
  const globals = valueOf(parent.data, 'helmGlobals');
  const chartHome = textOf(chart, 'chartHome') ?? textOf(globals, 'chartHome') ?? 'charts';
  const text = join(chartHome, name);
  const entry: Entry = { step, file, path: undefined, text, prefix: '', accepts: 'directory', chartHome };
  // Kustomize passes these names to helm unchecked, and a configHome can hold Helm plugins.
  const isOption = [name, textOf(chart, 'releaseName')].some((argument) => argument?.startsWith('-'));
  const hasPlugins =
    !/^(https?|oci):/i.test(repo ?? 'oci:') && [chart, globals].some((settings) => textOf(settings, 'configHome'));
  if (isOption || hasPlugins) {
    entry.danger = isOption ? 'a name that helm would take for an option' : 'a Helm plugin from its configHome';
  }
  const devel = /^(true|yes|y|on)$/i.test(textOf(chart, 'devel') ?? '');
  const remote = repo ? chartRemote(repo, name, version, { devel }) : undefined;
  if (!remote) return { entry: { ...entry, local: tree.locate(join(parent.dir, text)) } };

  const dir = join(parent.dir, pullDirectory(entry, remote));
  const found = tree.locate(join(dir, name));
  const vendored = version && tree.read(join(dir, '.gitattributes'))?.includes(encodeURI(remote.url)) ? dir : undefined;
  // A chart that git ignores was left by an earlier pull, so it does not count as local.
  const local = found && (vendored || tree.files().includes(join(found.path, 'Chart.yaml'))) ? found : undefined;
  if (local && !version) {
    const reason = SKIP.committedChart(local.path);
    return { entry: { ...entry, local }, remote: unsupportedRemote(remote.text, reason, name) };
  }
  const versionPath = path && [...path, keyOf(chart, versionKey) ?? versionKey];
  return { entry: { ...entry, text: version ?? '', path: versionPath, local }, remote, vendored };
}

/** Keeps a chart home outside the kustomization in its place, when the charts' entries move to `to`. */
export function chartHomeEdits({ data, dir }: Kustomization, to: string): Edit[] {
  const globals = valueOf(data, 'helmGlobals');
  const [key, homeKey, home] = [keyOf(data, 'helmGlobals'), keyOf(globals, 'chartHome'), textOf(globals, 'chartHome')];
  if (!key || !homeKey || !home?.startsWith('..')) return [];
  return [{ path: [0, key, homeKey], value: relative(to, join(dir, home)) }];
}

/** The edits that keep charts rendering the same once their entries move into a subdirectory. */
export function chartEdits(base: Kustomization): Edit[] {
  const { data, steps } = base;
  const without = steps.filter(({ field, value }) => field === 'helmCharts' && !textOf(value, 'namespace'));
  const namespace = without.length > 0 && passesNamespaceToCharts() ? textOf(data, 'namespace') : undefined;
  return [
    ...chartHomeEdits(base, join(base.dir, 'part')),
    ...(namespace ? without.map((step) => ({ path: [...pathOfStep(step), 'namespace'], value: namespace })) : []),
  ];
}

/** A split writes the namespace on each chart that it moves. This finds those that have since become stale. */
export function staleNamespaces(graph: Graph, parent: Kustomization): Finding[] {
  const { namespaceFrom } = parent.marks;
  const source = namespaceFrom ? graph.kustomization(join(parent.dir, namespaceFrom)) : undefined;
  const wanted = textOf(source?.data, 'namespace');
  return parent.steps
    .filter(({ field, value }) => source && field === 'helmCharts' && textOf(value, 'namespace') !== wanted)
    .map((step) => ({
      rule: 'split-diverged',
      severity: 'error',
      message: `This chart repeats the namespace of ${source?.file}, which is now ${wanted ?? 'unset'}.`,
      remedy: 'Set the same namespace here and run `addonpin sync`, or delete the "repeats the namespace" comment.',
      ...placeOf(lazyPlace(graph.view.tree, parent.file, [...pathOfStep(step), 'namespace'])),
    }));
}
