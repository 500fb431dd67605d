import { parseForgeRaw } from '../file/forge-raw.ts';
import { parseForgeRelease } from '../file/forge-release.ts';
import { parsePlainHost } from '../file/plain-host.ts';
import { fileRemote, splitHttpUrl, type HttpUrl } from '../file/remote.ts';
import { parseTemplated, type UrlTemplate } from '../file/template.ts';
import { parseGitBase } from '../git/remote.ts';
import { unsupportedRemote, type Remote } from '../remote.ts';
import { SKIP } from '../skip-reasons.ts';

/** What the field that holds a reference can load. */
export type Accepts = 'file' | 'directory' | 'either';

const GIT_HOSTS = /^(www\.)?(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)(:443)?$/;

/** Kustomize tries a download and then git. To work offline, this predicts from the URL which one will succeed. */
function looksLikeGit({ host, path, query }: HttpUrl): boolean {
  if (/\.(ya?ml|json)$/i.test(path)) return false;
  return /[?&](ref|version)=/.test(query) || /\/\/|\.git(\/|$)|\/_git\//.test(path) || GIT_HOSTS.test(host);
}

/** Returns undefined for a local path. */
export function parseRemote(
  text: string,
  accepts: Accepts,
  templates: readonly UrlTemplate[] = [],
): Remote | undefined {
  if (text.startsWith('.')) return undefined;
  const url = accepts === 'directory' ? undefined : splitHttpUrl(text);
  if (!url) {
    const base = accepts === 'file' ? undefined : parseGitBase(text);
    return base ?? (/^[a-z+:]+:\/\//i.test(text) ? unsupportedRemote(text, SKIP.unsupportedScheme) : undefined);
  }
  const isGitPath = /\/\/|\.git\//.test(url.path) && !/\.(ya?ml|json)$/i.test(url.path);
  const known =
    templates.map((template) => parseTemplated(url, template)).find(Boolean) ??
    (isGitPath ? undefined : (parseForgeRelease(url) ?? parseForgeRaw(url)));
  const base = !known && accepts === 'either' && looksLikeGit(url) ? parseGitBase(text) : undefined;
  const parseAgain = (next: string): Remote =>
    parseRemote(next, 'file', templates) ?? unsupportedRemote(next, SKIP.notUrl);
  return base ?? fileRemote(text, known ?? parsePlainHost(url), parseAgain);
}
