import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { gobwasGlob, pathMatch, pathspec } from '../../src/engines/argocd/glob.ts';
import {
  application,
  claim,
  configMap,
  documents,
  findingsOf,
  fleetBox,
  object,
  OWN,
  removedIn,
} from '../support/flux.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm', 'kustomize');
const texts = (files) =>
  Object.fromEntries(
    Object.entries(files).map(([name, body]) => [name, typeof body === 'string' ? body : documents(body)]),
  );

/** `before` and `after` give files, from the address of the chart repository. A null deletes a file. */
async function gate(before, after, templates) {
  const { box, charts } = await fleetBox(templates);
  box.write(texts(before(charts)));
  box.commit();
  for (const [name, body] of Object.entries(after(charts))) {
    if (body === null) fs.rmSync(path.join(box.root, name));
    else box.write(texts({ [name]: body }));
  }
  const report = JSON.parse((await box.run('diff --base HEAD --json')).stdout);
  const said = (wanted) =>
    findingsOf(report)
      .flatMap(({ severity, message }) => (severity === wanted ? message : []))
      .join('\n');
  return { report, errors: said('error'), warnings: said('warning'), removed: removedIn(report) };
}

test.for([
  [gobwasGlob, '**/*.yaml', ['a/b.yaml', 'a/b/c.yaml'], ['a.yaml']],
  [gobwasGlob, '{a,b/{c,d}}.y?ml', ['a.yaml', 'b/d.yaml'], ['b.yaml']],
  [gobwasGlob, '[!a]*', ['b/a', '!'], ['a']],
  [gobwasGlob, '!(a).yaml', ['!(a).yaml'], ['b.yaml']],
  [gobwasGlob, './*', [], ['a']],
  [pathMatch, 'apps/**', ['apps/a'], ['apps/a/b']],
  [pathMatch, 'apps/[!a]', ['apps/a', 'apps/!'], ['apps/b']],
  [pathMatch, 'apps/{a,b}', ['apps/{a,b}'], ['apps/a']],
  [pathMatch, 'apps/[a', [], ['apps/a', 'apps/[a']],
  [pathspec, 'sites/[!x]*.json', ['sites/a.json', 'sites/a/x.json'], ['sites/x.json']],
  [pathspec, 'sites/[[:digit:]]', ['sites/1'], ['sites/d']],
  [pathspec, 'sites', ['sites/a/b'], ['sites2/a']],
])('%o takes %s as its library does', ([compile, pattern, matching, others]) => {
  expect([...matching, ...others].filter(compile(pattern))).toEqual(matching);
});

const APPS = { 'apps/a/claim.yaml': claim('a'), 'apps/b/claim.yaml': claim('b') };
const list = (...elements) => ({ list: { elements } });
const [A, B] = [{ n: 'a' }, { n: 'b' }];
function set(generator, more = {}, source = {}) {
  const n = more.goTemplate ? '{{.n}}' : '{{n}}';
  const spec = { destination: { namespace: 'sea' }, source: { repoURL: OWN, path: `apps/${n}`, ...source } };
  const fields = { generators: [generator], template: { metadata: { name: n }, spec }, ...more };
  return { 'set.yaml': object('argoproj.io/v1alpha1', 'ApplicationSet', 'fleet', { spec: fields }, 'argocd') };
}
const changeSet = (before, after, files) =>
  gate(
    () => ({ ...APPS, ...files, ...before }),
    () => after,
  );

test.for([
  ['size of a list element is not a string', list({ ...A, size: 1 })],
  ['more than one Application named a', list(A, A)],
  ['give n different values', { matrix: { generators: [list(A), list(B)] } }],
  ['exactly two generators', { matrix: { generators: [list(A)] } }],
  ['more than one generator', { matrix: { generators: [{ ...list(A), clusters: {} }, list({})] } }],
  ['have the same n', { merge: { mergeKeys: ['n'], generators: [list(A), list(B, B)] } }],
  ['the missing key n', list(A, {}), { goTemplate: true, goTemplateOptions: ['missingkey=error'] }],
])('an ApplicationSet that Argo CD refuses is an error: %s', async ([reason, generator, more]) => {
  expect((await changeSet(set(list(A), more), set(generator, more))).errors).toContain(reason);
});

test('with goTemplate, numbers and clashing parameters are allowed', async () => {
  const generator = { matrix: { generators: [list({ ...A, size: 1 }), list(B)] } };
  const { report } = await changeSet(set(list(A), { goTemplate: true }), set(generator, { goTemplate: true }));
  expect(report.verdict).toBe('clear');
});

test("the selector of a matrix's second generator is not filled in", async () => {
  const matrix = (m) =>
    set({ matrix: { generators: [list(A), { ...list({ m: 'a' }), selector: { matchLabels: { m } } }] } });
  expect((await changeSet(matrix('a'), matrix('{{n}}'))).removed).toEqual(['sea/a']);
});

test.for([
  ['', false],
  ['# applicationsetcontroller.policy: sync', false],
  ['applicationsetcontroller.policy: sync', true],
  ['applicationsetcontroller.policy: sync\napplicationsetcontroller.enable.policy.override: "true"', false],
])('under the controller settings %j, create-update loses data: %s', async ([settings, loses]) => {
  const more = { syncPolicy: { applicationsSync: 'create-update' } };
  const { errors } = await changeSet(set(list(A, B), more), set(list(A), more), { 'params.yaml': `${settings}\n` });
  expect(errors.includes('the data on its volume')).toBe(loses);
});

