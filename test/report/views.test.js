import { expect, test } from 'vitest';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { reportsAsMarkdown } from '../../src/cli/views/markdown.ts';
import { configMap } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';

const VIEWS = ['--format text --verbose', '--format markdown --verbose', '--format github', '--json'];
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
  expect(markdown).not.toMatch(/<img|[^\\]\[d|https:\/\/|@team|[^\\]`/);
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
  expect(markdown).toMatch(/^### worst[^]*more reports did not fit/);
});

test('errors come before removals, and those before the rest', async () => {
  const job = (image) =>
    `apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec: {template: {spec: {containers: [{name: c, image: '${image}'}]}}}\n`;
  const box = (await sandbox()).write({
    'a.yaml': `${job('app:1')}---\n${configMap('old')}`,
    'b.yaml': `${job('app:latest')}---\n${configMap('new')}`,
  });
  expect((await box.ok('diff a.yaml b.yaml')).match(/^\S.*/gm)).toEqual([
    'b.yaml',
    '1 removed, 1 added, 1 changed, 1 refused by the cluster.',
    'error immutable-field',
    'REMOVED',
    'warning floating-image',
    'Images',
    'Added',
    'Changed',
  ]);
});
