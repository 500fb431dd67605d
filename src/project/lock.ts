import * as v from 'valibot';
import { CONFLICT, conflictSides } from '../base/conflicts.ts';
import { Failure } from '../base/failure.ts';
import { textAt } from '../data/access.ts';
import type { Remote } from '../sources/remote.ts';
import { isWithin, join } from '../tree/paths.ts';
import type { Tree } from '../tree/tree.ts';
import { dumpYaml, parseStrict } from '../yaml/data.ts';
import { lineAt } from '../yaml/source.ts';

export const LOCK_FILE = 'addonpin.lock';
const FORMAT = 1;
const HEADER = '# Written by addonpin. After a merge conflict here, run `addonpin sync`.\n';
const UNVERSIONED = 'unversioned';

const innerPath = v.pipe(
  v.string(),
  v.check((path) => path !== '.' && join(path) === path && isWithin(path, '.') && !path.includes('\\')),
);

const content = v.pipe(v.string(), v.regex(/^(sha256|commit):[\da-f]{40,64}$/));

const entrySchema = v.object({
  content,
  /** The tag of a reference that is written as a commit. */
  release: v.optional(v.string()),
  /** The branch that an untagged commit was taken from, which `update` follows. */
  branch: v.optional(v.string()),
  /** Absent for a ref that looks fixed and is fixed. */
  ref: v.optional(v.picklist(['fixed', 'floating'])),
  /** The remote references inside this content. */
  includes: v.optional(
    v.array(v.object({ url: v.string(), upstream: v.string(), version: v.optional(v.string()), path: v.string() })),
  ),
  vendored: v.optional(v.object({ url: v.string(), name: innerPath, content, files: v.record(innerPath, v.string()) })),
});
const lockSchema = v.object({
  upstreams: v.nullish(v.record(v.string(), v.record(v.string(), v.record(v.string(), entrySchema))), {}),
});

export type LockEntry = v.InferOutput<typeof entrySchema>;
export type Vendored = NonNullable<LockEntry['vendored']>;

export type Included = NonNullable<LockEntry['includes']>[number];
/** A path through nested remotes, from the outermost to the innermost. */
export type Chain = [...Included[], Included];
type Keyed = Omit<Included, 'url'>;

export function lockKey({ upstream, version, path }: Keyed): string {
  return JSON.stringify([upstream, version ?? UNVERSIONED, path]);
}

export function parseLockKey(key: string): Keyed & { version: string } {
  const [upstream, version, path] = JSON.parse(key) as [string, string, string];
  return { upstream, version, path };
}

/** What content each version resolved to. */
export class Lock {
  readonly entries: Map<string, LockEntry>;

  constructor(entries: Iterable<[string, LockEntry]> = []) {
    this.entries = new Map(entries);
  }

  get(remote: Keyed): LockEntry | undefined {
    return this.entries.get(lockKey(remote));
  }

  set(remote: Keyed, entry: LockEntry): void {
    this.entries.set(lockKey(remote), entry);
  }

  /** The include path to each remote inside `remote`, at any depth. */
  chainsBelow(remote: Keyed, seen = new Set([lockKey(remote)])): Chain[] {
    return (this.get(remote)?.includes ?? []).flatMap((inner): Chain[] => {
      if (seen.has(lockKey(inner))) return [];
      seen.add(lockKey(inner));
      return [[inner], ...this.chainsBelow(inner, seen).map((chain): Chain => [inner, ...chain])];
    });
  }

  vendored(): Vendored[] {
    return [...this.entries.values()].flatMap(({ vendored }) => vendored ?? []);
  }

  releasesOf(upstream: string): string[] {
    return [...this.entries].flatMap(([key, { release }]) => {
      const own = parseLockKey(key);
      return own.upstream === upstream ? [release ?? own.version] : [];
    });
  }

  isFloating(remote: Remote): boolean {
    const ref = this.get(remote)?.ref;
    return ref ? ref === 'floating' : remote.floating;
  }

  /** The release that a reference points at. For a commit or digest, this is the tag recorded in the lock. */
  releaseOf(remote: Remote): string | undefined {
    return this.get(remote)?.release ?? remote.version;
  }

  clone(): Lock {
    return new Lock(this.entries);
  }

  toText(): string {
    const upstreams: Record<string, Record<string, Record<string, LockEntry>>> = Object.create(null);
    for (const [key, entry] of this.entries) {
      const { upstream, version, path } = parseLockKey(key);
      ((upstreams[upstream] ??= Object.create(null))[version] ??= Object.create(null))[path] = entry;
    }
    return `${HEADER}format: ${FORMAT}\n${dumpYaml({ upstreams }, { sortKeys: true, skipInvalid: true })}`;
  }
}

const RESTORE_REMEDY = 'Restore it from git, or delete it and run `addonpin sync`.';

function parseLock(text: string): Lock {
  const place = { file: LOCK_FILE };
  const data = parseStrict(text, LOCK_FILE);
  if (data === undefined) return new Lock();
  const format = Number(textAt(data, 'format'));
  if (format > FORMAT) {
    throw new Failure(`The lock has format ${format}, and this addonpin reads up to ${FORMAT}.`, {
      place,
      remedy: 'Upgrade addonpin to a newer version.',
    });
  }
  const result = v.safeParse(lockSchema, data);
  if (format !== FORMAT || !result.success) {
    const where = result.issues ? v.getDotPath(result.issues[0]) : 'format';
    throw new Failure(`Not a valid lock: ${where} is missing or malformed.`, { place, remedy: RESTORE_REMEDY });
  }
  const lock = new Lock();
  for (const [upstream, versions] of Object.entries(result.output.upstreams)) {
    for (const [version, paths] of Object.entries(versions)) {
      for (const [path, entry] of Object.entries(paths)) lock.set({ upstream, version, path }, entry);
    }
  }
  return lock;
}

function lockText(tree: Tree): string {
  return tree.locate(LOCK_FILE)?.type === 'file' ? tree.text(LOCK_FILE) : '';
}

export function readLock(tree: Tree): Lock {
  const text = lockText(tree);
  const conflict = text.search(CONFLICT);
  if (conflict < 0) return parseLock(text);
  throw new Failure('It holds a merge conflict.', {
    place: { file: LOCK_FILE, line: lineAt(text, conflict) },
    remedy: 'Run `addonpin sync`.',
  });
}

/** Parses each side of a merge conflict as its own lock. Without a conflict, the result has one lock. */
export function readLockSides(tree: Tree): Lock[] {
  return conflictSides(lockText(tree)).map(parseLock);
}
