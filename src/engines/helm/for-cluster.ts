// Renders a chart as its deployer would for the cluster, assuming as little as possible about that cluster.
import { memoize } from '../../base/collections.ts';
import { BuildFailure, type ClusterFacts, type HelmSettings } from '../../model/deployment.ts';
import { chartLimits } from '../chart/kube-version.ts';
import type { Reuse } from '../chart/reuse-render.ts';
import { helmTemplate } from '../chart/run.ts';
import type { ChartTraits } from '../chart/source.ts';
import {
  groupVersionOf,
  isBuiltInApi,
  knownApis,
  kubeVersionFor,
  withGroupVersions,
  withOnlyApis,
} from './capabilities.ts';
import { helmFlags } from './flags.ts';

export interface StagedChart {
  /** The chart, in `chart/`, and the files that the settings name. */
  files: ReadonlyMap<string, Buffer>;
  traits: ChartTraits;
  reuse: Reuse;
}

/** One run of `helm template`. */
export interface HelmRun {
  files: ReadonlyMap<string, Buffer>;
  settings: HelmSettings;
  flags: string[];
  reuse?: Reuse;
}

export interface HelmOutput {
  run: HelmRun;
  output: Buffer;
  assumptions: string[];
}

type Outcome = HelmOutput | BuildFailure;

async function outcomeOf(rendering: Promise<HelmOutput>): Promise<Outcome> {
  return rendering.catch((error: unknown) => {
    if (error instanceof BuildFailure && !error.lacksRenderer) return error;
    throw error;
  });
}

/** Renders that share their output share their run, and with it the trials of its values. */
const runs = new WeakMap<Buffer, HelmOutput>();

export async function runHelm(
  { files, reuse }: StagedChart,
  settings: HelmSettings,
  ...flags: string[]
): Promise<HelmOutput> {
  const { release } = settings;
  const output = await helmTemplate({
    files,
    chart: 'chart',
    release,
    flags: [...helmFlags(settings), ...flags],
    reuse,
  });
  return memoize(runs, output, () => ({ run: { files, settings, flags, reuse }, output, assumptions: [] }));
}

/** On upgrade, many charts demand a password that they `lookup` in the cluster, where `helm template` finds nothing. */
async function runAsUpgrade(chart: StagedChart, settings: HelmSettings): Promise<HelmOutput> {
  const upgrade = await outcomeOf(runHelm(chart, settings, '--is-upgrade'));
  if (!(upgrade instanceof BuildFailure)) return upgrade;
  if (!chart.traits.looksUp || !chart.traits.asksIfUpgrade) throw upgrade;
  const install = await runHelm(chart, settings);
  const assumption =
    `The release ${settings.release} was rendered as an install, because its chart looks up live objects ` +
    `and fails as an upgrade without them: ${upgrade.message.trim().split('\n')[0]}`;
  return { ...install, assumptions: [assumption] };
}

/** A set of the candidates with which the chart renders, and from which none can be left out. */
async function findNeededApis(
  candidates: string[],
  renderWith: (apis: string[]) => Promise<Outcome>,
): Promise<{ apis: string[]; result: HelmOutput } | undefined> {
  // A chart can also fail because an API is present, so each candidate is tried alone if all together fail.
  const starts =
    candidates.length > 1 ? [candidates, ...candidates.map((api) => [api])] : candidates.map((api) => [api]);
  for (let apis of starts) {
    let result = await renderWith(apis);
    if (result instanceof BuildFailure) continue;
    for (const api of [...apis].reverse()) {
      const fewer = apis.filter((other) => other !== api);
      const outcome: Outcome | undefined = fewer.length > 0 ? await renderWith(fewer) : undefined;
      if (outcome && !(outcome instanceof BuildFailure)) [apis, result] = [fewer, outcome];
    }
    return { apis, result };
  }
  return undefined;
}

/** `isUpgrade` says that Helm itself deploys the release. Argo CD only runs `helm template`, as for an install. */
export async function renderForCluster(
  chart: StagedChart,
  settings: HelmSettings,
  cluster: ClusterFacts,
  isUpgrade: boolean,
): Promise<HelmOutput> {
  const { project, isOld, assumedApis } = cluster;
  const configured = project.config.cluster.kubeVersion;
  const kube = settings.kubeVersion
    ? { version: settings.kubeVersion }
    : await kubeVersionFor(chartLimits(chart.files.get('chart/Chart.yaml')), configured);
  const asksCluster = !settings.apiVersions?.length && chart.traits.readsApis;
  const inherited = asksCluster ? [...assumedApis] : [];
  const known = asksCluster ? await knownApis(cluster, configured ?? kube.version) : (settings.apiVersions ?? []);

  if (asksCluster && !project.config.cluster.hasAllApis) {
    // An API that the chart only names is a fallback for another version of its group, if the cluster has one of those.
    const isFallback = (api: string) =>
      !chart.traits.asksByName(api) && known.some((other) => other.startsWith(api.replace(/\/.*/, '/')));
    const open = chart.traits
      .apisAskedFor()
      .filter((api) => !isBuiltInApi(api) && !known.includes(api) && !isFallback(api));
    for (const api of open) cluster.openApis?.add(api);
  }
  const renderWith = (more: string[]): Promise<Outcome> => {
    const apiVersions = asksCluster ? withGroupVersions([...known, ...inherited, ...more]) : known;
    const told = { ...settings, kubeVersion: kube.version, apiVersions };
    return outcomeOf(
      isUpgrade
        ? runAsUpgrade({ ...chart, files: withOnlyApis(chart.files, apiVersions) }, told)
        : runHelm(chart, told),
    );
  };
  const finish = ({ assumptions, ...result }: HelmOutput, more: string[]): HelmOutput => {
    const assumed = [...inherited, ...more].sort().join(', ');
    const aboutApis =
      assumed &&
      `The cluster is assumed to serve ${assumed}, without which the release ${settings.release} does not render. ` +
        'List its APIs under cluster.apiVersions in .addonpinrc.';
    return {
      ...result,
      assumptions: [kube.assumption, aboutApis, ...assumptions].flatMap((assumption) => assumption || []),
    };
  };

  const first = await renderWith([]);
  if (!(first instanceof BuildFailure)) return finish(first, []);
  // APIs are guessed only for the deployed state, which is known to render. A new state may add kinds of those APIs.
  const candidates = (asksCluster ? chart.traits.apisAskedFor() : []).filter(
    (api) => ![...known, ...inherited].includes(api) && (isOld || inherited.includes(groupVersionOf(api))),
  );
  const needed = await findNeededApis(candidates, renderWith);
  if (!needed) throw first;
  if (isOld) for (const api of needed.apis) assumedApis.add(api);
  return finish(needed.result, needed.apis);
}
