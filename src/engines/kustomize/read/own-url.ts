// A URL that names this very repository. Whatever is merged into the default branch reaches the cluster through it.
import { Failure } from '../../../base/failure.ts';
import { isOwnRepository } from '../../../git/remotes.ts';
import type { Remote, Snapshot } from '../../../sources/remote.ts';
import { MemoryTree } from '../../../tree/memory-tree.ts';
import { basename, join, leavesTree, relative } from '../../../tree/paths.ts';
import type { Tree } from '../../../tree/tree.ts';

const DEFAULT_BRANCH = /^(refs\/heads\/)?(HEAD|main|master)$/;

/** Only a git remote can tell, since an upstream's path, such as `base`, often exists here too. */
export function namesOwnRepository({ kind, upstream }: Remote): boolean {
  return (kind === 'git' || kind === 'file') && isOwnRepository(upstream, () => false);
}

/** The path in the project that the URL will serve once the working tree is merged, whether or not it exists. */
export function pathBehind(tree: Tree, remote: Remote): string | undefined {
  const { ref = '', version, path } = remote;
  if (!DEFAULT_BRANCH.test(ref) || !namesOwnRepository(remote)) return undefined;
  // Where a file's name holds the version, the remote's path starts with the branch.
  const inRepository = remote.kind === 'file' && version !== ref ? path.slice(ref.length + 1) : path;
  const spelled = relative(tree.top, join(`./${inRepository}`));
  return leavesTree(spelled) ? undefined : (tree.locate(spelled)?.path ?? spelled);
}

/** The content of the path behind the URL, in the form that fetching the URL would give. */
export function workingCopy(tree: Tree, remote: Remote, path: string): Snapshot {
  if (tree.locate(path)?.type !== (remote.kind === 'file' ? 'file' : 'directory')) {
    throw new Failure(`${remote.url} names ${path} of this repository, which does not exist.`, {
      cause: 'missing-path',
    });
  }
  const id = 'working tree';
  if (remote.kind === 'git') return { id, tree, entry: path };
  return { id, tree: new MemoryTree(new Map([[basename(path), tree.readEntry(path)]])), entry: basename(path) };
}
