import { expect, test } from 'vitest';
import { helmUpgrade } from '../../src/gitops/helm-upgrade.ts';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { configMap, object } from '../support/flux.js';

const HELM = helmUpgrade('deleted', {});
const findings = (rule, sides) => buildReport('app', sides, {}).findings.filter((finding) => finding.rule === rule);
const messages = (rule, before, after, deployer) =>
  findings(rule, {
    before: appliedBy([configMap('kept'), ...before], deployer),
    after: appliedBy(after, deployer),
  }).map(({ message }) => message);
const matching = (pattern) => (pattern ? [expect.stringMatching(pattern)] : []);
const annotated = (body, annotations) => ({ ...body, metadata: { ...body.metadata, annotations } });

const service = (type, spec, name = 'web') =>
  object('v1', 'Service', name, { spec: { type, ports: [{ port: 80 }], ...spec } });
const ingress = (host, name = 'web') =>
  object('networking.k8s.io/v1', 'Ingress', name, { spec: { rules: [{ host }] } });
const route = (kind) =>
  object('gateway.networking.k8s.io/v1', 'HTTPRoute', 'web', {
    spec: { parentRefs: [{ kind, name: 'edge' }], hostnames: ['sea.example'] },
  });
const balancer = service('LoadBalancer');
const twoPorts = { ports: [{ port: 80 }, { port: 9100 }] };

test.for([
  ['a type that widens', [service()], [balancer], /from ClusterIP into a LoadBalancer/],
  ['a type that narrows', [balancer], [service('NodePort')]],
  ['a new NodePort', [], [service('NodePort')], /is new, and a NodePort/],
  ['a renamed balancer', [balancer], [service('LoadBalancer', {}, 'edge')]],
  ['a rename that also widens', [service()], [service('LoadBalancer', {}, 'edge')], /into a LoadBalancer/],
  ['external IPs', [service()], [service('ClusterIP', { externalIPs: ['192.0.2.1'] })], /external IPs/],
  [
    'a balancer that turns public',
    [annotated(balancer, { 'networking.gke.io/load-balancer-type': 'Internal' })],
    [balancer],
    /no longer kept internal/,
  ],
  [
    'lost source ranges',
    [service('LoadBalancer', { loadBalancerSourceRanges: ['10.0.0.0/8'] })],
    [balancer],
    /no longer limits/,
  ],
  ['a new port on a balancer', [balancer], [service('LoadBalancer', twoPorts)], /opens 9100\/TCP/],
  ['a new port inside the cluster', [service()], [service('ClusterIP', twoPorts)]],
  ['a new Ingress', [], [ingress('sea.example')], /for sea.example/],
  ['a renamed Ingress', [ingress('sea.example')], [ingress('sea.example', 'edge')]],
  ['an Ingress that loses its host', [ingress('sea.example')], [ingress()], /any host/],
  ['a route on a Gateway', [], [route('Gateway')], /for sea.example/],
  ['a route in a mesh', [], [route('Service')]],
])('exposed: %s', ([, before, after, pattern]) => {
  expect(messages('exposed', before, after)).toEqual(matching(pattern));
});

const pod = (image, container, spec) =>
  object('v1', 'Pod', 'web', { spec: { containers: [{ name: 'a', image, ...container }], ...spec } });

test.for([
  ['mirror.example/buoy:1', 'ghcr.io/mirror.example/buoy:2', /in front of mirror.example/],
  ['ghcr.io/sea/buoy:1', 'mirror.example/ghcr.io/sea/buoy:1', /^mirror.example.* a registry that is new/],
  ['sea/buoy:1', 'quay.io/sea/buoy:2', /^quay.io.* a registry that is new/],
  ['quay.io/sea/buoy:1', 'sea/buoy:2', /docker.io, a registry that is new/],
  ['sea/buoy:1', 'docker.io/sea/buoy:2'],
  ['quay.io/sea/buoy:1', 'quay.io/sea/other:2'],
  ['quay.io/sea/buoy:1', '${REGISTRY}/buoy:2'],
])('image-registry: %s becomes %s', ([before, after, pattern]) => {
  expect(messages('image-registry', [pod(before)], [pod(after)])).toEqual(matching(pattern));
});

test('a first install exposes nothing anew, and has no new registry', () => {
  expect(buildReport('app', { before: [], after: appliedBy([balancer, pod('quay.io/buoy:1')]) }, {}).findings).toEqual(
    [],
  );
});

