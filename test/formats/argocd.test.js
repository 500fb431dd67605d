import { expect, test } from 'vitest';
import { applicationWith, CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const helmTest = testWith('helm');

async function withCharts(versions = CHART_VERSIONS) {
  const box = await sandbox('buoy');
  box.git('remote', 'add', 'origin', 'git@forge.example:harbour/fleet.git');
  const repo = publishCharts(box, { buoy: versions });
  const ofChart = (version, more = '') =>
    applicationWith(`  source:\n    repoURL: ${repo}\n    chart: buoy\n    targetRevision: ${version}\n${more}`);
  const ofGit = (ref, more = '') =>
    applicationWith(
      `  source:\n    repoURL: ${box.forge.url}/harbour/buoy.git\n    path: deploy\n    targetRevision: ${ref}\n${more}`,
    );
  return { box, repo, ofChart, ofGit };
}

helmTest("the report renders a chart with the Application's values, and only the version's bytes change", async () => {
  const { box, ofChart } = await withCharts();
  const helm = '    helm:\n      releaseName: tide\n      values: |\n        gauges: meters\n';
  box.write({ 'app.yaml': ofChart("'1.0.0' # kept", helm).replaceAll('\n', '\r\n') });
  const { targets } = await box.json('pin --version 2.0.0 app.yaml');
  expect(targets[0].removed).toMatchObject([{ kind: 'Service', name: 'tide-meters', namespace: 'sea' }]);
  expect(box.read('app.yaml')).toBe(ofChart("'2.0.0' # kept", helm).replaceAll('\n', '\r\n'));
  await box.ok('check');
});

helmTest('values from a source in this repository are used, and that source is no addon', async () => {
  const { box, repo } = await withCharts();
  const sources = `  sources:
  - { repoURL: "${repo}", chart: buoy, targetRevision: 1.0.0, helm: { valueFiles: [$own/values/buoy.yaml] } }
  - { repoURL: "https://forge.example/harbour/fleet", targetRevision: HEAD, ref: own }\n`;
  box.write({ 'app.yaml': applicationWith(sources), 'values/buoy.yaml': 'gauges: meters\n' });
  expect((await box.json('list')).references.map(({ addon }) => addon)).toEqual(['buoy']);
  box.commit();
  box.write({ 'values/buoy.yaml': 'gauges: dials\n' });
  expect(ids((await box.json('diff --base HEAD')).targets[0].removed)).toEqual(['Service/buoy-meters']);
});

renderTest("a git source is rendered with the Application's overrides, and what lists the file follows", async () => {
  const { box, ofGit } = await withCharts();
  box.write({
    'apps/app.yaml': ofGit('v1.0.0', '    kustomize: { namePrefix: eu- }\n'),
    'apps/kustomization.yaml': 'resources: [app.yaml]\n',
  });
  const { targets } = await box.json('pin --version 2.0.0 apps/app.yaml');
  expect(targets.map(({ path }) => path)).toEqual(['apps/app.yaml', 'apps']);
  expect(ids(targets[0].removed)).toEqual(['Service/eu-buoy-gauges']);
  expect(box.read('apps/app.yaml')).toMatch('targetRevision: v2.0.0');
});

test.for([
  ['HEAD', 'v2.0.0'],
  ['"1.*"', '"v1.1.0"'],
  ['">=1.0.0, <1.1.0"', '"v1.0.0"'],
])('a git source at %s floats, and is frozen at %s', async ([written, frozen]) => {
  const { box, ofGit } = await withCharts();
  box.write({ 'app.yaml': ofGit(written) });
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['floating']);
  await box.ok('pin app.yaml');
  expect(box.read('app.yaml')).toBe(ofGit(frozen));
  await box.ok('check');
});

test('a version such as 1.10 is exact, and stays a string', async () => {
  const { box, ofChart } = await withCharts(['1.9', '1.10', '1.10.5']);
  box.write({ 'app.yaml': ofChart('1.10.5') });
  await box.ok('pin --version 1.10 app.yaml');
  expect(box.read('app.yaml')).toBe(ofChart('"1.10"'));
  await box.ok('check --offline');
});

test('promote carries a version from one Application to another', async () => {
  const { box, ofChart } = await withCharts();
  box.write({ 'dev.yaml': ofChart('1.1.0'), 'prod.yaml': ofChart('1.0.0') });
  await box.ok('promote dev.yaml prod.yaml');
  expect(box.read('prod.yaml')).toBe(ofChart('1.1.0'));
});

test('what an Application cannot do is refused', async () => {
  const { box, ofGit } = await withCharts();
  box.write({ 'app.yaml': ofGit('v1.0.0') });
  await box.refuses('pin --vendor --version 2 app.yaml', 'cannot be vendored');
  await box.refuses('pin --vendor app.yaml', 'cannot be vendored');
  await box.refuses(`pin --url ${box.raw('buoy', 'v2.0.0')} app.yaml`, '--url replaces');
});

test('pin --vendor on a whole project vendors what can be, and locks the rest', async () => {
  const { box, ofGit } = await withCharts();
  box.write({ 'app.yaml': ofGit('v1.0.0'), 'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  await box.ok('pin --vendor .');
  expect((await box.json('list')).references.map(({ vendored }) => vendored)).toEqual([false, true]);
  await box.ok('check --offline');
});

test("a patch of an Application's version is read over the Application, and one of its values is no reference", async () => {
  const { box, ofChart } = await withCharts();
  box.write({
    'base/app.yaml': ofChart('1.0.0'),
    'dev/patch.yaml': applicationWith('  source: { targetRevision: "1.*" }\n'),
    'prod/patch.yaml': applicationWith('  source: { helm: { releaseName: tide } }\n'),
  });
  expect((await box.json('list')).references.map(({ file, floating }) => [file, floating])).toEqual([
    ['base/app.yaml', false],
    ['dev/patch.yaml', true],
  ]);
  await box.ok('pin .');
  expect(box.read('dev/patch.yaml')).toMatch('targetRevision: "1.1.0"');
});

test('an Application in the template of a local chart is listed with that reason', async () => {
  const { box, ofChart } = await withCharts();
  box.write({
    'apps/Chart.yaml': 'name: apps\n',
    'apps/templates/buoy.yaml': `{{- if .Values.buoy }}\n${ofChart('"*"')}{{- end }}\n`,
  });
  expect((await box.json('list')).references).toMatchObject([
    { addon: 'buoy', line: 11, reason: 'it is written in a template of a Helm chart' },
  ]);
  await box.ok('pin .');
});

test('an Application in a List is pinned', async () => {
  const { box, ofChart } = await withCharts();
  const list = (version) =>
    `apiVersion: v1\nkind: List\nitems:\n- ${ofChart(version).trimEnd().replaceAll('\n', '\n  ')}\n`;
  await box.write({ 'apps.yaml': list('1.0.0') }).ok('pin --version 2.0.0 apps.yaml');
  expect(box.read('apps.yaml')).toBe(list('2.0.0'));
});
