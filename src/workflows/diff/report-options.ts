// The options of every command that makes a report: cluster settings, --fail-on and --prune-file.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/failure.ts';
import { SEVERITIES, type Severity } from '../../kube/finding.ts';
import type { Config } from '../../project/config-schema.ts';
import type { Project, View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { updatePruneFile } from '../../report/prune-file.ts';
import type { Report } from '../../report/report.ts';
import { toTreePath } from '../../tree/disk-tree.ts';
import type { Change } from '../../tree/draft.ts';
import { KUBE_VERSION } from '../../versions/version.ts';

export interface ReportOptions extends ReportSettings {
  failOn?: Severity | 'none';
  pruneFile?: string;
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

/** Whether any finding is at least as severe as --fail-on. */
export function failsGate(reports: readonly Report[], { failOn }: ReportOptions): boolean {
  const failing = failOn && failOn !== 'none' ? SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1) : [];
  return reports.some(({ findings }) => findings.some(({ severity }) => failing.includes(severity)));
}

/** The change to --prune-file, which may be outside the project. */
export function pruneFileChange(project: Project, reports: readonly Report[], { pruneFile }: ReportOptions): Change[] {
  if (pruneFile === undefined) return [];
  const file = path.resolve(pruneFile);
  const parent = path.dirname(file);
  const isOutside = toTreePath(project.root, parent).startsWith('..') && fs.existsSync(parent);
  const real = isOutside ? path.join(fs.realpathSync(parent), path.basename(file)) : file;
  const stat = fs.lstatSync(real, { throwIfNoEntry: false });
  if (stat?.isDirectory()) throw new Failure(`${pruneFile} is a directory.`, { remedy: 'Give --prune-file a file.' });
  if (stat?.isSymbolicLink()) {
    throw new Failure(`${pruneFile} is a symbolic link.`, { remedy: 'Name the file that it points to.' });
  }
  const before = stat && fs.readFileSync(real);
  const after = updatePruneFile(before, pruneFile, reports);
  return before?.equals(after) ? [] : [{ path: toTreePath(project.root, real), before, after }];
}

/** The view with --kube-version in its config, where the helm engine looks for the cluster's version. */
export function withCluster<T extends View>(view: T, { kubeVersion }: ReportOptions): T {
  if (kubeVersion === undefined) return view;
  return { ...view, config: { ...view.config, cluster: { ...view.config.cluster, kubeVersion: `1.${kubeVersion}` } } };
}
