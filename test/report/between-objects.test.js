// The rules that judge one object against another, each with a like change that is sound.
import { expect, test } from 'vitest';
import { appliedBy, KUBECTL } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';

const object = (apiVersion, kind, name, fields, metadata) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'sea', ...metadata },
  ...fields,
});
const workload = (container, pod, { kind = 'Deployment', name = 'kelp', app = 'kelp', ...spec } = {}) =>
  object('apps/v1', kind, name, {
    spec: {
      selector: { matchLabels: { app } },
      template: {
        metadata: { labels: { app } },
        spec: { containers: [{ name: 'a', image: 'a:1', ...container }], ...pod },
      },
      ...spec,
    },
  });
const service = (ports, more) =>
  object('v1', 'Service', 'kelp', { spec: { selector: { app: 'kelp' }, ports, ...more } });
const secret = (stringData) => object('v1', 'Secret', 'login', { stringData });
const external = (spec) => object('external-secrets.io/v1', 'ExternalSecret', 'login', { spec });
const reader = (more) =>
  workload({ env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'login', key: 'user', ...more } } }] });
const rbac = (kind, name, fields) => object('rbac.authorization.k8s.io/v1', kind, name, fields);
const role = (name, ...rules) =>
  rbac('ClusterRole', name, {
    rules: rules.map(([verbs, resources, more]) => ({ apiGroups: [''], verbs, resources, ...more })),
  });
const binding = (name, kind = 'ClusterRoleBinding') =>
  rbac(kind, name, {
    roleRef: { kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', name: 'kelp', namespace: 'sea' }],
  });
const policy = (spec) =>
  object('networking.k8s.io/v1', 'NetworkPolicy', 'fence', { spec: { podSelector: {}, ...spec } });
const crd = (...versions) =>
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'tides.sea.test', {
    spec: {
      group: 'sea.test',
      scope: 'Namespaced',
      names: { kind: 'Tide', plural: 'tides' },
      versions: versions.map((name, index) => ({ name, served: !name.includes('alpha'), storage: index === 0 })),
    },
  });
const claims = { kind: 'StatefulSet', volumeClaimTemplates: [{ metadata: { name: 'data' } }] };
const namespace = (level) =>
  object('v1', 'Namespace', 'sea', {}, { labels: { 'pod-security.kubernetes.io/enforce': level } });
const WEB = [{ name: 'web', port: 80 }];
const route = (port) =>
  object('gateway.networking.k8s.io/v1', 'HTTPRoute', 'front', {
    spec: { rules: [{ backendRefs: [{ name: 'kelp', port }] }] },
  });
const RELEASE = { crds: 'create', takesOwnership: true, runsHooks: true };
const HELM = { ...KUBECTL, tool: 'helm', release: { runner: 'helm', install: RELEASE, upgrade: RELEASE } };
const FLUX = { ...KUBECTL, tool: 'flux', apply: 'server-side' };
const tide = object('sea.test/v1', 'Tide', 'low');

function loud(before, after, deployer) {
  const restOfCluster = { neighbours: [], mayHide: () => false };
  const { findings } = buildReport(
    'app',
    { before: appliedBy(before, deployer), after: appliedBy(after, deployer), restOfCluster },
    {},
  );
  return findings
    .filter(({ severity, rule }) => severity !== 'note' && rule !== 'removed')
    .map(({ severity, rule }) => `${severity} ${rule}`)
    .join();
}

