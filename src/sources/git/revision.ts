// A revision of a git repository, as Argo CD and Flux each resolve it.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { Failure } from '../../base/failure.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { cacheDirectory } from '../../system/cache.ts';
import { removeAll, scratchDirectory } from '../../system/cleanup.ts';
import { checkRef, git } from '../../system/git.ts';
import { progress } from '../../system/terminal.ts';
import { leavesTree } from '../../tree/paths.ts';
import { isHelmRange } from '../../versions/helm-range.ts';
import { highestFor, isVersionFor, type Release } from '../../versions/select.ts';
import { isCommit, isExactVersion, isShortCommit, parseVersion, shortVersion } from '../../versions/version.ts';
import { unsupportedRemote, type Remote, type Snapshot } from '../remote.ts';
import { SKIP } from '../skip-reasons.ts';
import { gitRemote } from './remote.ts';
import { gitWithRetries, listReleases } from './repository.ts';
import { withRef, type GitUrl } from './url.ts';

// Questions about a repository that its list of refs cannot answer.

const histories = perRun(() => new Map<string, Promise<string[]>>());

/** The commits that `git rev-list START` gives upstream. Only commits are downloaded, where the server allows that. */
export function listCommits(url: string, start: string): Promise<string[]> {
  return memoize(histories(), `${url} ${start}`, async () => {
    progress(`Fetching the history of ${url}`);
    const cwd = cacheDirectory('git');
    const dir = scratchDirectory(cwd);
    try {
      await gitWithRetries(url, ['clone', '--quiet', '--bare', '--template=', '--filter=tree:0', '--', url, dir], {
        cwd,
      });
      return (await git(['--git-dir=.', 'rev-list', start, '--'], { cwd: dir })).split('\n');
    } finally {
      // The clone's config records the URL, which may hold a password.
      removeAll(dir);
    }
  });
}

/** The full hash of an abbreviated commit. */
async function expandCommit(url: string, abbreviation: string): Promise<string> {
  const fits = (commit = ''): boolean => commit.startsWith(abbreviation.toLowerCase());
  const tip = (await listReleases(url)).find(({ commit }) => fits(commit))?.commit;
  const [commit, another] = tip ? [tip] : (await listCommits(url, '--all')).filter(fits);
  if (commit && !another) return commit;
  const what = commit ? 'several commits that start with' : 'no tag, branch or commit';
  throw new Failure(`${withoutCredentials(url)} has ${what} ${abbreviation}.`, { cause: 'missing-version' });
}

/** Whether the commit is in the history of `branch`, or of any branch if none is given. */
async function isOnBranch(url: string, commit: string, branch?: string): Promise<boolean> {
  const tips = (await listReleases(url)).filter(({ name, isBranch }) => isBranch && (!branch || name === branch));
  if (tips.length === 0) return false;
  if (tips.some((tip) => tip.commit === commit)) return true;
  return (await listCommits(url, branch ? checkRef(`refs/heads/${branch}`) : '--branches')).includes(commit);
}

function spell({ cloneUrl, path, ref }: GitUrl): string {
  const address = path ? `${cloneUrl}//${path}` : cloneUrl;
  return ref ? withRef(address, ref) : address;
}

function directoryAt(cloneUrl: string, dir: string, ref: string): Remote {
  const remote = gitRemote({ cloneUrl, path: dir === '.' ? '' : dir, ref }, spell);
  const isUsable = /^((https?|ssh|git|file):\/\/|[\w.-]+@[\w.-]+:)/i.test(cloneUrl) && !leavesTree(dir);
  return isUsable ? remote : { ...unsupportedRemote(remote.text, SKIP.notGitDirectory), version: remote.version };
}

/** The names of the tags that start with `prefix`, without it. */
function tagsUnder(releases: readonly Release[], prefix = ''): string[] {
  return releases.flatMap(({ name, isBranch }) =>
    !isBranch && name.startsWith(prefix) ? [name.slice(prefix.length)] : [],
  );
}

async function fetchTag(remote: Remote, release: string | undefined): Promise<Snapshot> {
  if (release) return { ...(await remote.at(release).fetch()), release };
  throw new Failure(`${remote.upstream} has no tag within ${remote.version}.`, { cause: 'missing-version' });
}

