import { expect, test } from 'vitest';
import { traitsOf } from '../../src/engines/chart/source.ts';
import { renderChart } from '../../src/engines/helm/render.ts';
import { localContent } from '../../src/engines/render.ts';
import { parseManifests } from '../../src/kube/parse.ts';
import { viewOf } from '../../src/project/project.ts';
import { MemoryTree } from '../../src/tree/memory-tree.ts';
import { archiveOf } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');

const viewWith = (files) =>
  viewOf(new MemoryTree(new Map(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)]))));
const chartYaml = (name, more = '') => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n${more}`;
const configMap = (name, data = '') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata: { ${data} }\n`;
const showing = (code) => ({ 'templates/a.yaml': configMap('a', `shown: "${code}"`) });
const has = (...apis) => apis.map((api) => `{{ .Capabilities.APIVersions.Has "${api}" }}`).join(' ');
const demands = (api) => `{{ if not (.Capabilities.APIVersions.Has "${api}") }}{{ fail "no ${api}" }}{{ end }}`;
const clusterOf = (files = {}, isOld = true, assumedApis = new Set()) => ({
  project: viewWith(files),
  isOld,
  assumedApis,
});
const at = (version, more = '') => ({ '.addonpinrc': `cluster: { kubeVersion: '${version}', ${more} }` });

async function render(files, { cluster, isUpgrade, reuse, ...settings } = {}) {
  const content = localContent(viewWith({ 'Chart.yaml': chartYaml('buoy'), ...files }), '.');
  const all = { tool: 'helm', release: 'buoy', includeCrds: true, values: [], ...settings };
  const rendering = await renderChart(content, all, undefined, { cluster, isUpgrade, reuse });
  const objects = parseManifests(rendering.text, 'the render');
  return { ...rendering, objects, shown: objects.at(-1)?.data?.shown };
}

helmTest('objects from crds/ are told apart, in subcharts too and despite headers inside the files', async () => {
  const generated = (name) =>
    `${configMap(`${name}-1`)}---\n# Source: buoy/templates/a.yaml\n${configMap(`${name}-2`)}`;
  const packed = { 'Chart.yaml': chartYaml('reef'), 'crds/a.yaml': generated('reef') };
  const { fromCrds, objects } = await render({
    'crds/a.yaml': generated('own'),
    'charts/reef-1.0.0.tgz': archiveOf(await sandbox(), 'reef', packed),
    'charts/crds/Chart.yaml': chartYaml('crds'),
    'charts/crds/templates/crds/a.yaml': configMap('templated'),
  });
  const names = (isFromCrds) =>
    objects.filter((one) => fromCrds.has(one) === isFromCrds).map((one) => one.metadata.name);
  expect([names(true), names(false)]).toEqual([['own-1', 'own-2', 'reef-1', 'reef-2'], ['templated']]);
});

helmTest('renders share a run of helm only for one sample, and only for the same chart and settings', async () => {
  const [reuse, random] = [{ sample: 'first' }, showing('{{ randAlpha 32 }}')];
  const shown = async (files, reuse, settings) =>
    (await render(files, { cluster: clusterOf(), reuse, ...settings })).shown;
  const values = (text) => ({ values: [{ path: 'v.yaml', bytes: Buffer.from(text) }] });
  const first = await shown(random, reuse, values('a: 1'));
  expect(await shown(random, reuse, values('a: 1'))).toBe(first);
  const others = await Promise.all([
    shown(random, { sample: 'control' }, values('a: 1')),
    shown(random, undefined, values('a: 1')),
    shown(random, reuse, values('a: 2')),
    shown(random, reuse, { ...values('a: 1'), release: 'reef' }),
    shown(random, reuse, { ...values('a: 1'), namespace: 'reef' }),
    shown({ ...random, 'values.yaml': 'b: 1' }, reuse, values('a: 1')),
  ]);
  expect(others).not.toContain(first);
});

helmTest("valuesFiles are merged, and replace the chart's values.yaml", async () => {
  const defaults = { 'one.yaml': 'a: { b: yes, c: 1 }', 'two.yaml': 'a: { c: 2 }' };
  const fluxChart = { valuesFiles: Object.keys(defaults) };
  const files = { 'values.yaml': 'a: { d: 3 }', ...showing('{{ .Values.a }}') };
  expect((await render({ ...files, ...defaults }, { fluxChart })).shown).toBe('map[b:true c:2]');
});

testWith('helm', 'kustomize')('post-renderers run in order, and leave crds/ alone', async () => {
  const set = (op, value) => ({
    patches: [{ target: { kind: 'ConfigMap' }, patch: JSON.stringify([{ op, path: '/data/b', value }]) }],
  });
  const files = { 'crds/a.yaml': configMap('crd').trim(), 'templates/a.yaml': configMap('a', 'a: a') };
  const { objects, fromCrds } = await render(files, { postRenderers: [set('add', 'one'), set('replace', 'two')] });
  expect(objects.map((one) => [one.data, fromCrds.has(one)])).toEqual([
    [{}, true],
    [{ a: 'a', b: 'two' }, false],
  ]);
  expect((await render({}, { postRenderers: [set('add', 'one')] })).objects).toEqual([]);
  const stray = { patches: [{ patch: configMap('gone') }] };
  await expect(render(files, { postRenderers: [stray] })).rejects.toThrow(/Post-renderer 1 fails.*gone/);
});

