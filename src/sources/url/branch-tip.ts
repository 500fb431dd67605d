// Finds the branch that a pinned commit follows, and where that branch is now.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { cacheDirectory } from '../../system/cache.ts';
import { removeAll, scratchDirectory } from '../../system/cleanup.ts';
import { checkRef, git } from '../../system/git.ts';
import { progress } from '../../system/terminal.ts';
import { parseForgeRaw } from '../file/forge-raw.ts';
import { splitHttpUrl } from '../file/remote.ts';
import { listCommits } from '../git/revision.ts';
import { gitWithRetries } from '../git/repository.ts';
import { parseGitUrl } from '../git/url.ts';
import type { Remote } from '../remote.ts';

export interface BranchTip {
  branch: string;
  commit: string;
  isDefault: boolean;
}

const known = perRun(() => new Map<string, Promise<BranchTip[]>>());

/** The branches whose history holds the commit. Only commits are downloaded, where the server allows that. */
function descendantsOf(url: string, commit: string): Promise<BranchTip[]> {
  return memoize(known(), `${url} ${commit}`, async () => {
    progress(`Fetching the history of ${url}`);
    const cwd = cacheDirectory('git');
    const dir = scratchDirectory(cwd);
    try {
      const clone = ['clone', '--quiet', '--bare', '--no-tags', '--template=', '--filter=tree:0', '--', url, dir];
      await gitWithRetries(url, clone, { cwd });
      const inClone = (...args: string[]) => git(['--git-dir=.', ...args], { cwd: dir });
      const full = (await inClone('rev-list', '--branches', '--')).split('\n').find((hash) => hash.startsWith(commit));
      const format = '--format=%(objectname) %(HEAD)%(refname:lstrip=2)';
      const lines = full ? (await inClone('for-each-ref', format, `--contains=${full}`, 'refs/heads')).split('\n') : [];
      return lines.map((line) => {
        const [, tip = '', mark, branch = ''] = /^(\w+) ([* ])(.*)/.exec(line) ?? [];
        return { branch, commit: tip, isDefault: mark === '*' };
      });
    } finally {
      // The clone's config records the URL, which may hold a password.
      removeAll(dir);
    }
  });
}

function repositoryOf({ kind, text }: Remote): string | undefined {
  if (kind === 'git') return parseGitUrl(text)?.cloneUrl;
  const url = kind === 'file' ? splitHttpUrl(text) : undefined;
  return url && parseForgeRaw(url)?.repository;
}

/**
 * The tip of the branch that has the remote's commit in its history: the branch that Flux is told to clone, else
 * the one in the lock unless upstream has deleted it, else the default branch, else the only such branch.
 */
export async function branchTipOf(remote: Remote, lockedBranch?: string): Promise<BranchTip | undefined> {
  const url = repositoryOf(remote);
  if (!url || !remote.version) return undefined;
  const tips = await descendantsOf(url, remote.version);
  const named = remote.variant === 'flux' ? /#(.+)/.exec(remote.text)?.[1] : undefined;
  const isLocked = (await remote.releases())?.some(({ name, isBranch }) => isBranch && name === lockedBranch);
  if (named ?? isLocked) return tips.find(({ branch }) => branch === (named ?? lockedBranch));
  return tips.length === 1 ? tips[0] : tips.find(({ isDefault }) => isDefault);
}

/** Whether the remote's commit is in the history of `commit` upstream. Undefined if the repository is unknown. */
export async function isAncestorOf(remote: Remote, commit: string): Promise<boolean | undefined> {
  const [url, own] = [repositoryOf(remote), remote.version?.toLowerCase()];
  if (!url || !own) return undefined;
  return (await listCommits(url, checkRef(commit))).some((hash) => hash.startsWith(own));
}