/** The targetRevision that makes Argo CD take this tag, branch or commit. */
export function withoutTagPrefix(name: string, tagPrefix = ''): string {
  const rest = name.slice(tagPrefix.length);
  return name.startsWith(tagPrefix) && isVersionFor('argocd', rest) ? rest : name;
}

/** A source of an Application. `tagPrefix` applies to a version or a range, and not to any other name. */
export function argoGitRemote(cloneUrl: string, dir: string, revision = '', tagPrefix = ''): Remote {
  const key = [cloneUrl, dir, revision, tagPrefix].join('\n');
  return memoize(argoRemotes(), key, () => resolvedAsArgo(cloneUrl, dir, revision, tagPrefix));
}

/** Cached, since each directory is described several times: as written and as rendered, in both states. */
const argoRemotes = perRun(() => new Map<string, Remote>());

function resolvedAsArgo(cloneUrl: string, dir: string, revision: string, tagPrefix: string): Remote {
  const isVersion = isVersionFor('argocd', revision);
  const isRange = !isVersion && isHelmRange(revision);
  const remote = directoryAt(cloneUrl, dir, isVersion || isRange ? tagPrefix + revision : revision);
  if (remote.unpinnable) return remote;
  const isOwn = ({ name, isBranch }: Release): boolean =>
    withoutTagPrefix(name, tagPrefix) !== name || (isBranch ? !isVersionFor('argocd', name) : !parseVersion(name));
  return {
    ...remote,
    variant: 'argocd',
    floating: isRange || remote.floating,
    at: (next) => argoGitRemote(cloneUrl, dir, withoutTagPrefix(remote.at(next).ref ?? next, tagPrefix), tagPrefix),
    releases: async () => (await listReleases(cloneUrl)).filter((release) => !tagPrefix || isOwn(release)),
    async fetch() {
      if (!isRange && !isShortCommit(remote.version?.toLowerCase() ?? '')) return remote.fetch();
      const releases = await listReleases(cloneUrl);
      const highest = isRange ? highestFor('argocd', tagsUnder(releases, tagPrefix), revision) : undefined;
      if (highest) return fetchTag(remote, tagPrefix + highest);
      // A name can look like a range or a commit, as the branch 1.x does.
      if (releases.some(({ name }) => name === revision)) return remote.at(revision).fetch();
      return isRange ? fetchTag(remote, undefined) : remote.at(await expandCommit(cloneUrl, revision)).fetch();
    },
  };
}

/** Upstream has the commit, but it is not among those that Flux clones. */
export class CommitNotCloned extends Failure {}

function notCloned({ upstream, version }: Remote, branch: string | undefined): Failure {
  const where = branch ? `the branch ${branch}` : 'any branch';
  return new CommitNotCloned(
    `Flux cannot check out ${shortVersion(version)}, since it is not on ${where} of ${upstream}.`,
    {
      cause: 'missing-version',
      remedy: branch
        ? 'Remove ref.branch, or set it to a branch that has the commit.'
        : 'Use ref.tag in place of ref.commit.',
    },
  );
}

export interface FluxRef {
  /** Whether the revision is `ref.semver`, which is a range even if it reads like a tag. */
  isRange?: boolean;
  /** The only branch that Flux clones to find a commit. */
  branch?: string | undefined;
}

/** A GitRepository. */
export function fluxGitRemote(cloneUrl: string, revision: string, { isRange = false, branch }: FluxRef): Remote {
  const remote = directoryAt(cloneUrl, '.', revision);
  if (remote.unpinnable) return remote;
  return {
    ...remote,
    // Destinations are keyed by text, and a commit has to be checked against each reference's own branch.
    text: branch && isCommit(revision) ? `${remote.text}#${branch}` : remote.text,
    variant: isRange ? 'flux semver' : 'flux',
    floating: isRange ? !(isVersionFor('flux', revision) && isExactVersion(revision)) : remote.floating,
    at: (next) => fluxGitRemote(cloneUrl, remote.at(next).ref ?? next, { branch }),
    async fetch() {
      if (isRange) return fetchTag(remote, highestFor('flux', tagsUnder(await listReleases(cloneUrl)), revision));
      const snapshot = await remote.fetch();
      if (isCommit(revision) && !(await isOnBranch(cloneUrl, revision, branch))) throw notCloned(remote, branch);
      return snapshot;
    },
  };
}
