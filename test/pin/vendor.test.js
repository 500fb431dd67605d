import fs from 'node:fs';
import { expect, test } from 'vitest';
import { applicationWith, publishCharts } from '../support/charts.js';
import { configMap, fleet, manifests } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const VENDORED = 'base/vendor/buoy/v2.0.0/install.yaml';

async function start(more) {
  const box = await sandbox('buoy');
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`, more));
}

test('overlays share one copy, which is removed when the last of them stops using it', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor dev/eu prod/eu');
  expect(box.read(VENDORED)).toBe(manifests('buoy', 'v2.0.0'));
  await box.ok('pin --no-vendor dev/eu');
  expect(box.names('base/vendor')).toContain(VENDORED);
  await box.ok('pin --no-vendor prod/eu');
  expect(box.names('base/vendor')).toEqual([]);
  expect(box.read('addonpin.lock')).not.toContain('vendored');
});

renderTest('two files of one name get a directory each', async () => {
  const box = await sandbox();
  box.publish('buoy', { 'v1.0.0': { 'a/install.yaml': configMap('a'), 'b/install.yaml': configMap('b') } });
  const files = {
    'app/kustomization.yaml': `resources:\n${['a', 'b'].map((dir) => `- ${box.raw('buoy', 'v1.0.0', `${dir}/install.yaml`)}\n`).join('')}`,
  };
  await box.write(files).ok('pin --vendor app');
  await box.offline(() => box.build('app'));
  await box.expectRender('app', files);
  await box.ok('pin --no-vendor app');
  expect(box.read('app/kustomization.yaml')).toBe(files['app/kustomization.yaml']);
});

test('a .gitignore that hides vendor/ is refused, with the lines that fix it', async () => {
  const box = await start({ '.gitignore': 'vendor/\ninstall.yaml\n' });
  await box.refuses('pin --version 2.0.0 --vendor base', 'Add "!/base/vendor/" and "!/base/vendor/**" to .gitignore');
  box.write({ '.gitignore': 'vendor/\ninstall.yaml\n!/base/vendor/\n!/base/vendor/**\n' });
  await box.ok('pin --version 2.0.0 --vendor base');
});

test('a clone that converts line ends still passes the check', async () => {
  const box = await start({ '.gitattributes': '* text=auto eol=crlf\n' });
  await box.ok('pin --version 2.0.0 --vendor dev/eu');
  await box.ok('sync');
  box.commit();
  const cwd = box.directory();
  box.git('clone', '--quiet', '.', cwd);
  await box.ok('check --offline', { cwd });
  expect((await box.json('sync', 0, { cwd })).files).toEqual([]);
});

test('list knows a vendored copy without the lock, and sync writes the same lock again', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor base');
  const before = box.files();
  box.remove('addonpin.lock');
  expect((await box.json('list')).references).toMatchObject([
    { addon: 'buoy', version: 'v2.0.0', vendored: true, url: box.raw('buoy', 'v2.0.0') },
  ]);
  await box.ok('sync');
  expect(box.files()).toEqual(before);
});

test('sync restores a deleted directory, and follows a new version in its path', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor base');
  const before = box.files();
  box.remove('base/vendor');
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['vendor-missing']);
  await box.ok('sync');
  expect(box.files()).toEqual(before);
  box.edit('base/kustomization.yaml', 'v2.0.0', 'v1.1.0');
  await box.ok('sync');
  expect(box.names('base/vendor').filter((name) => name.endsWith('install.yaml'))).toEqual([
    'base/vendor/buoy/v1.1.0/install.yaml',
  ]);
});

test('an edit is discarded only on request, and a file put beside it never is', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor base');
  box.write({ [VENDORED]: configMap('mine'), 'base/vendor/buoy/v2.0.0/NOTES': 'kept' });
  await box.refuses('pin --no-vendor base', /install.yaml would be lost[^]*--accept vendor-modified/);
  box.remove('addonpin.lock');
  await box.refuses('sync', /install.yaml would be lost/);
  await box.ok('sync --accept vendor-modified');
  await box.ok('pin --no-vendor base');
  expect(box.names('base/vendor')).toEqual(['base/vendor/buoy/v2.0.0/NOTES']);
});

test('a missing file is not restored from an upstream that has changed', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor base');
  box.publish('buoy', { 'v2.0.0': { 'install.yaml': configMap('swapped') } });
  box.remove(VENDORED);
  const cold = { env: { XDG_CACHE_HOME: box.directory() } };
  await box.refuses('sync', /upstream-changed/, cold);
  await box.ok('sync --accept upstream-changed', cold);
  expect(box.read(VENDORED)).toBe(configMap('swapped'));
});

test('mode: vendor in .addonpinrc vendors unless told otherwise', async () => {
  const box = await start({ '.addonpinrc': 'mode: vendor\n' });
  await box.ok('pin --version 2.0.0 base');
  expect(box.names('base/vendor')).toContain(VENDORED);
  await box.ok('pin --version 2.0.0 --no-vendor base');
  expect(box.names('base/vendor')).toEqual([]);
});

test('two branches that give one name to different files do not get them mixed up', async () => {
  const box = await sandbox('buoy');
  const app = (file) => `resources:\n- ${box.raw('buoy', 'v1.0.0', file)}\n`;
  box.write({ 'a/kustomization.yaml': app('install.yaml'), 'b/kustomization.yaml': app('tuning.yaml') });
  await box.ok('pin --vendor a');
  box.remove('addonpin.lock');
  await box.ok('pin --vendor b');
  await box.ok('sync');
  await box.ok('pin --version 2.0.0 a');
  expect(box.names('b/vendor')).toContain('b/vendor/buoy/v1.0.0/tuning.yaml');
  await box.ok('check');
});

const deploying = (source) => (box) =>
  box.write({
    'app.yaml': applicationWith(`  source: {repoURL: 'https://forge.example/harbour/fleet.git', ${source}}\n`),
  });

test.for([
  ['an Application', deploying('path: base/vendor/buoy/v2.0.0'), 'app.yaml'],
  ['a directory above it', deploying('path: base/vendor, directory: {recurse: true}'), 'app.yaml'],
  ['a link', (box) => fs.symlinkSync('base/vendor/buoy/v2.0.0', `${box.root}/link`), 'link'],
])('a copy that is deployed through %s stays until that is gone', async ([, use, file]) => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor base');
  use(box);
  await box.ok('pin --version 1.1.0 base');
  await box.ok('sync');
  expect(box.names('base/vendor')).toContain(VENDORED);
  fs.unlinkSync(`${box.root}/${file}`);
  await box.ok('sync');
  expect(box.names('base/vendor')).not.toContain(VENDORED);
});

test('sync restores a copy that one branch removed while another began to list it', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --vendor base');
  box.commit();
  box.git('checkout', '--quiet', '-b', 'side');
  box.write({ 'new/kustomization.yaml': 'resources: [../base/vendor/buoy/v2.0.0]\n' }).commit();
  box.git('checkout', '--quiet', 'main');
  await box.ok('pin --version 1.1.0 --no-vendor base');
  box.commit();
  box.git('merge', '--quiet', '--no-edit', 'side');
  expect(box.names('base/vendor')).toEqual([]);
  await box.ok('sync');
  expect(box.read(VENDORED)).toBe(manifests('buoy', 'v2.0.0'));
  await box.ok('check --offline');
});

testWith('helm', 'kustomize')(
  'sync vendors the version that a bot gave a vendored chart, but not after --no-vendor',
  async () => {
    const box = await sandbox();
    const repo = publishCharts(box, { kelp: ['1.0.0', '2.0.0'] });
    box.write({
      'app/kustomization.yaml': `helmCharts:\n- {name: kelp, version: 1.0.0, releaseName: kelp, repo: '${repo}'}\n`,
    });
    const copies = () => box.names('app/charts').filter((name) => name.endsWith('Chart.yaml'));
    await box.ok('pin --vendor app');
    box.edit('app/kustomization.yaml', '1.0.0', '2.0.0');
    await box.ok('sync');
    expect(copies()).toEqual(['app/charts/kelp-2.0.0/kelp/Chart.yaml']);
    await box.ok('pin --no-vendor app');
    await box.ok('sync');
    expect(copies()).toEqual([]);
  },
);
