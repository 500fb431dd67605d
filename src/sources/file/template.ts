// A file URL that matches a template under `upstreams` in .addonpinrc.
import { withoutCredentials } from '../../secrets/urls.ts';
import { bareVersion, parseVersion } from '../../versions/version.ts';
import { repositoryName } from '../git/url.ts';
import { encodeSegments, type FileAddress, type HttpUrl } from './remote.ts';

export interface UrlTemplate {
  name: string;
  url: string;
  latest?: string | undefined;
  tags?: string | undefined;
}

const PLACEHOLDER = /\{(version|tag|major|minor|file)\}/g;
const PATTERNS: Record<string, string> = {
  version: String.raw`\d+\.\d[\w.+-]*?`,
  tag: '[^?&]+?',
  major: String.raw`\d+`,
  minor: String.raw`\d+`,
  file: '[^?]+',
};

function match(template: string, url: string): Record<string, string> | undefined {
  const seen = new Set<string>();
  const pattern = template
    .replace(/[.*+?^$()|[\]\\]|\{(?!\w+\})/g, '\\$&')
    .replace(PLACEHOLDER, (_whole, name: string) => {
      const isRepeat = seen.has(name);
      seen.add(name);
      return isRepeat ? `\\k<${name}>` : `(?<${name}>${PATTERNS[name]})`;
    });
  const found = new RegExp(`^${pattern}$`).exec(url);
  return found ? { ...found.groups } : undefined;
}

export function parseTemplated({ origin, host, path, query }: HttpUrl, template: UrlTemplate): FileAddress | undefined {
  const url = withoutCredentials(origin + path + query);
  const fixed = match(template.url, url);
  const parts = fixed ?? (template.latest ? match(template.latest, url) : undefined);
  if (!parts) return undefined;
  const version = parts.tag ?? parts.version ?? 'latest';
  return {
    upstream: template.tags ? repositoryName(template.tags) : `${host}/${template.name}`,
    addon: template.name,
    repository: template.tags,
    path: `${host}:${parts.file ?? template.url.split('/').at(-1)}`,
    version,
    floating: !parseVersion(version),
    rewrite(tag) {
      const [major, minor] = parseVersion(tag)?.numbers ?? [];
      const spelled = { tag: encodeSegments(tag), version: encodeSegments(bareVersion(tag)) };
      const values: Record<string, string | number | undefined> = { ...parts, ...spelled, major, minor };
      const next = template.url.replace(PLACEHOLDER, (_whole, name: string) => String(values[name] ?? ''));
      // Credentials in the original URL are kept only if the host stays the same.
      const bareOrigin = withoutCredentials(origin);
      return next.startsWith(`${bareOrigin}/`) ? origin + next.slice(bareOrigin.length) : next;
    },
  };
}
