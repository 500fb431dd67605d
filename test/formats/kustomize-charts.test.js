import { expect, test } from 'vitest';
import { fleet } from '../support/addons.js';
import { CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('kustomize', 'helm');
const HELM = '--enable-helm';

async function chartFleet(options, more = '') {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: CHART_VERSIONS }, options);
  const base = `namespace: sea\nhelmCharts:\n- name: buoy\n  repo: ${repo}\n  version: 1.0.0\n  releaseName: buoy\n  valuesFile: values.yaml\n${more}`;
  const files = fleet(base, { 'base/values.yaml': 'depth: deep\ngauges: meters\n' });
  return { box: box.write(files), files, repo };
}

/** Kustomize pulls charts into the tree that it builds, so it gets a copy. */
function build(box, dir, files = box.files()) {
  return box.buildOf(files, dir, HELM);
}

helmTest('one overlay gets its own chart version, and unpin takes it back', async () => {
  const { box, files } = await chartFleet();
  const { targets } = await box.json('pin --version 2 dev/eu');
  expect(ids(targets[0].removed)).toEqual(['Service/buoy-meters']);
  const moved = { ...files, 'base/kustomization.yaml': files['base/kustomization.yaml'].replace('1.0.0', '2.0.0') };
  expect(await build(box, 'dev/eu')).toBe(await build(box, 'dev/eu', moved));
  expect(await build(box, 'prod/eu')).toBe(await build(box, 'prod/eu', files));
  await box.ok('sync');
  await box.ok('check');
  await box.ok('unpin --accept downgrade dev/eu');
  expect(await build(box, 'dev/eu')).toBe(await build(box, 'dev/eu', files));
});

helmTest("an edit of the base's values is found, and sync carries it to the pinned overlay", async () => {
  const { box } = await chartFleet();
  await box.ok('pin .');
  await box.ok('pin --version 1.1.0 dev/eu');
  box.edit(
    box.names('base/').find((name) => name.endsWith('values.yaml')),
    'deep',
    'abyssal',
  );
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['split-diverged']);
  await box.ok('sync');
  expect(await build(box, 'dev/eu')).toMatch(/built: 1.1.0\n  depth: abyssal/);
});

helmTest('a vendored chart builds offline, survives a split, is guarded, and can be given up', async () => {
  const { box, files } = await chartFleet();
  const wanted = await build(box, 'prod/eu', files);
  await box.ok('pin --vendor base');
  expect(box.names('base/charts/')).toContain('base/charts/buoy-1.0.0/buoy/Chart.yaml');
  await box.ok('pin --version 2.0.0 dev/eu');
  expect(await box.offline(() => build(box, 'prod/eu'))).toBe(wanted);
  expect(await box.offline(() => build(box, 'dev/eu'))).toMatch('built: 2.0.0');
  expect(box.names('dev/').filter((name) => name.includes('buoy-1.0.0'))).toEqual([]);
  await box.ok('check');

  const values = box.names('dev/').find((name) => name.endsWith('buoy-2.0.0/buoy/values.yaml'));
  box.edit(values, 'shallow', 'edited');
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['vendor-modified']);
  await box.ok('sync --accept vendor-modified');
  await box.ok('pin --no-vendor .');
  expect(box.names().filter((name) => name.includes('charts/'))).toEqual([]);
  expect(await build(box, 'prod/eu')).toBe(wanted);
});

helmTest('a chart that makes up a password does not fail the proof', async () => {
  const secret = 'apiVersion: v1\nkind: Secret\nmetadata: { name: key }\nstringData: { key: "{{ randAlpha 20 }}" }\n';
  const { box } = await chartFleet({ templates: { 'templates/key.yaml': secret } });
  expect((await box.json('pin --version 1.1.0 dev/eu')).unchanged).toContain('prod/eu');
});

helmTest('a range is frozen at the version that it gives now', async () => {
  const { box } = await chartFleet();
  box.edit('base/kustomization.yaml', '1.0.0', '"1.x"');
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['floating']);
  await box.ok('pin .');
  expect(box.read('base/kustomization.yaml')).toMatch('version: "1.1.0"');
});

