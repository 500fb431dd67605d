import { unique, uniqueBy } from '../../base/collections.ts';
import { attempt, Failure, withLocation } from '../../base/failure.ts';
import { relockedBetween } from '../../compare/versions.ts';
import { bundleUpstream } from '../../engines/kustomize/build/bundle.ts';
import { pullDirectory } from '../../engines/kustomize/read/charts.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { fixKustomizations } from '../../formats/kustomize/fix.ts';
import { mergeOverlayCopies } from '../../formats/kustomize/split/carry-over.ts';
import { strandedFindings } from '../../formats/kustomize/split/divergence.ts';
import { skippedFindings } from '../../formats/skipped.ts';
import { allTargets, readsAny, requireReadable, targetsReached } from '../../formats/targets.ts';
import type { Reference, Target } from '../../model/format.ts';
import { readConfig } from '../../project/config.ts';
import { Lock, LOCK_FILE, lockKey, parseLockKey, readLock, readLockSides } from '../../project/lock.ts';
import { Project, requireOneProject, type View } from '../../project/project.ts';
import { tryGit } from '../../system/git.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { basename, dirname, isWithin, join, leavesTree } from '../../tree/paths.ts';
import { isLocked, lockCurrent } from '../../upstream/locking.ts';
import { copiesOf, vendorInto } from '../../upstream/vendor.ts';
import { conclude } from '../plan/conclude.ts';
import { committedView, findHandEdits, withHandEdits } from '../plan/hand-edits.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';
import { admit } from '../plan/uses.ts';

// Finds the vendored copies that `sync` must bring back, where the files no longer say that there was one.

/** The names of the copies that a kustomization lists, and that neither the tree nor the lock has. */
function lostNames(view: View): string[] {
  const known = new Set(view.lock.vendored().map(({ name }) => name));
  const names = graphOf(view)
    .all()
    .flatMap(({ entries }) => entries)
    .flatMap(({ text, local }) => (local ? [] : (/(?:^|\/)vendor\/([^/]+\/[^/]+)(?:\/[^/]*)?$/.exec(text)?.[1] ?? [])));
  return unique(names).filter((name) => !known.has(name));
}

/** The newest committed lock that records this copy. */
async function lockWith({ root }: Project, name: string): Promise<Lock | undefined> {
  const log = await tryGit(['log', '--full-history', '--format=%H', `-S${name}`, 'HEAD', '--', LOCK_FILE], {
    cwd: root,
  });
  // Each of these commits added or removed the copy.
  const commits = (log.stdout.toString().match(/^[\da-f]{40,}$/gm) ?? []).flatMap((commit) => [commit, `${commit}^`]);
  for (const commit of ['MERGE_HEAD', ...commits]) {
    const { stdout } = await tryGit(['cat-file', 'blob', `${commit}:./${LOCK_FILE}`], { cwd: root });
    const lock = attempt(() => readLock(new MemoryTree(new Map([[LOCK_FILE, stdout]]))));
    if (!(lock instanceof Failure) && lock.vendored().some((vendored) => vendored.name === name)) return lock;
  }
  return undefined;
}

/**
 * One branch may remove a copy while another starts to use it, and git merges the two without a conflict.
 * This puts the entries of such copies back into the lock, and returns whether there were any.
 */
async function restoreLostEntries(project: Project, view: View): Promise<boolean> {
  const { lock } = view;
  const text = lock.toText();
  for (const name of project.checkout ? lostNames(view) : []) {
    const old = await lockWith(project, name);
    for (const [key, entry] of old?.entries ?? []) {
      if (entry.vendored?.name !== name || (lock.entries.get(key) ?? entry).content !== entry.content) continue;
      lock.entries.set(key, entry);
      for (const inner of old?.chainsBelow(parseLockKey(key)).flat() ?? []) {
        const locked = lock.get(inner) ?? old?.get(inner);
        if (locked) lock.set(inner, locked);
      }
    }
  }
  return lock.toText() !== text;
}

/**
 * The charts that were vendored until someone edited their version or deleted their copy, each with the directory
 * that it belongs in. `locked` is the lock as the command found it.
 */
