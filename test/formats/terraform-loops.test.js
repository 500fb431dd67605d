import { expect, test } from 'vitest';
import { fleetBox } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const versionsOf = ({ references }) =>
  references.map(({ line, version, reason }) => [line, version, reason ?? 'pinnable']);

testWith('helm')('a version is traced through a for expression, with the optional attributes of its map', async () => {
  const { box, charts } = await fleetBox();
  const text = `variable "releases" {
  type = map(object({ version = string, enabled = optional(bool, true) }))
  default = {
    east = { version = "1.0.0" }
    west = { version = "1.1.0", enabled = false }
  }
}
resource "helm_release" "buoy" {
  for_each   = { for name, release in var.releases : name => release if release.enabled }
  name       = each.key
  repository = "${charts}"
  chart      = "buoy"
  version    = each.value.version
}
`;
  box.write({ 'infra/main.tf': text });
  expect(versionsOf(await box.json('list'))).toEqual([[4, '1.0.0', 'pinnable']]);
  const { targets } = await box.json('pin --version 2.0.0 infra');
  expect(targets.flatMap(({ removed }) => removed.map(({ name }) => name))).toEqual(['east-gauges']);
  expect(box.read('infra/main.tf')).toBe(text.replace('1.0.0', '2.0.0'));
});

test('the downloads of a count take their version from one variable', async () => {
  const box = await sandbox('buoy');
  const text = `variable "release" {
  default = "v1.0.0"
}
locals {
  urls = ["${box.raw('buoy', '${var.release}')}"]
}
data "http" "buoy" {
  count = length(local.urls)
  url   = local.urls[count.index]
}
resource "kubectl_manifest" "buoy" {
  count     = length(local.urls)
  yaml_body = data.http.buoy[count.index].response_body
}
`;
  box.write({ 'infra/main.tf': text });
  expect(versionsOf(await box.json('list'))).toEqual([[2, 'v1.0.0', 'pinnable']]);
  await box.ok('pin --version 1.1.0 infra');
  expect(box.read('infra/main.tf')).toBe(text.replace('v1.0.0', 'v1.1.0'));
});

testWith('helm')('the gate warns when the collection of an unknown part of a for expression changes', async () => {
  const { box, charts } = await fleetBox();
  box.write({
    'infra/main.tf': `locals {
  sites = { east = "one" }
}
resource "helm_release" "buoy" {
  for_each   = { for name, site in local.sites : name => { depth = sha1(site) } }
  name       = each.key
  repository = "${charts}"
  chart      = "buoy"
  version    = "1.0.0"
  values     = [yamlencode({ depth = each.value.depth })]
}
`,
  });
  box.commit();
  box.edit('infra/main.tf', '"one"', '"two"');
  const { targets } = await box.json('diff --base HEAD');
  expect(targets[0].findings[0]).toMatchObject({ rule: 'partial-render', severity: 'warning' });
});

testWith('helm')(
  'a version is traced through a merge and a splat into a YAML file, and a tfvars file can override it',
  async () => {
    const { box, charts } = await fleetBox();
    const list = 'charts:\n  - { name: mast, version: 1.0.0 }\n  - name: buoy\n    version: 1.0.0 # tested\n';
    box.write({
      'infra/charts.yaml': list,
      'infra/dev.tfvars': 'buoy = { name = "tide" }\n',
      'infra/main.tf': `variable "buoy" {
  default = {}
}
locals {
  charts = yamldecode(file("\${path.module}/charts.yaml"))["charts"]
  buoy   = merge({ name = "buoy", release = local.charts[index(local.charts.*.name, "buoy")].version }, var.buoy)
}
resource "helm_release" "buoy" {
  name       = local.buoy["name"]
  repository = "${charts}"
  chart      = "buoy"
  version    = local.buoy.name == "" ? "0.1.0" : local.buoy["release"]
}
`,
    });
    await box.ok('pin --version 1.1.0 infra');
    expect(box.read('infra/charts.yaml')).toBe(list.replace('1.0.0 #', '1.1.0 #'));
    await box.ok('pin --version 2.0.0 infra/dev.tfvars');
    expect(box.read('infra/dev.tfvars')).toBe('buoy = { release = "2.0.0", name = "tide" }\n');
    expect(box.read('infra/charts.yaml')).toBe(list.replace('1.0.0 #', '1.1.0 #'));
  },
);

test('the chart of an input of eks-data-addons is known', async () => {
  const box = await sandbox();
  const inputs =
    'source = "aws-ia/eks-data-addons/aws"\n  enable_volcano = true\n  volcano_helm_config = { version = "1.9.0" }';
  box.write({ 'main.tf': `module "addons" {\n  ${inputs}\n}\n` });
  const { references } = await box.json('list');
  expect(references.map(({ url }) => url)).toEqual(['https://volcano-sh.github.io/helm-charts/volcano@1.9.0']);
});

testWith('helm')("one chart's version in a shared map is no unknown input of another", async () => {
  const { box, charts } = await fleetBox();
  const release = (name) => `resource "helm_release" "${name}" {
  name       = "${name}"
  repository = "${charts}"
  chart      = "buoy"
  version    = local.${name}
  values     = [yamlencode({ depth = sha1(local.east) })]
}
`;
  const locals = 'locals {\n  all = { a = "1.0.0", b = "1.1.0" }\n  east = local.all.a\n  west = local.all.b\n}\n';
  box.write({ 'infra/main.tf': locals + release('east') + release('west') });
  box.commit();
  box.edit('infra/main.tf', '"1.1.0"', '"1.0.0"');
  const { targets } = await box.json('diff --base HEAD');
  expect(targets[0].changed.map(({ name }) => name)).toEqual(['west-settings']);
  expect(targets.flatMap(({ findings }) => findings.filter(({ severity }) => severity !== 'note'))).toMatchObject([
    { rule: 'downgrade' },
  ]);
});
