import os from 'node:os';
import pLimit from 'p-limit';
import { groupBy, memoize } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { failsGate, settingsFor, type ReportOptions } from '../../compare/options.ts';
import { BranchRefs } from '../../git/branch-refs.ts';
import { NO_UPDATE, publish, type Job, type Update } from '../../git/publish.ts';
import { headRef } from '../../git/repository.ts';
import { AcceptedRisks, type Acceptable } from '../../model/accepted-risks.ts';
import { Project } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { AppIndex, selectGroups, type Group } from './app-index.ts';
import { reportApp, requireNoLoss, withAppExceptions } from './app-report.ts';
import { checkBranch, type App } from './apps.ts';
import { baseOf, changedApps, lacksMetadata, restoration, updateFor, type RenderedBranch } from './branch.ts';
import { readDryCommit, type DryCommit } from './dry-commit.ts';
import { foreignContent, isByHand, isEdited } from './foreign.ts';
import { hasCurrentSettings, overtakenBy, ownsBranch, requireOnDryBranch } from './freshness.ts';
import { renderApp, requireUnpatched } from './render-app.ts';
import { initialResult, type BranchResult } from './result.ts';

export interface HydrateOptions extends ReportOptions {
  push?: boolean;
  check?: boolean;
  shard?: { index: number; total: number };
  accept?: Acceptable[];
}

interface Run {
  appIndex: AppIndex;
  options: HydrateOptions;
  settings: ReportSettings;
  dryCommits: Map<string, Promise<DryCommit>>;
  /** Hydrated branches that no app writes to any more. */
  leftovers: string[];
}

interface Work extends RenderedBranch {
  result: BranchResult;
}

/** Limits how many apps are in memory at once, and leaves enough in progress to keep every core busy. */
const appSlot = pLimit(os.availableParallelism() * 3);

async function dryCommitOf({ appIndex, options, dryCommits }: Run, app: App): Promise<DryCommit> {
  appIndex.destinationOf(app);
  return memoize(dryCommits, `${app.dryRepository} ${app.dryRevision}`, async () =>
    readDryCommit(appIndex.repository.checkout, await appIndex.dryShaOf(app, !options.push && !options.check)),
  );
}

async function renderBranch(context: Run, group: Group): Promise<RenderedBranch> {
  const { appIndex, options } = context;
  checkBranch(group, appIndex.neighboursOf(group));
  const dry = await dryCommitOf(context, group[0]);
  for (const app of group) {
    if ((await dryCommitOf(context, app)).sha === dry.sha) continue;
    throw new Failure(
      `The apps of this branch have different dry revisions: ${group[0].dryRevision}, ${app.dryRevision}.`,
      {
        place: app.place,
        remedy: 'A branch records one dry commit; give each revision its own branch.',
      },
    );
  }
  const risks = new AcceptedRisks(options.check ? ['secret-data'] : options.accept);
  const state = await appIndex.stateAt(dry.sha);
  const rendering = group.map((app) =>
    appSlot(renderApp, app, state, appIndex.fetcher, risks).catch((error) => {
      const { message, cause, place, remedy } = asFailure(error);
      throw new Failure(`${app.name}: ${message}`, { cause, place: place ?? app.place, remedy });
    }),
  );
  const apps = await Promise.all(rendering);
  for (const { app, isChart } of apps) if (isChart) requireUnpatched(appIndex.head.view, app);
  return { group, dry, apps };
}

async function compareBranch({ appIndex, settings, options }: Run, branchRefs: BranchRefs, work: Work) {
  const { group, result } = work;
  const changed = await changedApps(branchRefs, work);
  const compared = await appSlot.map(changed, async (rendered) => {
    const next = { ...rendered, objects: rendered.manifest.objects() };
    const reports = await reportApp(appIndex, baseOf(branchRefs, group), next, settings);
    return {
      rendered,
      reports: reports.map((report) => withAppExceptions(appIndex, rendered.app, report, options.accept)),
    };
  });
  result.findings = await foreignContent(appIndex, branchRefs, group);
  return { changed, compared, reports: compared.flatMap(({ reports }) => reports) };
}

async function checkOnly(run: Run, branchRefs: BranchRefs, work: Work): Promise<void> {
  const { group, result } = work;
  const { changed, reports } = await compareBranch(run, branchRefs, work);
  const tip = branchRefs.tip(group[0].branch);
  const isBehind = changed.length > 0 || !tip;
  const edits = await Promise.all(changed.map(({ app }) => isEdited(branchRefs, app)));
  const hasEdit =
    edits.includes(true) || result.findings.some(isByHand) || (!isBehind && (await lacksMetadata(branchRefs, group)));
  Object.assign(result, { reports, commit: tip, state: hasEdit ? 'edited' : isBehind ? 'behind' : 'current' });
}

