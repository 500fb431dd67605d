import { Project } from '../../project/project.ts';
import type { Report } from '../../report/report.ts';
import { log, print, printVerbatim } from '../../system/terminal.ts';
import { reportsAsAnnotations } from './github.ts';
import { reportsAsMarkdown } from './markdown.ts';
import { reportsAsText } from './text.ts';

export interface OutputOptions {
  json?: boolean;
  format?: 'text' | 'markdown' | 'github';
  verbose?: boolean;
}

/** Prints the reports, then `summary`. Markdown and annotations must be alone on stdout, so it then goes to stderr. */
export function printReports(
  project: Project,
  reports: readonly Report[],
  { format = 'text', verbose }: OutputOptions,
  summary?: string,
): void {
  if (format === 'github') printVerbatim(reportsAsAnnotations(reports, project.top));
  else if (format === 'markdown') printVerbatim(`${reportsAsMarkdown(reports, verbose) || 'No target changes.'}\n`);
  else if (reports.length > 0) print(reportsAsText(reports, verbose));
  if (summary) (format === 'text' ? print : log)((reports.length > 0 ? '\n' : '') + summary);
}

export function reportsAsJson(reports: readonly Report[]): object[] {
  return reports.map(({ path, versions, removed, added, changed, images, findings }) => ({
    path,
    versions: versions.map(({ addon, from = null, to = null }) => ({ addon, from, to })),
    removed: removed.map(({ id }) => id),
    added,
    changed: changed.map(({ id, fields }) => ({ ...id, fields })),
    images,
    findings,
  }));
}
