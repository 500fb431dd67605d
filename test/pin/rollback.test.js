// A rollout that goes wrong: rollback, reverts, holds and urgent patches.
import { expect } from 'vitest';
import { fleet, manifests } from '../support/addons.js';
import { publishCharts } from '../support/charts.js';
import { documents, helmRelease, helmRepository } from '../support/flux.js';
import { addRemote, ciClone, startPullRequests } from '../support/pull-requests.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest as test, testWith } from '../support/tools.js';

const NAMES = ['dev', 'stage', 'prod'];
const WAVES = `waves:\n${NAMES.map((name) => `- { name: w-${name}, targets: [${name}] }\n`).join('')}`;
const ROLLBACK = 'rollback --addon buoy --reason sinks';

const publish = (box, ...tags) =>
  box.publish('buoy', Object.fromEntries(tags.map((tag) => [tag, { 'install.yaml': manifests('buoy', tag) }])));

async function steps(box, ...lines) {
  for (const line of lines) {
    await box.ok(line);
    box.commit(line);
  }
}

async function start(config = WAVES, file = '.addonpinrc') {
  const box = await sandbox();
  publish(box, 'v1.0.0', 'v1.1.0');
  box.write({
    'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    ...Object.fromEntries(NAMES.map((name) => [`${name}/kustomization.yaml`, 'resources:\n- ../base\n'])),
    [file]: config,
  });
  await steps(box, 'pin .');
  return box;
}

async function versions(box, options) {
  const { references } = await box.json('list', 0, options);
  return NAMES.map((name) => references.find(({ targets }) => targets.includes(name)).version).join(' ');
}

test('rollback removes the overrides that the release brought, and a second one is refused', async () => {
  const box = await start();
  const origin = box.git('rev-parse', 'HEAD');
  await steps(box, 'update', 'update', ROLLBACK, 'check');
  expect(box.git('diff', '--name-only', origin, '--', ...NAMES)).toBe('');
  await box.refuses(ROLLBACK, /itself a rollback, from v1\.1\.0/);
  const { files, findings } = await box.json('update');
  expect([files, findings.map(({ message }) => message)]).toEqual([[], ['buoy v1.1.0 is held: sinks']]);
  expect(await box.ok('pin --version 1.1.0 prod')).toContain('is held: sinks');
});

test('a finished rollout is taken back in the base, and one wave by itself gets an override', async () => {
  const box = await start();
  await steps(box, 'update', 'update', 'update', 'update', `${ROLLBACK} w-prod`);
  expect(await versions(box)).toBe('v1.1.0 v1.1.0 v1.0.0');
  await steps(box, ROLLBACK, 'check');
  expect(await versions(box)).toBe('v1.0.0 v1.0.0 v1.0.0');
  expect(box.names('dev/')).toEqual(['dev/kustomization.yaml']);
  expect(box.read('.addonpinrc').match(/sinks/g)).toHaveLength(1);
});

test('each wave returns to its own version', async () => {
  const box = await start();
  await steps(box, 'update');
  publish(box, 'v1.2.0');
  await steps(box, 'pin --version 1.2.0 dev stage', ROLLBACK);
  expect(await versions(box)).toBe('v1.1.0 v1.0.0 v1.0.0');
});

test('a reverted release goes no further, even once the canary has a later one, until it is pinned again', async () => {
  const box = await start();
  await steps(box, 'update', 'update', 'unpin --accept downgrade dev');
  expect(await box.ok('check')).toMatch(/dev has gone back from it\. Take it back/);
  publish(box, 'v1.1.1');
  await steps(box, 'update');
  expect(await versions(box)).toBe('v1.1.1 v1.1.0 v1.0.0');
  box.git('revert', '--no-edit', 'HEAD');
  expect((await box.json('update')).files).toEqual([]);
  await steps(box, 'pin --version 1.1.0 dev', 'update');
  expect(await versions(box)).toBe('v1.1.0 v1.1.0 v1.1.0');
});

test('without waves, a base does not bring back what its overlay has left', async () => {
  const box = await start('');
  await steps(box, 'pin --version 1.1.0 dev', 'unpin --accept downgrade dev');
  expect((await box.json('update')).files).toEqual([]);
});

