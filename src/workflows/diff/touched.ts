import type { Finding } from '../../kube/finding.ts';
import { read, type Target } from '../../model/format.ts';
import { lockKey } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { describeChange } from '../../upstream/locking.ts';

/** For each target, its references whose locked content differs between two views, though their version does not. */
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
        const remedy = 'Find out why. The report shows the difference only if the old content can still be had.';
        return [
          {
            rule: 'upstream-changed',
            severity: 'warning',
            file: 'addonpin.lock',
            message: describeChange(remote, old.content, next.content),
            remedy,
          },
        ];
      });
  };
}

/** A piece that builds only inside others, such as a component, is covered by those. */
export function isFragmentOf(view: View, piece: Target, others: readonly Target[]): boolean {
  const inputs = read(view, piece).inputs();
  const holdsAll = (files: readonly string[]): boolean => inputs.every((file) => files.includes(file));
  return inputs.length > 0 && others.some((other) => other.path !== piece.path && holdsAll(read(view, other).inputs()));
}
