// `rollback` and `status` on other layouts and histories than overlays of one URL.
import { expect } from 'vitest';
import { fleet, manifests } from '../support/addons.js';
import { publishCharts } from '../support/charts.js';
import { documents } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest as test, testWith } from '../support/tools.js';

const ROLLBACK = 'rollback --addon buoy --reason sinks';
const helmTest = testWith('helm', 'kustomize');

async function steps(box, ...lines) {
  for (const line of lines) {
    await box.ok(line);
    box.commit(line);
  }
}

async function start(more, rest = '') {
  const box = await sandbox('buoy', 'sonar');
  const resources = ['buoy', 'sonar'].map((name) => `- ${box.raw(name, 'v1.0.0')}\n`).join('');
  box.write(fleet(`resources:\n${resources}${rest}`, more));
  await steps(box, 'pin .');
  return box;
}

const sources = (box) => ({ ...box.files(), '.addonpinrc': undefined });

test('vendored copies go back byte for byte, with no .addonpinrc before', async () => {
  const box = await start();
  await steps(box, 'pin --vendor base');
  const before = sources(box);
  await steps(box, 'pin --addon buoy --version 1.1.0 base', ROLLBACK, 'check');
  expect(sources(box)).toEqual(before);
  expect(box.read('.addonpinrc')).toMatch(/^holds:\n/);
});

test('a commit goes back to the commit before it, and update leaves it there', async () => {
  const box = await sandbox('buoy');
  const { stdout } = await box.exec('git', ['ls-remote', `${box.forge.url}/harbour/buoy`]);
  const commitOf = (tag) => stdout.match(new RegExp(`\\w+(?=\\trefs/tags/${tag})`, 'g')).at(-1);
  box.write(fleet(`resources:\n- ${box.base('buoy', commitOf('v1.0.0'))}\n`));
  await steps(box, 'sync');
  const before = box.read('base/kustomization.yaml');
  await steps(box, 'update --level minor', ROLLBACK, 'check', 'update --level minor');
  expect(box.read('base/kustomization.yaml')).toBe(before);
});

