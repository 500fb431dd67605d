// An overlay's own version of the Applications and Flux objects in its base, judged by kustomize.
import yaml from 'js-yaml';
import { describe, expect } from 'vitest';
import {
  application,
  documents,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
  removedIn,
} from '../support/flux.js';
import { testWith } from '../support/tools.js';

const test = testWith('kustomize', 'helm');
const INHERITS = 'resources: [../base]\n';

async function overlays(files = {}, objects = () => [helmRelease('buoy', '1.0.0', { values: { keep: true } })]) {
  const { box, charts } = await fleetBox();
  box.write({
    'base/objects.yaml': documents(helmRepository(charts), ...objects(charts, box)),
    'base/kustomization.yaml': 'namespace: sea\nresources: [objects.yaml]\n',
    'dev/kustomization.yaml': INHERITS,
    'prod/kustomization.yaml': INHERITS,
    ...files,
  });
  return box;
}

const specs = async (box, dir, kind) =>
  yaml
    .loadAll(await box.build(dir))
    .filter((one) => one.kind === kind)
    .map(({ spec }) => spec);
const versions = async (box, dir) => (await specs(box, dir, 'HelmRelease')).map(({ chart }) => chart.spec.version);
const SET = '- {op: replace, path: /spec/chart/spec/version, value: 1.0.0} # why';
const MERGE =
  'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: buoy, namespace: sea}\nspec:\n  chart:\n    spec:\n      version: "1.0.0"\n';
const indented = (text) => text.trimEnd().replace(/^/gm, '    ');

describe.each([
  ['an inline JSON patch', `patches:\n- target: {kind: HelmRelease}\n  patch: |\n${indented(SET)}\n`, {}, 5],
  [
    'a quoted JSON patch',
    `patchesJson6902:\n- target: {kind: HelmRelease, name: buoy}\n  patch: '[{"op": "add", "path": "/spec/chart/spec/version", "value": "1.0.0"}]'\n`,
    {},
    4,
  ],
  [
    'a JSON patch in a file',
    'patches:\n- {path: set.yaml, target: {name: "bu.*"}}\n',
    { 'dev/set.yaml': `${SET}\n` },
    1,
  ],
  [
    'an inline strategic merge patch',
    `patchesStrategicMerge:\n- |-\n${indented(MERGE)}\n`.replaceAll('\n', '\r\n'),
    {},
    10,
  ],
])('a version in %s', (_name, patches, more, line) => {
  test('is listed, locked and updated where it stands, and unpin removes it', async () => {
    const files = { 'dev/kustomization.yaml': INHERITS + patches, ...more };
    const box = await overlays(files);
    const file = Object.keys(files).at(-1);
    const { references } = await box.json('list dev');
    expect(references).toContainEqual(expect.objectContaining({ file, line, addon: 'buoy', version: '1.0.0' }));
    expect((await box.json('outdated dev')).addons).toContainEqual(expect.objectContaining({ path: 'dev' }));
    expect(removedIn(await box.json('update --level latest --accept data-loss dev'))).toContain('sea/buoy-data');
    expect(box.read(file)).toBe(files[file].replace('1.0.0', '2.0.0'));
    expect(await versions(box, 'dev')).toEqual(['2.0.0']);
    await box.ok('pin .');
    expect((await box.json('check --offline')).findings).toEqual([]);
    await box.ok('unpin --accept downgrade dev');
    expect(box.files('dev')).toEqual({ 'dev/kustomization.yaml': INHERITS });
  });
});

