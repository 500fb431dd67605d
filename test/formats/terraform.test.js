import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, rulesOf } from '../support/sandbox.js';
import { MODULE, plannedBodies, withModule } from '../support/terraform.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');
const [DEV, PROD] = ['dev', 'prod'].map((name) => `infra/${name}/terraform/blueprint.tfvars`);
const [RESOURCES, VARIABLES] = [`${MODULE}/argocd_addons.tf`, `${MODULE}/variables.tf`];

async function withAddon(name = 'kelp', flags = '--pattern C --version 1.0.0') {
  const found = await withModule();
  await found.add(name, flags);
  const enabled = `region = "south"\nenable_${name} = true\n`;
  found.box.write({ [DEV]: enabled, [PROD]: enabled });
  return { ...found, enabled };
}

function changedSince(box, before) {
  return Object.entries(box.files())
    .flatMap(([name, text]) => (text === before[name] ? [] : [name]))
    .sort();
}

helmTest('a tfvars file gets the bare version for itself alone, and unpin removes it', async () => {
  const { box, enabled } = await withAddon();
  box.write({ [`${MODULE}/helm-values/kelp.yaml`]: 'gauges: meters\n' });
  const before = box.files();
  const { targets } = await box.json(`pin --addon kelp --version v2.0.0 ${DEV}`);
  expect(targets.map(({ path }) => path)).toEqual([DEV]);
  expect(ids(targets[0].removed)).toEqual(['Service/kelp-meters']);
  expect(box.read(DEV)).toMatch(/^kelp_version = "2.0.0"$/m);
  expect(changedSince(box, before)).toEqual(['addonpin.lock', DEV]);
  await box.ok('check');
  await box.ok(`unpin --accept downgrade ${DEV}`);
  expect(box.read(DEV).trimEnd()).toBe(enabled.trimEnd());
});

test('a module gets a new default, reports those that follow, and names those that override it', async () => {
  const { box, enabled } = await withAddon();
  box.write({ [PROD]: `${enabled}kelp_version = "1.0.0"\n` });
  const { targets } = await box.json(`pin --addon kelp --version 1.1.0 ${MODULE}`);
  expect(targets.map(({ path }) => path)).toEqual([MODULE, DEV]);
  expect(targets[0].findings.find(({ rule }) => rule === 'overridden')).toMatchObject({ file: PROD, line: 3 });
  expect(box.read(VARIABLES)).toMatch('"1.1.0"');
  await box.ok(`promote --addon kelp ${DEV} ${PROD}`);
  expect(box.read(PROD)).toBe(`${enabled}kelp_version = "1.1.0"\n`);
});

test('references are followed whatever the names, through locals and trimprefix', async () => {
  const { box } = await withAddon('buoy');
  box.edit(`${MODULE}/argocd-addons/buoy.yaml`, '"${version}"', '${trimprefix(chart-tag, "v")}');
  box.edit(RESOURCES, /version += var.buoy_version/, 'chart-tag = local.releases.first');
  box.write({
    [`${MODULE}/more.tf`]:
      'locals {\n  releases = { first = var.odd }\n}\nvariable "odd" {\n  default = "v1.0.0" # Ours.\n}\n',
  });
  const before = box.files();
  await box.ok(`pin --addon buoy --version 2.0.0 ${MODULE}`);
  expect(box.read(`${MODULE}/more.tf`)).toMatch('default = "v2.0.0" # Ours.');
  expect(changedSince(box, before)).toEqual(['addonpin.lock', `${MODULE}/more.tf`]);
});

test('one variable that feeds two Applications moves and locks both', async () => {
  const { box } = await withAddon('buoy', '--pattern B --version 1.0.0 --crds buoy-crds');
  await box.ok(`pin --addon buoy --version 2.0.0 ${DEV}`);
  await box.ok('check --offline');
  await box.ok('update --level minor');
  const versions = (await box.json('list')).references
    .filter(({ addon }) => addon !== 'argo-cd')
    .map(({ addon, version }) => `${addon} ${version}`);
  expect(versions.sort()).toEqual(['buoy 1.1.0', 'buoy 2.0.0', 'buoy-crds 1.1.0', 'buoy-crds 2.0.0']);
  await box.ok('check --offline');
});

