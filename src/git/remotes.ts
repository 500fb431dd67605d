import { memoize } from '../base/collections.ts';
import { perRun } from '../base/context.ts';
import { repositoryName } from '../sources/git/url.ts';
import { tryGitSync } from '../system/git.ts';

export interface GitRemote {
  name: string;
  url: string;
}

/** The remotes of the checkout that the command runs in, `origin` first. */
export const ownRemotes = perRun((): GitRemote[] => {
  const listing = tryGitSync(['config', '--get-regexp', String.raw`^remote\..*\.url$`]).stdout.toString();
  const all = [...listing.matchAll(/^remote\.(.+)\.url (.*)$/gm)].map(([, name = '', url = '']) => ({ name, url }));
  return all.sort((a, b) => Number(b.name === 'origin') - Number(a.name === 'origin'));
});

/** Ignores the host, as one repository is often reached through several, and the path parts that Azure DevOps adds. */
function isSameRepository(first: string, other: string): boolean {
  const [a = '', b = ''] = [first, other].map((url) =>
    repositoryName(url)
      .toLowerCase()
      .replace(/^[^/]*(\/v3)?|\/_git(?=\/)/g, ''),
  );
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  return short.lastIndexOf('/') > 0 && long.endsWith(short);
}

const remotesByUrl = perRun(() => new Map<string, GitRemote | undefined>());

function remoteNamed(url: string): GitRemote | undefined {
  const remotes = ownRemotes();
  return memoize(
    remotesByUrl(),
    url,
    () =>
      remotes.find((remote) => repositoryName(remote.url) === repositoryName(url)) ??
      remotes.find((remote) => isSameRepository(remote.url, url)),
  );
}

/** Whether the checkout's own URL is unknown, because it has no remote or only local paths as remotes. */
function lacksAddress(): boolean {
  return ownRemotes().every(({ url }) => /^(file:\/\/|[./]|[A-Z]:)/.test(url));
}

/** A cluster may read the repository from a mirror of the same name, or have its URL filled in by a script. */
function mayStandForOwn(url: string): boolean {
  const nameOf = (address: string) => repositoryName(address).toLowerCase().split('/').at(-1);
  return /\$\{?\w|<\w+>/.test(url) || ownRemotes().some((remote) => nameOf(remote.url) === nameOf(url));
}

/** Whether `url` names this checkout's repository. `looksOwn` decides where the URLs alone do not. */
export function isOwnRepository(url: string, looksOwn: () => boolean): boolean {
  return remoteNamed(url) !== undefined || ((lacksAddress() || mayStandForOwn(url)) && looksOwn());
}

/** The git remote that points at `url`, or the default remote if no URL is given. */
export function remoteFor(url: string | undefined): GitRemote | undefined {
  const remotes = ownRemotes();
  return url === undefined
    ? remotes[0]
    : (remoteNamed(url) ?? (remotes.length === 1 && lacksAddress() ? remotes[0] : undefined));
}
