import { posix } from 'node:path';
import { Failure } from '../base/failure.ts';
import { LIMITS, megabytes } from '../base/limits.ts';
import { git, gitSync, nulSeparated } from '../system/git.ts';
import { join, leavesTree, relative } from './paths.ts';
import { indexPaths, Tree, type EntryType, type Listing } from './tree.ts';

interface Blob {
  id: string;
  type: EntryType;
  size: number;
}

const TYPES: Record<string, EntryType> = { '120000': 'link', '160000': 'submodule' };
const LISTED = /^(\d+) \w+ (\w+) +(\d+|-)\t(.*)$/s;

/** One commit, read from git's objects. Nothing is checked out, so no filter, hook or link takes effect. */
export class GitTree extends Tree {
  readonly #repository: string;

  readonly #blobs: ReadonlyMap<string, Blob>;
  readonly #index: ReadonlyMap<string, Listing>;
  readonly #contents = new Map<string, Buffer>();
  #bytesRead = 0;

  /** `top` is the directory of the repository that becomes `.`. */
  static async open(repository: string, commit: string, top = '.'): Promise<GitTree> {
    const listing = await git(['ls-tree', '-r', '-z', '--long', '--full-tree', commit], { cwd: repository });
    const blobs = new Map<string, Blob>();
    for (const line of nulSeparated(listing)) {
      const [, mode = '', id = '', size, path = ''] = LISTED.exec(line) ?? [];
      // Git can store these names, though it would never check them out.
      if (/(^|\/)(\.{1,2}|\.git|)(\/|$)|\\/i.test(path)) continue;
      blobs.set(top === '.' ? path : relative(top, path), { id, type: TYPES[mode] ?? 'file', size: Number(size) || 0 });
    }
    return new GitTree(repository, top, blobs);
  }

  private constructor(repository: string, top: string, blobs: ReadonlyMap<string, Blob>) {
    super(top);
    this.#repository = repository;

    this.#blobs = blobs;
    this.#index = indexPaths([...blobs].map(([path, { type }]) => [path, type]));
  }

  list(dir: string): Listing | undefined {
    return this.#index.get(dir);
  }

  override outside(path: string): string | undefined {
    const inRepository = join(this.top, path);
    return posix.isAbsolute(path) || leavesTree(inRepository) ? undefined : relative(this.top, inRepository);
  }

  override prefetch(paths: readonly string[]): void {
    const wanted = paths.flatMap((path) => {
      const blob = this.#blobs.get(path);
      return blob && blob.type !== 'submodule' && !this.#contents.has(path) ? [{ path, ...blob }] : [];
    });
    if (wanted.length === 0) return;
    this.#bytesRead += wanted.reduce((sum, { size }) => sum + size, 0);
    if (this.#bytesRead > LIMITS.unpackedBytes) {
      throw new Failure(`The files to read from git exceed the limit of ${megabytes(LIMITS.unpackedBytes)}.`);
    }
    const input = wanted.map(({ id }) => `${id}\n`).join('');
    const batch = gitSync(['cat-file', '--batch'], { cwd: this.#repository, input });
    let offset = 0;
    for (const { path, id, size } of wanted) {
      const start = batch.indexOf('\n', offset) + 1;
      if (batch.toString('latin1', offset, start) !== `${id} blob ${size}\n`) {
        throw new Failure(`git could not read ${path}.`);
      }
      this.#contents.set(path, batch.subarray(start, start + size));
      offset = start + size + 1;
    }
  }

  readEntry(path: string): Buffer {
    this.prefetch([path]);
    return this.#contents.get(path) ?? Buffer.alloc(0);
  }

  files(): string[] {
    return [...this.#blobs.keys()].filter((path) => !leavesTree(path));
  }
}
