// The commands that write git branches: `hydrate` and `promote --branch`.
import { describeFailure } from '../../base/failure.ts';
import { Project } from '../../project/project.ts';
import { log, logFailure, printJson } from '../../system/terminal.ts';
import { pruneFileChange } from '../../workflows/diff/prune-file.ts';
import type { ReportOptions } from '../../compare/options.ts';
import { hydrateBranches, type HydrateOptions } from '../../workflows/hydrate/hydrate.ts';
import { promoteBranch, type BranchOptions } from '../../workflows/hydrate/promote-branch.ts';
import type { BranchResult } from '../../workflows/hydrate/result.ts';
import { needsAttention, resultsAsJson, resultsAsText } from '../views/branches.ts';
import { writeReportFiles } from '../views/report-files.ts';
import { printRun, runAsJson, type OutputOptions } from '../views/reports.ts';

/** Updates the prune file, prints the results and returns the exit code. */
async function finish(
  project: Project,
  results: readonly BranchResult[],
  options: ReportOptions & OutputOptions,
  footer = '',
): Promise<number> {
  const reports = results.flatMap((result) => result.reports);
  const written = results.flatMap((result) => (['committed', 'promoted'].includes(result.state) ? result.reports : []));
  project.apply(await pruneFileChange(project, written, options));
  const failed = results.find(({ failure }) => failure);
  const run = { reports, notes: results.flatMap(({ findings }) => findings), failure: failed?.failure?.message };
  if (options.json) printJson({ ...runAsJson(run), branches: resultsAsJson(results) });
  else printRun(project, run, options, resultsAsText(results) + footer);
  for (const { branch, failure } of results) {
    if (failure) logFailure([`${branch}: ${describeFailure(failure)}`, failure.remedy ?? []].flat().join('\n'));
  }
  await writeReportFiles(run, options);
  return results.some(({ failure }) => failure) ? 2 : Number(results.some(({ state }) => needsAttention(state)));
}

export async function hydrate(names: string[], options: HydrateOptions & OutputOptions): Promise<number> {
  const project = await Project.open({ exclusive: options.pruneFile !== undefined });
  const { results, leftovers } = await hydrateBranches(project, names, options);
  for (const name of leftovers) log(`No app here writes to the hydrated branch ${name} any more (leftover).`);
  const isLocal = !options.push && results.some(({ state }) => state === 'committed' || state === 'unchanged');
  const footer = isLocal ? '\nOnly local branches were updated. Add --push to publish them.' : '';
  return finish(project, results, options, footer);
}

export async function promote(name: string, options: BranchOptions & OutputOptions): Promise<number> {
  const project = await Project.open({ exclusive: options.pruneFile !== undefined });
  const results = await promoteBranch(project, name, options);
  if (!options.dryRun) return finish(project, results, options);
  return finish(project, results, { ...options, pruneFile: undefined }, '\nDry run: nothing was written.');
}
