import { expect, test } from 'vitest';
import { configMap, fleet, release } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

async function start(more) {
  const box = await sandbox('buoy');
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`, more));
}

async function versions(box) {
  const { references } = await box.json('list');
  return Object.fromEntries(references.flatMap(({ targets, version }) => targets.map((target) => [target, version])));
}

test('outdated gives patch, minor and latest, and skips a release that lacks the file', async () => {
  const box = await start();
  box.publish('buoy', {
    'v1.0.1': release('buoy', 'v1.0.1'),
    'v2.1.0': { 'other.yaml': 'x' },
    'v3.0.0-beta.1': release('buoy', 'v3'),
  });
  const { addons, findings } = await box.json('outdated');
  expect(addons).toMatchObject([
    { addon: 'buoy', path: 'base', current: 'v1.0.0', patch: 'v1.0.1', minor: 'v1.1.0', latest: 'v2.0.0' },
  ]);
  expect(findings).toMatchObject([{ rule: 'passed-over', message: expect.stringContaining('v2.1.0') }]);
  expect((await box.json('outdated --prerelease')).addons[0].latest).toBe('v3.0.0-beta.1');
});

test('update keeps to the range of every target that inherits the version', async () => {
  const box = await start({ '.addonpinrc': "ranges:\n- {addon: buoy, path: 'prod/*', range: '1'}\n" });
  await box.ok('update');
  expect(await versions(box)).toEqual({ base: 'v1.1.0', 'dev/eu': 'v1.1.0', 'prod/eu': 'v1.1.0' });
  await box.ok('update dev/eu');
  expect(await versions(box)).toEqual({ base: 'v1.1.0', 'dev/eu': 'v2.0.0', 'prod/eu': 'v1.1.0' });
  await box.refuses(
    'pin --version 2.0.0 base',
    /prod\/eu would get buoy v2.0.0, outside its range 1[^]*--accept policy/,
  );
});

test('update waits for the minimum release age', async () => {
  const box = await start({ '.addonpinrc': 'minimumReleaseAge: 7d\n' });
  box.publish('buoy', { 'v1.0.1': release('buoy', 'v1.0.1') }, { date: '2020-01-01T00:00:00Z' });
  const [{ findings }] = (await box.json('update')).targets;
  expect((await versions(box)).base).toBe('v1.0.1');
  expect(findings).toContainEqual(
    expect.objectContaining({ message: 'buoy v2.0.0, v1.1.0 is younger than minimumReleaseAge.' }),
  );
});

test('check enforces ranges, with exceptions until they expire', async () => {
  const config = (expires) =>
    `ranges: [{range: '>=2'}]\nexceptions:\n- {rule: policy, path: prod, reason: frozen, expires: ${expires}}\n`;
  const box = await start({ '.addonpinrc': config('2999-01-01') });
  await box.ok('sync');
  expect((await box.json('check --offline', 1)).findings).toMatchObject([
    { rule: 'policy', targets: ['base', 'dev/eu'] },
    { rule: 'excepted', severity: 'note', targets: ['prod/eu'] },
  ]);
  await box.ok('check --offline prod');
  box.write({ '.addonpinrc': config('2020-01-01') });
  expect((await box.exits(1, 'check --offline prod')).stdout).toContain('expired on 2020-01-01');
});

test('a version goes through waves, and list shows the skew', async () => {
  const waves = "waves:\n- {name: first, targets: [dev]}\n- {name: second, targets: ['prod/*']}\n";
  const box = await start({ '.addonpinrc': waves, 'prod/us/kustomization.yaml': 'resources: [../../base]\n' });
  await box.ok('pin --version 2.0.0 first');
  expect(await box.ok('list')).toContain('buoy: first v2.0.0, second v1.0.0');
  await box.refuses('promote second first', /--accept downgrade/);
  await box.ok('promote first prod/us');
  await box.refuses('promote second first', /second runs buoy at several versions/);
  await box.ok('promote first second');
  expect(await versions(box)).toEqual({ base: 'v1.0.0', 'dev/eu': 'v2.0.0', 'prod/eu': 'v2.0.0', 'prod/us': 'v2.0.0' });
  expect((await box.json('list')).skew).toEqual([]);
});

test('promote refuses a URL whose content has changed, and what floats', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 dev/eu');
  box.publish('buoy', { 'v2.0.0': { 'install.yaml': configMap('swapped') } });
  await box.refuses('promote dev/eu prod/eu', /--accept upstream-changed/);
  box.edit('dev/eu/base/kustomization.yaml', 'v2.0.0', 'main');
  await box.refuses('promote dev/eu prod/eu', /floats in dev\/eu/);
});

renderTest('promote carries a vendored git base to another tree, with a cold cache', async () => {
  const box = await sandbox('buoy');
  const app = `resources:\n- ${box.base('buoy', 'v1.0.0')}\n`;
  await box.write({ 'a/kustomization.yaml': app, 'b/kustomization.yaml': app }).ok('pin --version 2.0.0 --vendor a');
  box.publish('buoy', { 'v2.0.0': release('buoy', 'v2.0.0-swapped') });
  await box.ok('promote a b', { env: { XDG_CACHE_HOME: box.directory() } });
  expect(await box.offline(() => box.build('b'))).toBe(await box.build('a'));
});

renderTest('build --set prints what the pin would give', async () => {
  const box = await start();
  const files = box.files();
  const text = await box.ok('build --set buoy=2.0.0 dev/eu');
  expect(box.files()).toEqual(files);
  await box.ok('pin --version 2.0.0 dev/eu');
  expect(text).toBe(await box.build('dev/eu'));
});

test('a template becomes a kustomization, with its image tag and its other versions', async () => {
  const box = await sandbox('buoy', 'sonar');
  const text = (buoy, sonar) =>
    `# needs $TOOL\nresources:\n- ${box.raw('buoy', `v${buoy}`)}\n- ${box.base('sonar', sonar)}\nimages:\n- {name: registry.example/buoy, newTag: v${buoy}}\n`;
  box.write({ 'app/kustomization.yaml.tpl': text('${BUOY}', '$SONAR') });
  await box.refuses('pin --addon buoy --version 2.0.0 app', /tpl:4: SONAR, the version of sonar, has no value/, {
    env: { SONAR: 'some-secret' },
  });
  const [report] = (await box.json('pin --addon buoy --version 2.0.0 app', 0, { env: { SONAR: 'v1.1.0' } })).targets;
  expect(box.read('app/kustomization.yaml')).toBe(text('2.0.0', 'v1.1.0'));
  expect(rulesOf(report)).toContain('template');
});

