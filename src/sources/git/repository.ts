import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { LIMITS } from '../../base/limits.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { cacheDirectory } from '../../system/cache.ts';
import { removeAll, scratchDirectory } from '../../system/cleanup.ts';
import { checkRef, git, parseRefs, tryGit, tryRemoteGit } from '../../system/git.ts';
import { NOT_INSTALLED, type RunOptions } from '../../system/process.ts';
import { progress } from '../../system/terminal.ts';
import { GitTree } from '../../tree/git-tree.ts';
import type { Release } from '../../versions/select.ts';
import { isCommit } from '../../versions/version.ts';

const DENIED =
  /Authentication failed|could not read (Username|Password)|Permission denied|error: 40[13]|repository.* not found|does not appear to be a git repository|Host key verification/i;
const ABSENT = /couldn't find remote ref|Remote branch .* not found|not our ref|unadvertised object/i;
const TRANSIENT =
  /error: (408|429|50[0234])|HTTP (429|50[0234])|early EOF|Connection reset|hung up unexpectedly|unexpected disconnect|Empty reply|TLS connection was non-properly/i;

export function gitFailure(url: string, stderr: string): Failure {
  const details = stderr.split('\n').find((line) => /^(fatal|error|ssh):/.test(line)) ?? stderr;
  const message = `git could not read ${withoutCredentials(url)}: ${details.replace(/^fatal: /, '')}`;
  if (ABSENT.test(stderr)) return new Failure(message, { cause: 'missing-version' });
  const [cause, remedy] = DENIED.test(stderr)
    ? (['unauthorised', 'Check the address, and that your git credentials can read it.'] as const)
    : (['unreachable', 'Check the network, then try again.'] as const);
  return new Failure(message, { cause, remedy });
}

/** Runs a git command that contacts `url`, and retries after a transient error. */
export async function gitWithRetries(url: string, args: readonly string[], options: RunOptions): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const { status, stdout, stderr } = await tryRemoteGit(args, options);
    if (status === 0) return stdout.toString();
    if (status === NOT_INSTALLED) throw new Failure(`${stderr}.`, { cause: 'unreachable', remedy: 'Install git.' });
    if (attempt === LIMITS.attempts || !TRANSIENT.test(stderr)) throw gitFailure(url, stderr);
    await sleep(100 * 3 ** (attempt - 1));
  }
}

const listings = perRun(() => new Map<string, Promise<string>>());

/** Lists all branches and tags, or only `ref`. */
function lsRemote(url: string, ref?: string): Promise<string> {
  return memoize(listings(), `${url} ${ref ?? ''}`, () => {
    progress(`Listing the tags of ${url}`);
    const args = ref ? ['--', url, checkRef(ref)] : ['--heads', '--tags', '--', url];
    // Like kustomize, this runs git outside the checkout, so the checkout's git config does not apply.
    return gitWithRetries(url, ['ls-remote', ...args], { cwd: cacheDirectory('git') });
  });
}

/** Whether this run has asked the repository for its tags. */
export function wasListed(url: string): boolean {
  return listings().has(`${url} `);
}

