import { once } from '../../base/collections.ts';
import type { Mapping } from '../../data/access.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { ClusterFacts, Content, HelmSettings, Rendering } from '../../model/deployment.ts';
import { join } from '../../tree/paths.ts';
import { refuseLfsPointer } from '../lfs/pointer.ts';
import { withDependencies, type FetchDependency } from './chart-files.ts';
import { actionsIn, canVary, usesLookup, withSubcharts } from './chart-source.ts';
import { IN_CRDS, splitOutput } from './crds.ts';
import { inArtifact, mergedDefaults } from './flux-chart.ts';
import { renderForCluster, runHelm, type HelmRun } from './for-cluster.ts';
import { postRender } from './post-render.ts';

export interface ChartRendering extends Rendering {
  /** The run of helm that succeeded, so that it can be repeated with other values. */
  run: HelmRun;
  /** What the templates gave in that run, before any post-renderer. */
  templates: Buffer;
  /** Whether the chart calls `lookup`, and so may render otherwise in a cluster. */
  looksUp: boolean;
}

export function isChartRendering(output: Rendering): output is ChartRendering {
  return 'run' in output;
}

/** Without `cluster`, the chart gets only its settings. `isUpgrade` says that Helm itself deploys the release. */
export async function renderChart(
  content: Content,
  settings: HelmSettings,
  fetchDependency: FetchDependency,
  { cluster, batch, isUpgrade }: { cluster?: ClusterFacts; batch?: object | undefined; isUpgrade: boolean },
): Promise<ChartRendering> {
  const { fluxChart } = settings;
  const { view, dir } = fluxChart ? inArtifact(content, fluxChart) : content;
  const defaults = fluxChart && mergedDefaults(content, fluxChart);
  const files = await withDependencies(view.tree, dir, fetchDependency);
  if (defaults) files.set('chart/values.yaml', defaults);
  for (const file of [...settings.values, ...(settings.parameters ?? []).map(({ value }) => value)]) {
    if (typeof file === 'string') continue;
    refuseLfsPointer(file.source ?? file.path, file.bytes);
    files.set(join(file.path), file.bytes);
  }
  const { release, postRenderers = [] } = settings;
  const sources = await withSubcharts(files);
  const texts = [
    ...[...sources].flatMap(([file, bytes]) =>
      IN_CRDS.test(file) || /\/(README\.md|NOTES\.txt)$/.test(file) ? [] : bytes.toString(),
    ),
    ...(settings.parameters ?? []).flatMap(({ value }) => (typeof value === 'string' ? value : [])),
  ];
  const chart = { files, texts, actions: actionsIn(texts), batch };
  const { run, output, assumptions } = await (cluster
    ? renderForCluster(chart, settings, cluster, isUpgrade)
    : runHelm(chart, settings));
  const parts = splitOutput(output, sources);
  const templates = await postRender(parts.templates, postRenderers, release);
  const text = postRenderers.length > 0 ? Buffer.concat([parts.crds, Buffer.from('---\n'), templates]) : output;
  const fromCrds = once(() => {
    const parse = (bytes: Buffer) => parseManifests(bytes, `the render of ${release}`);
    if (parts.crds.length === 0) return new Set<Mapping>();
    // The templates are counted, because the CRDs are far larger.
    return new Set(parse(text).slice(0, parse(text).length - parse(templates).length));
  });
  return {
    text,
    run,
    templates: parts.templates,
    get fromCrds() {
      return fromCrds();
    },
    assumptions,
    looksUp: usesLookup(chart.actions),
    mayVary: canVary(chart.actions),
  };
}
