// `status`, and the waves' hold on edits that addonpin did not make.
import fs from 'node:fs';
import picomatch from 'picomatch';
import { expect } from 'vitest';
import { manifests } from '../support/addons.js';
import { application, hydrated } from '../support/fleet.js';
import { fleetBox } from '../support/flux.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const test = testWith('kustomize', 'helm');
const waves = (members, more = '') =>
  `waves:\n${members.map((targets, index) => `- {name: w${index + 1}, targets: [${targets}]${more}}\n`).join('')}`;

async function start(overlays, config) {
  const box = await sandbox();
  const tags = ['v1.0.0', 'v1.1.0', 'v1.2.0'];
  box.publish('buoy', Object.fromEntries(tags.map((tag) => [tag, { 'install.yaml': manifests('buoy', tag) }])));
  box.write({
    'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    ...Object.fromEntries(
      overlays.map((name) => [`overlays/${name}/kustomization.yaml`, 'resources:\n- ../../base\n']),
    ),
    ...(config && { '.addonpinrc': config }),
  });
  await box.ok('sync');
  await commitAt(box, '2021-02-03T04:05:06Z');
  return box;
}

async function commitAt(box, date) {
  box.git('add', '--all');
  await box.exec('git', ['commit', '--quiet', '--message', 'A step'], { env: { GIT_COMMITTER_DATE: date } });
}

const wavesIn = async (box, argument = '') => (await box.json(`status ${argument}`.trim())).addons[0].waves;

test('without waves, status has one with no name, and dates each version by its commit', async () => {
  const box = await start(['dev', 'prod']);
  await box.ok('pin --version 1.1.0 overlays/dev');
  expect(await wavesIn(box)).toEqual([
    {
      targets: [
        { path: 'overlays/dev', version: 'v1.1.0', since: null },
        { path: 'overlays/prod', version: 'v1.0.0', since: '2021-02-03T04:05:06.000Z' },
      ],
    },
  ]);
  expect((await wavesIn(box, 'overlays/prod'))[0].targets).toHaveLength(1);
  expect(await box.ok('status --format markdown')).toContain('| overlays/prod | v1.0.0 | 2021-02-03 |');
});

test('fifty overlays in six waves fit one screen, which names the next step', async () => {
  const overlays = Array.from({ length: 50 }, (_, index) => `${Math.ceil(index / 10)}-${index}`);
  const members = [0, 1, 2, 3, 4, 5].map((wave) => `'overlays/${wave}-*'`);
  const box = await start(overlays, waves(members, ', soak: 2d'));
  await box.ok('pin --version 1.1.0 w1');
  box.commit();
  const text = await box.ok('status');
  expect(text.split('\n').length).toBeLessThan(10);
  expect(text).toMatch(/w3 to w6 +39 targets +v1.0.0 +2021-02-03[^]*in w2: v1.1.0 soaks in the wave w1/);
  box.git('reset', '--soft', 'HEAD^');
  await commitAt(box, '2021-03-04T00:00:00Z');
  expect(await wavesIn(box, 'w2')).toMatchObject([{ name: 'w2', next: 'v1.1.0' }]);
  expect((await box.json('list w1')).references.map(({ targets }) => targets)).toEqual([['overlays/0-0']]);
});

test('the HTML page has a row for each addon, and the waves as columns in their order', async () => {
  const box = await start(['dev', 'prod'], waves(['overlays/dev', 'overlays/prod']));
  await box.ok('pin --version 1.1.0 w1');
  box.publish('anchor', { 'v3.0.0': { 'install.yaml': manifests('anchor', 'v3.0.0') } });
  box.write({ 'overlays/prod/kustomization.yaml': `resources: [../../base, "${box.raw('anchor', 'v3.0.0')}"]\n` });
  await box.ok('status --html-file status.html');
  const rows = fs.readFileSync(`${box.root}/status.html`, 'utf8').match(/<tr.*?<\/tr>/gs);
  const cellsOf = (row) => row.match(/<t[hd][ >].*?<\/t[hd]>/gs).map((cell) => />([^<]+)</.exec(cell)?.[1]);
  expect(rows.map(cellsOf)).toEqual([
    ['Addon', 'w1', 'w2'],
    ['anchor', undefined, 'v3.0.0'],
    ['buoy', 'v1.1.0', 'v1.0.0'],
  ]);
});

