import { posix } from 'node:path';
import { Failure } from '../base/failure.ts';
import { LIMITS, megabytes, type Budget } from '../base/limits.ts';
import { groupBy } from '../base/collections.ts';
import { gitSync } from '../system/git.ts';
import type { RunOptions } from '../system/process.ts';
import { commitEntries, type CommitEntry } from './commit-entries.ts';
import { join, leavesTree, relative } from './paths.ts';
import { indexPaths, Tree, type Listing } from './tree.ts';

/** One commit, read from git's objects. Nothing is checked out, so no filter, hook or link takes effect. */
export class GitTree extends Tree {
  readonly #blobs: ReadonlyMap<string, CommitEntry>;
  readonly #index: ReadonlyMap<string, Listing>;
  readonly #contents = new Map<string, Buffer>();
  #bytesRead = 0;

  /** `top` is the directory of the repository that becomes `.`. */
  static async open(repository: string, commit: string, top = '.', budget?: Budget): Promise<GitTree> {
    return new GitTree(await commitEntries({ cwd: repository }, commit), top, budget);
  }

  constructor(entries: ReadonlyMap<string, CommitEntry>, top: string, budget?: Budget) {
    super(top, budget);
    const blobs = top === '.' ? entries : new Map([...entries].map(([path, entry]) => [relative(top, path), entry]));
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
    for (const [repository, blobs] of groupBy(wanted, (blob) => blob.repository)) this.#readBatch(repository, blobs);
  }

  #readBatch(repository: RunOptions, wanted: readonly (CommitEntry & { path: string })[]): void {
    const input = wanted.map(({ id }) => `${id}\n`).join('');
    const batch = gitSync(['cat-file', '--batch'], { ...repository, input });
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
