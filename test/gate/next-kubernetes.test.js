import { expect, test } from 'vitest';
import { applicationWith, archiveOf, chart, publishCharts } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';

const budget = (api) =>
  `apiVersion: ${api}\nkind: PodDisruptionBudget\nmetadata: { name: buoy }\nspec: { minAvailable: 1 }\n`;
const cluster = (version) => ({ '.addonpinrc': `cluster: { kubeVersion: '${version}' }\n` });
const messagesOf = ({ findings }, rule) =>
  findings.filter((finding) => finding.rule === rule).map(({ message }) => message);

/** An Application at 1.0.0 of a chart, each of whose releases has these lines in its Chart.yaml. */
async function withChart(releases, options) {
  const box = await sandbox();
  const change = ({ digest: _digest, ...entry }) => ({ ...entry, ...options?.index });
  const url = publishCharts(box, { buoy: Object.keys(releases) }, { change });
  for (const [version, lines] of Object.entries(releases)) {
    const files = chart('buoy', version, options?.templates);
    const archive = archiveOf(box, 'buoy', { ...files, 'Chart.yaml': `${files['Chart.yaml']}${lines}\n` });
    box.route(`${url}/archives/buoy-${version}.tgz`, (_request, response) => response.end(archive));
  }
  const source = `  source: { repoURL: '${url}', chart: buoy, targetRevision: 1.0.0 }\n`;
  box.write({ 'buoy.yaml': applicationWith(source), ...cluster('1.24') }).commit();
  return box;
}

test('check names the addon at fault among several, and its lowest release for both versions', async () => {
  const box = await sandbox();
  const apis = ['v1beta1', 'v1beta1', 'v1beta1', 'v1', 'v1', 'v1'];
  box.publish(
    'buoy',
    Object.fromEntries(apis.map((api, minor) => [`v1.${minor}.0`, { 'install.yaml': budget(`policy/${api}`) }])),
  );
  const harmless = { 'install.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: reef }\n' };
  box.publish('reef', { 'v1.0.0': harmless, 'v1.1.0': harmless });
  const resources = ['buoy', 'reef'].map((name) => box.raw(name, 'v1.0.0'));
  box.write({ 'app/kustomization.yaml': JSON.stringify({ resources }), ...cluster('1.24') });
  await box.ok('pin .');
  await box.ok('check --kube-version 1.24');
  const result = await box.json('check --kube-version 1.25', 1);
  expect(messagesOf(result, 'api-removed')).toEqual([expect.stringContaining('policy/v1beta1')]);
  expect(messagesOf(result, 'kube-version')).toEqual([
    'buoy v1.3.0 is the lowest release that works on Kubernetes 1.24 and 1.25.',
  ]);
});

test('check says so where no release of a chart allows both versions', async () => {
  const box = await withChart({ '1.0.0': 'kubeVersion: <1.25.0', '1.1.0': "kubeVersion: '>=1.25.0'" });
  await box.ok('pin .');
  const result = await box.json('check --kube-version 1.25', 1);
  expect(messagesOf(result, 'build-broken')).toEqual([expect.stringContaining('requires kubeVersion <1.25.0')]);
  expect(messagesOf(result, 'kube-version')).toEqual([expect.stringMatching(/^No release .* 1\.1\.0 mends it, but/)]);
});

test('a new cluster.kubeVersion is a change to every deployment', async () => {
  const gated = `{{ if semverCompare "<1.25-0" .Capabilities.KubeVersion.Version }}\n${budget('policy/v1')}{{ end }}`;
  const box = await withChart({ '1.0.0': '' }, { templates: { 'templates/budget.yaml': gated } });
  box
    .write({ 'own/kustomization.yaml': 'resources: [budget.yaml]\n', 'own/budget.yaml': budget('policy/v1beta1') })
    .commit();
  box.write(cluster('1.25'));
  const { targets } = await box.json('diff --base HEAD');
  const byPath = Object.fromEntries(targets.map((report) => [report.path, report]));
  expect(byPath['buoy.yaml'].removed).toMatchObject([{ kind: 'PodDisruptionBudget' }]);
  expect(byPath.own.findings).toMatchObject([{ rule: 'api-removed', severity: 'error' }]);
  box.commit();
  box.write(cluster('1.26'));
  expect((await box.json('diff --base HEAD')).targets).toEqual([]);
});

test('update and outdated pass over a chart that the cluster cannot run', async () => {
  const box = await withChart({ '1.0.0': '', '1.1.0': "kubeVersion: '>=1.24.0'", '1.2.0': "kubeVersion: '>=1.30.0'" });
  const skipped = ['buoy 1.2.0 was skipped: it requires Kubernetes >=1.30.0, and the cluster runs 1.24.'];
  const outdated = await box.json('outdated');
  expect([outdated.addons[0].latest, messagesOf(outdated, 'passed-over')]).toEqual(['1.1.0', skipped]);
  expect(messagesOf((await box.json('update')).targets[0], 'passed-over')).toEqual(skipped);
  expect(box.read('buoy.yaml')).toContain('1.1.0');
});

test.for([
  ['the newest chart', { '1.0.0': '', '1.1.0': 'deprecated: true' }, {}],
  ['the index, with nothing newer', { '1.0.0': '' }, { deprecated: true }],
])('a deprecation in %s is mentioned', async ([, releases, index]) => {
  const box = await withChart(releases, { index });
  expect(messagesOf(await box.json('outdated'), 'deprecated')).toHaveLength(1);
  expect(await box.ok('update')).toContain('The chart buoy is deprecated');
});
