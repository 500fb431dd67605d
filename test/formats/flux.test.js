import { expect, test } from 'vitest';
import { git } from '../../fixtures/forge.mjs';
import { setsVersion } from '../../src/gitops/version-patches.ts';
import { CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

function flux(group, kind, spec) {
  return `apiVersion: ${group}.toolkit.fluxcd.io/v1\nkind: ${kind}\nmetadata:\n  name: buoy\n  namespace: sea\nspec:\n${spec}`;
}

const release = (version) =>
  flux(
    'helm',
    'HelmRelease',
    `  values: { gauges: meters }\n  chart:\n    spec:\n${version}      chart: buoy\n      sourceRef: { kind: HelmRepository, name: buoy }\n`,
  );

async function withRelease(version) {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: CHART_VERSIONS });
  return box.write({
    'sources.yaml': flux('source', 'HelmRepository', `  url: ${url}\n`),
    'base/release.yaml': release(version),
  });
}

async function withRepository(ref) {
  const box = await sandbox();
  const repository = box.publish('buoy');
  const source = (text) => flux('source', 'GitRepository', `${text}  url: ${box.forge.url}/harbour/buoy\n`);
  const consumer = flux(
    'kustomize',
    'Kustomization',
    '  path: ./deploy\n  targetNamespace: bay\n  sourceRef: { kind: GitRepository, name: buoy }\n',
  );
  const commit = (tag) => git(repository, 'rev-parse', tag);
  box.write({ 'source.yaml': source(typeof ref === 'string' ? ref : ref(commit)), 'consumer.yaml': consumer });
  return { box, source, commit };
}

testWith('helm')('a HelmRelease finds its repository in another file, and is rendered with its values', async () => {
  const box = await withRelease('      version: 1.0.0\n');
  const { targets } = await box.json('pin --version 2.0.0 base/release.yaml');
  expect(targets[0].removed).toMatchObject([{ name: 'buoy-meters', namespace: 'sea' }]);
  expect(box.read('base/release.yaml')).toBe(release('      version: 2.0.0\n'));
  await box.ok('check');
});

test('a HelmRelease with no version floats, and gets one', async () => {
  const box = await withRelease('');
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['floating']);
  await box.ok('pin .');
  expect(box.read('base/release.yaml')).toBe(release('      version: 2.0.0\n'));
});

test("an overlay's patch of the version is a target of its own", async () => {
  const box = await withRelease('      version: 1.0.0\n');
  const patch = (version) => flux('helm', 'HelmRelease', `  chart: { spec: { version: ${version} } }\n`);
  box.write({ 'dev/patch.yaml': patch('1.0.0') });
  await box.ok('pin --version 1.1.0 dev/patch.yaml');
  expect(box.files()).toMatchObject({
    'dev/patch.yaml': patch('1.1.0'),
    'base/release.yaml': release('      version: 1.0.0\n'),
  });
});

renderTest('a GitRepository is rendered through the Kustomization that uses it', async () => {
  const { box } = await withRepository('  ref:\n    tag: v1.0.0\n');
  const { targets } = await box.json('pin --version 2.0.0 source.yaml');
  expect(ids(targets[0].removed)).toEqual(['Service/buoy-gauges']);
  expect(targets[0].removed[0].namespace).toBe('bay');
});

test.for([
  ['  ref:\n    semver: ">=1.0.0"\n', '  ref:\n    tag: "v1.1.0"\n'],
  ['  ref:\n    branch: main\n', '  ref:\n    tag: v1.1.0\n'],
  ['  ref:\n    name: refs/tags/v1.0.0\n', '  ref:\n    name: refs/tags/v1.1.0\n'],
  ['', '  ref: { tag: v1.1.0 }\n'],
])('the version goes into the field for its kind: %j', async ([before, after]) => {
  const { box, source } = await withRepository(before);
  await box.ok('pin --version 1.1.0 source.yaml');
  expect(box.read('source.yaml')).toBe(source(after));
  await box.ok('check');
});

test('a commit stays a commit, and the tag beside it stays true', async () => {
  const ref = (tag) => (commit) => `  ref:\n    tag: ${tag}\n    commit: "${commit(tag)}"\n`;
  const { box, source, commit } = await withRepository(ref('v1.0.0'));
  await box.ok('update --level minor');
  expect(box.read('source.yaml')).toBe(source(ref('v1.1.0')(commit)));
});

test('the repository that Flux was bootstrapped from is no addon', async () => {
  const { box } = await withRepository('  ref:\n    branch: main\n');
  box.git('remote', 'add', 'origin', 'git@forge.example:harbour/buoy.git');
  expect((await box.json('list')).references).toEqual([]);
});

const overlayTest = testWith('kustomize', 'helm');

