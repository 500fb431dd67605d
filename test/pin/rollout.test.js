import { expect } from 'vitest';
import { documents, fleetBox, helmRelease, helmRepository } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';
import { manifests } from '../support/addons.js';

const test = testWith('kustomize', 'helm');
const VERSIONS = ['v1.0.0', 'v1.1.0', 'v1.1.1', 'v1.2.0'];
const waves = (...names) =>
  `waves:\n${names.map((one) => `- { name: w-${one.split(' ')[0]}, targets: [${one.replace(/( .*)?$/, (soak) => `]${soak && `, soak:${soak}`}`)} }\n`).join('')}`;

async function start(config, more = {}) {
  const box = await sandbox();
  box.publish('buoy', Object.fromEntries(VERSIONS.map((tag) => [tag, { 'install.yaml': manifests('buoy', tag) }])));
  box.write({
    'base/kustomization.yaml': `namespace: sea\nresources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    'dev/kustomization.yaml': 'resources:\n- ../base\n',
    'prod/kustomization.yaml': 'resources:\n- ../base\n',
    '.addonpinrc': config,
    ...more,
  });
  await box.ok('pin .');
  box.commit();
  return box;
}

async function versions(box, ...targets) {
  const { references } = await box.json('list');
  return targets.map((target) => references.find((one) => one.targets.includes(target)).version).join(' ');
}

/** The versions of the targets after each update, until one changes nothing. */
async function walk(box, flags, ...targets) {
  const steps = [];
  while ((await box.json(`update${flags}`)).files.length > 0) {
    box.commit();
    steps.push(await versions(box, ...targets));
  }
  return steps;
}

async function commitDaysAgo(box, days) {
  box.git('add', '--all');
  const date = new Date(Date.now() - days * 86_400_000).toISOString();
  await box.exec('git', ['commit', '--quiet', '--message', 'A step'], { env: { GIT_COMMITTER_DATE: date } });
}

test('a target in no wave goes last, and the rollout ends with the overlays as they began', async () => {
  const box = await start(waves('dev'));
  expect(await walk(box, '', 'base', 'dev', 'prod')).toEqual([
    'v1.0.0 v1.2.0 v1.0.0',
    'v1.0.0 v1.2.0 v1.2.0',
    'v1.2.0 v1.2.0 v1.2.0',
  ]);
  expect(box.git('diff', '--name-only', 'HEAD~3', '--', 'dev', 'prod')).toBe('');
  await box.ok('check');
});

test('next-minor lets no wave skip a minor version', async () => {
  const box = await start(waves('dev', 'prod'));
  expect(await walk(box, ' --level next-minor', 'dev', 'prod')).toEqual([
    'v1.1.1 v1.0.0',
    'v1.1.1 v1.1.1',
    'v1.2.0 v1.1.1',
    'v1.2.0 v1.2.0',
    'v1.2.0 v1.2.0',
  ]);
});

test('an overlay of an earlier wave keeps its version until its own turn', async () => {
  const box = await start(waves('dev', 'prod'), { 'prod/kustomization.yaml': 'resources:\n- ../dev\n' });
  expect(await walk(box, '', 'dev', 'prod')).toEqual(['v1.2.0 v1.0.0', 'v1.2.0 v1.2.0', 'v1.2.0 v1.2.0']);
});

test('a soak counts from the commit of the version, and never in a shallow clone', async () => {
  const box = await start(waves('dev 2d', 'prod'));
  await box.ok('update');
  expect(await box.ok('update')).toContain('until 2d after that is committed');
  await commitDaysAgo(box, 1);
  const tomorrow = new Date(Date.now() + 86_400_000).toISOString().slice(0, 8);
  expect(await box.ok('update')).toContain(`the wave w-prod waits until ${tomorrow}`);
  box.git('reset', '--soft', 'HEAD~1');
  await commitDaysAgo(box, 3);
  box.write({ 'dev/kustomization.yaml': `${box.read('dev/kustomization.yaml')}# A later edit.\n` });
  box.commit();
  expect((await box.json('update --dry-run')).targets.map(({ path }) => path)).toEqual(['prod']);
  box.write({ '.git/shallow': `${box.git('rev-parse', 'HEAD~1')}\n` });
  expect(await box.ok('update')).toContain('shallow');
  expect(await versions(box, 'prod')).toBe('v1.0.0');
});

test('a range holds a later wave back, and check warns where a later wave is ahead', async () => {
  const box = await start(`${waves('dev', 'prod')}ranges: [{ path: prod, range: ~1.0 }]\n`);
  expect(await walk(box, '', 'dev', 'prod')).toEqual(['v1.2.0 v1.0.0']);
  box.write({ '.addonpinrc': waves('prod', 'dev') });
  expect((await box.json('check')).findings).toMatchObject([{ rule: 'wave-order', severity: 'warning' }]);
});

test('finish names who lags, is pointed to when nobody does, and proves the overlays', async () => {
  const box = await start('');
  await box.refuses('finish', 'no rollout to finish');
  await box.ok('pin --version 1.1.0 --vendor dev');
  await box.refuses('finish base', 'prod at v1.0.0');
  for (const command of ['promote dev prod', 'list']) expect(await box.ok(command)).toContain('addonpin finish');
  await box.refuses('unpin dev', 'addonpin finish');
  expect((await box.json('finish base')).unchanged).toEqual(['dev', 'prod']);
  expect((await box.json('list')).references).toMatchObject([
    { file: 'base/kustomization.yaml', version: 'v1.1.0', vendored: true },
  ]);
  await box.ok('check');
});

test("a HelmRelease of a base goes through the waves by each overlay's patch", async () => {
  const { box, charts } = await fleetBox();
  const overlay = 'resources:\n- ../base\n';
  box.write({
    'base/kustomization.yaml': 'resources: [buoy.yaml]\n',
    'base/buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')),
    'dev/kustomization.yaml': overlay,
    'prod/kustomization.yaml': overlay,
    '.addonpinrc': waves('dev', 'prod'),
  });
  const reported = async () => (await box.json('update --level minor')).targets.map(({ path }) => path);
  expect([await reported(), await reported(), await reported()]).toEqual([['dev'], ['prod'], []]);
  expect([box.read('dev/kustomization.yaml'), box.read('prod/kustomization.yaml')]).toEqual([overlay, overlay]);
  expect(box.read('base/buoy.yaml')).toContain('1.1.0');
});

test('a variable goes through the tfvars files, and ends as the default', async () => {
  const { box, charts } = await fleetBox();
  box.write({
    'tf/main.tf': `variable "buoy" {\n  default = "1.0.0"\n}\nvariable "name" {}\nresource "helm_release" "buoy" {\n  name = var.name\n  repository = "${charts}"\n  chart = "buoy"\n  version = var.buoy\n}\n`,
    'tf/dev.tfvars': 'name = "dev"\n',
    'tf/prod.tfvars': 'name = "prod"\n',
    '.addonpinrc': waves('tf/dev.tfvars', 'tf/prod.tfvars'),
  });
  expect(await walk(box, ' --level minor', 'tf', 'tf/dev.tfvars', 'tf/prod.tfvars')).toEqual([
    '1.0.0 1.1.0 1.0.0',
    '1.0.0 1.1.0 1.1.0',
    '1.1.0 1.1.0 1.1.0',
  ]);
  expect(box.read('tf/dev.tfvars')).toBe('name = "dev"\n');
});
