import { expect, test } from 'vitest';
import { archiveOf, chart, publishCharts } from '../support/charts.js';
import { application as hydrator, hydrated } from '../support/fleet.js';
import { application, documents, findingsOf, OWN } from '../support/flux.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');

const wrapper = (dependencies, more = '') =>
  `apiVersion: v2\nname: ours\nversion: 0.1.0\n${more}dependencies:\n${dependencies.map((one) => `- ${JSON.stringify(one)}\n`).join('')}`;
const removedBy = ({ targets }) => targets.map(({ path, removed }) => [path, ...ids(removed)]);
const under = (dir, files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`${dir}/${name}`, text]));

async function chartBox() {
  const box = await sandbox();
  const repository = publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'], mast: ['1.0.0'] });
  const home = box.directory();
  const env = { HELM_REPOSITORY_CONFIG: `${home}/repositories.yaml`, HELM_REPOSITORY_CACHE: home };
  async function helm(line) {
    const { code, stdout, stderr } = await box.exec('helm', line.split(' '), { env });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  return { box, helm, repository, buoy: (version, more) => ({ name: 'buoy', version, repository, ...more }) };
}

helmTest('helm builds from the Chart.lock that a pin leaves, whatever fields the dependencies have', async () => {
  const { box, helm, repository, buoy } = await chartBox();
  const dependencies = (version) => [
    buoy(version, { alias: 'north', condition: 'north.enabled', tags: ['sea'], enabled: true }),
    buoy(version, { alias: 'south', condition: 'south.enabled', 'import-values': [{ parent: 'p', child: 'c' }] }),
    { name: 'mast', version: '>=1.0.0 <2.0.0', repository: '@harbour' },
    { name: 'rope', version: '^3.0.0', repository: 'file://../rope' },
  ];
  box.write({
    '.gitignore': '*.tgz\n',
    'ours/Chart.yaml': wrapper(dependencies('1.0.0')),
    'ours/values.yaml': 'south: { enabled: false }\n',
    'rope/Chart.yaml': 'apiVersion: v2\nname: rope\nversion: 3.1.0\n',
  });
  await helm(`repo add harbour ${repository}`);
  await helm('dependency update ours');
  box.commit();
  const { references } = await box.json('list');
  expect(references.map(({ addon, reason }) => [addon, reason])).toEqual([
    ['buoy', undefined],
    ['buoy', undefined],
    ['mast', expect.stringMatching(/only the local Helm/)],
  ]);
  const lock = box.read('ours/Chart.lock').split('\n');
  // The dependency on @harbour cannot be fetched, so the report is unproven.
  await box.run('pin --addon buoy --version 2.0.0 --accept unproven ours');
  expect(box.read('ours/Chart.yaml')).toBe(wrapper(dependencies('2.0.0')));
  expect(
    box
      .read('ours/Chart.lock')
      .split('\n')
      .filter((line) => !lock.includes(line)),
  ).toHaveLength(3);
  await helm('dependency build ours');
  expect(await helm('template ours')).toContain('built: "2.0.0"');
});

helmTest('a range stays at the version in Chart.lock, and floats without one', async () => {
  const { box, helm, repository, buoy } = await chartBox();
  box.write({ '.gitignore': '*.tgz\n', 'ours/Chart.yaml': wrapper([buoy('~1.0.0')]) });
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['floating']);
  await helm(`repo add harbour ${repository}`);
  await helm('dependency update ours');
  await box.ok('sync');
  await box.ok('check');
  box.commit();
  box.edit('ours/Chart.yaml', '~1.0.0', '^1.0.0');
  expect((await box.json('list')).references.map(({ version }) => version)).toEqual(['1.0.0']);
  expect((await box.json('check --offline', 1)).findings).toMatchObject([
    { rule: 'unlocked', file: 'ours/Chart.lock' },
  ]);
  expect(findingsOf(await box.json('diff --base HEAD --fail-on error', 1))).toMatchObject([
    { rule: 'unlocked', severity: 'error' },
  ]);
  expect((await box.run('outdated')).stdout).toContain('2.0.0');
  expect(removedBy(await box.json('update'))).toEqual([['ours', 'Service/ours-gauges']]);
  await box.ok('check');
  await helm('dependency build ours');
});

helmTest('a committed archive is replaced, in a chart of apiVersion v1 too', async () => {
  const { box, helm, repository } = await chartBox();
  const requirements = (version) =>
    `dependencies:\r\n- name: buoy\r\n  version: '${version}' # why\r\n  repository: ${repository}\r\n`;
  box.write({
    'ours/Chart.yaml': 'apiVersion: v1\nname: ours\nversion: 0.1.0\n',
    'ours/requirements.yaml': requirements('1.0.0'),
  });
  await helm(`repo add harbour ${repository}`);
  await helm('dependency update ours');
  box.commit();
  box.write({ 'ours/requirements.yaml': requirements('1.1.0') });
  expect(await helm('template ours')).toContain('built: "1.0.0"');
  expect(rulesOf({ findings: findingsOf(await box.json('diff --base HEAD --fail-on error', 1)) })).toContain(
    'vendor-missing',
  );
  expect(removedBy(await box.json('pin --version 2.0.0 ours'))).toEqual([['ours', 'Service/ours-gauges']]);
  expect(box.read('ours/requirements.yaml')).toBe(requirements('2.0.0'));
  expect(box.names('ours/charts')).toEqual(['ours/charts/buoy-2.0.0.tgz']);
  expect(await helm('template ours')).toContain('built: "2.0.0"');
  await box.ok('check');
  await helm('dependency build ours');
});