test('status follows a version to the synced branch, and the soak starts there', async () => {
  const { box } = await hydrated({
    ...application('dev', { staged: true }),
    ...application('prod'),
    '.addonpinrc': waves(['dev/eu', 'prod/eu'], ', soak: 2d'),
  });
  const canary = async () => (await wavesIn(box))[0];
  expect((await canary()).targets).toMatchObject([{ staged: null, synced: null }]);
  for (const line of ['hydrate --push', 'promote --branch w1', 'pin --version 2.0.0 dev/eu']) await box.ok(line);
  await commitAt(box, '2021-03-04T00:00:00Z');
  box.git('push', '--quiet', 'origin', 'main');
  expect((await canary()).waiting).toContain('hydrate --push');
  await box.ok('hydrate --push');
  const [dev, prod] = await wavesIn(box);
  expect(dev.targets).toMatchObject([{ version: 'v2.0.0', staged: 'v2.0.0', synced: 'v1.0.0' }]);
  expect(dev.waiting).toContain('promote --branch env/dev');
  expect([prod.waiting, 'staged' in prod.targets[0]]).toEqual([expect.stringContaining('reaches env/dev'), false]);
  expect((await box.json('update')).files).toEqual([]);

  // The source has had the version for years, but the cluster gets it only now.
  await box.ok('promote --branch w1');
  const [synced, soaking] = await wavesIn(box);
  expect([synced.waiting, synced.targets[0].synced]).toEqual([undefined, 'v2.0.0']);
  expect(soaking.waiting).toMatch(/until \d{4}-.* UTC/);
  expect((await box.json('update')).files).toEqual([]);

  box.git('remote', 'set-url', 'origin', `file://${box.directory()}`);
  const { addons, findings } = await box.json('status', 2);
  expect([addons[0].waves[0].targets[0].version, findings.length]).toEqual(['v2.0.0', 1]);
});

test('the gate warns of a wave that gets what no earlier one has run, and of no other', async () => {
  const box = await start(['dev', 'prod'], waves(['overlays/dev', 'overlays/prod']));
  const warned = async (base) =>
    (await box.json(`diff --base ${base}`)).targets
      .filter((target) => rulesOf(target).includes('wave-order'))
      .map(({ path }) => path);
  box.edit('base/kustomization.yaml', 'v1.0.0', 'v1.1.0');
  expect(await warned('HEAD')).toEqual(['overlays/prod']);
  box.git('checkout', '--', '.');
  for (const version of ['1.1.0', '1.2.0']) {
    await box.ok(`pin --version ${version} overlays/dev`);
    expect(await warned('HEAD')).toEqual([]);
    box.commit();
  }
  await box.ok('pin --version 1.1.0 overlays/prod');
  expect(await warned('HEAD')).toEqual([]);
  // Commits that are merged together reach the clusters together.
  expect(await warned('HEAD~2')).toEqual(['overlays/prod']);
});

test("the Renovate preset skips an overlay's own version, and not the base's", async () => {
  const box = await start(['dev', 'prod']);
  await box.ok('pin --version 1.1.0 overlays/dev');
  const { packageRules } = JSON.parse(fs.readFileSync(new URL('../../ci/renovate.json', import.meta.url), 'utf8'));
  const isSkipped = picomatch(packageRules.find(({ enabled }) => enabled === false).matchFileNames);
  const { references } = await box.json('list');
  expect(references.map(({ version, file }) => [version, isSkipped(file)]).sort()).toEqual([
    ['v1.0.0', false],
    ['v1.1.0', true],
  ]);
});

test('helmfile values files go through the waves while they inherit their version', async () => {
  const { box, charts } = await fleetBox();
  box.write({
    'helmfile.yaml.gotmpl': `environments:\n  dev: {values: [all.yaml, dev.yaml]}\n  prod: {values: [all.yaml, prod.yaml]}\n---\nrepositories:\n- {name: r, url: "${charts}"}\nreleases:\n- name: buoy\n  chart: r/buoy\n  version: {{ .Values.buoy }}\n`,
    'all.yaml': 'buoy: 1.0.0\n',
    'dev.yaml': 'site: dev\n',
    'prod.yaml': 'site: prod\n',
    '.addonpinrc': waves(['dev.yaml', 'prod.yaml']),
  });
  box.commit();
  for (const expected of ['1.1.0 1.0.0', '1.1.0 1.1.0']) {
    await box.ok('update --level minor');
    expect((await box.json('diff --base HEAD')).verdict).toBe('clear');
    box.commit();
    expect((await wavesIn(box)).map(({ targets }) => targets[0].version).join(' ')).toBe(expected);
  }
});

