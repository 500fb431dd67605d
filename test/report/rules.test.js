import { expect, test } from 'vitest';
import { appliedBy } from '../../src/kube/deployer.ts';
import { summarise } from '../../src/report/compare/fields.ts';
import { buildReport } from '../../src/report/report.ts';
import { sandbox } from '../support/sandbox.js';
import { labelledRefusals, predictRefusals } from '../support/update-cases.js';

const object = (apiVersion, kind, name, fields) => ({ apiVersion, kind, metadata: { name }, ...fields });
const role = (...rules) =>
  object('rbac.authorization.k8s.io/v1', 'Role', 'r', {
    rules: rules.map(([verbs, resources, more]) => ({ apiGroups: [''], verbs, resources, ...more })),
  });
const pods = (kind, spec, container) =>
  object('apps/v1', kind, 'app', {
    spec: { template: { spec: { containers: [{ name: 'c', image: 'app:1', ...container }], ...spec } } },
  });
const crd = (versions) =>
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'tides.sea.example', {
    spec: {
      group: 'sea.example',
      names: { kind: 'Tide' },
      versions: Object.entries(versions).map(([name, spec], index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: { openAPIV3Schema: { properties: { spec } } },
      })),
    },
  });

const report = (before, after, settings = {}) =>
  buildReport('app', { before: appliedBy(before), after: appliedBy(after) }, settings);
const messages = (rule, ...args) =>
  report(...args)
    .findings.filter((finding) => finding.rule === rule)
    .map(({ message }) => message);

test.for(['client', 'server'])('predicts what the API server refuses, %s-side', async (mode) => {
  expect(await predictRefusals(await sandbox(), mode)).toEqual(labelledRefusals(mode));
});

test('a new API version or group is a change, not a removal', () => {
  const { removed, changed } = report(
    [object('extensions/v1beta1', 'Ingress', 'a')],
    [object('networking.k8s.io/v1', 'Ingress', 'a')],
  );
  expect([removed, changed[0].fields]).toEqual([
    [],
    [{ path: 'apiVersion', before: 'extensions/v1beta1', after: 'networking.k8s.io/v1' }],
  ]);
});

test('a removal hints at what took its place, and only then', () => {
  const before = [pods('Deployment'), object('v1', 'Service', 'webhook'), object('v1', 'ConfigMap', 'gone')];
  const after = [pods('StatefulSet'), object('v1', 'Service', 'sea-webhook'), object('v1', 'ConfigMap', 'other')];
  expect(report(before, after).removed.map(({ hint }) => hint)).toEqual([
    undefined,
    'probably changed kind: now StatefulSet app',
    'probably renamed: now Service sea-webhook',
  ]);
});

test('an API that is gone is a warning until the version of the cluster is known', () => {
  const found = (kubeVersion) =>
    report([], [object('policy/v1beta1', 'PodDisruptionBudget', 'a')], { kubeVersion }).findings;
  expect(found(undefined)).toMatchObject([
    { rule: 'api-removed', severity: 'warning', message: expect.stringContaining('1.25') },
  ]);
  expect(found(undefined)[0].rejected).toBeUndefined();
  expect(found(24)).toEqual([]);
  expect(found(25)).toMatchObject([{ severity: 'error', rejected: true }]);
});

test('a Job that deletes itself, and a claim that grows, are only warnings', () => {
  const job = (image) =>
    object('batch/v1', 'Job', 'a', { spec: { ...pods('', {}, { image }).spec, ttlSecondsAfterFinished: 0 } });
  const claim = (storage) =>
    object('v1', 'PersistentVolumeClaim', 'a', { spec: { resources: { requests: { storage } } } });
  expect(report([job('a:1'), claim('1Gi')], [job('a:2'), claim('2Gi')]).findings).toMatchObject([
    {
      rule: 'immutable-field',
      severity: 'warning',
      rejected: true,
      message: expect.stringContaining('differs in image'),
    },
    { rule: 'claim-grows', severity: 'warning' },
  ]);
});

test('schema changes that break stored objects name your own that they hit', () => {
  const list = (properties) => ({ type: 'array', items: { properties } });
  const old = {
    properties: {
      port: { type: 'integer' },
      steps: list({ old: {} }),
      open: { properties: { a: {} } },
      mode: {},
      size: {},
    },
  };
  const next = {
    required: ['mode', 'size'],
    properties: {
      port: { type: 'string' },
      steps: list({}),
      open: { 'x-kubernetes-preserve-unknown-fields': true },
      mode: {},
      size: { default: 1 },
      fresh: { required: ['a'] },
    },
  };
  const own = [
    object('sea.example/v1', 'Tide', 'neap', { spec: { mode: 'a', steps: [{ old: 1 }] } }),
    object('sea.example/v0', 'Tide', 'spring', { spec: {} }),
  ];
  const sides = [
    [crd({ v1: old, v0: old }), ...own],
    [crd({ v1: next }), ...own],
  ];
  expect(messages('crd-breaking', ...sides)).toEqual([
    'CRD tides.sea.example removes spec.steps[].old. This hits your Tide neap.',
    'CRD tides.sea.example no longer serves v0. This hits your Tide spring.',
    'CRD tides.sea.example now requires spec.mode.',
    'CRD tides.sea.example changes the type of spec.port.',
  ]);
  expect(messages('api-removed', ...sides)).toEqual([
    'Tide spring will be refused: it uses sea.example/v0, which its CRD does not serve.',
  ]);
});

