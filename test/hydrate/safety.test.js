import { expect, test } from 'vitest';
import { configMap } from '../support/addons.js';
import { archiveOf, chart, publishCharts } from '../support/charts.js';
import { application, hydrated, states } from '../support/fleet.js';
import { renderTest, testWith } from '../support/tools.js';

const CLAIM = 'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: logbook}\n';
const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize 4096\n`;
const plain = (source, more) => application('dev', { source: { path: 'plain', ...source }, ...more });
const excepting = (path, expires) => ({
  '.addonpinrc': `exceptions: [{rule: data-loss, path: ${path}, reason: Backed up, expires: '${expires}'}]\n`,
});

test('the loss of a claim is pushed only under a current exception for its app', async () => {
  const { box, land, there } = await hydrated({
    ...plain(),
    'plain/a.yaml': configMap('a'),
    'plain/claim.yaml': CLAIM,
  });
  await box.ok('hydrate --push');
  box.remove('plain/claim.yaml');
  land();
  await box.ok('hydrate');
  for (const files of [{}, excepting('plain', '2001-01-01'), excepting('other', '2999-01-01')]) {
    box.write(files);
    land();
    await box.refuses('hydrate --push', /logbook[^]*--accept data-loss/);
  }
  expect(there('show', 'env/dev:buoy/manifest.yaml')).toMatch('logbook');
  box.write(excepting('plain', '2999-01-01'));
  land();
  await box.ok('hydrate --push');
  expect(there('show', 'env/dev:buoy/manifest.yaml')).not.toMatch('logbook');
});

test('a new output path does not hide the loss of a claim', async () => {
  const { box, land } = await hydrated({ ...plain(), 'plain/a.yaml': configMap('a'), 'plain/claim.yaml': CLAIM });
  await box.ok('hydrate --push');
  box.edit(Object.keys(plain())[0], 'buoy', 'beacon');
  box.remove('plain/claim.yaml');
  land();
  await box.refuses('hydrate --push', /logbook[^]*--accept data-loss/);
});

test('an app that has become empty is pushed only once that is accepted', async () => {
  const { box, land, there } = await hydrated({ ...plain(), 'plain/a.yaml': configMap('a') });
  await box.ok('hydrate --push');
  box.git('mv', 'plain/a.yaml', 'plain/a.yaml.off');
  land();
  await box.refuses('hydrate --push', 'dev now renders no objects');
  await box.ok('hydrate --push --accept data-loss');
  expect(there('show', 'env/dev:buoy/manifest.yaml')).toBe('');
  land();
  await box.ok('hydrate --push');
});

test.for(['main', 'release'])('an unmerged branch does not take over the environment of %s', async (owner) => {
  const { box, there } = await hydrated({ 'plain/a.yaml': configMap('a') });
  const push = (branch, files) => {
    box.git('checkout', '--quiet', '-B', branch);
    box.write(files).commit();
    box.git('push', '--quiet', 'origin', branch);
  };
  push(owner, plain({ targetRevision: owner }));
  await box.ok('hydrate --push');
  const tip = there('rev-parse', 'env/dev');
  for (const staged of [false, true]) {
    push('idea', { ...plain({ targetRevision: 'idea' }, { staged }), 'plain/a.yaml': configMap('unreviewed') });
    await box.refuses('hydrate --push', `follow idea instead of ${owner}, is not on ${owner}`);
  }
  expect(there('rev-parse', 'env/dev')).toBe(tip);
  box.git('push', '--quiet', 'origin', `idea:${owner}`);
  expect(states(await box.json('hydrate --push'))).toEqual({ 'env/dev-next': 'committed' });
});

testWith('helm')('a subchart counts by its name and version, under each alias', async () => {
  const { box, land, there } = await hydrated(plain());
  const repository = publishCharts(box, { kelp: ['1.0.0', '1.1.0', '2.0.0'] });
  const listing = (...versions) =>
    `dependencies: ${JSON.stringify(versions.map((version, index) => ({ name: 'kelp', alias: `kelp${index}`, version, repository })))}\n`;
  const wants = (...versions) => ({
    'plain/Chart.yaml': `apiVersion: v2\nname: plain\nversion: 0.1.0\n${listing(...versions)}`,
  });
  box.write({ ...wants('1.x'), 'plain/charts/kelp-1.0.0.tgz': archiveOf(box, 'kelp', chart('kelp', '1.0.0')) });
  land();
  await box.ok('hydrate --push');
  expect(there('show', 'env/dev:buoy/manifest.yaml')).toMatch('built: 1.0.0');
  for (const [files, message] of [
    [wants('1.0.0', '2.0.0'), 'depends on kelp, which is neither committed'],
    [wants('2.0.0'), 'holds kelp 1.0.0, but the chart asks for 2.0.0'],
    [{ ...wants('1.x'), 'plain/Chart.lock': listing('1.1.0') }, 'holds kelp 1.0.0, but the chart asks for 1.1.0'],
    [{ 'plain/charts/a/Chart.yaml': chart('kelp', '2.0.0')['Chart.yaml'] }, 'plain/charts/a holds kelp 2.0.0'],
  ]) {
    box.write(files);
    land();
    await box.refuses('hydrate', message);
  }

  box.remove('plain');
  box.write({ ...wants('1.0.0'), '.gitignore': '*.tgz\n' }).commit();
  box
    .write({
      'apps/dev.yaml': JSON.stringify({
        apiVersion: 'argoproj.io/v1alpha1',
        kind: 'Application',
        metadata: { name: 'dev' },
        spec: { source: { repoURL: 'https://forge.example/harbour/fleet.git', path: 'plain' } },
      }),
    })
    .commit();
  box.write({ ...wants('2.0.0'), 'plain/charts/kelp-1.0.0.tgz': archiveOf(box, 'kelp', chart('kelp', '1.0.0')) });
  const { targets } = await box.json('diff --base HEAD');
  expect(targets.flatMap(({ removed }) => removed.map(({ name }) => name))).toContain('dev-gauges');
});

renderTest('a Git LFS pointer is refused wherever it would be read', async () => {
  const ownChart = (dir) => ({ [`${dir}/Chart.yaml`]: 'apiVersion: v2\nname: own\nversion: 1.0.0\n' });
  const pointers = ['plain/a.yaml', 'built/data.bin', 'crds/crds/a.yaml', 'valued/eu.yaml', 'filed/data.bin'];
  const sources = { plain: {}, built: {}, crds: {}, valued: { helm: { valueFiles: ['eu.yaml'] } }, filed: {} };
  const { box } = await hydrated(
    Object.assign(
      {
        'built/kustomization.yaml': 'configMapGenerator: [{name: a, files: [data.bin]}]\n',
        'filed/templates/a.yaml': '{{ .Files.Get "data.bin" }}',
      },
      ...['crds', 'valued', 'filed'].map(ownChart),
      ...pointers.map((file) => ({ [file]: POINTER })),
      ...Object.entries(sources).map(([path, source]) => application(path, { source: { path, ...source } })),
    ),
  );
  const { stderr } = await box.exits(2, 'hydrate');
  for (const file of pointers) expect(stderr).toContain(`${file} is a Git LFS pointer`);
});

test('a manifest that was broken by hand does not hide the loss of a claim', async () => {
  const fleet = await hydrated({ ...plain(), 'plain/a.yaml': configMap('a'), 'plain/claim.yaml': CLAIM });
  await fleet.box.ok('hydrate --push');
  fleet.commitTo('env/dev', { 'buoy/manifest.yaml': 'kind: [' });
  fleet.box.remove('plain/claim.yaml');
  fleet.land();
  await fleet.box.refuses('hydrate --push', /logbook[^]*--accept data-loss/);
});

testWith('helm')('a chart is refused if a kustomization would give it another release name or namespace', async () => {
  const { box, land } = await hydrated({
    ...plain(),
    'plain/Chart.yaml': 'apiVersion: v2\nname: own\nversion: 1.0.0\n',
    'plain/templates/a.yaml': configMap('a'),
    'apps/patch.yaml': '- {op: replace, path: /spec/destination/namespace, value: bay}\n',
  });
  for (const setting of ['namePrefix: eu-', 'patches: [{path: patch.yaml, target: {kind: Application}}]']) {
    box.write({ ...plain(), 'apps/kustomization.yaml': `resources: [dev.yaml]\n${setting}\n` });
    land();
    await box.refuses('hydrate', /apps\/kustomization.yaml:2.*release name or namespace/);
    box.write(plain({ helm: { releaseName: 'eu-dev', namespace: 'bay' } }));
    land();
    await box.ok('hydrate');
  }
});
