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

const gatewayApi = (kind, name, spec) => object('gateway.networking.k8s.io/v1', kind, name, { spec });
const gateway = (listener) => documents(gatewayApi('Gateway', 'pier', { listeners: [{ name: listener }] }));
const route = (name, sectionName) =>
  documents(gatewayApi('HTTPRoute', 'kelp', { parentRefs: [{ name, sectionName }] }));
const TWO_SYNCS = { 'clusters/north/all.yaml': documents(sync('data'), sync('apps')) };

test('a route needs the listener that it names', async () => {
  const { box } = await fleetBox();
  const files = { ...TWO_SYNCS, 'data/a.yaml': gateway('https'), 'apps/a.yaml': route('pier', 'https') };
  const broken = async (after) => (await loudAfter(box, files, after)).filter((line) => line.includes('broken-'));
  expect(await broken({ 'data/a.yaml': gateway('tls') })).toEqual([
    expect.stringMatching(/^error broken-reference: Gateway sea\/pier loses listener https, but HTTPRoute sea\/kelp/),
  ]);
  expect(await broken({ 'apps/a.yaml': route('pier', 'tls') })).toEqual([expect.stringMatching(/has no listener tls/)]);
  expect(await broken({ 'data/a.yaml': gateway('tls'), 'apps/a.yaml': route('pier', 'tls') })).toEqual([]);
});

const annotated = (name) => {
  const ingress = object('networking.k8s.io/v1', 'Ingress', 'kelp', { spec: {} });
  return { ...ingress, metadata: { ...ingress.metadata, annotations: { 'cert-manager.io/cluster-issuer': name } } };
};

for (const [apiVersion, kind, userOf] of [
  [
    'external-secrets.io/v1',
    'ClusterSecretStore',
    (name, kind) =>
      object('external-secrets.io/v1', 'ExternalSecret', 'kelp', { spec: { secretStoreRef: { kind, name } } }),
  ],
  [
    'cert-manager.io/v1',
    'Issuer',
    (name) => object('cert-manager.io/v1', 'Certificate', 'kelp', { spec: { issuerRef: { name } } }),
  ],
  ['cert-manager.io/v1', 'ClusterIssuer', annotated],
]) {
  test(`a misspelt ${kind} is named, unless the repository defines none of that kind`, async () => {
    const { box } = await fleetBox();
    const naming = (name) => ({ 'apps/a.yaml': documents(userOf(name, kind)) });
    const bare = { ...TWO_SYNCS, 'data/a.yaml': documents(configMap('a')), ...naming('first') };
    expect(await loudAfter(box, bare, naming('valut'))).toEqual([]);
    const files = { ...bare, 'data/b.yaml': documents(object(apiVersion, kind, 'vault', { spec: {} })) };
    expect(await loudAfter(box, files, naming('vault'))).toEqual([]);
    expect(await loudAfter(box, files, naming('valut'))).toEqual([
      expect.stringMatching(new RegExp(`^warning broken-reference: .* ${kind} .*valut.*nothing in this repository`)),
    ]);
  });
}

test('one more key of a Secret that is made elsewhere and already in use is no alarm', async () => {
  const { box } = await fleetBox();
  const reading = (...keys) => {
    const env = keys.map((key) => ({ name: key, valueFrom: { secretKeyRef: { name: 'logins', key } } }));
    return { 'apps/a.yaml': documents(deployment({ env })) };
  };
  const files = { ...TWO_SYNCS, 'data/a.yaml': documents(configMap('a')), ...reading('USER') };
  expect(await loudAfter(box, files, reading('USER', 'PASSWORD'))).toEqual([]);
});

test("a source's enableOCI, which Argo CD never reads, is no unknown setting", async () => {
  const { box } = await fleetBox();
  const at = (setting) => ({ 'app.yaml': documents(application('kelp', { path: 'kelp', [setting]: true })) });
  const files = { 'kelp/a.yaml': documents(configMap('a')) };
  const edit = { 'kelp/a.yaml': documents(configMap('a'), configMap('b')) };
  expect(await loudAfter(box, { ...files, ...at('enableOCI') }, edit)).toEqual([]);
  expect(await loudAfter(box, { ...files, ...at('enableTides') }, edit)).toEqual([
    expect.stringMatching(/enableTides/),
  ]);
});

test('a kustomization that loses a directory it lists is broken, and is not said to lose its objects', async () => {
  const { box } = await fleetBox();
  box.write({
    'app/kustomization.yaml': 'resources: [../space]\n',
    'space/kustomization.yaml': 'resources: [a.yaml]\n',
    'space/a.yaml': documents(configMap('a')),
  });
  box.commit();
  box.remove('space');
  const { targets } = await box.json('diff --base HEAD app');
  expect(targets).toMatchObject([{ path: 'app', removed: [], findings: [{ rule: 'build-broken' }] }]);
});
