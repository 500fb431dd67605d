import { expect, test } from 'vitest';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';

const severities = (rule, before, after) =>
  buildReport('app', { before: appliedBy(before), after: appliedBy(after) }, {})
    .findings.filter((finding) => finding.rule === rule)
    .map(({ severity }) => severity);

const apiVersion = 'rbac.authorization.k8s.io/v1';
const role = (name, resource, verb, { holder = 'operator', group = '', labels } = {}) => [
  {
    apiVersion,
    kind: 'ClusterRole',
    metadata: { name, labels },
    rules: [{ apiGroups: [group], resources: [resource], verbs: [verb] }],
  },
  {
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', namespace: 'sea', name: holder }],
  },
];
const crd = (properties = {}) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'shells.sea.test' },
  spec: {
    group: 'sea.test',
    names: { kind: 'Shell', plural: 'shells' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { properties } } }],
  },
});
const secrets = role('old', 'secrets', 'get');
const toView = { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' };

test.for([
  ['a renamed role', role('new', 'secrets', 'get'), []],
  ['a renamed role for another holder', role('new', 'secrets', 'get', { holder: 'web' }), ['warning']],
  ['access that the holder had', [...secrets, ...role('new', 'secrets', 'get')], ['note']],
  [
    'such access in an aggregated role',
    [...secrets, ...role('new', 'secrets', 'get', { labels: toView })],
    ['warning', 'warning'],
  ],
  ['reading namespaces', role('old', 'namespaces', 'list'), ['note']],
  ['deleting namespaces', role('old', 'namespaces', 'delete'), ['warning']],
  ["reading the addon's own kind", [crd(), ...role('old', 'shells', 'get', { group: 'sea.test' })], ['note']],
  ['creating a kind that is new', [crd(), ...role('old', 'shells', 'create', { group: 'sea.test' })], ['note']],
  ['recording events', role('old', 'events', 'create'), ['note']],
  ['taking leases in every namespace', role('old', 'leases', 'update', { group: 'coordination.k8s.io' }), ['note']],
])('rbac-widened for %s', ([, after, expected]) => {
  expect(severities('rbac-widened', secrets, after)).toEqual(expected);
});

test('a webhook on a kind that comes with it is a note', () => {
  const webhook = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'shells' },
    webhooks: [{ name: 'shells.sea.test', rules: [{ apiGroups: ['sea.test'], resources: ['shells'] }] }],
  };
  expect(severities('new-webhook', [], [crd(), webhook])).toEqual(['note']);
  expect(severities('new-webhook', [crd()], [crd(), webhook])).toEqual(['warning']);
});

test('a CRD with one version never calls its conversion webhook', () => {
  const one = { ...crd(), spec: { ...crd().spec, conversion: { strategy: 'Webhook' } } };
  const two = { ...one, spec: { ...one.spec, versions: [...one.spec.versions, { name: 'v2', served: true }] } };
  expect(severities('new-webhook', [crd()], [one])).toEqual([]);
  expect(severities('new-webhook', [one], [two])).toEqual(['warning']);
});

test.for([
  ['Validating', 'Ignore', 'note'],
  ['Validating', 'Fail', 'warning'],
  ['Mutating', 'Ignore', 'warning'],
])('a new %s webhook with failurePolicy %s is a %s', ([type, failurePolicy, severity]) => {
  const webhook = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: `${type}WebhookConfiguration`,
    metadata: { name: 'shells' },
    webhooks: [{ name: 'shells.sea.test', failurePolicy }],
  };
  expect(severities('new-webhook', [], [webhook])).toEqual([severity]);
});

test('a break deep in an embedded pod schema is a note, unless an object uses the field', () => {
  const withAlias = (properties) =>
    crd({
      spec: {
        properties: { pod: { properties: { containers: {}, restartPolicy: {}, dnsPolicy: {}, os: { properties } } } },
      },
    });
  const [old, next] = [withAlias({ name: {} }), withAlias({})];
  const user = {
    apiVersion: 'sea.test/v1',
    kind: 'Shell',
    metadata: { name: 'a' },
    spec: { pod: { os: { name: 'linux' } } },
  };
  expect(severities('crd-breaking', [old], [next])).toEqual(['note']);
  expect(severities('crd-breaking', [old, user], [next, user])).toEqual(['error']);
});
