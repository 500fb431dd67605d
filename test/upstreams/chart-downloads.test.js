// Charts and artifacts are found and downloaded as their deployer does it.
import { expect, onTestFinished, test } from 'vitest';
import { startForge } from '../../fixtures/forge.mjs';
import { applicationWith, archiveOf, chart, publishCharts, sha256 } from '../support/charts.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
const application = (url, version = '1.0.0') =>
  applicationWith(`  source: { repoURL: "${url}", chart: buoy, targetRevision: "${version}" }\n`);
const buoy = (box, version) => archiveOf(box, 'buoy', chart('buoy', version));
const hostOf = (box) => new URL(box.forge.url).host;

/** Serves a tag of charts/buoy with these layers, by media type. Returns the digest of its manifest. */
function push(box, tag, archives, route = box.route.bind(box)) {
  const serve = (path, body) =>
    route(`${box.forge.url}/v2/charts/buoy/${path}`, (_request, response) => response.end(body));
  const layers = Object.entries(archives).map(([mediaType, archive]) => {
    serve(`blobs/sha256:${sha256(archive)}`, archive);
    return { mediaType, digest: `sha256:${sha256(archive)}` };
  });
  const manifest = JSON.stringify({ layers });
  const digest = `sha256:${sha256(manifest)}`;
  for (const name of [tag, digest]) serve(`manifests/${name}`, manifest);
  serve('tags/list', JSON.stringify({ tags: [tag] }));
  return digest;
}

const source = (box, name, rest) =>
  `apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: { name: ${name} }\nspec:\n  url: oci://${hostOf(box)}/charts/buoy\n  ${rest}\n`;

test.each([
  ['a query in the URL of the repository', { query: '?channel=stable' }],
  ['an archive under Content-Encoding: gzip', { headers: { 'content-encoding': 'gzip' } }],
  ['an upper-case digest', { spell: (digest) => digest.toUpperCase() }],
])('a chart is locked despite %s', async (_what, { query = '', headers = {}, spell = String }) => {
  const box = await sandbox();
  const [url, archive] = [`${box.forge.url}/charts`, buoy(box, '1.0.0')];
  const entries = { buoy: [{ version: '1.0.0', urls: ['buoy.tgz'], digest: spell(sha256(archive)) }] };
  box.route(`${url}/index.yaml${query}`, (_request, response) => response.end(JSON.stringify({ entries })));
  box.route(`${url}/buoy.tgz${query}`, (_request, response) => response.writeHead(200, headers).end(archive));
  await box.write({ 'app.yaml': application(url + query) }).ok('pin app.yaml');
  expect(box.read('addonpin.lock')).toMatch(sha256(archive));
});

test('a build suffix that is not published is an error, whether it is typed or written', async () => {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: ['1.0.0', '2.0.0+aaa'] });
  await box
    .write({ 'app.yaml': application(url) })
    .refuses('pin --version 2.0.0+zzz app.yaml', /no version 2.0.0\+zzz/);
  box.write({ 'app.yaml': application(url, '2.0.0+zzz') });
  expect(rulesOf(await box.json('check', 1))).toContain('missing-version');
});

testWith('kustomize', 'helm')('a helmCharts entry with devel is pinned at the pre-release that it builds', async () => {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: ['1.0.0', '1.1.0-rc.1'] });
  box.write({ 'base/kustomization.yaml': `helmCharts:\n- name: buoy\n  repo: ${url}\n  devel: true\n` });
  await box.ok('pin base');
  expect(box.read('base/kustomization.yaml')).toMatch('version: 1.1.0-rc.1');
});

test("a chart in a registry may have the layer type of Helm's early releases", async () => {
  const box = await sandbox();
  const archive = buoy(box, '1.0.0');
  push(box, '1.0.0', { 'application/tar+gzip': archive });
  await box.write({ 'app.yaml': application(`${hostOf(box)}/charts`) }).ok('pin app.yaml');
  expect(box.read('addonpin.lock')).toMatch(sha256(archive));
});

test("a registry that redirects to another gets that one's challenge answered, without its own login", async () => {
  const box = await sandbox();
  const mirror = await startForge(box.directory());
  onTestFinished(() => mirror.close());
  const logins = [];
  mirror.routes.set('/token?service=sea&scope=pull', (request, response) => {
    logins.push(request.headers.authorization);
    response.end('{"token":"pass"}');
  });
  const challenge = { 'www-authenticate': `Bearer realm="${mirror.url}/token",service="sea",scope="pull"` };
  const archive = buoy(box, '1.0.0');
  push(box, '1.0.0', { [CHART_LAYER]: archive }, (url, answer) => {
    const path = new URL(url).pathname;
    box.route(url, (_request, response) => response.writeHead(307, { location: mirror.url + path }).end());
    mirror.routes.set(path, (request, response) =>
      request.headers.authorization === 'Bearer pass'
        ? answer(request, response)
        : response.writeHead(401, challenge).end(),
    );
  });
  box.write({ 'app.yaml': application(`${hostOf(box)}/charts`) });
  const env = { [`ADDONPIN_TOKEN_127_0_0_1_PORT_${new URL(box.forge.url).port}`]: 'only-for-the-first' };
  await box.ok('pin app.yaml', { env });
  expect(box.read('addonpin.lock')).toMatch(sha256(archive));
  expect(new Set(logins)).toEqual(new Set([undefined]));
});

test('with oci://, an Application pulls its repoURL and ignores its chart', async () => {
  const box = await sandbox();
  push(box, '1.0.0', { [CHART_LAYER]: buoy(box, '1.0.0') });
  await box.write({ 'app.yaml': application(`oci://${hostOf(box)}/charts`) }).refuses('pin app.yaml', /ignores chart/);
  await box.write({ 'app.yaml': application(`oci://${hostOf(box)}/charts/buoy`) }).ok('pin app.yaml');
  await box.ok('check');
});

test('each layer that a layerSelector chooses is locked, and watched for drift', async () => {
  const box = await sandbox();
  const [docs, manifests] = [buoy(box, '0.0.1'), buoy(box, '0.0.2')];
  push(box, '1.0.0', { 'sea/docs': docs, 'sea/manifests': manifests });
  const selecting = (type) => source(box, type, `ref: { tag: 1.0.0 }\n  layerSelector: { mediaType: sea/${type} }`);
  await box.write({ 'manifests.yaml': selecting('manifests') }).ok('pin .');
  expect(box.read('addonpin.lock')).toMatch(new RegExp(`\\./:\\s+content: sha256:${sha256(manifests)}`));
  await box.write({ 'docs.yaml': selecting('docs') }).ok('pin .');
  await box.ok('check');
  push(box, '1.0.0', { 'sea/docs': docs, 'sea/manifests': buoy(box, '0.0.3') });
  expect((await box.json('check', 1)).findings).toMatchObject([{ rule: 'upstream-changed', file: 'manifests.yaml' }]);
});

test('a version beside a digest has to name it, offline too, and a tag such as latest need not', async () => {
  const box = await sandbox();
  const [digest] = ['1.0.0', '2.0.0'].map((tag) => push(box, tag, { [CHART_LAYER]: buoy(box, tag) }));
  const beside = (tag) =>
    box.write({ 'source.yaml': source(box, 'buoy', `ref: { tag: ${tag}, digest: "${digest}" }`) });
  await beside('1.0.0').ok('pin .');
  await box.ok('check');
  for (const line of ['check', 'check --offline']) {
    expect((await beside('2.0.0').json(line, 1)).findings).toMatchObject([{ rule: 'tag-mismatch', line: 6 }]);
    await beside('latest').ok(line);
  }
});