test('a variable of a template that is not a version is named', async () => {
  const box = await sandbox('buoy');
  box.write({ 'app/kustomization.yaml.tpl': `namespace: \${TEAM}\nresources:\n- ${box.raw('buoy', '${VERSION}')}\n` });
  await box.refuses('pin --version 2.0.0 app', /tpl:1: The variable TEAM is not the version/);
});

test('the references to one addon stay together, and a mix is reported', async () => {
  const box = await start({ '.addonpinrc': "ranges: [{path: prod, range: '1'}]\n" });
  box.edit(
    'dev/eu/kustomization.yaml',
    'commonAnnotations',
    `patches:\n- path: ${box.raw('buoy', 'v1.0.0', 'tuning.yaml')}\ncommonAnnotations`,
  );
  await box.ok('update');
  expect((await box.json('list')).references.map(({ version }) => version)).toEqual(['v1.1.0', 'v1.1.0']);
  const { targets } = await box.json('pin --version 1.0.0 base');
  expect(rulesOf(targets.find(({ path }) => path === 'dev/eu'))).toContain('mixed-versions');
});

test("a template's version is filled in wherever it appears, and an overlay on a template names it", async () => {
  const box = await sandbox('buoy');
  const text = (version) =>
    `resources:\n- ${box.raw('buoy', `v${version}`)}\nimages: [{name: a, newTag: "${version}-slim"}]\ncommonAnnotations: {a: "${version}"}\n`;
  box.write({ 'base/kustomization.yaml.tpl': text('${V}'), 'dev/kustomization.yaml': 'resources: [../base]\n' });
  await box.refuses('pin --version 1.1.0 dev', /pin --version V base/);
  await box.ok('pin --version 1.1.0 base');
  expect(box.read('base/kustomization.yaml')).toBe(text('1.1.0'));
});
