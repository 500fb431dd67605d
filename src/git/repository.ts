// The user's repository, changed through git's plumbing only: no checkout, index or current branch is involved.
import { Readable } from 'node:stream';
import { memoize, once } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { gitWithRetries } from '../sources/git/repository.ts';
import { git, nulSeparated, parseRefs, tryGit, tryRemoteGit } from '../system/git.ts';
import { progress } from '../system/terminal.ts';
import { importStream, type Entries, type NewCommit } from './fast-import.ts';
import type { GitRemote } from './remotes.ts';

export const NOTES = 'refs/notes/hydrator.metadata';
const FETCH_OBJECTS_ONLY = ['--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--refmap='];

/** Commits by full ref name. */
export type Refs = ReadonlyMap<string, string>;

export function headRef(branch: string): string {
  return `refs/heads/${branch}`;
}

export interface Advertised {
  refs: Refs;
  /** The branch that the remote's HEAD names. */
  head: string | undefined;
}

export class Repository {
  readonly checkout: string;
  readonly #entries = new Map<string, Promise<Entries>>();

  constructor(checkout: string) {
    this.checkout = checkout;
  }

  #git(args: string[], input?: string | Buffer | Readable): Promise<string> {
    return git(args, { cwd: this.checkout, input });
  }

  async #outputIfOk(args: string[]): Promise<string | undefined> {
    const { status, stdout } = await tryGit(args, { cwd: this.checkout });
    return status === 0 ? stdout.toString().trim() : undefined;
  }

  currentBranch(): Promise<string | undefined> {
    return this.#outputIfOk(['symbolic-ref', '--quiet', 'HEAD']);
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return older === newer || (await this.#outputIfOk(['merge-base', '--is-ancestor', older, newer])) !== undefined;
  }

  async subjectOf(commit: string): Promise<string> {
    return (await this.#git(['rev-list', '--max-count=1', '--format=%s', commit])).split('\n')[1] ?? '';
  }

  async treeOf(commit: string): Promise<string> {
    return this.#git(['rev-parse', `${commit}^{tree}`]);
  }

  /** The commit's headers and message as git stores them, which a shallow clone does not alter. */
  rawCommit(commit: string): Promise<string> {
    return this.#git(['cat-file', 'commit', commit]);
  }

  /** Stores a file's content as `git add` would: through the path's clean filter and line-end conversion. */
  storeFiltered(path: string, content: Buffer): Promise<string> {
    return this.#git(['hash-object', '-w', '--stdin', `--path=${path}`], content);
  }

  async isCheckedOut(ref: string): Promise<boolean> {
    return (await this.#git(['worktree', 'list', '--porcelain'])).split('\n').includes(`branch ${ref}`);
  }

  /** Fails unless the local ref is still at `old`, or still absent. */
  async moveRef(ref: string, commit: string, old: string | undefined): Promise<void> {
    await this.#git(['update-ref', '-m', 'addonpin', ref, commit, old ?? '']);
  }

  /** Fails unless the local ref is still at `old`. */
  async deleteRef(ref: string, old: string): Promise<void> {
    await this.#git(['update-ref', '-d', ref, old]);
  }

  mergeBase(commit: string, other: string): Promise<string | undefined> {
    return this.#outputIfOk(['merge-base', commit, other]);
  }

  /** The first-parent history of the commit, newest first. */
  async history(commit: string): Promise<string[]> {
    return (await this.#git(['rev-list', '--first-parent', commit])).split('\n');
  }

  /** Object ids that include every version of the file up to this commit. */
  async versionsOfFile(commit: string, path: string): Promise<string[]> {
    const args = ['rev-list', '--objects', '--no-object-names', '--full-history', commit, '--', `:(literal)${path}`];
    return (await this.#git(args)).split('\n');
  }

  readonly isShallow = once(async () => (await this.#outputIfOk(['rev-parse', '--is-shallow-repository'])) === 'true');

  async localRefs(): Promise<Refs> {
    const patterns = ['refs/heads', NOTES, 'refs/addonpin'];
    return parseRefs(await this.#git(['for-each-ref', '--format=%(objectname)%09%(refname)', ...patterns]));
  }

  async remoteRefs({ name, url }: GitRemote): Promise<Advertised> {
    progress(`Asking ${name} for its branches`);
    const args = ['ls-remote', '--symref', '--', name, 'HEAD', 'refs/heads/*', 'refs/tags/*', NOTES];
    const listing = await gitWithRetries(url, args, { cwd: this.checkout });
    return { refs: parseRefs(listing), head: /^ref: (\S+)\tHEAD$/m.exec(listing)?.[1] };
  }

  /** Fetches the commits of `wanted` that are missing locally, without changing any ref. */
  async fetch(remote: GitRemote, wanted: Refs, flags: string[] = []): Promise<void> {
    const input = [...wanted.values()].map((id) => `${id}\n`).join('');
    const known = await this.#git(['cat-file', '--batch-check'], input);
    const missing = [...wanted].filter(([, id]) => known.includes(`${id} missing`)).map(([ref]) => ref);
    await this.#download(remote, missing, flags);
  }

  /** Fetches the history of these refs in a shallow clone, where ancestry checks would otherwise be wrong. */
  async deepen(remote: GitRemote, wanted: Refs): Promise<void> {
    if (!(await this.isShallow())) return;
    const truncated = await Promise.all(
      [...wanted].map(async ([ref, id]) => {
        const input = `${await this.#git(['rev-list', '--max-parents=0', id])}\n`;
        return /^parent /m.test(await this.#git(['cat-file', '--batch'], input)) ? [ref] : [];
      }),
    );
    // `--unshallow` would deepen every other branch too.
    await this.#download(remote, truncated.flat(), ['--depth=1000000']);
  }

  async #download({ name, url }: GitRemote, refs: readonly string[], flags: string[]): Promise<void> {
    if (refs.length === 0) return;
    progress(`Fetching from ${name}`);
    const args = ['fetch', '--quiet', ...FETCH_OBJECTS_ONLY, '--stdin', ...flags, '--', name];
    await gitWithRetries(url, args, { cwd: this.checkout, input: `${refs.join('\n')}\n` });
  }

  entriesOf(commit: string): Promise<Entries> {
    return memoize(this.#entries, commit, async () => {
      const lines = nulSeparated(await this.#git(['ls-tree', '-r', '-z', '--full-tree', commit]));
      return new Map(
        lines.map((line) => {
          const [mode = '', , id = ''] = line.split(/[ \t]/);
          return [line.slice(line.indexOf('\t') + 1), { mode, id }];
        }),
      );
    });
  }

  /** The id of each file of a commit, by path. */
  async files(commit: string | undefined): Promise<Map<string, string>> {
    return new Map([...(commit ? await this.entriesOf(commit) : [])].map(([path, { id }]) => [path, id]));
  }

  async read(commit: string | undefined, path: string): Promise<Buffer | undefined> {
    const id = commit && (await this.entriesOf(commit)).get(path)?.id;
    const blob = id ? await tryGit(['cat-file', 'blob', id], { cwd: this.checkout }) : undefined;
    return blob?.status === 0 ? blob.stdout : undefined;
  }

  readonly #identity = once(async () => {
    const ident = await this.#outputIfOk(['-c', 'user.useConfigOnly=true', 'var', 'GIT_COMMITTER_IDENT']);
    return ident?.replace(/> .*/, '>') ?? 'addonpin <addonpin@example.invalid>';
  });

  /** Writes the commits in one batch without moving a branch, and returns their ids. */
  async write(commits: readonly NewCommit[]): Promise<string[]> {
    if (commits.length === 0) return [];
    const sources = await Promise.all(commits.map(async ({ taken }) => taken && this.entriesOf(taken.from)));
    const input = Readable.from(importStream(commits, sources, await this.#identity()), { objectMode: false });
    return (await this.#git(['fast-import', '--quiet', '--date-format=raw'], input)).split('\n');
  }

  /**
   * Returns the reason for each ref that was rejected. Only a ref in `leases` is forced, and only while the remote has
   * it at that commit. An empty lease says that the remote must not have the ref, and an empty update deletes it.
   */
  async push({ name }: GitRemote, updates: Refs, leases: Refs = new Map()): Promise<Map<string, string>> {
    if (updates.size === 0) return new Map();
    progress(`Pushing to ${name}`);
    const refspecs = [...updates].map(([ref, id]) => `${id}:${ref}`);
    const forced = [...leases].map(([ref, id]) => `--force-with-lease=${ref}:${id}`);
    const args = [
      'push',
      '--porcelain',
      '--no-follow-tags',
      '--recurse-submodules=no',
      ...forced,
      '--',
      name,
      ...refspecs,
    ];
    const { stdout, stderr } = await tryRemoteGit(args, { cwd: this.checkout });
    const lines = stdout.toString().matchAll(/^(.)\t[\w()]*:(\S+)\t(.*)$/gm);
    const results = new Map([...lines].map(([, flag, ref = '', summary = '']) => [ref, { flag, summary }]));
    const errors = stderr.split('\n').filter((line) => /^(remote|fatal): \S/.test(line));
    const details = errors.join(' ') || `${results.size === 0 ? stdout.toString() : ''} ${stderr}`;
    const refused = [...updates.keys()].filter((ref) => (results.get(ref)?.flag ?? '!') === '!');
    return new Map(refused.map((ref) => [ref, `${results.get(ref)?.summary ?? ''} ${details}`.trim()]));
  }

  /**
   * Moves local refs, except where that would drop a commit that addonpin did not write, or the branch is checked out.
   * Returns the refs that were not moved.
   */
  async updateLocal(updates: Refs): Promise<string[]> {
    const [local, worktrees] = await Promise.all([this.localRefs(), this.#git(['worktree', 'list', '--porcelain'])]);
    const left: string[] = [];
    const commands: string[] = [];
    for (const [ref, id] of updates) {
      const old = local.get(ref);
      if (old === id) continue;
      const isSafe = !old || isOurs(local, ref) || (await this.isAncestor(old, id));
      const collides = [...local.keys()].some((other) => other.startsWith(`${ref}/`) || ref.startsWith(`${other}/`));
      if (!isSafe || collides || worktrees.split('\n').includes(`branch ${ref}`)) left.push(ref);
      else commands.push(`update ${ref} ${id} ${old ?? '0'.repeat(id.length)}\n`, `update ${writtenRef(ref)} ${id}\n`);
    }
    const input = commands.join('');
    const { status, stderr } = await tryGit(['update-ref', '-m', 'addonpin', '--stdin'], { cwd: this.checkout, input });
    if (status !== 0) throw new Failure(`The local branches could not be updated: ${stderr}`);
    return left;
  }
}

function writtenRef(ref: string): string {
  return ref.replace('refs/', 'refs/addonpin/');
}

/** Whether a local ref still points at the commit that addonpin last set it to. */
export function isOurs(local: Refs, ref: string): boolean {
  return local.has(ref) && local.get(ref) === local.get(writtenRef(ref));
}
