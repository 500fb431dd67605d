// The commands that change files. Each computes a plan, writes it and prints it.
import { Failure } from '../../base/failure.ts';
import { Project } from '../../project/project.ts';
import { log, printJson, printVerbatim } from '../../system/terminal.ts';
import { buildTarget, type BuildOptions } from '../../workflows/changes/build.ts';
import { planPin } from '../../workflows/changes/pin.ts';
import { planPromote } from '../../workflows/changes/promote.ts';
import { planSync } from '../../workflows/changes/sync.ts';
import { planUnpin } from '../../workflows/changes/unpin.ts';
import { planPastFailures } from '../../workflows/plan/isolate.ts';
import type { PlanOptions } from '../../workflows/plan/plan.ts';
import { writePlan, type PlanResult } from '../../workflows/plan/result.ts';
import { exceptionsAsYaml } from '../views/exceptions.ts';
import { failureAsJson, failureAsLine, logFailures, refusalAfterReport } from '../views/failures.ts';
import { fileActions, planAsText, unifiedDiff } from '../views/plan.ts';
import { writeReportFiles, type ReportFiles } from '../views/report-files.ts';
import { printRun, runAsJson, type OutputOptions } from '../views/reports.ts';
import { verdictOfRun } from '../views/run.ts';

const WRITTEN_BUT_BLOCKED = 'The files were written, and the gate (`diff --base`) will fail on them.';

export interface WriteOptions extends OutputOptions, ReportFiles, PlanOptions {
  dryRun?: boolean;
}

/** Returns the exit code. A refusal is thrown only after the report, which the user needs in order to decide. */
export async function writeAndPrint(
  project: Project,
  result: PlanResult,
  options: WriteOptions,
  extraJson?: object,
): Promise<number> {
  const { changes, reports, notes, unchanged, refusal, isGated, toCommit, failures = [] } = result;
  const run = {
    reports,
    notes,
    unchanged,
    failure: refusal?.message ?? (failures.map(failureAsLine).join(' ') || undefined),
  };
  // The report files are written first, so that a bad path fails before the project is changed.
  await writeReportFiles(run, options);
  const written = !options.dryRun && writePlan(project, result);
  const diff = options.dryRun ? await unifiedDiff(result) : undefined;
  if (options.json) {
    const files = fileActions(changes);
    printJson({
      ...runAsJson(run),
      files,
      findings: notes,
      unchanged,
      written,
      diff,
      exceptions: toCommit?.exceptions.length ? toCommit.exceptions : undefined,
      failures: failures.length > 0 ? failures.map(failureAsJson) : undefined,
      ...extraJson,
    });
  } else {
    const exceptions = toCommit?.exceptions.length ? [exceptionsAsYaml(toCommit.exceptions, toCommit.hasOthers)] : [];
    const summary =
      written || options.dryRun ? [planAsText(result, diff, options.verbose), ...exceptions].join('\n\n') : undefined;
    const failsGate = written && changes.length > 0 && verdictOfRun({ reports, notes }) === 'blocked';
    printRun(
      project,
      run,
      options,
      summary,
      failsGate ? WRITTEN_BUT_BLOCKED : undefined,
      diff ? diff.split('\n').length : 0,
    );
  }
  logFailures(failures, !options.json);
  if (failures.length > 0 && written && changes.length > 0) log('The changes to the other addons were written.');
  if (refusal) {
    throw new Failure(options.json ? refusal.message : refusalAfterReport(refusal.message, reports), refusal);
  }
  if (isGated) log(`The report fails --fail-on ${options.failOn}, so nothing was changed.`);
  return failures.length > 0 ? 2 : Number(isGated);
}

type Planner<Options> = (project: Project, args: string[], options: Options) => Promise<PlanResult>;

export function command<Options>(planner: Planner<Options>) {
  return async (args: string[], options: Options & WriteOptions): Promise<number> => {
    const project = await Project.open({ exclusive: !options.dryRun, named: args[0] });
    return writeAndPrint(project, await planner(project, args, options), options);
  };
}

/** A command over many addons, in which one that fails does not stop the others. */
export function commandPastFailures<Options extends PlanOptions>(planner: Planner<Options>) {
  return command<Options>((project, args, options) =>
    planPastFailures((subset) => planner(project, args, { ...options, subset }), project),
  );
}

export function pin(args: string[], options: WriteOptions & { version?: string; url?: string }): Promise<number> {
  const isOneAddon = options.version !== undefined || options.url !== undefined;
  return (isOneAddon ? command(planPin) : commandPastFailures(planPin))(args, options);
}

export const unpin = command(planUnpin);

export const sync = commandPastFailures(planSync);

export async function promote(
  args: string[],
  options: WriteOptions & { branch?: string; urgent?: string },
): Promise<number> {
  if (options.branch !== undefined && !args[0]) return (await import('./branches.ts')).promote(options.branch, options);
  if (options.branch !== undefined || args.length < 2) throw new Failure('promote takes FROM and TO, or --branch ENV.');
  if (options.urgent) throw new Failure('--urgent goes with --branch. FROM and TO wait for no wave.');
  return command(planPromote)(args, options);
}

export async function build([argument]: string[], options: BuildOptions): Promise<number> {
  const { omissions, text } = await buildTarget(await Project.open({ named: argument }), argument, options);
  for (const omission of omissions) log(omission);
  printVerbatim(text);
  return 0;
}
