import { expect, test } from 'vitest';
import {
  application,
  claim,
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

const toolTest = testWith('helm', 'kustomize');
const placesOf = ({ references }) => references.map(({ file, addon, version }) => `${file} ${addon} ${version}`).sort();

const PATCHES = {
  'a JSON patch': '- op: replace\n  path: /spec/chart/spec/version\n  value: 1.1.0\n',
  'a strategic merge patch':
    'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: any\nspec:\n  chart:\n    spec:\n      version: 1.1.0\n',
};

for (const [form, patch] of Object.entries(PATCHES)) {
  toolTest(`the version in ${form} of a Flux Kustomization is pinned for its cluster alone`, async () => {
    const { box, charts } = await fleetBox();
    const patches = [{ target: { kind: 'HelmRelease', name: 'buoy' }, patch }];
    const north = documents(fluxKustomization('apps', { path: './apps', patches }));
    box.write({
      'apps/buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')),
      'clusters/north/apps.yaml': north,
      'clusters/south/apps.yaml': documents(fluxKustomization('apps', { path: './apps' })),
    });
    expect(placesOf(await box.json('list'))).toEqual([
      'apps/buoy.yaml buoy 1.0.0',
      'clusters/north/apps.yaml buoy 1.1.0',
    ]);
    await box.ok('pin .');
    const base = box.read('apps/buoy.yaml');
    const report = await box.json('pin --version 2.0.0 clusters/north/apps.yaml');
    expect(removedIn(report)).toEqual([expect.stringMatching(/buoy-gauges$/)]);
    expect(box.read('clusters/north/apps.yaml')).toBe(north.replace('1.1.0', '2.0.0'));
    expect(box.read('apps/buoy.yaml')).toBe(base);
    expect((await box.json('check --offline')).findings).toEqual([]);
  });
}

test("the channel that an overlay's patch gives a Subscription is listed", async () => {
  const { box } = await fleetBox();
  const spec = { name: 'kelp', source: 'harbour', channel: 'unset' };
  box.write({
    'base/kelp.yaml': documents(object('operators.coreos.com/v1alpha1', 'Subscription', 'kelp', { spec })),
    'base/kustomization.yaml': 'resources: [kelp.yaml]\n',
    'prod/channel.yaml': '- op: replace\n  path: /spec/channel\n  value: stable-2\n',
    'prod/kustomization.yaml':
      'resources: [../base]\npatches: [{ path: channel.yaml, target: { kind: Subscription } }]\n',
  });
  expect(placesOf(await box.json('list'))).toEqual(['base/kelp.yaml kelp unset', 'prod/channel.yaml kelp stable-2']);
});

for (const [command, rules] of [
  ['kustomize build --enable-helm .', ['data-loss', 'removed']],
  ['kustomize build | envsubst', ['unproven']],
]) {
  testWith('kustomize')(`a plugin that runs ${command} gives ${rules[0]}`, async () => {
    const { box } = await fleetBox();
    const generate = { command: ['sh', '-c'], args: [command] };
    const plugin = object('argoproj.io/v1alpha1', 'ConfigManagementPlugin', 'build', { spec: { generate } });
    box.write({
      'argocd/plugin.yaml': documents(
        object('v1', 'ConfigMap', 'plugin', { data: { 'plugin.yaml': documents(plugin) } }),
      ),
      'argocd/tide.yaml': documents(application('tide', { path: 'tide', plugin: { name: 'build' } })),
      'tide/claim.yaml': documents(claim('logs')),
      'tide/kustomization.yaml': 'resources: [claim.yaml]\nnamePrefix: old-\n',
    });
    box.commit();
    box.edit('tide/kustomization.yaml', 'old-', 'new-');
    const findings = findingsOf(await box.json('diff --base HEAD'));
    expect(findings.map(({ rule }) => rule)).toEqual(rules);
  });
}

toolTest('the gate compares a release that a Flux Kustomization starts to patch', async () => {
  const { box, charts } = await fleetBox();
  const sync = (patches) => ({
    'clusters/north/apps.yaml': documents(fluxKustomization('apps', { path: './apps', patches })),
  });
  box.write({ 'apps/buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')), ...sync() });
  box.commit();
  box.write(sync([{ target: { kind: 'HelmRelease' }, patch: PATCHES['a JSON patch'].replace('1.1.0', '2.0.0') }]));
  const report = await box.json('diff --base HEAD');
  expect(removedIn(report)).toEqual([expect.stringMatching(/buoy-gauges$/)]);
  expect(report.targets.flatMap(({ added }) => added)).toEqual([]);
});
