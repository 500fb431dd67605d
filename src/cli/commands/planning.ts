// The shared start and end of every command that changes files.
import { attempt } from '../../base/failure.ts';
import { prepared } from '../../formats/targets.ts';
import { AcceptedRisks, type Acceptable } from '../../model/accepted-risks.ts';
import type { Vendored } from '../../project/lock.ts';
import { Project, viewOf } from '../../project/project.ts';
import { log, paint, print, printJson } from '../../system/terminal.ts';
import { conclude, type Outcome, type Tidying } from '../../workflows/plan/conclude.ts';
import { Plan } from '../../workflows/plan/plan.ts';
import { requireAcceptance } from '../../workflows/plan/refusals.ts';
import { findingAsText } from '../views/findings.ts';
import { reportsAsJson } from '../views/json.ts';
import { actionsAsText, fileActions, paintDiff, proofAsText, unifiedDiff } from '../views/plan.ts';
import { failsGate, printReports, pruneFileChange, settingsFor, type ReportOptions } from './reporting.ts';

export interface PlanOptions extends ReportOptions {
  accept?: Acceptable[];
  dryRun?: boolean;
}

export async function openPlan(
  { dryRun, accept }: PlanOptions,
  [named]: readonly (string | undefined)[],
  read = viewOf,
): Promise<Plan> {
  const project = await Project.open({ exclusive: !dryRun, named });
  return new Plan(project, await prepared(read(project.tree)), new AcceptedRisks(accept));
}

function planAsText(
  { changes, notes, unchanged }: Outcome,
  vendored: readonly Vendored[],
  diff: string | undefined,
): string {
  const heading = paint('bold', diff === undefined ? 'Files' : 'Files (dry run: nothing was written)');
  const files = changes.length > 0 ? `${heading}\n${actionsAsText(changes, vendored)}` : 'No file needs to change.';
  return [
    ...notes.map(findingAsText),
    [files, ...proofAsText(unchanged)].join('\n'),
    ...(diff ? [paintDiff(diff)] : []),
  ].join('\n\n');
}

export async function finish(
  plan: Plan,
  options: PlanOptions,
  how: Tidying & { isVersionTyped: boolean; more?: object },
): Promise<number> {
  const { project } = plan;
  const outcome = await conclude(plan, settingsFor(options, plan.view.config), how);
  const { reports, notes, unchanged } = outcome;
  const changes = [...outcome.changes, ...pruneFileChange(project, reports, options)];
  // The report is what the user needs in order to decide, so a refusal comes after it.
  const refusal = attempt(() => requireAcceptance(plan, reports, how.isVersionTyped));
  const isGated = failsGate(reports, options);
  const isWritten = !options.dryRun && !refusal && !isGated;
  if (isWritten) project.apply(changes);

  const vendored = [...plan.before.lock.vendored(), ...plan.view.lock.vendored()];
  const diff = options.dryRun ? await unifiedDiff(changes, vendored) : undefined;
  if (options.json) {
    printJson({
      targets: reportsAsJson(reports),
      files: fileActions(changes),
      findings: notes,
      unchanged,
      written: isWritten,
      diff,
      ...how.more,
    });
  } else {
    printReports(project, reports, options);
    // Markdown and annotations go elsewhere, with nothing else in them.
    const show = (options.format ?? 'text') === 'text' ? print : log;
    if (isWritten || options.dryRun) {
      show((reports.length > 0 ? '\n' : '') + planAsText({ ...outcome, changes }, vendored, diff));
    }
  }
  if (refusal) throw refusal;
  if (isGated) log(`The report fails --fail-on ${options.failOn}, so nothing was changed.`);
  return Number(isGated);
}
