import fs from 'node:fs';
import tls from 'node:tls';
import { EnvHttpProxyAgent, fetch as undiciFetch, type Dispatcher } from 'undici';
import { currentContext } from '../base/context.ts';
import { errorMessage, Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';

function proxy(name: string): string {
  const value = currentContext().env[name] || currentContext().env[name.toUpperCase()] || '';
  // curl and Go accept a proxy with no scheme; undici throws.
  return value === '' || value.includes('://') ? value : `http://${value}`;
}

/** Node reads NODE_EXTRA_CA_CERTS by itself, but not the variables that kustomize, curl and git read. */
function trust(): { secureContext?: tls.SecureContext } {
  const { SSL_CERT_FILE, CURL_CA_BUNDLE, NODE_EXTRA_CA_CERTS } = currentContext().env;
  const files = new Set([NODE_EXTRA_CA_CERTS, SSL_CERT_FILE, CURL_CA_BUNDLE].flatMap((file) => file || []));
  if (files.size === (NODE_EXTRA_CA_CERTS ? 1 : 0)) return {};
  const own = [...files].filter((file) => fs.existsSync(file)).map((file) => fs.readFileSync(file, 'utf8'));
  return { secureContext: tls.createSecureContext({ ca: [...tls.rootCertificates, ...own] }) };
}

/** fetch would decode gzip itself and accept a stream that is cut short, so the header is hidden from it. */
function keepEncoded(hiddenAs: string): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) =>
    dispatch(options, {
      onRequestStart: (...args) => handler.onRequestStart?.(...args),
      onResponseStart(controller, status, { 'content-encoding': encoding, ...headers }, message) {
        Object.assign(controller, { rawHeaders: null });
        handler.onResponseStart?.(controller, status, { ...headers, [hiddenAs]: encoding ?? 'identity' }, message);
      },
      onResponseData: (...args) => handler.onResponseData?.(...args),
      onResponseEnd: (...args) => handler.onResponseEnd?.(...args),
      onResponseError: (...args) => handler.onResponseError?.(...args),
    });
}

function createDispatcher(encodingHeader: string): Dispatcher {
  const timeout = LIMITS.stallSeconds * 1000;
  const connect = { ...trust(), timeout };
  try {
    return new EnvHttpProxyAgent({
      httpProxy: proxy('http_proxy'),
      httpsProxy: proxy('https_proxy'),
      noProxy: currentContext().env.no_proxy ?? currentContext().env.NO_PROXY ?? '',
      // Like curl and Go, send plain HTTP without CONNECT, since many proxies allow tunnels to port 443 only.
      proxyTunnel: false,
      connect,
      requestTls: connect,
      proxyTls: connect,
    }).compose(keepEncoded(encodingHeader));
  } catch (error) {
    throw new Failure(`The proxy setting is not usable: ${errorMessage(error)}.`, {
      cause: 'unreachable',
      remedy: 'Check HTTPS_PROXY and HTTP_PROXY.',
    });
  }
}

/** A `fetch` with addonpin's proxies and CAs, whose replies carry their Content-Encoding as `encodingHeader`. */
export function createFetch(encodingHeader: string): (url: URL, init: RequestInit) => Promise<Response> {
  const dispatcher = createDispatcher(encodingHeader);
  // Node's global fetch is undici's, and tests can intercept it. Bun's would ignore the dispatcher.
  const send = (): typeof fetch => (process.versions.bun ? (undiciFetch as unknown as typeof fetch) : fetch);
  return (url, init) => send()(url, { ...init, dispatcher } as unknown as RequestInit);
}