testWith('tofu')('1.10 stays a string, even under a placeholder with no quotes', async () => {
  const { box } = await withAddon('reef', '--pattern B --version 1.9.0');
  box.edit(`${MODULE}/argocd-addons/reef.yaml`, '"${version}"', '${version}');
  await box.ok(`pin --addon reef --version 1.10 ${DEV}`);
  const { reef } = await plannedBodies(box, `-var-file=${box.root}/${DEV}`);
  expect(parse(reef).spec.source.targetRevision).toBe('1.10');
});

test('a computed version is refused with its place, and so is a literal one in a tfvars file', async () => {
  const { box, add } = await withAddon();
  await add('buoy', '--pattern A --version 1.0.0');
  await box.refuses(`pin --addon buoy --version 2.0.0 ${DEV}`, /not a variable, so one tfvars file cannot set it/);
  await box.ok(`pin --addon buoy --version 2.0.0 ${MODULE}`);
  expect(box.read(`${MODULE}/argocd-addons/buoy.yaml`)).toMatch('targetRevision: "2.0.0"');
  box.edit(RESOURCES, 'var.kelp_version', 'join(".", [1, 0, 0])');
  await box.refuses(`pin --addon kelp --version 2.0.0 ${MODULE}`, /computed, at .*argocd_addons.tf:\d+/);
});

helmTest("a helm_release is rendered with its values, and says which are Terraform's state", async () => {
  const { box, repo } = await withModule();
  const release = (version) => `resource "helm_release" "tide" {
  name       = "tide"
  repository = "${repo}"
  chart      = "buoy"
  version    = "${version}"
  values     = [yamlencode({ gauges = "\${var.region}-meters", depth = module.sea.depth })]
}\n`;
  box.write({ [`${MODULE}/tide.tf`]: release('1.0.0') });
  const [report] = (await box.json(`pin --addon buoy --version 2.0.0 ${MODULE}`)).targets;
  expect(ids(report.removed)).toEqual(['Service/tide-north-meters']);
  expect(report.findings.find(({ rule }) => rule === 'partial-render').message).toMatch(
    /defaults.*Terraform's state.*depth/,
  );
  expect(box.read(`${MODULE}/tide.tf`)).toBe(release('2.0.0'));
});

helmTest('diff --base reports the blueprint that someone edited by hand', async () => {
  const { box, enabled } = await withAddon();
  box.commit();
  box.write({ [DEV]: `${enabled}kelp_version = "2.0.0"\n` });
  const { targets } = await box.json('diff --base HEAD');
  expect(targets.map(({ path, removed }) => [path, ids(removed)])).toEqual([[DEV, ['Service/kelp-gauges']]]);
});

test('a tfvars file that fits two modules needs .addonpinrc', async () => {
  const { box } = await withAddon();
  const files = Object.entries(box.files()).filter(([name]) => name.startsWith(MODULE));
  box.write(Object.fromEntries(files.map(([name, text]) => [name.replace('base', 'twin'), text])));
  await box.refuses(`pin --addon kelp --version 2.0.0 ${DEV}`, 'fits several modules');
  box.write({ '.addonpinrc': `terraform:\n- { tfvars: "infra/*/terraform/*.tfvars", module: ${MODULE} }\n` });
  await box.ok(`pin --addon kelp --version 2.0.0 ${DEV}`);
});

test('a tfvars.json file stays JSON', async () => {
  const { box } = await withAddon();
  box.write({ [`${DEV}.json`]: '{\n  "enable_kelp": true\n}\n' });
  for (const version of ['1.1.0', '2.0.0']) {
    await box.ok(`pin --addon kelp --version ${version} ${DEV}.json`);
    expect(JSON.parse(box.read(`${DEV}.json`))).toEqual({ enable_kelp: true, kelp_version: version });
  }
});

test.for([
  ['missing-depends-on', RESOURCES, 'helm_release.argocd,', ''],
  ['wrong-indent', RESOURCES, 'indent(8', 'indent(6'],
  ['empty-values', `${MODULE}/helm-values/kelp.yaml`, /^\{\}/m, ''],
  ['broken-template', RESOURCES, /version += var.kelp_version/, 'tag = var.kelp_version'],
  ['doubled-v', DEV, /$/, 'kelp_version = "v1.0.0"\n'],
  ['undeclared-variable', DEV, /$/, 'kelp_verison = "1.0.0"\n'],
])('check finds %s', async ([rule, file, from, to]) => {
  const { box } = await withAddon();
  box.edit(file, from, to);
  expect(rulesOf(await box.json('check --offline', 1))).toContain(rule);
});

