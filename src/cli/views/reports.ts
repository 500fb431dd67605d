import { Project } from '../../project/project.ts';
import { verdictOf, type Report } from '../../report/report.ts';
import { log, print, printVerbatim } from '../../system/terminal.ts';
import { reportsAsAnnotations } from './github.ts';
import { runAsMarkdown } from './markdown.ts';
import { verdictOfRun, type Run } from './run.ts';
import { runAsText } from './text.ts';

export interface OutputOptions {
  json?: boolean;
  format?: 'text' | 'markdown' | 'github';
  verbose?: boolean;
}

/** Prints the reports, then `summary`. Markdown and annotations must be alone on stdout, so it then goes to stderr. */
export function printRun(
  project: Project,
  run: Run,
  { format = 'text', verbose }: OutputOptions,
  summary?: string,
  outcome?: string,
  diffLines?: number,
): void {
  const { reports } = run;
  if (format === 'text') {
    print(runAsText(run, verbose, { summary, outcome, diffLines }));
    return;
  }
  printVerbatim(format === 'github' ? reportsAsAnnotations(reports, project.top) : `${runAsMarkdown(run, verbose)}\n`);
  if (summary) log((reports.length > 0 ? '\n' : '') + summary);
  if (outcome) log(outcome);
}

export function runAsJson(run: Run): object {
  return { verdict: verdictOfRun(run), targets: reportsAsJson(run.reports) };
}

function reportsAsJson(reports: readonly Report[]): object[] {
  return reports.map(
    ({ path, deployment = null, cluster = null, versions, removed, added, changed, images, findings }) => ({
      path,
      deployment,
      cluster,
      verdict: verdictOf(findings),
      versions: versions.map(({ addon, from = null, to = null }) => ({ addon, from, to })),
      removed: removed.map(({ id }) => id),
      added,
      changed: changed.map(({ id, fields }) => ({ ...id, fields })),
      images,
      findings,
    }),
  );
}
