import { expect } from 'vitest';
import { configMap } from '../support/addons.js';
import { application, hydrated, states } from '../support/fleet.js';
import { rulesOf } from '../support/sandbox.js';
import { renderTest as test } from '../support/tools.js';

test('a version walks through three waves', async () => {
  const waves = ['dev', 'qa', 'prod'];
  const fleet = await hydrated({
    ...Object.assign({}, ...waves.map((name) => application(name, { staged: true }))),
    'qa/eu/kustomization.yaml': 'resources: [../../base]\n',
    '.addonpinrc': `waves:\n${waves.map((name) => `- {name: wave-${name}, targets: [${name}]}\n`).join('')}`,
  });
  const { box, land, there, note } = fleet;
  const runsV2 = () => waves.map((name) => there('show', `env/${name}:buoy/manifest.yaml`).includes('v2.0.0'));
  await box.ok('hydrate --push');
  for (const name of waves) await box.ok(`promote --branch wave-${name}`);
  fleet.commitTo('env/qa', { OWNERS: 'platform' });
  await box.ok('pin --version 2.0.0 base');
  const sha = land();
  await box.ok('hydrate --push');

  await box.refuses('promote --branch env/qa', /wave-dev is not at \w{7}: env\/dev is at/);
  expect((await box.exits(1, 'promote --branch env/dev --fail-on warning')).stdout).toMatch(
    /buoy v1.0.0 -> v2.0.0[^]*buoy-gauges/,
  );
  await box.ok('promote --branch env/dev --dry-run');
  expect(runsV2()).toEqual([false, false, false]);
  await box.ok('promote --branch env/dev');
  await box.refuses('promote --branch prod', /wave-qa is not at/);
  await box.ok('promote --branch env/qa');
  expect(runsV2()).toEqual([true, true, false]);
  await box.ok('promote --branch env/prod');
  expect([runsV2(), note('env/qa'), there('show', 'env/qa:OWNERS')]).toEqual([[true, true, true], sha, 'platform']);
  expect(there('rev-parse', 'env/prod')).toBe(there('rev-parse', 'env/prod-next'));
});

async function twoWaves(targets = (name) => name) {
  const waves = ['dev', 'prod'];
  const fleet = await hydrated({
    ...Object.assign({}, ...waves.map((name) => application(name, { staged: true }))),
    '.addonpinrc': `waves:\n${waves.map((name) => `- {name: wave-${name}, targets: [${targets(name)}]}\n`).join('')}`,
  });
  await fleet.box.ok('hydrate --push');
  return fleet;
}

test('a wave that was rolled back holds the next until it has the manifest again', async () => {
  const fleet = await twoWaves((name) => `apps/${name}.yaml`);
  const { box, there } = fleet;
  await box.refuses('promote --branch env/prod', /wave-dev is not at/);
  await box.ok('promote --branch env/dev');
  fleet.commitTo('env/dev', { 'buoy/manifest.yaml': configMap('rolled-back') });
  await box.refuses('promote --branch env/prod', /env\/dev has another manifest/);
  expect(states(await box.json('hydrate --check dev', 1))).toEqual({ 'env/dev-next': 'edited' });
  expect(states(await box.json('promote --branch env/dev'))).toEqual({ 'env/dev': 'promoted' });
  expect(there('diff', 'env/dev', 'env/dev-next')).toBe('');
  await box.ok('promote --branch env/prod');
});

test('an Application that cannot be read blocks the promotion', async () => {
  const { box, land } = await twoWaves();
  box.edit('apps/dev.yaml', /\}$/, '');
  land();
  await box.refuses('promote --branch env/prod', 'apps/dev.yaml');
});

test('what was edited on the staging branch is not promoted', async () => {
  const fleet = await twoWaves();
  fleet.commitTo('env/dev-next', { 'buoy/more.yaml': configMap('stray') });
  await fleet.box.refuses('promote --branch env/dev', /more.yaml on env\/dev-next/);
  fleet.commitTo('env/dev-next', {
    'buoy/more.yaml': null,
    'buoy/manifest.yaml': null,
    'buoy/hydrator.metadata': '{}',
  });
  await fleet.box.refuses('promote --branch env/dev', /manifest.yaml on env\/dev-next was edited by hand/);
});

