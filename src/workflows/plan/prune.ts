import { isSkipped } from '../../formats/skipped.ts';
import { allTargets } from '../../formats/targets.ts';
import { deployedThrough } from '../../gitops/deployments.ts';
import { read, type PlanContext } from '../../model/format.ts';
import { LOCK_FILE, lockKey, parseLockKey, type Vendored } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { basename, isWithin } from '../../tree/paths.ts';
import { copiesOf, removeVendored } from '../../upstream/vendor.ts';
import { lineEnding } from '../../yaml/source.ts';
import type { Plan } from './plan.ts';

interface Usage {
  keys: Set<string>;
  /** Vendored directories, with the lock key of each. */
  vendored: Map<string, string>;
  /** False if a file could not be read, since that file may use any entry. */
  isComplete: boolean;
}

/** Ignored targets are not checked, but what they use must not be deleted. */
function withIgnored(view: View): View {
  return view.config.ignore.length === 0 ? view : { ...view, config: { ...view.config, ignore: [] } };
}

/** Whether something uses the copy without a reference to it, as a deployer does, or a path into its files. */
function isUsedIndirectly(view: View, dir: string): boolean {
  const isInside = (file: string): boolean => isWithin(file, dir);
  return (
    deployedThrough(view, dir) !== undefined ||
    allTargets(view).some((target) => !isInside(target.path) && read(view, target).inputs().some(isInside))
  );
}

function usageOf(view: View): Usage {
  const usage: Usage = { keys: new Set(), vendored: new Map(), isComplete: true };
  const everything = withIgnored(view);
  const checked = new Set(allTargets(view).map(({ path }) => path));
  for (const target of allTargets(everything)) {
    const { references, problems } = read(everything, target);
    if (checked.has(target.path) && problems.some(({ cause }) => cause === 'unreadable')) usage.isComplete = false;
    for (const { remote, vendored } of references) {
      if (vendored) usage.vendored.set(vendored, lockKey(remote));
      if (usage.keys.has(lockKey(remote))) continue;
      for (const used of [remote, ...view.lock.chainsBelow(remote).flat()]) usage.keys.add(lockKey(used));
    }
  }
  return usage;
}

/** The text of the files that are skipped. Their references are unknown, so a mention of an upstream counts as a use. */
function skippedText(view: View): string {
  const files = allTargets(view)
    .filter((target) => isSkipped(view, target))
    .flatMap((target) => {
      const reading = read(view, target);
      return [target.path, ...reading.inputs(), ...reading.problems.flatMap(({ place }) => place?.file ?? [])];
    });
  return files
    .map((file) => (view.tree.locate(file)?.type === 'file' ? view.tree.read(file) : ''))
    .join('\n')
    .toLowerCase();
}

/** The keys of the entries that this plan cannot judge, and of the remotes inside them. */
function protectedKeys({ view, options, outOfScope }: Plan): Set<string> {
  const skipped = skippedText(view);
  const keys = [...view.lock.entries.keys()].flatMap((key) => {
    const { upstream, version, path } = parseLockKey(key);
    const isLeftOut = outOfScope.has(upstream) || options.subset?.leavesOut(upstream);
    if (!isLeftOut && !skipped.includes(basename(upstream).toLowerCase())) return [];
    return [key, ...view.lock.chainsBelow({ upstream, version, path }).flat().map(lockKey)];
  });
  return new Set(keys);
}

/** Removes unused lock entries and vendored copies. With `before`, removes only those that were in use then. */
export function prune(context: Plan, before?: View): void {
  const { tree, lock } = context.view;
  const now = usageOf(context.view);
  if (!now.isComplete) return;
  const kept = protectedKeys(context);
  const then = before && usageOf(before);
  const wasUsed = (key: string): boolean => !then || then.keys.has(key) || !before?.lock.entries.has(key);
  const everything = withIgnored(context.view);
  const isLeftover = (dir: string): boolean => Boolean(then && !then.vendored.has(dir) && before?.tree.locate(dir));
  // Every copy is judged before any is removed, since each removal makes the view read its files again.
  const unlisted = [...lock.entries].flatMap(([key, { vendored }]) =>
    (vendored ? copiesOf(tree, vendored) : [])
      .filter((dir) => !now.vendored.has(dir))
      .map((dir) => ({
        key,
        dir,
        stays: !context.covers(dir) || isLeftover(dir) || isUsedIndirectly(everything, dir),
      })),
  );
  const keepsCopy = (key: string, vendored: Vendored): boolean => {
    const own = unlisted.filter((copy) => copy.key === key);
    for (const { dir, stays } of own) if (!stays) removeVendored(context, dir, vendored);
    return own.some(({ stays }) => stays) || [...now.vendored.values()].includes(key);
  };

  for (const [key, entry] of lock.entries) {
    if (kept.has(key)) continue;
    const isKept = entry.vendored !== undefined && keepsCopy(key, entry.vendored);
    if (isKept) continue;
    if (now.keys.has(key) || !wasUsed(key)) lock.entries.set(key, { ...entry, vendored: undefined });
    else lock.entries.delete(key);
  }
}

/** Leaves the lock file untouched if its entries are the same, even if an editor or git has reformatted it. */
export function writeLock({ view: { tree, lock } }: PlanContext, before: View | undefined): void {
  const text = lock.toText();
  if (text === before?.lock.toText()) return;
  tree.write(LOCK_FILE, text.replaceAll('\n', lineEnding(tree.read(LOCK_FILE)?.toString() ?? '')));
}
