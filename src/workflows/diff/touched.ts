import type { Finding } from '../../kube/finding.ts';
import { read, type Target } from '../../model/format.ts';
import { lockKey } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { describeChange } from '../../upstream/locking.ts';

export function readsAny(view: View, target: Target, matches: (file: string) => boolean): boolean {
  return read(view, target).inputs().some(matches);
}

/** Finds a target's references whose locked content changed between two views while their version did not. */
export function relockedBetween(before: View, after: View): (target: Target) => Finding[] {
  const changed = new Map(
    [...before.lock.entries].filter(
      ([key, { content }]) => (after.lock.entries.get(key)?.content ?? content) !== content,
    ),
  );
  return (target) => {
    const references = changed.size > 0 ? read(after, target).references : [];
    return references
      .flatMap(({ remote }) => [remote, ...after.lock.chainsBelow(remote).flatMap((chain) => chain.slice(-1))])
      .flatMap((remote): Finding[] => {
        const [old, next] = [changed.get(lockKey(remote)), after.lock.get(remote)];
        if (!old || !next) return [];
        const message = describeChange(remote, old.content, next.content);
        const remedy = 'Find out why. Deployers already get the new content, so the report shows no difference.';
        return [{ rule: 'upstream-changed', severity: 'warning', file: 'addonpin.lock', message, remedy }];
      });
  };
}

/** Whether another target reads all of this one's files, as with a component that only builds inside an overlay. */
export function isFragmentOf(view: View, fragment: Target, others: readonly Target[]): boolean {
  const inputs = read(view, fragment).inputs();
  const holdsAll = (files: readonly string[]): boolean => inputs.every((file) => files.includes(file));
  return (
    inputs.length > 0 && others.some((other) => other.path !== fragment.path && holdsAll(read(view, other).inputs()))
  );
}