for (const hasOwnCommit of [false, true]) {
  test(`the deletion of an app is gated and carried over by a ${hasOwnCommit ? 'merge' : 'fast-forward'}`, async () => {
    const fleet = await hydrated({
      ...application('dev', { staged: true }),
      ...application('db', { source: { path: 'db' }, branch: 'env/dev', path: 'db', staged: true }),
      'db/space.yaml': 'apiVersion: v1\nkind: Namespace\nmetadata: {name: db}\n',
    });
    const { box, land, there } = fleet;
    await box.ok('hydrate --push');
    await box.ok('promote --branch env/dev');
    if (hasOwnCommit) fleet.commitTo('env/dev', { OWNERS: 'platform' });
    box.remove('apps/db.yaml');
    land();
    fleet.commitTo('env/dev-next', { db: null });
    await box.ok('hydrate --push');
    expect(rulesOf((await box.json('promote --branch env/dev', 1)).targets[0])).toContain('data-loss');
    await box.ok('promote --branch env/dev --accept data-loss');
    expect(there('diff', '--name-only', 'env/dev', 'env/dev-next')).toBe(hasOwnCommit ? 'OWNERS' : '');
  });
}

test('apps that reach one synced branch through different staging branches are all promoted', async () => {
  const app = (path, staged) => application(path, { source: { path: 'dev/eu' }, branch: 'env/all', path, staged });
  const fleet = await hydrated({ ...app('a', 'next/a'), ...app('b', 'next/b'), ...app('c', false) });
  const { box, land, there } = fleet;
  for (const version of ['1.1.0', '2.0.0']) {
    await box.ok(`pin --version ${version} base`);
    land();
    expect((await box.json('hydrate --push')).branches.flatMap(({ findings }) => findings)).toEqual([]);
    const shallow = () => ({ cwd: fleet.clone('--depth=1', '--no-single-branch') });
    await box.ok('hydrate --check', shallow());
    for (const name of version === '1.1.0' ? ['env/all'] : ['a', 'b']) {
      await box.ok(`promote --branch ${name}`, shallow());
    }
    for (const path of 'abc') expect(there('show', `env/all:${path}/manifest.yaml`)).toMatch(`v${version}`);
  }
});

test('a new app that the cluster would refuse is gated', async () => {
  const { box } = await hydrated({
    ...application('old', { source: { path: 'old' }, staged: true }),
    'old/policy.yaml': 'apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: p}\n',
    '.addonpinrc': 'cluster: {kubeVersion: "1.34"}\n',
  });
  await box.exits(1, 'hydrate --push --fail-on error');
  await box.ok('hydrate --push');
  expect(rulesOf((await box.json('promote --branch env/old', 1)).targets[0])).toEqual(['api-removed']);
});

test('a shallow clone sees a downgrade whose dry commit it lacks', async () => {
  const fleet = await hydrated(application('dev', { staged: true }));
  const { box, land } = fleet;
  for (const version of ['1.1.0', '1.0.0']) {
    await box.ok(`pin --version ${version} base`);
    land();
    await box.ok('hydrate --push');
    if (version === '1.1.0') await box.ok('promote --branch env/dev');
  }
  land();
  const { targets } = await box.json('promote --branch env/dev --dry-run', 0, { cwd: fleet.clone('--depth=1') });
  expect(rulesOf(targets[0])).toContain('downgrade');
});

test('a staged commit whose note is missing does not count as a manual edit', async () => {
  const { box, land, there } = await twoWaves();
  const notes = there('rev-parse', 'refs/notes/hydrator.metadata');
  await box.ok('pin --version 1.1.0 base');
  land();
  await box.ok('hydrate --push');
  there('update-ref', 'refs/notes/hydrator.metadata', notes);
  expect(states(await box.json('promote --branch env/dev'))).toEqual({ 'env/dev': 'promoted' });
});
