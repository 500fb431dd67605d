import { byText, memoize, unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { basename, dirname, join, leavesTree } from './paths.ts';
import { Tree, type Listing } from './tree.ts';

/** The change to one file. `before` or `after` is undefined where the file does not exist. */
export interface Change {
  path: string;
  before: Buffer | undefined;
  after: Buffer | undefined;
  /** The file that this one was moved or copied from. */
  origin?: string | undefined;
  /** The file that part of this one's text was taken from. */
  cutFrom?: string | undefined;
}

/** A tree with changes that exist only in memory. Planners write here, never to disk. */
export class Draft extends Tree {
  readonly #base: Tree;
  readonly #written = new Map<string, Buffer | undefined>();
  readonly #origins = new Map<string, string>();
  readonly #cutFrom = new Map<string, string>();
  /** For each directory, the entries that are changed or contain a change. */
  readonly #touched = new Map<string, Set<string>>();
  readonly #listings = new Map<string, Listing | undefined>();

  constructor(base: Tree) {
    super(base.top, base.budget);
    this.#base = base;
  }

  list(dir: string): Listing | undefined {
    const touched = this.#touched.get(dir);
    if (!touched) return this.#base.list(dir);
    return memoize(this.#listings, dir, () => {
      const listing = new Map(this.#base.list(dir));
      for (const name of touched) {
        const path = join(dir, name);
        if (this.#written.get(path)) listing.set(name, 'file');
        else if (!this.#written.has(path) && this.list(path)) listing.set(name, 'directory');
        else listing.delete(name);
      }
      return listing.size > 0 ? listing : undefined;
    });
  }

  readEntry(path: string): Buffer {
    return this.#written.get(path) ?? this.#base.readEntry(path);
  }

  override prefetch(paths: readonly string[]): void {
    this.#base.prefetch(paths);
  }

  override neighbours(word: string): readonly string[] {
    return this.#base.neighbours(word);
  }

  override outside(path: string): string | undefined {
    return this.#base.outside(path);
  }

  files(): readonly string[] {
    if (this.#written.size === 0) return this.#base.files();
    const all = unique([...this.#base.files(), ...this.#written.keys()]);
    return all.filter((path) => !this.#written.has(path) || this.#written.get(path)).sort();
  }

  #set(path: string, bytes: Buffer | undefined): void {
    if (leavesTree(path)) {
      throw new Failure(`${path} would have to change, but it lies outside the project.`, {
        remedy: 'Move .addonpinrc and addonpin.lock up to a directory that holds it.',
      });
    }
    for (let step = path; step !== '.'; step = dirname(step)) {
      if (this.isLink(step)) {
        throw new Failure(`${path} would have to change, but ${step} is a symbolic link.`, {
          remedy: 'Replace the link with what it points to.',
        });
      }
    }
    for (let step = path; step !== '.'; step = dirname(step)) {
      memoize(this.#touched, dirname(step), () => new Set<string>()).add(basename(step));
      this.#listings.delete(dirname(step));
    }
    this.#written.set(path, bytes);
    this.changed();
  }

  write(path: string, content: Buffer | string, cutFrom?: string): void {
    if (cutFrom) this.#cutFrom.set(path, this.#cutFrom.get(cutFrom) ?? cutFrom);
    const bytes = typeof content === 'string' ? Buffer.from(content) : content;
    if (!this.read(path)?.equals(bytes)) this.#set(path, bytes);
  }

  remove(path: string): void {
    if (this.read(path)) this.#set(path, undefined);
  }

  copy(from: string, to: string): void {
    const bytes = this.read(from);
    if (!bytes) throw new Error(`${from} was expected to exist`);
    this.#origins.set(to, this.#origins.get(from) ?? from);
    this.write(to, bytes);
  }

  move(from: string, to: string): void {
    this.copy(from, to);
    this.remove(from);
  }

  changes(): Change[] {
    return [...this.#written]
      .map(([path, after]) => ({
        path,
        before: this.#base.read(path),
        after,
        origin: this.#origins.get(path),
        cutFrom: this.#cutFrom.get(path),
      }))
      .filter(({ before, after }) => (before && after ? !before.equals(after) : before !== after))
      .sort((a, b) => byText(a.path, b.path));
  }
}
