import { expect, test } from 'vitest';
import { UNKNOWN_PREFIX } from '../../src/data/unknown.ts';
import { KUBECTL } from '../../src/kube/deployer.ts';
import { parseManifests } from '../../src/kube/parse.ts';
import { buildReport } from '../../src/report/report.ts';
import {
  CASES,
  DEPLOYERS,
  deployment,
  frond,
  frondCrd,
  invalidObjects,
  labelledInvalid,
} from '../support/invalid-cases.js';
import { sandbox } from '../support/sandbox.js';

const helmRunBy = (runner, crds = 'skip') => ({
  ...DEPLOYERS.helm,
  release: { runner, install: { crds }, upgrade: { crds } },
});
const fields = (findings) => findings.map(({ field }) => field);
const findingsOf = (after) =>
  buildReport('app', { before: [], after }, {}).findings.filter(({ rule }) => rule === 'invalid-object');

test.for(Object.keys(DEPLOYERS))('%s: exactly the objects that the server refuses are rejected', (mode) => {
  const isRejected = ({ body }) =>
    invalidObjects([frondCrd()], [frondCrd(), body], DEPLOYERS[mode]).some((one) => one.rejected);
  expect(CASES.filter(isRejected).map(({ title }) => title)).toEqual(labelledInvalid(mode));
});

test('the built CLI names the object and the field, and shows no value', async () => {
  const box = await sandbox();
  box.write({ 'a.yaml': JSON.stringify(deployment()), 'b.yaml': JSON.stringify(deployment({ env: 'hunter2' })) });
  const stdout = await box.ok('diff a.yaml b.yaml');
  expect(stdout.replace(/\s+/g, ' ')).toContain(
    'Deployment kelp will be refused: spec.template.spec.containers[0].env must be a list, not a string.',
  );
  expect(stdout).not.toContain('hunter2');
});

test('a fault that the old object had is no news, even at another position, but a further one is', () => {
  const bad = { name: 'A', value: 1 };
  const old = deployment({ env: [bad] });
  expect(invalidObjects([old], [deployment({ env: [{ name: 'B' }, bad] })])).toEqual([]);
  expect(fields(invalidObjects([old], [deployment({ env: [bad] }, {}, { paused: 1 })]))).toEqual(['spec.paused']);
});

test.for([`${UNKNOWN_PREFIX}1`, '${REPLICAS}', '{{ .replicas }}', '<path:a#b>'])('%s is not judged', (replicas) => {
  expect(invalidObjects([], [deployment({}, {}, { replicas })])).toEqual([]);
});

test('neither `yes` for a boolean nor an object encrypted by SOPS is a fault', () => {
  expect(invalidObjects([], [deployment({ tty: 'yes' })])).toEqual([]);
  expect(invalidObjects([], [{ ...deployment({ tty: 'ENC[x]' }), sops: { version: '3' } }])).toEqual([]);
});

test('an unknown field is only a warning if the cluster may be newer than the schemas', () => {
  for (const settings of [{}, { kubeVersion: 99 }]) {
    const found = invalidObjects([], [deployment({ tide: 1 })], KUBECTL, settings);
    expect(found.map(({ severity, rejected }) => [severity, rejected])).toEqual([['warning', undefined]]);
  }
});

test('what crd-breaking reports is not repeated, but a fault in a new field is reported', () => {
  const before = [frondCrd(), frond()];
  expect(invalidObjects(before, [frondCrd({}, ['note']), frond({ size: 2, tags: [] })])).toEqual([]);
  expect(invalidObjects([frondCrd()], [frondCrd({}, ['note']), frond()])).toEqual([]);
  const root = { type: 'object', required: ['depth'], properties: { depth: { type: 'integer' } } };
  expect(fields(invalidObjects(before, [frondCrd({ root }), frond({ root: {} })]))).toEqual(['spec.root.depth']);
});

test('a required field may be filled in by a mutating webhook', () => {
  const webhook = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'kelp' },
    webhooks: [{ rules: [{ apiGroups: ['sea.test'] }] }],
  };
  expect(invalidObjects([webhook], [webhook, frondCrd({}, ['note']), frond()])).toEqual([]);
});

test("a CRD in a chart's crds/ counts only if Helm replaces it", () => {
  const judge = (deployer) =>
    findingsOf([
      { body: frondCrd(), deployer, isFromCrds: true },
      { body: frond({ size: 'big' }), deployer },
    ]);
  expect(judge(helmRunBy('flux'))).toEqual([]);
  expect(fields(judge(helmRunBy('flux', 'replace')))).toEqual(['spec.size']);
});

test('the keys of a sensitive object are not shown', () => {
  const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: { hunter2: 1 } };
  const found = findingsOf([{ body, deployer: KUBECTL, isSensitive: true }]);
  expect(fields(found)).toEqual(['data']);
  expect(JSON.stringify(found)).not.toContain('hunter2');
});

const configMap = (name, rest) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${rest}\n`;
const parse = (...documents) => parseManifests(Buffer.from(documents.join('---\n')), 'a.yaml');

test('a repeated key is refused by Flux alone, even if the parsed object is unchanged', () => {
  const before = parse(configMap('a', 'data: {x: b}'));
  const after = parse(configMap('b', 'data: &d {x: b}'), configMap('a', 'data:\r\n  x: c\r\n  "x": b')).map((body) => ({
    ...body,
    metadata: { ...body.metadata },
  }));
  expect(invalidObjects(before, after, helmRunBy('flux'))).toMatchObject([
    { object: { name: 'a' }, field: 'data.x', rejected: true },
  ]);
  expect(invalidObjects(after, after, helmRunBy('flux'))).toEqual([]);
  for (const other of [KUBECTL, helmRunBy('terraform')]) expect(invalidObjects(before, after, other)).toEqual([]);
});

test("a repeated key is found in a List's item, and forgiven in an object's annotations", () => {
  const item = (name, more) =>
    `- {apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}, ${more}: {x: a, x: b}}}\n`;
  const after = parse(`kind: List\nitems:\n${item('a', 'annotations')}${item('b', 'labels')}`);
  expect(fields(invalidObjects([], after, helmRunBy('flux')))).toEqual(['metadata.labels.x']);
});