test('permissions are compared by what they allow, not by how they are written', () => {
  const sides = [
    [role([['*'], ['pods']], [['get'], ['secrets'], { resourceNames: ['a'] }])],
    [role([['get'], ['pods', 'secrets']], [['list'], ['pods']])],
  ];
  expect(messages('rbac-widened', ...sides)).toEqual(['Role r gains get on secrets.']);
  expect(messages('rbac-narrowed', ...sides)).toEqual(['Role r loses * on pods.']);
});

test('a binding to a role from elsewhere widens access', () => {
  const binding = object('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'b', {
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'sea', name: 'a' }],
  });
  expect(messages('rbac-widened', [], [binding])).toEqual([
    'ClusterRoleBinding b gives ClusterRole cluster-admin to ServiceAccount sea/a.',
  ]);
  expect(messages('rbac-widened', [binding], [{ ...binding, metadata: { name: 'renamed' } }])).toEqual([]);
});

test('only new privileges and new webhooks are reported', () => {
  const after = pods('DaemonSet', { hostNetwork: true, hostPID: true }, { securityContext: { privileged: true } });
  expect(messages('privileged', [pods('DaemonSet', { hostNetwork: true })], [after])).toEqual([
    'DaemonSet app now runs with privileged, hostPID.',
  ]);
  const init = { initContainers: [{ name: 'i', securityContext: { privileged: true } }] };
  const more = { securityContext: { privileged: true }, ports: [{ hostPort: 80 }] };
  expect(messages('privileged', [pods('DaemonSet', init)], [pods('DaemonSet', init, more)])).toEqual([
    'DaemonSet app now runs with privileged in more places, hostPort 80.',
  ]);
  const hooks = (...names) =>
    object('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'm', {
      webhooks: names.map((name) => ({ name, rules: [{ resources: ['pods'] }] })),
    });
  expect(messages('new-webhook', [hooks('a')], [hooks('a', 'b')])).toEqual([
    'MutatingWebhookConfiguration m adds the webhook b on pods (failurePolicy Fail).',
  ]);
});

const securityContext = (fields) => ({ securityContext: fields });

test.for([
  ['privileged', {}, securityContext({ privileged: true })],
  ['allowPrivilegeEscalation', {}, securityContext({ allowPrivilegeEscalation: true })],
  ['runAsUser 0', {}, securityContext({ runAsUser: 0 })],
  ['runAsUser 0', securityContext({ runAsUser: 0 }), {}],
  ['capability SYS_ADMIN', {}, securityContext({ capabilities: { add: ['NET_BIND_SERVICE', 'SYS_ADMIN'] } })],
  ['hostNetwork', { hostNetwork: true }, {}],
  ['hostPID', { hostPID: true }, {}],
  ['hostIPC', { hostIPC: true }, {}],
  ['hostPath /var/run', { volumes: [{ name: 'run', hostPath: { path: '/var/run' } }] }, {}],
  ['hostPort 80', {}, { ports: [{ containerPort: 8080, hostPort: 80 }] }],
])('%s is reported when a workload gains it, and not when it had it before (%#)', ([privilege, spec, container]) => {
  const after = [pods('Deployment', spec, container)];
  expect(messages('privileged', [pods('Deployment')], after)).toEqual([`Deployment app now runs with ${privilege}.`]);
  expect(messages('privileged', after, [pods('Deployment', spec, { ...container, image: 'app:2' })])).toEqual([]);
});

test('the unprivileged values of those fields are not reported', () => {
  const spec = { hostNetwork: false, hostPID: false, hostIPC: false, volumes: [{ name: 'tmp', emptyDir: {} }] };
  const container = {
    securityContext: { privileged: false, allowPrivilegeEscalation: false, runAsUser: 1000 },
    ports: [{ containerPort: 8080, hostPort: 0 }, { containerPort: 9090 }],
  };
  expect(messages('privileged', [pods('Deployment')], [pods('Deployment', spec, container)])).toEqual([]);
});

test('images are listed old and new, and one that floats is a finding', () => {
  const withImage = (image) => [pods('Deployment', {}, { image })];
  expect(report(withImage('host:5000/app:1'), withImage('host:5000/app')).images).toEqual([
    { name: 'host:5000/app', before: ['1'], after: ['latest'] },
  ]);
  const floats = (image) => messages('floating-image', [], withImage(image)).length > 0;
  expect(['app', 'app:latest', 'app:1', 'app:latest@sha256:0'].map(floats)).toEqual([true, true, false, false]);
});

