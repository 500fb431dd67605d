import semver from 'semver';
import { expect, test } from 'vitest';
import { KUSTOMIZATION_FIELDS } from '../../src/engines/kustomize/read/unknown-fields.ts';
import { applicationWith, CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { kustomizeVersion, RENDERER, renderTest } from '../support/tools.js';

async function withUpstreams() {
  const box = await sandbox('buoy');
  box.git('remote', 'add', 'origin', 'git@forge.example:harbour/fleet.git');
  const [url, repo] = [`${box.forge.url}/harbour/buoy.git`, publishCharts(box, { kelp: CHART_VERSIONS })];
  const app = (ref) =>
    applicationWith(`  source:\n    repoURL: ${url}\n    path: deploy\n    targetRevision: ${ref}\n`);
  const release = (more = '') =>
    `resource "helm_release" "kelp" {\n  name = "kelp"\n  repository = "${repo}"\n  chart = "kelp"\n${more}}\n`;
  return { box, url, app, release };
}

const findingsOf = ({ targets }) => targets.flatMap(({ findings }) => findings);

test('pin . leaves an Application and a Flux source that track a branch, until they are named', async () => {
  const { box, url, app } = await withUpstreams();
  const files = {
    'app.yaml': app('HEAD'),
    'source.yaml': `apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: { name: buoy }\nspec:\n  url: ${url}\n  ref:\n    branch: main\n`,
  };
  const left = findingsOf(await box.write(files).json('pin .'));
  expect(left).toMatchObject(Object.keys(files).map((file) => ({ rule: 'floating', severity: 'warning', file })));
  expect(box.files()).toMatchObject(files);
  await box.ok('pin --addon buoy --accept unproven .');
  await box.ok('check --offline');
});

test('pin . freezes a range, and warns that automatic upgrades end', async () => {
  const { box, app } = await withUpstreams();
  const findings = findingsOf(await box.write({ 'app.yaml': app('"1.*"') }).json('pin .'));
  expect(findings).toMatchObject([{ rule: 'pinned', severity: 'warning' }]);
  expect(box.read('app.yaml')).toBe(app('"v1.1.0"'));
});

test('a helm_release with no version needs a typed one', async () => {
  const { box, release } = await withUpstreams();
  box.write({ 'infra/main.tf': release() });
  for (const line of ['pin .', 'pin --addon kelp infra', 'update']) {
    expect(findingsOf(await box.json(line))).toMatchObject([{ remedy: expect.stringContaining('--version') }]);
  }
  expect(box.read('infra/main.tf')).toBe(release());
  expect((await box.json('check --offline', 1)).findings[0].remedy).toMatch('--version');
});

test('an exception by glob and with no expiry keeps references floating, and an expired one does not', async () => {
  const { box, app } = await withUpstreams();
  const files = {
    'app.yaml': app('"~1.0.0"'),
    'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'main')}\n`,
  };
  const config = (more) => `exceptions:\n- { rule: floating, addon: "harbour/*", reason: Ours.${more} }\n`;
  box.write({ ...files, '.addonpinrc': config('') });
  for (const line of ['pin .', 'update']) {
    expect(rulesOf({ findings: findingsOf(await box.json(line)) })).toEqual(['excepted']);
  }
  expect(box.files()).toMatchObject(files);
  expect((await box.json('check --offline')).findings[0].remedy).toBe('Allowed: Ours.');
  await box.write({ '.addonpinrc': config(', expires: 2001-01-01') }).ok('pin .');
  expect(box.read('app.yaml')).toBe(app('"v1.0.0"'));
});

test('unrelated files stop no command, and an unreadable one still fails the gate', async () => {
  const { box, app, release } = await withUpstreams();
  const module = `variable "region" {}\n${release('  version = "1.0.0"\n')}`;
  const template = `{% if wanted %}\n${app('{{ revision }}')}{% endif %}\n`;
  box.write({ 'one/main.tf': module, 'two/main.tf': module }).commit();
  box.write({
    'vars/empty.tfvars': '# Nothing yet.\n',
    'vars/invalid.tfvars': '{{ settings\n',
    'vars/network.tfvars': 'region = "north"\n',
    'network/main.tf': 'variable "cidr" {\n',
    'roles/app.yaml': template,
    'skeleton/main.tf': `{% if wanted %}\n${release()}{% endif %}\n`,
  });
  for (const line of ['list', 'pin .', 'sync']) await box.ok(line);
  expect((await box.run('pin .')).stdout).toMatch('ignore');
  expect((await box.json('check --offline')).findings).toMatchObject(
    ['roles/app.yaml', 'skeleton/main.tf', 'vars/network.tfvars'].map((file) => ({
      file,
      severity: 'warning',
      remedy: expect.stringContaining('ignore'),
    })),
  );
  await box.refuses('pin roles/app.yaml', 'roles/app.yaml');
  const { targets } = await box.json('diff --base HEAD --fail-on error', 1);
  const failed = targets.filter(({ findings }) => findings.some(({ severity }) => severity === 'error'));
  expect(failed.map(({ path }) => path).sort()).toEqual(['roles/app.yaml', 'skeleton', 'vars/network.tfvars']);
  await box.write({ 'roles/kustomization.yaml': 'resources: [app.yaml]\n' }).refuses('pin .', 'ignore');
});

renderTest('check and kustomize refuse the same field names', async ({ skip }) => {
  // `check` accepts the fields of kustomize 5.8, such as helmCharts.devel, which an older release refuses.
  skip(semver.lt(kustomizeVersion(), '5.8.0'), 'needs kustomize 5.8');
  const lists = /^(labels|patches.*|image.*|replacements|replicas|.*Generator|helmCharts|targets|reject)$/;
  const withAll = (fields) =>
    Object.fromEntries(
      [...fields.values()].map(({ name, inner }) => [
        name,
        !inner ? null : lists.test(name) ? [withAll(inner)] : withAll(inner),
      ]),
    );
  const cases = {
    all: JSON.stringify(withAll(KUSTOMIZATION_FIELDS)),
    case: 'RESOURCES: []\nnameprefix: a-\n',
    merge: 'replicas:\n- &one { name: a, count: 1 }\n- <<: *one\n',
    misspelt: 'resource: []\n',
    nested: 'images:\n- { name: a, tag: b }\n',
    removed: 'inventory: { type: ConfigMap }\n',
    target: 'patches:\n- { path: a.yaml, target: { apiVersion: v1 } }\n',
  };
  const box = await sandbox();
  const refused = [];
  for (const [dir, text] of Object.entries(cases)) {
    box.write({ [`${dir}/kustomization.yaml`]: text });
    if ((await box.exec(RENDERER[0], [RENDERER[1], dir])).stderr.includes('unknown field')) refused.push(dir);
  }
  const { findings } = JSON.parse((await box.run('check --offline --json')).stdout);
  const broken = findings.filter(({ rule }) => rule === 'build-broken');
  expect(broken.flatMap(({ targets }) => targets).sort()).toEqual(refused);
  expect(broken).toContainEqual(expect.objectContaining({ line: 1, remedy: 'Did you mean resources?' }));
});