export async function listReleases(url: string): Promise<Release[]> {
  return [...parseRefs(await lsRemote(url))].map(([name, commit]) => ({
    name: name.replace(/^refs\/(heads|tags)\//, ''),
    commit,
    isBranch: name.startsWith('refs/heads/'),
  }));
}

/** The commit that `ref` names upstream now. A tag beats a branch of the same name, as in git. */
export async function resolveRef(url: string, ref: string): Promise<string> {
  if (isCommit(ref)) return ref;
  const isListed = ref !== 'HEAD' && !/^refs\/(?!heads\/|tags\/)/.test(ref);
  const refs = parseRefs(await lsRemote(url, isListed ? undefined : ref));
  const commit =
    refs.get(ref) ?? refs.get(`refs/${ref}`) ?? refs.get(`refs/tags/${ref}`) ?? refs.get(`refs/heads/${ref}`);
  if (commit) return commit;
  const remedy = /^[\da-f]{7,}$/.test(ref) ? 'Git fetches a commit by its full hash only.' : undefined;
  throw new Failure(`${withoutCredentials(url)} has no tag or branch ${ref}.`, { cause: 'missing-version', remedy });
}

async function isIntact(dir: string, commit: string): Promise<boolean> {
  const fsck = ['--git-dir=.git', 'fsck', '--no-dangling', '--no-progress', commit];
  return fs.existsSync(dir) && (await tryGit(fsck, { cwd: dir })).status === 0;
}

/** Each URL and commit that this run has fetched. */
const fetched = perRun(() => new Set<string>());

async function fetchToScratch(url: string, ref: string): Promise<string> {
  progress(`Fetching ${url} at ${ref}`);
  const dir = scratchDirectory(cacheDirectory('git'));
  await git(['init', '--quiet', '--template=', dir]);
  await gitWithRetries(url, ['fetch', '--quiet', '--depth=1', '--no-tags', '--', url, checkRef(ref)], { cwd: dir });
  // FETCH_HEAD records the URL, which may hold a password, so it is read once and removed.
  await git(['update-ref', 'refs/fetched', 'FETCH_HEAD'], { cwd: dir });
  fs.rmSync(path.join(dir, '.git', 'FETCH_HEAD'));
  return dir;
}

async function ensureCommit(url: string, commit: string, ref: string): Promise<string> {
  const dir = path.join(cacheDirectory('git'), commit);
  if (await isIntact(dir, commit)) return dir;
  const fresh = await fetchToScratch(url, ref);
  fetched().add(`${url} ${commit}`);
  if (ref !== commit && (await git(['rev-parse', 'refs/fetched^{commit}'], { cwd: fresh })) !== commit) {
    throw new Failure(`${ref} of ${withoutCredentials(url)} moved while it was being fetched.`, {
      remedy: 'Try again.',
    });
  }
  if (await isIntact(dir, commit)) return dir;
  try {
    removeAll(dir);
    fs.renameSync(fresh, dir);
    return dir;
  } catch {
    // Another run filled the cache first, so the scratch copy is used until exit.
    return fresh;
  }
}

const commits = perRun(() => new Map<string, Promise<{ dir: string; tree: GitTree }>>());

/** Fetches a commit shallowly into the cache. It asks for `ref`, since not every server sends a commit by its hash. */
export function openCommit(url: string, commit: string, ref = commit): Promise<{ dir: string; tree: GitTree }> {
  return memoize(commits(), commit, async () => {
    try {
      const dir = await ensureCommit(url, commit, ref);
      const tree = await GitTree.open(dir, commit);
      tree.prefetch(tree.files().filter((file) => /(^|\/)(kustomization\.ya?ml|Kustomization)$/.test(file)));
      return { dir, tree };
    } catch (error) {
      commits().delete(commit);
      throw asFailure(error);
    }
  });
}

const confirmed = perRun(() => new Map<string, Promise<unknown>>());

/** Checks that `url` has the commit. The cached copy may be from a fork, or upstream may have dropped it since. */
async function confirmCommit(url: string, commit: string): Promise<void> {
  if (!fetched().has(`${url} ${commit}`) && !(await lsRemote(url)).includes(commit)) await fetchToScratch(url, commit);
}

/** What upstream has under `ref` now. */
export async function openRef(url: string, ref: string): Promise<{ commit: string; dir: string; tree: GitTree }> {
  const commit = await resolveRef(url, ref);
  const opened = await openCommit(url, commit, ref);
  if (commit === ref) await memoize(confirmed(), `${url} ${commit}`, () => confirmCommit(url, commit));
  return { commit, ...opened };
}

/** When the tag was made, or for a lightweight tag its commit. */
export async function tagDate(url: string, tag: string): Promise<Date> {
  const ref = `refs/tags/${tag}`;
  const { dir } = await openRef(url, ref);
  const dateIn = (cwd: string) =>
    git(['for-each-ref', '--format=%(objectname) %(creatordate:unix)', 'refs/fetched'], { cwd });
  const [id, date] = (await dateIn(dir)).split(' ');
  // The cached commit may have been fetched through another tag, which has another date.
  const isOwn = (await lsRemote(url)).split('\n').includes(`${id}\t${ref}`);
  return new Date(Number(isOwn ? date : (await dateIn(await fetchToScratch(url, ref))).split(' ')[1]) * 1000);
}

export function releaseNotesUrl(repository: string, tag: string): string | undefined {
  const host = repository.split('/')[0] ?? '';
  if (host.includes('gitlab')) return `https://${repository}/-/releases/${encodeURIComponent(tag)}`;
  return /github|gitea|codeberg|forgejo/.test(host)
    ? `https://${repository}/releases/tag/${encodeURI(tag)}`
    : undefined;
}
