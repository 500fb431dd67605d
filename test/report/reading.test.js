// What keeps a report short: nothing is said twice, and the lines that matter come first.
import { expect, test } from 'vitest';
import { changedLines } from '../../src/cli/views/changed-lines.ts';
import { runAsMarkdown } from '../../src/cli/views/markdown.ts';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { withNotesFolded } from '../../src/compare/notes/findings.ts';
import { configMap, object } from '../support/flux.js';

const reportOf = (before, after, { path = 'app', findings } = {}) =>
  buildReport(path, { before: appliedBy(before), after: appliedBy(after) }, {}, findings);
const linesOf = (before, after, most = 15) => changedLines(reportOf(before, after).changed, most, true);
const deployment = (container, annotations) =>
  object('apps/v1', 'Deployment', 'web', {
    spec: { template: { metadata: { annotations }, spec: { containers: [{ name: 'a', ...container }] } } },
  });

test('the values of a ConfigMap are quoted, so that an empty one differs from a missing one', () => {
  expect(linesOf([configMap('a', { x: 'one, two', y: '' })], [configMap('a', { x: '', z: 'true' })])).toEqual([
    '~ ConfigMap a: data.x "one, two" -> "", data.y "" -> (none), data.z (none) -> "true"',
  ]);
});

test('workloads come first, and the many objects that show no value share a line', () => {
  const side = (text) => [
    ...['a', 'b', 'c', 'd'].map((name) => configMap(name, { [name]: `${text}\n${text}\n` })),
    deployment({ image: `web:${text}` }),
  ];
  expect(linesOf(side('1'), side('2'))).toEqual([
    '~ Deployment web: image',
    '~ ConfigMap a, b, c and 1 more: some of data.a, data.b, data.c, data.d',
  ]);
});

test('a checksum is named only if nothing else restarts the pods, and an empty field not at all', () => {
  const old = deployment({ image: 'web:1', resources: {} }, { 'checksum/config': 'a' });
  const next = (image) => deployment({ image }, { 'checksum/config': 'b' });
  expect(linesOf([old], [next('web:1')])).toEqual(['~ Deployment web: config checksum']);
  expect(linesOf([old], [next('web:2')])).toEqual(['~ Deployment web: image']);
});

test('an image in a flag is shown among the images only, and new references share an entry', () => {
  const env = ['A', 'B'].map((name) => ({ name, valueFrom: { configMapKeyRef: { name: 'c', key: name } } }));
  const [old, next] = [[], env].map((list, index) => [
    deployment({ args: [`--solver-image=sea/solver:${index}`], env: list }),
  ]);
  expect(linesOf(old, next)).toEqual(['~ Deployment web: image, env', '    env: adds A, B (by reference)']);
  expect(reportOf(old, next).images).toEqual([{ name: 'sea/solver', before: ['0'], after: ['1'] }]);
});

test('no successor is guessed where several new objects are as likely', () => {
  const hintOf = (...names) =>
    reportOf(
      [configMap('buoy', { a: 'b' })],
      names.map((name) => configMap(name)),
    ).removed[0].hint;
  expect(hintOf('buoy-web')).toBe('probably renamed: now ConfigMap buoy-web');
  expect(hintOf('buoy-web', 'buoy-jobs')).toBeUndefined();
});

test('reports that say the same are printed once, with their deployments and clusters', () => {
  const [old, next] = [configMap('a', { x: '1' }), configMap('a', { x: '2' })];
  const inCluster = (cluster, objects) => ({
    ...reportOf([old], objects, { path: 'buoy.yaml' }),
    deployment: 'HelmRelease buoy',
    cluster,
  });
  const reports = [inCluster('east', [next]), inCluster('west', [next]), inCluster('north', [next, configMap('b')])];
  expect(runAsMarkdown({ reports }).match(/^(###|HelmRelease) [^:\n]*/gm)).toEqual([
    '### buoy.yaml',
    'HelmRelease buoy in east, west',
    '### buoy.yaml',
    'HelmRelease buoy in north',
  ]);
});

test('targets in which nothing changes share one report for their remarks', () => {
  const reports = ['a', 'b'].map((path) =>
    reportOf([], [], { path, findings: [{ rule: 'unmanaged', severity: 'warning', file: path, message: 'Left.' }] }),
  );
  expect(runAsMarkdown({ reports }).match(/^(###|-) .*/gm)).toEqual(['### a, b', '- a: Left.', '- b: Left.']);
});

test('an object that only gains a namespace points to --namespace', () => {
  const placed = { ...configMap('a'), metadata: { name: 'a', namespace: 'sea' } };
  expect(reportOf([configMap('a')], [placed]).removed[0].hint).toMatch(/applied in sea; --namespace/);
});

test('in Markdown only the links that addonpin made are links', () => {
  const link = 'https://forge.example/sea/buoy/blob/v2/docs/(a)_b.md';
  const message = `See ${link}, not [this](https://other.example).`;
  const findings = [{ rule: 'upgrade-note', severity: 'note', message, links: [link] }];
  expect(runAsMarkdown({ reports: [reportOf([], [], { findings })] })).toContain(
    String.raw`- See [(a)\_b.md](https://forge.example/sea/buoy/blob/v2/docs/%28a%29_b.md), not \[this\](https:` +
      '\u200B//other.example).',
  );
});

test('a note on a dead value becomes part of its finding, and a note on a live one stays', () => {
  const dead = { rule: 'dead-value', file: 'a.yaml', message: 'Dead.', remedy: 'Find it.', settings: ['a.b'] };
  const note = (setting) => ({
    rule: 'upgrade-note',
    file: 'a.yaml',
    quote: 'The notes say so.',
    remedy: 'Read on.',
    settings: [setting],
  });
  expect(withNotesFolded([note('a.b'), note('c.d'), dead])).toEqual([
    note('c.d'),
    { ...dead, message: 'Dead. The notes say so.', remedy: 'Read on.' },
  ]);
});
