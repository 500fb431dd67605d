import { groupBy, remember } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { reportApp } from '../../workflows/hydrate/app-report.ts';
import { checkBranch, type App } from '../../workflows/hydrate/apps.ts';
import { baseOf, changedApps, lacksMetadata, restoration, updateFor, type RenderedBranch } from '../../workflows/hydrate/branch.ts';
import { readDryCommit, type DryCommit } from '../../workflows/hydrate/dry-commit.ts';
import { Fleet, selectGroups, type Group } from '../../workflows/hydrate/app-index.ts';
import { foreignContent, isByHand, isEdited } from '../../workflows/hydrate/foreign.ts';
import { hasCurrentSettings, overtakenBy, requireOnDryBranch } from '../../workflows/hydrate/freshness.ts';
import { NO_UPDATE, publish, type Job, type Update } from '../../git/publish.ts';
import { renderApp } from '../../workflows/hydrate/render-app.ts';
import { headRef } from '../../git/repository.ts';
import type { BranchResult } from '../views/branches.ts';
import { Standing } from '../../git/branch-refs.ts';
import { Consent, type Acceptable } from '../../model/accepted-risks.ts';
import { Project } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { say } from '../../system/terminal.ts';
import { Library } from '../../project/fetcher.ts';
import { finishBranches } from './branch-results.ts';
import { failsGate, settingsFor, type ReportOptions } from './reporting.ts';

interface HydrateOptions extends ReportOptions {
  push?: boolean;
  check?: boolean;
  shard?: { index: number; total: number };
  accept?: Acceptable[];
}

interface Run {
  fleet: Fleet;
  options: HydrateOptions;
  settings: ReportSettings;
  library: Library;
  dryCommits: Map<string, Promise<DryCommit>>;
}

interface Work extends RenderedBranch {
  result: BranchResult;
}

async function dryCommitOf({ fleet, options, dryCommits }: Run, app: App): Promise<DryCommit> {
  fleet.destinationOf(app);
  return remember(dryCommits, `${app.dryRepository} ${app.dryRevision}`, async () =>
    readDryCommit(fleet.repository.checkout, await fleet.dryShaOf(app, !options.push && !options.check)),
  );
}

async function renderBranch(context: Run, group: Group): Promise<RenderedBranch> {
  const { fleet, options, library } = context;
  checkBranch(group, fleet.neighboursOf(group));
  const dry = await dryCommitOf(context, group[0]);
  for (const app of group) {
    if ((await dryCommitOf(context, app)).sha === dry.sha) continue;
    throw new Failure(`Its apps have different dry revisions: ${group[0].dryRevision}, ${app.dryRevision}.`, {
      place: app.place,
      remedy: 'A branch records one dry commit; give each revision its own branch.',
    });
  }
  const consent = new Consent(options.check ? ['secret-data'] : options.accept);
  const state = await fleet.stateAt(dry.sha);
  const rendering = group.map((app) =>
    renderApp(app, state, library, consent).catch((error) => {
      const { message, cause, place, remedy } = asFailure(error);
      throw new Failure(`${app.name}: ${message}`, { cause, place: place ?? app.place, remedy });
    }),
  );
  return { group, dry, apps: await Promise.all(rendering) };
}

async function compareBranch({ fleet, settings }: Run, standing: Standing, work: Work) {
  const { group, result } = work;
  const changed = await changedApps(standing, work);
  const reports = (
    await Promise.all(changed.map((app) => reportApp(fleet, baseOf(standing, group), app, settings)))
  ).flat();
  result.findings = await foreignContent(fleet, standing, group);
  return { changed, reports };
}

async function checkOnly(run: Run, standing: Standing, work: Work): Promise<void> {
  const { group, result } = work;
  const { changed, reports } = await compareBranch(run, standing, work);
  const tip = standing.tip(group[0].branch);
  const isBehind = changed.length > 0 || !tip;
  const edits = await Promise.all(changed.map(({ app }) => isEdited(standing, app)));
  const hasEdit =
    edits.includes(true) || result.findings.some(isByHand) || (!isBehind && (await lacksMetadata(standing, group)));
  Object.assign(result, { reports, commit: tip, state: hasEdit ? 'edited' : isBehind ? 'behind' : 'current' });
}

