// Holds the resolver against real helm, over generated ranges and lists of versions.
import fc from 'fast-check';
import { expect } from 'vitest';
import { isHelmRange, satisfiesHelmRange } from '../../src/versions/helm-range.ts';
import { selectPublished } from '../../src/versions/select.ts';
import { publishCharts } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const SEED = Number(process.env.SEED ?? 11);
const oneOf = fc.constantFrom;
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
const dotted = (part, minLength) => fc.array(part, { minLength, maxLength: 3 }).map((parts) => parts.join('.'));
const listOf = (part, separator) => fc.oneof(part, joined(part, separator, part));

const prefix = oneOf('', '', '', 'v');
const prerelease = oneOf('', '', '', '', '', '-0', '-alpha', '-rc.1', '-rc.10', '-rc.9', '-rc9', '-rc10', '-1.a');
const version = joined(prefix, dotted(oneOf(0, 1, 2), 3), prerelease);
const bound = joined(prefix, dotted(oneOf(0, 0, 1, 1, 2, 2, 'x', '*'), 1), prerelease);
const operator = oneOf('', '=', '!=', '>', '<', '>=', '=>', '<=', '=<', '~', '~>', '^');
const comparison = fc.oneof(
  { weight: 6, arbitrary: joined(operator, oneOf('', '', ' '), bound) },
  { weight: 1, arbitrary: joined(bound, oneOf(' - '), bound) },
);
const range = listOf(listOf(comparison, oneOf(' ', ',', ', ')), oneOf('||', ' || '));

testWith('helm')('a version is within a range exactly when helm says so', async () => {
  const generated = fc.sample(range, { seed: SEED, numRuns: 600 });
  const ranges = generated.filter(isHelmRange);
  const versions = fc.sample(joined(version, oneOf('', '', '+b7')), { seed: SEED, numRuns: 40 });
  expect(ranges.length).toBeGreaterThan(500);
  // The template function semverCompare calls the same library as Helm's resolver, so one run answers for all pairs.
  const box = (await sandbox()).write({
    'Chart.yaml': 'apiVersion: v2\nname: judge\nversion: 1.0.0\n',
    'values.yaml': JSON.stringify({ ranges, versions }),
    'templates/answers.yaml': `answers:
{{- range $range := .Values.ranges }}
- "{{ range $.Values.versions }}{{ if semverCompare $range . }} {{ . }}{{ end }}{{ end }}"
{{- end }}
`,
  });
  const { code, stdout, stderr } = await box.exec('helm', ['template', '.']);
  expect(code, stderr).toBe(0);
  const answers = [...stdout.matchAll(/^- " ?(.*)"$/gm)].map(([, within], index) => `${ranges[index]}: ${within}`);
  const within = (one) => versions.filter((candidate) => satisfiesHelmRange(candidate, one)).join(' ');
  expect(ranges.map((one) => `${one}: ${within(one)}`)).toEqual(answers);

  for (const invalid of generated.filter((one) => !isHelmRange(one)).slice(0, 8)) {
    box.write({ 'values.yaml': JSON.stringify({ ranges: [invalid], versions }) });
    expect((await box.exec('helm', ['template', '.'])).stderr, invalid).toMatch('semverCompare');
  }
});

testWith('helm')('a range resolves to the chart that helm downloads', async () => {
  const box = await sandbox();
  // Helm's order is unspecified for versions that differ only in their v.
  const list = fc.uniqueArray(version, { minLength: 6, maxLength: 10, selector: (one) => one.replace('v', '') });
  const lists = fc.sample(list, { seed: SEED, numRuns: 3 });
  const url = publishCharts(box, Object.fromEntries(lists.map((versions, index) => [`buoy${index}`, versions])));
  for (const [index, wanted] of fc.sample(range, { seed: SEED, numRuns: 18 }).entries()) {
    const at = index % lists.length;
    const { stdout, stderr } = await box.exec('helm', [
      'show',
      'chart',
      `buoy${at}`,
      '--repo',
      url,
      `--version=${wanted}`,
    ]);
    const chosen = /^version: "?([^"\n]+)/m.exec(stdout)?.[1];
    if (!chosen) expect(stderr).toMatch(/not found|constraint/);
    expect(selectPublished(lists[at], wanted), `${wanted} over ${lists[at]}`).toBe(chosen);
  }
});
