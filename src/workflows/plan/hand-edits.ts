// A version that a person or a bot has edited is on disk before the command starts, so a plan's own reports miss it.
import { isDeepStrictEqual } from 'node:util';
import { unique } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { withExceptions } from '../../compare/exceptions.ts';
import { failsGate, settingsFor } from '../../compare/options.ts';
import { versionsOf } from '../../compare/versions.ts';
import { allTargets, loadParsers } from '../../formats/targets.ts';
import { discoverBoth } from '../../graph/graph.ts';
import { haveSameFiles } from '../../graph/pairing.ts';
import { renderTarget, roleOf } from '../../graph/targets.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { read, type Reference, type Target } from '../../model/format.ts';
import { LOCK_FILE, lockKey, parseLockKey, readLock } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { pathsOfReport, type Report } from '../../report/report.ts';
import { tryGit } from '../../system/git.ts';
import { TreeAtRef } from '../../tree/tree-at-ref.ts';
import { reportChanges } from '../diff/gate.ts';
import type { Plan } from './plan.ts';
import type { PlanResult } from './result.ts';

/** The project at a commit. Undefined if there is no such commit, or its lock cannot be read. */
export async function committedView({ project, before }: Plan, ref: string): Promise<View | undefined> {
  const tree = project.checkout && (await TreeAtRef.open(project.checkout, project.tree, ref).catch(asFailure));
  if (!(tree instanceof TreeAtRef)) return undefined;
  const lock = attempt(() => readLock(tree));
  return lock instanceof Failure ? undefined : loadParsers({ tree, config: before.config, lock });
}

/** The commits that may be from before an edit, newest first. With no lock yet, what is committed is taken as deployed. */
async function* earlierRefs({ project, before }: Plan): AsyncGenerator<string> {
  yield 'HEAD';
  if (before.lock.entries.size === 0) return;
  yield 'HEAD~1';
  const { stdout } = await tryGit(['log', '-1', '--format=%H', 'HEAD', '--', LOCK_FILE], { cwd: project.root });
  if (stdout.length > 0) yield stdout.toString().trim();
}

function keysOf(view: View, target: Target): Set<string> {
  return new Set(versionsOf(view, target).map(({ remote }) => lockKey(remote)));
}

/**
 * The targets whose files have uncommitted edits that leave their versions alone, with the project as last committed.
 * That is what is deployed: the edits may suit only the new version, and hide what it takes away.
 */
export async function editedSinceCommit(plan: Plan, targets: readonly Target[]) {
  const { before, fetcher } = plan;
  const view = targets.length > 0 ? await committedView(plan, 'HEAD') : undefined;
  if (!view) return undefined;
  const isEdited = async (target: Target): Promise<boolean> => {
    const differs = attempt(
      () =>
        isDeepStrictEqual(keysOf(view, target), keysOf(before, target)) &&
        !haveSameFiles([view, before], read(view, target).inputs(), read(before, target).inputs()),
    );
    // A state that fails to render cannot have been deployed.
    return differs === true && !((await renderTarget(view, target, fetcher).catch(asFailure)) instanceof Failure);
  };
  const edited = await Promise.all(targets.map(isEdited));
  return edited.includes(true) ? { view, targets: targets.filter((_, index) => edited[index]) } : undefined;
}

/** The upstreams of which the lock still has a version that nothing uses, which is the trace of an edit. */
function upstreamsLeft({ before }: Plan): Set<string> {
  const remotes = unique(allTargets(before).flatMap((target) => read(before, target).references)).map(
    ({ remote }) => remote,
  );
  const used = new Set(remotes.flatMap((remote) => [remote, ...before.lock.chainsBelow(remote).flat()]).map(lockKey));
  const unused = [...before.lock.entries.keys()].filter((key) => !used.has(key));
  return new Set(unused.map((key) => parseLockKey(key).upstream));
}

/** The fixed references that the command found, and leaves in place. */
function keptReferences({ before, view, options }: Plan, target: Target): Reference[] {
  const found = keysOf(before, target);
  return read(view, target).references.filter(
    ({ remote }) =>
      found.has(lockKey(remote)) &&
      remote.kind !== 'unsupported' &&
      !view.lock.isFloating(remote) &&
      !options.subset?.leavesOut(remote.upstream),
  );
}

/** The edited targets, by the last commit that they differed in. */
export type HandEdits = Map<View, Target[]>;

function notCompared(reference: Reference): Finding {
  const { addon, version } = reference.remote;
  const message = `${addon} ${version} replaces another version in the lock. No commit from before that edit is at hand, so the two were not compared.`;
  const remedy = 'Fetch the history, then run `addonpin diff --base REF`.';
  return { rule: 'unproven', severity: 'warning', message, remedy, ...placeOf(reference) };
}

/** Finds the targets whose versions were edited, and checks each version that they arrived at against the lock. */
export async function findHandEdits(plan: Plan, targets: readonly Target[]): Promise<HandEdits> {
  const { before } = plan;
  const left = upstreamsLeft(plan);
  const isNew = ({ remote }: Reference): boolean => !before.lock.get(remote);
  const hasTrace = (reference: Reference): boolean => isNew(reference) || left.has(reference.remote.upstream);
  const pending = new Map(targets.map((target) => [target, keptReferences(plan, target)]));
  const edits: HandEdits = new Map();
  for await (const ref of earlierRefs(plan)) {
    const earlier = pending.size > 0 ? await committedView(plan, ref) : undefined;
    if (!earlier) continue;
    // An edit to a version that another target has locked leaves no trace in the lock, but shows against HEAD.
    const mayBeEdited = (reference: Reference): boolean =>
      hasTrace(reference) || (ref === 'HEAD' && earlier.lock.get(reference.remote) !== undefined);
    const edited: Target[] = [];
    for (const [target, references] of pending) {
      const known = keysOf(earlier, target);
      const arrived = references.filter((reference) => mayBeEdited(reference) && !known.has(lockKey(reference.remote)));
      if (arrived.length > 0 || !references.some(hasTrace)) pending.delete(target);
      if (arrived.length > 0) edited.push(target);
      await plan.lockAsWritten(target, arrived);
    }
    if (edited.length > 0) edits.set(earlier, edited);
  }
  const unseen = unique([...pending.values()].flat()).filter(
    (reference) => isNew(reference) && left.has(reference.remote.upstream),
  );
  plan.notes.push(...unseen.map(notCompared));
  return edits;
}

async function reportSince({ view, fetcher, options }: Plan, before: View, targets: Target[]): Promise<Report[]> {
  const states = { before, after: view, fetcher };
  const graphs = Object.values(await discoverBoth(states));
  const paths = targets.flatMap((target) => (roleOf(graphs, target) === 'fragment' ? [] : [target.path]));
  const reports = paths.length > 0 ? await reportChanges(states, [], paths, settingsFor(options, view.config)) : [];
  return reports.map((report) => withExceptions(report, { config: view.config, accept: options.accept }));
}

/** Reports on each edited target as the gate will. The edit is already made, so only --fail-on refuses to lock it. */
export async function withHandEdits(plan: Plan, edits: HandEdits, result: PlanResult): Promise<PlanResult> {
  if (result.refusal) return result;
  const since = await Promise.all([...edits].map(([before, targets]) => reportSince(plan, before, targets)));
  const edited = new Set(since.flat().flatMap(pathsOfReport));
  const reports = [...result.reports.filter(({ path }) => !edited.has(path)), ...since.flat()];
  const unchanged = result.unchanged.filter((path) => !edited.has(path));
  return { ...result, reports, unchanged, isGated: result.isGated || failsGate(reports, plan.options) };
}
