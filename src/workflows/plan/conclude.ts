import { truncate, uniqueBy } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { withAccepted, withExceptions } from '../../compare/exceptions.ts';
import { failsGate, settingsFor } from '../../compare/options.ts';
import { reportStates, subjectOf, type Subject } from '../../compare/reports.ts';
import { relockedBetween, versionsOf } from '../../compare/versions.ts';
import { allTargets, readsAny } from '../../formats/targets.ts';
import { discoverBoth } from '../../graph/graph.ts';
import { isPartOfAnother, roleOf } from '../../graph/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { exists, read, type States, type Target } from '../../model/format.ts';
import { draftOf, type View } from '../../project/project.ts';
import { hasRule, type Report } from '../../report/report.ts';
import type { Change } from '../../tree/draft.ts';
import { describeChange } from '../../upstream/locking.ts';
import { pruneFileChange } from '../diff/prune-file.ts';
import { guardPaths, movesIn, relocations, requireNoBystanders } from './guards.ts';
import { editedSinceCommit } from './hand-edits.ts';
import type { Plan } from './plan.ts';
import { gapsIn, prove, type Claim, type Unproven } from './proof.ts';
import { prune, writeLock } from './prune.ts';
import { pathHint, requireAcceptance, stillUnbuilt, type BuildChecks } from './refusals.ts';
import { exceptionsToCommit, type PlanResult } from './result.ts';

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
  /** Set where uncommitted values and patches may be meant for the new version, so that reports start from the last commit. */
  isUpgrade?: boolean;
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

/** The original files with each version replaced and each fix made in place. A pinned target must render the same as this. */
async function substituted({ view, fetcher, risks, reached, fixes }: Plan, before: View, path: string): Promise<View> {
  const context = { view: draftOf({ ...before, lock: view.lock }), fetcher, risks };
  for (const { target, move } of reached.get(path) ?? []) {
    // Compare against the upstream URL, except when the copy was promoted: upstream may have changed since.
    await target.format.layering?.substitute(context, { ...move, vendor: move.isCarried ?? false });
  }
  for (const { file, edit, onlyFor } of fixes) {
    // An overlay's own settings reach only it and what builds on it.
    if (onlyFor && onlyFor !== path && !reached.get(path)?.some(({ target }) => target.path === onlyFor)) continue;
    const edited = edit(context.view.tree.read(file)?.toString() ?? '');
    if (edited) context.view.tree.write(file, edited);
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
      const isPinned = target.format.layering && moves.some((move) => move.target.path === target.path);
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
    // The report already says so if the old version cannot be fetched.
    const now = locked && (await fetcher.current(remote).catch(asFailure));
    if (!locked || !now || now instanceof Failure || now.id === locked) return [];
    const remedy =
      'This report starts from the new content. A cluster that has not synced since may hold other objects.';
    return [{ rule: 'upstream-changed', severity: 'warning', message: describeChange(remote, locked, now.id), remedy }];
  });
  return (await Promise.all(findings)).flat();
}

async function notedOn(
  plan: Plan,
  target: Target,
  isTouched: boolean,
  builds: BuildChecks | undefined,
): Promise<Finding[]> {
  const isVendored = ({ rule, severity }: Finding): boolean =>
    rule === 'needs-token' &&
    severity === 'warning' &&
    read(plan.view, target).references.every(({ vendored }) => vendored);
  const moved = await movedSinceLocked(plan, target);
  const unbuilt = builds?.paths.has(target.path) ? await stillUnbuilt(plan, target, builds, isTouched) : [];
  return [...(plan.findings.get(target.path) ?? []), ...moved, ...unbuilt].filter((finding) => !isVendored(finding));
}

