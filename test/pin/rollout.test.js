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

test('next-minor goes on to the first minor version of the next major', async () => {
  const box = await start('');
  const later = ['v2.0.0', 'v2.0.1', 'v2.1.0'];
  box.publish('buoy', Object.fromEntries(later.map((tag) => [tag, { 'install.yaml': manifests('buoy', tag) }])));
  expect(await walk(box, ' --level next-minor', 'base')).toEqual(['v1.1.1', 'v1.2.0', 'v2.0.1', 'v2.1.0']);
});

test('a wave that cannot follow says so, with a remedy that lets it', async () => {
  const box = await start(waves('dev', 'prod'));
  const follow = async (flags) => {
    const [, command] = /`addonpin ((?:update|promote) [^`]*)`/.exec(await box.ok(`update${flags}`));
    await box.ok(command.replace('TARGET', 'prod'));
    return versions(box, 'prod');
  };
  await box.ok('pin --version 1.2.0 dev');
  expect(await box.ok('update --level next-minor')).toContain('waits until every wave has the same one');
  expect(await follow(' --level next-minor')).toBe('v1.1.1');
  box.edit('prod/base/kustomization.yaml', 'v1.1.1', 'main');
  expect(await follow('')).toBe('v1.2.0');
});

test('a mistyped wave does not make the next one the canary', async () => {
  const box = await start(waves('dve', 'prod'));
  await box.refuses('update', 'The wave w-dve matches no target');
});

test('waves that only list their deployers do not all get a release at once', async () => {
  const deployer = (path) =>
    `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\nspec:\n  path: ./${path}\n  sourceRef: {kind: GitRepository, name: flux-system}\n`;
  const config = (more) =>
    `waves:\n${['dev', 'prod'].map((one) => `- { name: w-${one}, targets: [clusters/${one}${more ? `, ${one}` : ''}] }\n`).join('')}`;
  const box = await start(config(false), {
    'clusters/dev/apps.yaml': deployer('dev'),
    'clusters/prod/apps.yaml': deployer('prod'),
  });
  await box.refuses('update', 'The waves w-dev, w-prod would get buoy at once');
  box.write({ '.addonpinrc': config(true) });
  expect(await walk(box, '', 'dev', 'prod')).toEqual(['v1.2.0 v1.0.0', 'v1.2.0 v1.2.0', 'v1.2.0 v1.2.0']);
});

test('finish on a region gives it the version of its own clusters, and leaves the base', async () => {
  const cluster = 'resources:\n- ../dev\n';
  const box = await start('', { 'one/kustomization.yaml': cluster, 'two/kustomization.yaml': cluster });
  await box.ok('pin --version 1.1.0 one');
  await box.refuses('finish dev', 'two at v1.0.0');
  await box.ok('promote one two');
  expect((await box.json('finish dev')).unchanged).toEqual(['one', 'two']);
  expect(await versions(box, 'base', 'prod', 'dev', 'one')).toBe('v1.0.0 v1.0.0 v1.1.0 v1.1.0');
  expect(box.files('one')).toEqual({ 'one/kustomization.yaml': cluster });
});

test('the environments of a helmfile go through the waves', async () => {
  const { box, charts } = await fleetBox();
  box.write({
    'helmfile.yaml.gotmpl': `environments:\n  dev: {values: [dev.yaml]}\n  prod: {values: [prod.yaml]}\n  lab: {values: [lab.yaml]}\n---\nrepositories:\n- {name: r, url: "${charts}"}\nreleases:\n- name: buoy\n  chart: r/buoy\n  version: {{ .Values.buoy }}\n`,
    ...Object.fromEntries(['dev', 'prod', 'lab'].map((name) => [`${name}.yaml`, 'buoy: 1.0.0\n'])),
    '.addonpinrc': waves('dev.yaml', 'prod.yaml'),
  });
  expect(await walk(box, ' --level minor', 'dev.yaml', 'prod.yaml', 'lab.yaml')).toEqual([
    '1.1.0 1.0.0 1.0.0',
    '1.1.0 1.1.0 1.0.0',
    '1.1.0 1.1.0 1.1.0',
  ]);
});

const releaseWith = (charts, variable, version) =>
  `variable "name" {}\nvariable "buoy" {\n${variable}}\nresource "helm_release" "buoy" {\n  name = var.name\n  repository = "${charts}"\n  chart = "buoy"\n  version = ${version}\n}\n`;

test('a key of an object in a tfvars file is removed again, in any layout', async () => {
  const { box, charts } = await fleetBox();
  const files = {
    'tf/dev.tfvars': 'name = "dev"\n',
    'tf/lines.tfvars': 'name = "lines"\r\nbuoy = {\r\n  wait = true # slow\r\n}\r\n',
    'tf/inline.tfvars': 'buoy = { wait = true }\nname = "inline"\n',
    'tf/plain.tfvars.json': '{\n  "name": "plain"\n}\n',
  };
  const main = releaseWith(charts, '  default = {}\n', 'try(var.buoy.chart_version, "1.0.0")');
  box.write({ ...files, 'tf/main.tf': main, '.addonpinrc': waves('tf/dev.tfvars') });
  box.write({ 'tf/last.tfvars.json': '{\n  "name": "last",\n  "buoy": {"wait": true, "chart_version": "1.0.0"}\n}\n' });
  await box.ok('unpin tf/last.tfvars.json');
  expect(box.read('tf/last.tfvars.json')).toBe('{\n  "name": "last",\n  "buoy": {"wait": true}\n}\n');
  box.remove('tf/last.tfvars.json');
  expect((await walk(box, ' --level minor', 'tf')).at(-1)).toBe('1.1.0');
  expect(box.files('tf')).toEqual({ ...files, 'tf/main.tf': main.replace('1.0.0', '1.1.0') });
});

for (const [name, variable, version, setting] of [
  ['has no default', '', 'var.buoy', 'buoy = "1.0.0"'],
  ['is a map', '  default = { chart = "1.0.0", size = 1 }\n', 'var.buoy.chart', 'buoy = { chart = "1.0.0", size = 2 }'],
]) {
  test(`a rollout ends in the tfvars files where the variable ${name}`, async () => {
    const { box, charts } = await fleetBox();
    box.write({
      'tf/main.tf': releaseWith(charts, variable, version),
      'tf/dev.tfvars': `name = "dev"\n${setting}\n`,
      'tf/prod.tfvars': `name = "prod"\n${setting}\n`,
      '.addonpinrc': waves('tf/dev.tfvars', 'tf/prod.tfvars'),
    });
    const steps = await walk(box, ' --level minor', 'tf/dev.tfvars', 'tf/prod.tfvars');
    expect(steps.slice(0, 2)).toEqual(['1.1.0 1.0.0', '1.1.0 1.1.0']);
    expect(box.read('tf/prod.tfvars')).toBe(`name = "prod"\n${setting.replace('1.0.0', '1.1.0')}\n`);
    expect(await box.ok('list')).not.toContain('addonpin finish');
  });
}

test('a directory that holds several waves follows them too, and nothing outside it moves', async () => {
  const overlay = 'resources:\n- ../../base\n';
  const box = await start(waves('eu/dev', 'eu/prod'), {
    'eu/dev/kustomization.yaml': overlay,
    'eu/prod/kustomization.yaml': overlay,
  });
  expect(await walk(box, ' eu', 'eu/dev', 'eu/prod', 'prod')).toEqual(['v1.2.0 v1.0.0 v1.0.0', 'v1.2.0 v1.2.0 v1.0.0']);
});
