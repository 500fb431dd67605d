import { memoize } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { Budget } from '../base/limits.ts';
import { aliasedSteps, decodeText } from '../yaml/data.ts';
import { basename, dirname, join, leavesTree } from './paths.ts';

export type EntryType = 'file' | 'directory' | 'link' | 'submodule';
export type Listing = ReadonlyMap<string, EntryType>;

export interface Located {
  /** The path with every symbolic link resolved. */
  path: string;
  type: Exclude<EntryType, 'link'>;
}

const MAX_LINKS = 40;
/** Cached, since each reader searches every file for its own keywords, in both states. */
const searchTexts = new WeakMap<Buffer, string>();

/** Files to read: a checkout, a commit, a download, or a draft of changes to one of them. */
export abstract class Tree {
  /** Increases with every change, so that values derived from the tree can be recognised as stale. */
  revision = 0;
  /** The tree's directory in its repository. */
  readonly top: string;
  readonly budget: Budget;
  readonly #located = new Map<string, Located | undefined>();

  /** A tree that is derived from another takes over its budget. */
  constructor(top = '.', budget = new Budget()) {
    this.budget = budget;
    this.top = top;
  }

  abstract list(dir: string): Listing | undefined;
  /** The bytes of a file, or the target of a link. `path` holds no link before its last part. */
  abstract readEntry(path: string): Buffer;
  /** Every file of the tree, except those that git ignores. */
  abstract files(): readonly string[];

  /** The files of the checkout that lie outside the tree, and whose names hold `word`. */
  neighbours(_word: string): readonly string[] {
    return [];
  }

  /** A hint that these files are about to be read. */
  prefetch(_paths: readonly string[]): void {}

  /** Normalises a path that leads out of the tree. Returns undefined if this tree cannot read there. */
  outside(_path: string): string | undefined {
    return undefined;
  }

  protected changed(): void {
    this.revision++;
    this.#located.clear();
  }

  locate(path: string, links = 0): Located | undefined {
    return memoize(this.#located, path, () => {
      const spelled = leavesTree(path) ? this.outside(path) : path;
      if (spelled === undefined || links > MAX_LINKS) return undefined;
      const name = basename(spelled);
      if (name === '.' || name === '..') return { path: spelled, type: 'directory' };
      const parent = this.locate(dirname(spelled), links);
      if (parent?.type !== 'directory') return parent?.type === 'submodule' ? parent : undefined;
      const own = parent.path === '.' ? name : `${parent.path}/${name}`;
      // Git's own files hold credentials, and nothing in a checkout has a reason to name them.
      const type = name.toLowerCase() === '.git' ? undefined : this.list(parent.path)?.get(name);
      if (type !== 'link') return type && { path: own, type };
      const target = this.readEntry(own).toString();
      return this.locate(target.startsWith('/') ? target : join(parent.path, target), links + 1);
    });
  }

  isLink(path: string): boolean {
    return this.list(dirname(path))?.get(basename(path)) === 'link';
  }

  /** Whether the name is in use, even by a broken link or in another case. */
  isTaken(path: string): boolean {
    const name = basename(path).toLowerCase();
    return [...(this.list(dirname(path))?.keys() ?? [])].some((other) => other.toLowerCase() === name);
  }

  read(path: string): Buffer | undefined {
    const found = this.locate(path);
    if (found?.type !== 'file') return undefined;
    const bytes = this.readEntry(found.path);
    // Aliases are charged here, since they expand wherever the file goes, in kustomize and helm too.
    const aliased = /\.ya?ml$/.test(path) ? this.budget.measured(bytes, aliasedSteps) : 0;
    if (aliased > 0) this.budget.meter(['aliases', found.path]).spend(aliased, found.path);
    return bytes;
  }

  /** The text of a file that is listed or named. It may still be a broken link or a submodule. */
  text(path: string): string {
    const bytes = this.read(path);
    if (!bytes) throw new Failure('There is no file at this path.', { cause: 'unreadable', place: { file: path } });
    return decodeText(bytes, path);
  }

  /**
   * A file's text for a quick search for ASCII words, or '' if there is no file. Zero bytes are left out, so that a file
   * in UTF-16 is found, and is then refused by `text` instead of being skipped.
   */
  searchText(path: string): string {
    const bytes = this.read(path);
    return bytes ? memoize(searchTexts, bytes, () => bytes.toString('latin1').replaceAll('\0', '')) : '';
  }

  /** Every file below `dir`, ignored ones too. Links to directories are not followed. */
  walk(dir: string, skip: (name: string) => boolean = () => false): string[] {
    return [...(this.list(dir) ?? [])].flatMap(([name, type]) => {
      const path = join(dir, name);
      if (name === '.git' || skip(name)) return [];
      if (type === 'directory') return this.walk(path, skip);
      return this.locate(path)?.type === 'file' ? [path] : [];
    });
  }
}

/** The listing of each directory, for trees that know all their paths. */
export function indexPaths(entries: Iterable<readonly [string, EntryType]>): Map<string, Map<string, EntryType>> {
  const index = new Map<string, Map<string, EntryType>>([['.', new Map()]]);
  const add = (path: string, type: EntryType): void => {
    const parent = dirname(path);
    if (!index.has(parent) && basename(parent) !== '..') add(parent, 'directory');
    memoize(index, parent, () => new Map()).set(basename(path), type);
  };
  for (const [path, type] of entries) add(path, type);
  return index;
}
