// Each change to a Terraform project is rendered, named in a warning, or cannot reach a cluster.
import { expect } from 'vitest';
import { writeFiles } from '../../fixtures/forge.mjs';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');
const CHART = {
  'chart/Chart.yaml': 'apiVersion: v2\nname: kelp\nversion: 1.0.0\n',
  'chart/templates/values.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kelp}\ndata:\n  values: {{ toJson .Values | quote }}\n',
};
const block = (head, ...lines) => `${head} {\n${lines.join('\n')}\n}\n`;
const release = (...lines) => block('resource "helm_release" "kelp"', 'name = "kelp"', 'chart = "./chart"', ...lines);
const set = (value, ...more) => block('set', 'name = "depth"', `value = ${value}`, ...more);
const typed = (type, ...more) => block(`resource "${type}" "sea"`, block('metadata', 'name = "sea"'), ...more);
const provider = (alias) =>
  block('provider "helm"', `alias = "${alias}"`, block('kubernetes', `config_context = "${alias}-1"`, 'token = "old"'));

async function gate(box) {
  const { stdout, stderr } = await box.run('diff --base HEAD --json');
  expect(stdout, stderr).not.toBe('');
  const { targets } = JSON.parse(stdout);
  const findings = targets.flatMap((target) => target.findings).filter(({ severity }) => severity !== 'note');
  const isRendered = targets.some(({ added, changed, removed }) => added.length + changed.length + removed.length > 0);
  return { stdout, findings, isRendered };
}

async function afterEdit(files, file, from, to) {
  const box = await sandbox();
  box.write({ ...CHART, 'main.tf': release(set('1')), ...files }).commit();
  if (from) box.edit(file, from, to);
  else box.write({ [file]: to });
  return gate(box);
}

const main = (...parts) => [{ 'main.tf': parts.join('') }, 'main.tf'];
const PROVIDERS = main(provider('east'), provider('west'), release('provider = helm.east'));
const UNIT = 'live/terragrunt.hcl';
const TERRAGRUNT = [{ [UNIT]: `${block('terraform', 'source = "../"')}inputs = { depth = 1 }\n` }, UNIT];
const JSON_SYNTAX = [
  { 'more.tf.json': '{"locals": {"depth": 1}, "resource": {"aws_vpc": {"a": {"cidr": "x"}}}}' },
  'more.tf.json',
];
const CYCLE = main(
  block('module "a"', 'source = "x/a/aws"', 'peer = module.b.id'),
  block('module "b"', 'source = "x/b/aws"', 'peer = module.a.id', 'size = "small"', 'tags = { team = "red" }'),
  release(set('module.a.id')),
);

for (const [title, files, file, from, to, message] of [
  ['a provider alias', ...PROVIDERS, 'helm.east', 'helm.west', /provider/],
  ['the context of the provider', ...PROVIDERS, 'east-1', 'east-2', /provider/],
  ["Terragrunt's inputs", ...TERRAGRUNT, 'depth = 1', 'depth = 2', /Terragrunt/],
  ['a local in JSON syntax', ...JSON_SYNTAX, '1', '2', /JSON syntax/],
  ['modules that refer to each other', ...CYCLE, 'small', 'large', /argument set/],
  [
    'an unknown map that may override a key',
    ...main(release(set('merge({ a = 1 }, transpose({ x = ["a"] })).a'))),
    '{ x',
    '{ y',
    /argument set/,
  ],
  ['a literal value', ...main(release(set('1', 'type = "auto"'))), 'auto', 'literal', /argument set/],
  ['an argument that no list has', ...main(release('wait = true')), 'wait', 'sail', /what sail of/],
  [
    'a typed resource',
    ...main(typed('kubernetes_config_map', 'data = { a = "x" }')),
    '"x"',
    '"y"',
    /kubernetes_config_map/,
  ],
  [
    'a removed typed resource',
    ...main(typed('kubernetes_secret'), release()),
    typed('kubernetes_secret'),
    '',
    /kubernetes_secret/,
  ],
  [
    'a removed namespace',
    ...main(typed('kubernetes_namespace_v1'), release()),
    typed('kubernetes_namespace_v1'),
    '',
    /Namespace/,
  ],
]) {
  helmTest(`a change is named: ${title}`, async () => {
    const { findings } = await afterEdit(files, file, from, to);
    expect(findings.map((finding) => finding.message).join('\n')).toMatch(message);
  });
}

