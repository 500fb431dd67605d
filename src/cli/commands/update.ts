import { Failure } from '../../base/failure.ts';
import { Project } from '../../project/project.ts';
import { log, printJson } from '../../system/terminal.ts';
import { updateBranches } from '../../workflows/branches/branches.ts';
import { planUpdate } from '../../workflows/changes/update.ts';
import { logFailures } from '../views/failures.ts';
import { runAsMarkdown } from '../views/markdown.ts';
import { writeReportFiles } from '../views/report-files.ts';
import { printRun } from '../views/reports.ts';
import { verdictOfRun } from '../views/run.ts';
import { branchesAsJson, branchesAsText, runOfBranches, runOfStep } from '../views/update-branches.ts';
import { commandPastFailures, type WriteOptions } from './changes.ts';

type Options = Parameters<typeof planUpdate>[2] & WriteOptions & { branches?: boolean; pr?: boolean };

export async function update(args: string[], options: Options): Promise<number> {
  if (!options.branches && !options.pr) return commandPastFailures(planUpdate)(args, options);
  if (options.pruneFile !== undefined) throw new Failure('--prune-file cannot be used with --branches or --pr.');
  const project = await Project.open({ exclusive: !options.dryRun, named: args[0] });
  const outcome = await updateBranches(project, (subset) => planUpdate(project, args, { ...options, subset }), {
    ...options,
    isWholeProject: args.every((argument) => project.pathOf(argument) === '.'),
    describe(result) {
      const run = runOfStep(result);
      return { markdown: runAsMarkdown(run, options.verbose), isBlocked: verdictOfRun(run) === 'blocked' };
    },
  });
  if (options.json) printJson(branchesAsJson(outcome));
  else printRun(project, runOfBranches(outcome), options, branchesAsText(outcome, options.dryRun));
  for (const warning of outcome.warnings) log(warning);
  logFailures(outcome.failures, false);
  await writeReportFiles(runOfBranches(outcome), options);
  return outcome.failures.length > 0 ? 2 : Number(outcome.branches.some(({ result }) => result.isGated));
}