async function prepare(run: Run, branchRefs: BranchRefs, work: Work): Promise<Update> {
  const { appIndex, options } = run;
  const { group, dry, result } = work;
  const [first] = group;
  if (
    [branchRefs.head, await appIndex.repository.currentBranch()].includes(headRef(first.branch)) &&
    appIndex.destinationOf(first).isOwn &&
    (await branchRefs.drySha(first.branch)) === undefined
  ) {
    throw new Failure('This is the default or the current branch, and holds the source.', { place: first.place });
  }
  if (options.push) await requireOnDryBranch(appIndex, branchRefs, first, dry.sha);
  const later = await overtakenBy(appIndex, branchRefs, first, dry.sha);
  const mayPush = async (): Promise<boolean> =>
    (await hasCurrentSettings(appIndex, branchRefs, group, dry.sha)) && ownsBranch(appIndex, branchRefs, group);
  if (later || (options.push && !(await mayPush()))) {
    const hasPushedOverLater = later && result.state === 'committed';
    Object.assign(result, { state: 'overtaken', reports: [] });
    return hasPushedOverLater ? restoration(branchRefs, group, later) : NO_UPDATE;
  }
  const { changed, compared, reports } = await compareBranch(run, branchRefs, work);
  // If only the push of the notes lost a race, the previous attempt's commit is already on the branch.
  const needsCommit = changed.length > 0 || (await lacksMetadata(branchRefs, group));
  const hasLanded = result.state === 'committed' && !needsCommit;
  const isCurrent = (await branchRefs.noteOn(branchRefs.tip(first.branch))) === dry.sha;
  const state = failsGate(reports, options) ? 'gated' : needsCommit ? 'committed' : isCurrent ? 'current' : 'unchanged';
  if (!hasLanded) Object.assign(result, { state, reports });
  if (state === 'gated') return NO_UPDATE;
  if (options.push) await requireNoLoss(appIndex, branchRefs, compared, new AcceptedRisks(options.accept));
  return updateFor(appIndex, branchRefs, work, changed, reports);
}

async function hydrateRemote(run: Run, works: readonly [Work, ...Work[]]): Promise<void> {
  const { appIndex, options } = run;
  const destination = appIndex.destinationOf(works[0].group[0]);
  const jobs = works.map((work): Job & { work: Work } => ({
    work,
    branch: work.group[0].branch,
    related: work.group.map(({ syncBranch }) => syncBranch),
    prepare: (branchRefs) => prepare(run, branchRefs, work),
  }));
  const branchRefs = await BranchRefs.read(
    destination,
    jobs.flatMap(({ branch, related }) => [branch, ...related]),
    'none',
  );
  const used = new Set(appIndex.groups.flat().flatMap(({ branch, syncBranch }) => [branch, syncBranch]));
  run.leftovers.push(...(await branchRefs.hydratedBranches()).filter((branch) => !used.has(branch)));
  if (options.check) {
    for (const work of works) {
      await checkOnly(run, branchRefs, work).catch((error) => (work.result.failure = asFailure(error)));
    }
    return;
  }
  await publish(destination, jobs, options.push ?? false);
  for (const { work, outcome } of jobs) Object.assign(work.result, outcome, outcome?.failure && { state: 'failed' });
}

export async function hydrateBranches(project: Project, names: readonly string[], options: HydrateOptions) {
  const appIndex = await AppIndex.open(project);
  const { head, groups } = appIndex;
  const { index = 1, total = 1 } = options.shard ?? {};
  const selected = selectGroups(groups, names).filter((_group, position) => position % total === index - 1);
  const settings = settingsFor(options, head.view.config);
  const context: Run = { appIndex, options, settings, dryCommits: new Map(), leftovers: [] };

  const results: BranchResult[] = [];
  const rendering = selected.map(async (group): Promise<Work[]> => {
    const result = initialResult(group[0].branch, group);
    results.push(result);
    const rendered = await renderBranch(context, group).catch(asFailure);
    Object.assign(result, rendered instanceof Failure ? { failure: rendered } : { drySha: rendered.dry.sha });
    return rendered instanceof Failure ? [] : [{ ...rendered, result }];
  });
  const works = (await Promise.all(rendering)).flat();
  for (const batch of groupBy(works, ({ group }) => appIndex.destinationOf(group[0]).remote).values()) {
    await hydrateRemote(context, batch);
  }
  return { results, leftovers: context.leftovers };
}
