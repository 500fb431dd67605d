// Turns a plan into a commit that holds what writing the plan and `git add` would.
import { Failure } from '../../base/failure.ts';
import { now, type NewCommit } from '../../git/fast-import.ts';
import type { Repository } from '../../git/repository.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';
import type { PlanResult } from '../plan/result.ts';

/** `top` is the project's directory in the repository. */
export async function commitOf(
  repository: Repository,
  { head, top, message }: { head: string; top: string; message: string },
  { changes, vendored }: PlanResult,
): Promise<NewCommit> {
  const committed = await repository.entriesOf(head);
  const submodules = [...committed].flatMap(([path, { mode }]) => (mode === '160000' ? [`${path}/`] : []));
  const files: NonNullable<NewCommit['files']> = [];
  const blobs = { paths: [] as string[], entries: new Map<string, { mode: string; id: string }>() };
  for (const change of changes) {
    const { before, after, origin } = change;
    const path = join(top, change.path);
    if (leavesTree(path) || submodules.some((dir) => path.startsWith(dir))) {
      throw new Failure(`${change.path} would change, and lies outside this repository or in a submodule.`);
    }
    const source = origin === undefined ? before && path : join(top, origin);
    const isVendored = vendoredDirectoryOf(vendored, change.path) !== undefined;
    const entry = source === undefined ? undefined : committed.get(source);
    const isPlanned = !before && changes.some((other) => other.path === origin && !other.before);
    // A file that exists but is not committed is one that git ignores, and may hold a secret.
    if (source !== undefined && !entry && !isPlanned) continue;
    if (!after) {
      blobs.paths.push(path);
      continue;
    }
    // Where the checkout differs from the blob, a filter such as git-crypt or a line-end conversion is at work.
    const isVerbatim = isVendored || (before && (await repository.read(head, path))?.equals(before));
    const isExecutable = entry?.mode === '100755';
    if (isVerbatim) {
      files.push({ path, content: after, isExecutable });
      continue;
    }
    const isRawCopy = entry && (await repository.read(head, source ?? path))?.equals(after);
    const id = isRawCopy ? entry.id : await repository.storeFiltered(path, after);
    blobs.paths.push(path);
    blobs.entries.set(path, { mode: isExecutable ? '100755' : '100644', id });
  }
  return { parents: [head], message, date: now(), files, blobs };
}
