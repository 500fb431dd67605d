import { expect, test } from 'vitest';
import { CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');

const forCases = (define, cases) => (title, body) =>
  cases.forEach((one) => define(title.replace('%s', JSON.stringify([one].flat()[0])), () => body(one)));

async function withCharts() {
  const box = await sandbox('buoy');
  return { box, repo: publishCharts(box, { kelp: CHART_VERSIONS }) };
}

const block = (head, ...lines) => `${head} {\n${lines.map((line) => `  ${line}\n`).join('')}}\n`;
const addon = (repo, ...lines) =>
  block(
    'module "kelp"',
    'source = "sea/addon/helm"',
    'version = "1.0.0"',
    'chart = "kelp"',
    `repository = "${repo}"`,
    ...lines,
  );
const findingsOf = ({ findings = [], targets }) => [...findings, ...targets.flatMap((target) => target.findings)];
const removals = ({ targets }) =>
  targets.filter(({ removed }) => removed.length > 0).map(({ path, removed }) => [path, ids(removed)]);

async function gate(box, file, from, to) {
  box.commit();
  box.edit(file, from, to);
  return box.json('diff --base HEAD');
}

forCases(helmTest, [
  ['a literal', '"@"', ''],
  ['the default of try', 'try(var.kelp.chart_version, "@")', block('variable "kelp"', 'default = {}')],
  ['the default of lookup', 'lookup(var.kelp, "chart_version", "@")', block('variable "kelp"', 'default = {}')],
  ['the default of coalesce', 'coalesce(var.kelp, "@")', block('variable "kelp"', 'default = null')],
  ['the first choice of try', 'try(local.kelp.v, "0.1.0")', block('locals', 'kelp = { v = "@" }')],
])('a chart version in %s moves, and the version of the module stays', async ([, version, more]) => {
  const { box, repo } = await withCharts();
  const text =
    addon(repo, `chart_version = ${version}`, 'name = "tide"', 'set = [{ name = "gauges", value = "feet" }]') + more;
  box.write({ 'infra/main.tf': text.replace('@', '1.0.0') });
  expect(removals(await box.json('pin --version 2.0.0 infra'))).toEqual([['infra', ['Service/tide-feet']]]);
  expect(box.read('infra/main.tf')).toBe(text.replace('@', '2.0.0'));
  await box.ok('check --offline');
});

forCases(testWith('helm', 'tofu'), ['size = 1\n', 'kelp = { name = "tide" }\n', 'kelp = {\n  name = "tide"\n}\n'])(
  'a tfvars file overrides the default of try in a way that OpenTofu reads: %s',
  async (tfvars) => {
    const { box, repo } = await withCharts();
    const version = 'try(var.kelp.chart_version, "1.0.0")';
    const variables = block('variable "kelp"', 'type = any', 'default = {}') + block('variable "size"', 'default = 0');
    box.write({ 'infra/main.tf': addon(repo, `chart_version = ${version}`) + variables, 'infra/dev.tfvars': tfvars });
    const before = box.read('infra/main.tf');
    expect(removals(await box.json('pin --version 2.0.0 infra/dev.tfvars'))).toEqual([
      ['infra/dev.tfvars', ['Service/kelp-gauges']],
    ]);
    expect(box.read('infra/main.tf')).toBe(before);
    box.write({ 'plain/main.tf': variables });
    const { stdout } = await box.exec('tofu', ['console', '-var-file=../infra/dev.tfvars'], {
      cwd: 'plain',
      input: version,
    });
    expect(stdout.trim()).toBe('"2.0.0"');
  },
);

helmTest('create = false renders nothing, and switching to it removes the objects', async () => {
  const { box, repo } = await withCharts();
  box.write({ 'main.tf': addon(repo, 'chart_version = "1.0.0"', 'create = true') });
  expect(removals(await gate(box, 'main.tf', 'true', 'false'))).toEqual([
    ['.', ['ConfigMap/kelp-settings', 'Service/kelp-gauges']],
  ]);
  expect(removals(await gate(box, 'main.tf', 'chart_version = "1.0.0"', 'chart_version = "2.0.0"'))).toEqual([]);
});

forCases(helmTest, [
  ['version = "1.0.0"', 'version = "1.1.0"'],
  ['replicas = 1', 'replicas = 2'],
  ['aws_iam_role.old', 'aws_iam_role.new'],
])('the gate warns of a change that only the module can render: %s', async ([from, to]) => {
  const { box, repo } = await withCharts();
  const set = 'set = [{ name = "depth", value = aws_iam_role.old.arn }]';
  box.write({ 'main.tf': addon(repo, 'chart_version = "1.1.0"', 'replicas = 1', set) });
  expect(findingsOf(await gate(box, 'main.tf', from, to))).toContainEqual(
    expect.objectContaining({ rule: 'partial-render', severity: 'warning' }),
  );
});

test('a known module names the chart of an object, and other versions are listed with a reason', async () => {
  const box = await sandbox();
  box.write({
    'main.tf':
      block(
        'module "addons"',
        'source = "aws-ia/eks-blueprints-addons/aws"',
        'version = "1.0.0"',
        'enable_argocd = true',
        'argocd = { chart_version = "7.0.0" }',
      ) +
      block(
        'module "other"',
        'source = "sea/stack/aws"',
        'reef = { chart_version = "3.0.0" }',
        'tide_chart_version = "4.0.0"',
        'database = { version = "15.1" }',
      ),
  });
  const { references } = await box.json('list');
  expect(references.map(({ addon: name, version }) => [name, version])).toEqual([
    ['argo-cd', '7.0.0'],
    ['other.reef', '3.0.0'],
    ['other.tide_chart_version', '4.0.0'],
  ]);
  expect((await box.ok('list')).match(/the chart that the module uses/g)).toHaveLength(2);
  const findings = findingsOf(await gate(box, 'main.tf', '"1.0.0"', '"1.1.0"'));
  expect(findings).toContainEqual(
    expect.objectContaining({ rule: 'unproven', message: expect.stringContaining('module.addons') }),
  );
  expect(findingsOf(await gate(box, 'main.tf', '"3.0.0"', '"3.1.0"')).map(({ rule }) => rule)).toContain('unproven');
});

async function withCallers() {
  const { box, repo } = await withCharts();
  const call = (name, ...lines) =>
    block(`module "${name}"`, 'source = "../../modules/kelp"', `name = "${name}"`, ...lines);
  box.write({
    'modules/kelp/main.tf':
      block('variable "name"') +
      block('variable "chart_version"', 'default = "1.0.0"') +
      block('variable "values"', 'default = null') +
      block('variable "gauges"', 'default = "gauges"') +
      block(
        'resource "helm_release" "this"',
        'name = var.name',
        `repository = "${repo}"`,
        'chart = "kelp"',
        'version = var.chart_version',
        'values = [file(coalesce(var.values, "${path.module}/values.yaml"))]',
        'set = [{ name = "gauges", value = var.gauges }]',
      ),
    'modules/kelp/values.yaml': 'depth: deep\n',
    'envs/dev/main.tf':
      block('locals', 'kelp = "1.1.0"', 'unit = "feet"', 'secret = aws_ssm_parameter.old.value') +
      call('first', 'chart_version = local.kelp', 'gauges = "in-${local.unit}"', 'values = "${path.module}/own.yaml"') +
      call('second', 'gauges = local.secret') +
      call('last'),
    'envs/dev/own.yaml': 'depth: own\n',
    'envs/prod/main.tf': block('variable "kelp"', 'default = "1.0.0"') + call('first', 'chart_version = var.kelp'),
    'envs/prod/east.tfvars': 'kelp = "1.1.0"\n',
  });
  return box;
}

forCases(helmTest, [
  ['envs/dev/main.tf', '"1.1.0"', '"2.0.0"', [['envs/dev', ['Service/first-in-feet']]]],
  ['envs/dev/main.tf', '"feet"', '"meters"', [['envs/dev', ['Service/first-in-feet']]]],
  ['envs/prod/east.tfvars', '1.1.0', '2.0.0', [['envs/prod/east.tfvars', ['Service/first-gauges']]]],
  [
    'modules/kelp/main.tf',
    '1.0.0',
    '2.0.0',
    [
      ['envs/dev', ['Service/second-gauges']],
      ['envs/dev', ['Service/last-gauges']],
    ],
  ],
])('the gate renders each call of a local module with its arguments: %s', async ([file, from, to, removed]) => {
  expect(removals(await gate(await withCallers(), file, from, to))).toEqual(removed);
});

helmTest("the gate sees a caller's values file, an unknown local and a renamed call", async () => {
  const box = await withCallers();
  const { targets } = await gate(box, 'envs/dev/own.yaml', 'own', 'other');
  expect(targets.flatMap(({ changed }) => ids(changed))).toEqual(['ConfigMap/first-settings']);
  const warnings = (result) =>
    findingsOf(result)
      .filter(({ severity }) => severity === 'warning')
      .map(({ rule }) => rule);
  expect(warnings(await gate(box, 'envs/dev/main.tf', '.old.', '.new.'))).toEqual(['partial-render']);
  expect(warnings(await gate(box, 'envs/dev/main.tf', 'module "last"', 'module "final"'))).toEqual(['recreated']);
  const moved = block('moved', 'from = module.final', 'to = module.end');
  expect(warnings(await gate(box, 'envs/dev/main.tf', 'module "final"', `${moved}module "end"`))).toEqual([]);
});

helmTest('a caller pins what it passes, and the module pins its default for those that inherit it', async () => {
  const box = await withCallers();
  const before = box.files();
  const changed = () => box.names().filter((name) => name !== 'addonpin.lock' && box.read(name) !== before[name]);
  await box.refuses('pin --version 2.0.0 envs/dev', /written in the module modules\/kelp/);
  expect(removals(await box.json('pin --version 2.0.0 envs/prod'))).toEqual([['envs/prod', ['Service/first-gauges']]]);
  expect(changed()).toEqual(['envs/prod/main.tf']);
  expect(removals(await box.json('pin --version 2.0.0 modules/kelp'))).toEqual([
    ['envs/dev', ['Service/second-gauges']],
    ['envs/dev', ['Service/last-gauges']],
  ]);
  expect(changed()).toEqual(['envs/prod/main.tf', 'modules/kelp/main.tf']);
  await box.ok('pin .');
  await box.ok('check --offline');
});

const APPLY =
  block('data "kubectl_file_documents" "buoy"', 'content = data.http.buoy.response_body') +
  block(
    'resource "kubectl_manifest" "buoy"',
    'for_each = data.kubectl_file_documents.buoy.manifests',
    'yaml_body = each.value',
  );

test.for([
  ['a literal URL', 'v@', APPLY],
  ['a variable in a URL', 'v${var.buoy}', APPLY + block('variable "buoy"', 'default = "@"')],
  ['a local in a URL that no resource applies', '${local.buoy}', block('locals', 'buoy = "v@"')],
])('a downloaded manifest moves with %s', async ([, ref, more]) => {
  const { box } = await withCharts();
  const text = block('data "http" "buoy"', `url = "${box.raw('buoy', ref)}"`) + more;
  box.write({ 'main.tf': text.replace('@', '1.0.0') });
  const result = await box.json('pin --version 2.0.0 .');
  expect(removals(result)).toEqual([['.', ['Service/buoy-gauges']]]);
  expect(findingsOf(result).map(({ rule, severity }) => `${rule} ${severity}`)).not.toContain('partial-render warning');
  expect(box.read('main.tf')).toBe(text.replace('@', '2.0.0'));
  await box.ok('check --offline');
  expect(removals(await gate(box, 'main.tf', '2.0.0', '1.1.0'))).toEqual([['.', ['Role/buoy-reader']]]);
});

test('a download that is no manifest is no reference, even where an object quotes it', async () => {
  const { box } = await withCharts();
  box.write({
    'main.tf':
      block('data "http" "ip"', `url = "${box.forge.url}/ip"`) +
      block('data "http" "policy"', `url = "${box.raw('buoy', 'main', 'install/iam_policy.json')}"`) +
      block('data "http" "buoy"', `url = "${box.raw('buoy', 'main')}"`) +
      APPLY +
      block(
        'resource "kubectl_manifest" "allowed"',
        'yaml_body = yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "allowed" }, data = { ip = data.http.ip.response_body } })',
      ),
  });
  const { findings } = await box.json('check --offline', 1);
  expect(findings.map(({ rule, line }) => [rule, line])).toEqual([['floating', 8]]);
});

helmTest('a default that only an example overrides is still compared', async () => {
  const { box, repo } = await withCharts();
  box.write({
    'modules/kelp/main.tf': addon(repo, 'chart_version = var.kelp') + block('variable "kelp"', 'default = "1.1.0"'),
    'examples/new/main.tf': block('module "kelp"', 'source = "../../modules/kelp/"', 'kelp = "2.0.0"'),
  });
  expect(removals(await gate(box, 'modules/kelp/main.tf', '1.1.0', '2.0.0'))).toEqual([
    ['modules/kelp', ['Service/kelp-gauges']],
  ]);
});

test('a missing file in the arguments of an unrelated module is no finding', async () => {
  const { box, repo } = await withCharts();
  box.write({
    'main.tf':
      addon(repo, 'chart_version = "1.0.0"') + block('module "key"', 'source = "sea/key/aws"', 'key = file("id.pub")'),
  });
  expect((await box.json('check --offline', 1)).findings.map(({ rule }) => rule)).toEqual(['unlocked']);
});