for (const [file, config, expected] of [
  ['.addonpinrc', '# Ours.', /^# Ours\.\nholds:\n/],
  ['.addonpinrc', 'holds: # None yet.\r\nmode: keep\r\n', /^holds: # None yet\.\r\n[^]*sinks\r\nmode: keep\r\n$/],
  ['.addonpinrc.json', '{ "mode": "keep" }\n', /^\{ "mode": "keep", "holds": \[.*\] \}\n$/],
]) {
  test(`the hold is added to ${JSON.stringify(config)}`, async () => {
    const box = await start(config, file);
    await steps(box, 'update', ROLLBACK);
    expect(box.read(file)).toMatch(expected);
    expect(await box.ok('update')).toContain('is held: sinks');
  });
}

test('a shallow clone asks for the history or a version', async () => {
  const box = await start();
  await steps(box, 'update');
  const options = { cwd: ciClone(box, addRemote(box)) };
  await box.refuses(ROLLBACK, /shallow[^]*--unshallow.*--to/, options);
  await box.refuses(`${ROLLBACK} --to 1.1.0`, /not older/, options);
  await box.ok(`${ROLLBACK} --to 1.0.0`, options);
  expect(await versions(box, options)).toBe('v1.0.0 v1.0.0 v1.0.0');
});

test('a hold expires, and until then refuses an urgent update', async () => {
  const box = await start(`${WAVES}holds: [{ addon: buoy, reason: Audit, expires: 2999-01-01 }]\n`);
  await box.refuses('update --addon buoy --urgent leak', /is held through 2999-01-01: Audit/);
  await box.refuses('update --urgent leak', /needs --addon/);
  await box.refuses(['update', '--addon', 'buoy', '--urgent', ' '], /Say why/);
  box.edit('.addonpinrc', '2999', '1999');
  await box.ok('update');
  expect(await versions(box)).toBe('v1.1.0 v1.0.0 v1.0.0');
});

testWith('kustomize', 'gh')('an urgent pull request has its reason, and stays until it is held', async () => {
  const box = await start();
  const [bare, { pulls }] = [addRemote(box), await startPullRequests(box, 'gh')];
  publish(box, 'v1.0.1');
  await box.ok('update --pr --addon buoy --urgent leak-7');
  await box.ok('update --pr');
  expect(box.git('log', '-1', '--format=%B', 'addonpin/buoy')).toContain('Urgent: leak-7');
  expect(pulls).toMatchObject([{ state: 'open', body: expect.stringContaining('leak-7') }]);
  box.write({ '.addonpinrc': `${WAVES}holds: [{ addon: buoy, reason: Audit }]\n` }).commit();
  box.git('push', '--quiet', 'origin', 'main');
  await box.ok('update --pr', { cwd: ciClone(box, bare) });
  expect(pulls).toMatchObject([{ state: 'closed' }]);
});

test('an urgent promotion jumps the earlier wave, says why in its commit, and takes no held release', async () => {
  const apps = NAMES.map(
    (name) => `- { name: ${name}, source: ${name}, branch: ${name}, stagingBranch: ${name}-next }\n`,
  );
  const box = await start(`${WAVES}hydrate:\n${apps.join('')}`);
  const bare = addRemote(box);
  await box.ok('hydrate --push');
  await box.refuses('promote --branch w-prod', /earlier wave/);
  await box.ok('promote --branch w-prod --urgent leak-7');
  expect(box.git('-C', bare, 'log', '-1', '--format=%B', 'prod')).toContain('Urgent: leak-7');
  expect(box.git('-C', bare, 'diff', 'prod', 'prod-next')).toBe('');

  await steps(box, 'pin --version 1.1.0 prod');
  box.git('push', '--quiet', 'origin', 'main');
  await box.ok('hydrate --push');
  await steps(box, ROLLBACK);
  await box.refuses('promote --branch w-prod --urgent leak-7', /v1\.1\.0 is held: sinks/);
});

testWith('helm')('each Application of an ApplicationSet returns to its own version', async () => {
  const box = await sandbox();
  const repoURL = publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'] });
  const elements = [
    { site: 'a', version: '1.0.0' },
    { site: 'b', version: '1.1.0' },
  ];
  const template = {
    metadata: { name: 'buoy-{{site}}' },
    spec: {
      destination: { name: '{{site}}', namespace: 'sea' },
      source: { repoURL, chart: 'buoy', targetRevision: '{{version}}' },
    },
  };
  const spec = { generators: [{ list: { elements } }], template };
  const set = documents({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: 'buoy' },
    spec,
  });
  box.write({ 'set.yaml': set }).commit();
  await steps(box, 'pin --version 2.0.0 buoy-a buoy-b', ROLLBACK);
  expect(box.read('set.yaml')).toBe(set);
});

const PATCH = `- target: {kind: HelmRelease, name: buoy}
  patch: |-
    # addonpin: settings for the version of buoy
    - {op: replace, path: /spec/values/depth, value: abyssal}
`;

for (const [kind, files, setOwn, holder] of [
  [
    'helmCharts',
    (repo) =>
      fleet(
        `helmCharts:\n- name: buoy\n  repo: ${repo}\n  version: 1.0.0\n  releaseName: buoy\n  valuesInline:\n    depth: deep\n`,
      ),
    (text) => text.replace('deep', 'abyssal'),
    'dev/eu/base/buoy/kustomization.yaml',
  ],
  [
    'a HelmRelease',
    (repo) =>
      fleet('resources: [buoy.yaml]\n', {
        'base/buoy.yaml': documents(helmRepository(repo), helmRelease('buoy', '1.0.0', { values: { depth: 'deep' } })),
      }),
    (text) => text + PATCH,
    'dev/eu/kustomization.yaml',
  ],
]) {
  testWith('kustomize', 'helm')(`the settings of ${kind} go back with the version`, async () => {
    const box = await sandbox();
    box.write(files(publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'] })));
    const render = () => box.buildOf(box.files(), 'dev/eu', '--enable-helm');
    await steps(box, 'pin .');
    const first = await render();
    await box.ok('pin --version 1.1.0 dev/eu');
    box.write({ [holder]: setOwn(box.read(holder)) }).commit();
    const second = await render();
    await box.ok('pin --version 2.0.0 dev/eu');
    box.edit(holder, 'abyssal', 'hadal');
    box.commit();
    await steps(box, ROLLBACK, 'check --offline');
    expect(await render()).toBe(second);
    await steps(box, `${ROLLBACK} --version 1.1.0`, 'check --offline');
    expect(await render()).toBe(first);
  });
}
