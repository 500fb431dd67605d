import { once } from '../base/collections.ts';
import { repositoryName } from '../sources/git/url.ts';
import { tryGitSync } from '../system/git.ts';

export interface GitRemote {
  name: string;
  url: string;
}

/** The remotes of the checkout that the command runs in, `origin` first. */
export const ownRemotes = once((): GitRemote[] => {
  const listing = tryGitSync(['config', '--get-regexp', String.raw`^remote\..*\.url$`]).stdout.toString();
  const all = [...listing.matchAll(/^remote\.(.+)\.url (.*)$/gm)].map(([, name = '', url = '']) => ({ name, url }));
  return all.sort((a, b) => Number(b.name === 'origin') - Number(a.name === 'origin'));
});

/** Clusters and people often reach one repository through different hosts, and some forges add to its path for HTTP. */
function isSameRepository(one: string, other: string): boolean {
  const [a = '', b = ''] = [one, other].map((url) =>
    repositoryName(url)
      .toLowerCase()
      .replace(/^[^/]*(\/v3)?|\/_git(?=\/)/g, ''),
  );
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  return short.lastIndexOf('/') > 0 && long.endsWith(short);
}

function remoteNamed(url: string): GitRemote | undefined {
  const remotes = ownRemotes();
  return (
    remotes.find((remote) => repositoryName(remote.url) === repositoryName(url)) ??
    remotes.find((remote) => isSameRepository(remote.url, url))
  );
}

/** With no remote, or only a path as one, the checkout does not know its own address. */
function lacksAddress(): boolean {
  return ownRemotes().every(({ url }) => /^(file:\/\/|[./]|[A-Z]:)/.test(url));
}

/** `looksOwn` decides where the remotes cannot. */
export function isOwnRepository(url: string, looksOwn: () => boolean): boolean {
  return remoteNamed(url) !== undefined || (lacksAddress() && looksOwn());
}

/** The remote through which this checkout reaches the repository at `url`, or its own. */
export function remoteFor(url: string | undefined): GitRemote | undefined {
  const remotes = ownRemotes();
  return url === undefined
    ? remotes[0]
    : (remoteNamed(url) ?? (remotes.length === 1 && lacksAddress() ? remotes[0] : undefined));
}
