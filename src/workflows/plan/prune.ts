import { allTargets } from '../../formats/targets.ts';
import { read, type PlanContext } from '../../model/format.ts';
import { LOCK_FILE, lockKey, type Vendored } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { copiesOf, removeVendored } from '../../upstream/vendor.ts';
import { lineEnding } from '../../yaml/source.ts';

interface Usage {
  keys: Set<string>;
  /** Vendored directories, with the lock key of each. */
  vendored: Map<string, string>;
  /** False if a file could not be read, since that file may use any entry. */
  isComplete: boolean;
}

function usageOf(view: View): Usage {
  const usage: Usage = { keys: new Set(), vendored: new Map(), isComplete: true };
  // Ignored targets are not checked, but what they use must not be deleted.
  const everything = view.config.ignore.length === 0 ? view : { ...view, config: { ...view.config, ignore: [] } };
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

/** Removes unused lock entries and vendored copies. With `before`, removes only those that were in use then. */
export function prune(context: PlanContext, before?: View): void {
  const { tree, lock } = context.view;
  const now = usageOf(context.view);
  if (!now.isComplete) return;
  const then = before && usageOf(before);
  const wasUsed = (key: string): boolean => !then || then.keys.has(key) || !before?.lock.entries.has(key);
  const keepsCopy = (key: string, vendored: Vendored): boolean => {
    const unused = copiesOf(tree, vendored).filter((dir) => !now.vendored.has(dir));
    const leftovers = unused.filter((dir) => then && !then.vendored.has(dir) && before?.tree.locate(dir));
    for (const dir of unused.filter((one) => !leftovers.includes(one))) removeVendored(context, dir, vendored);
    return leftovers.length > 0 || [...now.vendored.values()].includes(key);
  };

  for (const [key, entry] of lock.entries) {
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
