// Holds the kubeVersion of a Chart.yaml against the cluster's version.
import { attempt } from '../../base/failure.ts';
import { at, textAt } from '../../data/access.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { satisfiesHelmRange } from '../../versions/helm-range.ts';
import { parseLoose } from '../../yaml/data.ts';

/** More patch releases than any minor version of Kubernetes has had. */
const PATCHES = Array.from({ length: 40 }, (_, patch) => patch);

export interface ChartLimits {
  name: string;
  /** The Kubernetes versions that the chart allows. Helm ignores those of subcharts. */
  range: string | undefined;
  isDeprecated?: boolean;
}

/** A Chart.yaml that does not parse sets no limit here, so that helm reports the error. */
export function chartLimits(chartYaml: Buffer | undefined): ChartLimits {
  const chart = attempt(() => parseLoose(chartYaml?.toString() ?? '', 'Chart.yaml')[0]);
  const name = ['name', 'version'].flatMap((key) => textAt(chart, key) ?? []).join(' ');
  return {
    name,
    range: textAt(chart, 'kubeVersion') || undefined,
    isDeprecated: String(at(chart, 'deprecated')) === 'true',
  };
}

/** The version as three numbers, if the range allows it. Where it names no patch release, any will do. */
export function allowedVersion(version: string, range: string | undefined): string | undefined {
  const [, minor, patch] = /^v?(\d+\.\d+)(?:\.(\d+))?/.exec(version) ?? [];
  return (patch ? [patch] : PATCHES)
    .map((number) => `${minor}.${number}`)
    .find((version) => !range || satisfiesHelmRange(version, range));
}

export function requireAllowedVersion(version: string, { name, range }: ChartLimits): string {
  const allowed = allowedVersion(version, range);
  if (allowed) return allowed;
  throw new BuildFailure(`The chart ${name} requires kubeVersion ${range}, and the cluster runs ${version}.`);
}
