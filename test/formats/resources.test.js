import { expect, test } from 'vitest';
import { CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { documents, findingsOf, fleetBox, helmRelease, helmRepository, object, removedIn } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');

const resource = (apiVersion, kind, spec) => object(apiVersion, kind, 'buoy', { spec }, 'system');
const k3s = (repo, spec) =>
  resource('helm.cattle.io/v1', 'HelmChart', {
    repo,
    chart: 'buoy',
    version: '1.0.0',
    targetNamespace: 'sea',
    ...spec,
  });
const values = { gauges: 'dials' };

/** Each installs version 1.0.0 as the release buoy in the namespace sea, with a Service named buoy-dials. */
const CHARTS = {
  'a k3s HelmChart with valuesContent': (url) => [k3s(url, { valuesContent: 'gauges: dials\n' })],
  'a k3s HelmChart with set': (url) => [k3s(url, { valuesContent: 'gauges: other\n', set: values })],
  'a k3s HelmChart with a HelmChartConfig': (url) => [
    k3s(url, { valuesContent: 'gauges: other\n' }),
    resource('helm.cattle.io/v1', 'HelmChartConfig', { valuesContent: 'gauges: dials\n' }),
  ],
  'a Crossplane Release': (repository) => [
    resource('helm.crossplane.io/v1beta1', 'Release', {
      forProvider: { namespace: 'sea', chart: { repository, name: 'buoy', version: '1.0.0' }, values },
    }),
  ],
  'a Flux v1 HelmRelease': (repository) => [
    resource('helm.fluxcd.io/v1', 'HelmRelease', {
      releaseName: 'buoy',
      targetNamespace: 'sea',
      chart: { repository, name: 'buoy', version: '1.0.0' },
      values,
    }),
  ],
  'a Fleet bundle': (repo) => [
    { defaultNamespace: 'sea', helm: { repo, chart: 'buoy', version: '1.0.0', releaseName: 'buoy', values } },
  ],
};

async function withCharts() {
  const box = await sandbox();
  return { box, url: publishCharts(box, { buoy: CHART_VERSIONS }) };
}

for (const [name, objects] of Object.entries(CHARTS)) {
  helmTest(`${name} is pinned in place, and reported with its values`, async () => {
    const { box, url } = await withCharts();
    const [file, text] = [name.includes('Fleet') ? 'buoy/fleet.yaml' : 'buoy.yaml', documents(...objects(url))];
    box.write({ [file]: text }).commit();
    expect(removedIn(await box.json(`pin --version 2.0.0 ${file}`))).toEqual(['sea/buoy-dials']);
    expect(box.read(file)).toBe(text.replace('version: 1.0.0', 'version: 2.0.0'));
    expect((await box.json('check --offline')).findings).toEqual([]);
    const gate = await box.json('diff --base HEAD');
    expect(removedIn(gate)).toEqual(['sea/buoy-dials']);
    expect(findingsOf(gate).map(({ rule }) => rule)).not.toContain('unproven');
  });
}

helmTest('a chart with no version floats until it is frozen', async () => {
  const { box, url } = await withCharts();
  box.write({ 'buoy.yaml': documents(k3s(url, { version: undefined })) });
  await box.exits(1, 'check --offline');
  await box.ok('pin .');
  expect(box.read('buoy.yaml')).toMatch('\n  version: 2.0.0\n');
});

test("a Fleet customization's own version is a reference of its own", async () => {
  const { box, url } = await withCharts();
  const targetCustomizations = [{ name: 'dev', helm: { version: '1.1.0' } }, { name: 'prod' }];
  box.write({
    'fleet.yaml': documents({ helm: { repo: url, chart: 'buoy', version: '1.0.0' }, targetCustomizations }),
  });
  expect((await box.json('list')).references.map(({ version }) => version)).toEqual(['1.0.0', '1.1.0']);
});

test('packages, subscriptions and templates are listed with a reason, and do not fail check', async () => {
  const box = await sandbox();
  const provider = resource('pkg.crossplane.io/v1', 'Provider', {
    package: 'registry.example:5000/sea/provider-tide:v1.2.0',
  });
  const subscription = (spec) =>
    resource('operators.coreos.com/v1alpha1', 'Subscription', {
      name: 'keel',
      source: 'catalog',
      channel: 'stable',
      ...spec,
    });
  box.write({
    'a.yaml': documents(provider, subscription(), subscription({ startingCSV: 'keel.v0.9.2' })),
    'b.yaml': 'apiVersion: helm.cattle.io/v1\nkind: HelmChart\nspec:\n{% if pinned %}\n  version: 1.0.0\n{% endif %}\n',
    'c.yaml': documents(resource('messaging.knative.dev/v1', 'Subscription', { channel: 'events' })),
  });
  const { references } = await box.json('list');
  expect(references.map(({ addon, version, reason }) => [addon, version, reason])).toEqual([
    ['provider-tide', 'v1.2.0', expect.stringMatching('Crossplane')],
    ['keel', 'stable', expect.stringMatching('OLM')],
    ['keel', 'keel.v0.9.2', expect.stringMatching('OLM')],
    ['HelmChart', null, expect.stringMatching('template')],
  ]);
  await box.ok('pin .');
  expect((await box.json('check')).findings.map(({ severity }) => severity)).toEqual(Array(4).fill('warning'));

  box.commit();
  box.edit('a.yaml', 'v1.2.0', 'v2.0.0');
  const gate = JSON.parse((await box.run('diff --base HEAD --json')).stdout);
  expect(findingsOf(gate)).toMatchObject([
    { rule: 'unproven', message: expect.stringMatching('provider-tide') },
    { rule: 'version-jump' },
  ]);
});

helmTest('a resource in a file of Flux objects is pinned and reported too', async () => {
  const { box, url } = await withCharts();
  const text = documents(helmRepository(url), helmRelease('other', '2.0.0'), k3s(url));
  box.write({ 'all.yaml': text }).commit();
  expect(removedIn(await box.json('pin --version 2.0.0 all.yaml'))).toEqual(['sea/buoy-gauges']);
  expect(box.read('all.yaml')).toBe(text.replace('version: 1.0.0', 'version: 2.0.0'));
});

const OVERLAID = {
  'a patch of a HelmChart': [
    'patches: [{ path: own.yaml }]',
    (keep) => resource('helm.cattle.io/v1', 'HelmChart', { values: { keep } }),
  ],
  'a HelmChartConfig': ['', (keep) => resource('helm.cattle.io/v1', 'HelmChartConfig', { values: { keep } })],
};

for (const [name, [patches, own]] of Object.entries(OVERLAID)) {
  testWith('helm', 'kustomize')(`the gate sees the claim that ${name} gives to one overlay`, async () => {
    const { box, charts } = await fleetBox();
    box
      .write({
        'base/kustomization.yaml': 'resources: [buoy.yaml]\n',
        'base/buoy.yaml': documents(k3s(charts)),
        'dev/kustomization.yaml': 'resources: [../base]\n',
        'prod/kustomization.yaml': `resources: [../base${patches ? '' : ', own.yaml'}]\n${patches}\n`,
        'prod/own.yaml': documents(own(true)),
      })
      .commit();
    box.write({ 'prod/own.yaml': documents(own(false)) });
    expect(removedIn(await box.json('diff --base HEAD --fail-on error', 1))).toEqual(['sea/buoy-data']);

    box.write({ 'prod/own.yaml': documents(own(true)) }).edit('base/buoy.yaml', '1.0.0', '2.0.0');
    const { targets } = await box.json('diff --base HEAD --fail-on error', 1);
    const removedFrom = (dir) => removedIn({ targets: targets.filter(({ path }) => path === dir) });
    expect(removedFrom('prod')).toEqual(['sea/buoy-data', 'sea/buoy-gauges']);
    expect(removedFrom('dev')).toEqual(['sea/buoy-gauges']);
  });
}