function chartsToVendor(view: View, locked: Lock): { reference: Reference; dir: string }[] {
  const charts = graphOf(view)
    .all()
    .flatMap(({ dir, entries }) =>
      entries.flatMap((entry) => {
        const { chartHome, reference, local } = entry;
        if (!chartHome || reference?.remote.kind !== 'chart' || !reference.remote.version) return [];
        return [{ reference, local, dir: join(dir, pullDirectory(entry, reference.remote)) }];
      }),
    );
  const used = new Set(charts.map(({ reference }) => reference.vendored));
  return charts.filter(({ reference: { remote, vendored }, local, dir }) => {
    if (vendored || local || leavesTree(dir) || view.lock.isFloating(remote)) return false;
    const own = locked.get(remote);
    if (own?.vendored && copiesOf(view.tree, own.vendored).length === 0) return true;
    const siblings = locked.releasesOf(remote.upstream).flatMap((version) => {
      const copy = locked.entries.get(lockKey({ upstream: remote.upstream, version, path: remote.path }))?.vendored;
      return copy ? copiesOf(view.tree, copy).filter((other) => dirname(other) === dirname(dir)) : [];
    });
    // `pin --no-vendor` locks the version that it moves to, and a bot does not.
    return siblings.some((other) => !own || !used.has(other));
  });
}

/** Merges both sides of a git conflict in the lock. `disputed` lists the entries whose content differs. */
function mergeLocks(sides: readonly Lock[]): { lock: Lock; disputed: Set<string> } {
  const lock = new Lock();
  const disputed = new Set<string>();
  for (const [key, entry] of sides.flatMap((side) => [...side.entries])) {
    const ours = lock.entries.get(key);
    if (ours && ours.content !== entry.content) disputed.add(key);
    lock.entries.set(key, { ...entry, ...ours });
  }
  return { lock, disputed };
}

/** The references of the targets that `path` reaches, without those of addons that are left out. */
function referencesOf({ view, options }: Plan, path: string): Reference[] {
  const all = new Set(targetsReached(view, path).flatMap((target) => requireReadable(view, target)));
  return [...all].filter(({ remote }) => remote.kind !== 'unsupported' && admit(options.subset, remote));
}

/** The merged lock can be written only once every conflict is settled, so all targets are searched. */
function disputedReferences({ view }: Plan, disputed: ReadonlySet<string>): Reference[] {
  const all = disputed.size > 0 ? allTargets(view).flatMap((target) => requireReadable(view, target)) : [];
  return all.filter(({ remote }) => disputed.has(lockKey(remote)));
}

async function lockAll(plan: Plan, path: string, disputed: ReadonlySet<string>): Promise<void> {
  const { lock } = plan.view;
  const wanted = [...referencesOf(plan, path), ...disputedReferences(plan, disputed)].filter(({ remote, vendored }) => {
    // A branch is not locked to any content, and a vendored copy of a branch is deliberately left as it is.
    if (lock.isFloating(remote) && (vendored ? lock.get(remote) : !lock.get(remote) && !/\d/.test(remote.ref ?? ''))) {
      return false;
    }
    return !isLocked(lock, remote) || disputed.has(lockKey(remote)) || plan.risks.allows('upstream-changed');
  });
  const distinct = uniqueBy(wanted, ({ remote }) => lockKey(remote));
  for (const { remote } of distinct.filter((reference) => disputed.has(lockKey(reference.remote)))) {
    plan.risks.require('upstream-changed', `The two sides of the merge lock different content for ${remote.url}.`, {
      otherwise: 'Find out why',
    });
  }
  await Promise.all(
    distinct.map((reference) =>
      withLocation(reference, lockCurrent(plan, reference, { remote: reference.remote, release: undefined })),
    ),
  );
}

/** Lets the targets that read a repaired file render differently. */
function expectReaders(plan: Plan, repaired: readonly string[]): void {
  const { view } = plan;
  const isRepaired = (file: string): boolean => repaired.some((dir) => isWithin(file, dir));
  const readers = repaired.length > 0 ? allTargets(view).filter((target) => readsAny(view, target, isRepaired)) : [];
  plan.expectChange(readers.map(({ path }) => path));
}

async function restoreVendored(plan: Plan, path: string): Promise<void> {
  const { view } = plan;
  const restored: string[] = [];
  const reached = new Set(referencesOf(plan, path));
  for (const { reference, dir } of chartsToVendor(view, plan.before.lock)) {
    if (!reached.has(reference)) continue;
    await withLocation(reference, vendorInto(plan, bundleUpstream, reference.remote, dir, basename(dir)));
    restored.push(dir);
  }
  for (const reference of uniqueBy(referencesOf(plan, path), ({ vendored }) => vendored)) {
    const { vendored: dir, remote } = reference;
    if (!dir) continue;
    const { revision } = view.tree;
    const name =
      view.lock.get(remote)?.vendored?.name ?? /(?:^|\/)vendor\/([^/]+\/[^/]+)$/.exec(dir)?.[1] ?? basename(dir);
    await withLocation(reference, vendorInto(plan, bundleUpstream, remote, dir, name));
    if (view.tree.revision !== revision) restored.push(dir);
  }
  expectReaders(plan, restored);
}