/** Reports on the named targets, and on the others that the plan is meant to change. */
async function reportOn(
  plan: Plan,
  touched: ReadonlyMap<string, Target>,
  { baselines, builds, isUpgrade }: ConcludeOptions,
): Promise<Report[]> {
  const { view, fetcher, named, reached } = plan;
  const states = { before: baselines?.report ?? plan.before, after: view, fetcher };
  const others = [...touched.values()].filter(({ path }) => reached.has(path) && !named.has(path));
  const graphs = others.length > 0 ? Object.values(await discoverBoth(states)) : [];
  const targets = [...named.values(), ...others.filter((target) => roleOf(graphs, target) !== 'fragment')];
  const options = { isStandalone: !targets.some(({ path }) => touched.has(path)) };
  const reportSince = async (before: View, some: readonly Target[]): Promise<Report[]> => {
    const sides = { ...states, before };
    const subjects = some.map(async (target): Promise<Subject> => {
      const { path } = target;
      const [noted, subject] = await Promise.all([
        notedOn(plan, target, touched.has(path), builds),
        touched.has(path) ? subjectOf(sides, target) : untouchedSubject(sides, target),
      ]);
      return { ...subject, noted, isNamed: named.has(path) };
    });
    return reportStates(sides, await Promise.all(subjects), settingsFor(plan.options, view.config), options);
  };
  const moving = isUpgrade && !baselines ? targets.filter(({ path }) => touched.has(path)) : [];
  const deployed = await editedSinceCommit(plan, moving);
  const onDisk = targets.filter((target) => !deployed?.targets.includes(target));
  const reports = [
    ...(deployed ? await reportSince(deployed.view, deployed.targets) : []),
    ...(deployed && onDisk.length === 0 ? [] : await reportSince(states.before, onDisk)),
  ];
  const isNew = (path: string): boolean =>
    [named.get(path)].some((target) => target && !touched.has(path) && !exists(states.before, target));
  return reports.map((report) => (isNew(report.path) ? { ...report, isRendered: false } : report));
}

/** A target whose files the plan leaves alone is not rendered. */
function untouchedSubject({ before, after }: States, target: Target): Subject {
  const versions = { before: versionsOf(before, target), after: versionsOf(after, target) };
  return { path: target.path, instances: { before: [], after: [] }, versions };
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

  const [mentions, claims] = await Promise.all([guardPaths(plan, changes), claimsOf(plan, touched, baselines?.proof)]);
  const [allReports, proof] = await Promise.all([reportOn(plan, byPath, how), prove(claims, view, plan.fetcher)]);
  const { gaps, unproven: movedPlugins } = await gapsIn(
    { before, after: view, fetcher: plan.fetcher },
    claims,
    proof.inferred,
  );
  const untested = uniqueBy([...proof.untested, ...movedPlugins], ({ name }) => name);

  const isFragment = (path: string): boolean =>
    [byPath.get(path)].some((target) => target && !plan.named.has(path) && isPartOfAnother(before, target, touched));
  const isBroken = (path: string): boolean =>
    allReports.some((report) => report.path === path && hasRule(report, 'build-broken'));
  const unproven = untested.filter(({ path }) => !isBroken(path) && !isFragment(path));
  const untestedNames = new Set([...untested.map(({ path }) => path), ...gaps.flatMap(({ targets }) => targets)]);
  const reports = allReports
    .filter((report) => !(hasRule(report, 'unproven') && isFragment(report.path)))
    .map((report) => withExceptions(report, { config: view.config, accept: options.accept }));
  // A plan that creates files, as a split or vendoring does, always needs a proof.
  const isRestructuring = needsProof
    ? changes.length > 0
    : changes.some(({ before, path }) => !before && path.includes('/'));
  const notes = [...plan.notes, ...mentions, ...judgeUnproven(plan, isRestructuring ? unproven : [], changes), ...gaps];
  const refusal = attempt(() => requireAcceptance(plan, reports, allowDowngrade));
  const remedy = refusal ? [refusal.remedy, ...(await pathHint(plan, reports))].join('\n') : undefined;
  return {
    changes: [
      ...changes,
      ...(await pruneFileChange(project, reports, options, { before, after: view, fetcher: plan.fetcher })),
    ],
    reports,
    notes: notes.map((note) => withAccepted(note, options.accept)),
    toCommit: {
      exceptions: exceptionsToCommit(reports, new Date(), options.failOn),
      hasOthers: view.config.exceptions.length > 0,
    },
    vendored: [...before.lock.vendored(), ...view.lock.vendored()],
    refusal: refusal ? { message: refusal.message, place: refusal.place, remedy } : undefined,
    isGated: failsGate(reports, options),
    unchanged: claims.flatMap(({ isPinned, target }) =>
      isPinned || untestedNames.has(target.path) ? [] : [target.path],
    ),
  };
}
