import { execFileSync } from 'node:child_process';
import yaml from 'js-yaml';
import { expect, test } from 'vitest';
import { substitute } from '../../src/engines/flux/substitute.ts';
import {
  configMap,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
  removedIn,
} from '../support/flux.js';
import { testWith } from '../support/tools.js';

const renderTest = testWith('kustomize', 'helm');
const dataOf = (rendered, name) => yaml.loadAll(rendered).find((one) => one?.metadata.name === name)?.data;

testWith('flux')('variables are substituted as flux envsubst does it', () => {
  const values = { A: 'tide.pool.tar', B: 'Reef/Rock', EMPTY: '' };
  const operators = [
    '',
    ':-x',
    ':=${B}',
    '=x',
    '^',
    '^^',
    ',',
    ',,',
    ':2',
    ':2:3',
    '#*.',
    '##*.',
    '%.*',
    '%%.*',
    '/o/0',
    '//o/0',
    '/#ti/x',
    '/%ar/x',
  ];
  const lines = ['A', 'B', 'EMPTY', 'UNSET'].flatMap((name) => [
    `\${#${name}}`,
    ...operators.map((one) => `\${${name}${one}}`),
  ]);
  const text = `${[...lines, '$A $${A} $$ {} }'].join('\n')}\n`;
  const real = execFileSync('flux', ['envsubst'], {
    input: text,
    env: { PATH: process.env.PATH, ...values },
    encoding: 'utf8',
  });
  expect(substitute(text, { values, isComplete: true }, new Set())).toBe(real);
});

test('a variable that the repository does not decide is named, and keeps its default', () => {
  const unknown = new Set();
  const text = substitute(
    '${HIDDEN:=a} ${OPEN:=b} ${OPEN_TOO}',
    { values: { HIDDEN: null }, isComplete: false },
    unknown,
  );
  expect([text, [...unknown]]).toEqual([
    'addonpin-unknown-hidden b addonpin-unknown-open-too',
    ['HIDDEN', 'OPEN', 'OPEN_TOO'],
  ]);
});

testWith('kustomize', 'flux')('a path with no kustomization gives the objects of flux build', async () => {
  const { box } = await fleetBox();
  const spec = {
    path: './apps',
    targetNamespace: 'bay',
    namePrefix: 'eu-',
    components: ['../parts'],
    patches: [{ target: { name: 'plain' }, patch: '[{"op": "add", "path": "/data/patched", "value": "${SITE}"}]' }],
    postBuild: { substitute: { SITE: 'north' } },
  };
  const literal = configMap('literal', { kept: '${SITE}' });
  literal.metadata.annotations = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };
  box.commit();
  box.write({
    'sync.yaml': documents(fluxKustomization('apps', spec)),
    'apps/deep/plain.yaml': documents(configMap('plain', { site: '${SITE}' }), literal),
    'apps/nested/kustomization.yaml': 'resources: [listed.yaml]\n',
    'apps/nested/listed.yaml': documents(configMap('listed-${SITE}')),
    'apps/nested/unlisted.yaml': documents(configMap('unlisted')),
    'apps/.sourceignore': 'notes.yaml\n',
    'apps/notes.yaml': 'not: a manifest\n',
    'parts/kustomization.yaml':
      'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [part.yaml]\n',
    'parts/part.yaml': documents(configMap('part')),
  });
  const real = await box.exec(
    'flux',
    'build kustomization apps --path apps --kustomization-file sync.yaml --dry-run --ignore-paths notes.yaml'.split(
      ' ',
    ),
  );
  const wanted = yaml
    .loadAll(real.stdout)
    .flatMap((one) => (one ? [`${one.metadata.namespace}/${one.metadata.name}`] : []));
  const { added } = (await box.json('diff --base HEAD')).targets.find(({ path }) => path === 'apps');
  expect(wanted).toContain('bay/eu-listed-north');
  expect(added.map(({ namespace, name }) => `${namespace}/${name}`).sort()).toEqual(wanted.sort());
});

async function withClusters(release) {
  const { box, charts } = await fleetBox();
  const cluster = (name) => ({
    [`clusters/${name}/apps.yaml`]: documents(
      fluxKustomization('apps', {
        path: './apps',
        targetNamespace: name,
        postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'site' }] },
      }),
      fluxKustomization('settings', { path: `./settings/${name}` }),
    ),
    [`settings/${name}/kustomization.yaml`]: `namespace: flux-system\nconfigMapGenerator:\n- { name: site, literals: [SITE=${name}, KEEP=${name === 'south'}], options: { disableNameSuffixHash: true } }\n`,
  });
  return box.write({
    ...cluster('north'),
    ...cluster('south'),
    'apps/buoy.yaml': documents(helmRepository(charts), ...release),
  });
}

