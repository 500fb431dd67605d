import yaml from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { chart, CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { findingsOf, removedIn } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');
const oracleTest = testWith('helm', 'helmfile');

const ALL_VALUES = {
  'templates/values.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: "{{ .Release.Name }}-values" }\ndata: { all: {{ toJson .Values | quote }} }\n',
};

/** In each file, REPOS stands for a `repositories` section that names the chart repository `tide`. */
async function project(files) {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: CHART_VERSIONS, mast: CHART_VERSIONS }, { templates: ALL_VALUES });
  const repositories = `repositories:\n  - { name: tide, url: "${url}" }`;
  box.write(
    Object.fromEntries(Object.entries(files).map(([name, text]) => [name, text.replace('REPOS', repositories)])),
  );
  box.commit();
  return box;
}

const release = (name, rest = '', chartName = 'buoy') =>
  `  - name: ${name}\n    namespace: sea\n    chart: tide/${chartName}\n${rest.replace(/^(?=.)/gm, '    ')}\n`;

async function helmfile(box, line) {
  const { code, stdout, stderr } = await box.exec('helmfile', line.split(' '));
  expect(code, stderr).toBe(0);
  return stdout;
}

async function versions(box, flags = '') {
  const listed = JSON.parse(await helmfile(box, `list --skip-charts --output json ${flags}`.trim()));
  return Object.fromEntries(listed.map(({ name, version }) => [name, version]));
}

function dataByName(text) {
  const maps = yaml.loadAll(text).filter((one) => one?.kind === 'ConfigMap');
  return Object.fromEntries(maps.map(({ metadata, data }) => [metadata.name, data]));
}

async function expectSameRender(box, target, flags) {
  const wanted = dataByName(await helmfile(box, `template ${flags}`.trim()));
  expect(Object.keys(wanted).length).toBeGreaterThan(0);
  expect(dataByName(await box.ok(`build ${target}`))).toEqual(wanted);
}

const listed = async (box) =>
  (await box.json('list')).references.map(({ file, line, addon, version, reason }) =>
    [`${file}:${line}`, addon, version, reason].filter(Boolean).join(' '),
  );

const ENVIRONMENTS = {
  'helmfile.yaml.gotmpl': `environments:
  dev: { values: [common.yaml, dev.yaml] }
  prod: { values: [common.yaml, prod.yaml] }
---
REPOS
releases:
${release('buoy', 'version: {{ .Values.buoy.version | quote }}')}${release('mast', 'version: {{ .Values.mast }}', 'mast')}`,
  'common.yaml': 'mast: 1.0.0\n',
  'dev.yaml': 'image: 1.0.0\nbuoy: { version: 1.0.0 } # tried first\n',
  'prod.yaml': 'buoy:\n  version: "1.0.0"\n',
};

