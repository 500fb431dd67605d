// The options of every command that makes a report: cluster settings and --fail-on.
import { SEVERITIES, type Severity } from '../kube/finding.ts';
import { isBuiltIn } from '../kube/identity.ts';
import type { Config } from '../project/config-schema.ts';
import type { View } from '../project/project.ts';
import type { ReportSettings } from '../report/compare/comparison.ts';
import type { Report } from '../report/report.ts';
import { KUBE_VERSION } from '../versions/version.ts';
import { liveCluster } from './kubectl.ts';

export interface ReportOptions extends Omit<ReportSettings, 'live'> {
  /** The kubectl context to read. Only the command line sets it, never the checkout. */
  context?: string;
  failOn?: Severity | 'none';
  pruneFile?: string;
  accept?: readonly string[];
}

export function settingsFor(
  { namespace, kubeVersion, serverSide, verbose, images, context }: ReportOptions,
  { cluster }: Config,
): ReportSettings {
  const live = context === undefined ? undefined : liveCluster(context);
  const configured = live?.version ?? cluster.kubeVersion;
  return {
    live,
    namespace,
    verbose,
    images,
    kubeVersion: kubeVersion ?? (configured === undefined ? undefined : Number(KUBE_VERSION.exec(configured)?.[1])),
    serverSide: serverSide ?? cluster.apply === 'server-side',
  };
}

/** Whether any finding that has not been allowed is at least as severe as --fail-on. */
export function failsGate(reports: readonly Report[], { failOn }: ReportOptions): boolean {
  const failing = failOn && failOn !== 'none' ? SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1) : [];
  return reports.some(({ findings }) =>
    findings.some(({ severity, allowedBy }) => !allowedBy && failing.includes(severity)),
  );
}

/** The view with what --kube-version and --context say in its config, where the helm engine looks for it. */
export function withCluster<T extends View>(view: T, { kubeVersion, context }: ReportOptions): T {
  if (kubeVersion === undefined && context === undefined) return view;
  const live = context === undefined ? undefined : liveCluster(context);
  // If both a live cluster and a Kubernetes version are given, the built-in APIs are those of that version.
  const served = [...(live?.apis ?? [])].filter(
    (api) => kubeVersion === undefined || !isBuiltIn({ group: api.split('/')[0] ?? '' }),
  );
  const cluster = {
    ...view.config.cluster,
    kubeVersion: kubeVersion === undefined ? live?.version : `1.${kubeVersion}`,
    hasAllApis: live !== undefined,
    apiVersions: [...(view.config.cluster.apiVersions ?? []), ...served],
  };
  return { ...view, config: { ...view.config, cluster } };
}
