import { expect, test } from 'vitest';
import { appliedBy } from '../../src/kube/deployer.ts';
import { changedFields } from '../../src/report/compare/fields.ts';
import { buildReport } from '../../src/report/report.ts';

const HOLDERS = {
  'a Helm value': (word) => ({ values: { adminPassword: word } }),
  'a mapping of credentials': (word) => ({ values: { auth: { admin: word } } }),
  'an env entry': (word) => ({ env: [{ name: 'SECRET_KEY_BASE', value: word }] }),
  'a Helm parameter': (word) => ({ parameters: [{ name: 'db.password', value: word }] }),
  'a flag': (word) => ({ args: [`--token=${word}`] }),
  'the argument after a flag': (word) => ({ args: ['--api-key', word] }),
  'a shell command': (word) => ({ command: ['sh', '-c', `login --password ${word} --quiet`] }),
  'a URL': (word) => ({ database: `postgres://app:${word}@db/app` }),
  'a URL parameter': (word) => ({ source: `https://example.test/a?access_token=${word}` }),
  'YAML in a string': (word) => ({ config: `db:\n  host: db\n  password: |\n    ${word}\n` }),
  'env entries in a string': (word) => ({ config: `env:\n- name: TOKEN\n  value: ${word}\n` }),
  'JSON in a command': (word) => ({ command: [`curl -d '{"password":"${word}"}'`] }),
  'an INI file': (word) => ({ config: `[smtp]\r\npassword = ${word}\r\n` }),
  'a Redis config': (word) => ({ config: `port 6379\nrequirepass ${word}\n` }),
  'a token under an innocent key': (word) => ({ id: `sk_live_0123456789abcdef${word}` }),
  'a chat webhook': (word) => ({ notify: `https://sea.webhook.office.com/webhookb2/${word}` }),
  'a signed URL': (word) => ({ source: `https://example.test/a?sv=1&sig=${word}` }),
  XML: (word) => ({ config: `<password>${word}</password>` }),
  'a private key': (word) => ({ file: `-----BEGIN PRIVATE KEY-----\n${word}\n-----END PRIVATE KEY-----\n` }),
};

test.each(Object.keys(HOLDERS))('a credential in %s is hidden, and its change is still reported', (name) => {
  const [old, next] = ['tide-one', 'tide-two'].map((word) => ({ spec: HOLDERS[name](word) }));
  for (const sides of [
    [old, next],
    [{}, next],
    [old, {}],
  ]) {
    const fields = changedFields(...sides);
    expect(fields).toHaveLength(1);
    expect(JSON.stringify(fields)).not.toMatch(/tide-|\uE000/);
  }
});

test('a private key in base64 is hidden, and a certificate is not', () => {
  const pem = (type) => Buffer.from(`-----BEGIN ${type}-----\ntide\n`).toString('base64');
  const fields = changedFields({}, { a: pem('RSA PRIVATE KEY'), b: pem('CERTIFICATE') });
  expect(fields.map(({ after }) => after)).toEqual(['(hidden)', pem('CERTIFICATE')]);
});

test('names and switches that only sound like credentials are shown', () => {
  const pod = (word, isOn) => ({
    automountServiceAccountToken: isOn,
    tolerations: [{ key: word, operator: 'Exists' }],
    volumes: [{ name: 'tls', secret: { secretName: word } }],
    env: [{ name: 'TOKEN', valueFrom: { secretKeyRef: { name: 'login', key: word } } }],
    args: [`--token-file=${word}`],
  });
  expect(changedFields(pod('a', true), pod('b', false)).map(({ after }) => after)).toEqual([
    'false',
    'b',
    'b',
    'b',
    '--token-file=b',
  ]);
});

test('no finding quotes an object that was rendered with the values of a Secret', () => {
  const object = (apiVersion, kind, rest) => ({ apiVersion, kind, metadata: { name: 'one' }, ...rest });
  const rbac = (kind, rest) => object('rbac.authorization.k8s.io/v1', kind, rest);
  const objects = (word) =>
    appliedBy([
      rbac('ClusterRole', {
        rules: [{ apiGroups: [''], resources: ['secrets'], resourceNames: [word], verbs: ['get'] }],
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { team: word } }] },
      }),
      rbac('ClusterRoleBinding', {
        roleRef: { kind: 'ClusterRole', name: 'one' },
        subjects: [{ kind: 'User', name: word }],
      }),
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', { webhooks: [{ name: word }] }),
      object('apps/v1', 'DaemonSet', {
        spec: {
          template: { spec: { containers: [{ name: 'c' }], volumes: [{ name: 'host', hostPath: { path: word } }] } },
        },
      }),
    ]).map((manifest) => ({ ...manifest, isSensitive: true }));
  const report = buildReport('app', { before: objects('tide-one'), after: objects('tide-two') }, {});
  expect(report.findings.map(({ rule }) => rule)).toEqual(
    expect.arrayContaining(['privileged', 'new-webhook', 'rbac-widened', 'rbac-narrowed']),
  );
  expect(JSON.stringify(report.findings)).not.toContain('tide-');
  expect(report.changed.filter(({ sides }) => sides)).toEqual([]);
});