async function withSet(version, config = '') {
  const { box, charts } = await fleetBox();
  const elements = ['a', 'b', 'c'].map((site) => `      - {site: ${site}, version: 1.0.0}\n`).join('');
  box.write({
    '.addonpinrc': config,
    'set.yaml': `apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: buoy}\nspec:\n  generators:\n  - list:\n      elements:\n${elements}  template:\n    metadata: {name: 'buoy-{{site}}'}\n    spec:\n      destination: {name: '{{site}}', namespace: sea}\n      source: {repoURL: '${charts}', chart: buoy, targetRevision: '${version}'}\n`,
  });
  box.commit();
  return {
    box,
    versions: () => [...box.read('set.yaml').matchAll(/version: (\S+)\}/g)].map(([, own]) => own).join(' '),
  };
}

test('Applications of an ApplicationSet are pinned and promoted by name', async () => {
  const { box, versions } = await withSet('{{version}}');
  await box.ok('pin --version 1.1.0 buoy-b');
  expect(versions()).toBe('1.0.0 1.1.0 1.0.0');
  await box.ok('promote buoy-b buoy-a');
  expect(versions()).toBe('1.1.0 1.1.0 1.0.0');
  await box.ok('pin --version 1.0.0 buoy-a buoy-b');
  expect(versions()).toBe('1.0.0 1.0.0 1.0.0');
});

test('Applications of an ApplicationSet go through waves that list their names', async () => {
  const { box, versions } = await withSet('{{version}}', waves(['buoy-c', "'*-a'"], ', soak: 1d'));
  for (const expected of ['1.0.0 1.0.0 1.1.0', '1.1.0 1.0.0 1.1.0', '1.1.0 1.1.0 1.1.0']) {
    await box.ok('update --level minor');
    expect((await box.json('diff --base HEAD')).verdict).toBe('clear');
    await commitAt(box, '2021-03-04T00:00:00Z');
    expect(versions()).toBe(expected);
  }
  expect((await box.json('check --offline')).findings).toEqual([]);
  expect((await wavesIn(box)).map(({ targets }) => targets[0].applications)).toEqual([
    ['buoy-c'],
    ['buoy-a'],
    ['buoy-b'],
  ]);
});

test('an Application that shares its version string is refused, with the place for one of its own', async () => {
  const { box } = await withSet('1.0.0', waves(['buoy-a', 'buoy-b']));
  for (const line of ['pin --version 1.1.0 buoy-a', 'update --level minor']) {
    await box.refuses(line, /also move buoy-b, buoy-c[^]*list element/);
  }
});

test('status names a hold, a revert, and the wave that still has the release', async () => {
  const config = waves(['overlays/dev', 'overlays/qa', 'overlays/prod']);
  const box = await start(['dev', 'qa', 'prod'], config);
  const waiting = async () => (await wavesIn(box)).map((wave) => wave.waiting);
  for (const line of ['1.1.0 w1', '1.1.0 w2', '1.0.0 w1']) {
    await box.ok(`pin --version ${line}`);
    box.commit();
  }
  const reverted = 'buoy v1.1.0 goes no further, because overlays/dev has gone back from it.';
  expect(await waiting()).toEqual([reverted, expect.stringContaining('still has v1.1.0'), reverted]);
  await box.ok('rollback --addon buoy --version 1.1.0 --reason Leaks');
  expect(await waiting()).toEqual(['buoy v1.1.0 is held: Leaks.', undefined, undefined]);
  box.write({ '.addonpinrc': `${config}holds:\n- {addon: buoy, reason: Frozen}\n` });
  expect(await waiting()).toEqual(['buoy is held: Frozen.', undefined, undefined]);
});

test('a release that one Application has gone back from reaches no further one', async () => {
  const { box, versions } = await withSet('{{version}}', waves(['buoy-a', 'buoy-b', 'buoy-c']));
  for (const line of ['update --level minor', 'update --level minor', 'pin --version 1.0.0 buoy-a']) {
    await box.ok(line);
    box.commit();
  }
  await box.ok('update --level minor');
  expect(versions()).toBe('1.0.0 1.1.0 1.0.0');
  await box.ok('pin --version 1.1.0 buoy-c');
  await box.ok('rollback --addon buoy --version 1.1.0 --reason Leaks buoy-b');
  expect(versions()).toBe('1.0.0 1.0.0 1.1.0');
});
