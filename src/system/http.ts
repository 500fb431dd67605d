import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { perRun } from '../base/context.ts';
import { errorCode, errorMessage, Failure } from '../base/failure.ts';
import { LIMITS, megabytes } from '../base/limits.ts';
import { keepSecret } from '../secrets/known.ts';
import { withoutCredentials } from '../secrets/urls.ts';
import { tokenFor, tokenVariable } from './tokens.ts';

export interface Reply {
  status: number;
  headers: Headers;
  body: Buffer;
  /** Each URL that was requested, redirects included. */
  visited: string[];
}

export interface Request {
  accept?: string;
  /** Sent to the first origin only. */
  authorization?: string | undefined;
  /** Asks for the status and the headers only. */
  isHead?: boolean;
  /** A form to POST. */
  form?: URLSearchParams;
  /** Takes the body as it is sent. Some hosts label a stored .tgz with `Content-Encoding: gzip`. */
  isArchive?: boolean;
}

const ENCODING_HEADER = 'x-addonpin-content-encoding';
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const TRANSIENT_STATUSES = new Set([408, 429, 500, 502, 503, 504]);
const PERMANENT_ERRORS =
  /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|ENOTFOUND|ERR_INVALID|bad port|wrong.version|packet.length/i;

// undici takes longer to load than an offline command takes to run.
const loadFetch = perRun(async () => (await import('./http-dispatcher.ts')).createFetch(ENCODING_HEADER));

function tooLarge(url: URL): Failure {
  return new Failure(`${url.href} is larger than the limit of ${megabytes(LIMITS.downloadBytes)}.`);
}

async function readBody(url: URL, response: Response, onProgress: () => void): Promise<Buffer> {
  if (Number(response.headers.get('content-length')) > LIMITS.downloadBytes) throw tooLarge(url);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    onProgress();
    size += chunks[chunks.push(chunk) - 1]?.length ?? 0;
    if (size > LIMITS.downloadBytes) throw tooLarge(url);
  }
  return Buffer.concat(chunks);
}

