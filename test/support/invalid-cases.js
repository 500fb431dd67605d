// Objects with one fault or oddity each, and the ways of applying that refuse them. test/cluster holds the labels
// against a real API server.
import { appliedBy, KUBECTL } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';

export const DEPLOYERS = {
  client: KUBECTL,
  server: { ...KUBECTL, apply: 'server-side' },
  helm: { ...KUBECTL, tool: 'helm', apply: 'three-way' },
};
const ALL = 'client server helm';

const LABELS = { app: 'kelp' };
export const deployment = (container = {}, pod = {}, spec = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'kelp' },
  spec: {
    selector: { matchLabels: LABELS },
    template: {
      metadata: { labels: LABELS },
      spec: { containers: [{ name: 'a', image: 'a:1', ...container }], ...pod },
    },
    ...spec,
  },
});
const object = (apiVersion, kind, rest) => ({ apiVersion, kind, metadata: { name: 'kelp' }, ...rest });
export const frond = (spec) => object('sea.test/v1', 'Frond', { spec: { size: 1, ...spec } });

const TEXT = { type: 'string' };
const FIELDS = {
  size: { type: 'integer' },
  shade: { ...TEXT, default: 'green' },
  note: TEXT,
  level: { ...TEXT, enum: ['low', 'high'] },
  every: { ...TEXT, pattern: '(?i)^[[:digit:]]+m$' },
  depth: { type: 'integer', minimum: 1 },
  maybe: { ...TEXT, nullable: true },
  port: { 'x-kubernetes-int-or-string': true },
  tags: { type: 'array', items: TEXT, 'x-kubernetes-list-type': 'set' },
  notes: { type: 'object', additionalProperties: TEXT },
  bare: { type: 'object' },
  free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties: { note: TEXT } },
  inner: { type: 'object', 'x-kubernetes-embedded-resource': true, properties: { note: TEXT } },
};
export const frondCrd = (properties = {}, required = []) => {
  const spec = { type: 'object', required: ['size', 'shade', ...required], properties: { ...FIELDS, ...properties } };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', {
    metadata: { name: 'fronds.sea.test' },
    spec: {
      group: 'sea.test',
      scope: 'Namespaced',
      names: { kind: 'Frond', plural: 'fronds' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
};

const claim = {
  metadata: { name: 'a' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: 1 } } },
};
const roleRef = { kind: 'Role', name: 'a' };
const probe = { httpGet: { port: 'web', httpHeaders: [{ name: 'A' }] } };
const port = (name, more) => ({ name, containerPort: 53, ...more });
const nodeName = { fieldRef: { fieldPath: 'spec.nodeName' } };
const labelled = (labels) =>
  deployment({}, {}, { template: { ...deployment().spec.template, metadata: { labels: { ...LABELS, ...labels } } } });