test("under the new globbing, a star in a generator's files stops at a slash", async () => {
  const files = {
    ...set({ git: { repoURL: OWN, files: [{ path: 'sites/*.json' }] } }),
    'sites/a.json': '{"n":"a"}',
    'sites/x/b.json': '{"n":"b"}',
  };
  const params = { 'params.yaml': 'applicationsetcontroller.enable.new.git.file.globbing: "true"\n' };
  expect((await changeSet(files, params)).removed).toEqual(['sea/b']);
});

test('an override whose directory is missing warns if it is new, and blocks if it had one', async () => {
  const merge = (...elements) =>
    set(
      { merge: { mergeKeys: ['name'], generators: [{ clusters: { values: { n: 'a' } } }, list(...elements)] } },
      {},
      { path: 'apps/{{values.n}}' },
    );
  const added = await changeSet(merge(), merge({ name: 'east', 'values.n': 'c' }));
  expect([added.errors, added.warnings]).toEqual(['', expect.stringContaining('only if such a cluster exists')]);
  const moved = await changeSet(merge({ name: 'east', 'values.n': 'b' }), merge({ name: 'east', 'values.n': 'c' }));
  expect(moved.errors).toContain('apps/c does not exist');
});

const app = (source, spec) => ({ 'app.yaml': application('kelp', { path: 'apps/a', ...source }, spec) });

test.for([
  ['source.directory.depth', app({}), app({ directory: { depth: 1 } })],
  ['the sync option Tidy', app({}), app({}, { syncPolicy: { syncOptions: ['Tidy=true'] } })],
  ['managedNamespaceMetadata', app({}), app({}, { syncPolicy: { managedNamespaceMetadata: { labels: { a: 'b' } } } })],
  ['syncPolicy.linger', set(list(A)), set(list(A), { syncPolicy: { linger: true } })],
  ['generators[].list.limit', set(list(A)), set({ list: { elements: [A], limit: 1 } })],
])('a warning names %s', async ([setting, before, after]) => {
  expect((await changeSet(before, after)).warnings).toContain(setting);
});

test('settings with no bearing are clear', async () => {
  const syncPolicy = { retry: { limit: 2 }, syncOptions: ['CreateNamespace=true'] };
  const { report } = await changeSet(app({}), app({}, { syncPolicy, revisionHistoryLimit: 3 }));
  expect(report.verdict).toBe('clear');
});

test('a kustomization in a recursed directory fails the sync', async () => {
  const kustomization = 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: []\n';
  const { errors } = await changeSet(app({ directory: { recurse: true } }), {
    'apps/a/x/kustomization.yaml': kustomization,
  });
  expect(errors).toContain('takes apps/a/x/kustomization.yaml for an object');
});

const withSources = (...sources) => app({}, { source: undefined, sources });
const own = (dir) => ({ repoURL: OWN, path: dir });

test('swapping two sources changes the object that both give', async () => {
  const files = { 'x/a.yaml': configMap('tide', { at: 'x' }), 'y/a.yaml': configMap('tide', { at: 'y' }) };
  const { report } = await changeSet(withSources(own('x'), own('y')), withSources(own('y'), own('x')), files);
  expect(report.targets.flatMap(({ changed }) => changed.map(({ name }) => name))).toContain('tide');
});

test('a source that cannot be rendered does not block a change to another', async () => {
  const before = withSources(own('apps/a'), { ...own('apps/b'), plugin: { name: 'own' } });
  const { errors, warnings } = await changeSet(before, { 'apps/a/more.yaml': configMap('more') });
  expect([errors, warnings]).toEqual(['', expect.stringContaining('Another source')]);
});

const lending = (charts, helm) =>
  withSources({ repoURL: charts, chart: 'buoy', targetRevision: '1.0.0', helm }, { repoURL: OWN, ref: 'own' });

helmTest('a missing $ref file fails, unless missing files are ignored', async () => {
  const drop = (helm) =>
    gate(
      (charts) => ({ ...lending(charts, { valueFiles: ['$own/v.yaml'], ...helm }), 'v.yaml': 'a: 1\n' }),
      () => ({ 'v.yaml': null }),
    );
  expect((await drop({})).errors).toContain('$own/v.yaml, which its helm settings name, does not exist');
  expect((await drop({ ignoreMissingValueFiles: true })).errors).toBe('');
});

helmTest('a file parameter may be lent, and its name may use the build environment', async () => {
  const helm = { fileParameters: [{ name: 'keep', path: '$own/$ARGOCD_APP_NAME.txt' }] };
  const { removed } = await gate(
    (charts) => ({ ...lending(charts, helm), 'kelp.txt': 'yes' }),
    () => ({ 'kelp.txt': '' }),
  );
  expect(removed).toEqual(['sea/kelp-data']);
});

helmTest("an Application's kustomize.apiVersions and kubeVersion reach its helmCharts", async () => {
  const guarded = (condition, name) => `{{ if ${condition} }}\n${documents(claim(name))}{{ end }}\n`;
  const templates = {
    'templates/api.yaml': guarded('.Capabilities.APIVersions.Has "sea.test/v1"', 'api'),
    'templates/version.yaml': guarded('eq .Capabilities.KubeVersion.Minor "99"', 'version'),
  };
  const { removed } = await gate(
    (charts) => ({
      'k/kustomization.yaml': { helmCharts: [{ name: 'buoy', repo: charts, version: '1.0.0', releaseName: 'kelp' }] },
      ...app({ path: 'k', kustomize: { apiVersions: ['sea.test/v1'], kubeVersion: '1.99.0' } }),
    }),
    () => app({ path: 'k' }),
    templates,
  );
  expect(removed).toEqual(['sea/api', 'sea/version']);
});