describe('rendering', () => {
  oracleTest('values, set, templates, anchors and bases give what helmfile gives', async () => {
    const box = await project({
      'base.yaml': `REPOS
templates:
  first: { chart: tide/buoy, version: 1.0.0, namespace: reef, values: [{ a: first, b: first }], set: [{ name: s, value: first }] }
  second: { version: 1.1.0, values: [{ b: second }], inherit: [{ template: first }] }
`,
      'helmfile.yaml': `bases: [base.yaml]
values: [{ size: 3, list: [x, y] }]
templates:
  shared: &shared
    chart: tide/{{ .Release.Name }}
    version: 2.0.0
    values: ["values/{{ .Release.Name }}.yaml.gotmpl", absent.yaml]
    missingFileHandler: Warn
releases:
  - { name: one, inherit: [{ template: second }], values: [{ c: own, flag: yes, alert: "{{ $labels.pod }}" }] }
  - { name: two, namespace: sea, version: 2.0.0, inherit: [{ template: first, except: [values] }] }
  - { name: mast, namespace: sea, <<: *shared }
  - name: three
    namespace: sea
    chart: tide/buoy
    version: 1.0.0
    valuesTemplate: [{ named: "{{ .Release.Name }}", order: template }]
    values: [values/plain.yaml, { order: inline }]
    setTemplate: [{ name: t, value: "{{ .Release.Namespace }}" }, { name: n, value: 1 }]
    set: [{ name: n, value: 7 }, { name: text, value: "a,{b}" }, { name: l, values: [1, b] }, { name: f, file: note.txt }]
    setString: [{ name: q, value: 8 }]
  - { name: local, namespace: sea, chart: ./charts/local, values: [{ depth: own }] }
  - { name: gone, namespace: sea, chart: tide/buoy, version: 1.0.0, installed: false }
`,
      'note.txt': 'two\nlines\n',
      'values/plain.yaml': 'order: file\nnested: { deep: 1 }\n',
      'values/mast.yaml.gotmpl':
        'size: {{ .Values.size }}\nin: {{ .Environment.Name }}\nother: {{ .Values | get "a.b" "none" }}\nlist:{{ toYaml .Values.list | nindent 2 }}\n{{ readFile "plain.yaml" }}',
      ...Object.fromEntries(
        Object.entries(chart('local', '0.1.0')).map(([name, text]) => [`charts/local/${name}`, text]),
      ),
    });
    await expectSameRender(box, 'helmfile.yaml', '');
  });

  oracleTest('a nested helmfile gets the values that its parent gives', async () => {
    const box = await project({
      'helmfile.yaml': 'helmfiles:\n  - path: apps/*.yaml.gotmpl\n    values: [versions.yaml]\n',
      'versions.yaml': 'names: [east, west]\nbuoy: 1.0.0\n',
      'apps/buoy.yaml.gotmpl': `values: [{ buoy: 1.1.0 }]\n---\nREPOS\nreleases:\n{{- range .Values.names }}\n${release('{{ . }}', 'version: {{ $.Values.buoy }}')}{{- end }}\n`,
    });
    await expectSameRender(box, 'helmfile.yaml', '');
    expect(removedIn(await box.json('pin --version 2.0.0 helmfile.yaml'))).toEqual([
      'sea/east-gauges',
      'sea/west-gauges',
    ]);
    expect(await versions(box)).toEqual({ east: '2.0.0', west: '2.0.0' });
    expect(box.git('diff', '--name-only')).toBe('versions.yaml');
  });
});

