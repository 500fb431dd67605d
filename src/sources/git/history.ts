// Questions about a repository that its list of refs cannot answer.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { Failure } from '../../base/failure.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { cacheDirectory } from '../../system/cache.ts';
import { removeAll, scratchDirectory } from '../../system/cleanup.ts';
import { checkRef, git } from '../../system/git.ts';
import { progress } from '../../system/terminal.ts';
import { gitWithRetries, listReleases } from './repository.ts';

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
export async function expandCommit(url: string, abbreviation: string): Promise<string> {
  const fits = (commit = ''): boolean => commit.startsWith(abbreviation.toLowerCase());
  const tip = (await listReleases(url)).find(({ commit }) => fits(commit))?.commit;
  const [commit, another] = tip ? [tip] : (await listCommits(url, '--all')).filter(fits);
  if (commit && !another) return commit;
  const what = commit ? 'several commits that start with' : 'no tag, branch or commit';
  throw new Failure(`${withoutCredentials(url)} has ${what} ${abbreviation}.`, { cause: 'missing-version' });
}

/** Whether the commit is in the history of `branch`, or of any branch if none is given. */
export async function isOnBranch(url: string, commit: string, branch?: string): Promise<boolean> {
  const tips = (await listReleases(url)).filter(({ name, isBranch }) => isBranch && (!branch || name === branch));
  if (tips.length === 0) return false;
  if (tips.some((tip) => tip.commit === commit)) return true;
  return (await listCommits(url, branch ? checkRef(`refs/heads/${branch}`) : '--branches')).includes(commit);
}