for (const [name, copyOf] of [
  ['directory', (_box, files) => under('ours/charts/buoy', files)],
  ['archive', (box, files) => ({ 'ours/charts/buoy-1.0.0.tgz': archiveOf(box, 'buoy', files) })],
]) {
  helmTest(`a committed ${name} is replaced only if nobody has edited it`, async () => {
    const { box, helm, buoy } = await chartBox();
    const edited = copyOf(box, chart('buoy', '1.0.0', { 'values.yaml': 'gauges: mine\n' }));
    box.write({ 'ours/Chart.yaml': wrapper([buoy('1.0.0')]), ...edited });
    await box.refuses('pin --version 2.0.0 ours', /differs from buoy 1.0.0 in values.yaml/);
    box.write(copyOf(box, chart('buoy', '1.0.0')));
    await box.ok('pin --version 2.0.0 ours');
    const rendered = await helm('template ours');
    expect(rendered).toContain('built: "2.0.0"');
    expect(rendered).not.toContain('gauges');
  });
}

helmTest('two aliases of one chart are each rendered at their own version', async () => {
  const { box, buoy } = await chartBox();
  const at = (version) => wrapper([buoy('2.0.0', { alias: 'north' }), buoy(version, { alias: 'south' })]);
  box.write({ 'ours/Chart.yaml': at('1.0.0'), 'ours/values.yaml': 'south: { gauges: south }\n' });
  box.commit();
  box.write({ 'ours/Chart.yaml': at('2.0.0') });
  expect(removedBy(await box.json('diff --base HEAD'))).toEqual([['ours', 'Service/ours-south']]);
});

helmTest("a deployed chart is reported once, with its deployer's values and its nested dependencies", async () => {
  const { box, buoy } = await chartBox();
  const source = { repoURL: OWN, path: 'ours', helm: { values: 'inner: { buoy: { gauges: dials } }' } };
  box.write({
    'ours/Chart.yaml': wrapper([{ name: 'inner', version: '*', repository: 'file://../inner' }]),
    'ours/.helmignore': 'gauges.yaml\n',
    'inner/Chart.yaml': wrapper([buoy('1.0.0')], 'type: library\n').replace('ours', 'inner'),
    'app.yaml': documents(application('tide', source)),
  });
  box.commit();
  box.edit('inner/Chart.yaml', '1.0.0', '2.0.0');
  expect(removedBy(await box.json('diff --base HEAD'))).toEqual([['inner'], ['ours', 'Service/tide-dials']]);
});

helmTest('a chart that loses its last dependency keeps its own objects', async () => {
  const { box, buoy } = await chartBox();
  const own = 'apiVersion: v1\nkind: Namespace\nmetadata: { name: sea }\n';
  box.write({ 'ours/Chart.yaml': wrapper([buoy('2.0.0')]), 'ours/templates/own.yaml': own });
  box.commit();
  box.write({ 'ours/Chart.yaml': wrapper([]) });
  expect(removedBy(await box.json('diff --base HEAD'))).toEqual([['ours', 'ConfigMap/ours-settings']]);
});

test('subcharts and the charts that kustomize has pulled are not targets', async () => {
  const { box, repository, buoy } = await chartBox();
  const text = wrapper([
    buoy('1.0.0'),
    { name: 'mast', version: '1.0.0', repository: 'oci://registry.example/charts' },
  ]);
  box.write({
    'ours/Chart.yaml': text,
    'ours/charts/sub/Chart.yaml': text,
    'base/kustomization.yaml': `helmCharts: [{ name: mast, version: 1.0.0, repo: "${repository}" }]\n`,
    'base/charts/mast-1.0.0/mast/Chart.yaml': text,
    'scaffold/Chart.yaml': 'name: {{ name }}: [\n',
  });
  const { references } = await box.json('list');
  expect(references.map(({ file, addon }) => `${file} ${addon}`)).toEqual([
    'base/kustomization.yaml mast',
    'ours/Chart.yaml buoy',
    'ours/Chart.yaml mast',
  ]);
});

helmTest('hydrate renders a one-line bump from the lock, and refuses it until it is locked', async () => {
  const { box, land, there } = await hydrated(hydrator('dev', { source: { path: 'ours' } }));
  const repository = publishCharts(box, { buoy: ['1.0.0', '2.0.0'] });
  for (const version of ['1.0.0', '2.0.0']) {
    box.write({ 'ours/Chart.yaml': wrapper([{ name: 'buoy', version, repository }]) });
    land();
    await box.refuses('hydrate --push', /neither committed nor locked/);
    await box.ok('sync');
    land();
    await box.ok('hydrate --push');
    expect(there('show', 'env/dev:buoy/manifest.yaml')).toContain(`built: ${version}`);
  }
  expect(there('show', 'env/dev:buoy/manifest.yaml')).not.toContain('gauges');
  expect(there('show', 'env/dev:buoy/README.md')).toContain('helm dependency build ./ours');
});

helmTest('the hooks of a chart that no deployer names are not taken for objects that stay', async () => {
  const box = await sandbox();
  const job = `apiVersion: batch/v1
kind: Job
metadata: { name: setup, annotations: { helm.sh/hook: pre-upgrade } }
spec: { template: { spec: { restartPolicy: Never, containers: [{ name: a, image: "a:{{ .Chart.Version }}" }] } } }
`;
  const repository = publishCharts(box, { buoy: ['1.0.0', '1.1.0'] }, { templates: { 'templates/job.yaml': job } });
  box.write({ 'ours/Chart.yaml': wrapper([{ name: 'buoy', version: '1.0.0', repository }]) });
  const report = await box.json('pin --version 1.1.0 ours');
  expect(report.targets[0].images).toHaveLength(1);
  expect(findingsOf(report)).toEqual([]);
});