test('an archive that does not have the digest of the index is refused', async () => {
  const { box } = await chartFleet({ change: (entry) => ({ ...entry, digest: '0'.repeat(64) }) });
  await box.refuses('pin --version 2.0.0 base', 'does not have the digest');
});

test('a version that is published again with other content is drift', async () => {
  const { box } = await chartFleet();
  await box.ok('sync');
  publishCharts(box, { buoy: CHART_VERSIONS }, { templates: { 'README.md': 'Changed.' } });
  expect(rulesOf(await box.json('check', 1))).toEqual(['upstream-changed']);
});

test('outdated and update pass over a pre-release, and a missing version names real ones', async () => {
  const { box } = await chartFleet();
  expect(await box.ok('outdated')).toMatch(/1\.0\.0 .*1\.1\.0 +2\.0\.0/);
  await box.refuses('pin --version 1.5.0 base', /1\.0\.0, 1\.1\.0, 2\.0\.0/);
  await box.ok('update');
  expect(box.read('base/kustomization.yaml')).toMatch('version: 2.0.0');
});

test("the login of `helm repo add` goes to the repository's origin", async () => {
  const { box, repo } = await chartFleet();
  const index = box.forge.routes.get('/charts/index.yaml');
  const wanted = `Basic ${btoa('diver:s3cret')}`;
  box.route(`${repo}/index.yaml`, (request, response) =>
    request.headers.authorization === wanted ? index(request, response) : response.writeHead(401).end(),
  );
  await box.refuses('sync', /401/);
  box.write({
    'helm/repositories.yaml': `repositories:\n- { name: sea, url: "${repo}/", username: diver, password: s3cret }\n`,
  });
  await box.ok('sync', { env: { HELM_CONFIG_HOME: `${box.root}/helm` } });
  expect(box.read('addonpin.lock')).not.toMatch('s3cret');
});

helmTest('a namespace that a split has repeated on a chart does not go stale unnoticed', async () => {
  const { box } = await chartFleet();
  await box.ok('pin .');
  await box.ok('pin --version 1.1.0 dev/eu');
  const isRepeated = box.read('base/buoy/kustomization.yaml').includes('namespace: sea');
  box.edit('base/common/kustomization.yaml', 'namespace: sea', 'namespace: bay');
  // Before kustomize 5.8, a chart never sees that namespace.
  expect(rulesOf(await box.json('check --offline', Number(isRepeated)))).toEqual(isRepeated ? ['split-diverged'] : []);
  expect(await build(box, 'prod/eu')).toMatch(isRepeated ? 'home: sea' : 'home: default');
});

helmTest('a file that is added to a vendored chart is found', async () => {
  const { box } = await chartFleet();
  await box.ok('pin --vendor base');
  box.write({ 'base/charts/buoy-1.0.0/buoy/templates/mine.yaml': 'kind: Mine\n' });
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['vendor-modified']);
});

test('a chart with no version and a committed copy is not frozen at another version', async () => {
  const { box } = await chartFleet();
  box.edit('base/kustomization.yaml', '  version: 1.0.0\n', '');
  box.write({ 'base/charts/buoy/Chart.yaml': 'apiVersion: v2\nname: buoy\nversion: 1.0.0\n' });
  const before = box.read('base/kustomization.yaml');
  expect(await box.ok('pin base')).toMatch('the copy that is committed in base/charts/buoy');
  expect(box.read('base/kustomization.yaml')).toBe(before);
});

helmTest("a chart whose kubeVersion excludes the cluster's is refused, though kustomize would build it", async () => {
  const { box } = await chartFleet();
  box.write({
    'local/kustomization.yaml': 'helmCharts: [{ name: reef, releaseName: reef }]\n',
    'local/charts/reef/values.yaml': '',
    'local/charts/reef/Chart.yaml': 'apiVersion: v2\nname: reef\nversion: 1.0.0\n',
  });
  box.commit();
  box.edit('local/charts/reef/Chart.yaml', 'version:', 'kubeVersion: ">=1.19.0-0"\nversion:');
  await box.ok('diff --base HEAD --kube-version 1.19 --fail-on error local');
  const { code, stdout, stderr } = await box.run('diff --base HEAD --kube-version 1.18 --fail-on error local');
  expect(code).not.toBe(0);
  expect(stdout + stderr).toMatch(/requires kubeVersion/);
});
