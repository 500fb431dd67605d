// The options of every command that makes a report: cluster settings and --fail-on.
import { SEVERITIES, type Severity } from '../../kube/finding.ts';
import type { Config } from '../../project/config-schema.ts';
import type { View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import type { Report } from '../../report/report.ts';
import { KUBE_VERSION } from '../../versions/version.ts';

export interface ReportOptions extends ReportSettings {
  failOn?: Severity | 'none';
  pruneFile?: string;
  accept?: readonly string[];
}

export function settingsFor(
  { namespace, kubeVersion, serverSide, verbose }: ReportOptions,
  { cluster }: Config,
): ReportSettings {
  const configured = cluster.kubeVersion;
  return {
    namespace,
    verbose,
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

/** The view with --kube-version in its config, where the helm engine looks for the cluster's version. */
export function withCluster<T extends View>(view: T, { kubeVersion }: ReportOptions): T {
  if (kubeVersion === undefined) return view;
  return { ...view, config: { ...view.config, cluster: { ...view.config.cluster, kubeVersion: `1.${kubeVersion}` } } };
}
