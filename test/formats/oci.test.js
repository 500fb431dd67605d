import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { applicationWith, archiveOf, chart, sha256 } from '../support/charts.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { freePort, testWith } from '../support/tools.js';

const registryTest = testWith('docker-registry', 'helm');

const application = (host, version) =>
  applicationWith(`  source: { repoURL: "${host}/charts", chart: buoy, targetRevision: "${version}" }\n`);

/** A real registry, into which real helm pushes. `push` gives the digest of the manifest. */
async function startRegistry(box) {
  const [host, dir] = [`127.0.0.1:${await freePort()}`, box.directory()];
  fs.writeFileSync(
    `${dir}/config.yml`,
    JSON.stringify({ version: '0.1', storage: { filesystem: { rootdirectory: dir } }, http: { addr: host } }),
  );
  const registry = spawn('docker-registry', ['serve', `${dir}/config.yml`], { stdio: 'ignore' });
  onTestFinished(() => void registry.kill());
  await vi.waitFor(() => fetch(`http://${host}/v2/`), { timeout: 30_000 });
  async function push(version, templates) {
    fs.writeFileSync(`${dir}/chart.tgz`, archiveOf(box, 'buoy', chart('buoy', version, templates)));
    const { code, stdout, stderr } = await box.exec('helm', [
      'push',
      '--plain-http',
      `${dir}/chart.tgz`,
      `oci://${host}/charts`,
    ]);
    expect(code, stderr).toBe(0);
    return /sha256:\w+/.exec(stdout + stderr)[0];
  }
  return { host, push };
}

registryTest('a chart in a registry is moved, reported and watched for drift', async () => {
  const box = await sandbox();
  const { host, push } = await startRegistry(box);
  for (const version of ['1.0.0', '2.0.0+b7']) await push(version);
  box.write({ 'app.yaml': application(host, '1.0.0') });
  expect(ids((await box.json('update')).targets[0].removed)).toEqual(['Service/buoy-gauges']);
  expect(box.read('app.yaml')).toBe(application(host, '2.0.0+b7'));
  await box.ok('check');
  await push('2.0.0+b7', { 'README.md': 'Pushed again.' });
  expect(rulesOf(await box.json('check', 1))).toEqual(['upstream-changed']);
  await box.refuses('pin --version 9.0.0 app.yaml', /no version 9.0.0/);
});

registryTest('an OCIRepository that is written as a digest stays one, and its release follows', async () => {
  const box = await sandbox();
  const { host, push } = await startRegistry(box);
  const [first, second] = [await push('1.0.0'), await push('2.0.0')];
  const source = (digest, version) =>
    `apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: { name: buoy }\nspec:\n  url: oci://${host}/charts/buoy\n  ref:\n    digest: ${digest} # ${version}\n`;
  box.write({
    'source.yaml': source(first, '1.0.0'),
    'release.yaml':
      'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: { name: tide }\nspec:\n  chartRef: { kind: OCIRepository, name: buoy }\n',
  });
  const { targets } = await box.json('pin --version 2.0.0 release.yaml');
  expect(ids(targets[0].removed)).toEqual(['Service/tide-gauges']);
  expect(box.read('source.yaml')).toBe(source(second, '2.0.0'));
  await box.ok('check');
});

/** A registry that wants a token from its realm, and gives one tag per page. */
function guardedRegistry(box, login, { isUnusual = false } = {}) {
  const base = `${box.forge.url}/v2/charts/buoy`;
  const challenge = `Bearer realm="${box.forge.url}/token",service=${isUnusual ? 'sea' : '"sea"'},scope="repository:charts/buoy:pull"`;
  const serve = (path, body, headers = {}) =>
    box.route(`${base}/${path}`, (request, response) =>
      request.headers.authorization === 'Bearer pass'
        ? response.writeHead(200, headers).end(body)
        : response.writeHead(401, { 'www-authenticate': challenge }).end(),
    );
  box.route(`${box.forge.url}/token?service=sea&scope=repository%3Acharts%2Fbuoy%3Apull`, (request, response) =>
    request.headers.authorization === login ? response.end('{"token":"pass"}') : response.writeHead(401).end(),
  );
  serve('tags/list', '{"tags":["1.0.0"]}', { link: '</v2/charts/buoy/tags/list?last=1.0.0>; rel="next"' });
  serve('tags/list?last=1.0.0', '{"tags":["1.1.0"]}');
  for (const version of ['1.0.0', '1.1.0']) {
    const archive = archiveOf(box, 'buoy', chart('buoy', version));
    const layer = {
      mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip',
      digest: `sha256:${sha256(archive)}`,
    };
    const manifest = JSON.stringify({ layers: [layer] });
    const digest = `sha256:${sha256(manifest)}`;
    serve(`manifests/${digest}`, manifest);
    serve(`manifests/${version}`, isUnusual ? JSON.stringify({ manifests: [{ digest }] }) : manifest);
    serve(`blobs/${layer.digest}`, archive);
  }
  return new URL(base).host;
}

test('an anonymous token is fetched, and every page of tags is read', async () => {
  const box = await sandbox();
  const host = guardedRegistry(box, undefined);
  box.write({ 'app.yaml': application(host, '1.0.0') });
  await box.ok('update');
  expect(box.read('app.yaml')).toBe(application(host, '1.1.0'));
});

test.for(['DOCKER_CONFIG', 'HELM_REGISTRY_CONFIG'])('the login under %s is exchanged for a token', async (variable) => {
  const box = await sandbox();
  const auth = btoa('diver:s3cret');
  const host = guardedRegistry(box, `Basic ${auth}`);
  box.write({ 'app.yaml': application(host, '1.0.0') });
  await box.refuses('sync', `helm registry login ${host}`);
  const dir = box.directory();
  fs.writeFileSync(`${dir}/config.json`, JSON.stringify({ auths: { [host]: { auth } } }));
  await box.ok('sync', { env: { [variable]: variable === 'DOCKER_CONFIG' ? dir : `${dir}/config.json` } });
  await box.ok('check --offline');
});

test('a chart is pulled through an index, with an unquoted challenge and a plain username and password', async () => {
  const box = await sandbox();
  const host = guardedRegistry(box, `Basic ${btoa('diver:s3cret')}`, { isUnusual: true });
  box.write({ 'app.yaml': application(host, '1.0.0') });
  const dir = box.directory();
  const auths = { [host]: { username: 'diver', password: 's3cret' } };
  fs.writeFileSync(`${dir}/config.json`, JSON.stringify({ auths }));
  await box.ok('update', { env: { DOCKER_CONFIG: dir } });
  expect(box.read('app.yaml')).toBe(application(host, '1.1.0'));
});