describe.each([
  ['a block list', '# Dev\nresources:\n  - ../base\n\n# The end\n'],
  ['CRLF, a BOM and no last line break', '\uFEFFnamePrefix: dev-\r\nresources:\r\n- ../base'],
  [
    'other patches',
    `patches:\n- target: {kind: HelmRelease}\n  patch: |\n    - {op: add, path: /spec/interval, value: 1h}\n\n# Below\n${INHERITS}`,
  ],
  ['an empty list', `${INHERITS}patches: []\n`],
  ['JSON', '{"resources": ["../base"]}\n'],
])('an overlay with %s', (_name, text) => {
  test('gets a patch, keeps one, and is as it began after unpin', async () => {
    const box = await overlays({ 'dev/kustomization.yaml': text });
    await box.ok('pin --version 1.1.0 dev');
    await box.ok('pin --version 2.0.0 --accept data-loss dev');
    expect(box.read('dev/kustomization.yaml').match(/# addonpin: /g)).toHaveLength(1);
    expect([await versions(box, 'dev'), await versions(box, 'prod')]).toEqual([['2.0.0'], ['1.0.0']]);
    await box.ok('unpin --accept downgrade dev');
    expect(box.read('dev/kustomization.yaml').replace(', "patches": []', '')).toBe(text);
  });
});

test('both releases of a chart move through a prefix, in an overlay that Flux deploys, and promote follows', async () => {
  const box = await overlays(
    {
      'base/kustomization.yaml': 'resources: [objects.yaml]\nnameSuffix: -a\nnamespace: sea\n',
      'dev/kustomization.yaml': `${INHERITS}namespace: bay\n`,
      'clusters/dev/apps.yaml': documents(fluxKustomization('apps', { path: './dev' })),
    },
    () => [helmRelease('one', '1.0.0', { values: { keep: true } }), helmRelease('two', '1.0.0')],
  );
  await box.refuses('pin --version 2.0.0 dev', /data-loss/);
  expect(removedIn(await box.json('pin --version 2.0.0 --accept data-loss dev'))).toContain('bay/one-a-data');
  expect(await versions(box, 'prod')).toEqual(['1.0.0', '1.0.0']);
  await box.ok('promote --accept data-loss dev prod');
  expect(await versions(box, 'prod')).toEqual(['2.0.0', '2.0.0']);
  expect(await versions(box, 'base')).toEqual(['1.0.0', '1.0.0']);
});

test('an overlay above one that is pinned inherits its version, unless it has its own', async () => {
  const box = await overlays({
    'eu/kustomization.yaml': 'resources: [../dev]\n',
    'us/kustomization.yaml': 'resources: [../dev]\n',
  });
  await box.ok('pin --version 1.0.0 us');
  const { targets } = await box.json('pin --version 1.1.0 dev');
  expect(targets.map(({ path }) => path)).toEqual(['dev', 'eu']);
  expect([await versions(box, 'eu'), await versions(box, 'us')]).toEqual([['1.1.0'], ['1.0.0']]);
});

test('one source of an Application moves, and the build fails if the base reorders them', async () => {
  const sources = (charts) => [
    { repoURL: 'https://forge.example/harbour/fleet.git', ref: 'own' },
    { repoURL: charts, chart: 'buoy', targetRevision: '1.0.0' },
  ];
  const box = await overlays({}, (charts) => [
    application('buoy', {}, { source: undefined, sources: sources(charts) }),
  ]);
  await box.ok('pin --version 1.1.0 dev');
  const [spec] = await specs(box, 'dev', 'Application');
  expect(spec.sources.map(({ targetRevision }) => targetRevision)).toEqual([undefined, '1.1.0']);
  box.write({
    'base/objects.yaml': documents(application('buoy', {}, { source: undefined, sources: spec.sources.toReversed() })),
  });
  await expect(box.build('dev')).rejects.toThrow();
});

describe.each([[{ semver: '1.0.x' }], [{ semver: '1.0.x', branch: 'main' }], [undefined]])(
  'a GitRepository with the ref %j',
  (ref) => {
    test('gets a ref in which the new tag decides', async () => {
      const box = await overlays({}, (_charts, { forge }) => [
        object('source.toolkit.fluxcd.io/v1', 'GitRepository', 'buoy', {
          spec: { url: `${forge.url}/harbour/buoy`, ref },
        }),
        fluxKustomization('buoy', { path: './deploy', sourceRef: { kind: 'GitRepository', name: 'buoy' } }),
      ]);
      box.publish('buoy');
      await box.ok('pin --version 1.1.0 --accept data-loss dev');
      expect((await specs(box, 'dev', 'GitRepository'))[0].ref).toEqual({ ...ref, semver: undefined, tag: 'v1.1.0' });
      expect((await specs(box, 'prod', 'GitRepository'))[0].ref).toEqual(ref);
    });
  },
);

test("a patch file's version is edited, and unpin leaves the rest of the file", async () => {
  const rest = '  values: {keep: false}\n';
  const box = await overlays({
    'dev/kustomization.yaml': `${INHERITS}patches: [{path: own.yaml}]\n`,
    'dev/own.yaml': MERGE + rest,
  });
  await box.ok('pin --version 1.1.0 dev');
  expect(box.read('dev/own.yaml')).toBe(MERGE.replace('1.0.0', '1.1.0') + rest);
  await box.ok('unpin --accept downgrade dev');
  expect(box.read('dev/own.yaml')).toBe(MERGE.replace(/ {2}chart:[^]*/, rest));
});

test("a component's version is locked with the project, and an overlay can override it", async () => {
  const uses = `${INHERITS}components: [../next]\n`;
  const box = await overlays({
    'next/kustomization.yaml': `apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n- target: {kind: HelmRelease}\n  patch: |\n${indented(SET.replace('1.0.0', '1.x'))}\n`,
    'dev/kustomization.yaml': uses,
    'prod/kustomization.yaml': uses,
  });
  await box.ok('pin .');
  await box.ok('check');
  await box.ok('pin --version 1.0.0 dev');
  expect([await versions(box, 'dev'), await versions(box, 'prod')]).toEqual([['1.0.0'], ['1.1.0']]);
});

test('a version that a replacement writes is refused', async () => {
  const replacement = {
    source: { kind: 'HelmRelease', fieldPath: 'metadata.name' },
    targets: [{ select: { kind: 'HelmRelease' }, fieldPaths: ['spec.chart.spec.version'] }],
  };
  const box = await overlays({ 'dev/kustomization.yaml': INHERITS + yaml.dump({ replacements: [replacement] }) });
  await box.refuses('pin --version 1.1.0 dev', /comes from a replacement/);
});

test('a pin that the Flux Kustomization would patch over is refused', async () => {
  const patches = [{ target: { kind: 'HelmRelease' }, patch: SET }];
  const box = await overlays({
    'clusters/dev/apps.yaml': documents(fluxKustomization('apps', { path: './dev', patches })),
  });
  await box.refuses('pin --version 1.1.0 dev', /Kustomization apps deploys dev with a patch/);
});

test('a release and a remote base in one overlay are pinned and unpinned apart', async () => {
  const box = await overlays();
  box.publish('reef');
  box.write({
    'base/kustomization.yaml': `namespace: sea\nresources:\n- objects.yaml\n- ${box.raw('reef', 'v1.0.0')}\n`,
  });
  await box.ok('pin --version 1.1.0 --addon buoy dev');
  await box.ok('pin --version 1.1.0 --addon reef dev');
  box.write({ 'eu/kustomization.yaml': 'resources: [../dev]\n' });
  await box.ok('pin --version 1.0.0 --accept data-loss eu --addon reef');
  expect(await versions(box, 'eu')).toEqual(['1.1.0']);
  await box.ok('unpin --addon buoy --accept downgrade dev');
  expect(await versions(box, 'eu')).toEqual(['1.0.0']);
  expect(await box.build('dev')).toMatch('v1.1.0');
});

test('a directory of overlays gives each its patch, and build --set writes none', async () => {
  const from = 'resources: [../../base]\n';
  const box = await overlays({ 'envs/a/kustomization.yaml': from, 'envs/b/kustomization.yaml': from });
  await box.ok('pin --version 1.1.0 envs');
  expect(await Promise.all(['envs/a', 'envs/b', 'dev'].map((dir) => versions(box, dir)))).toEqual([
    ['1.1.0'],
    ['1.1.0'],
    ['1.0.0'],
  ]);
  expect(JSON.stringify(await box.ok('build --set buoy=2.0.0 dev'))).toMatch('version: 2.0.0');
  expect(box.read('dev/kustomization.yaml')).toBe(INHERITS);
});