async function prepare(run: Run, standing: Standing, work: Work): Promise<Update> {
  const { fleet, options } = run;
  const { group, dry, result } = work;
  const [first] = group;
  if (
    [standing.head, await fleet.repository.currentBranch()].includes(headRef(first.branch)) &&
    fleet.destinationOf(first).isOwn &&
    (await standing.drySha(first.branch)) === undefined
  ) {
    throw new Failure('It is the default or the current branch, which holds the source.', { place: first.place });
  }
  if (options.push) await requireOnDryBranch(fleet, standing, first, dry.sha);
  const later = await overtakenBy(fleet, standing, first, dry.sha);
  if (later || (options.push && !(await hasCurrentSettings(fleet, standing, group, dry.sha)))) {
    const hasSlippedIn = later && result.state === 'committed';
    Object.assign(result, { state: 'overtaken', reports: [] });
    return hasSlippedIn ? restoration(standing, group, later) : NO_UPDATE;
  }
  const { changed, reports } = await compareBranch(run, standing, work);
  // After a race over the notes alone, the commit of the round before is there already.
  const isDue = changed.length > 0 || (await lacksMetadata(standing, group));
  const hasLanded = result.state === 'committed' && !isDue;
  const isCurrent = (await standing.noteOn(standing.tip(first.branch))) === dry.sha;
  const state = failsGate(reports, options) ? 'gated' : isDue ? 'committed' : isCurrent ? 'current' : 'unchanged';
  if (!hasLanded) Object.assign(result, { state, reports });
  return state === 'gated' ? NO_UPDATE : updateFor(fleet, standing, work, changed, reports);
}

async function reportAbandoned(standing: Standing, groups: readonly Group[]): Promise<void> {
  const used = new Set(groups.flat().flatMap(({ branch, syncBranch }) => [branch, syncBranch]));
  for (const branch of await standing.hydratedBranches()) {
    if (!used.has(branch)) say(`The branch ${branch} was hydrated, but no app here writes to it any more (leftover).`);
  }
}

async function settle(run: Run, works: readonly [Work, ...Work[]], all: readonly Group[]): Promise<void> {
  const { fleet, options } = run;
  const destination = fleet.destinationOf(works[0].group[0]);
  const jobs = works.map((work): Job & { work: Work } => ({
    work,
    branch: work.group[0].branch,
    related: work.group.map(({ syncBranch }) => syncBranch),
    prepare: (standing) => prepare(run, standing, work),
  }));
  const standing = await Standing.read(
    destination,
    jobs.flatMap(({ branch, related }) => [branch, ...related]),
    'none',
  );
  await reportAbandoned(standing, all);
  if (options.check) {
    for (const work of works) {
      await checkOnly(run, standing, work).catch((error) => (work.result.failure = asFailure(error)));
    }
    return;
  }
  await publish(destination, jobs, options.push ?? false);
  for (const { work, outcome } of jobs) Object.assign(work.result, outcome, outcome?.failure && { state: 'failed' });
}

export async function run(names: readonly string[], options: HydrateOptions): Promise<number> {
  const project = await Project.open({ exclusive: options.pruneFile !== undefined });
  const fleet = await Fleet.open(project);
  const { head, groups } = fleet;
  const { index = 1, total = 1 } = options.shard ?? {};
  const selected = selectGroups(groups, names).filter((_group, position) => position % total === index - 1);
  const context: Run = {
    fleet,
    options,
    settings: settingsFor(options, head.view.config),
    library: new Library(),
    dryCommits: new Map(),
  };

  const results: BranchResult[] = [];
  const rendering = selected.map(async (group): Promise<Work[]> => {
    const result: BranchResult = {
      branch: group[0].branch,
      apps: group.map(({ name }) => name),
      state: 'failed',
      reports: [],
      findings: [],
    };
    results.push(result);
    const rendered = await renderBranch(context, group).catch(asFailure);
    Object.assign(result, rendered instanceof Failure ? { failure: rendered } : { drySha: rendered.dry.sha });
    return rendered instanceof Failure ? [] : [{ ...rendered, result }];
  });
  const works = (await Promise.all(rendering)).flat();
  for (const batch of groupBy(works, ({ group }) => fleet.destinationOf(group[0]).remote).values()) {
    await settle(context, batch, groups);
  }
  const isLocal =
    !options.push && !options.check && results.some(({ state }) => state === 'committed' || state === 'unchanged');
  return finishBranches(
    project,
    results,
    options,
    isLocal ? 'Only local branches were updated. Add --push to publish them.' : undefined,
  );
}
