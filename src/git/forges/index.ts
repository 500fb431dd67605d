import { currentContext } from '../../base/context.ts';
import { Failure } from '../../base/failure.ts';
import { repositoryName } from '../../sources/git/url.ts';
import { run } from '../../system/process.ts';
import type { Address, Forge } from './forge.ts';
import { github } from './github.ts';
import { gitlab } from './gitlab.ts';

/** The hosts that take SSH on port 443. */
const SSH_HOSTS: Record<string, string> = { 'ssh.github.com': 'github.com', 'altssh.gitlab.com': 'gitlab.com' };

async function addressOf(url: string): Promise<Address | undefined> {
  const [, written, path] = /^(\w[\w.-]*)(?::\d+)?\/([\w.-]+(?:\/[\w.-]+)+)$/.exec(repositoryName(url)) ?? [];
  if (!written || !path) return undefined;
  // A host such as `work` or `github.com-work` is an alias from ~/.ssh/config.
  const isAlias = !/^https?:/i.test(url) && !/\.[a-z\d]+$/.test(written);
  const settings = isAlias ? (await run('ssh', ['-G', written])).stdout.toString() : '';
  const host = /^hostname (\S+)$/m.exec(settings)?.[1] ?? written;
  return { host: SSH_HOSTS[host] ?? host, path };
}

function isNamedBy(host: string, ...variables: string[]): boolean {
  return variables.some(
    (name) =>
      currentContext()
        .env[name]?.replace(/^https?:\/\/|[:/]\d*\/?$/g, '')
        .toLowerCase() === host,
  );
}

/** The forge that hosts the repository at this remote URL. */
export async function forgeAt(url: string): Promise<Forge> {
  const address = await addressOf(url);
  if (!address) {
    throw new Failure(`The remote ${url} is not a repository on GitHub or GitLab.`, {
      remedy: 'Use --branches, and push the branches yourself.',
    });
  }
  const { host } = address;
  if (host === 'github.com' || isNamedBy(host, 'GH_HOST', 'GITHUB_SERVER_URL')) return github(address);
  if (host === 'gitlab.com' || isNamedBy(host, 'GITLAB_HOST', 'CI_SERVER_HOST')) return gitlab(address);
  for (const [program, open] of [
    ['gh', github],
    ['glab', gitlab],
  ] as const) {
    if ((await run(program, ['auth', 'status', `--hostname=${host}`])).status === 0) return open(address);
  }
  throw new Failure(`Neither gh nor glab is installed and logged in to ${host}.`, {
    remedy: `Log in with one of them, or set GH_HOST or GITLAB_HOST to ${host} beside its token.`,
  });
}
