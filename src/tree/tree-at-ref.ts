import { memoize } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { checkRef, tryGit } from '../system/git.ts';
import { compareWithCommit, type Comparison } from './commit-entries.ts';
import { toTreePath, type DiskTree } from './disk-tree.ts';
import { GitTree } from './git-tree.ts';
import { basename, dirname, join, leavesTree, relative } from './paths.ts';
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
  readonly #changedDirectories = new Set<string>();
  readonly #disk: DiskTree;
  readonly #commit: GitTree;
  readonly #files: readonly string[];
  readonly #listings = new Map<string, Listing | undefined>();

  static async open(checkout: string, disk: DiskTree, ref: string): Promise<TreeAtRef> {
    const comparison = await compareWithCommit({ cwd: checkout }, await resolveCommit(checkout, ref));
    return new TreeAtRef(disk, toTreePath(checkout, disk.root), comparison);
  }

  private constructor(disk: DiskTree, top: string, { entries, candidates, ownPaths }: Comparison) {
    super(disk.top, disk.budget);
    this.#disk = disk;
    this.#commit = new GitTree(entries, top);
    this.#files =
      top === '.' ? ownPaths : ownPaths.map((path) => relative(top, path)).filter((path) => !leavesTree(path));
    const paths = [...candidates].map((path) => relative(top, path));
    // A stale index also lists files that were only touched.
    const alike = paths.filter((path) => {
      const type = this.#commit.list(dirname(path))?.get(basename(path));
      return (type === 'file' || type === 'link') && type === this.#onDisk(dirname(path))?.get(basename(path));
    });
    this.#commit.prefetch(alike);
    const same = new Set(alike.filter((path) => disk.readEntry(path).equals(this.#commit.readEntry(path))));
    this.changes = new Set(paths.filter((path) => !same.has(path)));
    for (const path of this.changes) {
      for (let dir = dirname(path); dir !== '.'; dir = dirname(dir)) this.#changedDirectories.add(dir);
    }
  }

  /** The disk's listing, unless a link leads to it: what the link points at was never in this directory. */
  #onDisk(dir: string): Listing | undefined {
    return this.#disk.locate(dir)?.path === dir ? this.#disk.list(dir) : undefined;
  }

  /** Whether this directory, or one above it, is itself a changed path: a file, a link or a submodule on one side. */
  #isReplaced(dir: string): boolean {
    return dir !== '.' && (this.changes.has(dir) || this.#isReplaced(dirname(dir)));
  }

  list(dir: string): Listing | undefined {
    return memoize(this.#listings, dir, () => {
      if (this.#isReplaced(dir)) return this.#commit.list(dir);
      const listing = new Map(this.#commit.list(dir));
      for (const [name, type] of this.#onDisk(dir) ?? []) {
        const path = join(dir, name);
        if (listing.has(name) || this.changes.has(path)) continue;
        // A directory that holds only new files is new itself.
        if (!this.#changedDirectories.has(path) || this.list(path)) listing.set(name, type);
      }
      return listing.size > 0 ? listing : undefined;
    });
  }

  readEntry(path: string): Buffer {
    const isOnDisk = !this.changes.has(path) && this.#onDisk(dirname(path))?.has(basename(path));
    return (isOnDisk ? this.#disk : this.#commit).readEntry(path);
  }

  override outside(path: string): string {
    return this.#disk.outside(path);
  }

  files(): readonly string[] {
    return this.#files;
  }
}
