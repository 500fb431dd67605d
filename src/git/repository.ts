// The user's repository, changed through git's plumbing only: no checkout, index or current branch is involved.
import { memoize, once } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { gitWithRetries } from '../sources/git/repository.ts';
import { git, nulSeparated, tryGit, tryRemoteGit } from '../system/git.ts';
import { progress } from '../system/terminal.ts';
import { importStream, type Entries, type NewCommit } from './fast-import.ts';
import type { GitRemote } from './remotes.ts';

export const NOTES = 'refs/notes/hydrator.metadata';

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

function parseRefs(listing: string): Map<string, string> {
  return new Map([...listing.matchAll(/^(\w+)\s(\S+?)(?:\^\{\})?$/gm)].map(([, id = '', name = '']) => [name, id]));
}

export class Repository {
  readonly #options: { cwd: string };
  readonly #entries = new Map<string, Promise<Entries>>();

  constructor(checkout: string) {
    this.#options = { cwd: checkout };
  }

  get checkout(): string {
    return this.#options.cwd;
  }

  async #holds(args: string[]): Promise<string | undefined> {
    const { status, stdout } = await tryGit(args, this.#options);
    return status === 0 ? stdout.toString().trim() : undefined;
  }

  currentBranch(): Promise<string | undefined> {
    return this.#holds(['symbolic-ref', '--quiet', 'HEAD']);
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return older === newer || (await this.#holds(['merge-base', '--is-ancestor', older, newer])) !== undefined;
  }

  subjectOf(commit: string): Promise<string> {
    return git(['rev-list', '--max-count=1', '--format=%s', commit], this.#options).then(
      (text) => text.split('\n')[1] ?? '',
    );
  }

  mergeBase(one: string, other: string): Promise<string | undefined> {
    return this.#holds(['merge-base', one, other]);
  }

  /** Newest first, along first parents. */
  async history(commit: string): Promise<string[]> {
    return (await git(['rev-list', '--first-parent', commit], this.#options)).split('\n');
  }

  /** The ids that a file has had up to this commit. */
  async versionsOfFile(commit: string, path: string): Promise<string[]> {
    const args = ['rev-list', '--objects', '--no-object-names', '--full-history', commit, '--', `:(literal)${path}`];
    return (await git(args, this.#options)).split('\n');
  }

  readonly isShallow = once(async () => (await this.#holds(['rev-parse', '--is-shallow-repository'])) === 'true');

  async localRefs(): Promise<Refs> {
    return parseRefs(
      await git(
        ['for-each-ref', '--format=%(objectname) %(refname)', 'refs/heads', NOTES, 'refs/addonpin'],
        this.#options,
      ),
    );
  }

  async remoteRefs({ name, url }: GitRemote): Promise<Advertised> {
    progress(`Asking ${name} for its branches`);
    const listing = await gitWithRetries(
      url,
      ['ls-remote', '--symref', '--', name, 'HEAD', 'refs/heads/*', 'refs/tags/*', NOTES],
      this.#options,
    );
    return { refs: parseRefs(listing), head: /^ref: (\S+)\tHEAD$/m.exec(listing)?.[1] };
  }

  /** Fetches those of the refs whose commits are not here yet. No ref of the user's is touched. */
  async fetch(remote: GitRemote, wanted: Refs, flags: string[] = []): Promise<void> {
    const input = [...wanted.values()].map((id) => `${id}\n`).join('');
    const known = await git(['cat-file', '--batch-check'], { ...this.#options, input });
    const missing = [...wanted].filter(([, id]) => known.includes(`${id} missing`)).map(([ref]) => ref);
    await this.#download(remote, missing, flags);
  }

  /** A shallow clone may have a commit without its history, and would then give wrong answers about it. */
  async deepen(remote: GitRemote, wanted: Refs): Promise<void> {
    if (!(await this.isShallow())) return;
    const cut = await Promise.all(
      [...wanted].map(async ([ref, id]) => {
        const input = `${await git(['rev-list', '--max-parents=0', id], this.#options)}\n`;
        return /^parent /m.test(await git(['cat-file', '--batch'], { ...this.#options, input })) ? [ref] : [];
      }),
    );
    // With no limit at all, git would deepen every other branch too.
    await this.#download(remote, cut.flat(), ['--depth=1000000']);
  }

  async #download({ name, url }: GitRemote, refs: readonly string[], flags: string[]): Promise<void> {
    if (refs.length === 0) return;
    progress(`Fetching from ${name}`);
    const args = [
      'fetch',
      '--quiet',
      '--no-tags',
      '--no-write-fetch-head',
      '--no-recurse-submodules',
      '--refmap=',
      '--stdin',
      ...flags,
      '--',
      name,
    ];
    await gitWithRetries(url, args, { ...this.#options, input: `${refs.join('\n')}\n` });
  }

  #entriesOf(commit: string): Promise<Entries> {
    return memoize(this.#entries, commit, async () => {
      const lines = nulSeparated(await git(['ls-tree', '-r', '-z', '--full-tree', commit], this.#options));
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
    return new Map([...(commit ? await this.#entriesOf(commit) : [])].map(([path, { id }]) => [path, id]));
  }

  async read(commit: string | undefined, path: string): Promise<Buffer | undefined> {
    const id = commit && (await this.#entriesOf(commit)).get(path)?.id;
    const { status, stdout } = id
      ? await tryGit(['cat-file', 'blob', id], this.#options)
      : { status: 1, stdout: undefined };
    return status === 0 ? stdout : undefined;
  }

  readonly #identity = once(async () => {
    const ident = await this.#holds(['-c', 'user.useConfigOnly=true', 'var', 'GIT_COMMITTER_IDENT']);
    return ident?.replace(/> .*/, '>') ?? 'addonpin <addonpin@example.invalid>';
  });

  /** Writes the commits in one go, on no branch, and returns their ids. */
  async write(commits: readonly NewCommit[]): Promise<string[]> {
    if (commits.length === 0) return [];
    const sources = await Promise.all(commits.map(async ({ taken }) => taken && this.#entriesOf(taken.from)));
    const input = importStream(commits, sources, await this.#identity());
    return (await git(['fast-import', '--quiet', '--date-format=raw'], { ...this.#options, input })).split('\n');
  }

  /** Never forces. Returns the reason for each ref that was not taken. */
  async push({ name }: GitRemote, updates: Refs): Promise<Map<string, string>> {
    if (updates.size === 0) return new Map();
    progress(`Pushing to ${name}`);
    const refspecs = [...updates].map(([ref, id]) => `${id}:${ref}`);
    const { stdout, stderr } = await tryRemoteGit(
      ['push', '--porcelain', '--no-follow-tags', '--recurse-submodules=no', '--', name, ...refspecs],
      this.#options,
    );
    const results = new Map(
      [...stdout.toString().matchAll(/^(.)\t\w+:(\S+)\t(.*)$/gm)].map(([, flag, ref = '', summary = '']) => [
        ref,
        { flag, summary },
      ]),
    );
    const said =
      stderr
        .split('\n')
        .filter((line) => /^(remote|fatal): \S/.test(line))
        .join(' ') || `${results.size === 0 ? stdout.toString() : ''} ${stderr}`;
    const refused = [...updates.keys()].filter((ref) => (results.get(ref)?.flag ?? '!') === '!');
    return new Map(refused.map((ref) => [ref, `${results.get(ref)?.summary ?? ''} ${said}`.trim()]));
  }

  /**
   * Moves local refs, unless that would drop a commit that addonpin did not write, or a worktree has the branch out.
   * Returns those that were left.
   */
  async updateLocal(updates: Refs): Promise<string[]> {
    const [local, worktrees] = await Promise.all([
      this.localRefs(),
      git(['worktree', 'list', '--porcelain'], this.#options),
    ]);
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
    const { status, stderr } = await tryGit(['update-ref', '-m', 'addonpin', '--stdin'], {
      ...this.#options,
      input: commands.join(''),
    });
    if (status !== 0) throw new Failure(`The local branches could not be updated: ${stderr}`);
    return left;
  }
}

function writtenRef(ref: string): string {
  return ref.replace('refs/', 'refs/addonpin/');
}

/** Whether a local ref still stands where addonpin left it. */
export function isOurs(local: Refs, ref: string): boolean {
  return local.has(ref) && local.get(ref) === local.get(writtenRef(ref));
}
