// Keeps one comment on a pull request or merge request up to date.
import { createHash } from 'node:crypto';
import { EnvHttpProxyAgent, fetch } from 'undici';

const PAGE_SIZE = 100;

/** A function that calls the API at `root`. Its errors carry the HTTP status. */
export function apiClient(root, token, headers = {}) {
  return async (method, path, body) => {
    const response = await fetch(root + path, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        'user-agent': 'addonpin',
        ...headers,
      },
      body: body && JSON.stringify(body),
      dispatcher: new EnvHttpProxyAgent(),
      signal: AbortSignal.timeout(30_000),
    });
    if (response.ok) return response.json();
    await response.body?.cancel();
    throw Object.assign(new Error(`${method} ${path} answered HTTP ${response.status}`), { status: response.status });
  };
}

/** The first item of a paged list that passes the test. */
export async function findInPages(call, path, test) {
  for (let page = 1; ; page++) {
    const items = await call('GET', `${path}${path.includes('?') ? '&' : '?'}per_page=${PAGE_SIZE}&page=${page}`);
    const found = items.find(test);
    if (found || items.length < PAGE_SIZE) return found;
  }
}

/**
 * `thread` has `find(marker)`, `create(body)` and `update(comment, body)`. Each `key` has a comment of its own.
 * A review with nothing to say starts no comment, but does replace an earlier one.
 */
export async function keepComment(thread, key, { markdown, isQuiet }) {
  const marker = `<!-- addonpin ${createHash('sha256').update(key).digest('hex').slice(0, 12)} -->`;
  // GitLab runs a line that starts with a slash as a quick action, such as /merge.
  const body = `${marker}\n\n${markdown.trim().replace(/^\//gm, '\u200B/')}`;
  const comment = await thread.find(marker);
  if (comment && comment.body !== body) await thread.update(comment, body);
  else if (!comment && !isQuiet) await thread.create(body);
}

/** Why a request failed. Other messages are left out, since that of an invalid header quotes the token. */
export function reasonOf(error) {
  return error.status ? error.message : `the request failed with ${error.cause?.code ?? error.name}`;
}
