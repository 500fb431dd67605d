import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { goYaml } from '../../src/workflows/hydrate/go-yaml.ts';
import { parseTyped } from '../../src/yaml/typed.ts';
import { configMap } from '../support/addons.js';
import { application, hydrated } from '../support/fleet.js';
import { renderTest, testWith } from '../support/tools.js';

const chart = (template) => ({
  'chart/Chart.yaml': 'apiVersion: v2\nname: lamp\nversion: 1.0.0\n',
  'chart/values.yaml': 'a: default\nb: default\nc: default\n',
  'chart/templates/all.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}\ndata: ${template}\n`,
});

test('manifests are written as go-yaml writes them', () => {
  const [document] = parseTyped(
    '{b: [{a10: "1.10", a2: "*", B: "on", _z: "a\\n", "9": "😀"}, []], a: 9223372036854775807, c: "x \\ny"}',
    '',
    'exact',
  );
  expect(goYaml([document, {}])).toBe(
    'a: 9223372036854775807\nb:\n  - _z: |\n      a\n    "9": "\\U0001F600"\n    B: "on"\n    a2: \'*\'\n    a10: "1.10"\n  - []\nc: "x \\ny"\n---\n{}\n',
  );
});

test('whatever is written reads back the same', () => {
  const text = fc
    .array(fc.constantFrom('a', '0', '1e3', ' ', '\n', '\t', '#', ':', '- ', 'no', '"', '😀', '\r', '---', '~'), {
      maxLength: 5,
    })
    .map((parts) => parts.join(''));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      text,
      fc.integer(),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(text, tie('value'), { maxKeys: 2 }),
    ),
  }));
  fc.assert(
    fc.property(value, (data) => {
      expect(parseTyped(goYaml([{ data }]), '', 'exact')).toEqual([{ data }]);
    }),
    { seed: 5, numRuns: 2000 },
  );
});

renderTest('the metadata, message and trailers follow the dry commit', async () => {
  const { box, land, there, note } = await hydrated();
  await box.ok('hydrate --push');
  await box.ok('pin --version 2.0.0 dev/eu');
  const trailers = ['author: Release Bot <bot@example.invalid>', 'sha: abcdef1', 'body: "a\\nb"', 'date: soon'].map(
    (line) => `Argocd-reference-commit-${line}`,
  );
  const sha = land(`Try <buoy> 2\n\nIt is due.\n\n${trailers.join('\n')}`);
  await box.ok('hydrate --push');

  const author = 'addonpin tests <tests@example.invalid>';
  const repoURL = 'https://forge.example/harbour/fleet.git';
  const date = new Date(box.git('log', '-1', '--format=%aI')).toISOString().replace('.000', '');
  const references = [{ commit: { author: '"Release Bot" <bot@example.invalid>', body: 'a\nb', sha: 'abcdef1' } }];
  const root = {
    repoURL,
    drySha: sha,
    author,
    date,
    subject: 'Try <buoy> 2',
    body: `It is due.\n\n${trailers[3]}\n`,
    references,
  };
  expect(there('show', 'env/dev:hydrator.metadata')).toBe(JSON.stringify(root, null, 2));
  expect(JSON.parse(there('show', 'env/dev:buoy/hydrator.metadata'))).toEqual({
    repoURL,
    drySha: sha,
    commands: ['kustomize build ./dev/eu'],
  });
  expect(there('log', '-1', '--format=%B', 'env/dev').split('\n\n')).toEqual([
    `${sha.slice(0, 7)}: Try <buoy> 2`,
    'It is due.',
    trailers[3],
    'In dev:\n  Moved: buoy v1.0.0 -> v2.0.0\n  Removed: Service sea/buoy-gauges',
    `Co-authored-by: "Release Bot" <bot@example.invalid>\nCo-authored-by: ${author}`,
  ]);
  expect(there('log', '--format=%s', 'env/prod').split('\n').at(-1)).toBe('Initial commit for env/prod');
  expect([note('env/dev'), note('env/prod')]).toEqual([sha, sha]);
});

renderTest('overrides are applied by editing the kustomization, and .argocd-source files beat them', async () => {
  const kustomize = {
    namePrefix: 'app-',
    nameSuffix: '-lost',
    images: ['registry.example/buoy=mirror/buoy:$ARGOCD_APP_NAME$HOME'],
    replicas: [{ name: 'buoy', count: '3' }],
  };
  const { box, there } = await hydrated({
    ...application('dev', { source: { path: 'dev/eu', kustomize } }),
    'dev/eu/kustomization.yaml': 'resources: [../../base]\nnamePrefix: file-\n',
    'dev/eu/.argocd-source.yaml': 'kustomize: {nameSuffix: -all, commonLabels: {a: "1.10"}}\n',
    'dev/eu/.argocd-source-dev.yaml': 'kustomize: {nameSuffix: -own}\n',
  });
  await box.ok('hydrate --push');
  for (const line of ['name: app-buoy-own\n', 'image: mirror/buoy:dev\n', 'replicas: 3\n', 'a: "1.10"\n']) {
    expect(there('show', 'env/dev:buoy/manifest.yaml')).toContain(line);
  }
});

