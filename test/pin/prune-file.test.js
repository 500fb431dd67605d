import { expect } from 'vitest';
import { claim, configMap, documents, fleetBox, helmRelease, helmRepository, object } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const test = testWith('kustomize', 'helm');
const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'reader');
const workload = object('apps/v1', 'Deployment', 'web');
const live = (box) => box.read('prune.yaml').replaceAll(/^#.*\n/gm, '');

async function afterDropping(dropped, otherNamespace) {
  const box = await sandbox();
  const app = (dir, namespace) => ({
    [`${dir}/kustomization.yaml`]: `namespace: ${namespace}\nresources: [all.yaml]\n`,
    [`${dir}/all.yaml`]: documents(workload, ...dropped),
  });
  box.write({ ...app('dev', 'dev'), ...app('prod', otherNamespace) });
  box.commit();
  box.write({ 'dev/all.yaml': documents(workload) });
  await box.ok('diff --base HEAD --prune-file prune.yaml');
  return box;
}

test('an object that an unchanged target of the same cluster may still deploy is only a comment', async () => {
  const box = await afterDropping([role, configMap('old')], 'prod');
  expect(live(box)).toContain('name: old');
  expect(live(box)).not.toContain('reader');
  expect(box.read('prune.yaml')).toContain('prod still has it');
});

test('a target that runs the same workload is another cluster', async () => {
  expect(live(await afterDropping([role], 'dev'))).toContain('name: reader');
});

test('a StatefulSet that owns its claims is left out', async () => {
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' }, volumeClaimTemplates: [claim('a')] };
  const box = await afterDropping([object('apps/v1', 'StatefulSet', 'store', { spec })], 'prod');
  expect(box.read('prune.yaml')).not.toContain('store');
});

test('the objects of a bare base are left out', async () => {
  const box = await sandbox();
  box.write({
    'base/kustomization.yaml': 'resources: [all.yaml]\n',
    'base/all.yaml': documents(workload, configMap('old')),
    'dev/kustomization.yaml': 'namePrefix: dev-\nresources: [../base]\n',
  });
  box.commit();
  box.write({ 'base/all.yaml': documents(workload) });
  await box.ok('diff --base HEAD --prune-file prune.yaml');
  expect(live(box).match(/name: .*/g)).toEqual(['name: dev-old']);
});

test('nothing comes from a partial render', async () => {
  const { box, charts } = await fleetBox();
  const spec = { values: { keep: true }, valuesFrom: [{ kind: 'Secret', name: 'elsewhere' }] };
  box.write({ 'buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0', spec)) });
  await box.ok('pin --version 2.0.0 --accept data-loss --prune-file prune.yaml buoy.yaml');
  expect(live(box)).toBe('');
  expect(box.read('prune.yaml')).toContain('its render is partial');
});
