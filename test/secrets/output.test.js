// No output shows a secret. Every secret here holds the word "hush".
import { expect, test } from 'vitest';
import { withHiddenValues } from '../../src/secrets/files.ts';
import { fleet } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata: {name: shown}\n';
const block = (text, indent) => `|\n${text.replace(/^(?=.)/gm, ' '.repeat(indent))}`;

test.for([
  ['a.yaml', `${SECRET}data: {a: hush}\n`],
  ['a.yaml', `patches:\n- patch: ${block(`${SECRET}stringData:\n  a: |\n    hush\n    hush\n`, 4)}`],
  ['a.yaml', `patches:\n- patch: ${block(`${SECRET}data:\n  a: hush\n`, 4)}`.replaceAll('\n', '\r\n')],
  [
    'a.yaml',
    `patches:\n- target: {kind: Secret, name: shown}\n  patch: '[{"op": "add", "path": "/x", "value": "hush"}]'\n`,
  ],
  ['a.yaml', '- {op: add, path: /data/shown, value: hush}\n'],
  [
    'a.yaml',
    'secretGenerator:\n- name: a\n  literals:\n  - shown=hush\n  - "b=\\x68ush hush"\n  - |\n    c=hush\n    hush\n',
  ],
  ['a.yaml', 'configMapGenerator: [{name: a, literals: [a=shown, DB_PASSWORD=hush]}]\n'],
  ['a.yaml', 'x: &word hush\nvalues: {adminPassword: *word, mode: shown}\n'],
  ['a.yaml', `helm:\n  values: ${block('db:\n  password: hush\n  host: shown\n', 4)}`],
  ['a.yaml', 'parameters:\n- {name: db.password, value: hush}\n- {name: db.host, value: shown}\n'],
  ['a.yaml', 'external-secrets: {version: shown, auth: {user: hush}}\n# token: hush\n'],
  ['a.yaml', `app.ini: ${block('[db]\nhost = shown\npassword = hush\n', 2)}`],
  ['a.yaml.tpl', 'mode: shown\n%{ if a }\napiKey: hush\n%{ endif }\n'],
  ['a.tf', 'variable "shown" {\n  default   = { a = ["hush"] }\n  sensitive = true\n}\n'],
  ['a.tf', 'resource "helm_release" "a" {\n  set_sensitive {\n    name  = "shown"\n    value = "hush"\n  }\n}\n'],
  [
    'a.tf',
    'locals {\n  a = [{ name = "db.password", value = "hush" }]\n  b = <<-EOT\n    token: hush\n    mode: shown\n  EOT\n}\n',
  ],
  ['a.tfvars', 'shown = { a = "hush" }\nb = <<EOT\nhush\nEOT\n# c = "hush"\n'],
  ['a.tfvars.json', '{"shown": ["hush"]}\n'],
])('%s: %j', async ([file, text]) => {
  const [hidden] = await withHiddenValues(file, [text, text]);
  expect(hidden).not.toContain('hush');
  expect(hidden).toContain('shown');
  expect(hidden.split('\n')).toHaveLength(text.split('\n').length);
});

test('a tfvars file shows only the value that changes', async () => {
  const text = (version) => `addon = { word = "hush", version = "${version}" }\n`;
  expect(await withHiddenValues('a.tfvars', [text('1.0.0'), text('2.0.0')])).toEqual(
    ['1.0.0', '2.0.0'].map((version) => `addon = { word = (hidden), version = "${version}" }\n`),
  );
});

renderTest('the diff of a dry run hides a secret in changed lines and in their context', async () => {
  const box = await sandbox('buoy');
  const base = `secretGenerator: [{name: a, literals: [a=hush]}]\nresources:\n- ${box.raw('buoy', 'v1.0.0')}\n`;
  box.write(fleet(base));
  const inPlace = await box.ok('pin --version 2.0.0 base --dry-run');
  const { diff } = await box.json('pin --version 2.0.0 dev/eu --dry-run');
  expect(inPlace).toContain(
    ` secretGenerator: [{name: a, literals: [a=(hidden)]}]\n resources:\n-- ${box.raw('buoy', 'v1.0.0')}\n+- ${box.raw('buoy', 'v2.0.0')}`,
  );
  expect(diff).toMatch(/^\+secretGenerator.*a=\(hidden\)/m);
  expect(inPlace + diff).not.toContain('hush');
});

renderTest("kustomize's errors do not quote an env file or a literal", async () => {
  const box = await sandbox();
  box.write({
    'env/kustomization.yaml': 'secretGenerator: [{name: a, envs: [a.env]}]\n',
    'env/a.env': Buffer.from('A=hush\xe9\n', 'latin1'),
    'literal/kustomization.yaml': 'secretGenerator: [{name: a, literals: [hush]}]\n',
  });
  expect((await box.exits(2, 'build env')).stderr).toMatch(/\[a.env\]: a line is not UTF-8 text\n$/);
  expect((await box.exits(2, 'build literal')).stderr).toMatch(/KV pairs: an entry of literals is not KEY=VALUE\n$/);
});

testWith('helm')("helm's errors do not quote a value", async () => {
  const box = await sandbox();
  box.commit();
  box.write({
    'app.yaml':
      'apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n  source: {repoURL: https://git.example/ours.git, path: chart, helm: {valuesObject: {a: hush-a}, parameters: [{name: b, value: hush-b}]}}\n',
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0\n',
    'chart/templates/a.yaml':
      '{{ printf "%s, %s and %s are too short" .Values.a .Values.b (b64enc .Values.a) | fail }}\n',
  });
  box.git('remote', 'add', 'origin', 'https://git.example/ours.git');
  expect(await box.ok('diff --base HEAD --json')).toContain('(hidden), (hidden) and (hidden) are too short');
});

test('diff OLD NEW hides the values of an ignored file, but not those that the committed one shows', async () => {
  const box = await sandbox();
  const map = (data) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: ${data}\n`;
  box.write({ '.gitignore': 'local/\n', 'a.yaml': map('{a: shown}'), 'local/a.yaml': map('{a: hush, b: shown}') });
  const { targets } = await box.json('diff a.yaml local/a.yaml');
  expect(targets[0].changed[0].fields.map(({ after }) => after)).toEqual(['(hidden)', 'shown']);
});