test('a release that came with a merge goes back, although another addon has moved since', async () => {
  const box = await start({ '.addonpinrc': '\uFEFF# Ours.\r\nmode: keep\r\n' });
  box.git('checkout', '--quiet', '-b', 'upgrade');
  await steps(box, 'pin --addon buoy --version 1.1.0 base', 'pin --addon buoy --version 2.0.0 base');
  box.git('checkout', '--quiet', 'main');
  box.git('merge', '--quiet', '--no-ff', '--no-edit', 'upgrade');
  await steps(box, 'pin --addon sonar --version 1.1.0 base', ROLLBACK);
  expect(box.read('base/kustomization.yaml')).toMatch(/buoy\/raw\/v1\.0\.0.*\n.*sonar\/raw\/v1\.1\.0/);
  expect(box.read('.addonpinrc')).toMatch(/^\uFEFF# Ours\.\r\nmode: keep\r\nholds:\r\n[^]*sinks\r\n$/);
});

const patch = (field, value) =>
  `- target: {kind: Deployment, name: buoy}\n  patch: |\n    - {op: add, path: /spec/${field}, value: ${value}}\n`;

test('a patch that came with the release goes, and one that came later stays', async () => {
  const box = await start({}, `patches:\n${patch('replicas', 2)}namespace: sea\n`);
  const [file, before] = ['base/kustomization.yaml', box.read('base/kustomization.yaml')];
  await box.ok('pin --addon buoy --version 1.1.0 base');
  box.edit(file, 'patches:\n', `patches:\n${patch('minReadySeconds', 9)}`);
  box.commit();
  const later = ['namespace: sea', `${patch('revisionHistoryLimit', 3)}namespace: sea`];
  box.edit(file, ...later);
  box.commit();
  await steps(box, ROLLBACK);
  expect(box.read(file)).toBe(before.replace(...later));
});

test("an overlay's own patch follows its container back", async () => {
  const box = await sandbox();
  const renamed = manifests('buoy', 'v1.1.0').replace('name: app', 'name: server');
  box.publish('buoy', {
    'v1.0.0': { 'install.yaml': manifests('buoy', 'v1.0.0') },
    'v1.1.0': { 'install.yaml': renamed },
  });
  const own = {
    'dev/eu/kustomization.yaml': 'resources:\n- ../../base\npatches:\n- path: own.yaml\n',
    'dev/eu/own.yaml':
      'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: buoy}\nspec: {template: {spec: {containers: [{name: app, workingDir: /deck}]}}}\n',
  };
  box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`, own));
  await steps(box, 'sync', 'pin --version 1.1.0 --fix dev/eu');
  expect(box.read('dev/eu/own.yaml')).toContain('server');
  await steps(box, ROLLBACK);
  expect(box.files()).toMatchObject(own);
});

helmTest('tfvars files go back to their own versions, or to the default', async () => {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'] });
  box.write({
    'infra/main.tf': `variable "buoy" {\n  default = "1.0.0"\n}\nvariable "site" {}\nresource "helm_release" "buoy" {\n  name = "buoy"\n  repository = "${repo}"\n  chart = "buoy"\n  version = var.buoy\n}\n`,
    'infra/dev.tfvars': 'site = "dev"\nbuoy = "1.1.0"\n',
    'infra/prod.tfvars': 'site = "prod"\n',
  });
  await steps(box, 'sync');
  const before = sources(box);
  await steps(box, 'pin --version 2.0.0 infra/dev.tfvars infra/prod.tfvars', ROLLBACK);
  expect(sources(box)).toEqual(before);
  await steps(box, 'pin --version 2.0.0 infra/dev.tfvars infra/prod.tfvars', 'finish', ROLLBACK);
  const { addons } = await box.json('status');
  expect(addons[0].waves[0].targets.map(({ path, version }) => `${path} ${version}`)).toEqual([
    'infra/dev.tfvars 1.1.0',
    'infra/prod.tfvars 1.0.0',
  ]);
});

helmTest('the environments of a helmfile go back to their own versions', async () => {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'] });
  const environments = { dev: { values: ['all.yaml', 'dev.yaml'] }, prod: { values: ['all.yaml', 'prod.yaml'] } };
  box.write({
    'helmfile.yaml.gotmpl': `${documents({ environments }, { repositories: [{ name: 'sea', url }] })}releases:\n- name: buoy\n  chart: sea/buoy\n  version: {{ .Values.buoy }}\n`,
    'all.yaml': 'buoy: 1.0.0\n',
    'dev.yaml': 'site: dev\nbuoy: 1.1.0\n',
    'prod.yaml': 'site: prod\n',
  });
  await steps(box, 'sync');
  const before = sources(box);
  await steps(box, 'pin --version 2.0.0 dev.yaml prod.yaml', ROLLBACK);
  expect(sources(box)).toEqual({ ...before, 'prod.yaml': 'site: prod\nbuoy: 1.0.0\n' });
});

test('a release whose hold has expired is held again by a second rollback', async () => {
  const holds = 'holds:\n- { addon: buoy, version: v1.1.0, reason: Old, expires: 2001-01-01 }\n';
  const box = await start({ '.addonpinrc': holds });
  await steps(box, 'update --addon buoy --level minor', ROLLBACK);
  expect(await box.ok('update --addon buoy --level minor')).toContain('is held: sinks');
});

test('status shows each addon with no waves, for a path, and without its remote', async () => {
  const hydrate = 'hydrate:\n- { name: dev, source: dev/eu, branch: dev }\n';
  const box = await start({ '.addonpinrc': hydrate });
  await steps(box, 'pin --addon buoy --version 1.1.0 dev/eu');
  box.git('remote', 'add', 'origin', `${box.top}/gone.git`);
  const { addons, findings } = await box.json('status dev', 2);
  expect(addons).toMatchObject([
    { addon: 'buoy', waves: [{ targets: [{ path: 'dev/eu', version: 'v1.1.0' }] }] },
    { addon: 'sonar', waves: [{ targets: [{ path: 'dev/eu', version: 'v1.0.0' }] }] },
  ]);
  expect(findings).toHaveLength(1);
  expect((await box.run('status base')).stdout).toMatch(/dev\/eu +v1\.1\.0[^]*What is synced is not known/);
});