renderTest("a release is rendered once for each cluster, with that cluster's namespace and variables", async () => {
  const box = await withClusters([helmRelease('buoy', '1.0.0', { values: { gauges: '${SITE}', keep: '${KEEP}' } })]);
  const result = await box.json('pin --version 2.0.0 apps/buoy.yaml', 2);
  expect(removedIn(result)).toEqual(['north/buoy-north', 'south/buoy-data', 'south/buoy-south']);
  const losing = result.targets.filter(({ findings }) => findings.some(({ rule }) => rule === 'data-loss'));
  expect(losing).toMatchObject([{ deployment: 'HelmRelease buoy', cluster: 'clusters/south' }]);
});

renderTest('valuesFrom is merged in order, and inline values override its files and its targetPath', async () => {
  const { box, charts } = await fleetBox({
    'templates/all.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: all }\ndata: {{ toJson .Values.set }}\n',
  });
  const valuesFrom = [
    { kind: 'ConfigMap', name: 'first' },
    { kind: 'Secret', name: 'second', valuesKey: 'other' },
    { kind: 'ConfigMap', name: 'first', valuesKey: 'single', targetPath: 'set.d' },
    { kind: 'ConfigMap', name: 'first', valuesKey: 'single', targetPath: 'set.e' },
  ];
  box.write({
    'release.yaml': documents(
      helmRepository(charts),
      helmRelease('buoy', '1.0.0', { valuesFrom, values: { set: { c: 'inline', d: 'inline' } } }),
    ),
    'values.yaml': documents(
      configMap('first', { 'values.yaml': 'set: { a: first, b: first, c: first }', single: "'7'" }),
      object('v1', 'Secret', 'second', { data: { other: btoa('set: { b: second }') } }),
    ),
  });
  expect(dataOf(await box.ok('build release.yaml'), 'all')).toEqual({
    a: 'first',
    b: 'second',
    c: 'inline',
    d: 'inline',
    e: '7',
  });
});

renderTest('an encrypted Secret is named as unknown, and a change of it is a warning', async () => {
  const { box, charts } = await fleetBox();
  const secret = (text) =>
    documents(object('v1', 'Secret', 'hidden', { stringData: { 'values.yaml': `ENC[AES256_GCM,data:${text}]` } }));
  const release = helmRelease('buoy', '1.0.0', { valuesFrom: [{ kind: 'Secret', name: 'hidden' }] });
  box.write({ 'release.yaml': documents(helmRepository(charts), release), 'secret.yaml': secret('a') }).commit();
  expect((await box.exits(0, 'build release.yaml')).stderr).toMatch('from Secret hidden are encrypted');
  box.write({ 'secret.yaml': secret('b') });
  expect(findingsOf(await box.json('diff --base HEAD --fail-on warning', 1))[0]).toMatchObject({
    rule: 'partial-render',
    severity: 'warning',
  });
});

renderTest('a release that no longer renders in one cluster is build-broken', async () => {
  const { box, charts } = await fleetBox({
    'templates/guard.yaml': '{{ if and .Values.old (hasPrefix "2." .Chart.Version) }}{{ fail "old is gone" }}{{ end }}',
  });
  const patch = {
    target: { kind: 'HelmRelease' },
    patch: '[{"op": "add", "path": "/spec/values", "value": {"old": true}}]',
  };
  box.write({
    'clusters/north/apps.yaml': documents(fluxKustomization('apps', { path: './apps' })),
    'clusters/south/apps.yaml': documents(fluxKustomization('apps', { path: './apps', patches: [patch] })),
    'apps/buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')),
  });
  await box.refuses(
    'pin --version 2.0.0 apps/buoy.yaml',
    /apps\/buoy.yaml in clusters\/south: HelmRelease buoy no longer builds.*old is gone/,
  );
});

renderTest('a value that the chart makes up at each render is not a change', async () => {
  const secret =
    'apiVersion: v1\nkind: Secret\nmetadata: { name: key }\nimmutable: true\nstringData: { key: {{ randAlpha 12 | quote }} }\n';
  const { box, charts } = await fleetBox({ 'templates/key.yaml': secret });
  box.write({ 'release.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')) });
  const { changed, findings } = (await box.json('pin --version 1.1.0 release.yaml')).targets[0];
  expect([changed.map(({ name }) => name), findings.filter(({ severity }) => severity !== 'note')]).toEqual([
    ['buoy-settings'],
    [],
  ]);
});

test('a base release with no version floats only where some overlay leaves it so', async () => {
  const { box, charts } = await fleetBox();
  box.write({
    'base/kustomization.yaml': 'resources: [release.yaml]\n',
    'base/release.yaml': documents(helmRepository(charts), helmRelease('buoy')),
    'prod/kustomization.yaml': 'resources: [../base]\npatches: [{ path: version.yaml }]\n',
    'prod/version.yaml': documents(
      object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'buoy', { spec: { chart: { spec: { version: '1.0.0' } } } }),
    ),
  });
  await box.ok('pin prod/version.yaml');
  await box.ok('check --offline');
  box.write({ 'dev/kustomization.yaml': 'resources: [../base]\n' });
  expect((await box.json('check --offline', 1)).findings).toMatchObject([
    { rule: 'floating', file: 'base/release.yaml' },
  ]);
});
