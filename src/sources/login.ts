// The logins that the user has given to Helm and Docker.
import fs from 'node:fs';
import path from 'node:path';
import { currentContext } from '../base/context.ts';
import { at, listAt, mappingAt, textAt } from '../data/access.ts';
import { keepSecret } from '../secrets/known.ts';
import { homeDirectory } from '../system/cache.ts';
import {
  basicAuthorization,
  download,
  isSuccess,
  replyFailure,
  send,
  type Download,
  type Request,
} from '../system/http.ts';
import { run } from '../system/process.ts';
import { parseJson, parseLoose } from '../yaml/data.ts';

export interface Login {
  user: string;
  secret: string;
}

/** Docker's name for a login whose secret is an OAuth refresh token. */
export const TOKEN_USER = '<token>';

function helmConfig(...names: string[]): string {
  const { HELM_CONFIG_HOME, XDG_CONFIG_HOME, APPDATA } = currentContext().env;
  const usual =
    process.platform === 'darwin'
      ? path.join(homeDirectory(), 'Library', 'Preferences')
      : (APPDATA ?? path.join(homeDirectory(), '.config'));
  return path.join(HELM_CONFIG_HOME || path.join(XDG_CONFIG_HOME || usual, 'helm'), ...names);
}

function readIfPresent(file: string): string {
  return fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '';
}

/** As helm does, this sends the login of `helm repo add` to the repository's own origin only. */
export async function downloadFromRepository(
  repository: string,
  url: string,
  request: Request = {},
): Promise<Download> {
  const file = currentContext().env.HELM_REPOSITORY_CONFIG || helmConfig('repositories.yaml');
  const bare = (address = ''): string => address.replace(/\/+$/, '');
  const known = listAt(parseLoose(readIfPresent(file), file)[0], 'repositories').find(
    (entry) => bare(textAt(entry, 'url')) === bare(repository),
  );
  const [user, password] = [textAt(known, 'username'), textAt(known, 'password')];
  if (!user || !password || !URL.canParse(url) || new URL(url).origin !== new URL(repository).origin) {
    return download(url, undefined, request);
  }
  const reply = await send(url, { ...request, authorization: basicAuthorization(user, password) });
  if (!isSuccess(reply)) throw replyFailure(url, reply);
  // Kustomize runs helm with a configuration of its own, which lacks this login.
  return { ...reply, neededToken: true };
}

async function loginIn(config: unknown, host: string): Promise<Login | undefined> {
  const server = host === 'registry-1.docker.io' ? 'https://index.docker.io/v1/' : host;
  const helper = textAt(config, 'credHelpers', server) ?? textAt(config, 'credsStore');
  const stored =
    helper && /^[\w-]+$/.test(helper)
      ? parseJson((await run(`docker-credential-${helper}`, ['get'], { input: server })).stdout)
      : undefined;
  const key = Object.keys(mappingAt(config, 'auths')).find(
    (name) => name === server || name.replace(/^https?:\/\/|\/.*$/g, '') === host,
  );
  const entry = at(config, 'auths', key ?? '');
  const [user, password] = Buffer.from(textAt(entry, 'auth') ?? '', 'base64')
    .toString()
    .split(/:(.*)/s);
  const logins = [
    { user: textAt(stored, 'Username'), secret: textAt(stored, 'Secret') },
    { user: TOKEN_USER, secret: textAt(entry, 'identitytoken') },
    { user, secret: password },
    { user: textAt(entry, 'username'), secret: textAt(entry, 'password') },
  ];
  const found = logins.find((login) => login.user && login.secret);
  return found && { user: found.user ?? '', secret: keepSecret(found.secret ?? '') };
}

export async function registryLogin(host: string): Promise<Login | undefined> {
  const files = [
    currentContext().env.HELM_REGISTRY_CONFIG || helmConfig('registry', 'config.json'),
    path.join(currentContext().env.DOCKER_CONFIG || path.join(homeDirectory(), '.docker'), 'config.json'),
  ];
  for (const file of files) {
    const login = await loginIn(parseJson(readIfPresent(file)), host);
    if (login) return login;
  }
  return undefined;
}
