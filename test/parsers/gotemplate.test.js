import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeFiles } from '../../fixtures/forge.mjs';
import { Budget } from '../../src/base/limits.ts';
import { Unknown } from '../../src/data/unknown.ts';
import { renderTemplate, TemplateError } from '../../src/gotemplate/index.ts';
import { testWith } from '../support/tools.js';

const VALUES = {
  name: 'Buoy-1',
  blank: '',
  on: true,
  off: false,
  size: 3,
  sites: ['eu', 'us'],
  none: [],
  chart: { version: '1.10', repo: { url: 'oci://charts.example/a' }, tags: ['b', 'a'], html: '<a&b>' },
};

const VALID = String.raw`
a  {{- .name -}}  b {{/* gone */}} {{- /* }} */ -}} c{{ -3 }}{{ 1.5 }}
{{ .chart.repo.url }} {{ (.chart).version }} {{ $.size }} {{ .sites }} {{ .chart.repo }} {{ "a\t\"}}" }}
{{ if .blank }}a{{ else if .none }}b{{ else if .on }}c{{ else }}d{{ end }}
{{ with .chart.repo }}{{ .url }}{{ $.name }}{{ end }}{{ with .absent }}a{{ else }}{{ .size }}{{ end }}
{{ range .sites }}{{ . }}{{ end }}{{ range $i, $s := .sites }}{{ $i }}{{ $s }}{{ end }}{{ range .none }}a{{ else }}b{{ end }}
{{ range $k, $v := .chart }}{{ if eq $k "repo" }}{{ continue }}{{ end }}{{ $k }}{{ if eq $k "tags" }}{{ break }}{{ end }}{{ end }}
{{ $a := 1 }}{{ if .on }}{{ $a := 2 }}{{ end }}{{ $a }}{{ range .sites }}{{ $a = . }}{{ end }}{{ $a }}
{{ and .name .size }} {{ or .blank .name }} {{ and .off (fail "no") }} {{ not .none }} {{ .on | and 1 }}
{{ eq .name "a" "Buoy-1" }} {{ ne .name "a" }} {{ lt 1 2 }} {{ ge "a" "b" }} {{ eq .absent "a" }} {{ len .sites }}
{{ index .sites 1 }} {{ index .chart "repo" "url" }} {{ index .chart "absent" | default "d" }}
{{ printf "%s-%d-%v-%q-%t%%" .name 2 .sites "a" .on }} {{ print "a" 1 2 "b" }} {{ cat "a" 1 .absent }}
{{ default "d" .blank }} {{ .off | default 1 }} {{ .name | default "d" }} {{ coalesce .blank .name }} {{ empty 0 }}
{{ quote .name .size }} {{ quote .absent }} {{ squote .name }} {{ toString .on }} {{ ternary "a" "b" .off }}
{{ lower .name }} {{ upper .name }} {{ trim " a " }} {{ trimAll "-$" "$-a-b-" }} [{{ trimAll "-" "--" }}]
{{ trimPrefix "Bu" .name }} {{ trimSuffix "-1" .name }} {{ replace "." "$&" "1.2.3" }} {{ replace "" "-" "ab" }}
{{ contains "oy" .name }} {{ hasPrefix "b" .name }} {{ hasSuffix "1" .name }} {{ trunc 2 .name }} {{ trunc -2 .name }}
{{ "a\nb" | indent 2 }}{{ "a" | nindent 1 }} {{ splitList "-" .name | last }} {{ (split "-" .name)._0 }} {{ join "+" .sites }}
{{ range list "a/b/" "/" "" "a" "/a" "a/../b/c.tar.gz" }}{{ base . }},{{ dir . }},{{ ext . }};{{ end }}
{{ b64enc .name }} {{ sha256sum .name }} {{ toJson .chart }} {{ toYaml .chart }} {{ toYaml .name }} {{ toYaml .none }}
{{ add 1 "2" .size }} {{ sub 5 2 }} {{ int "12" }} {{ first .sites }} {{ append .sites "x" }} {{ concat .sites .sites }}
{{ has "eu" .sites }} {{ dict "b" 1 "a" }} {{ hasKey .chart "repo" }} {{ get .chart "absent" }} {{ required "m" .name }}
{{ dig "repo" "url" "d" .chart }} {{ dig "repo" "absent" "d" .chart }} {{ hasKey .chart "constructor" }}`
  .trim()
  .split('\n');