function decode(url: URL, { headers, body }: Pick<Reply, 'headers' | 'body'>): Buffer {
  if (headers.get(ENCODING_HEADER) !== 'gzip' || body.length === 0) return body;
  try {
    return gunzipSync(body, { maxOutputLength: LIMITS.downloadBytes });
  } catch (error) {
    throw errorCode(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(url) : error;
  }
}

async function exchange(url: URL, headers: Record<string, string>, { form, isHead }: Request) {
  const fetch = await loadFetch();
  const controller = new AbortController();
  const giveUp = (seconds: number, why: string) =>
    setTimeout(
      () => controller.abort(new Failure(`${url.href} ${why} ${seconds} s.`, { cause: 'unreachable' })),
      seconds * 1000,
    );
  const stall = giveUp(LIMITS.stallSeconds, 'sent nothing for');
  const deadline = giveUp(LIMITS.transferSeconds, 'took longer than');
  try {
    const method = isHead ? { method: 'HEAD' } : form && { method: 'POST', body: form };
    const response = await fetch(url, { headers, redirect: 'manual', signal: controller.signal, ...method });
    const body = await readBody(url, response, () => stall.refresh());
    return { status: response.status, headers: response.headers, body };
  } catch (error) {
    controller.abort();
    throw error;
  } finally {
    clearTimeout(stall);
    clearTimeout(deadline);
  }
}

function parseUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:') throw new Failure(`${text} is not an HTTP address.`);
  if (base?.protocol === 'https:' && url.protocol === 'http:') {
    throw new Failure(`${base.href} redirects to plain HTTP, at ${url.href}.`);
  }
  return url;
}

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${keepSecret(Buffer.from(`${user}:${keepSecret(password)}`).toString('base64'))}`;
}

/** Follows redirects manually, so that credentials never reach another origin. */
async function followRedirects(address: string, request: Request): Promise<Reply> {
  let url = parseUrl(address);
  const { origin, username, password } = url;
  const inUrl = username ? basicAuthorization(decodeURIComponent(username), decodeURIComponent(password)) : undefined;
  const authorization = request.authorization ?? inUrl;
  const visited: string[] = [];
  for (;;) {
    url.username = url.password = '';
    visited.push(url.href);
    const encoding = request.isArchive ? 'identity' : 'gzip';
    const headers = { accept: request.accept ?? '*/*', 'accept-encoding': encoding, 'user-agent': 'addonpin' };
    const reply =
      url.origin === origin
        ? await exchange(url, authorization ? { ...headers, authorization } : headers, request)
        : await exchange(url, headers, { isHead: request.isHead });
    const location = reply.headers.get('location');
    if (!REDIRECTS.has(reply.status) || !location) {
      return { ...reply, body: request.isArchive ? reply.body : decode(url, reply), visited };
    }
    if (visited.length > LIMITS.redirects) {
      throw new Failure(`${address} redirects more than ${LIMITS.redirects} times.`);
    }
    url = parseUrl(location, url);
  }
}

/** GitHub's primary rate limit has no Retry-After, but says when it is reset. */
function secondsUntilReset({ status, headers }: Reply): number | undefined {
  const isLimited = (status === 403 || status === 429) && headers.get('x-ratelimit-remaining') === '0';
  const seconds = Number(headers.get('x-ratelimit-reset')) - Date.now() / 1000;
  return isLimited && seconds > 0 ? seconds : undefined;
}

/** GitHub forbids another request within a minute of a secondary rate limit that names no wait. */
function isSecondaryLimit({ status, headers, body }: Reply): boolean {
  if (!headers.has('x-github-request-id')) return false;
  return status === 429 || (status === 403 && body.includes('secondary rate limit'));
}

function retryAfterSeconds(reply: Reply): number | undefined {
  const value = reply.headers.get('retry-after') ?? '';
  const seconds = /^\d+$/.test(value) ? Number(value) : (Date.parse(value) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? secondsUntilReset(reply) : Math.max(0, seconds);
}

function rootCause(error: unknown): string {
  if (error instanceof Error && error.cause instanceof Error) return rootCause(error.cause);
  const code = errorCode(error) ?? '';
  const message = errorMessage(error);
  return message.includes(code) ? message : `${message} (${code})`;
}

/** Sends a request and returns any status. A retry starts over, since resuming could join two versions of a file. */
export async function send(url: string, request: Request = {}): Promise<Reply> {
  for (let attempt = 1; ; attempt++) {
    let wait = 0.1 * 3 ** (attempt - 1);
    const isLast = attempt === LIMITS.attempts;
    try {
      const reply = await followRedirects(url, request);
      const asked = retryAfterSeconds(reply);
      // GitHub answers a secondary rate limit with 403 and Retry-After.
      const isTransient = TRANSIENT_STATUSES.has(reply.status) || (reply.status === 403 && asked !== undefined);
      if (asked === undefined && isSecondaryLimit(reply)) return reply;
      if (!isTransient || isLast || (asked ?? 0) > LIMITS.retryAfterSeconds) return reply;
      wait = asked ?? wait;
    } catch (error) {
      if (error instanceof Failure) throw error;
      const why = rootCause(error);
      if (isLast || PERMANENT_ERRORS.test(why)) {
        const remedy = /CERT|certificate/.test(why)
          ? 'Point SSL_CERT_FILE or NODE_EXTRA_CA_CERTS at your CA certificate.'
          : 'Check the network and HTTPS_PROXY, then try again.';
        throw new Failure(`Could not download ${withoutCredentials(url)}: ${why}.`, { cause: 'unreachable', remedy });
      }
    }
    await sleep(wait * 1000);
  }
}

export function isSuccess({ status }: Reply): boolean {
  return status >= 200 && status < 300 && status !== 206;
}

export function replyFailure(url: string, reply: Reply): Failure {
  const { status, headers } = reply;
  const message = `${withoutCredentials(url)} answered HTTP ${status}.`;
  if (status === 404 || status === 410) return new Failure(message, { cause: 'missing-path' });
  const wait = retryAfterSeconds(reply) ?? (isSecondaryLimit(reply) ? 60 : undefined);
  if ((status === 401 || status === 403) && wait === undefined && headers.get('x-ratelimit-remaining') !== '0') {
    const remedy = `If it is private, put a token that can read it in ${tokenVariable(new URL(url).host)}.`;
    return new Failure(message, { cause: 'unauthorised', remedy });
  }
  const remedy = wait ? `The host asks for a wait of ${Math.ceil(wait)} s.` : 'Try again later.';
  return new Failure(message, { cause: 'unreachable', remedy });
}

export interface Download extends Reply {
  neededToken: boolean;
}

type TokenAttempt = (authorization: string) => Promise<Reply>;

/** Downloads without a token first, as kustomize does, and sends the host's token only after a refusal. */
export async function download(url: string, withToken?: TokenAttempt, request: Request = {}): Promise<Download> {
  const reply = await send(url, request);
  const isPage = reply.visited.length > 1 && /sign_?in|login/i.test(new URL(reply.visited.at(-1) ?? url).pathname);
  if (isSuccess(reply) && !isPage) return { ...reply, neededToken: false };

  const token = isPage || [401, 403, 404, 429].includes(reply.status) ? tokenFor(new URL(url)) : undefined;
  const retry = withToken ?? ((authorization) => send(url, { ...request, authorization }));
  const second = token ? await retry(`Bearer ${token}`) : undefined;
  if (second && isSuccess(second)) return { ...second, neededToken: true };
  if (isPage && isSuccess(reply)) return { ...reply, neededToken: false };
  // After a 404, report that 404: the retry may have failed only for a rate limit or an expired token.
  throw replyFailure(url, reply.status === 404 ? reply : (second ?? reply));
}
