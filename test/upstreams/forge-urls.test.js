import nock from 'nock';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { parseForgeRaw } from '../../src/sources/file/forge-raw.ts';
import { parseForgeRelease } from '../../src/sources/file/forge-release.ts';
import { splitHttpUrl } from '../../src/sources/file/remote.ts';

beforeEach(() => nock.disableNetConnect());
afterEach(() => nock.cleanAll());

test("a GitLab project's number is not taken for the path of a git repository", () => {
  const url = (project, ref) =>
    `https://git.example/api/v4/projects/${project}/repository/files/a%2Eyaml/raw?ref=${ref}`;
  const numbered = parseForgeRaw(splitHttpUrl(url('42', 'v1.0.0')));
  expect(numbered).toMatchObject({ repository: undefined, version: 'v1.0.0' });
  expect(numbered.rewrite('v2.0.0')).toBe(url('42', 'v2.0.0'));
  expect(parseForgeRaw(splitHttpUrl(url('g%2F42', 'v1.0.0'))).repository).toBe('https://git.example/g/42');
});

test('a private release asset on GHE.com comes from the API host of its enterprise', async () => {
  const [web, api] = ['https://harbour.ghe.com', 'https://api.harbour.ghe.com'];
  const file = '/o/r/releases/download/v1.0.0/a.yaml';
  nock(web).get(file).reply(404);
  nock(api, { reqheaders: { authorization: 'Bearer token' } })
    .get('/repos/o/r/releases/tags/v1.0.0')
    .reply(200, { assets: [{ name: 'a.yaml', url: `${api}/repos/o/r/releases/assets/7` }] })
    .get('/repos/o/r/releases/assets/7')
    .reply(200, 'content');
  const { body } = await parseForgeRelease(splitHttpUrl(web + file)).withToken('Bearer token');
  expect(body.toString()).toBe('content');
});