const INVALID = [
  '{{ .name',
  '{{ if .on }}',
  '{{ end }}',
  '{{ $a }}',
  '{{ .name.first }}',
  '{{ .absent.deeper }}',
  '{{ index .sites 2 }}',
  '{{ upper .size }}',
  '{{ eq .name 1 }}',
  '{{ trimPrefix "a" }}',
  '{{ required "m" .blank }}',
];

/** Helm runs Go's own engine, with Sprig and missingkey=zero. */
function byHelm(templates) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'gotemplate-'));
  onTestFinished(() => fs.rmSync(dir, { recursive: true }));
  const defined = templates.map((one, index) => `{{ define "t${index}" }}${one}{{ end }}`).join('\n');
  const calls = templates.map((_one, index) => `(include "t${index}" $data)`).join(' ');
  writeFiles(dir, {
    'Chart.yaml': 'apiVersion: v2\nname: oracle\nversion: 1.0.0\n',
    'values.yaml': JSON.stringify(VALUES),
    'templates/_cases.tpl': defined,
    'templates/out.yaml': `{{ $data := toJson .Values | fromJson }}\nresults: {{ list ${calls} | toJson }}\n`,
  });
  const { status, stdout } = spawnSync('helm', ['template', dir], { encoding: 'utf8' });
  return status === 0 ? JSON.parse(stdout.split('results: ')[1]) : undefined;
}

function render(template, data, options) {
  return renderTemplate(template, data, { meter: new Budget().meter([]), file: 'a.gotmpl', ...options });
}

function errorOf(template, data = VALUES, options = {}) {
  try {
    return render(template, data, options);
  } catch (error) {
    if (error instanceof TemplateError) return [error.kind, error.construct];
    throw error;
  }
}

testWith('helm')('templates give what they give in Helm', () => {
  expect(VALID.map((one) => render(one, VALUES, { missingKey: 'zero' }))).toEqual(byHelm(VALID));
});

testWith('helm')('what is called invalid fails in Helm too', () => {
  const verdicts = INVALID.map((one) => [one, errorOf(one, VALUES, { missingKey: 'zero' })[0], byHelm([one])]);
  expect(verdicts).toEqual(INVALID.map((one) => [one, 'invalid', undefined]));
});

test.for([
  ['{{ exec "ls" }}', 'the function exec'],
  ['{{ constructor 1 }}', 'the function constructor'],
  ['{{ template "a" }}', 'the action template'],
  ['{{ printf "%03d" 1 }}', 'the printf verb %03d'],
  [`{{ ${'('.repeat(5000)} }}`, 'levels of nesting'],
])('a template outside the subset names the construct (%#)', ([template, construct]) => {
  expect(errorOf(template)).toEqual(['unsupported', expect.stringContaining(construct)]);
});

test.for([
  `{{ $a := "ab" }}${'{{ $a = print $a $a }}'.repeat(40)}`,
  `{{ $a := list }}${'{{ $a = list $a $a }}'.repeat(60)}`,
  `${'{{ range $.sites }}'.repeat(40)}a${'{{ end }}'.repeat(40)}`,
  '{{ indent 999999999 "a" }}',
  '{{ $a := indent 99999 "a" }}{{ replace " " $a $a }}',
  '{{ $a := indent 99999 "a" }}{{ splitList "" $a | join $a }}',
])('a template that multiplies ends the run (%#)', (template) => {
  expect(() => render(template, VALUES)).toThrow(/past (the|its) limit/);
});

test('missingkey decides what a missing key gives', () => {
  expect(errorOf('{{ .a.b }}')).toBe('<no value>');
  expect(errorOf('{{ .a }}', {}, { missingKey: 'zero', holdsStrings: () => true })).toBe('');
  expect(errorOf('{{ .a | default 1 }}', {}, { missingKey: 'error' })).toEqual(['invalid', 'the missing key a']);
});

test('an unknown value stays a placeholder, and decides a condition only if the caller allows it', () => {
  const data = { cluster: new Unknown('.cluster', { name: 'eu' }) };
  expect(errorOf('{{ .cluster.name }} {{ upper .cluster.zone }}', data)).toBe('eu {{.cluster.zone | upper}}');
  const template = '{{ if .cluster.on }}a{{ else }}b{{ end }}';
  expect(errorOf(template, data)).toEqual(['unsupported', 'a condition on .cluster.on']);
  const assumed = [];
  expect(errorOf(template, data, { assumeEmpty: ({ expression }) => assumed.push(expression) })).toBe('b');
  expect(assumed).toEqual(['.cluster.on']);
});