export const CASES = [
  ['env as a map', deployment({ env: { TIDE: 'low' } }), ALL],
  ['resources as an empty list', deployment({ resources: [] }), ALL],
  ['a number as an env value', deployment({ env: [{ name: 'A', value: 1 }] }), ALL],
  ['a string as replicas', deployment({}, {}, { replicas: '1' }), ALL],
  ['a boolean as a port', deployment({ livenessProbe: { tcpSocket: { port: true } } }), ALL],
  ['a number in a ConfigMap', object('v1', 'ConfigMap', { data: { a: 1 } }), ALL],
  ['a null image', deployment({ image: null }), ALL],
  ['an empty env name', deployment({ env: [{ name: '' }] }), ALL],
  ['a port with no number', deployment({ ports: [{ name: 'web' }] }), ALL],
  ['nulls', deployment({ env: null, args: [null], resources: null }, {}, { replicas: null }), ''],
  ['numbers as quantities', deployment({ resources: { limits: { cpu: 0.5, memory: 1000 } } }), ''],
  ['a header with no value', deployment({ livenessProbe: probe }), ''],
  ['a roleRef with no apiGroup', object('rbac.authorization.k8s.io/v1', 'RoleBinding', { roleRef }), ''],
  ['a PriorityClass with no value', object('scheduling.k8s.io/v1', 'PriorityClass'), ''],
  ['claim templates', { ...deployment({}, {}, { volumeClaimTemplates: [claim] }), kind: 'StatefulSet' }, ''],
  ['an unknown field', deployment({ tide: 'low' }), 'client server'],
  ['an unknown field that is null', deployment({ tide: null }), 'server'],
  ['a repeated env name', deployment({ env: [{ name: 'A' }, { name: 'A', value: 'b' }] }), 'server'],
  ['a repeated container port', deployment({ ports: [port('a'), port('b', { protocol: 'TCP' })] }), 'server'],
  ['one port for two protocols', deployment({ ports: [port('a'), port('b', { protocol: 'UDP' })] }), ''],
  ['a repeated pull secret', deployment({}, { imagePullSecrets: [{ name: 'a' }, { name: 'a' }] }), 'server'],
  ['a repeated volume', deployment({}, { volumes: [{ name: 'a' }, { name: 'a' }] }), ALL],
  [
    'a repeated Service port',
    object('v1', 'Service', { spec: { ports: ['a', 'b'].map((name) => ({ name, port: 1 })) } }),
    ALL,
  ],
  ['a quantity with an unknown suffix', deployment({ resources: { limits: { memory: '500MiB' } } }), ALL],
  ['a quantity with an exponent', deployment({ resources: { limits: { memory: '1e9', cpu: '.5' } } }), ''],
  ['a request above its limit', deployment({ resources: { requests: { cpu: '2' }, limits: { cpu: '500m' } } }), ALL],
  ['value beside valueFrom', deployment({ env: [{ name: 'A', value: 'b', valueFrom: nodeName }] }), ALL],
  ['an empty value beside valueFrom', deployment({ env: [{ name: 'A', value: '', valueFrom: nodeName }] }), ''],
  ['a long port name', deployment({ ports: [port('metrics-of-the-tide')] }), ALL],
  ['a container name in capitals', deployment({ name: 'Kelp' }), ALL],
  ['a selector that misses the pods', deployment({}, {}, { selector: { matchLabels: { app: 'reef' } } }), ALL],
  ['a plus in a label', labelled({ chart: 'kelp-1.0.0+abc' }), ALL],
  ['a label of 64 characters', labelled({ chart: 'k'.repeat(64) }), ALL],
  ['an empty label with a prefix', labelled({ 'sea.test/Chart_1': '' }), ''],
  ['a space in a label key', labelled({ 'a b': 'c' }), ALL],
  ['custom: a value outside its enum', frond({ level: 'slack' }), ALL],
  ['custom: a value in its enum', frond({ level: 'low' }), ''],
  ['custom: a miss of its pattern', frond({ every: '5 minutes' }), ALL],
  ['custom: a match of a pattern with Go flags', frond({ every: '5M' }), ''],
  ['custom: a number under its minimum', frond({ depth: 0 }), ALL],
  ['custom: a wrong type', frond({ size: 'big' }), ALL],
  ['custom: a missing field', frond({ size: undefined }), ALL],
  ['custom: a null that is defaulted or allowed', frond({ shade: null, maybe: null }), ''],
  ['custom: a null that is not allowed', frond({ note: null }), 'server'],
  ['custom: a null in a map', frond({ notes: { a: null } }), 'server'],
  ['custom: a null in a list', frond({ tags: [null] }), ALL],
  ['custom: a repeat in a set', frond({ tags: ['a', 'a'] }), ALL],
  ['custom: int-or-string', frond({ port: 'web' }), ''],
  ['custom: a fraction as int-or-string', frond({ port: 1.5 }), ALL],
  ['custom: an unknown field', frond({ tide: 1 }), 'client server'],
  ['custom: a field in an object with no properties', frond({ bare: { tide: 1 } }), 'client'],
  ['custom: a preserved field', frond({ free: { tide: 1 } }), ''],
  ['custom: a wrong type beside preserved fields', frond({ free: { note: 1 } }), ALL],
  ['custom: an embedded object', frond({ inner: object('v1', 'Leaf') }), ''],
].map(([title, body, refusedBy], index) => ({
  title,
  body: JSON.parse(JSON.stringify({ ...body, metadata: { name: `case-${index}` } })),
  refusedBy: refusedBy.split(' '),
}));

export function invalidObjects(before, after, deployer = KUBECTL, settings = { kubeVersion: 34 }) {
  const sides = { before: appliedBy(before, deployer), after: appliedBy(after, deployer) };
  return buildReport('app', sides, settings).findings.filter(({ rule }) => rule === 'invalid-object');
}

export const labelledInvalid = (mode) => CASES.filter((one) => one.refusedBy.includes(mode)).map(({ title }) => title);
