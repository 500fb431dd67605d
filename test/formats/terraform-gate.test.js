import { expect } from 'vitest';
import { applicationWith } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const claim = (name) => `apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: ${name}\n`;
const OWN = 'https://forge.example/harbour/fleet.git';
const FILES = {
  'charts/store/Chart.yaml': 'apiVersion: v2\nname: store\nversion: 1.0.0\n',
  'charts/store/templates/claim.yaml': claim('shells'),
  'plain/claim.yaml': claim('pearls'),
  'infra/more/one.yaml': claim('corals'),
  'infra/values.yaml':
    'role: ${role}\ndepth: 1\nhost: ${cidrhost(range, 1)}\n%{ if role != "" }open: false%{ endif }\n',
  'infra/main.tf': `locals {
  token = data.vault_secret.first.value
}
resource "helm_release" "store" {
  count = length(aws_subnet.inner)
  name = "store"
  chart = "\${path.module}/../charts/store"
  values = [templatefile("\${path.module}/values.yaml", { role = aws_iam_role.reader.arn, size = 1, range = "10.1.0.0/16" })]
  set_sensitive {
    name = "token"
    value = local.token
  }
  postrender {
    binary_path = "./label.sh"
  }
}
resource "kubernetes_manifest" "claim" {
  count = 1
  manifest = { apiVersion = "v1", kind = "PersistentVolumeClaim", metadata = { name = "sand" } }
}
resource "kubectl_manifest" "app" {
  yaml_body = <<EOT
${applicationWith(`  source: { repoURL: "${OWN}", path: plain }\n  syncPolicy: { automated: { prune: true } }\n`)}EOT
}
data "kubectl_path_documents" "more" {
  pattern = "\${path.module}/more/*.yaml"
}
resource "kubectl_manifest" "more" {
  for_each = data.kubectl_path_documents.more.manifests
  yaml_body = each.value
}
`,
};

const MAIN = 'infra/main.tf';
const RENAMED = 'resource "helm_release" "depot" {';
const MOVED = 'moved {\n  from = helm_release.store\n  to = helm_release.depot\n}\n';

for (const [what, file, from, to, rule] of [
  ['a claim of a local chart', 'charts/store/templates/claim.yaml', 'shells', 'husks', 'data-loss'],
  ['a claim that an Application deploys from this repository', 'plain/claim.yaml', 'pearls', 'beads', 'data-loss'],
  ['a claim in a kubernetes_manifest', MAIN, '"sand"', '"silt"', 'data-loss'],
  ['a count to zero', MAIN, 'count = 1', 'count = 0', 'data-loss'],
  ['the name of a release', MAIN, 'name = "store"', 'name = "depot"', 'data-loss'],
  ['the address of a claim', MAIN, '"claim" {', '"volume" {', 'data-loss'],
  ['the address of a release', MAIN, 'resource "helm_release" "store" {', RENAMED, 'data-loss'],
  ['that address with a moved block', MAIN, 'resource "helm_release" "store" {', MOVED + RENAMED, undefined],
  ['a value from state', MAIN, 'reader', 'writer', 'partial-render'],
  ['what set_sensitive refers to', MAIN, 'first', 'second', 'partial-render'],
  ['the argument of a function that is not evaluated', MAIN, '10.1.', '10.2.', 'partial-render'],
  ['text under an unknown condition', 'infra/values.yaml', 'false', 'true', 'partial-render'],
  ['a postrender', MAIN, 'label.sh', 'strip.sh', 'partial-render'],
  ['an unknown count', MAIN, 'inner', 'outer', 'partial-render'],
  ['a file behind an unknown for_each', 'infra/more/one.yaml', 'corals', 'reefs', 'partial-render'],
  ['a known argument beside an unknown one', MAIN, 'size = 1', 'size = 2', undefined],
  ['a known value beside an unknown one', 'infra/values.yaml', 'depth: 1', 'depth: 2', undefined],
  ['only the layout', MAIN, 'value = local.token', 'value   = local.token # From Vault.', undefined],
]) {
  testWith('helm')(`diff --base judges a change of ${what}`, async () => {
    const box = await sandbox();
    box.git('remote', 'add', 'origin', OWN);
    box.write(FILES).commit();
    box.edit(file, from, to);
    const { targets } = await box.json('diff --base HEAD --fail-on warning', rule ? 1 : 0);
    const loud = targets.flatMap(({ findings }) => findings).filter(({ severity }) => severity !== 'note');
    expect(loud.map((finding) => finding.rule)).toEqual(rule ? expect.arrayContaining([rule]) : []);
  });
}
