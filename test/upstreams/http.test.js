import nock from 'nock';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { download } from '../../src/system/http.ts';
import { tokenFor } from '../../src/system/tokens.ts';

beforeEach(() => {
  nock.disableNetConnect();
  for (const name of ['GITHUB_TOKEN', 'GH_TOKEN']) vi.stubEnv(name, '');
});
afterEach(() => {
  nock.cleanAll();
  vi.unstubAllEnvs();
});

test('a transient error is retried, with Retry-After as seconds or as a date', async () => {
  nock('https://files.example')
    .get('/a')
    .reply(429, '', { 'retry-after': '0' })
    .get('/a')
    .reply(503, '', { 'retry-after': new Date(0).toUTCString() })
    .get('/a')
    .reply(200, 'done');
  expect((await download('https://files.example/a')).body.toString()).toBe('done');
});

test('retries are bounded, and the last status is kept', async () => {
  const host = nock('https://files.example').get('/a').times(5).reply(502, '', { 'retry-after': '0' });
  await expect(download('https://files.example/a')).rejects.toMatchObject({
    cause: 'unreachable',
    message: expect.stringContaining('502'),
  });
  expect(host.isDone()).toBe(false);
});

test.for([
  [404, 'missing-path'],
  [401, 'unauthorised'],
  [403, 'unauthorised'],
])('HTTP %i is %s, and is not retried', async ([status, cause]) => {
  nock('https://files.example').get('/a').reply(status);
  await expect(download('https://files.example/a')).rejects.toMatchObject({ cause });
});

test('a token is sent only after a refusal, and not along a redirect to another origin', async () => {
  vi.stubEnv('ADDONPIN_TOKEN_FILES_EXAMPLE', 'made-up-token');
  nock('https://files.example', { badheaders: ['authorization'] })
    .get('/a')
    .reply(401);
  nock('https://files.example')
    .matchHeader('authorization', 'Bearer made-up-token')
    .get('/a')
    .reply(302, '', { location: 'https://cdn.example/a' });
  nock('https://cdn.example', { badheaders: ['authorization'] })
    .get('/a')
    .reply(200, 'done');
  expect(await download('https://files.example/a')).toMatchObject({ neededToken: true });
});

test('a redirect from HTTPS to HTTP is refused', async () => {
  nock('https://files.example').get('/a').reply(302, '', { location: 'http://files.example/a' });
  await expect(download('https://files.example/a')).rejects.toThrow(/plain HTTP/);
});

test('a token belongs to one host', () => {
  vi.stubEnv('GH_TOKEN', 'for-github');
  vi.stubEnv('ADDONPIN_TOKEN_GIT_CORP_EXAMPLE', 'for-corp');
  const tokens = (...urls) => urls.map((url) => tokenFor(new URL(url)));
  expect(tokens('https://raw.githubusercontent.com/', 'https://git.corp.example/')).toEqual(['for-github', 'for-corp']);
  const others = tokens(
    'https://github.com.example/',
    'http://github.com/',
    'https://git-corp.example/',
    'https://git_corp.example/',
    'https://git.corp.example:8443/',
  );
  expect(others.filter(Boolean)).toEqual([]);
});

test.for([
  [403, 'primary', { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '9999999999' }, /wait of \d{9,} s/],
  [429, 'primary', { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '9999999999' }, /wait of \d{9,} s/],
  [403, 'secondary', {}, /wait of 60 s/],
  [429, 'secondary', {}, /wait of 60 s/],
])(
  "HTTP %i for GitHub's %s rate limit is not retried early, and names the wait",
  async ([status, kind, headers, wait]) => {
    const message = `You have exceeded a ${kind} rate limit.`;
    const host = nock('https://files.example')
      .get('/a')
      .reply(status, { message }, { 'x-github-request-id': '1', ...headers })
      .get('/a')
      .reply(200);
    await expect(download('https://files.example/a')).rejects.toMatchObject({
      cause: 'unreachable',
      remedy: expect.stringMatching(wait),
    });
    expect(host.isDone()).toBe(false);
  },
);