for (const [title, files, file, from, to] of [
  ["a provider's credentials", ...PROVIDERS, 'old', 'new'],
  ['a provider that no release uses', ...PROVIDERS, 'west-1', 'west-2'],
  ['a comment for Terragrunt', ...TERRAGRUNT, 'inputs', '# Deep.\ninputs'],
  ['a cloud resource in JSON syntax', ...JSON_SYNTAX, '"x"', '"y"'],
  ['the tags of a module', ...CYCLE, 'red', 'blue'],
  ['a timeout', ...main(release('timeout = 1')), '= 1', '= 2'],
  ['the last value, which Helm keeps', ...main(release(set('1'))), set('1'), ''],
]) {
  helmTest(`a change is clear: ${title}`, async () => {
    expect(await afterEdit(files, file, from, to)).toMatchObject({ findings: [], isRendered: false });
  });
}

helmTest('a comma in a value starts another pair, and reset_values drops the last value', async () => {
  const comma = await afterEdit(...main(release(set('"a"'))), '"a"', '"a,b"');
  expect(rulesOf(comma)).toEqual(['build-broken']);
  const reset = await afterEdit(...main(release('reset_values = true', set('1'))), set('1'), '');
  expect(reset.isRendered).toBe(true);
});

helmTest('the first automatic tfvars file is compared with the defaults', async () => {
  const [files] = main(block('variable "depth"', 'default = 1'), release(set('var.depth')));
  const { stdout } = await afterEdit(files, 'a.auto.tfvars', undefined, 'depth = 2\n');
  expect(JSON.parse(stdout).targets).toMatchObject([{ path: 'a.auto.tfvars', added: [], changed: [{}] }]);
});

helmTest('several automatic tfvars files are one state, which is reported under the edited one', async () => {
  const [files] = main(block('variable "depth"', 'default = 1'), block('variable "tide"'), release(set('var.depth')));
  const automatic = { 'a.auto.tfvars': 'tide = 1\n', 'b.auto.tfvars': 'depth = 2\n' };
  const { stdout } = await afterEdit({ ...files, ...automatic }, 'b.auto.tfvars', '2', '3');
  expect(JSON.parse(stdout).targets).toMatchObject([{ path: 'b.auto.tfvars', changed: [{}] }]);
});

helmTest('an automatic tfvars file that does not exist cannot be named', async () => {
  const box = await sandbox();
  await box.write({ ...CHART, 'main.tf': release() }).refuses('list terraform.tfvars', 'does not exist');
});

helmTest('an object shows no digest of a sensitive variable', async () => {
  const object = '{ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a" }, data = { a = var.key } }';
  const parts = [
    block('variable "key"', 'default = "old"', 'sensitive = true'),
    block('resource "kubernetes_manifest" "a"', `manifest = ${object}`),
  ];
  const found = await afterEdit(...main(...parts), 'old', 'new');
  expect(found.isRendered).toBe(false);
  expect(rulesOf(found)).toEqual(['partial-render']);
});

/** Each `@` becomes a word of its own, which an edit may replace. */
const SOURCES = [
  '"@"',
  'var.given',
  'var.preset',
  'var.secret',
  'local.map.a',
  'module.names.first',
  'terraform_data.used.output',
  'file("${path.module}/word.txt")',
  'filemd5("${path.module}/hashed.txt")',
];
const WRAPPERS = [
  (inner) => `upper(${inner})`,
  (inner) => `md5(${inner})`,
  (inner) => `"@-\${strrev(${inner})}"`,
  (inner) => `merge({ a = "@" }, zipmap(["a"], [${inner}])).a`,
  (inner) => `merge([{ a = ${inner} }, { b = 1 }]...).a`,
  (inner) => `join("@", [for part in split("-", ${inner}) : "\${part}@"])`,
  (inner) => `(sha1("x") != "" ? ${inner} : "none")`,
  (inner) => `coalesce(substr("x", 0, 0), ${inner})`,
  (inner) => `try(regex("y", "x"), ${inner})`,
  (inner) => `{ for part in [${inner}] : "k" => part... }["k"][0]`,
  (inner) => `templatefile("\${path.module}/text.tftpl", { word = ${inner} })`,
];

