// Advances synced branches to their staging branches, for teams that do not run GitOps Promoter.
import { groupBy, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { failsGate, settingsFor, type ReportOptions } from '../../compare/options.ts';
import { waveOf } from '../../formats/targets.ts';
import { BranchRefs } from '../../git/branch-refs.ts';
import { now } from '../../git/fast-import.ts';
import { NO_UPDATE, publish, type Job, type Update } from '../../git/publish.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { suggestion } from '../../project/config.ts';
import { describeHold, holdOn } from '../../project/policy.ts';
import { Project } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import type { Report } from '../../report/report.ts';
import { dirname, isWithin } from '../../tree/paths.ts';
import { AppIndex, type Group } from './app-index.ts';
import { reportApp, withAppExceptions } from './app-report.ts';
import { checkBranch, manifestPath, outputPath, type App } from './apps.ts';
import { isEdited, isUnstaged, straysOn } from './foreign.ts';
import { ownsBranch } from './freshness.ts';
import { sourceDirectory } from './render-app.ts';
import { initialResult, type BranchResult } from './result.ts';

// The order in which synced branches may advance.

/** Environments can share a chart, and then only their Application files tell them apart. */
function waveOfApp({ head: { view, top } }: AppIndex, app: App): string | undefined {
  return waveOf(view, sourceDirectory(app, top)) ?? waveOf(view, app.place.file);
}

/** The apps on other branches that belong to the closest earlier wave. */
function earlierApps(appIndex: AppIndex, group: Group): App[] {
  const order = appIndex.head.view.config.waves.map(({ name }) => name);
  const waveIndex = (app: App): number => order.indexOf(waveOfApp(appIndex, app) ?? '');
  const own = Math.max(...group.map(waveIndex));
  const earlier = appIndex.groups
    .flat()
    .filter((app) => waveIndex(app) >= 0 && waveIndex(app) < own && !group.includes(app));
  const nearest = Math.max(...earlier.map(waveIndex));
  return earlier.filter((app) => waveIndex(app) === nearest);
}

/** Whether the synced branch has exactly the manifest that was hydrated from this dry commit. */
async function runsCommit(branchRefs: BranchRefs, app: App, drySha: string): Promise<boolean> {
  const [synced, staged] = await Promise.all(
    [app.syncBranch, app.branch].map(async (branch) =>
      (await branchRefs.repository.files(branchRefs.tip(branch))).get(manifestPath(app)),
    ),
  );
  if (!synced || !staged) return false;
  if ((await branchRefs.drySha(app.branch)) === drySha) return synced === staged && !(await isEdited(branchRefs, app));
  return (await branchRefs.drySha(app.syncBranch)) === drySha && !(await isUnstaged(branchRefs, app));
}

async function requireEarlierWave(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  group: Group,
  drySha: string,
): Promise<void> {
  for (const app of earlierApps(appIndex, group)) {
    const destination = appIndex.destinationOf(app);
    const own =
      destination.remote === branchRefs.remote
        ? branchRefs
        : await BranchRefs.read(destination, [app.branch, app.syncBranch], 'none');
    if (await runsCommit(own, app, drySha)) continue;
    const at = await own.drySha(app.syncBranch);
    const state =
      at === drySha ? `has another manifest for ${app.name}` : `is at ${at?.slice(0, 7) ?? 'no dry commit'}`;
    throw new Failure(
      `The earlier wave ${waveOfApp(appIndex, app)} is not at ${drySha.slice(0, 7)}: ${app.syncBranch} ${state}.`,
      { remedy: 'Hydrate and promote that wave first, or jump it with --urgent REASON.' },
    );
  }
}

/** A release may have been staged before it was held. */
function requireNoHeldRelease({ head: { view } }: AppIndex, reports: readonly Report[]): void {
  for (const { addon, upstream = addon, from, to } of reports.flatMap(({ versions }) => versions)) {
    const hold = to === from ? undefined : holdOn(view.config, { addon, upstream }, to);
    if (!hold?.version) continue;
    throw new Failure(describeHold(hold), {
      remedy: 'Stage another version, with `addonpin rollback` and `addonpin hydrate --push`, or remove the hold.',
    });
  }
}

// Works out which files a synced branch takes from its staging branch.

export interface Promotion {
  group: Group;
  synced: string;
  staged: string;
  drySha: string;
  /** The files that would change on the synced branch. */
  paths: string[];
}

async function requireHydrated(branchRefs: BranchRefs, group: Group): Promise<void> {
  const [{ branch }] = group;
  const [stray] = await straysOn(branchRefs, group, branch);
  if (stray) throw new Failure(stray.message, { remedy: stray.remedy });
  for (const app of group) {
    if (!(await isEdited(branchRefs, app))) continue;
    throw new Failure(`${manifestPath(app)} on ${branch} was edited by hand.`, {
      remedy: 'Make the change in the source. `addonpin hydrate --push` restores the file.',
    });
  }
}

/** Takes the apps' files as staged. Other files are taken only if the staging branch has changed them. */
async function readPromotion(appIndex: AppIndex, branchRefs: BranchRefs, group: Group): Promise<Promotion> {
  const { repository } = branchRefs;
  const [{ branch, syncBranch }] = group;
  const [synced, staged, drySha] = [
    branchRefs.tip(syncBranch),
    branchRefs.tip(branch),
    await branchRefs.drySha(branch),
  ];
  if (!synced || !staged || !drySha) {
    throw new Failure(`Nothing is staged on ${branch}.`, { remedy: 'Run `addonpin hydrate --push` first.' });
  }
  await requireHydrated(branchRefs, group);
  const base = await repository.mergeBase(synced, staged);
  const [live, next, common] = await Promise.all([
    repository.files(synced),
    repository.files(staged),
    repository.files(base),
  ]);
  const neighbours = appIndex.neighboursOf(group);
  const isTaken = async (path: string): Promise<boolean> => {
    const owner = neighbours.find((app) => isWithin(path, outputPath(app)));
    if (owner && (next.has(path) || !group.includes(owner))) return group.includes(owner);
    // After a squash merge the merge base is old, so a deletion shows only in the staging branch's history.
    if (!next.has(path)) return (await repository.versionsOfFile(staged, path)).includes(live.get(path) ?? '');
    return base ? next.get(path) !== common.get(path) : !live.has(path);
  };
  const differing = unique([...live.keys(), ...next.keys()]).filter((path) => live.get(path) !== next.get(path));
  const paths: string[] = [];
  for (const path of differing) if (base === synced || (await isTaken(path))) paths.push(path);
  const metadata = paths.length > 0 ? differing.filter((path) => path === 'hydrator.metadata') : [];
  return { group, synced, staged, drySha, paths: unique([...paths, ...metadata]) };
}

/** Builds a report for each changed manifest, including those of removed apps. */
async function reportPromotion(
  appIndex: AppIndex,
  { group, synced, staged, drySha, paths }: Promotion,
  settings: ReportSettings,
): Promise<Report[]> {
  const reports: Report[] = [];
  for (const path of paths.filter((path) => path.endsWith('/manifest.yaml'))) {
    const known = group.find((other) => manifestPath(other) === path);
    const app = known ?? { ...group[0], name: dirname(path), path: dirname(path) };
    const manifest = (await appIndex.repository.read(staged, path)) ?? Buffer.alloc(0);
    const state = known && (await appIndex.earlierState(known, drySha));
    const objects = parseManifests(manifest, app.name);
    reports.push(...(await reportApp(appIndex, synced, { app, objects, state }, settings)));
  }
  return reports;
}

/**
 * An urgent promotion is never a fast-forward, since it needs a commit to hold the reason. Nor is one with `isDated`:
 * a hydrated commit bears the dry commit's date, so only a commit of its own records when it was synced.
 */
async function updateOf(
  branchRefs: BranchRefs,
  promotion: Promotion,
  urgent?: string,
  isDated = false,
): Promise<Update> {
  const { repository } = branchRefs;
  const { group, synced, staged, drySha, paths } = promotion;
  const [{ branch, syncBranch }] = group;
  const isForward = await repository.isAncestor(synced, staged);
  if ((isForward && !urgent && !isDated) || paths.length === 0) {
    return { commits: [], tips: new Map([[syncBranch, isForward ? staged : synced]]), drySha };
  }
  const commit = {
    parents: (await repository.isAncestor(staged, synced)) ? [synced] : [synced, staged],
    taken: { from: staged, paths },
    message: `Promote ${drySha.slice(0, 7)} from ${branch}\n${urgent ? `\nUrgent: ${urgent}\n` : ''}`,
    date: now(),
  };
  return { commits: [commit], tips: new Map([[syncBranch, 0]]), drySha };
}

export interface BranchOptions extends ReportOptions {
  dryRun?: boolean;
  push?: boolean;
  /** Why the branch does not wait for the earlier wave. */
  urgent?: string;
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
  requireNoHeldRelease(appIndex, reports);
  if (!options.urgent) await requireEarlierWave(appIndex, branchRefs, group, promotion.drySha);
  const isGated = failsGate(result.reports, { failOn: options.failOn ?? 'error' });
  result.state = isGated ? 'gated' : options.dryRun ? 'ready' : 'promoted';
  const soaks = appIndex.head.view.config.waves.some(({ soak }) => soak);
  return result.state === 'promoted' ? updateOf(branchRefs, promotion, options.urgent, soaks) : NO_UPDATE;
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
