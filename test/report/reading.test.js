// What keeps a report short: nothing is said twice, and the lines that matter come first.
import { expect, test } from 'vitest';
import { changedValues } from '../../src/cli/views/changed-lines.ts';
import { runAsMarkdown } from '../../src/cli/views/markdown.ts';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { withNotesFolded } from '../../src/compare/notes/findings.ts';
import { configMap, object } from '../support/flux.js';

const reportOf = (before, after, { path = 'app', findings } = {}) =>
  buildReport(path, { before: appliedBy(before), after: appliedBy(after) }, {}, findings);
const valuesOf = (before, after, most = 15) => {
  const { changed, images } = reportOf(before, after);
  return changedValues(changed, most, images);
};
const linesOf = (before, after) => valuesOf(before, after).lines;
const deployment = (container, annotations) =>
  object('apps/v1', 'Deployment', 'web', {
    spec: { template: { metadata: { annotations }, spec: { containers: [{ name: 'a', ...container }] } } },
  });

test('the values of a ConfigMap are quoted, so that an empty one differs from a missing one', () => {
  expect(linesOf([configMap('a', { x: 'one, two', y: '' })], [configMap('a', { x: '', z: 'true' })])).toEqual([
    '~ ConfigMap a: data.x "one, two" -> "", data.y "" -> (none), data.z (none) -> "true"',
  ]);
});

test('settings come first, one object does not take all the room, and the rest is counted', () => {
  const side = (text) => [
    configMap('a', { a: text, b: text, c: text, d: text }),
    deployment({ workingDir: `/${text}` }, { note: text }),
  ];
  expect(valuesOf(side('1'), side('2'), 4)).toEqual({
    lines: [
      '~ ConfigMap a: data.a "1" -> "2", data.b "1" -> "2", data.c "1" -> "2"',
      '~ Deployment web: workingDir /1 -> /2',
    ],
    rest: ['2 changed fields in 2 objects'],
  });
});

test('a value that changes alike in several objects is shown once, and a long one by the part that differs', () => {
  const side = (word) =>
    ['a', 'b'].map((name) => configMap(name, { x: `${'tide '.repeat(30)}${word} water, and more` }));
  expect(linesOf(side('low'), side('high'))).toEqual([
    '~ ConfigMap a, b: data.x "…tide low water…" -> "…tide high water…"',
  ]);
});

test('a checksum restarts the pods, an empty field does not, and neither is shown as a value', () => {
  const old = deployment({ image: 'web:1', resources: {} }, { 'checksum/config': 'a' });
  const next = (sum) => deployment({ image: 'web:1' }, { 'checksum/config': sum });
  expect(valuesOf([old], [next('b')])).toEqual({ lines: [], rest: ['version labels or checksums in 1 object'] });
  expect(reportOf([old], [next('b')]).restarts).toMatchObject([{ name: 'web' }]);
  expect(reportOf([old], [next('a')]).restarts).toEqual([]);
});

test("a checksum under a chart's own name is no value, and an init container is named", () => {
  const side = (text) => {
    const body = deployment({ image: 'web:1' }, { 'sea.test/config-checksum': text });
    body.spec.template.spec.initContainers = [{ name: 'copy', image: 'web:1', command: [text] }];
    return [body];
  };
  expect(linesOf(side('a'), side('b'))).toEqual(['~ Deployment web: initContainers[copy].command ["a"] -> ["b"]']);
});

test.for([{ replicas: 0 }, { paused: true }, { updateStrategy: { type: 'OnDelete' } }])(
  'with %j no pod restarts',
  (spec) => {
    const [old, next] = ['web:1', 'web:2'].map((image) => deployment({ image }));
    expect(reportOf([old], [{ ...next, spec: { ...next.spec, ...spec } }]).restarts).toEqual([]);
  },
);

test('an image in a flag is shown among the images only', () => {
  const env = [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'c', key: 'A' } } }];
  const [old, next] = [[], env].map((list, index) => [
    deployment({ args: [`--solver-image=sea/solver:${index}`], env: list }),
  ]);
  expect(linesOf(old, next)).toEqual(['~ Deployment web: adds env A (by reference)']);
  expect(reportOf(old, next).images).toEqual([{ name: 'sea/solver', before: ['0'], after: ['1'] }]);
});

test('an image that the list of images does not show is shown as a value', () => {
  const others = ['web:1', 'web:2'].map((image, index) => ({
    ...deployment({ image }),
    metadata: { name: `w${index}` },
  }));
  const [old, next] = ['web:1', 'web:2'].map((image) => [deployment({ image }), ...others]);
  expect(linesOf(old, next)).toEqual(['~ Deployment web: image web:1 -> web:2']);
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
