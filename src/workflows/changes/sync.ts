import { uniqueBy } from '../../base/collections.ts';
import { asFailure, withLocation } from '../../base/failure.ts';
import { bundleUpstream } from '../../engines/kustomize/build/bundle.ts';
import { fixKustomizations } from '../../formats/kustomize/fix.ts';
import { allTargets, requireReadable } from '../../formats/targets.ts';
import type { Reference } from '../../model/format.ts';
import { readConfig } from '../../project/config.ts';
import { Lock, lockKey, readLockSides } from '../../project/lock.ts';
import { Project, requireOneProject, type View } from '../../project/project.ts';
import { basename, isWithin } from '../../tree/paths.ts';
import { TreeAtRef } from '../../tree/tree-at-ref.ts';
import { isLocked, lockCurrent } from '../../upstream/locking.ts';
import { vendorInto } from '../../upstream/vendor.ts';
import { readsAny } from '../diff/touched.ts';
import { conclude } from '../plan/conclude.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';
import { chartsToVendor, restoreLostEntries } from './lost-copies.ts';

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

function referencesOf({ view }: Plan): Reference[] {
  const all = new Set(allTargets(view).flatMap((target) => requireReadable(view, target)));
  return [...all].filter(({ remote }) => remote.kind !== 'unsupported');
}

async function lockAll(plan: Plan, disputed: ReadonlySet<string>): Promise<void> {
  const { lock } = plan.view;
  const wanted = referencesOf(plan).filter(({ remote, vendored }) => {
    // A branch is not locked to any content, and a vendored copy of a branch is deliberately left as it is.
    if (lock.isFloating(remote) && (vendored ? lock.get(remote) : !lock.get(remote) && !/\d/.test(remote.ref ?? ''))) {
      return false;
    }
    return !isLocked(lock, remote) || disputed.has(lockKey(remote)) || plan.risks.allows('upstream-changed');
  });
  const distinct = uniqueBy(wanted, ({ remote }) => lockKey(remote));
  for (const { remote } of distinct.filter((one) => disputed.has(lockKey(one.remote)))) {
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

async function restoreVendored(plan: Plan): Promise<void> {
  const { view } = plan;
  const restored: string[] = [];
  for (const { reference, dir } of chartsToVendor(view, plan.before.lock)) {
    await withLocation(reference, vendorInto(plan, bundleUpstream, reference.remote, dir, basename(dir)));
    restored.push(dir);
  }
  for (const reference of uniqueBy(referencesOf(plan), ({ vendored }) => vendored)) {
    const { vendored: dir, remote } = reference;
    if (!dir) continue;
    const { revision } = view.tree;
    const name =
      view.lock.get(remote)?.vendored?.name ?? /(?:^|\/)vendor\/([^/]+\/[^/]+)$/.exec(dir)?.[1] ?? basename(dir);
    await withLocation(reference, vendorInto(plan, bundleUpstream, remote, dir, name));
    if (view.tree.revision !== revision) restored.push(dir);
  }
  const isRestored = (file: string): boolean => restored.some((dir) => isWithin(file, dir));
  plan.expectChange(
    allTargets(view)
      .filter((target) => restored.length > 0 && readsAny(view, target, isRestored))
      .map(({ path }) => path),
  );
}

async function lastCommits({ project: { checkout, tree }, before }: Plan): Promise<View[]> {
  const opening = checkout ? ['HEAD', 'HEAD~1'].map((ref) => TreeAtRef.open(checkout, tree, ref).catch(asFailure)) : [];
  return (await Promise.all(opening)).flatMap((one) => (one instanceof TreeAtRef ? [{ ...before, tree: one }] : []));
}

export async function planSync(project: Project, _args: readonly string[], options: PlanOptions): Promise<PlanResult> {
  const { tree } = project;
  const config = readConfig(tree);
  const sides = readLockSides(tree);
  const { lock, disputed } = mergeLocks(sides);
  const hasLostEntries = await restoreLostEntries(project, { tree, config, lock });
  const plan = await Plan.open(project, options, { tree, config, lock });
  requireOneProject(plan.view, '.');
  await lockAll(plan, disputed);
  await restoreVendored(plan);
  const history = { before: plan.before, committed: await lastCommits(plan) };
  const fixes = await fixKustomizations(plan, history);
  plan.expectChange(fixes.changed);
  plan.notes.push(...fixes.findings);
  // Fixing an overlay copy can add a reference.
  await lockAll(plan, new Set());
  return conclude(plan, { allowDowngrade: true, pruneAll: true, rewriteLock: sides.length > 1 || hasLostEntries });
}
