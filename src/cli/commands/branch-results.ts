import { describeFailure } from '../../base/failure.ts';
import type { Project } from '../../project/project.ts';
import { log, logFailure, print, printJson } from '../../system/terminal.ts';
import { needsAttention, resultsAsJson, resultsAsText, type BranchResult } from '../views/branches.ts';
import { reportsAsJson } from '../views/json.ts';
import { printReports, pruneFileChange, type ReportOptions } from './reporting.ts';

/** Prints the results of `hydrate` or `promote --branch`, and gives the exit code. */
export function finishBranches(
  project: Project,
  results: readonly BranchResult[],
  options: ReportOptions,
  footer?: string,
): number {
  const reports = results.flatMap((result) => result.reports);
  const written = results.filter(({ state }) => state === 'committed' || state === 'promoted');
  project.apply(
    pruneFileChange(
      project,
      written.flatMap((result) => result.reports),
      options,
    ),
  );
  if (options.json) printJson({ targets: reportsAsJson(reports), branches: resultsAsJson(results) });
  else {
    printReports(project, reports, options);
    const show = (options.format ?? 'text') === 'text' ? print : log;
    show([...(reports.length > 0 ? [''] : []), resultsAsText(results), footer ?? []].flat().join('\n'));
  }
  for (const { branch, failure } of results) {
    if (failure) logFailure([`${branch}: ${describeFailure(failure)}`, failure.remedy ?? []].flat().join('\n'));
  }
  if (results.some(({ failure }) => failure)) return 2;
  return Number(results.some(({ state }) => needsAttention(state)));
}