test('hosts and registries that may come from a Secret are not quoted', () => {
  const after = appliedBy([ingress('hidden.example'), pod('hidden.example/buoy:1')]).map((one) => ({
    ...one,
    isSensitive: true,
  }));
  const report = buildReport('app', { before: appliedBy([pod('buoy:1')]), after }, {});
  expect(report.findings.map(({ rule }) => rule)).toEqual(expect.arrayContaining(['exposed', 'image-registry']));
  expect(JSON.stringify(report.findings)).not.toContain('hidden.example');
});

test.for([
  ['1.8.1', '1.12.0', /skips 3 minor versions/],
  ['v1.8.1', 'v2.0.0', /is a new major version/],
  ['34.0.0', '40.1.0', /crosses 6 major versions/],
  ['1.8.1', '1.9.5'],
  ['2.0.0', '1.5.0'],
  ['2025.12.1', '2026.1.0'],
])('version-jump: %s to %s', ([from, to, pattern]) => {
  const versions = [{ addon: 'buoy', from, to, steps: [{ from, to, isApplication: true }] }];
  expect(findings('version-jump', { before: [], after: [], versions }).map(({ message }) => message)).toEqual(
    matching(pattern),
  );
});

const early = (body, weight = '0') => annotated(body, { 'helm.sh/hook': 'pre-upgrade', 'helm.sh/hook-weight': weight });
const account = object('v1', 'ServiceAccount', 'setup');
const withAccount = early(pod('buoy:1', {}, { serviceAccountName: 'setup' }));
const withKey = (key) =>
  early(pod('buoy:1', { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'settings', key } } }] }));
const settings = [configMap('settings', { old: '1' }), configMap('settings', { old: '1', fresh: '2' })];

test.for([
  ['an account that the upgrade creates', [], [withAccount, account], /needs ServiceAccount setup/],
  ['an account that exists', [account], [withAccount, account]],
  ['an earlier hook', [], [withAccount, early(account, '-5')]],
  ['a later hook', [], [withAccount, early(account, '5')], /needs ServiceAccount setup/],
  ['a key that the upgrade adds', [settings[0]], [withKey('fresh'), settings[1]], /a new key of ConfigMap settings/],
  ['a key that exists', [settings[0]], [withKey('old'), settings[1]]],
])('hook-order: a hook needs %s', ([, before, after, pattern]) => {
  expect(messages('hook-order', before, after, HELM)).toEqual(matching(pattern));
});

test('the remedy for a refused adoption spells the option as helmfile does', () => {
  const sides = { before: appliedBy([configMap('a')]), after: appliedBy([configMap('a')], HELM) };
  expect(findings('ownership', sides)[0].remedy).toMatch(/^Set takeOwnership: true/);
});

const controller = (args) =>
  object('apps/v1', 'Deployment', 'web', { spec: { template: { spec: { containers: [{ name: 'a', args }] } } } });
const upgrade = (isApplication) => [
  { addon: 'web', from: '1.9.0', to: '1.10.0', steps: [{ from: '1.9.0', to: '1.10.0', isApplication }] },
];

test.for([
  ['a flag that a chart turns off', ['--enable-metrics'], ['--enable-metrics=false'], upgrade(false), /metrics=false/],
  ['a flag with the verb last', ['--tls.enabled=true'], ['--tls.enabled=false'], upgrade(false), /tls.enabled=false/],
  ['a flag that changes its verb', ['--enable-cache'], ['--disable-cache'], upgrade(false), /--disable-cache/],
  ["a new flag in the application's manifests", [], ['--enable-metrics=false'], upgrade(true), /metrics=false/],
  ['a default that a chart spells out', [], ['--enable-metrics=false'], upgrade(false)],
  ['a feature that was off', ['--disable-cache'], ['--enable-cache=false'], upgrade(true)],
  ['a feature that is turned on', ['--disable-cache'], ['--disable-cache=false'], upgrade(true)],
  ['a flag that a later one overrides', [], ['--enable-metrics=false', '--enable-metrics'], upgrade(true)],
  ['a hand edit', ['--enable-metrics'], ['--enable-metrics=false'], []],
])('switched-off: %s', ([, before, after, versions, pattern]) => {
  const sides = { before: appliedBy([controller(before)]), after: appliedBy([controller(after)]), versions };
  expect(findings('switched-off', sides).map(({ message }) => message)).toEqual(matching(pattern));
});
