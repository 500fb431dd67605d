import { expect, test } from 'vitest';
import { applicationWith, CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');
const OWN = 'https://forge.example/harbour/fleet.git';

async function withSets() {
  const box = await sandbox('buoy');
  box.git('remote', 'add', 'origin', OWN);
  const repo = publishCharts(box, { buoy: CHART_VERSIONS, beacon: CHART_VERSIONS });
  const set = (
    generators,
    { version = '{{version}}', site = '{{site}}', chart = 'buoy', helm = '{}', more = '' } = {},
  ) =>
    `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: { name: buoy }
spec:
  generators:
${generators}
  template:
    metadata: { name: 'buoy-${site}' }
    spec:
      destination: { name: '${site}', namespace: sea }
      sources:
      - { repoURL: '${repo}', chart: '${chart}', targetRevision: '${version}', helm: ${helm} }
      - { repoURL: '${OWN}', ref: own }
${more}`;
  const listed = async () =>
    (await box.json('list')).references.map(({ file, line, version, reason }) => [
      `${file}:${line}`,
      reason ?? version,
    ]);
  /** The gate's reports for a change from one set of files to another. */
  const gate = async (before, after) => {
    box.write(before);
    box.commit();
    box.write(after);
    return JSON.parse((await box.run('diff --base HEAD --json')).stdout).targets;
  };
  return { box, repo, set, listed, gate };
}

const GO = { version: '{{.version}}', site: '{{.site}}', more: '  goTemplate: true\n' };
const list = (...elements) => `  - list:\n      elements:\n${elements.map((one) => `      - ${one}`).join('\n')}`;
const files = (path) => `  - git: { repoURL: '${OWN}', revision: HEAD, files: [{ path: '${path}' }] }`;
const removed = (reports) => reports.flatMap((report) => ids(report.removed));
const findings = (reports, severity) =>
  reports.flatMap((report) => report.findings.filter((one) => one.severity === severity).map(({ rule }) => rule));

const merge = (base, prod, environment = 'prod') => `  - merge:
      mergeKeys: [server]
      generators:
      - clusters: { values: { version: ${base}, chart: buoy } }
      - clusters: { selector: { matchLabels: { environment: ${environment} } }, values: { version: ${prod} } }`;
const MERGED = { version: '{{values.version}}', chart: '{{values.chart}}', site: '{{name}}' };

helmTest('each list element is a reference, and a pin changes only those strings', async () => {
  const { box, set, listed } = await withSets();
  const text = (version) =>
    set(list(`{ site: eu, version: '${version}', other: 1.0.0 }`, `{ site: us, version: ${version} } # kept`));
  box.write({ 'set.yaml': text('1.0.0').replaceAll('\n', '\r\n') });
  expect(await listed()).toEqual([
    ['set.yaml:8', '1.0.0'],
    ['set.yaml:9', '1.0.0'],
  ]);
  const { targets } = await box.json('pin --version 2.0.0 set.yaml');
  expect(removed(targets)).toEqual(['Service/buoy-eu-gauges', 'Service/buoy-us-gauges']);
  expect(box.read('set.yaml')).toBe(text('2.0.0').replaceAll('\n', '\r\n'));
  await box.ok('check --offline');
});

helmTest(
  "a git generator's file is a target, whose pin and whose change are reported for that site alone",
  async () => {
    const { box, set } = await withSets();
    const site = (version) => `{ "chart": { "version": "${version}" } }\n`;
    box.write({
      'set.yaml': set(files('sites/*.json'), { version: '{{chart.version}}', site: '{{path[1]}}' }),
      'sites/eu/site.json': site('1.0.0'),
      'sites/us/site.json': site('1.0.0'),
    });
    box.commit();
    for (const command of ['pin --version 2.0.0 sites/eu/site.json', 'diff --base HEAD']) {
      const { targets } = await box.json(command);
      expect(targets.map(({ path }) => path)).toEqual(['sites/eu/site.json']);
      expect(removed(targets)).toEqual(['Service/buoy-eu-gauges']);
    }
    expect(box.files()).toMatchObject({ 'sites/eu/site.json': site('2.0.0'), 'sites/us/site.json': site('1.0.0') });
  },
);

for (const [place, generators, options] of [
  ['the template', () => list('{ site: eu }'), (version) => ({ version })],
  ['a default', () => list('{ site: eu }'), (version) => ({ ...GO, version: `{{ .v | default "${version}" }}` })],
  [
    'elementsYaml',
    (version) => `  - list:\n      elementsYaml: |\n        - site: eu\n          version: ${version}`,
    () => GO,
  ],
  [
    "a generator's template",
    (version) =>
      `${list('{ site: eu }')}\n      template: { spec: { sources: [{ repoURL: REPO, chart: buoy, targetRevision: ${version} }] } }`,
    () => ({ version: '1.1.0' }),
  ],
  [
    'the templatePatch',
    () => list('{ site: eu }'),
    (version) => ({
      ...GO,
      more: `${GO.more}  templatePatch: |\n    {{- if eq .site "eu" }}\n    spec:\n      sources: [{ repoURL: REPO, chart: buoy, targetRevision: ${version} }]\n    {{- end }}\n`,
    }),
  ],
  [
    'the first generator of a matrix',
    (version) =>
      `  - matrix:\n      generators:\n      - list: { elements: [{ v: ${version} }] }\n      - list: { elements: [{ site: eu, version: '{{.v}}' }] }`,
    () => GO,
  ],
]) {
  helmTest(`a version in ${place} is pinned where it stands`, async () => {
    const { box, repo, set, listed } = await withSets();
    const text = (version) => set(generators(version), options(version)).replace('REPO', `"${repo}"`);
    box.write({ 'set.yaml': text('1.0.0') });
    const written =
      text('1.0.0')
        .split('\n')
        .findIndex((one) => one.includes('1.0.0')) + 1;
    expect(await listed()).toEqual([[`set.yaml:${written}`, '1.0.0']]);
    expect(removed((await box.json('pin --version 2.0.0 set.yaml')).targets)).toEqual(['Service/buoy-eu-gauges']);
    expect(box.read('set.yaml')).toBe(text('2.0.0'));
  });
}

test('a version that the template prefixes is written without the prefix', async () => {
  const { box, set } = await withSets();
  const text = (version) =>
    set(list(`{ site: eu, version: ${version} }`)).replace(
      /repoURL: .*helm: \{\}/,
      `repoURL: '${box.forge.url}/harbour/buoy.git', path: deploy, targetRevision: 'v{{version}}'`,
    );
  box.write({ 'set.yaml': text('1.0.0') });
  await box.ok('pin --version 1.1.0 set.yaml --accept unproven');
  expect(box.read('set.yaml')).toBe(text('1.1.0'));
});

helmTest('one string that holds the version of two charts moves and locks both', async () => {
  const { box, set } = await withSets();
  box.write({ 'set.yaml': set(list('{ site: buoy }', '{ site: beacon }'), { chart: '{{site}}', version: '1.0.0' }) });
  const { targets } = await box.json('pin --version 2.0.0 set.yaml');
  expect(targets.flatMap(({ versions }) => versions.map(({ addon }) => addon)).sort()).toEqual(['beacon', 'buoy']);
  await box.ok('check --offline');
});

test('selectors, excluded directories and a merge by known keys decide which versions are in use', async () => {
  const { box, set, listed } = await withSets();
  const generators = `  - merge:
      mergeKeys: [path.basename]
      generators:
      - git: { repoURL: '${OWN}', directories: [{ path: sites/* }, { path: sites/old, exclude: true }], values: { version: 1.0.0 } }
      - list:
          elements:
          - { path.basename: us, values: { version: 1.1.0 } }
          - { path.basename: old, values: { version: 2.0.0 } }
          - { path.basename: lab, values: { version: 3.0.0-rc.1 } }
    selector: { matchExpressions: [{ key: path.basename, operator: NotIn, values: [lab] }] }`;
  box.write({
    'set.yaml': set(generators, { version: '{{values.version}}', site: '{{path.basename}}' }),
    ...Object.fromEntries(['eu', 'us', 'old', 'lab'].map((site) => [`sites/${site}/notes.txt`, site])),
  });
  expect(await listed()).toEqual([
    ['set.yaml:9', '1.0.0'],
    ['set.yaml:12', '1.1.0'],
  ]);
});

test.for([
  [list('{ site: eu }'), { ...GO, version: '{{ now | date "06" }}' }, 'the function now'],
  [list('{ site: eu, a: "1.0", b: "0" }'), { version: '{{a}}.{{b}}.{{a}}' }, 'no single string'],
  ['  - clusters: {}', { ...GO, version: '{{ if eq .name "eu" }}1.0.0{{ else }}2.0.0{{ end }}' }, 'the condition in'],
  [
    '  - clusters: {}',
    { ...GO, version: '1.0.0', more: `${GO.more}  templatePatch: '{{ if .name }}targetRevision: 2.0.0{{ end }}'` },
    'its templatePatch',
  ],
  [list('{ site: eu, version: 1.10 }'), GO, 'no single string'],
  ['  - pullRequest: { github: { owner: harbour } }', { version: '{{head_sha}}' }, 'comes from a generator'],
  [files('sites/*').replace('fleet', 'other'), {}, 'comes from a generator'],
])('what cannot be traced is listed with the reason: %s', async ([generators, options, reason]) => {
  const { box, set, listed } = await withSets();
  box.write({ 'set.yaml': set(generators, options), 'sites/eu.yaml': 'version: 1.0.0\n' });
  expect(await listed()).toEqual([[expect.stringMatching(/^set.yaml/), expect.stringContaining(reason)]]);
  await box.refuses('pin --version 2.0.0 set.yaml', reason);
});

helmTest(
  'over unknown clusters, each override of a merge is a reference and is rendered with its version',
  async () => {
    const { set, listed, gate } = await withSets();
    const reports = await gate(
      { 'set.yaml': set(merge('1.1.0', '1.0.0'), MERGED) },
      { 'set.yaml': set(merge('1.1.0', '2.0.0'), MERGED) },
    );
    expect(await listed()).toEqual([
      ['set.yaml:9', '1.1.0'],
      ['set.yaml:10', '2.0.0'],
    ]);
    expect(removed(reports)).toEqual(['Service/buoy-gauges']);
    expect(reports[0].findings.map(({ message }) => message).join()).toMatch('clusters are not in this repository');
    expect(findings(reports, 'warning')).not.toContain('partial-render');
  },
);

helmTest('cluster Secrets in the repository decide the clusters, and their credentials reach no output', async () => {
  const { box, set } = await withSets();
  const secret = (name, environment) => `apiVersion: v1
kind: Secret
metadata: { name: ${name}, labels: { argocd.argoproj.io/secret-type: cluster, environment: ${environment} } }
stringData: { name: ${name}, server: "https://${name}.example", config: hunter2 }\n`;
  box.write({ 'set.yaml': set(merge('1.1.0', '1.0.0'), MERGED), 'eu.yaml': secret('eu', 'prod') });
  box.write({ 'us.yaml': secret('us', 'test') });
  const result = await box.json('pin --version 2.0.0 set.yaml');
  expect(removed(result.targets).sort()).toEqual(['eu', 'in-cluster', 'us'].map((one) => `Service/buoy-${one}-gauges`));
  expect(JSON.stringify(result)).not.toMatch('hunter2');
});

test('a repoURL that a generator fills in with this repository is no addon', async () => {
  const { box, set, listed } = await withSets();
  const text = set(list(`{ site: eu, repo: '${OWN}' }`));
  box.write({ 'set.yaml': text.replace(/sources:[^]*/, "source: { repoURL: '{{repo}}', path: apps }\n") });
  expect(await listed()).toEqual([]);
});

const VOLUME = 'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: { name: "{{ .Release.Name }}" }\n';

for (const [policy, isLost] of [
  ['{}', true],
  ['{ preserveResourcesOnDeletion: true }', false],
  ['{ applicationsSync: create-update }', false],
]) {
  helmTest(`a removed list element is a deleted Application under the syncPolicy ${policy}`, async () => {
    const { box, set, gate } = await withSets();
    publishCharts(box, { buoy: CHART_VERSIONS }, { templates: { 'templates/volume.yaml': VOLUME } });
    const text = (...sites) =>
      set(list(...sites.map((site) => `{ site: ${site} }`)), { version: '2.0.0', more: `  syncPolicy: ${policy}\n` });
    const reports = await gate({ 'set.yaml': text('eu', 'us') }, { 'set.yaml': text('eu') });
    expect(removed(reports).sort()).toEqual(['ConfigMap/buoy-us-settings', 'PersistentVolumeClaim/buoy-us']);
    expect(findings(reports, 'error').includes('data-loss')).toBe(isLost);
  });
}

for (const version of ['2.0.0', '{{version}}']) {
  helmTest(`a removed generator file is a deleted Application, with the version ${version}`, async () => {
    const { box, set } = await withSets();
    box.write({ 'set.yaml': set(files('sites/*.yaml'), { version }) });
    box.write({ 'sites/eu.yaml': 'site: eu\nversion: 2.0.0\n', 'sites/us.yaml': 'site: us\nversion: 2.0.0\n' });
    box.commit();
    box.git('rm', '--quiet', 'sites/us.yaml');
    expect(removed((await box.json('diff --base HEAD')).targets)).toEqual(['ConfigMap/buoy-us-settings']);
  });
}

helmTest('a changed values file of a generated Application is rendered', async () => {
  const { set, gate } = await withSets();
  const helm = "{ valueFiles: ['$own/values/{{site}}.yaml'] }";
  const text = set(list('{ site: eu }', '{ site: us }'), { version: '1.0.0', helm });
  const reports = await gate(
    { 'set.yaml': text, 'values/eu.yaml': 'depth: deep\n', 'values/us.yaml': 'depth: deep\n' },
    { 'values/us.yaml': 'gauges: dials\n' },
  );
  expect(removed(reports)).toEqual(['Service/buoy-us-gauges']);
});

for (const [what, change] of [
  ['a values file that a cluster may get', () => ({ 'values/eu.yaml': 'gauges: dials\n' })],
  ['a placeholder', (text) => ({ 'set.yaml': text.replace('labels.depth', 'labels.tide') })],
  ['the selector of an override', (text) => ({ 'set.yaml': text.replace('environment: prod', 'environment: live') })],
]) {
  helmTest(`over unknown clusters, a change of ${what} warns`, async () => {
    const { set, gate } = await withSets();
    const helm = "{ valueFiles: ['$own/values/{{name}}.yaml'], values: 'depth: {{metadata.labels.depth}}' }";
    const text = set(merge('1.1.0', '1.0.0'), { ...MERGED, helm });
    const reports = await gate({ 'set.yaml': text, 'values/eu.yaml': 'depth: deep\n' }, change(text));
    expect(findings(reports, 'warning')).toContain('partial-render');
  });
}

helmTest('a directories generator deploys local charts, each as a release of its own', async () => {
  const { set, gate } = await withSets();
  const text = set(`  - git: { repoURL: '${OWN}', directories: [{ path: apps/* }] }`, { site: '{{path.basename}}' });
  const reports = await gate(
    {
      'set.yaml': text.replace(/sources:[^]*/, `source: { repoURL: '${OWN}', path: '{{path}}' }\n`),
      'apps/tide/Chart.yaml': 'apiVersion: v2\nname: tide\nversion: 0.1.0\n',
      'apps/tide/templates/volume.yaml': VOLUME,
    },
    { 'apps/tide/templates/volume.yaml': '' },
  );
  expect(removed(reports)).toEqual(['PersistentVolumeClaim/buoy-tide']);
});

test('the generators in a kustomize patch are read with the template of the set that it patches', async () => {
  const { box, set, listed } = await withSets();
  box.write({
    'base/set.yaml': set(list('{ site: eu, version: 1.0.0 }')),
    'dev/patch.yaml': set(list('{ site: lab, version: 2.0.0 }')).replace(/ {2}template:[^]*/, ''),
  });
  expect(await listed()).toEqual([
    ['base/set.yaml:8', '1.0.0'],
    ['dev/patch.yaml:8', '2.0.0'],
  ]);
});

helmTest('an override that comes or goes is compared with the base that its clusters get without it', async () => {
  const { set, gate } = await withSets();
  const text = (base, prod, name) => ({ 'set.yaml': set(merge(base, prod, name), MERGED) });
  const reports = await gate(text('2.0.0', '1.0.0', 'prod'), text('2.0.0', '2.0.0', 'lab'));
  expect(removed(reports)).toEqual(['Service/buoy-gauges']);
  expect(reports[0].added).toEqual([]);
});

helmTest(
  'under a parent that does not prune, each site is reported once, and a removed one loses its data',
  async () => {
    const { box, set } = await withSets();
    publishCharts(box, { buoy: CHART_VERSIONS }, { templates: { 'templates/volume.yaml': VOLUME } });
    const root = applicationWith(
      `  source: { repoURL: '${OWN}', path: sets }\n  syncPolicy: { syncOptions: [Prune=false] }\n`,
      'root',
    );
    box.write({ 'root.yaml': root, 'sets/set.yaml': set(files('sites/*.yaml')) });
    box.write({ 'sites/eu.yaml': 'site: eu\nversion: 1.0.0\n', 'sites/us.yaml': 'site: us\nversion: 2.0.0\n' });
    box.commit();
    box.git('rm', '--quiet', 'sites/us.yaml');
    box.write({ 'sites/eu.yaml': 'site: eu\nversion: 2.0.0\n' });
    const { targets } = JSON.parse((await box.run('diff --base HEAD --json')).stdout);
    expect(removed(targets).sort()).toEqual([
      'ConfigMap/buoy-us-settings',
      'PersistentVolumeClaim/buoy-us',
      'Service/buoy-eu-gauges',
    ]);
    expect(findings(targets, 'error')).toEqual(['data-loss']);
  },
);
