// A file attached to a release on GitHub, GitLab or Gitea.
import { listAt, textAt } from '../../data/access.ts';
import { isSuccess, send, type Reply } from '../../system/http.ts';
import { basename } from '../../tree/paths.ts';
import { bareVersion, FLOATING_NAMES, parseVersion, replaceVersion } from '../../versions/version.ts';
import { parseJson } from '../../yaml/data.ts';
import { repositoryName } from '../git/url.ts';
import { decodeSegments, encodeSegments, type FileAddress, type HttpUrl } from './remote.ts';

const GITHUB = /^\/(?<slug>[^/]+\/[^/]+)\/releases\/(?:latest\/download|download\/(?<tag>.+))\/(?<asset>[^/]+)$/;
const GITLAB = /^\/(?<slug>.+?)\/-\/releases\/(?:permalink\/latest|(?<tag>[^/]+))\/downloads\/(?<asset>.+)$/;

/** GitHub serves the assets of a private repository through its API only. */
async function throughGitHubApi(releaseUrl: string, asset: string, authorization: string): Promise<Reply> {
  const release = await send(releaseUrl, { authorization, accept: 'application/vnd.github+json' });
  if (!isSuccess(release)) return release;
  const found = listAt(parseJson(release.body), 'assets').find((candidate) => textAt(candidate, 'name') === asset);
  const url = textAt(found, 'url');
  if (!url?.startsWith(`${new URL(releaseUrl).origin}/`)) return { ...release, status: 404 };
  return send(url, { authorization, accept: 'application/octet-stream' });
}

export function parseForgeRelease({ origin, host, path, query }: HttpUrl): FileAddress | undefined {
  const onGitLab = GITLAB.exec(path);
  const { slug, tag: written, asset } = (onGitLab ?? GITHUB.exec(path))?.groups ?? {};
  if (!slug || !asset) return undefined;
  const tag = written && decodeSegments(written);
  const upstream = repositoryName(`${origin}/${slug}`);

  async function withToken(authorization: string): Promise<Reply> {
    if (onGitLab) {
      const project = `${origin}/api/v4/projects/${encodeURIComponent(slug ?? '')}`;
      return send(`${project}/releases/${written ?? 'permalink/latest'}/downloads/${asset}`, { authorization });
    }
    // Gitea accepts a token on the download URL itself.
    const direct = host === 'github.com' ? undefined : await send(origin + path + query, { authorization });
    if (direct && isSuccess(direct) && !direct.headers.get('content-type')?.includes('html')) return direct;
    // GitHub's own cloud has a host for its API, and Enterprise Server a path.
    const api = host === 'github.com' || host.endsWith('.ghe.com') ? `https://api.${host}` : `${origin}/api/v3`;
    const release = `${api}/repos/${slug}/releases/${written ? `tags/${written}` : 'latest'}`;
    return throughGitHubApi(release, decodeSegments(asset ?? ''), authorization);
  }

  return {
    upstream,
    addon: basename(upstream),
    repository: `${origin}/${slug}`,
    path: `release:${asset}`,
    version: tag ?? 'latest',
    floating: !tag || FLOATING_NAMES.releaseTag.test(tag),
    withToken,
    rewrite(version) {
      const number = encodeSegments(bareVersion(version));
      const file = tag && parseVersion(tag) ? replaceVersion(asset, bareVersion(tag), number) : asset;
      if (onGitLab) return `${origin}/${slug}/-/releases/${encodeURIComponent(version)}/downloads/${file}${query}`;
      const spelled = written?.includes('%2F') ? encodeURIComponent(version) : encodeSegments(version);
      return `${origin}/${slug}/releases/download/${spelled}/${file}${query}`;
    },
  };
}
