// Edits one place of a generated helmfile project, and asks helmfile whether the inputs of a release changed.
// FUZZ_RUNS and FUZZ_SEED widen the search.
import fc from 'fast-check';
import yaml from 'js-yaml';
import { expect } from 'vitest';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 24);
const SEED = Number(process.env.FUZZ_SEED ?? 1);

/** Each part adds lines to some files. `«a¦b»` is a place that holds `a`, and that an edit turns into `b`. */
const PARTS = [
  { site: 'plain: «1¦2»', values: 'plain: {{ .Values.plain }} # «one¦two»' },
  { site: 'spare: «1¦2» # «one¦two»', values: '{{/* «one¦two» */}}' },
  {
    site: 'merged: { a: «1¦2» }',
    values: '{{ mergeOverwrite (dict "b" «1¦2») .Values.merged | toYaml }}\n# «one¦two»',
  },
  {
    site: 'kube: «1.20.0¦1.30.0»',
    values:
      '{{ if semverCompare ">=«1.25¦1.15»" .Values.kube }}\n# «one¦two»\nage: «a¦b»\n{{ else }}\n# «one¦two»\nage: «c¦d»\n{{ end }}',
  },
  {
    site: 'named: «a¦b»',
    values: '{{ define "own" }}\n# «one¦two»\nown: «x¦y»{{ .Values.named }}\n{{ end }}\n{{ template "own" . }}',
  },
  {
    site: 'helped: «a¦b»',
    helpers: '{{ define "used" }}«x¦y»{{ .Values.helped }}{{ end }}\n{{ define "unused" }}«x¦y»{{ end }}',
    values: 'helped: {{ include "used" . }}',
  },
  { site: 'tier: «a¦b»', values: '{{ $tier := .Values.tier }}\ntier: {{ printf "%s-«x¦y»%s" (env "ZONE") $tier }}' },
  { site: 'sizes: { z: «1¦2» }', values: 'size: {{ index .Values.sizes (env "ZONE" | default "z") }}' },
  { site: 'hosts: [«a¦b»]', values: 'hosts:\n{{ range .Values.hosts }}\n- {{ . | repeat «2¦3» }}\n{{ end }}' },
  { site: 'ports: [«1¦2»]', values: 'ports:\n{{ range uniq .Values.ports }}\n- «x¦y»{{ . }}\n{{ end }}' },
  { site: 'put: «a¦b»', values: '{{ $map := dict }}{{ $_ := set $map "k" .Values.put }}\nput: {{ toJson $map }}' },
  { values: 'fallback: {{ env "ZONE" | default "«a¦b»" | quote }}' },
  { text: '«a¦b»', values: 'text: {{ readFile "note.txt" | trim | title }}' },
  { values: '{{ if not (env "ZONE") }}\nzone: «a¦b»\n{{ else }}\nzone: «c¦d»\n{{ end }}' },
  { site: 'stage: «1.0.0¦2.0.0»', release: 'installed: {{ semverCompare "«<2¦>2»" .Values.stage }} # «one¦two»' },
  { release: 'hooks: [{ events: [presync], command: echo, args: [«a¦b»] }] # «one¦two»' },
  { top: 'helmDefaults: { args: ["--set=flag=«a¦b»"] } # «one¦two»' },
  { site: 'space: «a¦b»', release: 'namespace: {{ .Values.space | kebabcase }}' },
  { site: 'inline: «a¦b»', release: 'set: [{ name: inline, value: {{ .Values.inline | swapcase }} }]' },
];
const PLACE = /«(.*?)¦(.*?)»/g;

function filesOf(parts) {
  const lines = (key, indent = '') => parts.flatMap((part) => (part[key] ? `${indent}${part[key]}\n` : [])).join('');
  return {
    'helmfile.yaml.gotmpl': `environments:\n  default: { values: [site.yaml] }\n---\n${lines('top')}releases:
  - name: buoy # «one¦two»
    chart: ./chart
    values: [buoy.yaml.gotmpl]
${lines('release', '    ')}`,
    'site.yaml': `unread: «1¦2»\n${lines('site')}`,
    'buoy.yaml.gotmpl': `fixed: «1¦2»\n${lines('values')}`,
    '_helpers.tpl': lines('helpers'),
    'note.txt': lines('text'),
    'chart/Chart.yaml': 'apiVersion: v2\nname: buoy\nversion: 1.0.0\n',
    'chart/templates/all.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: all }\ndata: { all: {{ toJson .Values | quote }} }\n',
  };
}

/** The files with the edit at the place numbered `edited`, if any. */
function written(files, edited) {
  let place = 0;
  const fill = (text) => text.replace(PLACE, (_whole, old, next) => (place++ === edited ? next : old));
  return Object.fromEntries(Object.entries(files).map(([name, text]) => [name, fill(text)]));
}

async function inputsOf(box, zones) {
  const builds = zones.map(async (ZONE) => {
    const { code, stdout, stderr } = await box.exec('helmfile', ['build', '--embed-values'], { env: { ZONE } });
    expect(code, stderr).toBe(0);
    const { releases, helmDefaults } = yaml.load(stdout);
    return { releases, helmDefaults };
  });
  return JSON.stringify(await Promise.all(builds));
}

testWith('helm', 'helmfile')(
  'the gate is never silent on an edit that reaches a release, and rarely warns of another',
  async () => {
    const cases = fc.tuple(fc.shuffledSubarray(PARTS, { minLength: 2, maxLength: 6 }), fc.noBias(fc.nat()));
    const box = await sandbox();
    const [missed, needless] = [[], []];
    let idle = 0;
    for (const [parts, pick] of fc.sample(cases, { seed: SEED, numRuns: RUNS })) {
      const files = filesOf(parts);
      const text = Object.values(files).join('');
      const zones = text.includes('ZONE') ? ['', 'z'] : [''];
      box.write(written(files)).commit();
      const before = await inputsOf(box, zones);
      const standing = parts.some(({ top }) => top) ? /helmDefaults\.args/ : /^$/;
      box.write(written(files, pick % text.match(PLACE).length));
      const isChanged = before !== (await inputsOf(box, zones));
      const { targets } = await box.json('diff --base HEAD --fail-on none');
      const warnings = targets.flatMap(({ findings }) => findings).filter(({ severity }) => severity !== 'note');
      const isShown = targets.some(({ added, changed, removed }) => [...added, ...changed, ...removed].length > 0);
      const edit = () => `${box.git('diff', '--unified=0')}\n${warnings.map(({ message }) => message).join('\n')}`;
      // The flags are named in every report of the release, so that warning is no sign that another edit was seen.
      const isNamed = warnings.some(({ message }) => !standing.test(message) || edit().includes('+helmDefaults'));
      if (isChanged && !isShown && !isNamed) missed.push(edit());
      if (!isChanged) idle++;
      if (!isChanged && warnings.length > 0) needless.push(edit());
    }
    if (process.env.FUZZ_RUNS) console.log({ runs: RUNS, idle, missed, needless });
    expect(missed).toEqual([]);
    expect(idle).toBeGreaterThan(0);
    expect(idle).toBeLessThan(RUNS);
    expect(needless.length / idle, needless.join('\n')).toBeLessThan(0.1);
  },
  RUNS * 10_000,
);
