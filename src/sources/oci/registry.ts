// The read side of the OCI distribution API.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { textAt, textsAt } from '../../data/access.ts';
import { keepSecret } from '../../secrets/known.ts';
import { basicAuthorization, isSuccess, replyFailure, send, type Reply, type Request } from '../../system/http.ts';
import { isLoopback, tokenFor } from '../../system/tokens.ts';
import { parseJson } from '../../yaml/data.ts';
import { registryLogin, TOKEN_USER, type Login } from '../login.ts';

const MAX_PAGES = 1000;

/** A registry answers 404 for an image whose type the client does not accept. */
export const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const origins = perRun(() => new Map<string, Promise<string>>());

/** Like Docker, this falls back to plain HTTP only for a registry on loopback. */
function originOf(host: string): Promise<string> {
  return memoize(origins(), host, async () => {
    const secure = `https://${host}`;
    if (!isLoopback(new URL(secure))) return secure;
    const answer = await send(`${secure}/v2/`).catch(asFailure);
    return answer instanceof Failure && /wrong.version|packet.length/i.test(answer.message) ? `http://${host}` : secure;
  });
}

async function loginFor(origin: string): Promise<Login | undefined> {
  const url = new URL(origin);
  const token = tokenFor(url);
  return token ? { user: 'addonpin', secret: token } : registryLogin(url.host);
}

async function answerChallenge(origin: string, name: string, challenge: string): Promise<string | undefined> {
  const login = await loginFor(origin);
  const basic = login && basicAuthorization(login.user, login.secret);
  const field = (key: string): string | undefined =>
    new RegExp(`\\b${key}=(?:"([^"]*)"|([^\\s,]+))`, 'i').exec(challenge)?.slice(1).join('');
  const realm = /^Bearer/i.test(challenge) ? field('realm') : undefined;
  if (!realm || !URL.canParse(realm)) return basic;
  const url = new URL(realm);
  if (url.protocol !== 'https:' && !(isLoopback(url) && isLoopback(new URL(origin)))) {
    throw new Failure(`${origin} asks for a login over plain HTTP, at ${realm}.`);
  }

  const query = { service: field('service') ?? '', scope: field('scope') ?? `repository:${name}:pull` };
  const refresh = login?.user === TOKEN_USER && { grant_type: 'refresh_token', refresh_token: login.secret };
  const form = refresh && new URLSearchParams({ ...query, ...refresh, client_id: 'addonpin' });
  if (!form) for (const [key, value] of Object.entries(query)) url.searchParams.set(key, value);
  const reply = await send(url.href, form ? { form } : { authorization: basic });
  if (reply.status >= 500 || reply.status === 429) throw replyFailure(realm, reply);
  const token = textAt(parseJson(reply.body), 'token') ?? textAt(parseJson(reply.body), 'access_token');
  return token && `Bearer ${keepSecret(token)}`;
}

const authorizations = perRun(() => new Map<string, string | undefined>());

export class Registry {
  readonly #host: string;
  readonly #name: string;

  /** `repository` is `host/path`. */
  constructor(repository: string) {
    const [host = '', ...path] = repository.split('/');
    this.#host = /^(index\.)?docker\.io$/.test(host) ? 'registry-1.docker.io' : host;
    this.#name = path.join('/');
  }

  async get(path: string, request: Pick<Request, 'accept' | 'isArchive' | 'isHead'> = {}): Promise<Reply> {
    const origin = await originOf(this.#host);
    const url = new URL(path, `${origin}/v2/${this.#name}/`);
    if (url.origin !== origin) throw new Failure(`${origin} links its next page of tags to another host, ${url.host}.`);
    const key = `${origin}/${this.#name}`;
    let reply = await send(url.href, { ...request, authorization: authorizations().get(key) });
    if (reply.status === 401) {
      // After a redirect to another registry, that registry's own login answers its challenge.
      const asking = new URL(reply.visited.at(-1) ?? url);
      const authorization = await answerChallenge(
        asking.origin,
        this.#name,
        reply.headers.get('www-authenticate') ?? '',
      );
      if (asking.origin === origin) authorizations().set(key, authorization);
      reply = { ...(await send(asking.href, { ...request, authorization })), visited: reply.visited };
    }
    if (isSuccess(reply)) return reply;
    const failure = replyFailure(url.href, reply);
    if (failure.cause !== 'unauthorised') throw failure;
    throw new Failure(failure.message, {
      cause: 'unauthorised',
      remedy: `Check the name. If it is private, run \`helm registry login ${this.#host}\`.`,
    });
  }

  /** Throws where the registry does not say, as when it wants a login or limits the rate. */
  async hasManifest(reference: string): Promise<boolean> {
    // Docker Hub counts a GET of a manifest as a pull, but not a HEAD.
    const request = { accept: MANIFEST_TYPES, isHead: true };
    const reply = await this.get(`manifests/${reference}`, request).catch(asFailure);
    if (reply instanceof Failure && !reply.isMissing) throw reply;
    return !(reply instanceof Failure);
  }

  async tags(): Promise<string[]> {
    const tags: string[] = [];
    let next: string | undefined = 'tags/list';
    for (let page = 0; next !== undefined; page++) {
      if (page === MAX_PAGES) {
        throw new Failure(`The tags of ${this.#host}/${this.#name} fill more than ${MAX_PAGES} pages.`);
      }
      const reply: Reply = await this.get(next);
      tags.push(...textsAt(parseJson(reply.body), 'tags'));
      const link = /<([^>]*)>[^,]*\brel="?next/.exec(reply.headers.get('link') ?? '')?.[1];
      next = link && new URL(link, reply.visited[0]).href;
    }
    return tags;
  }
}