test('lists are matched by name', () => {
  const env = (...pairs) => [pods('Deployment', {}, { env: pairs.map(([name, value]) => ({ name, value })) })];
  expect(report(env(['A', '1'], ['B', '1']), env(['B', '2'], ['A', '1'])).changed[0].fields).toEqual([
    { path: 'spec.template.spec.containers[c].env[B].value', before: '1', after: '2' },
  ]);
});

test('a schema that closes, narrows a type or loses a top-level field breaks what you have', () => {
  const found = (old, next, own = { spec: { a: 'x' } }) => {
    const tide = object('sea.example/v1', 'Tide', 'neap', own);
    return report([old, tide], [next, tide]).findings.map(
      ({ severity, message }) => `${severity} ${message.slice(22)}`,
    );
  };
  const closed = crd({ v1: { type: 'object', properties: { b: {} } } });
  for (const open of [{ 'x-kubernetes-preserve-unknown-fields': true }, { additionalProperties: { type: 'string' } }]) {
    const old = crd({ v1: { type: 'object', ...open } });
    expect(found(old, closed)).toEqual(['error drops unknown fields of spec. This hits your Tide neap.']);
    expect(found(old, closed, { spec: { b: 'x' } })).toEqual(['warning drops unknown fields of spec.']);
  }
  const [either, integer] = [{ 'x-kubernetes-int-or-string': true }, { type: 'integer' }].map((v1) => crd({ v1 }));
  expect([found(either, integer, {}), found(integer, either, {})]).toEqual([['warning changes the type of spec.'], []]);
  const wider = structuredClone(closed);
  Object.assign(wider.spec.versions[0].schema.openAPIV3Schema.properties, { config: {}, status: {} });
  expect(found(wider, closed, {})).toEqual(['warning removes config.']);
});

test('aggregation, a lost subject and a webhook that reaches further are reported', () => {
  const viewer = {
    ...role(),
    metadata: { name: 'r', labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } },
  };
  expect(messages('rbac-widened', [role()], [viewer])).toEqual(['Role r now adds its rules to ClusterRole view.']);
  const binding = (...names) =>
    object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'b', {
      roleRef: { kind: 'Role', name: 'r' },
      subjects: names.map((name) => ({ kind: 'Group', name })),
    });
  expect(messages('rbac-narrowed', [binding('a', 'b')], [binding('a')])).toEqual([
    'RoleBinding b takes Role r from Group b.',
  ]);
  const hook = (failurePolicy, ...resources) => [
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'v', {
      webhooks: [{ name: 'a', failurePolicy, rules: [{ resources }] }],
    }),
  ];
  expect(messages('new-webhook', hook('Ignore', 'pods'), hook('Fail', 'pods'))[0]).toMatch('failurePolicy Fail');
  expect(messages('new-webhook', hook('Fail', 'pods'), hook('Fail', '*'))[0]).toMatch('extends the webhook a to *');
  expect(messages('new-webhook', hook('Fail', '*'), hook('Ignore', 'pods'))).toEqual([]);
});

test('an API that is too new is refused, and a removed object is named by one that is served', () => {
  const policy = object('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy', 'p');
  expect([29, 30].map((kubeVersion) => messages('api-removed', [], [policy], { kubeVersion }).length)).toEqual([1, 0]);
  const old = [
    object('autoscaling/v2beta2', 'HorizontalPodAutoscaler', 'a'),
    object('policy/v1beta1', 'PodSecurityPolicy', 'a'),
  ];
  expect(report(old, [], { kubeVersion: 34 }).removed.map(({ apiVersion }) => apiVersion)).toEqual([
    'autoscaling/v2',
    undefined,
  ]);
});

test('old and new values can be told apart', () => {
  const shown = (before, after) => {
    const [{ fields }] = report(
      ...[before, after].map((a) => [object('v1', 'ConfigMap', 'c', { data: { a } })]),
    ).changed;
    return [fields[0].before, fields[0].after];
  };
  const lines = 'line\n'.repeat(1000);
  expect(shown(`${lines}a: 1\n${lines}`, `${lines}a: 2\n${lines}`)).toEqual(['…a: 1…', '…a: 2…']);
  expect(shown('1', 1)).toEqual(['"1"', '1']);
  expect(shown('a:\n b: 1\n', 'a:\n  b: 1\n')).toEqual(['"… b: 1"', '"…  b: 1"']);
});

test('a selector is not a version label, and each generateName is an object', () => {
  const budget = (version) => [
    object('policy/v1', 'PodDisruptionBudget', 'a', { spec: { selector: { matchLabels: { version } } } }),
  ];
  expect(summarise(report(budget('a'), budget('b')).changed[0].fields)).toBe('selector');
  const jobs = (...images) =>
    images.map((image) => ({ ...pods('Job', {}, { image }), metadata: { generateName: 'j-' } }));
  expect(report(jobs('a:1', 'b:1'), jobs('a:2', 'b:1')).changed).toHaveLength(1);
});