overlayTest("what an overlay's patch makes of a release is reported once, for that overlay's cluster", async () => {
  const box = await withRelease('      version: 1.0.0\n');
  box.write({
    'base/kustomization.yaml': 'resources: [release.yaml]\n',
    'prod/kustomization.yaml': 'resources: [../base]\npatches: [{ path: values.yaml }]\n',
    'prod/values.yaml': flux('helm', 'HelmRelease', '  values: { gauges: dials }\n'),
  });
  const { targets } = await box.json('pin --version 2.0.0 base');
  expect(
    targets.filter(({ removed }) => removed[0]).map(({ path, cluster, removed }) => [path, cluster, ids(removed)]),
  ).toEqual([['base/release.yaml', 'prod', ['Service/buoy-dials']]]);
});

renderTest('a Kustomization that clusters share is rendered with the source of each', async () => {
  const { box, source } = await withRepository('  ref: { tag: v1.0.0 }\n');
  box.remove('source.yaml');
  box.write(
    Object.fromEntries(['dev', 'prod'].map((name) => [`${name}/source.yaml`, source('  ref: { tag: v1.0.0 }\n')])),
  );
  expect(ids((await box.json('pin --version 2.0.0 prod')).targets[0].removed)).toEqual(['Service/buoy-gauges']);
});

test('a version in an inline patch is pointed out', async () => {
  const box = await sandbox();
  const patch = (path) =>
    `- target: { kind: HelmRelease, version: v2 }\n  patch: '- { op: replace, path: ${path}, value: x }'\n`;
  box.write({ 'dev/kustomization.yaml': `patches:\n${patch('/spec/interval')}${patch('/spec/chart/spec/version')}` });
  expect((await box.json('check --offline')).findings).toMatchObject([{ rule: 'unmanaged', line: 4 }]);
});

test('an overlay reaches the release of its base, and each way of setting a version is seen', async () => {
  const box = await withRelease("      version: '*'\n");
  const patch = '[{"op": "replace", "path": "/spec/chart/spec/version", "value": "1.x"}]';
  box.write({
    'base/kustomization.yaml': 'resources: [release.yaml]\n',
    'prod/kustomization.yaml': 'resources: [../base]\npatches: [{path: json.yaml, target: {kind: HelmRelease}}]\n',
    'prod/json.yaml': patch,
    'dev/patch.yaml': flux('helm', 'HelmRelease', '  chart: { spec: { chart: buoy, version: 2.0.0 } }\n'),
    'sync.yaml': flux(
      'kustomize',
      'Kustomization',
      `  patches: [{ target: { kind: HelmRelease }, patch: '${patch}' }]\n`,
    ),
  });
  const found = async (path) =>
    (await box.json(`check --offline ${path}`, 1)).findings.map(({ rule, file }) => `${rule} ${file}`);
  expect(await found('prod')).toEqual(expect.arrayContaining(['floating prod/json.yaml']));
  expect(await found('.')).toEqual(expect.arrayContaining(['unlocked dev/patch.yaml', 'unmanaged sync.yaml']));
});

testWith('kustomize', 'helm')("data that only a Flux Kustomization's values bring is guarded too", async () => {
  const box = await withRelease('      version: 1.0.0\n');
  const claim = 'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: { name: data }';
  const templates = {
    'templates/claim.yaml': `{{ if and .Values.keep (eq .Chart.Version "1.0.0") }}\n${claim}\n{{ end }}\n`,
  };
  publishCharts(box, { buoy: CHART_VERSIONS }, { templates });
  const patch = '[{"op": "add", "path": "/spec/values/keep", "value": true}]';
  box.write({
    'base/kustomization.yaml': 'resources: [release.yaml]\n',
    'sync.yaml': flux(
      'kustomize',
      'Kustomization',
      `  path: ./base\n  patches: [{ target: { kind: HelmRelease }, patch: '${patch}' }]\n`,
    ),
  });
  await box.refuses('pin --version 2.0.0 base', /PersistentVolumeClaim sea\/data/);
});

test.for([
  [true, { patch: 'spec:\n  chart:\n    spec:\n      version: 1.x\n' }],
  [true, { patch: 'spec:\n  ref:\n    tag: v1\n' }],
  [true, { patch: '{"spec": {"ref": {"semver": "*"}}}' }],
  [true, { targets: [{ fieldPaths: ['spec.source.targetRevision'] }] }],
  [false, { source: { fieldPath: 'spec.source.targetRevision' }, targets: [{ fieldPaths: ['data.a'] }] }],
  [false, { target: { kind: 'HelmRelease' }, patch: '- {op: add, path: /spec/values/image/tag, value: a}' }],
])('it is %s that %j sets a version', ([isSet, override]) => {
  expect(setsVersion(override)).toBe(isSet);
});
