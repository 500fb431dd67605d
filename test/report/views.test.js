import { expect, test } from 'vitest';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { changedValues } from '../../src/cli/views/changed-lines.ts';
import { runAsMarkdown } from '../../src/cli/views/markdown.ts';
import { configMap } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';

const VIEWS = ['--format text --verbose', '--format markdown --verbose', '--format github', '--json'];
const reportsAsMarkdown = (reports) => runAsMarkdown({ reports });
const named = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

test("no view shows a Secret's values, even in a nested Secret", async () => {
  const secret = (value) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login', annotations: { last: value } },
    stringData: { word: value },
  });
  const stream = (value) =>
    [
      secret(value),
      {
        ...named('wrapper'),
        data: { inner: JSON.stringify(secret(value)) },
        items: value === 'tide-two' ? [secret(value)] : [],
      },
    ]
      .map((one) => JSON.stringify(one))
      .join('\n---\n');
  const box = (await sandbox()).write({ 'a.yaml': stream('tide-one'), 'b.yaml': stream('tide-two') });
  for (const view of VIEWS) expect(await box.ok(`diff a.yaml b.yaml ${view}`)).not.toContain('tide-');
  expect(await box.ok('diff a.yaml b.yaml')).toContain('stringData.word');
});

test("upstream's text stays text in every view", async () => {
  const name = 'a\u001b[2J\n::add-mask::b ##[error]c <img src=x> [d](https://e.example) @team `f` %0A';
  const box = (await sandbox()).write({ 'a.yaml': JSON.stringify(named(name)), 'b.yaml': configMap('b') });
  const [text, markdown, github, json] = await Promise.all(VIEWS.map((view) => box.ok(`diff a.yaml b.yaml ${view}`)));
  for (const output of [text, markdown, github, json]) {
    expect(output).not.toContain('\u001b');
    expect(output).not.toMatch(/^\s*::add-mask|##\[/m);
  }
  expect(markdown.replace(/^```diff\n# ConfigMap b [^`]*```$/m, '')).not.toMatch(
    /<img|[^\\]\[d|https:\/\/|@team|[^\\]`/,
  );
  expect(
    github
      .trimEnd()
      .split('\n')
      .map((line) => line.split(' ')[0]),
  ).toEqual(['::warning', '::notice']);
  expect(github).toContain('%250A');
  expect(JSON.parse(json).targets[0].removed[0].name).toBe(name);
});

test('Markdown groups equal reports, and fits a comment with the worst first', () => {
  const reportFor = (path, names) => buildReport(path, { before: appliedBy(names.map(named)), after: [] }, {});
  expect(reportsAsMarkdown([reportFor('dev', ['a']), reportFor('prod', ['a'])]).match(/^###.*/gm)).toEqual([
    '### dev, prod',
  ]);

  const many = Array.from({ length: 900 }, (_item, site) =>
    reportFor(
      `site-${site}`,
      Array.from({ length: 12 }, (_name, index) => `cm-${site}-${index}`),
    ),
  );
  const worst = buildReport('worst', { before: appliedBy([{ ...named('n'), kind: 'Namespace' }]), after: [] }, {});
  const markdown = reportsAsMarkdown([...many, worst]);
  expect(markdown.length).toBeLessThanOrEqual(65_536);
  expect(markdown).toMatch(/^\*\*Verdict: blocked.*\n\n### worst[^]*more reports did not fit/);
});

test('errors come before removals, and those before the rest', async () => {
  const job = (image) =>
    `apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec: {template: {spec: {containers: [{name: c, image: '${image}'}]}}}\n`;
  const box = (await sandbox()).write({
    'a.yaml': `${job('app:1')}---\n${configMap('old')}`,
    'b.yaml': `${job('app:latest')}---\n${configMap('new')}`,
  });
  expect((await box.ok('diff a.yaml b.yaml')).match(/^\S.*/gm)).toEqual([
    'Do not merge yet: resolve the errors first.',
    'b.yaml',
    '1 removed, 1 added, 1 changed, 1 refused by the cluster.',
    'error immutable-field',
    'REMOVED',
    'warning floating-image',
    'Images',
    'Added',
    'Verdict: blocked. Errors: immutable-field.',
  ]);
});

const pod = (container, rest = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web' },
  spec: { containers: [{ name: 'web', image: 'web:1', ...container }], ...rest },
});
const reportOf = (before, after, path = 'app', settings = {}) =>
  buildReport(path, { before: appliedBy(before), after: appliedBy(after) }, settings);

test('the verdict is first in Markdown, last in text, and in JSON for the run and each target', async () => {
  const namespace = JSON.stringify({ ...named('sea'), kind: 'Namespace' });
  const box = (await sandbox()).write({
    'new.yaml': configMap('a'),
    'clear.yaml': configMap('a'),
    'review.yaml': configMap('b'),
    'blocked.yaml': namespace,
  });
  for (const verdict of ['clear', 'review', 'blocked']) {
    const line = `diff ${verdict}.yaml new.yaml`;
    expect(await box.json(line)).toMatchObject({ verdict, targets: [{ verdict }] });
    expect((await box.ok(line)).trimEnd().split('\n').at(-1)).toContain(`Verdict: ${verdict}.`);
    expect((await box.ok(`${line} --format markdown`)).split('\n')[0]).toContain(`**Verdict: ${verdict}.**`);
  }
});

test('Markdown explains a verdict that no report accounts for, and says what was proven', () => {
  const notes = [{ rule: 'moved-path', severity: 'warning', message: 'CODEOWNERS names a moved file.' }];
  expect(runAsMarkdown({ reports: [], notes, unchanged: ['prod'] })).toMatch(
    /^\*\*Verdict: review[^]*CODEOWNERS[^]*Proven to render as before: prod\./,
  );
  expect(runAsMarkdown({ reports: [], failure: 'It is outside its range.' })).toMatch(
    /^\*\*Verdict: blocked[^]*its range/,
  );
});

test('short values appear as old and new, and args and env by entry', () => {
  const old = pod(
    { args: ['--port', '80', '--level=info', '--old'], env: [{ name: 'A', value: '1' }] },
    { priority: 1 },
  );
  const env = [
    { name: 'A', value: '2' },
    { name: 'TOKEN', value: 'tide' },
  ];
  const next = pod({ args: ['--new', '--port', '80', '--level=debug'], env }, { priority: 2 });
  expect(changedValues(reportOf([old], [next]).changed, 15).lines).toEqual([
    '~ Pod web:',
    '    arg --level=info -> --level=debug',
    '    drops arg --old',
    '    env A 1 -> 2',
    '    adds arg --new',
    '    env TOKEN (none) -> (hidden)',
    '    priority 1 -> 2',
  ]);
});

test('the diff in Markdown leaves out credentials and schemas, and no value can close its block', () => {
  const objects = (word) => [
    pod({ args: [`--token=tide-${word}`, '--password=tide-same', `\`\`\`\`\n${word}`] }),
    {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'shells.sea.test' },
      spec: { versions: [{ name: 'v1', schema: { openAPIV3Schema: { description: `schema-${word}` } } }] },
    },
    named('same'),
  ];
  const markdown = reportsAsMarkdown([reportOf(objects('one'), objects('two'))]);
  expect(markdown).toMatch(
    /Diff of 1 object.*\n\n`{5}diff\n# Pod web\n[^]*\n\+ +- .?--token=\(hidden\)[^]*\n\+ +two\n[^]*`{5}\n/,
  );
  expect(markdown).toContain('Unchanged: 1 object.');
  expect(markdown).not.toMatch(/tide-|schema-|\uE000/);
});

