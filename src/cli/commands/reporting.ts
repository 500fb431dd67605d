// The options that every report takes: its view, its gate and its prune file.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/failure.ts';
import { SEVERITIES, type Severity } from '../../kube/finding.ts';
import type { Config } from '../../project/config-schema.ts';
import type { Project } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { updatePruneFile } from '../../report/prune-file.ts';
import type { Report } from '../../report/report.ts';
import { print, printVerbatim } from '../../system/terminal.ts';
import { toTreePath } from '../../tree/disk-tree.ts';
import type { Change } from '../../tree/draft.ts';
import { KUBE_VERSION } from '../../versions/version.ts';
import { reportsAsAnnotations } from '../views/github.ts';
import { reportsAsMarkdown } from '../views/markdown.ts';
import { reportsAsText } from '../views/text.ts';

export interface ReportOptions extends ReportSettings {
  json?: boolean;
  format?: 'text' | 'markdown' | 'github';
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

export function printReports(project: Project, reports: readonly Report[], { format, verbose }: ReportOptions): void {
  if (format === 'github') printVerbatim(reportsAsAnnotations(reports, project.top));
  else if (format === 'markdown') printVerbatim(`${reportsAsMarkdown(reports, verbose) || 'No target changes.'}\n`);
  else if (reports.length > 0) print(reportsAsText(reports, verbose));
}

export function failsGate(reports: readonly Report[], { failOn }: ReportOptions): boolean {
  const failing = failOn && failOn !== 'none' ? SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1) : [];
  return reports.some(({ findings }) => findings.some(({ severity }) => failing.includes(severity)));
}

/** The user names this file, so it may lie outside the project. */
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
