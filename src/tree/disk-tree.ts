import fs from 'node:fs';
import path from 'node:path';
import { memoize, once, unique } from '../base/collections.ts';
import { attempt, errorCode, Failure } from '../base/failure.ts';
import { LIMITS, megabytes } from '../base/limits.ts';
import { nulSeparated, tryGitSync } from '../system/git.ts';
import { basename, dirname, isWithin, leavesTree } from './paths.ts';
import { Tree, type EntryType, type Listing } from './tree.ts';

const TOOL_DIRECTORIES = new Set(['node_modules', '.terraform']);

export function toTreePath(root: string, absolute: string): string {
  return path.relative(root, absolute).split(path.sep).join('/') || '.';
}

function typeOf(entry: fs.Dirent): EntryType | undefined {
  if (entry.isDirectory()) return 'directory';
  if (entry.isSymbolicLink()) return 'link';
  return entry.isFile() ? 'file' : undefined;
}

function unreadable(file: string, error: unknown): unknown {
  const code = errorCode(error);
  return code ? new Failure(`Could not be read (${code}).`, { cause: 'unreadable', place: { file } }) : error;
}

/** Most files fit in this buffer, so they are read in one call, without asking for their size. */
const firstBytes = Buffer.allocUnsafe(16_384);

function readWithinLimit(absolute: string, file: string): Buffer {
  const descriptor = fs.openSync(absolute, 'r');
  try {
    const length = fs.readSync(descriptor, firstBytes, 0, firstBytes.length, 0);
    if (length < firstBytes.length) return Buffer.from(firstBytes.subarray(0, length));
    if (fs.fstatSync(descriptor).size <= LIMITS.fileBytes) return fs.readFileSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
  const message = `This file is larger than the limit of ${megabytes(LIMITS.fileBytes)}.`;
  throw new Failure(message, { cause: 'unreadable', place: { file } });
}

/** The working tree. Each file is read once, so a plan sees one consistent version of it. */
export class DiskTree extends Tree {
  readonly root: string;
  readonly #listings = new Map<string, Listing | undefined>();
  readonly #neighbours = new Map<string, string[]>();
  readonly #contents = new Map<string, Buffer>();

  constructor(root: string, top?: string) {
    super(top);
    this.root = root;
  }

  list(dir: string): Listing | undefined {
    return memoize(this.#listings, dir, () => {
      try {
        const listing = new Map<string, EntryType>();
        for (const entry of fs.readdirSync(`${this.root}/${dir}`, { withFileTypes: true })) {
          const type = typeOf(entry);
          if (type) listing.set(entry.name, type);
        }
        return listing;
      } catch (error) {
        if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
        throw unreadable(dir, error);
      }
    });
  }

  readEntry(file: string): Buffer {
    return memoize(this.#contents, file, () => {
      const absolute = `${this.root}/${file}`;
      try {
        if (this.isLink(file)) return Buffer.from(fs.readlinkSync(absolute).split(path.sep).join('/'));
        return readWithinLimit(absolute, file);
      } catch (error) {
        throw unreadable(file, error);
      }
    });
  }

  override outside(file: string): string {
    return toTreePath(this.root, path.resolve(this.root, file));
  }

  /** Whether this is a sparse checkout that omits tracked files. */
  readonly isSparse = once(() =>
    nulSeparated(tryGitSync(['ls-files', '-z', '-t'], { cwd: this.root }).stdout).some(
      (line) => line.startsWith('S ') && !this.locate(line.slice(2)),
    ),
  );

  #listed(...patterns: string[]): string[] {
    const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', ...patterns];
    const { status, stdout } = tryGitSync(args, { cwd: this.root });
    const paths = status === 0 ? unique(nulSeparated(stdout)) : [];
    const parents = new Set(paths.map(dirname));
    // A directory that cannot be read keeps its files, so that reading one of them gives the error.
    return paths.filter((file) => attempt(() => this.#isPresent(file, parents)) !== false);
  }

  /** Git's index still lists a file that was deleted or replaced by a directory, until that is staged. */
  #isPresent(file: string, parents: ReadonlySet<string>): boolean {
    const dir = dirname(file);
    const type = this.locate(dir)?.path === dir ? this.list(dir)?.get(basename(file)) : undefined;
    if (type !== 'directory') return type !== undefined || file.endsWith('/');
    // A submodule is a directory of which git lists no file.
    return ![...parents].some((parent) => isWithin(parent, file));
  }

  readonly #files = once(() => {
    const known = this.#listed();
    return (known.length > 0 ? known : this.walk('.', (name) => TOOL_DIRECTORIES.has(name))).sort();
  });

  override neighbours(word: string): readonly string[] {
    return memoize(this.#neighbours, word, () =>
      this.list('.')?.has('.git') ? [] : this.#listed(`:/*${word}*`).filter(leavesTree),
    );
  }

  files(): readonly string[] {
    return this.#files();
  }
}