test('habits of naming fail nothing, and neither does a dependency through another addon', async () => {
  const { box, add } = await withAddon();
  await add('buoy', '--pattern B --depends-on kelp');
  box.edit(RESOURCES, /helm_release.argocd,\s+(kubectl_manifest.kelp)/, '$1');
  box.edit(RESOURCES, '"buoy" {', '"something_else_yaml" {');
  expect((await box.json('check --offline')).findings).toEqual([]);
});

test('HCL that Terraform would reject is not edited', async () => {
  const { box, enabled } = await withAddon();
  box.write({ [DEV]: `${enabled}enable_kelp = false\n`, [PROD]: `${enabled}kelp_version = "1.0.0\n` });
  await box.refuses(`pin --addon kelp --version 2.0.0 ${DEV}`, /blueprint.tfvars:3.*set twice/);
  await box.refuses(`pin --addon kelp --version 2.0.0 ${PROD}`, /blueprint.tfvars:\d.*Not valid HCL/);
});

const application = (repo, version) =>
  `{ apiVersion = "argoproj.io/v1alpha1", kind = "Application", metadata = { name = "tide" }, spec = { sources = [{ repoURL = "${repo}", chart = "buoy", targetRevision = ${version} }] } }`;
const heredoc = (repo, version) =>
  `<<-YAML\n    apiVersion: argoproj.io/v1alpha1\n    kind: Application\n    metadata: { name: "\${var.region}" }\n    spec:\n      source:\n        repoURL: ${repo}\n        chart: buoy\n        targetRevision: ${version}\n  YAML`;

test.for([
  ['a heredoc', 'kubectl_manifest', (repo) => `yaml_body = ${heredoc(repo, '1.0.0')}`],
  [
    'a heredoc with a local',
    'kubectl_manifest',
    (repo) =>
      `yaml_body = ${heredoc(repo, '${local.all.tide}')}\n}\nlocals {\n  all = merge({ a = 1 }, { tide = "1.0.0" })`,
  ],
  ['yamlencode', 'kubectl_manifest', (repo) => `yaml_body = yamlencode(${application(repo, '"1.0.0"')})`],
  ['an object', 'kubernetes_manifest', (repo) => `manifest = ${application(repo, '"1.0.0"')}`],
])('an Application that is written as %s is pinned in place', async ([_name, type, body]) => {
  const { box, repo } = await withModule();
  const text = `resource "${type}" "tide" {\n  ${body(repo)}\n}\n`;
  box.write({ [`${MODULE}/tide.tf`]: text });
  await box.ok(`pin --addon buoy --version 2.0.0 ${MODULE}`);
  expect(box.read(`${MODULE}/tide.tf`)).toBe(text.replace('1.0.0', '2.0.0'));
});

test('what a module block passes is the version, and a computed argument is refused', async () => {
  const { box } = await withAddon();
  const call = (version) => `module "addons" {\n  source       = "./${MODULE}"\n  kelp_version = ${version}\n}\n`;
  box.write({ 'main.tf': call('"1.1.0"') });
  await box.ok(`pin --addon kelp --version 2.0.0 ${MODULE}`);
  expect([box.read('main.tf'), box.read(VARIABLES).includes('"1.0.0"')]).toEqual([call('"2.0.0"'), true]);
  box.write({ 'main.tf': call('data.external.kelp.result.version') });
  await box.refuses(`pin --addon kelp --version 1.1.0 ${MODULE}`, /computed, at main.tf:3/);
});

