import fs from 'node:fs';
import path from 'node:path';
import { currentContext, perRun } from '../base/context.ts';
import { errorCode, Failure } from '../base/failure.ts';
import { at, textAt } from '../data/access.ts';
import { keepSecret } from '../secrets/known.ts';
import { decodeText, parseLoose } from '../yaml/data.ts';
import { homeDirectory } from './cache.ts';

const GITHUB_HOSTS = new Set(['github.com', 'api.github.com', 'raw.githubusercontent.com']);

const userConfig = perRun(() => {
  const file = path.join(
    currentContext().env.XDG_CONFIG_HOME || path.join(homeDirectory(), '.config'),
    'addonpin',
    'config.yaml',
  );
  try {
    return parseLoose(decodeText(fs.readFileSync(file), file), file)[0];
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
    return undefined;
  }
});

/** Dots and dashes are encoded differently, so that `a-b.test` never gets the token of `a.b.test`. */
export function tokenVariable(host: string): string {
  return `ADDONPIN_TOKEN_${host.toUpperCase().replaceAll('-', '__').replaceAll('.', '_').replace(':', '_PORT_')}`;
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || /^127(\.\d+){3}$/.test(hostname);
}

/** The token for a URL's host. Only the environment and the user's own config decide, never the checkout. */
export function tokenFor(url: URL): string | undefined {
  const { protocol, host } = url;
  if ((protocol !== 'https:' && !isLoopback(url)) || /_|\.port\.\d+$/.test(host)) return undefined;
  const hosts = GITHUB_HOSTS.has(host) ? [host, 'github.com'] : [host];
  const token =
    hosts
      .map((name) => currentContext().env[tokenVariable(name)] || textAt(at(userConfig(), 'tokens'), name))
      .find(Boolean) ??
    (GITHUB_HOSTS.has(host) ? currentContext().env.GITHUB_TOKEN || currentContext().env.GH_TOKEN : undefined);
  if (token && /[^\x20-\x7E]/.test(token.trim())) {
    throw new Failure(`The token for ${host} contains a line break or another invalid character.`, {
      cause: 'unauthorised',
    });
  }
  return token ? keepSecret(token.trim()) : undefined;
}
