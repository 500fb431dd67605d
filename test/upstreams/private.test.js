import { expect, test } from 'vitest';
import { writeFiles } from '../../fixtures/forge.mjs';
import { manifests } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';

const SECRET = 'not-a-real-secret';

function guard(box, url, wanted, answer = (_response, normally) => normally()) {
  box.route(url, (request, response, normally) =>
    request.headers.authorization === wanted ? answer(response, normally) : response.writeHead(404).end(),
  );
}

test("a token from the user's config is used, and the report says that kustomize will lack it", async () => {
  const box = await sandbox('buoy');
  guard(box, box.raw('buoy', 'v2.0.0'), `Bearer ${SECRET}`);
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  await box.refuses('pin --version 2.0.0 app', /needs a token/);
  writeFiles(box.env.HOME, {
    '.config/addonpin/config.yaml': `tokens:\n  '${new URL(box.forge.url).host}': ${SECRET}\n`,
  });
  expect(rulesOf((await box.json('pin --version 2.0.0 app')).targets[0])).toContain('needs-token');
  expect(rulesOf((await box.json('pin --vendor app')).targets[0])).not.toContain('needs-token');
  expect(rulesOf(await box.json('check'))).toEqual([]);
});

test('a checkout cannot say which host gets a token', async () => {
  const box = await sandbox();
  await box.write({ '.addonpinrc': 'tokens: {files.example: GITHUB_TOKEN}\n' }).refuses('list', /Unknown key tokens/);
});

test.for([
  ['GitHub', '/harbour/buoy/releases/download/v1.0.0/a.yaml', '/api/v3/repos/harbour/buoy/releases/assets/7'],
  [
    'GitLab',
    '/harbour/buoy/-/releases/v1.0.0/downloads/a.yaml',
    '/api/v4/projects/harbour%2Fbuoy/releases/v1.0.0/downloads/a.yaml',
  ],
  [
    'GitLab, raw',
    '/harbour/buoy/-/raw/v1.0.0/k8s/a.yaml',
    '/api/v4/projects/harbour%2Fbuoy/repository/files/k8s%2Fa.yaml/raw?ref=v1.0.0&lfs=true',
  ],
])('a private file on %s comes through the API', async ([, path, api]) => {
  const box = await sandbox();
  const { url } = box.forge;
  const release = JSON.stringify({ assets: [{ name: 'a.yaml', url: url + api }] });
  guard(box, `${url}/api/v3/repos/harbour/buoy/releases/tags/v1.0.0`, `Bearer ${SECRET}`, (response) =>
    response.end(release),
  );
  guard(box, url + api, `Bearer ${SECRET}`, (response) => response.end(manifests('buoy', 'v1.0.0')));
  box.write({ 'app/kustomization.yaml': `resources:\n- ${url}${path}\n` });
  await box.ok('pin --vendor app', { env: { [`ADDONPIN_TOKEN_127_0_0_1_PORT_${new URL(url).port}`]: SECRET } });
  expect(box.read('app/vendor/buoy/v1.0.0/a.yaml')).toBe(manifests('buoy', 'v1.0.0'));
});

test('credentials in a URL are sent, and reach neither the lock nor any output', async () => {
  const box = await sandbox('buoy');
  const query = `?private_token=${SECRET}`;
  for (const tag of ['v1.0.0', 'v2.0.0']) guard(box, box.raw('buoy', tag) + query, `Basic ${btoa(`me:${SECRET}`)}`);
  box.write({
    'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0').replace('//', `//me:${SECRET}@`)}${query}\n`,
  });
  const lines = [
    'list',
    'list --json',
    'check',
    'outdated',
    'pin --version 2.0.0 --dry-run app',
    'pin --version 1.1.0 app',
    'pin --version 2.0.0 --vendor --json app',
  ];
  for (const line of lines) expect(JSON.stringify(await box.run(line))).not.toContain(SECRET);
  expect(box.names()).toContain('app/vendor/buoy/v2.0.0/install.yaml');
  expect(JSON.stringify(box.files())).not.toContain(SECRET);
});

test("git uses the user's own configuration, and never prompts", async () => {
  const box = await sandbox('buoy');
  box.write({ 'app/kustomization.yaml': 'resources:\n- git@forge.example:harbour/buoy.git//deploy?ref=v1.0.0\n' });
  writeFiles(box.env.HOME, { '.gitconfig': `[url "${box.forge.url}/"]\n\tinsteadOf = git@forge.example:\n` });
  await box.ok('pin --version 2.0.0 app');
  box.forge.routes.set('/harbour/buoy.git/info/refs?service=git-upload-pack', (_request, response) =>
    response.writeHead(401, { 'www-authenticate': 'Basic' }).end(),
  );
  expect(rulesOf(await box.json('check', 2))).toEqual(['unauthorised']);
});

test('an access key stays out of the lock, and a token with a line end out of the error', async () => {
  const box = await sandbox('buoy');
  const url = box.raw('buoy', 'v1.0.0');
  await box.write({ 'kustomization.yaml': `resources:\n- ${url}?access_key=made-up\n` }).ok('sync');
  expect(box.read('addonpin.lock') + (await box.ok('list --json'))).not.toMatch('made-up');
  box.route(url, (_request, response) => response.writeHead(401).end());
  box.write({ 'kustomization.yaml': `resources:\n- ${url}\n` });
  const env = { [`ADDONPIN_TOKEN_127_0_0_1_PORT_${new URL(url).port}`]: 'made-up\nmore' };
  const { stdout } = await box.exits(2, 'check', { env });
  expect([stdout.includes('contains a line break'), stdout.includes('made-up')]).toEqual([true, false]);
});
