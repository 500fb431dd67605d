import { truncate, uniqueBy } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { substituteKustomization } from '../../formats/kustomize/move.ts';
import { allTargets } from '../../formats/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { exists, read, type Target } from '../../model/format.ts';
import { draftOf, type View } from '../../project/project.ts';
import { buildReport, hasRule, type Report } from '../../report/report.ts';
import type { Change } from '../../tree/draft.ts';
import { describeChange } from '../../upstream/locking.ts';
import { withAccepted, withExceptions } from '../diff/exceptions.ts';
import { roleOf } from '../diff/instances.ts';
import { openFleets } from '../diff/pairs.ts';
import { pruneFileChange } from '../diff/prune.ts';
import { failsGate, settingsFor } from '../diff/report-options.ts';
import { reportTarget } from '../diff/targets.ts';
import { isFragmentOf, readsAny, relockedBetween } from '../diff/touched.ts';
import { versionMoves, versionsOf } from '../diff/versions.ts';
import { exceptionsToCommit } from './exceptions-to-commit.ts';
import { guardPaths, movesIn, relocations } from './guards.ts';
import type { Plan } from './plan.ts';
import { gapsIn } from './proof-gaps.ts';
import { prove, type Claim, type Unproven } from './proof.ts';
import { prune, writeLock } from './prune.ts';
import { requireAcceptance, stillUnbuilt, type BuildChecks } from './refusals.ts';
import type { PlanResult } from './result.ts';
import { requireNoBystanders } from './shared-versions.ts';

/** What to start from in place of the files on disk, where the plan replaces workarounds. */
export interface Baselines {
  /** The files without any of the workarounds. */
  proof: View;
  /** The files without the workarounds that did not build, and so never reached a cluster. */
  report: View;
}

interface ConcludeOptions {
  baselines?: Baselines | undefined;
  builds?: BuildChecks;
  /** Set when the user chose the version, so a downgrade needs no --accept. */
  allowDowngrade?: boolean;
  /** Prunes every unused lock entry and vendored copy, not only those that this plan stopped using. */
  pruneAll?: boolean;
  rewriteLock?: boolean;
  /** Set when the plan restructures kustomizations, even if it creates no file. */
  needsProof?: boolean;
}

/** The targets whose files or locked content differ. */
function touchedBy(plan: Plan, changes: readonly Change[]): Target[] {
  const { before, view } = plan;
  const changed = new Set(changes.map(({ path }) => path));
  const relocked = relockedBetween(before, view);
  const candidates = uniqueBy([...plan.named.values(), ...allTargets(before)], ({ path }) => path);
  const withNewContent = new Set(candidates.filter((target) => relocked(target).length > 0));
  plan.expectChange([...withNewContent].map(({ path }) => path));
  return candidates.filter(
    (target) => withNewContent.has(target) || readsAny(before, target, (file) => changed.has(file)),
  );
}

/** The original files with each version replaced in place. A pinned target must render the same as this. */
async function substituted({ view, fetcher, risks, reached }: Plan, before: View, path: string): Promise<View> {
  const context = { view: draftOf({ ...before, lock: view.lock }), fetcher, risks };
  for (const { target, move } of reached.get(path) ?? []) {
    // Compare against the upstream URL, except when the copy was promoted: upstream may have changed since.
    if (target.format === kustomize) {
      await substituteKustomization(context, { ...move, vendor: move.isCarried ?? false });
    }
  }
  return context.view;
}

async function claimsOf(plan: Plan, touched: readonly Target[], baseline = plan.before): Promise<Claim[]> {
  // An Application or Flux file that a split moves is proven through the kustomizations that list it.
  const moved = new Set(movesIn(plan.view.tree.changes()).map(({ origin }) => origin));
  const claims = touched
    .filter(({ path }) => !moved.has(path))
    .map(async (target): Promise<Claim[]> => {
      const moves = plan.reached.get(target.path);
      if (!moves) return plan.parts.has(target.path) ? [] : [{ target, expected: plan.before, isPinned: false }];
      const isPinned = target.format === kustomize && moves.some((one) => one.target.path === target.path);
      return isPinned ? [{ target, expected: await substituted(plan, baseline, target.path), isPinned }] : [];
    });
  return (await Promise.all(claims)).flat();
}

function judgeUnproven({ risks }: Plan, unproven: readonly Unproven[], changes: readonly Change[]): Finding[] {
  const [first] = unproven;
  if (!first) return [];
  const message = `The render of ${truncate(unproven.map(({ name }) => name))} could not be compared: ${first.reason}`;
  const moved = relocations(changes).map(({ origin = '' }) => origin);
  if (moved.length > 0) {
    risks.require('unproven', `The split moves ${truncate(moved)}. ${message}`, {
      otherwise: 'Make it build with kustomize',
    });
  }
  return [{ rule: 'unproven', severity: 'warning', message, remedy: 'Compare your own build before and after.' }];
}

/** The old side of a report is what upstream holds now, which may not be what was reviewed and locked. */
async function movedSinceLocked({ before, view, fetcher }: Plan, target: Target): Promise<Finding[]> {
  const kept = new Set(read(view, target).references.map(({ remote }) => remote.text));
  const left = read(before, target).references.filter(({ remote, vendored }) => !vendored && !kept.has(remote.text));
  const findings = left.map(async ({ remote }): Promise<Finding[]> => {
    const locked = before.lock.isFloating(remote) ? undefined : before.lock.get(remote)?.content;
    // Where the old version cannot be fetched, the report says so already.
    const now = locked && (await fetcher.current(remote).catch(asFailure));
    if (!locked || !now || now instanceof Failure || now.id === locked) return [];
    const remedy =
      'This report starts from the new content. A cluster that has not synced since may hold other objects.';
    return [{ rule: 'upstream-changed', severity: 'warning', message: describeChange(remote, locked, now.id), remedy }];
  });
  return (await Promise.all(findings)).flat();
}

