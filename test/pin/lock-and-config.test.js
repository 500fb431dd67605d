import fs from 'node:fs';
import { expect, test } from 'vitest';
import { configMap, fleet } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';

async function start(more) {
  const box = await sandbox('buoy');
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`, more));
}

test('a lock of a newer format is refused by every command', async () => {
  const box = await start({ 'addonpin.lock': 'format: 2\nsomething: new\n' });
  for (const line of ['list', 'check --offline', 'sync', 'pin base']) {
    await box.refuses(line, /format 2[^]*Upgrade addonpin/);
  }
});

test('a lock cannot name a file outside a vendored directory', async () => {
  const box = await start();
  await box.ok('pin --vendor base');
  box.edit('addonpin.lock', '  kustomization.yaml:', '  ../../../kustomization.yaml:');
  await box.refuses('pin --no-vendor --accept vendor-modified base', /Not a valid lock/);
});

test('sync resolves a merge conflict in the lock', async () => {
  const box = await start();
  await box.ok('pin --version 1.0.0 dev/eu prod/eu');
  box.commit();
  box.git('checkout', '--quiet', '-b', 'other');
  await box.ok('pin --version 2.0.0 dev/eu');
  box.commit();
  box.git('checkout', '--quiet', 'main');
  await box.ok('pin --version 1.1.0 prod/eu');
  box.commit();
  expect(() => box.git('merge', 'other')).toThrow();
  await box.refuses('check --offline', /addonpin.lock:\d+: It holds a merge conflict[^]*addonpin sync/);
  await box.offline(() => box.ok('sync'));
  expect(box.read('addonpin.lock').match(/v\d\.\d\.\d/g)).toEqual(['v1.0.0', 'v1.1.0', 'v2.0.0']);
  await box.ok('check');
});

test('new content under a locked version is refused by pin too', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 dev/eu');
  box.publish('buoy', { 'v2.0.0': { 'install.yaml': configMap('swapped') } });
  await box.refuses('pin --version 2.0.0 prod/eu', /changed upstream[^]*--accept upstream-changed/);
});

test('check names the targets that a finding affects, and the command that fixes it', async () => {
  const box = await start();
  box.edit('base/kustomization.yaml', 'v1.0.0', 'main');
  const [finding] = (await box.offline(() => box.json('check --offline', 1))).findings;
  expect(finding).toMatchObject({
    rule: 'floating',
    file: 'base/kustomization.yaml',
    line: 2,
    targets: ['base', 'dev/eu', 'prod/eu'],
  });
  await box.ok(/`addonpin (.*)`/.exec(finding.remedy)[1]);
  await box.ok('check');
});

test('a file that does not parse hides no other result, and the lock keeps the entries that it may use', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor dev/eu prod/eu');
  box.write({ 'prod/eu/base/kustomization.yaml': 'resources: [oops\n' });
  box.edit('base/kustomization.yaml', 'v1.0.0', 'v1.1.0');
  expect(rulesOf(await box.json('check --offline', 2))).toEqual(['unlocked', 'unreadable']);
  expect((await box.json('list', 2)).references).toHaveLength(2);
  await box.ok('pin --no-vendor dev/eu');
  expect(box.names('base/vendor')).toContain('base/vendor/buoy/v2.0.0/install.yaml');
});

test('an address that kustomize cannot load is listed with the reason', async () => {
  const box = await start({ 'odd/kustomization.yaml': 'resources:\n- oci://registry.example/buoy:1.0.0\n' });
  expect((await box.json('list odd')).references).toMatchObject([
    { addon: 'buoy', reason: expect.stringMatching('cannot load') },
  ]);
  expect(rulesOf(await box.json('check odd'))).toEqual(['unmanaged']);
});

test.for([
  ['a misspelt key', 'mode: vendor\nrnages: []\n', /\.addonpinrc:2: Unknown key rnages.\s+Did you mean ranges\?/],
  [
    'a misspelt inner key',
    'ranges:\n- addon: buoy\n  rang: "1"\n',
    /:3: Unknown key ranges\[0\].rang.\s+Did you mean range\?/,
  ],
  ['another key case', 'Mode: vendor\n', /Did you mean mode\?/],
  ['a missing key', 'exceptions:\n- {rule: floating, expires: 2030-01-01}\n', /exceptions\[0\].reason is missing/],
  ['a bad value', 'ranges: [{range: soon}]\n', /must be a version range/],
  ['an import', '$import: ./code.cjs\n', /Unknown key \$import/],
  ['a repeated key', 'mode: keep\nmode: vendor\n', /:2: Not valid YAML: duplicated/],
])('%s in .addonpinrc is named', async ([, text, message]) => {
  const box = await start({ '.addonpinrc': text, 'code.cjs': "require('fs').writeFileSync('ran', '')" });
  await box.refuses('list', message);
});

test("cosmiconfig's own config is not run", async () => {
  const code = "require('fs').writeFileSync('ran', ''); module.exports = {};";
  const box = await start({
    '.config/config.cjs': code,
    '.config/config.yaml': 'cosmiconfig: {searchPlaces: [x.cjs]}',
    'x.cjs': code,
    '.addonpinrc': '',
  });
  await box.ok('list');
  expect(box.names('ran')).toEqual([]);
});

test('the directory of .addonpinrc is the project root, and the example is valid', async () => {
  const box = await sandbox('buoy');
  const example = fs.readFileSync(`${import.meta.dirname}/../../.addonpinrc.example`, 'utf8');
  box.write({
    'k8s/.addonpinrc': example,
    'k8s/app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
  });
  expect((await box.json('pin .', 0, { cwd: 'k8s/app' })).targets[0].path).toBe('app');
  expect(box.names()).toContain('k8s/addonpin.lock');
});

test('a project further down keeps its own policy and lock', async () => {
  const box = await sandbox('buoy');
  box.write({
    'k8s/.addonpinrc': 'ranges: [{range: "1"}, {addon: bouy, range: "1"}]\n',
    'k8s/app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
  });
  await box.refuses('pin --version 2.0.0 k8s/app', /--accept policy/);
  await box.ok('pin --version 1.1.0 k8s/app');
  expect(box.names().filter((name) => name.endsWith('.lock'))).toEqual(['k8s/addonpin.lock']);
  expect((await box.json('check k8s')).findings).toMatchObject([
    { rule: 'unused-policy', message: expect.stringContaining('bouy') },
  ]);
  expect((await box.json('update k8s')).findings).toMatchObject([{ rule: 'passed-over' }]);
  for (const line of ['check', 'sync', 'pin .']) await box.refuses(line, 'k8s is a project of its own');
});

test('sides of a merge that disagree on content need --accept, whichever is ours', async () => {
  const box = await start();
  await box.ok('sync');
  const lock = box.read('addonpin.lock');
  const [line] = lock.match(/^ +content: .*\n/m);
  const other = line.replace(/\w{64}/, '0'.repeat(64));
  for (const [ours, theirs] of [
    [line, other],
    [other, line],
  ]) {
    box.write({ 'addonpin.lock': lock.replace(line, `<<<<<<< HEAD\n${ours}=======\n${theirs}>>>>>>> other\n`) });
    await box.refuses('sync', /--accept upstream-changed/);
  }
  await box.ok('sync --accept upstream-changed');
  expect(box.read('addonpin.lock')).toBe(lock);
});

test('a sparse checkout keeps the entries of what it lacks', async () => {
  const box = await start();
  box.write({ 'other/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v2.0.0')}\n` });
  await box.ok('sync');
  box.commit();
  box.git('sparse-checkout', 'set', 'base');
  await box.ok('sync');
  expect(box.read('addonpin.lock')).toMatch('v2.0.0');
});

test.for([
  ['mode: keep\n---\nranges: [{range: "1"}]\n', /more than one YAML document/],
  ['exceptions: [{rule: floating, reason: a, expires: 2099-02-31}]\n', /expires must be a date/],
])('the config %j is refused', async ([text, message]) => {
  await (await start({ '.addonpinrc': text })).refuses('check --offline', message);
});
