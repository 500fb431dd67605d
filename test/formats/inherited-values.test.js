import { expect, test } from 'vitest';
import { application, documents, fleetBox, object, OWN, removedIn } from '../support/flux.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');
const placesOf = ({ references }) =>
  references
    .map(({ file, line, version, reason }) => [`${file}:${line}`, version, reason].filter(Boolean).join(' '))
    .sort();

const APPLICATIONS = `{{- range $name, $app := .Values.apps }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ $name }}
  labels:
    {{- include "labels" $ | nindent 4 }}
spec:
  destination: { namespace: {{ $.Values.site }} }
  source:
    repoURL: {{ $.Values.repository }}
    chart: buoy
    targetRevision: {{ $app.version | default "1.1.0" | quote }}
{{- end }}
`;

async function appOfApps(dependencies = '') {
  const { box, charts } = await fleetBox();
  box.write({
    'apps/Chart.yaml': `apiVersion: v2\nname: apps\nversion: 1.0.0\n${dependencies.replace('URL', charts)}`,
    'apps/templates/_helpers.tpl': '{{ define "labels" }}team: sea{{ end }}\n',
    'apps/templates/apps.yaml': APPLICATIONS,
    'apps/values.yaml': `site: dev\nrepository: ${charts}\napps:\n  east: { version: 1.0.0 }\n  west: {}\n`,
    'apps/values-prod.yaml': 'site: prod\napps:\n  east:\n    version: 1.0.0 # held\n',
    'root.yaml': documents(
      application('dev', { path: 'apps' }),
      application(
        'prod',
        { path: 'apps', helm: { valueFiles: ['values-prod.yaml'] } },
        { destination: { name: 'prod' } },
      ),
    ),
  });
  return box;
}

test('each version of an app-of-apps chart is listed at the string that holds it', async () => {
  const box = await appOfApps();
  expect(placesOf(await box.json('list'))).toEqual([
    'apps/templates/apps.yaml:14 1.1.0',
    'apps/values-prod.yaml:4 1.0.0',
    'apps/values.yaml:4 1.0.0',
  ]);
});

for (const [file, from, removed, dependencies] of [
  ['values-prod.yaml', '1.0.0', ['prod/east-gauges']],
  ['values.yaml', '1.0.0', ['dev/east-gauges'], 'dependencies: [{ name: buoy, version: 1.0.0, repository: "URL" }]\n'],
  ['templates/apps.yaml', '1.1.0', ['dev/west-gauges', 'prod/west-gauges']],
]) {
  helmTest(
    `a pin of ${file} in an app-of-apps chart moves the Applications that take their version from it`,
    async () => {
      const box = await appOfApps(dependencies);
      await box.ok('pin .');
      const before = box.read(`apps/${file}`);
      expect(removedIn(await box.json(`pin --version 2.0.0 apps/${file}`))).toEqual(removed);
      expect(box.read(`apps/${file}`)).toBe(before.replace(from, '2.0.0'));
      await box.ok('check --offline');
    },
  );
}

async function environments(prod) {
  const { box, charts } = await fleetBox();
  const release = (name) =>
    `  - { name: ${name}, namespace: {{ .Environment.Name }}, chart: tide/buoy, version: "{{ .Values.buoy.version }}" }\n`;
  box.write({
    'helmfile.yaml.gotmpl': `environments:
  dev: { values: [common.yaml, dev.yaml] }
  prod: { values: [common.yaml, prod.yaml] }
---
repositories: [{ name: tide, url: "${charts}" }]
releases:
${release('buoy')}`,
    'common.yaml': 'buoy:\n  version: 1.0.0\n',
    'dev.yaml': 'size: 1\n',
    'prod.yaml': prod,
  });
  return box;
}

for (const [before, after] of [
  ['size: 3\n', 'size: 3\nbuoy:\n  version: 2.0.0\n'],
  ['buoy:\n  size: 3\n', 'buoy:\n  version: 2.0.0\n  size: 3\n'],
  ['', 'buoy:\n  version: 2.0.0\n'],
]) {
  helmTest(`an environment of helmfile gets the key that it inherits: ${JSON.stringify(before)}`, async () => {
    const box = await environments(before);
    await box.ok('pin .');
    expect(box.read('prod.yaml')).toBe(before);
    box.commit();
    expect(removedIn(await box.json('pin --version 2.0.0 prod.yaml'))).toEqual(['prod/buoy-gauges']);
    expect(box.read('prod.yaml')).toBe(after);
    expect(placesOf(await box.json('list'))).toEqual(['common.yaml:2 1.0.0', expect.stringMatching(/^prod.*2\.0\.0$/)]);
    await box.ok('check --offline');
    expect(removedIn(await box.json('diff --base HEAD'))).toEqual(['prod/buoy-gauges']);
  });
}

const errorOf = async (box) => (await box.json('check --offline', 2)).error;

test('a syntax error in the values of a helmfile environment is named', async () => {
  const error = await errorOf(await environments('size: 3\n buoy: 4\n'));
  expect(error).toMatchObject({ file: 'prod.yaml', line: 2, message: expect.stringMatching(/Not valid YAML/) });
});

test('a syntax error in the file of a git generator is named', async () => {
  const { box, charts } = await fleetBox();
  const { spec } = application('buoy', { repoURL: charts, chart: 'buoy', targetRevision: '{{version}}' });
  const generators = [{ git: { repoURL: OWN, files: [{ path: 'sites/*.yaml' }] } }];
  const fields = { spec: { generators, template: { metadata: { name: 'buoy' }, spec } } };
  box.write({
    'set.yaml': documents(object('argoproj.io/v1alpha1', 'ApplicationSet', 'buoys', fields)),
    'sites/north.yaml': 'version: 1.0.0\n size: 3\n',
  });
  const error = await errorOf(box);
  expect(error).toMatchObject({ file: 'sites/north.yaml', line: 2, message: expect.stringMatching(/Not valid YAML/) });
});

helmTest('the gate compares an Application whose version moves to the values of its environment', async () => {
  const box = await appOfApps();
  box.commit();
  box.edit('apps/values-prod.yaml', 'apps:\n', 'apps:\n  west: { version: 2.0.0 }\n');
  const report = await box.json('diff --base HEAD');
  expect(removedIn(report)).toEqual(['prod/west-gauges']);
  expect(report.targets.flatMap(({ added }) => added)).toEqual([]);
});
