// Whole reports, so that a change of wording is seen in review. `npx vitest -u` on this file rewrites the snapshots.
import { expect, test } from 'vitest';
import { sandbox } from '../support/sandbox.js';

const IN_A_PIPE = { env: { COLUMNS: '' } };
const stream = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
const object = (apiVersion, kind, name, rest = {}, labels) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: kind === 'CustomResourceDefinition' ? undefined : 'sea', labels },
  ...rest,
});
const labelsOf = (version) => ({ 'app.kubernetes.io/version': version });
const config = (name, data, version) => object('v1', 'ConfigMap', name, { data }, version && labelsOf(version));
const workload = (name, version, container = {}, selector = { app: name }) => {
  const template = {
    metadata: { labels: { ...selector, ...labelsOf(version) }, annotations: { 'checksum/config': `sum-${version}` } },
    spec: { containers: [{ name, image: `harbour.test/buoy:${version}`, ...container }] },
  };
  const spec = { selector: { matchLabels: selector }, template };
  return object('apps/v1', 'Deployment', name, { spec }, labelsOf(version));
};
const policy = (name) =>
  object('networking.k8s.io/v1', 'NetworkPolicy', name, {
    spec: { podSelector: { matchLabels: { app: name } }, ingress: [{ ports: [{ port: 8443 }] }] },
  });
const crd = (plural, served) =>
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.sea.test`, {
    spec: {
      group: 'sea.test',
      scope: 'Namespaced',
      names: { plural, kind: plural },
      versions: ['v1beta1', 'v1'].map((name) => ({
        name,
        served: served.includes(name),
        storage: name === 'v1',
        schema: { openAPIV3Schema: { type: 'object' } },
      })),
    },
  });
const role = (resources) =>
  object('rbac.authorization.k8s.io/v1', 'Role', 'buoy', { rules: [{ apiGroups: [''], resources, verbs: ['list'] }] });
const claim = (name) => object('v1', 'PersistentVolumeClaim', name);
const PARTS = ['api', 'cache', 'lamp', 'radio', 'web'];
const KINDS = ['shells', 'tides', 'waves'];

const UPGRADES = {
  patch: ['1.0.0', '1.0.1'].map((version) => [
    version,
    [workload('web', version), ...PARTS.map((name) => config(name, { depth: '1' }, version))],
  ]),
  major: [
    [
      '1.4.0',
      [
        ...PARTS.map((name) => workload(name, '1.4.0', { args: ['--level=info'] })),
        ...KINDS.map((plural) => crd(plural, ['v1beta1', 'v1'])),
        config('buoy', { timeout: '180s', legacy: 'true' }),
        config('buoy-old', {}),
        role(['pods']),
      ],
    ],
    [
      '2.0.0',
      [
        ...PARTS.flatMap((name) => [workload(name, '2.0.0', { args: ['--level=warn'] }), policy(name)]),
        ...KINDS.map((plural) => crd(plural, ['v1'])),
        config('buoy', { timeout: '120s', password: 'undertow-and-swell' }),
        role(['pods', 'services']),
      ],
    ],
  ],
  blocked: [
    ['1.0.0', [workload('web', '1.0.0'), claim('store')]],
    ['1.1.0', [workload('web', '1.1.0', {}, { part: 'web' })]],
  ],
};

async function withUpgrade(releases) {
  const box = await sandbox();
  const files = releases.map(([version, objects]) => [`v${version}`, { 'install.yaml': stream(objects) }]);
  box.publish('buoy', Object.fromEntries(files));
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', files[0][0])}\n` }).commit();
  return box;
}

test.for(Object.keys(UPGRADES))('the gate on a %s upgrade', async (name) => {
  const [[from], [to]] = UPGRADES[name];
  const box = await withUpgrade(UPGRADES[name]);
  box.edit('app/kustomization.yaml', `/v${from}/`, `/v${to}/`);
  await expect(await box.ok('diff --base HEAD', IN_A_PIPE)).toMatchFileSnapshot(`snapshots/${name}.txt`);
  await expect(await box.ok('diff --base HEAD --format markdown')).toMatchFileSnapshot(`snapshots/${name}.md.txt`);
});

test('pin fits a screen with its list of files, also a narrow one', async () => {
  const box = await withUpgrade(UPGRADES.major);
  const lines = (await box.ok('pin --version 2.0.0 app', { env: { COLUMNS: '72' } })).trimEnd().split('\n');
  expect(lines.length).toBeLessThanOrEqual(45);
  expect(lines.filter((line) => line.length > 72)).toEqual([]);
  expect(lines).toContain('Files');
});

test('a hand edit shows its values, and that no pod picks them up by restarting', async () => {
  const side = (depth) => stream([workload('web', '1.0.0'), config('buoy', { depth })]);
  const box = (await sandbox()).write({ 'old.yaml': side('1'), 'new.yaml': side('2') });
  await expect(await box.ok('diff old.yaml new.yaml', IN_A_PIPE)).toMatchFileSnapshot('snapshots/hand-edit.txt');
});