helmTest("a chart is told the version, its APIs, the repository's CRDs and the configured APIs", async () => {
  const crd = `apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: { name: tides.sea.test }
spec: { group: sea.test, names: { kind: Tide }, versions: [{ name: v1, served: true }, { name: v2, served: false }] }`;
  const cluster = clusterOf({ ...at('1.24', 'apiVersions: [reef.test/v1/Reef]'), 'vendor/crd.yaml': crd });
  const asked = has(
    'policy/v1beta1/PodSecurityPolicy',
    'sea.test/v1',
    'sea.test/v1/Tide',
    'reef.test/v1',
    'sea.test/v2',
  );
  const files = showing(`{{ .Capabilities.KubeVersion }} ${asked}`);
  expect((await render(files, { cluster })).shown).toBe('v1.24.0 true true true true false');
  const own = { kubeVersion: '1.30.1', apiVersions: ['sea.test/v2'] };
  expect((await render(files, { cluster, ...own })).shown).toBe('v1.30.1 false false false false true');
  expect((await render(files)).shown).toMatch(/ false false false false false$/);
});

helmTest('under Helm itself the render is an upgrade, and removed APIs are not served', async () => {
  const files = showing(`{{ .Release.IsUpgrade }} ${has('policy/v1beta1', 'policy/v1')}`);
  const cluster = clusterOf(at('1.34'));
  expect((await render(files, { cluster, isUpgrade: true })).shown).toBe('true false true');
  expect((await render(files, { cluster })).shown).toBe('false true true');
});

helmTest('an upgrade that fails is rendered as an install only if the chart looks up live objects', async () => {
  const refusing = (condition) =>
    showing(`{{ if and .Release.IsUpgrade ${condition} }}{{ fail "no password" }}{{ end }}`);
  const options = { cluster: clusterOf(), isUpgrade: true };
  await expect(render(refusing('true'), options)).rejects.toThrow(/no password/);
  const { assumptions } = await render(refusing('(not (lookup "v1" "Secret" "a" "b"))'), options);
  expect(assumptions).toEqual([expect.stringMatching(/as an install.*no password/)]);
});

helmTest('only the APIs that the deployed version needs are assumed, and the new version gets no others', async () => {
  const old = clusterOf(at('1.34'));
  const next = clusterOf(at('1.34'), false, old.assumedApis);
  const first = await render(showing(demands('a.test/v1') + has('b.test/v1') + demands('c.test/v1')), { cluster: old });
  expect([first.shown, [...old.assumedApis]]).toEqual(['false', ['a.test/v1', 'c.test/v1']]);
  expect(first.assumptions).toEqual([expect.stringContaining('serve a.test/v1, c.test/v1,')]);
  expect((await render(showing(demands('a.test/v1/Tide') + has('c.test/v1')), { cluster: next })).shown).toBe('true');
  await expect(render(showing(demands('b.test/v1')), { cluster: next })).rejects.toThrow(/no b.test/);
});

helmTest('an API that a chart asks for through a variable is found too', async () => {
  const cluster = clusterOf();
  const code = '{{ $api := "a.test/v1" }}{{ if not (.Capabilities.APIVersions.Has $api) }}{{ fail "no" }}{{ end }}';
  await render(showing(code), { cluster });
  expect([...cluster.assumedApis]).toEqual(['a.test/v1']);
});

helmTest("a chart's kubeVersion is held against the cluster's, or decides the version if none is given", async () => {
  const files = {
    'Chart.yaml': chartYaml('buoy', 'kubeVersion: ">=1.17.3 <1.19.0-0"'),
    ...showing('{{ .Capabilities.KubeVersion }}'),
  };
  expect(await render(files, { cluster: clusterOf() })).toMatchObject({
    shown: 'v1.18.0',
    assumptions: [expect.stringContaining('Kubernetes 1.18.0')],
  });
  expect((await render(files, { cluster: clusterOf(at('1.17')) })).shown).toBe('v1.17.3');
  for (const version of ['1.17.2', '1.34']) {
    await expect(render(files, { cluster: clusterOf(at(version)) })).rejects.toThrow(`the cluster runs ${version}`);
  }
});

helmTest('a chart may vary through a packed subchart or a value, and otherwise does not', async () => {
  const packed = archiveOf(await sandbox(), 'reef', { 'Chart.yaml': chartYaml('reef'), ...showing('{{ uuidv4 }}') });
  const values = [{ path: 'v.yaml', bytes: Buffer.from('a: "{{ now }}"') }];
  const renders = await Promise.all([
    render({ 'charts/reef-1.0.0.tgz': packed }),
    render({}, { values }),
    render(showing('now')),
  ]);
  expect(renders.map(({ mayVary }) => mayVary)).toEqual([true, true, false]);
});

test.for([
  ['{{ randAlphaNum 8 | b64enc }}', true],
  ['{{- $ca := genCA "a" 365 -}}', true],
  ['{{ printf "}}%s" (now) }}', true],
  ['{{ tpl "{{ now }}" . }}', true],
  ['{{ keys .Values.a | first }}', true],
  ['{{ keys .Values.a | sortAlpha }}', false],
  ['{{ include "a" (dict "values" .Values.keys $now) }}', false],
  ['{{/* don\'t use "now */}} now', false],
])('%s can vary: %s', ([template, expected]) => {
  expect(traitsOf(new Map(), [template]).canVary).toBe(expected);
});