function generate(pick) {
  const expression = () => pick(WRAPPERS)(pick(WRAPPERS)(pick(SOURCES)));
  const values = `[yamlencode({ one = ${expression()}, two = [${expression()}, "@"], three = local.derived })]`;
  const settings = `{ four = ${expression()}, five = "@" }`;
  const files = {
    'main.tf': [
      '# @\n',
      block('variable "given"', 'description = "@"'),
      block('variable "preset"', 'default = "@"'),
      block('variable "secret"', 'default = "@"', 'sensitive = true'),
      block(
        'locals',
        'map = { a = "@", b = md5("@") }',
        `derived = ${expression()}`,
        `idle = ${expression()}`,
        `values = ${values}`,
        `settings = ${settings}`,
      ),
      block('module "names"', 'source = "./names"', 'first = "@"', 'second = "@"'),
      block('resource "terraform_data" "used"', 'input = "@"'),
      block('resource "terraform_data" "idle"', `input = ${expression()}`),
    ].join(''),
    'names/main.tf': ['first', 'second']
      .map((name) => `variable "${name}" {}\n${block(`output "${name}"`, `value = "\${var.${name}}@"`)}`)
      .join(''),
    'terraform.tfvars': 'given = "@"\n',
    'word.txt': '@',
    'hashed.txt': '@',
    'text.tftpl': '%{ if md5(word) != "" }@${word}%{ endif }',
  };
  let count = 0;
  const filled = Object.entries(files).map(([name, text]) => [name, text.replaceAll('@', () => `w${count++}w`)]);
  return { files: Object.fromEntries(filled), words: Array.from({ length: count }, (_, index) => `w${index}w`) };
}

/** The inputs of the release in each project. One run of OpenTofu applies them all, each as a module. */
async function realInputs(box, projects) {
  const cwd = box.directory();
  const output = (value) => block('output "inputs"', `value = ${value}`, 'sensitive = true');
  const calls = projects.map((files, index) => {
    writeFiles(`${cwd}/p${index}`, { ...files, 'output.tf': output('jsonencode([local.values, local.settings])') });
    return block(`module "p${index}"`, `source = "./p${index}"`, files['terraform.tfvars']);
  });
  writeFiles(cwd, {
    'main.tf': calls.join('') + output(`[${projects.map((_, index) => `module.p${index}.inputs`).join()}]`),
  });
  let result;
  for (const line of ['init', 'apply -auto-approve', 'output -json inputs']) {
    result = await box.exec('tofu', line.split(' '), { cwd });
    expect(result.code, result.stderr).toBe(0);
  }
  return JSON.parse(result.stdout);
}

testWith('helm', 'tofu')(
  'a random edit is reported if OpenTofu gives the release other inputs, and else seldom',
  async () => {
    let seed = Number(process.env.SEED ?? 7);
    const pick = (list) => list[(seed = (seed * 48_271) % 2_147_483_647) % list.length];
    const dynamic = block(
      'dynamic "set"',
      'for_each = local.settings',
      block('content', 'name = set.key', 'value = set.value'),
    );
    const counts = { changed: 0, same: 0, needless: 0 };
    for (let round = 0; round < 2; round++) {
      const { files, words: edits } = generate(pick);
      const edited = edits.map((word) =>
        Object.fromEntries(Object.entries(files).map(([name, text]) => [name, text.replace(word, 'edited')])),
      );
      const box = await sandbox();
      const [base, ...inputs] = await realInputs(box, [files, ...edited]);
      box.write({ ...CHART, ...files, 'release.tf': release('values = local.values', dynamic) }).commit();
      for (const [index, next] of edited.entries()) {
        const { findings, isRendered } = await gate(box.write(next));
        const [isChanged, isReported] = [inputs[index] !== base, isRendered || findings.length > 0];
        expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
        if (isChanged) expect(isReported, `${edits[index]} in\n${files['main.tf']}`).toBe(true);
        counts[isChanged ? 'changed' : 'same']++;
        if (!isChanged && isReported) counts.needless++;
      }
    }
    expect(counts.changed).toBeGreaterThan(10);
    expect(counts.needless).toBeLessThan(counts.same / 10);
  },
  300_000,
);
