// What the gate finds by looking into the other deployments of a cluster, and of that cluster only.
import { expect } from 'vitest';
import { publishCharts } from '../support/charts.js';
import {
  application,
  configMap,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
} from '../support/flux.js';
import { deployment, frond, frondCrd } from '../support/invalid-cases.js';
import { testWith } from '../support/tools.js';

const test = testWith('kustomize', 'helm');
const sync = (name, spec) => fluxKustomization(name, { path: `./${name}`, targetNamespace: 'sea', ...spec });
const mounting = (name) => documents(deployment({}, { volumes: [{ name: 'a', configMap: { name } }] }));

async function loudAfter(box, before, after) {
  box.write(before).commit();
  box.write(after);
  return findingsOf(await box.json('diff --base HEAD'))
    .filter(({ severity, rule }) => severity !== 'note' && rule !== 'removed')
    .map(({ severity, rule, message }) => `${severity} ${rule}: ${message}`);
}

test('taking away what another deployment needs is an error, unless that one is in another cluster', async () => {
  const { box } = await fleetBox();
  const files = { 'data/a.yaml': documents(configMap('tides'), configMap('spare')), 'apps/a.yaml': mounting('tides') };
  const without = { 'data/a.yaml': documents(configMap('spare')) };
  const together = { 'clusters/north/all.yaml': documents(sync('data'), sync('apps')) };
  expect(await loudAfter(box, { ...files, ...together }, without)).toEqual([
    expect.stringMatching(
      /^error broken-reference: ConfigMap sea\/tides is removed, but Deployment sea\/kelp \(from Kustomization apps\)/,
    ),
  ]);
  const apart = {
    'clusters/north/all.yaml': documents(sync('data')),
    'clusters/south/all.yaml': documents(sync('apps')),
  };
  expect(await loudAfter(box, { ...files, ...apart }, without)).toEqual([]);
});

test('a new reference is resolved by a chart that no file shows, and is named if nothing defines it', async () => {
  const { box, charts } = await fleetBox();
  const files = {
    'clusters/north/all.yaml': documents(sync('data'), sync('apps')),
    'data/a.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')),
    'apps/a.yaml': documents(deployment()),
  };
  expect(await loudAfter(box, files, { 'apps/a.yaml': mounting('buoy-settings') })).toEqual([]);
  expect(await loudAfter(box, files, { 'apps/a.yaml': mounting('buoy-setings') })).toEqual([
    expect.stringMatching(/^warning broken-reference: .*buoy-setings.*nothing in this repository defines/),
  ]);
});

test('a dependsOn in a file that nothing deploys is checked', async () => {
  const { box } = await fleetBox();
  const root = (name) => ({ 'clusters/north/apps.yaml': documents(sync('apps', { dependsOn: [{ name }] })) });
  const files = {
    'clusters/north/data.yaml': documents(sync('data')),
    'data/a.yaml': documents(configMap('a')),
    'apps/a.yaml': documents(configMap('b')),
  };
  expect(await loudAfter(box, { ...files, ...root('data') }, root('dta'))).toEqual([
    expect.stringMatching(/Kustomization flux-system\/dta/),
  ]);
  expect(await loudAfter(box, {}, root('data'))).toEqual([]);
});

test("a custom resource is held against another deployment's CRD, and a second owner is named", async () => {
  const { box } = await fleetBox();
  const files = {
    'clusters/north/all.yaml': documents(sync('crds'), sync('apps')),
    'crds/a.yaml': documents(frondCrd(), configMap('tides')),
    'apps/a.yaml': documents(frond({ level: 'low' })),
  };
  expect(
    await loudAfter(box, files, { 'apps/a.yaml': documents(frond({ level: 'slack' }), configMap('tides')) }),
  ).toEqual([
    expect.stringMatching(/^error invalid-object: .*spec.level must be one of low, high/),
    expect.stringMatching(/^warning ownership: Kustomization crds also deploys ConfigMap sea\/tides/),
  ]);
});

test("an AppProject's limits hold for what its Application brings", async () => {
  const { box } = await fleetBox();
  const spec = { sourceRepos: ['*'], destinations: [{ server: '*', namespace: 'se*' }] };
  const files = {
    'argo/project.yaml': documents(object('argoproj.io/v1alpha1', 'AppProject', 'divers', { spec }, 'argocd')),
    'argo/app.yaml': documents(application('kelp', { path: 'kelp' }, { project: 'divers' })),
    'kelp/a.yaml': documents(configMap('a')),
  };
  const placed = (namespace) => ({ 'kelp/b.yaml': documents(object('v1', 'ConfigMap', namespace, {}, namespace)) });
  expect(await loudAfter(box, files, placed('seabed'))).toEqual([]);
  expect(await loudAfter(box, {}, placed('shore'))).toEqual([
    expect.stringMatching(/AppProject divers does not permit the namespace shore/),
  ]);
});

test("the release that holds an addon's CRDs may not stay behind", async () => {
  const { box } = await fleetBox();
  const charts = publishCharts(box, { buoy: ['1.0.0', '1.1.0'], 'buoy-crds': ['1.0.0', '1.1.0'] });
  const crds = (version) => documents(helmRelease('crds', version)).replace('chart: buoy', 'chart: buoy-crds');
  const at = (version, ofCrds) => ({
    'clusters/north/all.yaml': documents(sync('apps')),
    'apps/buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', version)),
    'apps/crds.yaml': crds(ofCrds),
  });
  expect(await loudAfter(box, at('1.0.0', '1.0.0'), at('1.1.0', '1.0.0'))).toEqual([
    expect.stringMatching(/holds the CRDs of buoy, and stays at 1.0.0/),
  ]);
  expect(await loudAfter(box, at('1.0.0', '1.0.0'), at('1.1.0', '1.1.0'))).toEqual([]);
});

test('dropping an unserved CRD version is a warning once the history has an earlier release', async () => {
  const { box } = await fleetBox();
  const crd = (...versions) => {
    const body = frondCrd();
    body.spec.versions = versions.map((name) => ({
      ...body.spec.versions[0],
      name,
      served: name === 'v1',
      storage: name === 'v1',
    }));
    return { 'install.yaml': documents(body) };
  };
  box.publish('frond', { 'v1.0.0': crd('v1', 'v1beta1'), 'v1.0.1': crd('v1', 'v1beta1'), 'v1.0.2': crd('v1') });
  const at = (version) => ({ 'app/kustomization.yaml': `resources:\n- ${box.raw('frond', version)}\n` });
  expect(await loudAfter(box, at('v1.0.0'), at('v1.0.2'))).toEqual([]);
  expect(await loudAfter(box, at('v1.0.1'), at('v1.0.2'))).toEqual([
    expect.stringMatching(/^warning crd-version-dropped/),
  ]);
});