describe('pinning', () => {
  oracleTest("an environment's values file moves that environment alone", async () => {
    const box = await project(ENVIRONMENTS);
    expect((await listed(box)).sort()).toEqual([
      'common.yaml:1 mast 1.0.0',
      'dev.yaml:2 buoy 1.0.0',
      'prod.yaml:2 buoy 1.0.0',
    ]);
    expect(removedIn(await box.json('pin --version 2.0.0 dev.yaml'))).toEqual(['sea/buoy-gauges']);
    expect(box.read('dev.yaml')).toBe('image: 1.0.0\nbuoy: { version: 2.0.0 } # tried first\n');
    expect(await versions(box, '-e dev')).toEqual({ buoy: '2.0.0', mast: '1.0.0' });
    expect(await versions(box, '-e prod')).toEqual({ buoy: '1.0.0', mast: '1.0.0' });
    await box.ok('promote dev.yaml prod.yaml');
    expect(await versions(box, '-e prod')).toEqual({ buoy: '2.0.0', mast: '1.0.0' });
  });

  oracleTest('update moves every string, and check passes afterwards', async () => {
    const box = await project(ENVIRONMENTS);
    await box.ok('update');
    for (const name of ['dev', 'prod']) {
      expect(await versions(box, `-e ${name}`)).toEqual({ buoy: '2.0.0', mast: '2.0.0' });
    }
    expect((await box.json('check --offline')).findings).toEqual([]);
  });

  oracleTest('a range and a missing version are frozen, in a file with CRLF and a byte order mark', async () => {
    const box = await project({
      'helmfile.d/00-repositories.yaml': 'REPOS\n',
      'helmfile.d/10-apps.yaml':
        `\uFEFF# Apps\nreleases:\n${release('one', 'version: ">=1.0.0 <2.0.0"')}${release('two', '', 'mast')}  - { name: three, chart: "tide/mast" }\n`.replaceAll(
          '\n',
          '\r\n',
        ),
    });
    await box.exits(1, 'check --offline');
    await box.ok('pin .');
    expect(await versions(box)).toEqual({ one: '1.1.0', two: '2.0.0', three: '2.0.0' });
    expect(box.read('helmfile.d/10-apps.yaml')).not.toMatch(/[^\r]\n/);
    await box.ok('check --offline');
  });

  oracleTest('two charts that share one anchor move together, and both are locked', async () => {
    const box = await project({
      'helmfile.yaml': `REPOS\nreleases:\n${release('buoy', 'version: &v 1.0.0')}${release('mast', 'version: *v', 'mast')}`,
    });
    expect(removedIn(await box.json('pin --version 2.0.0 helmfile.yaml'))).toEqual([
      'sea/buoy-gauges',
      'sea/mast-gauges',
    ]);
    expect(await versions(box)).toEqual({ buoy: '2.0.0', mast: '2.0.0' });
    await box.ok('check --offline');
  });

  oracleTest('helmfile.lock decides a range, and moves with the pin', async () => {
    const box = await project({ 'helmfile.yaml': `REPOS\nreleases:\n${release('buoy', 'version: 1.0.0')}` });
    await helmfile(box, 'deps');
    box.edit('helmfile.yaml', 'version: 1.0.0', 'version: ^1.0.0');
    expect((await box.json('list')).references).toMatchObject([{ version: '1.0.0', floating: false }]);
    await expectSameRender(box, 'helmfile.yaml', '');
    await box.ok('pin --version 2.0.0 helmfile.yaml');
    expect(dataByName(await helmfile(box, 'template'))['buoy-settings'].built).toBe('2.0.0');

    box.edit('helmfile.yaml', 'version: 2.0.0', 'version: 1.1.0');
    await box.ok('sync');
    expect((await box.exec('helmfile', ['template'])).code).not.toBe(0);
    expect((await box.json('check --offline', 1)).findings).toMatchObject([
      { message: expect.stringMatching('helmfile.lock') },
    ]);
  });

  oracleTest('a lock that two environments share keeps an entry for each', async () => {
    const box = await project(ENVIRONMENTS);
    await helmfile(box, 'deps -e dev');
    await box.ok('pin --version 2.0.0 dev.yaml');
    const built = async (name) => dataByName(await helmfile(box, `template -e ${name}`))['buoy-settings'].built;
    expect([await built('dev'), await built('prod')]).toEqual(['2.0.0', '1.0.0']);
  });

  oracleTest('an environment that the default one does not see is found', async () => {
    const box = await project({
      'helmfile.yaml.gotmpl': `environments:
{{- if eq .Environment.Name "default" }}
  default: { values: [{ buoy: { enabled: false } }] }
{{- else }}
  prod: { values: [{ buoy: { enabled: true } }] }
{{- end }}
---
REPOS
releases:
${release('buoy', 'version: 1.0.0\ncondition: buoy.enabled')}`,
    });
    await expectSameRender(box, 'helmfile.yaml.gotmpl', '-e prod');
  });

  test('charts in a registry are read in each spelling', async () => {
    const box = await project({
      'helmfile.yaml': `repositories: [{ name: reg, url: registry.example/charts, oci: true }]
releases:
  - { name: a, chart: reg/team/buoy, version: 1.10 }
  - { name: b, chart: "oci://registry.example/mast", version: 1.0.0 }
  - { name: c, chart: "oci://registry.example/keel:1.2.3" }
`,
    });
    const { references } = await box.json('list');
    expect(references.map(({ url, reason }) => reason ?? url)).toEqual([
      'oci://registry.example/charts/team/buoy:1.10',
      'oci://registry.example/mast:1.0.0',
      'oci://registry.example/keel:1.2.3',
    ]);
  });
});