async function lastCommits(plan: Plan): Promise<View[]> {
  const views = await Promise.all(['HEAD', 'HEAD~1'].map((ref) => committedView(plan, ref)));
  return views.filter((view) => view !== undefined);
}

/** Warns that content replaced by --accept was not compared: both sides of a report fetch what upstream holds now. */
function noteRelocked(plan: Plan, targets: readonly Target[]): void {
  const relocked = relockedBetween(plan.before, plan.view);
  for (const target of targets) {
    for (const finding of relocked(target)) {
      const message = `${finding.message} The new content was not compared with the old.`;
      plan.note(target.path, { ...finding, rule: 'unproven', message });
    }
  }
}

/** Image tags are repaired by the versions that were locked before, so an addon that is absent there keeps its tags. */
function lockedBefore({ before, options, outOfScope }: Plan): View {
  const entries = [...before.lock.entries].filter(
    ([key]) => !outOfScope.has(upstreamOf(key)) && !options.subset?.leavesOut(upstreamOf(key)),
  );
  return { ...before, lock: new Lock(entries) };
}

function upstreamOf(key: string): string {
  return parseLockKey(key).upstream;
}

/** A path covers what lies below it, and the bases that its targets build on, with the copies that are vendored there. */
function coverageOf(view: View, path: string, targets: readonly Target[]): (dir: string) => boolean {
  const bases = new Set(targets.flatMap((target) => target.format.layering?.baseDirectories(view, target.path) ?? []));
  const holderOf = (dir: string): string => dir.replace(/(?:^|\/)(?:vendor\/[^/]+|charts)\/[^/]+$/, '');
  return (dir) => isWithin(dir, path) || bases.has(dir) || bases.has(holderOf(dir) || '.');
}

export async function planSync(
  project: Project,
  [argument]: readonly string[],
  options: PlanOptions,
): Promise<PlanResult> {
  const path = argument === undefined ? '.' : project.pathOf(argument);
  const { tree } = project;
  const config = readConfig(tree);
  const sides = readLockSides(tree);
  const { lock, disputed } = mergeLocks(sides);
  const hasLostEntries = await restoreLostEntries(project, { tree, config, lock });
  const plan = await Plan.open(project, options, { tree, config, lock });
  requireOneProject(plan.view, path);
  mergeOverlayCopies(plan.view.tree, (file) => isWithin(file, path));
  const targets = targetsReached(plan.view, path);
  plan.notes.push(...skippedFindings(plan.view, targets));
  const used = new Set(referencesOf(plan, path).map(({ remote }) => remote.upstream));
  if (path !== '.') {
    for (const upstream of [...lock.entries.keys()].map(upstreamOf)) {
      if (!used.has(upstream)) plan.outOfScope.add(upstream);
    }
    plan.covers = coverageOf(plan.view, path, targets);
  }
  // Chart.lock decides which version a range stands for, so it is repaired before that version is locked.
  for (const target of targets) {
    const { revision } = plan.view.tree;
    await target.format.repair(plan, target.path, (remote) => admit(options.subset, remote));
    if (plan.view.tree.revision !== revision) plan.expectChange([target.path]);
  }
  expectReaders(
    plan,
    plan.view.tree.changes().map((change) => change.path),
  );
  await lockAll(plan, path, disputed);
  await restoreVendored(plan, path);
  const history = { before: lockedBefore(plan), committed: await lastCommits(plan) };
  const fixes = await fixKustomizations(plan, history, plan.covers);
  plan.expectChange(fixes.changed);
  plan.notes.push(...fixes.findings);
  // Fixing an overlay copy can add a reference.
  await lockAll(plan, path, new Set());
  plan.notes.push(...strandedFindings(plan.view, targets));
  const edits = await findHandEdits(plan, targets);
  noteRelocked(plan, targets);
  const rewriteLock = sides.length > 1 || hasLostEntries;
  return withHandEdits(plan, edits, await conclude(plan, { allowDowngrade: true, pruneAll: true, rewriteLock }));
}