test('a plain directory, from an entry of .addonpinrc', async () => {
  const { box, there } = await hydrated({
    '.addonpinrc': 'hydrate:\n- {name: plain, source: plain, branch: env/plain}\n',
    'plain/b.yaml': `\uFEFF${configMap('b')}immutable: yes\n`,
    'plain/a.json': JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'empty' } }],
    }),
    'plain/skipped.yaml': `# +argocd:skip-file-rendering\n${configMap('skipped')}`,
    'plain/deeper/c.yaml': configMap('c'),
  });
  await box.ok('hydrate --push');
  expect(there('show', 'env/plain:plain/manifest.yaml')).toBe(
    'apiVersion: v1\nkind: Secret\nmetadata:\n  name: empty\n---\napiVersion: v1\nimmutable: true\nkind: ConfigMap\nmetadata:\n  name: b',
  );
});

testWith('helm')("a local chart, with the Application's values in Argo CD's order", async () => {
  const helm = {
    valueFiles: ['/shared.yaml', 'absent.yaml'],
    ignoreMissingValueFiles: true,
    valuesObject: { b: 'inline', c: 'inline' },
    parameters: [{ name: 'c', value: '--x,y' }],
  };
  const { box, there } = await hydrated({
    ...application('dev', { source: { path: 'chart', helm } }),
    ...chart('{{ toJson .Values }}'),
    'shared.yaml': 'a: file\nb: file\n',
  });
  await box.ok('hydrate --push');
  expect(parseTyped(there('show', 'env/dev:buoy/manifest.yaml'), '')).toMatchObject([
    { metadata: { name: 'dev', namespace: 'sea' }, data: { a: 'file', b: 'inline', c: '--x,y' } },
  ]);
});

testWith('helm')(
  'a chart is read through links, a values file may name a variable, and a submodule is refused',
  async () => {
    const { box, land, there } = await hydrated({
      ...application('dev', { source: { path: 'chart', helm: { valueFiles: ['$ARGOCD_APP_NAME.yaml'] } } }),
      ...chart('{{ toJson .Values }}'),
      'chart/dev.yaml': 'a: of-dev\n',
      'more/linked.yaml': configMap('linked'),
    });
    fs.symlinkSync('../../more', `${box.root}/chart/templates/more`);
    const sha = land();
    await box.ok('hydrate --push');
    expect(there('show', 'env/dev:buoy/manifest.yaml')).toMatch(/(?=[^]*a: of-dev)[^]*name: linked/);
    box.git('update-index', '--add', '--cacheinfo', `160000,${sha},chart/charts/inner`);
    box.git('commit', '--quiet', '--message=Submodule');
    await box.refuses('hydrate', 'chart/charts/inner is a git submodule');
  },
);

renderTest('the recorded commands give the objects, also for a project below the top', async () => {
  const kustomize = { nameSuffix: '-eu' };
  const [text] = Object.values(application('dev', { source: { path: 'deploy/a', kustomize } }));
  const { box, land, there } = await hydrated();
  box.write({
    'deploy/.addonpinrc': 'mode: keep\n',
    'deploy/app.yaml': text,
    'deploy/a/kustomization.yaml': 'resources: [a.yaml]\n',
    'deploy/a/a.yaml': configMap('a'),
  });
  land();
  await box.ok('hydrate --push', { cwd: 'deploy' });
  expect(JSON.parse(there('show', 'env/dev:buoy/hydrator.metadata')).commands).toEqual([
    '(cd ./deploy/a && kustomize edit set namesuffix -- -eu)',
    'kustomize build ./deploy/a',
  ]);
});

testWith('helm')('a chart that renders differently each time is refused', async () => {
  const { box, branches } = await hydrated({
    ...application('dev', { source: { path: 'chart' } }),
    ...chart('{a: "{{ randAlphaNum 20 }}"}'),
  });
  await box.refuses('hydrate --push', /Two renders of its chart differ, in ConfigMap sea\/dev/);
  expect(branches()).toEqual([]);
});

test.for([
  ['the root', { path: './' }, /would write to the path/],
  ['a path that climbs', { path: 'a/../../b' }, /would write to the path/],
  ['an overlapping path', { path: 'buoy/inner' }, /overlap/],
  ['a plugin', { path: 'x', source: { path: 'plain', plugin: {} } }, /config management plugin/],
  ['Jsonnet', { path: 'x', source: { path: 'code' } }, /code\/a.jsonnet is Jsonnet/],
  ['a missing directory', { path: 'x', source: { path: 'gone' } }, /has no directory gone/],
  ['Secret data', { path: 'x', source: { path: 'secret' } }, /Secret login[^]*--accept secret-data/],
])('%s is refused, and stops its own branch only', async ([, bad, message]) => {
  const good = { source: { path: 'plain' } };
  const { box, branches } = await hydrated({
    ...application('dev', good),
    ...application('bad', { ...good, ...bad, branch: 'env/dev' }),
    ...application('prod', good),
    'plain/a.yaml': configMap('a'),
    'code/a.jsonnet': '{}',
    'secret/a.yaml': 'apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {word: made-up}\n',
  });
  await box.refuses('hydrate --push', message);
  expect(branches()).toEqual(['env/prod']);
});

renderTest('content that floats, is unlocked or has changed is refused', async () => {
  const { box, land, branches } = await hydrated();
  box.publish('buoy', { 'v1.0.0': { 'install.yaml': configMap('swapped') } });
  await box.refuses('hydrate --push', /upstream-changed/, { env: { XDG_CACHE_HOME: box.directory() } });
  for (const [version, rule] of [
    ['v2.0.0', /\(unlocked\)/],
    ['main', /\(floating\)/],
  ]) {
    box.edit('base/kustomization.yaml', /raw\/[^/]+/, `raw/${version}`);
    land();
    await box.refuses('hydrate --push', rule);
  }
  expect(branches()).toEqual([]);
});
