// A few small files of a release, without the download of all the others.
import { Failure } from '../../base/failure.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { cacheDirectory } from '../../system/cache.ts';
import { removeAll, scratchDirectory } from '../../system/cleanup.ts';
import { checkRef, nulSeparated, tryGit } from '../../system/git.ts';
import { gitFailure } from './repository.ts';

/** The user has not asked for these files, so nothing may ask for a password on their account. */
const NO_PROMPTS = {
  GIT_TERMINAL_PROMPT: '0',
  GIT_ASKPASS: '',
  GCM_INTERACTIVE: 'never',
  SSH_ASKPASS_REQUIRE: 'never',
};
const CONFIG = ['protocol.ext.allow=never', 'gc.auto=0', 'maintenance.auto=false', 'fetch.negotiationAlgorithm=noop'];

/**
 * Reads the files that `choose` picks from all paths at the tag. The trees come first and then only those files,
 * where the server allows a partial clone. It makes one attempt, and never prompts.
 */
export async function readFilesAt(
  url: string,
  tag: string,
  choose: (paths: string[]) => string[],
): Promise<Map<string, Buffer>> {
  const dir = scratchDirectory(cacheDirectory('git'));
  const quietly = async (args: string[], input = ''): Promise<Buffer> => {
    const config = CONFIG.flatMap((pair) => ['-c', pair]);
    const { status, stdout, stderr } = await tryGit([...config, ...args], { cwd: dir, env: NO_PROMPTS, input });
    if (status === 0) return stdout;
    throw gitFailure(url, stderr);
  };
  const inClone = (args: string[], input?: string) => quietly(['--git-dir=.', ...args], input);
  try {
    const shallow = ['--depth=1', '--filter=blob:none', '--no-tags', `--branch=${checkRef(tag)}`];
    await quietly(['clone', '--quiet', '--bare', '--template=', '--origin=origin', ...shallow, '--', url, '.']);
    const ids = new Map(
      nulSeparated(await inClone(['ls-tree', '-r', '-z', 'HEAD'])).flatMap((line) => {
        const [, id, path] = /^100\d+ blob (\w+)\t(.+)$/.exec(line) ?? [];
        return id && path ? [[path, id] as const] : [];
      }),
    );
    const paths = choose([...ids.keys()]);
    if (paths.length === 0) return new Map();
    const input = paths.map((path) => `${ids.get(path)}\n`).join('');
    // Git would otherwise fetch each missing file in a request of its own. A full clone lacks none, so this may fail.
    const fetch = ['fetch', '--quiet', '--no-tags', '--no-write-fetch-head', '--filter=blob:none', '--stdin', 'origin'];
    await inClone(fetch, input).catch(() => undefined);
    const batch = await inClone(['cat-file', '--batch=%(objectsize)'], input);
    let offset = 0;
    return new Map(
      paths.map((path) => {
        const start = batch.indexOf('\n', offset) + 1;
        const end = start + Number(batch.toString('latin1', offset, start));
        if (Number.isNaN(end)) throw new Failure(`git could not read ${path} of ${withoutCredentials(url)}.`);
        offset = end + 1;
        return [path, batch.subarray(start, end)];
      }),
    );
  } finally {
    // The clone's config records the URL, which may hold a password.
    removeAll(dir);
  }
}
