import { memoize } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { checkRef, git, nulSeparated, tryGit } from '../system/git.ts';
import { toTreePath, type DiskTree } from './disk-tree.ts';
import { GitTree } from './git-tree.ts';
import { basename, dirname, join, relative } from './paths.ts';
import { Tree, type Listing } from './tree.ts';

export async function resolveCommit(checkout: string, ref: string): Promise<string> {
  const { status, stdout } = await tryGit(['rev-parse', '--verify', '--quiet', `${checkRef(ref)}^{commit}`], {
    cwd: checkout,
  });
  if (status === 0) return stdout.toString().trim();
  throw new Failure(`This repository has no commit ${ref}.`, { remedy: 'In a shallow clone, fetch it first.' });
}

/**
 * The working tree as it was at a commit. What has not changed since is read from disk, so files
 * that git ignores or decrypts are the same on both sides.
 */
export class TreeAtRef extends Tree {
  /** The paths that differ between the commit and the working tree. */
  readonly changes: ReadonlySet<string>;
  readonly #disk: DiskTree;
  readonly #commit: GitTree;
  readonly #listings = new Map<string, Listing | undefined>();

  static async open(checkout: string, disk: DiskTree, ref: string): Promise<TreeAtRef> {
    const commit = await resolveCommit(checkout, ref);
    const top = toTreePath(checkout, disk.root);
    const options = { cwd: checkout, env: { GIT_OPTIONAL_LOCKS: '0' } };
    const [tree, ...lists] = await Promise.all([
      GitTree.open(checkout, commit, top),
      // Unlike `git diff`, this never rewrites the index.
      git(['diff-index', '--name-only', '-z', commit, '--'], options),
      git(['ls-files', '-z', '--others', '--exclude-standard'], options),
    ]);
    return new TreeAtRef(disk, tree, new Set(lists.flatMap(nulSeparated).map((path) => relative(top, path))));
  }

  private constructor(disk: DiskTree, commit: GitTree, candidates: ReadonlySet<string>) {
    super(disk.top);
    this.#disk = disk;
    this.#commit = commit;
    // A stale index also lists files that were only touched.
    commit.prefetch([...candidates]);
    const entryIn = (tree: Tree, path: string) =>
      /^(file|link)$/.test(tree.list(dirname(path))?.get(basename(path)) ?? '') ? tree.readEntry(path) : undefined;
    const isSame = (path: string): boolean => {
      const old = entryIn(commit, path);
      return Boolean(old && entryIn(disk, path)?.equals(old));
    };
    this.changes = new Set([...candidates].filter((path) => !isSame(path)));
  }

  list(dir: string): Listing | undefined {
    return memoize(this.#listings, dir, () => {
      const listing = new Map(this.#commit.list(dir));
      for (const [name, type] of this.#disk.list(dir) ?? []) {
        const isUnknown = !listing.has(name) && !this.changes.has(join(dir, name));
        if (isUnknown || listing.get(name) === 'submodule') listing.set(name, type);
      }
      return listing.size > 0 ? listing : undefined;
    });
  }

  readEntry(path: string): Buffer {
    const isOnDisk = !this.changes.has(path) && this.#disk.list(dirname(path))?.has(basename(path));
    return (isOnDisk ? this.#disk : this.#commit).readEntry(path);
  }

  override outside(path: string): string {
    return this.#disk.outside(path);
  }

  files(): readonly string[] {
    return this.#commit.files();
  }
}
