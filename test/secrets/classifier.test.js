import { expect, test } from 'vitest';
import { changedFields } from '../../src/report/compare/fields.ts';
import { withHiddenValues } from '../../src/secrets/files.ts';
import { notePlainFile, notePrivateFile, redact } from '../../src/secrets/known.ts';
import { secretsOfFiles, secretsOfRelease, withoutValues } from '../../src/secrets/tool-errors.ts';
import { dumpYaml } from '../../src/yaml/data.ts';

/** An object as the report shows it, and as the diff of a dry run shows it in YAML and in HCL. */
async function viewsOf(object) {
  const hcl = `locals {\n  values = ${JSON.stringify(object)}\n}\n`;
  const [[yaml], [terraform]] = await Promise.all([
    withHiddenValues('a.yaml', [dumpYaml(object), '']),
    withHiddenValues('a.tf', [hcl, '']),
  ]);
  return [JSON.stringify(changedFields({}, object)), yaml, terraform];
}

test.for([
  { kind: 'ConfigMap', binaryData: { blob: 'hush' } },
  { args: ['--db-password', 'hush'] },
  { init: "CREATE ROLE app WITH LOGIN ENCRYPTED PASSWORD 'hush''s';" },
  { init: "create user 'app'@'%' identified with caching_sha2_password by 'hush';" },
  { init: 'CREATE USER app IDENTIFIED BY hush;' },
  { init: "SET PASSWORD FOR app = PASSWORD('hush');" },
  { php: "<?php\ndefine( 'DB_PASSWORD', 'hush' );\n" },
  { php: "$config['db_pass'] = 'hush';\n" },
  { php: "return ['password' => 'hush'];" },
  { netrc: 'machine sea.example login app password hush' },
  { netrc: 'machine sea.example\n  login app\n  password hush\n' },
  { pgpass: 'db:5432:app:app:hush' },
  { run: 'mysql -u app -phush app' },
  { env: [{ name: 'DB_PW', value: 'hush' }] },
  { DB_PASS_PROD: 'hush' },
  { dbPassProd: 'hush' },
  { script: 'export GITHUB_PAT=hush' },
])('every view hides the secret in %j', async (object) => {
  for (const view of await viewsOf(object)) {
    expect(view).not.toContain('hush');
    expect(view).toContain('(hidden)');
  }
});

test.for([
  { PATH: 'shown', pattern: 'shown', passHostHeader: 'shown', 'ssl-passthrough': 'shown', compat: 'shown' },
  { env: [{ name: 'RELATED_IMAGE_TOKEN_MINTER', value: 'shown' }] },
  { 'external-secrets': '0.9.1' },
  { help: 'A user is identified by its name. Change the password often.' },
  { url: 'https://sea.example/external-secrets//deploy?ref=shown' },
])('no view hides any of %j', async (object) => {
  for (const view of await viewsOf(object)) expect(view).not.toContain('(hidden)');
});

test.for([
  'locals {\n  a = "x-${sensitive("hush")}"\n  b = upper(sensitive({ c = "hush" }).c)\n  d = "shown"\n}\n',
  'resource "helm_release" "a" {\n  set_sensitive = [{ name = "shown", value = "hush" }]\n}\n',
  'resource "helm_release" "a" {\n  dynamic "set_sensitive" {\n    for_each = { a = "hush" }\n    content {\n      name = "shown"\n      value = "hush"\n    }\n  }\n}\n',
])('what Terraform marks is hidden in %j', async (text) => {
  const [hidden] = await withHiddenValues('a.tf', [text, '']);
  expect(hidden).not.toContain('hush');
  expect(hidden).toContain('shown');
});

test('the rest of a line of JSON stays in view', () => {
  const [{ after }] = changedFields({}, { config: '{"password":"hush","useToken":true,"mode":"shown"}' });
  expect(after).toBe('{"password":(hidden),"useToken":true,"mode":"shown"}');
});

test('the diff of a private file shows only the value that changes', async () => {
  const text = (version) => `pin: 12\nword: >\n  murk\n  murk\nversion: ${version}\n`;
  notePrivateFile('private.yaml', text('1.0.0'), () => false);
  const [, after] = await withHiddenValues('private.yaml', [text('1.0.0'), text('2.0.0')]);
  expect(after).toBe('pin: (hidden)\nword: >\n  (hidden)\n  (hidden)\nversion: 2.0.0\n');
});

test("a tool's error keeps the words that merely contain a value", () => {
  const files = new Map([['values.yaml', Buffer.from('password: flux\nauth: {user: toolkit}\nsortBy: name\n')]]);
  const message = 'no name for source.toolkit.fluxcd.io in flux-system; pass --namespace';
  for (const values of [secretsOfFiles(files), secretsOfRelease(files, 'chart', [])]) {
    expect(withoutValues(`${message} for "flux"`, values)).toBe(`${message} for "(hidden)"`);
  }
});

test("a private file's ordinary values garble nothing", () => {
  notePrivateFile(
    'a.yaml',
    'level: warning\nhome: harbour-system\nversion: 1.2.3\nword: otter\npin: 90210\nlong: lantern-77\n',
    () => false,
  );
  notePlainFile(Buffer.from('namespace: harbour-system\npassword: lantern-77\n'));
  expect(redact('warning: harbour-system 1.2.3 lantern-77')).toBe('warning: harbour-system 1.2.3 (hidden)');
  const fields = changedFields({}, { a: 'sea-otter', b: 'potter', c: 90_210, d: btoa('otter'), e: 'harbour-system' });
  expect(fields.map(({ after }) => after)).toEqual([
    'sea-(hidden)',
    'potter',
    '(hidden)',
    '(hidden)',
    'harbour-system',
  ]);
});
