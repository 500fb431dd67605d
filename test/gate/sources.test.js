// Which repository a deployer reads, which of its files Flux serves, and what deploys in ways that are not rendered.
import { expect, test } from 'vitest';
import {
  application,
  claim,
  configMap,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  removedIn,
} from '../support/flux.js';
import { renderTest, testWith } from '../support/tools.js';

const fluxTest = testWith('flux', 'kustomize');
const GATE = 'diff --base HEAD --fail-on error';
const PLAIN = { 'apps/db/claim.yaml': documents(claim('shells')), 'apps/db/tide.yaml': documents(configMap('tide')) };
const LISTED = { ...PLAIN, 'apps/db/kustomization.yaml': 'resources: [claim.yaml, tide.yaml]\n' };

async function committed(files) {
  const { box } = await fleetBox();
  box.write(files).commit();
  return box;
}

const rulesOf = (report) => [...new Set(findingsOf(report).map(({ severity, rule }) => `${severity} ${rule}`))];

function sync(spec, kind = 'GitRepository') {
  const source = {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind,
    metadata: { name: 'flux-system', namespace: 'flux-system' },
    spec: { url: 'https://mirror.example/ops/fleet.git', ...spec },
  };
  const settings = { path: './apps/db', targetNamespace: 'sea', sourceRef: { kind, name: 'flux-system' } };
  return { 'flux/db.yaml': documents(source, fluxKustomization('db', settings)) };
}

for (const repoURL of ['http://gitea.gitea:3000/ops/fleet', '${REPOSITORY_URL}', '<REPOSITORY_URL>']) {
  renderTest(`an Application that reads this repository as ${repoURL} deploys its directory`, async () => {
    const box = await committed({
      ...PLAIN,
      'argocd/db.yaml': documents(application('db', { repoURL, path: 'apps/db' })),
    });
    box.remove('apps/db/claim.yaml');
    expect(rulesOf(await box.json(GATE, 1))).toContain('error data-loss');
  });
}

renderTest('the OCI artifact that a cluster syncs from is taken for this repository', async () => {
  const source = { url: 'oci://registry.example/ops/fleet', ref: { tag: 'latest' } };
  const box = await committed({ ...PLAIN, ...sync(source, 'OCIRepository') });
  box.remove('apps/db/claim.yaml');
  expect(removedIn(await box.json(GATE, 1))).toEqual(['sea/shells']);
});

for (const ignore of [
  '/*\n!/apps/db\n',
  '/*\n!/apps/db/tide.yaml\n',
  'apps/\n!claim.yaml\n',
  '*.yaml\n!/apps/db/*\ntide.*\n',
]) {
  fluxTest(`the ignore rules ${JSON.stringify(ignore)} keep the files that flux build artifact keeps`, async () => {
    const box = await committed({ ...PLAIN, ...sync({}) });
    const archive = `${box.directory()}/artifact.tgz`;
    const rules = ignore.trim().split('\n').join();
    await box.exec('flux', ['build', 'artifact', '--path=.', `--output=${archive}`, `--ignore-paths=${rules}`]);
    const kept = (await box.exec('tar', ['-tzf', archive])).stdout;
    const lost = Object.entries({ 'claim.yaml': 'sea/shells', 'tide.yaml': 'sea/tide' }).flatMap(([file, name]) =>
      kept.includes(`apps/db/${file}`) ? [] : [name],
    );
    expect(lost.length).toBeLessThan(2);
    box.write(sync({ ignore }));
    expect(removedIn(await box.json('diff --base HEAD'))).toEqual(lost);
  });
}

for (const [name, files, edit, missing] of [
  ['a listed file that is ignored', LISTED, { '.sourceignore': 'claim.yaml\n' }, 'apps/db/claim.yaml'],
  ['a path that is not checked out', PLAIN, sync({ sparseCheckout: ['flux'] }), 'apps/db'],
]) {
  renderTest(`${name} breaks the build`, async () => {
    const box = await committed({ ...files, ...sync({}) });
    box.write(edit);
    const report = await box.json(GATE, 1);
    expect(rulesOf(report)).toEqual(['error build-broken']);
    expect(findingsOf(report)[0].message).toContain(`leave out ${missing}.`);
  });
}

test('a change to a library that a Jsonnet app imports is unproven', async () => {
  const box = await committed({
    'db/main.jsonnet': "import 'claims.libsonnet'\n",
    'lib/claims.libsonnet': "import './sizes.libsonnet'\n",
    'lib/sizes.libsonnet': '[1]\n',
    'lib/unused.libsonnet': '[1]\n',
    'argocd/db.yaml': documents(application('db', { path: 'db' })),
  });
  box.write({ 'lib/unused.libsonnet': '[]\n' });
  expect(rulesOf(await box.json(GATE))).toEqual([]);
  box.write({ 'lib/sizes.libsonnet': '[]\n' });
  expect(rulesOf(await box.json(GATE, 1))).toEqual(['error unproven']);
});

test('a claim that leaves a manifest with no known deployer is a loss, unless it has moved', async () => {
  const box = await committed({ ...PLAIN, 'examples/claim.yaml': documents(claim('sample')) });
  for (const dir of ['apps', 'examples']) box.remove(dir);
  expect(findingsOf(await box.json(GATE, 1))).toMatchObject([
    { rule: 'data-loss', severity: 'error', file: 'apps/db/claim.yaml' },
  ]);
  box.write({ 'apps/store/claim.yaml': PLAIN['apps/db/claim.yaml'] });
  expect(rulesOf(await box.json(GATE))).toEqual([]);
});

renderTest('a ResourceSet is unproven only where what it deploys may change', async () => {
  const set = (spec) => ({
    'tenants/set.yaml': documents({
      apiVersion: 'fluxcd.controlplane.io/v1',
      kind: 'ResourceSet',
      metadata: { name: 'tenants' },
      spec: { inputs: [{ tenant: 'kelp' }, { tenant: 'reef' }], inputsFrom: [{ name: 'branches' }], ...spec },
    }),
  });
  const box = await committed({ ...set({}), 'tenants/kustomization.yaml': 'resources: [set.yaml]\n' });
  box.write(set({ wait: true }));
  expect(rulesOf(await box.json(GATE))).toEqual([]);
  box.write(set({ inputs: [{ tenant: 'kelp' }] }));
  expect(rulesOf(await box.json(GATE, 1))).toEqual(['error unproven']);
});

const CHART = {
  'charts/db/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0\n',
  'charts/db/templates/claim.yaml': documents(claim('shells')),
  'charts/db/templates/tide.yaml': documents(configMap('tide')),
  'flux/db.yaml': documents(
    helmRelease('db', undefined, {
      targetNamespace: 'sea',
      chart: { spec: { chart: './charts/db', sourceRef: { kind: 'GitRepository', name: 'flux-system' } } },
    }),
  ),
};

testWith('helm')('.sourceignore also takes templates out of a chart in git', async () => {
  const box = await committed(CHART);
  box.write({ '.sourceignore': 'claim.yaml\n' });
  expect(removedIn(await box.json(GATE, 1))).toEqual(['sea/shells']);
});

testWith('helm')('a claim that is now rendered only while lookup does not find it is a warning', async () => {
  const box = await committed(CHART);
  const guard = '{{ if not (lookup "v1" "PersistentVolumeClaim" "sea" "shells") }}';
  box.write({ 'charts/db/templates/claim.yaml': `${guard}\n${documents(claim('shells'))}{{ end }}\n` });
  expect(rulesOf(await box.json(GATE))).toContain('warning partial-render');
});
