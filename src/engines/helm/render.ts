import { once } from '../../base/collections.ts';
import { asFailure } from '../../base/failure.ts';
import { at, listAt, textAt, type Mapping } from '../../data/access.ts';
import { parseManifests } from '../../kube/parse.ts';
import {
  BuildFailure,
  type ClusterFacts,
  type Content,
  type HelmSettings,
  type Rendering,
} from '../../model/deployment.ts';
import { join } from '../../tree/paths.ts';
import type { Reuse } from '../chart/reuse-render.ts';
import { IN_CRDS, reuseFor, traitsOf, withSubcharts } from '../chart/source.ts';
import { kustomizeBuild } from '../kustomize/run/run.ts';
import { refuseLfsPointer } from '../lfs/pointer.ts';
import { withDependencies, type FetchDependency } from './chart-files.ts';
import { inArtifact, mergedDefaults, withBuildMetadata } from './flux-chart.ts';
import { renderForCluster, runHelm, type HelmRun } from './for-cluster.ts';
import { withReusedValues } from './reuse.ts';

// Tells the objects of a chart's crds/ directories from those of its templates.

const HEADER = /^---\n# Source: (.*)\n/gm;

/** Helm prints the files of crds/ first, as they are, each under a `# Source:` header. */
function splitOutput(output: Buffer, files: ReadonlyMap<string, Buffer>): { crds: Buffer; templates: Buffer } {
  // A file that was itself made by `helm template` has such headers inside it.
  const withHeaders = [...files]
    .flatMap(([file, bytes]) => (IN_CRDS.test(file) ? bytes : []))
    .filter((bytes) => bytes.includes('# Source: '));
  const text = output.toString('latin1');
  let fileStart: number | undefined;
  for (const { 0: header, 1: source = '', index } of text.matchAll(HEADER)) {
    const soFar = output.subarray(fileStart, index + header.length);
    if (fileStart !== undefined && withHeaders.some((bytes) => bytes.includes(soFar))) continue;
    if (!IN_CRDS.test(source)) return { crds: output.subarray(0, index), templates: output.subarray(index) };
    fileStart = index + header.length;
  }
  return { crds: output, templates: Buffer.alloc(0) };
}

const INPUT = 'helm-output.yaml';

function textFields(value: unknown, keys: string[]): Mapping {
  return Object.fromEntries(keys.map((key) => [key, textAt(value, key)]));
}

/** Only the fields that helm-controller passes on. None of them can name a file or a URL. */
function kustomizationOf(renderer: Mapping): Mapping {
  const selector = ['group', 'version', 'kind', 'name', 'namespace', 'labelSelector', 'annotationSelector'];
  return {
    resources: [INPUT],
    patches: listAt(renderer, 'patches').map((entry) => ({
      patch: textAt(entry, 'patch'),
      target: at(entry, 'target') ? textFields(at(entry, 'target'), selector) : undefined,
    })),
    images: listAt(renderer, 'images').map((image) => textFields(image, ['name', 'newName', 'newTag', 'digest'])),
  };
}

/** Runs a HelmRelease's post-renderers in order. Hooks go through them too, as is the default since Helm 4. */
async function postRender(
  templates: Buffer,
  renderers: readonly Mapping[],
  release: string,
  reuse: Reuse,
): Promise<Buffer> {
  let text = templates;
  for (const [index, renderer] of renderers.entries()) {
    const files = new Map([
      [INPUT, text],
      ['kustomization.yaml', Buffer.from(JSON.stringify(kustomizationOf(renderer)))],
    ]);
    text = await kustomizeBuild({ label: release, files, dir: '.', flags: [], reuse }).catch((error) => {
      const failure = asFailure(error);
      if (!(failure instanceof BuildFailure) || failure.lacksRenderer) throw failure;
      throw new BuildFailure(`Post-renderer ${index + 1} fails: ${failure.message}`);
    });
  }
  return text;
}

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
  given: HelmSettings,
  fetchDependency: FetchDependency,
  { cluster, reuse = {}, isUpgrade }: { cluster?: ClusterFacts; reuse?: Reuse | undefined; isUpgrade: boolean },
): Promise<ChartRendering> {
  const { settings, defaults: reused } = await withReusedValues(given, cluster?.installed);
  const { fluxChart } = settings;
  const { view, dir } = fluxChart ? inArtifact(content, fluxChart) : content;
  const defaults = reused ?? (fluxChart && mergedDefaults(content, fluxChart));
  const files = await withDependencies(view.tree, dir, fetchDependency);
  if (defaults) files.set('chart/values.yaml', defaults);
  const metadata = fluxChart?.buildMetadata && files.get('chart/Chart.yaml');
  if (metadata) files.set('chart/Chart.yaml', withBuildMetadata(metadata, content, fluxChart));
  for (const file of [...settings.values, ...(settings.parameters ?? []).map(({ value }) => value)]) {
    if (typeof file === 'string') continue;
    refuseLfsPointer(file.source ?? file.path, file.bytes);
    files.set(join(file.path), file.bytes);
  }
  const { release, postRenderers = [] } = settings;
  const sources = await withSubcharts(files);
  const traits = traitsOf(
    sources,
    (settings.parameters ?? []).flatMap(({ value }) => (typeof value === 'string' ? value : [])),
  );
  const chart = { files, traits, reuse: reuseFor(traits, reuse) };
  const { run, output, assumptions } = await (cluster
    ? renderForCluster(chart, settings, cluster, isUpgrade)
    : runHelm(chart, settings));
  const parts = splitOutput(output, sources);
  const templates = await postRender(parts.templates, postRenderers, release, chart.reuse);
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
    looksUp: traits.looksUp,
    mayVary: traits.canVary,
  };
}