test('what try catches, and a variable that JSON declares, are no faults', async () => {
  const { box, enabled } = await withAddon();
  box.edit(RESOURCES, /yamldecode\(.*/, (own) => `try(yamldecode(file("\${path.module}/absent.yaml")), ${own})`);
  box.write({
    [`${MODULE}/more.tf.json`]: '{ "variable": { "depth": { "default": 1 } } }',
    [DEV]: `${enabled}depth = 2\n`,
  });
  expect((await box.json('check --offline')).findings).toEqual([]);
});

helmTest('each instance of a for_each has its own version and values', async () => {
  const { box, repo } = await withModule();
  const text = (version) => `locals {
  charts = {
    buoy = { version = "${version}", gauges = "meters" }
    kelp = { version = "v1.0.0", gauges = "feet" }
  }
}
resource "helm_release" "all" {
  for_each   = var.region == "north" ? tomap(local.charts) : {}
  name       = each.key
  repository = "${repo}"
  chart      = each.key
  version    = each.value.version
  values     = [yamlencode({ gauges = each.value.gauges })]
}\n`;
  box.write({ [`${MODULE}/all.tf`]: text('1.0.0') });
  const [report] = (await box.json(`pin --addon buoy --version 2.0.0 ${MODULE}`)).targets;
  expect(ids(report.removed)).toEqual(['Service/buoy-meters']);
  expect(box.read(`${MODULE}/all.tf`)).toBe(text('2.0.0'));
});

test('templates that a fileset names are filled in, and the key of a set is not edited', async () => {
  const { box, repo } = await withAddon();
  box.edit(RESOURCES, /count += .*/, 'for_each = fileset(path.module, "argocd-addons/*.yaml")');
  box.edit(RESOURCES, 'argocd-addons/kelp.yaml', '${each.value}');
  await box.ok(`pin --addon kelp --version 2.0.0 ${DEV}`);
  expect(box.read(DEV)).toMatch('kelp_version = "2.0.0"');
  box.write({
    [`${MODULE}/set.tf`]: `resource "helm_release" "set" {\n  for_each = toset(["1.0.0"])\n  repository = "${repo}"\n  chart = "buoy"\n  version = each.key\n}\n`,
  });
  await box.refuses(`pin --addon buoy --version 2.0.0 ${MODULE}`, /computed, at .*set.tf:2/);
});

async function withReleases(variables, versions) {
  const { box, repo } = await withModule();
  const releases = versions.map(
    (version, index) =>
      `resource "helm_release" "r${index}" {\n  name = "r${index}"\n  repository = "${repo}"\n  chart = "buoy"\n  version = ${version}\n}\n`,
  );
  return box.write({ [`${MODULE}/more.tf`]: variables + releases.join('') });
}

test('two variables for one chart are followed, pinned and unpinned one by one', async () => {
  const variables = ['a', 'b'].map((name) => `variable "${name}" {\n  default = "1.0.0"\n}\n`).join('');
  const box = (await withReleases(variables, ['var.a', 'var.b'])).write({ [DEV]: 'region = "x"\na = "1.0.0"\n' });
  const { targets } = await box.json(`pin --addon buoy --version 1.1.0 ${MODULE}`);
  expect(targets.map(({ path }) => path)).toEqual([MODULE, MODULE, DEV]);
  await box.ok(`pin --addon buoy --version 2.0.0 ${DEV}`);
  await box.ok(`unpin --accept downgrade ${DEV}`);
  expect(box.read(DEV).trim()).toBe('region = "x"');
});

test('a variable with no default is not unpinned', async () => {
  const box = (await withReleases('variable "a" {}\n', ['var.a'])).write({ [DEV]: 'a = "1.0.0"\n' });
  await box.refuses(`unpin ${DEV}`, 'no default to inherit');
});

test("a default in a variable's type is the version, and a chart under a local name is listed", async () => {
  const variable = 'variable "a" {\n  type = object({ at = optional(string, "1.0.0") })\n  default = {}\n}\n';
  const box = await withReleases(`${variable}resource "helm_release" "x" {\n  chart = "local-name/redis"\n}\n`, [
    'var.a.at',
  ]);
  await box.ok(`pin --addon buoy --version 2.0.0 ${MODULE}`);
  expect(box.read(`${MODULE}/more.tf`)).toMatch('optional(string, "2.0.0")');
  expect((await box.json('list')).references.find(({ addon }) => addon === 'redis').reason).toMatch('local Helm');
});

test('update takes the newest version that every chart of one variable has', async () => {
  const { box } = await withAddon('buoy', '--pattern B --version 1.0.0 --crds buoy-crds');
  publishCharts(box, { buoy: CHART_VERSIONS, 'buoy-crds': ['1.0.0', '1.1.0'], 'argo-cd': ['1.0.0'] });
  await box.ok('update');
  expect(box.read(VARIABLES)).toMatch('"1.1.0"');
});

helmTest("a dead value is located in the values file that the Application's resource names", async () => {
  const { box } = await withAddon();
  box.write({ [`${MODULE}/helm-values/kelp.yaml`]: '# Ours.\ngauges: meters\n' });
  const { targets } = await box.json(`pin --addon kelp --version v2.0.0 ${DEV}`);
  expect(targets[0].findings.filter(({ rule }) => rule === 'dead-value')).toMatchObject([
    { file: `${MODULE}/helm-values/kelp.yaml`, line: 2 },
  ]);
});
