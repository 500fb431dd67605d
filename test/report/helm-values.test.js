import { expect } from 'vitest';
import { archiveOf, sha256 } from '../support/charts.js';
import {
  application,
  configMap,
  documents,
  findingsOf,
  helmRelease,
  helmRepository,
  object,
  OWN,
} from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const test = testWith('helm', 'kustomize');

const settings = (...lines) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: buoy }\ndata:\n  ${lines.join('\n  ')}\n`;
const RENAMED = [
  {
    'values.yaml': 'tideDepth: 1\ncolour: green\n',
    'templates/a.yaml': settings('a: "{{ .Values.tideDepth }}"', 'b: {{ .Values.colour }}'),
  },
  {
    'values.yaml': 'tide: { depth: 1 }\ncolour: green\n',
    'templates/a.yaml': settings('a: "{{ .Values.tide.depth }}"', 'b: {{ .Values.colour }}'),
  },
];
const VALUES = { colour: 'red', unused: true, tideDepth: 9 };

/** Publishes the two charts as 1.0.0 and 2.0.0, and commits the files. */
async function project(charts, filesFor) {
  const box = await sandbox();
  box.git('remote', 'add', 'origin', OWN);
  const url = `${box.forge.url}/charts`;
  const entries = charts.map((files, index) => {
    const version = `${index + 1}.0.0`;
    const metadata = `apiVersion: v2\nname: buoy\nversion: ${version}\nappVersion: v${index + 7}.1.0\n`;
    const archive = archiveOf(box, 'buoy', { 'Chart.yaml': metadata, ...files });
    box.route(`${url}/buoy-${version}.tgz`, (_request, response) => response.end(archive));
    return { apiVersion: 'v2', name: 'buoy', version, digest: sha256(archive), urls: [`buoy-${version}.tgz`] };
  });
  box.route(`${url}/index.yaml`, (_request, response) =>
    response.end(documents({ apiVersion: 'v1', entries: { buoy: entries } })),
  );
  const files = filesFor(url);
  box.write(files);
  box.commit();
  return { box, files };
}

/** The findings on values for a pin from one chart to the other. */
async function upgrade(charts, filesFor, target) {
  const { box, files } = await project(charts, filesFor);
  const report = await box.json(`pin --version 2.0.0 --dry-run ${target ?? Object.keys(files)[0]}`);
  expect(findingsOf(report).filter(({ rule }) => rule === 'unproven' || rule === 'build-broken')).toEqual([]);
  return findingsOf(report)
    .filter(({ rule }) => rule === 'dead-value' || rule === 'image-tag')
    .map((finding) => ({ ...finding, written: files[finding.file]?.split('\n')[finding.line - 1] }));
}

const flux =
  (spec, ...more) =>
  (url) => ({ 'buoy.yaml': documents(helmRepository(url), helmRelease('buoy', '1.0.0', spec), ...more) });
const source = (url, helm) => ({ repoURL: url, chart: 'buoy', targetRevision: '1.0.0', helm });
const argo = (helm) => (url) => ({ 'buoy.yaml': documents(application('buoy', source(url, helm))) });
const inflated = (url, entry) =>
  documents({ helmCharts: [{ name: 'buoy', repo: url, version: '1.0.0', releaseName: 'buoy', ...entry }] });
const terraform = (url, body) =>
  `resource "helm_release" "buoy" {\n  name = "buoy"\n  repository = "${url}"\n  chart = "buoy"\n  version = "1.0.0"\n  ${body}\n}\n`;
const helmfile = (url, release) =>
  documents({
    repositories: [{ name: 'sea', url }],
    releases: [{ name: 'buoy', chart: 'sea/buoy', version: '1.0.0', ...release }],
  });

const FORMS = [
  ['HelmRelease values', 'buoy.yaml', flux({ values: VALUES })],
  [
    'HelmRelease valuesFrom',
    'data.yaml',
    (url) => ({
      ...flux({ valuesFrom: [{ kind: 'ConfigMap', name: 'given' }] })(url),
      'data.yaml': documents(configMap('given', { 'values.yaml': documents(VALUES) })),
    }),
  ],
  [
    'a patch of a HelmRelease',
    'prod/patch.yaml',
    (url) => ({
      'base/buoy.yaml': flux({})(url)['buoy.yaml'],
      'base/kustomization.yaml': 'resources: [buoy.yaml]\n',
      'prod/kustomization.yaml': 'resources: [../base]\npatches: [{ path: patch.yaml }]\n',
      'prod/patch.yaml': documents(
        object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'buoy', { spec: { values: VALUES } }),
      ),
    }),
  ],
  ['Application values', 'buoy.yaml', argo({ values: documents(VALUES) })],
  ['Application valuesObject', 'buoy.yaml', argo({ valuesObject: VALUES })],
  [
    'Application parameters',
    'buoy.yaml',
    argo({
      parameters: [
        { name: 'colour', value: 'red' },
        { name: 'tideDepth', value: '9' },
      ],
    }),
  ],
  [
    'Application valueFiles',
    'given.yaml',
    (url) => ({
      'buoy.yaml': documents(
        application(
          'buoy',
          {},
          {
            source: undefined,
            sources: [source(url, { valueFiles: ['$own/given.yaml'] }), { repoURL: OWN, ref: 'own' }],
          },
        ),
      ),
      'given.yaml': documents(VALUES),
    }),
  ],
  [
    'an ApplicationSet',
    'buoy.yaml',
    (url) => ({
      'buoy.yaml': documents(
        object('argoproj.io/v1alpha1', 'ApplicationSet', 'buoys', {
          spec: {
            generators: [{ list: { elements: [{ shore: 'north' }] } }],
            template: {
              metadata: { name: 'buoy-{{shore}}' },
              spec: application('buoy', source(url, { valuesObject: VALUES })).spec,
            },
          },
        }),
      ),
    }),
  ],
  [
    'helmCharts valuesInline',
    'app/kustomization.yaml',
    (url) => ({ 'app/kustomization.yaml': inflated(url, { valuesInline: VALUES }) }),
    'app',
  ],
  [
    'helmCharts valuesFile',
    'app/given.yaml',
    (url) => ({
      'app/kustomization.yaml': inflated(url, { valuesFile: 'given.yaml' }),
      'app/given.yaml': documents(VALUES),
    }),
    'app',
  ],
  [
    'Terraform set',
    'infra/main.tf',
    (url) => ({ 'infra/main.tf': terraform(url, 'set = [\n{ name = "tideDepth", value = "9" },\n]') }),
    'infra',
  ],
  [
    'Terraform yamlencode',
    'infra/main.tf',
    (url) => ({ 'infra/main.tf': terraform(url, 'values = [yamlencode({\ncolour = "red"\ntideDepth = 9\n})]') }),
    'infra',
  ],
  [
    'a Terraform values file',
    'infra/given.yaml',
    (url) => ({
      'infra/main.tf': terraform(url, 'values = [file("${path.module}/given.yaml")]'),
      'infra/given.yaml': documents(VALUES),
    }),
    'infra',
  ],
  ['helmfile values', 'helmfile.yaml', (url) => ({ 'helmfile.yaml': helmfile(url, { values: [VALUES] }) })],
  [
    'a helmfile values file',
    'given.yaml',
    (url) => ({ 'helmfile.yaml': helmfile(url, { values: ['given.yaml'] }), 'given.yaml': documents(VALUES) }),
  ],
  [
    'a wrapper chart',
    'wrapper/values.yaml',
    (url) => ({
      'wrapper/Chart.yaml': documents({
        apiVersion: 'v2',
        name: 'wrapper',
        version: '0.1.0',
        dependencies: [{ name: 'buoy', alias: 'float', version: '1.0.0', repository: url }],
      }),
      'wrapper/values.yaml': documents({ float: VALUES }),
    }),
    'wrapper',
  ],
];

for (const [form, file, files, target] of FORMS) {
  test(`a renamed value is named with its place and its new key, in ${form}`, async () => {
    expect(await upgrade(RENAMED, files, target)).toMatchObject([
      {
        rule: 'dead-value',
        severity: 'warning',
        file,
        written: expect.stringContaining('tideDepth'),
        message: expect.stringMatching(/tideDepth.*tide\.depth/),
      },
    ]);
  });
}

const chart = (values, ...lines) => ({ 'values.yaml': values, 'templates/a.yaml': settings(...lines) });
const messages = async (charts, values) => (await upgrade(charts, flux({ values }))).map(({ message }) => message);

test('a value is dead though its key stays in values.yaml', async () => {
  const charts = [chart('lamp: false', 'a: "{{ .Values.lamp }}"'), chart('lamp: false', 'a: b')];
  expect(await messages(charts, { lamp: true })).toEqual([expect.stringContaining('lamp')]);
});

test('a value is dead behind a new switch that is off', async () => {
  const charts = [
    chart('lamp: false', 'a: "{{ .Values.lamp }}"'),
    chart('lamp: false', 'a: "{{ if .Values.power }}{{ .Values.lamp }}{{ end }}"'),
  ];
  expect(await messages(charts, { lamp: true })).toEqual([expect.stringContaining('lamp')]);
});

test('a value that has become the default, or is read in another way, is not dead', async () => {
  const charts = [
    chart('a: 1\nb: 1\nc: { d: 1 }', 'a: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c.d }}"'),
    chart('a: 5', 'a: "{{ .Values.a }} {{ index .Values "b" | default 5 }} {{ range .Values.c }}{{ . }}{{ end }}"'),
  ];
  expect(await messages(charts, { a: 5, b: 5, c: { d: 5 } })).toEqual([]);
});

test('random output neither hides a dead value nor makes one', async () => {
  const random = 'key: {{ randAlpha 20 }}';
  const charts = [chart('lamp: 1\nidle: 1', random, 'a: "{{ .Values.lamp }}"'), chart('{}', random, 'a: b')];
  expect(await messages(charts, { lamp: 2, idle: 2 })).toEqual([expect.stringMatching(/value lamp of/)]);
});

test('the values of a mapping that moves share one finding', async () => {
  const charts = [
    chart('podLabels: {}', 'a: {{ toJson .Values.podLabels | quote }}'),
    chart('pod: { labels: {} }', 'a: {{ toJson .Values.pod.labels | quote }}'),
  ];
  expect(await messages(charts, { podLabels: { tier: 'edge', team: 'sea' } })).toEqual([
    expect.stringMatching(/podLabels\.tier, podLabels\.team .* under pod\.labels/),
  ]);
});

test('a dead value from a Secret is named by its key alone', async () => {
  const secret = object('v1', 'Secret', 'given', { stringData: { 'values.yaml': 'tideDepth: hunter2hunter2\n' } });
  const [{ written, ...finding }] = await upgrade(
    RENAMED,
    flux({ valuesFrom: [{ kind: 'Secret', name: 'given' }] }, secret),
  );
  expect(written).toContain('tideDepth');
  expect(JSON.stringify(finding)).not.toContain('hunter2');
});

test('an image tag is reported only if it repeats the old version', async () => {
  const side = chart(
    'image: { tag: "" }',
    'image: registry.test/buoy:{{ .Values.image.tag | default .Chart.AppVersion }}',
  );
  expect(await upgrade([side, side], flux({ values: { image: { tag: '7.1.0' } } }))).toMatchObject([
    { rule: 'image-tag', written: expect.stringContaining('tag: 7.1.0'), remedy: expect.stringContaining('v8.1.0') },
  ]);
  expect(await messages([side, side], { image: { tag: 'nightly' } })).toEqual([]);
});

test('a switch that the chart reads only to refuse its other position is dead', async () => {
  const charts = [
    chart('selects: true', 'a: "{{ if .Values.selects }}mine{{ else }}all{{ end }}"'),
    chart('{}', 'a: mine{{ if .Values.selects }}{{ fail "selects is gone" }}{{ end }}'),
  ];
  expect(await messages(charts, { selects: false })).toEqual([expect.stringContaining('value selects of')]);
});

test('a key inside the items of a list is dead, and its neighbours are not', async () => {
  const hosts = (fields) => chart('hosts: []', `a: "{{ range .Values.hosts }}${fields}{{ end }}"`);
  const charts = [hosts('{{ .name }}:{{ .port }}:{{ .tls }}'), hosts('{{ .name }}:{{ .number }}:{{ get . "tls" }}')];
  expect(await messages(charts, { hosts: [{ name: 'north', port: 81, tls: true, unused: 1 }] })).toEqual([
    'Your value hosts[].port of buoy has no effect with the new chart.',
  ]);
});

test('a new key is not named if it reaches another kind of object, or has the words in another order', async () => {
  const pod =
    'apiVersion: v1\nkind: Pod\nmetadata: { name: probe }\nspec: { containers: [{ name: a, image: "a:{{ .Values.test.size }}" }] }\n';
  const charts = [
    chart('size: 1\ntideDepthLimit: 1', 'a: "{{ .Values.size }} {{ .Values.tideDepthLimit }}"'),
    {
      ...chart('test: { size: 2 }\ndepthOfTideLimit: 2', 'a: "{{ .Values.depthOfTideLimit }}"'),
      'templates/b.yaml': pod,
    },
  ];
  expect(await messages(charts, { size: 5, tideDepthLimit: 5 })).toEqual([
    'Your value size of buoy has no effect with the new chart.',
    'Your value tideDepthLimit of buoy has no effect with the new chart.',
  ]);
});

test('a mapping that now needs an API that the cluster lacks is dead, in one finding', async () => {
  const line = 'a: {{ toJson .Values.policy | quote }}';
  const guarded = `b: c\n  {{ if .Capabilities.APIVersions.Has "sea.test/v1" }}${line}{{ end }}`;
  const charts = [chart('policy: {}', line), chart('policy: {}', guarded)];
  expect(await messages(charts, { policy: { user: { any: true }, group: { any: true } } })).toEqual([
    'Your values policy.user.any, policy.group.any of buoy have no effect with the new chart.',
  ]);
});

async function fixed(charts, filesFor, target) {
  const { box, files } = await project(charts, filesFor);
  const report = await box.json(`pin --version 2.0.0 --fix ${target ?? Object.keys(files)[0]}`);
  const edits = report.findings.filter(({ rule }) => rule === 'fixed');
  const left = findingsOf(report).filter(({ rule }) => ['dead-value', 'build-broken', 'unproven'].includes(rule));
  return { box, edits, left, moves: edits.map(({ message }) => message) };
}

for (const [form, file, filesFor, target] of FORMS) {
  test(`--fix moves a renamed value in ${form}`, async () => {
    const { box, edits, left } = await fixed(RENAMED, filesFor, target);
    expect(edits).toMatchObject([{ file, message: expect.stringMatching(/tideDepth to \S*tide\.depth\.$/) }]);
    expect(box.read(file).split('\n')[edits[0].line - 1]).toContain('depth');
    expect(box.read(file)).not.toContain('tideDepth');
    expect(left).toEqual([]);
  });

  test(`rollback takes back a moved value and one that was edited with it, in ${form}`, async () => {
    const { box } = await fixed(RENAMED, filesFor, target);
    box.write({ [file]: box.read(file).replace(/\bred\b/, 'teal') }).commit();
    const report = await box.json('rollback --addon buoy --reason sinks');
    expect(box.git('diff', 'HEAD~1', '--', file)).toBe('');
    expect(findingsOf(report).filter(({ rule }) => ['rollout', 'dead-value'].includes(rule))).toEqual([]);
  });
}

const withOperation = (operation, values) => (url) => ({
  ...flux({ values })(url),
  'kustomization.yaml': `resources: [buoy.yaml]\npatches:\n- target: { kind: HelmRelease }\n  patch: |\n    - ${operation}\n`,
});
const SPELLINGS = {
  'a string in double quotes': (url) => ({
    'buoy.yaml': JSON.stringify(application('buoy', source(url, { values: 'tideDepth: 9' }))),
  }),
  'a string in single quotes': argo({ values: 'tideDepth: 9' }),
  'a Terraform string': (url) => ({ 'main.tf': terraform(url, 'values = ["tideDepth: 9"]') }),
  'the names of a dynamic block': (url) => ({
    'main.tf': terraform(
      url,
      'dynamic "set" {\nfor_each = { tideDepth = 9 }\ncontent {\nname = set.key\nvalue = set.value\n}\n}',
    ),
  }),
  'a mapping that is merged': (url) => ({
    'Chart.yaml': `apiVersion: v2\nname: w\nversion: 1.0.0\ndependencies: [{ name: buoy, version: 1.0.0, repository: '${url}' }]\n`,
    'values.yaml': 'all: &all\n  tideDepth: 9\nbuoy:\n  <<: *all\n',
  }),
  'a JSON patch that adds it': withOperation('{ op: add, path: /spec/values/tideDepth, value: 9 }', { colour: 'red' }),
  'a JSON patch that replaces it': withOperation('{ op: replace, path: /spec/values/tideDepth, value: 9 }', {
    tideDepth: 3,
  }),
};

for (const [spelling, filesFor] of Object.entries(SPELLINGS)) {
  test(`--fix moves a value in ${spelling}`, async () => {
    const { box, left } = await fixed(RENAMED, filesFor, '.');
    expect(left).toEqual([]);
    expect(Object.values(box.files()).join()).not.toContain('tideDepth');
    const report = await box.json('diff --base HEAD');
    expect(report.targets.flatMap(({ changed }) => changed.filter(({ kind }) => kind === 'ConfigMap'))).toEqual([]);
  });
}

test('--fix gives a value to each part of a key that the chart has split, and to no other key', async () => {
  const charts = [
    chart('depth: 1', 'a: "{{ .Values.depth }}"', 'b: "{{ .Values.depth }}"'),
    chart(
      'bow: { depth: 1 }\nmast: { depth: 1 }\nstern: { depth: 1 }',
      ...Object.entries({ a: 'bow', b: 'stern', c: 'mast' }).map(
        ([key, part]) => `${key}: "{{ .Values.${part}.depth }}"`,
      ),
    ),
  ];
  const { moves, left } = await fixed(charts, flux({ values: { depth: 9 } }));
  expect([moves, left]).toEqual([
    ['Copied the value depth to bow.depth.', 'Moved the value depth to stern.depth.'],
    [],
  ]);
});

const STRICT = JSON.stringify({ additionalProperties: false, properties: { tide: {}, colour: { type: 'string' } } });
const WITH_SCHEMA = [RENAMED[0], { ...RENAMED[1], 'values.schema.json': STRICT }];

test('a schema error names each key at its line, and the key that --fix would move it to', async () => {
  const { box, files } = await project(WITH_SCHEMA, flux({ values: { ...VALUES, colour: 5 } }));
  const found = findingsOf(await box.json('pin --version 2.0.0 --dry-run --accept build-broken buoy.yaml'));
  const refused = found.filter(({ rule, line }) => rule === 'build-broken' && line);
  const lines = refused.map(({ line }) => files['buoy.yaml'].split('\n')[line - 1].trim());
  expect(lines.sort()).toEqual(['colour: 5', 'tideDepth: 9', 'unused: true']);
  expect(found.find(({ rule }) => rule === 'dead-value').remedy).toContain('--fix');
});

test('--fix moves a value whose old key the schema refuses', async () => {
  const { moves, left } = await fixed(WITH_SCHEMA, flux({ values: { tideDepth: 9 } }));
  expect([moves, left]).toEqual([['Moved the value tideDepth to tide.depth.'], []]);
});

test('--fix moves a mapping whose switch turns its other values on', async () => {
  const lamp = (key) =>
    chart(
      `${key}: { enabled: false, hue: red }`,
      'z: z',
      `{{ if .Values.${key}.enabled }}`,
      'lit: "yes"',
      `hue: {{ .Values.${key}.hue }}`,
      '{{ end }}',
    );
  const { moves, left } = await fixed(
    [lamp('lamp'), lamp('topLamp')],
    flux({ values: { lamp: { enabled: true, hue: 'blue' } } }),
  );
  expect([moves, left]).toEqual([['Moved the value lamp to topLamp.'], []]);
});

test('--fix leaves a value whose namesake changes another field, or whose new key is taken', async () => {
  const elsewhere = [RENAMED[0], chart('tide: { depth: 1 }', 'c: "{{ .Values.tide.depth }}"')];
  for (const [charts, values] of [
    [elsewhere, { tideDepth: 9 }],
    [RENAMED, { tideDepth: 9, tide: { depth: 4 } }],
  ]) {
    expect(await fixed(charts, flux({ values }))).toMatchObject({ moves: [], left: [{ rule: 'dead-value' }] });
  }
});

test('--fix leaves a values file that a release at the old version reads too', async () => {
  const filesFor = (url) => ({
    'infra/main.tf': terraform(url, 'values = [file("${path.module}/../given.yaml")]'),
    'other/main.tf': terraform(url, 'values = [file("${path.module}/../given.yaml")]'),
    'given.yaml': 'tideDepth: 9\n',
  });
  const { box, moves, left } = await fixed(RENAMED, filesFor, 'infra');
  expect([moves, box.read('given.yaml')]).toEqual([[], 'tideDepth: 9\n']);
  expect(left).toMatchObject([{ rule: 'dead-value' }]);
});

test('--fix moves a value in a base and in the patch that overrides it', async () => {
  const [, , patched] = FORMS.find(([form]) => form === 'a patch of a HelmRelease');
  const filesFor = (url) => ({
    ...patched(url),
    'base/buoy.yaml': flux({ values: { tideDepth: 3 } })(url)['buoy.yaml'],
  });
  const { edits, left } = await fixed(RENAMED, filesFor);
  expect([edits.map(({ file }) => file).sort(), left]).toEqual([['base/buoy.yaml', 'prod/patch.yaml'], []]);
});

test('--fix moves values that work only together, and a key that changes its case', async () => {
  const side = (key, mode) =>
    chart(
      `${key}: { to: "", via: "" }\n${mode}: a`,
      `m: {{ .Values.${mode} }}`,
      `{{ with .Values.${key} }}{{ if and .to .via }}to: {{ .to }}`,
      'via: {{ .via }}{{ end }}{{ end }}',
    );
  const values = { route: { to: 'north', via: 'east' }, tidemode: 'ebb' };
  const { moves, left } = await fixed([side('route', 'tidemode'), side('seaRoute', 'tideMode')], flux({ values }));
  expect([moves.sort(), left]).toEqual([
    ['Moved the value route to seaRoute.', 'Moved the value tidemode to tideMode.'],
    [],
  ]);
});

test('--fix leaves a switch whose namesake adds another object of the same kind', async () => {
  const side = (key, name) => ({
    ...chart(`${key}: { enabled: false }`, 'a: b'),
    'templates/b.yaml': `{{ if .Values.${key}.enabled }}\n${documents(configMap(name, {}))}{{ end }}`,
  });
  const outcome = await fixed(
    [side('lamp', 'mast'), side('deckLamp', 'deck')],
    flux({ values: { lamp: { enabled: true } } }),
  );
  expect(outcome).toMatchObject({ moves: [], left: [{ rule: 'dead-value' }] });
});

test('--fix follows a neighbour into a mapping that takes any key, and Markdown lists the edit', async () => {
  const charts = [
    chart('mast: { hue: red, height: low }', 'hue: {{ .Values.mast.hue }}', 'height: {{ .Values.mast.height }}'),
    chart('mast: { spec: { hue: red } }', '{{- toYaml .Values.mast.spec | nindent 2 }}'),
  ];
  const { box } = await project(charts, flux({ values: { mast: { height: 'tall' } } }));
  const { stdout } = await box.run('pin --version 2.0.0 --fix --format markdown buoy.yaml');
  expect(stdout).toMatch(/buoy\.yaml:\d+: Moved the value mast\.height to mast\.spec\.height/);
});
