// Advances synced branches to their staging branches, for teams that do not run GitOps Promoter.
import { groupBy, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { checkBranch } from '../../workflows/hydrate/apps.ts';
import { Fleet, type Group } from '../../workflows/hydrate/app-index.ts';
import { readPromotion, reportPromotion, updateOf } from '../../workflows/hydrate/promotion.ts';
import { NO_UPDATE, publish, type Job, type Update } from '../../git/publish.ts';
import type { BranchResult } from '../views/branches.ts';
import type { Standing } from '../../git/branch-refs.ts';
import { earlierApps, requireEarlierWave, waveOfApp } from '../../workflows/hydrate/waves.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { suggestion } from '../../project/config.ts';
import { Project } from '../../project/project.ts';
import { finishBranches } from './branch-results.ts';
import { failsGate, settingsFor, type ReportOptions } from './reporting.ts';

export interface BranchOptions extends ReportOptions {
  branch?: string;
  dryRun?: boolean;
  push?: boolean;
  accept?: Acceptable[];
}

interface Context {
  fleet: Fleet;
  options: BranchOptions;
}

async function prepare(
  { fleet, options }: Context,
  standing: Standing,
  group: Group,
  result: BranchResult,
): Promise<Update> {
  checkBranch(group, fleet.neighboursOf(group));
  const promotion = await readPromotion(fleet, standing, group);
  result.drySha = promotion.drySha;
  if (promotion.paths.length === 0) {
    // After a race over the notes alone, the commit of the round before is there already.
    if (result.state !== 'promoted') result.state = 'current';
    return options.dryRun ? NO_UPDATE : updateOf(standing, promotion);
  }
  result.reports = await reportPromotion(fleet, promotion, settingsFor(options, fleet.head.view.config));
  await requireEarlierWave(fleet, standing, group, promotion.drySha);
  const unaccepted = result.reports.map((report) => ({
    ...report,
    findings: report.findings.filter(({ rule }) => !options.accept?.some((one) => one === rule)),
  }));
  const isGated = failsGate(unaccepted, { failOn: options.failOn ?? 'error' });
  result.state = isGated ? 'gated' : options.dryRun ? 'ready' : 'promoted';
  return result.state === 'promoted' ? updateOf(standing, promotion) : NO_UPDATE;
}

export async function promoteBranch(name: string, options: BranchOptions): Promise<number> {
  const project = await Project.open({ exclusive: options.pruneFile !== undefined });
  const fleet = await Fleet.open(project);
  const staged = fleet.groups.flatMap((group) => [
    ...groupBy(
      group.filter((app) => app.branch !== app.syncBranch),
      ({ syncBranch }) => syncBranch,
    ).values(),
  ]);
  const namesOf = (group: Group): string[] =>
    group.flatMap((app) => [app.syncBranch, app.name, waveOfApp(fleet, app) ?? []].flat());
  const selected = staged.filter((group) => namesOf(group).includes(name));
  if (selected.length === 0) {
    const remedy =
      suggestion(name, unique(staged.flatMap(namesOf))) ??
      'Only a branch with hydrateTo, or with a stagingBranch, can be promoted.';
    throw new Failure(`No synced branch, app or wave called ${name} has a staging branch.`, { remedy });
  }

  const context = { fleet, options };
  const jobs = selected.map((group): Job & { group: Group; result: BranchResult } => {
    const result: BranchResult = {
      branch: group[0].syncBranch,
      apps: group.map((app) => app.name),
      state: 'failed',
      reports: [],
      findings: [],
    };
    const related = [...group, ...earlierApps(fleet, group)].flatMap((app) => [app.branch, app.syncBranch]);
    return {
      group,
      result,
      related,
      branch: result.branch,
      prepare: (standing) => prepare(context, standing, group, result),
    };
  });
  for (const batch of groupBy(jobs, ({ group }) => fleet.destinationOf(group[0]).remote).values()) {
    const destination = fleet.destinationOf(batch[0].group[0]);
    await publish(destination, batch, options.push !== false && !options.dryRun && destination.remote !== undefined);
  }
  const results = jobs.map(({ result, outcome }): BranchResult => ({
    ...result,
    ...outcome,
    ...(outcome?.failure && { state: 'failed' }),
  }));
  return finishBranches(
    project,
    results,
    options.dryRun ? { ...options, pruneFile: undefined } : options,
    options.dryRun ? 'Dry run: nothing was written.' : undefined,
  );
}
