// Advances synced branches to their staging branches, for teams that do not run GitOps Promoter.
import { groupBy, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import { NO_UPDATE, publish, type Job, type Update } from '../../git/publish.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { suggestion } from '../../project/config.ts';
import { Project } from '../../project/project.ts';
import { AppIndex, type Group } from './app-index.ts';
import { checkBranch } from './apps.ts';
import { ownsBranch } from './freshness.ts';
import { withAppExceptions } from './losses.ts';
import { readPromotion, reportPromotion, updateOf } from './promotion.ts';
import { earlierApps, requireEarlierWave, waveOfApp } from './waves.ts';
import { failsGate, settingsFor, type ReportOptions } from '../../compare/options.ts';
import { initialResult, type BranchResult } from './result.ts';

export interface BranchOptions extends ReportOptions {
  dryRun?: boolean;
  push?: boolean;
  accept?: Acceptable[];
}

async function prepare(
  appIndex: AppIndex,
  options: BranchOptions,
  branchRefs: BranchRefs,
  group: Group,
  result: BranchResult,
): Promise<Update> {
  checkBranch(group, appIndex.neighboursOf(group));
  const promotion = await readPromotion(appIndex, branchRefs, group);
  result.drySha = promotion.drySha;
  if (promotion.paths.length === 0) {
    // If only the push of the notes lost a race, the previous attempt's commit is already on the branch.
    if (result.state !== 'promoted') result.state = 'current';
    return options.dryRun ? NO_UPDATE : updateOf(branchRefs, promotion);
  }
  const reports = await reportPromotion(appIndex, promotion, settingsFor(options, appIndex.head.view.config));
  result.reports = reports.map((report) =>
    withAppExceptions(
      appIndex,
      group.find(({ name }) => name === report.path),
      report,
      options.accept,
    ),
  );
  if (options.push !== false && !options.dryRun && !(await ownsBranch(appIndex, branchRefs, group))) {
    result.state = 'overtaken';
    return NO_UPDATE;
  }
  await requireEarlierWave(appIndex, branchRefs, group, promotion.drySha);
  const isGated = failsGate(result.reports, { failOn: options.failOn ?? 'error' });
  result.state = isGated ? 'gated' : options.dryRun ? 'ready' : 'promoted';
  return result.state === 'promoted' ? updateOf(branchRefs, promotion) : NO_UPDATE;
}

export async function promoteBranch(project: Project, name: string, options: BranchOptions): Promise<BranchResult[]> {
  const appIndex = await AppIndex.open(project);
  const staged = appIndex.groups.flatMap((group) => [
    ...groupBy(
      group.filter((app) => app.branch !== app.syncBranch),
      ({ syncBranch }) => syncBranch,
    ).values(),
  ]);
  const namesOf = (group: Group): string[] =>
    group.flatMap((app) => [app.syncBranch, app.name, waveOfApp(appIndex, app) ?? []].flat());
  const selected = staged.filter((group) => namesOf(group).includes(name));
  if (selected.length === 0) {
    const remedy =
      suggestion(name, unique(staged.flatMap(namesOf))) ??
      'Only a branch with hydrateTo, or with a stagingBranch, can be promoted.';
    throw new Failure(`No synced branch, app or wave called ${name} has a staging branch.`, { remedy });
  }

  const jobs = selected.map((group): Job & { group: Group; result: BranchResult } => {
    const result = initialResult(group[0].syncBranch, group);
    const related = [...group, ...earlierApps(appIndex, group)].flatMap((app) => [app.branch, app.syncBranch]);
    return {
      group,
      result,
      related,
      branch: result.branch,
      prepare: (branchRefs) => prepare(appIndex, options, branchRefs, group, result),
    };
  });
  for (const batch of groupBy(jobs, ({ group }) => appIndex.destinationOf(group[0]).remote).values()) {
    const destination = appIndex.destinationOf(batch[0].group[0]);
    await publish(destination, batch, options.push !== false && !options.dryRun && destination.remote !== undefined);
  }
  return jobs.map(({ result, outcome }): BranchResult => ({
    ...result,
    ...outcome,
    ...(outcome?.failure && { state: 'failed' }),
  }));
}