test('diffs give way before a Markdown report outgrows a comment', () => {
  const maps = (word) =>
    Array.from({ length: 300 }, (_item, index) => ({ ...named(`map-${index}`), data: { text: word.repeat(200) } }));
  const markdown = reportsAsMarkdown([reportOf(maps('a'), maps('b'))]);
  expect(markdown).toContain('300 changed');
  expect(Buffer.byteLength(markdown)).toBeLessThan(65_536);
});

test('targets share a report although the size of an object that is too large differs', () => {
  const large = (env) => ({ ...named('large'), data: { env, text: 'a'.repeat(300_000) } });
  const reports = ['dev', 'staging'].map((env) => reportOf([], [large(env)], env));
  expect(reports[0].findings[0].message).not.toBe(reports[1].findings[0].message);
  expect(reportsAsMarkdown(reports).match(/^###.*/gm)).toEqual(['### dev, staging']);
});

test('an object that the change leaves alone gets no finding for what was already wrong with it', () => {
  const faulty = [
    pod({ image: 'web:latest' }),
    { ...named('large'), data: { text: 'a'.repeat(300_000) } },
    { ...named('budget'), apiVersion: 'policy/v1beta1', kind: 'PodSecurityPolicy' },
  ];
  const rules = (before) => reportOf(before, faulty, 'app', { kubeVersion: 34 }).findings.map(({ rule }) => rule);
  expect(rules([])).toEqual(['too-large', 'api-removed', 'floating-image']);
  expect(rules(faulty)).toEqual([]);
});