describe('what the repository does not determine', () => {
  const TEMPLATED = `REPOS
releases:
  - name: buoy
    chart: tide/buoy
    version: 1.0.0
    hooks: [{ events: [prepare], command: touch, args: [hook-ran] }]
    secrets: [secret.yaml]
    values:
      - depth: {{ exec "touch" (list "exec-ran") }}
        token: ref+vault://sea/token
        home: {{ env "HOME" | quote }}
{{ readFile "../outside.yaml" | indent 8 }}
{{- if eq (env "SITE") "north" }}
  - { name: mast, chart: tide/mast, version: 1.1.0 }
{{- end }}
  - { name: asked, chart: tide/asked, version: {{ requiredEnv "V" }} }
  - { name: usual, chart: tide/usual, version: {{ env "V" | default "1.0.0" }} }
  - { name: summed, chart: tide/summed, version: {{ printf "1.%d.0" 2 }} }
{{- if false }}
  - name: never
    chart: tide/buoy
{{- end }}
{{ exec "more-releases" (list) }}
`;

  for (const file of ['helmfile.yaml', 'helmfile.yaml.gotmpl']) {
    test(`${file} lists its literal releases, and a reason for each other`, async () => {
      const lines = await listed(await project({ [file]: TEMPLATED }));
      expect(lines.map((line) => line.replace(`${file}:`, '')).sort()).toEqual([
        '15 mast 1.1.0',
        '17 asked its version cannot be evaluated from this repository',
        '18 usual 1.0.0 its version comes from the environment, which can override this default',
        '19 summed 1.2.0 no single string in this repository holds its version',
        '22 tide/buoy it is written in a template',
        `24 a part of ${file} the function exec cannot be evaluated from this repository`,
        '6 buoy 1.0.0',
      ]);
    });
  }

  helmTest('one unknown state value hides neither the values beside it nor a version', async () => {
    const box = await project({
      'helmfile.yaml.gotmpl': `values:
  - { version: 1.0.0, buoy: { gauges: dials, host: {{ requiredEnv "HOST" }} } }
---
REPOS
releases:
${release('buoy', 'version: {{ .Values | get "version" }}\nvalues:\n  - {{ toYaml .Values.buoy | nindent 8 }}')}`,
    });
    expect(removedIn(await box.json('pin --version 2.0.0 helmfile.yaml.gotmpl'))).toEqual(['sea/buoy-dials']);
  });

  helmTest('a pin runs nothing, reads no variable, and says what the render lacks', async () => {
    const box = await project({ 'helmfile.yaml.gotmpl': TEMPLATED, 'secret.yaml': 'password: ENC[one]\n' });
    const result = await box.json('pin --addon buoy --version 2.0.0 helmfile.yaml.gotmpl');
    expect(result.targets[0].removed.map(({ name }) => name)).toEqual(['buoy-gauges']);
    expect(findingsOf(result).filter(({ rule }) => rule === 'partial-render')).toMatchObject([
      { severity: 'note', message: expect.stringMatching(/its secrets, its ref\+ values, .*the function exec/) },
    ]);
    expect(JSON.stringify(result)).not.toMatch(box.env.HOME);
    expect(box.names().filter((name) => name.endsWith('-ran'))).toEqual([]);

    box.commit();
    box.write({ 'secret.yaml': 'password: ENC[two]\n' });
    expect(findingsOf(await box.json('diff --base HEAD'))[0]).toMatchObject({
      rule: 'partial-render',
      severity: 'warning',
    });
  });

  test('a release that inherits its chart from a base that is not here is listed', async () => {
    const box = await project({
      'helmfile.yaml': 'bases: [made.yaml]\nreleases:\n  - { name: buoy, inherit: [template: a] }\n',
    });
    expect(await listed(box)).toEqual([
      'helmfile.yaml:3 buoy its chart cannot be evaluated from this repository',
      'helmfile.yaml:1 a part of helmfile.yaml the base made.yaml cannot be evaluated from this repository',
    ]);
    await box.ok('check --offline');
  });

  test('a helmfile that is not YAML is an error, and other files with releases are not helmfiles', async () => {
    const box = await project({
      'helmfile.yaml': 'releases:\n  - name: [buoy\n',
      'bosh.yaml': 'name: sea\nreleases:\n  - { name: buoy, version: 1.0.0 }\n',
    });
    const { references, findings } = JSON.parse((await box.run('list --json')).stdout);
    expect(references).toEqual([]);
    expect(findings).toMatchObject([{ rule: 'unreadable', file: 'helmfile.yaml' }]);
  });
});

describe('the gate', () => {
  const CLAIM = 'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: { name: data }\n';
  const files = {
    'helmfile.yaml': 'releases:\n  - { name: store, namespace: sea, chart: ./store }\n',
    'store/Chart.yaml': 'apiVersion: v2\nname: store\nversion: 0.1.0\n',
    'store/templates/claim.yaml': CLAIM,
  };
  const gate = async (box) => JSON.parse((await box.run('diff --base HEAD --json')).stdout);
  const errorsOf = (result) => findingsOf(result).flatMap(({ rule, severity }) => (severity === 'error' ? [rule] : []));

  helmTest('installed: false deletes what the release holds, and dropping it from the file does not', async () => {
    const box = await project(files);
    box.edit('helmfile.yaml', './store', './store, installed: false');
    expect(errorsOf(await gate(box))).toEqual(['data-loss']);
    box.write({ 'helmfile.yaml': 'releases: []\n' });
    const dropped = await gate(box);
    expect([removedIn(dropped), errorsOf(dropped)]).toEqual([['sea/data'], []]);
  });

  helmTest("a change to a release's values file is reported", async () => {
    const box = await project({
      'helmfile.yaml': `REPOS\nreleases:\n${release('buoy', 'version: 1.0.0\nvalues: [buoy.yaml]')}`,
      'buoy.yaml': 'gauges: dials\n',
    });
    box.write({ 'buoy.yaml': 'gauges: meters\n' });
    expect(removedIn(await gate(box))).toEqual(['sea/buoy-dials']);
  });
});