test.for([
  ['a needed Secret goes', [reader(), secret({ user: 'a' })], [reader()], 'error broken-reference'],
  ['an optional Secret goes', [reader({ optional: true }), secret({ user: 'a' })], [reader({ optional: true })], ''],
  ['a needed key goes', [reader(), secret({ user: 'a' })], [reader(), secret({ name: 'a' })], 'error broken-reference'],
  ['an ExternalSecret takes over', [reader(), secret({ user: 'a' })], [reader(), external({ dataFrom: [{}] })], ''],
  [
    'an ExternalSecret drops the key',
    [reader(), external({ data: [{ secretKey: 'user' }] })],
    [reader(), external({ data: [{ secretKey: 'name' }] })],
    'error broken-reference',
  ],
  ['a new reference dangles', [workload()], [reader()], 'warning broken-reference'],
  ['an old reference dangles', [reader()], [{ ...reader(), spec: { ...reader().spec, replicas: 2 } }], ''],
  [
    'an operator may make it',
    [workload()],
    [reader(), object('db.test/v1', 'Cluster', 'db', { spec: { secret: 'login' } })],
    '',
  ],
  ['a route loses its port', [service(WEB), route(80)], [service([{ port: 81 }]), route(80)], 'error broken-reference'],
  ['a port with no user goes', [service(WEB)], [service([{ port: 81 }])], 'warning port-removed'],
  [
    'a load balancer moves to a second Service',
    [service([...WEB, { port: 81 }], { type: 'LoadBalancer' })],
    [
      service(WEB),
      { ...service([{ port: 81 }], { type: 'LoadBalancer' }), metadata: { name: 'outer', namespace: 'sea' } },
    ],
    '',
  ],
  ['a port is renamed', [service(WEB), route(80)], [service([{ name: 'http', port: 80 }]), route(80)], ''],
  [
    'a selector misses',
    [service(WEB), workload()],
    [service(WEB, { selector: { app: 'reef' } }), workload()],
    'warning broken-reference',
  ],
  [
    'the level rises over a pod',
    [namespace('baseline'), workload()],
    [namespace('restricted'), workload()],
    'warning pod-security',
  ],
  ['a baseline pod arrives', [namespace('baseline')], [namespace('baseline'), workload()], ''],
  [
    'PostgreSQL 15 to 16',
    [workload({ image: 'postgres:15.6' }, {}, claims)],
    [workload({ image: 'postgres:16.1' }, {}, claims)],
    'warning stored-state',
  ],
  [
    'PostgreSQL 15.6 to 15.7',
    [workload({ image: 'postgres:15.6' }, {}, claims)],
    [workload({ image: 'postgres:15.7' }, {}, claims)],
    '',
  ],
  ['PostgreSQL with no claim', [workload({ image: 'postgres:15.6' })], [workload({ image: 'postgres:16.1' })], ''],
  [
    'a StatefulSet is renamed',
    [workload({}, {}, claims)],
    [workload({}, {}, { ...claims, name: 'reef' })],
    'warning stored-state',
  ],
  ['a new storage version', [crd('v1')], [crd('v2', 'v1')], 'warning stored-state'],
  ['storage moves to a known version', [crd('v1', 'v2')], [crd('v2', 'v1')], ''],
  ['an unserved version goes', [crd('v1', 'v1alpha1')], [crd('v1')], 'warning crd-version-dropped'],
  ['running pods are fenced in', [workload()], [workload(), policy()], 'warning new-policy'],
  ['the policy allows all', [workload()], [workload(), policy({ ingress: [{}] })], ''],
  ['new pods come fenced in', [secret({})], [secret({}), workload(), policy()], ''],
  ['a short digest', [workload()], [workload({ image: `a@sha256:${'0'.repeat(63)}` })], 'error invalid-object'],
  ['a CRD and its object under Helm', [workload()], [workload(), crd('v1'), tide], 'error invalid-object', HELM],
  ['a CRD and its object under Flux', [workload()], [workload(), crd('v1'), tide], '', FLUX],
  ['no namespace under Flux', [], [{ ...secret({}), metadata: { name: 'a' } }], 'error invalid-object', FLUX],
  ['a role reads pods', [role('a')], [role('a', [['get', 'list'], ['pods']])], ''],
  ['a role reads Secrets', [role('a')], [role('a', [['get'], ['secrets']])], 'warning rbac-widened'],
  ['a role reads its own Secret', [role('a')], [role('a', [['get'], ['secrets'], { resourceNames: ['own'] }])], ''],
  ['watch beside list', [role('a', [['list'], ['secrets']])], [role('a', [['list', 'watch'], ['secrets']])], ''],
  [
    'a role for an account that has everything',
    [role('all', [['*'], ['*']]), binding('all')],
    [role('all', [['*'], ['*']]), binding('all'), role('b', [['get'], ['secrets']]), binding('b', 'RoleBinding')],
    '',
  ],
  ['a binding to view', [], [binding('view')], ''],
  ['a binding to admin', [], [binding('admin')], 'warning rbac-widened'],
])('%s', ([, before, after, expected, deployer]) => {
  expect(loud(before, after, deployer)).toBe(expected);
});

test('an edited generator is a changed ConfigMap', () => {
  const generated = (hash, data) => appliedBy([object('v1', 'ConfigMap', `kelp-${hash}`, { data })]);
  const report = buildReport(
    'app',
    { before: generated('5hb2k8mt7c', { a: '1' }), after: generated('g96fdc4m2t', { a: '2' }) },
    {},
  );
  expect([report.removed, report.added, report.findings]).toEqual([[], [], []]);
  expect(report.changed[0].fields).toContainEqual({ path: 'data.a', before: '1', after: '2' });
});