async function reportOn(
  plan: Plan,
  target: Target,
  isTouched: boolean,
  { baselines, builds }: ConcludeOptions,
): Promise<Report> {
  const { view, fetcher, findings, options } = plan;
  const before = baselines?.report ?? plan.before;
  const settings = settingsFor(options, view.config);
  const isVendored = ({ rule, severity }: Finding): boolean =>
    rule === 'needs-token' && severity === 'warning' && read(view, target).references.every(({ vendored }) => vendored);
  const moved = await movedSinceLocked(plan, target);
  const unbuilt = builds?.paths.has(target.path) ? await stillUnbuilt(plan, target, builds, isTouched) : [];
  const noted = uniqueBy([...(findings.get(target.path) ?? []), ...moved, ...unbuilt], (finding) =>
    JSON.stringify(finding),
  ).filter((finding) => !isVendored(finding));
  if (isTouched) return reportTarget({ before, after: view, fetcher }, target, settings, noted);
  const versions = await versionMoves(versionsOf(before, target), versionsOf(view, target));
  const report = buildReport(target.path, { before: [], after: [], versions }, settings, noted);
  return { ...report, isRendered: exists(before, target) };
}

/** Completes the draft, proves that other targets render as before, and builds the reports. Writes nothing. */
export async function conclude(plan: Plan, how: ConcludeOptions = {}): Promise<PlanResult> {
  const { allowDowngrade = false, pruneAll, rewriteLock, needsProof, baselines } = how;
  const { project, before, view, options } = plan;
  requireNoBystanders(plan);
  // In a sparse checkout, the missing files may use any lock entry or vendored copy.
  if (!project.tree.isSparse()) prune(plan, pruneAll ? undefined : before);
  writeLock(plan, rewriteLock ? undefined : before);
  const changes = view.tree.changes();
  const touched = touchedBy(plan, changes);
  const byPath = new Map(touched.map((target) => [target.path, target]));
  const reported = uniqueBy(
    [...plan.named.values(), ...touched.filter(({ path }) => plan.reached.has(path))],
    ({ path }) => path,
  );

  const [mentions, claims] = await Promise.all([guardPaths(plan, changes), claimsOf(plan, touched, baselines?.proof)]);
  const [allReports, proof] = await Promise.all([
    Promise.all(reported.map((target) => reportOn(plan, target, byPath.has(target.path), how))),
    prove(claims, view, plan.fetcher),
  ]);
  const { gaps, unproven: movedPlugins } = await gapsIn(
    { before, after: view, fetcher: plan.fetcher },
    claims,
    proof.inferred,
  );
  const untested = uniqueBy([...proof.untested, ...movedPlugins], ({ name }) => name);

  const isFragment = (path: string): boolean =>
    [byPath.get(path)].some((target) => target && !plan.named.has(path) && isFragmentOf(before, target, touched));
  const isBroken = (path: string): boolean =>
    allReports.some((report) => report.path === path && hasRule(report, 'build-broken'));
  const unproven = untested.filter(({ path }) => !isBroken(path) && !isFragment(path));
  const untestedNames = new Set([...untested.map(({ path }) => path), ...gaps.flatMap(({ targets }) => targets)]);
  const fleets =
    reported.length > plan.named.size ? await openFleets({ before, after: view, fetcher: plan.fetcher }) : undefined;
  const isNeverApplied = (target: Target | undefined): boolean =>
    Boolean(fleets && target && !plan.named.has(target.path) && roleOf(fleets, target) === 'fragment');
  const reports = allReports
    .filter(
      (report) => !(hasRule(report, 'unproven') && isFragment(report.path)) && !isNeverApplied(byPath.get(report.path)),
    )
    .map((report) => withExceptions(report, { config: view.config, accept: options.accept }));
  // A plan that creates files, as a split or vendoring does, always needs a proof.
  const isRestructuring = needsProof
    ? changes.length > 0
    : changes.some(({ before, path }) => !before && path.includes('/'));
  const notes = [...plan.notes, ...mentions, ...judgeUnproven(plan, isRestructuring ? unproven : [], changes), ...gaps];
  const refusal = attempt(() => requireAcceptance(plan, reports, allowDowngrade));
  return {
    changes: [
      ...changes,
      ...(await pruneFileChange(project, reports, options, { before, after: view, fetcher: plan.fetcher })),
    ],
    reports,
    notes: notes.map((note) => withAccepted(note, options.accept)),
    toCommit: { exceptions: exceptionsToCommit(reports, new Date()), hasOthers: view.config.exceptions.length > 0 },
    vendored: [...before.lock.vendored(), ...view.lock.vendored()],
    refusal: refusal ? { message: refusal.message, place: refusal.place, remedy: refusal.remedy } : undefined,
    isGated: failsGate(reports, options),
    unchanged: claims.flatMap(({ isPinned, target }) =>
      isPinned || untestedNames.has(target.path) ? [] : [target.path],
    ),
  };
}
