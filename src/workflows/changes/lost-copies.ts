// Finds the vendored copies that `sync` must bring back, where the files no longer say that there was one.
import { unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { pullDirectory } from '../../engines/kustomize/read/charts.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Reference } from '../../model/format.ts';
import { LOCK_FILE, lockKey, readLock, type Lock } from '../../project/lock.ts';
import type { Project, View } from '../../project/project.ts';
import { tryGit } from '../../system/git.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { dirname, join, leavesTree } from '../../tree/paths.ts';
import { copiesOf } from '../../upstream/vendor.ts';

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
export async function restoreLostEntries(project: Project, view: View): Promise<boolean> {
  const { lock } = view;
  const text = lock.toText();
  for (const name of project.checkout ? lostNames(view) : []) {
    const old = await lockWith(project, name);
    for (const [key, entry] of old?.entries ?? []) {
      if (entry.vendored?.name !== name || (lock.entries.get(key) ?? entry).content !== entry.content) continue;
      lock.entries.set(key, entry);
      const [upstream = '', version, path = ''] = JSON.parse(key) as string[];
      for (const inner of old?.chainsBelow({ upstream, version, path }).flat() ?? []) {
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
export function chartsToVendor(view: View, locked: Lock): { reference: Reference; dir: string }[] {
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
