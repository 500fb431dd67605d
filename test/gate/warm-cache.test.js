// A cache never changes a report, and never holds a secret.
import fs from 'node:fs';
import { expect } from 'vitest';
import { publishCharts } from '../support/charts.js';
import {
  configMap,
  documents,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
} from '../support/flux.js';
import { testWith, which } from '../support/tools.js';

const test = testWith('kustomize', 'helm');
const ASKING = `{{ if .Capabilities.APIVersions.Has "sea.test/v1" }}\n${documents(configMap('asked'))}{{ end }}`;
const RANDOM = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: dice }\ndata: { roll: "{{ randAlpha 12 }}" }\n';
const TEMPLATES = { 'templates/asking.yaml': ASKING, 'templates/dice.yaml': RANDOM };

async function fleet(templates = TEMPLATES) {
  const { box, charts } = await fleetBox(templates);
  box.publish('kelp', { main: { 'install.yaml': documents(configMap('kelp', { tide: 'low' })) } });
  const valuesFrom = [{ kind: 'ConfigMap', name: 'values' }];
  box.write({
    'clusters/north/apps.yaml': documents(fluxKustomization('apps', { path: './apps', targetNamespace: 'sea' })),
    'apps/kustomization.yaml': `resources: [release.yaml, values.yaml, '${box.raw('kelp', 'main')}']\n`,
    'apps/release.yaml': documents(helmRepository(charts), helmRelease('tide', '1.0.0', { valuesFrom })),
    'apps/values.yaml': documents(configMap('values', { 'values.yaml': 'depth: one' })),
  });
  box.commit();
  box.edit('apps/release.yaml', '1.0.0', '1.1.0');
  return box;
}

/** Puts a program on PATH that notes its calls, and answers as the real one or with `version`. */
function spyOn(box, program, version) {
  const dir = box.directory();
  const answer = version ? `[ "$1" = version ] && exec echo ${version}` : '';
  fs.writeFileSync(
    `${dir}/${program}`,
    `#!/bin/sh\necho "$1" >> ${dir}/calls\n${answer}\nexec ${which(program)} "$@"\n`,
    { mode: 0o755 },
  );
  return { env: { PATH: `${dir}:${box.env.PATH}` }, calls: () => fs.readFileSync(`${dir}/calls`, 'utf8') };
}

test("a warm cache gives a cold one's report after each kind of input has changed", async () => {
  const box = await fleet();
  const changes = {
    'a values file': () => box.edit('apps/values.yaml', 'one', 'two'),
    'a setting of the release': () => box.edit('apps/release.yaml', 'valuesFrom', 'releaseName: ebb\n  valuesFrom'),
    'a kustomization': () => box.edit('apps/kustomization.yaml', /$/, 'commonAnnotations: { a: b }\n'),
    'the cluster': () => box.write({ '.addonpinrc': 'cluster: { apiVersions: [sea.test/v1] }\n' }),
    'a chart under the same version': () =>
      publishCharts(
        box,
        { buoy: ['1.0.0', '1.1.0'] },
        { templates: { ...TEMPLATES, 'templates/more.yaml': documents(configMap('more')) } },
      ),
    'a remote file': () => box.publish('kelp', { main: { 'install.yaml': documents(configMap('reef')) } }),
    'a setting of its deployer': () => box.edit('clusters/north/apps.yaml', 'sea', 'shore'),
  };
  let previous = await box.json('diff --base HEAD');
  for (const [input, change] of Object.entries(changes)) {
    change();
    const warm = await box.json('diff --base HEAD');
    const cold = await box.json('diff --base HEAD', 0, { env: { XDG_CACHE_HOME: box.directory() } });
    const steady = (report) => JSON.stringify(report).replace(/"[A-Za-z]{12}"/g, '');
    expect(steady(warm), input).toBe(steady(cold));
    expect(steady(warm), input).not.toBe(steady(previous));
    previous = warm;
  }
});

test('a warm run renders no chart, unless helm is another version', async () => {
  const box = await fleet();
  await box.ok('diff --base HEAD');
  const [same, other] = [spyOn(box, 'helm'), spyOn(box, 'helm', 'v9')];
  for (const { env } of [same, other]) await box.ok('diff --base HEAD', { env });
  expect(same.calls()).toBe('version\n');
  expect(other.calls()).toMatch('template');
});

test('no render that a Secret goes into or comes out of is cached', async () => {
  const box = await fleet({
    'templates/secret.yaml':
      '{{ if .Values.login }}\napiVersion: v1\nkind: Secret\nmetadata: { name: a }\nstringData: { a: "{{ upper .Values.login }}" }\n{{ end }}',
  });
  const secret = object('v1', 'Secret', 'values', { stringData: { 'values.yaml': 'depth: quiet-word' } });
  box.write({ 'apps/values.yaml': documents(configMap('values', { 'values.yaml': 'login: loud-word' })) });
  await box.ok('diff --base HEAD');
  box.write({ 'apps/values.yaml': documents(secret) }).edit('apps/release.yaml', 'kind: ConfigMap', 'kind: Secret');
  await box.ok('diff --base HEAD');
  const dir = `${box.env.HOME}/.cache/addonpin/content`;
  const entries = fs.readdirSync(dir).map((name) => fs.readFileSync(`${dir}/${name}`, 'utf8'));
  expect(entries.join()).toMatch('tide-settings');
  expect(entries.join()).not.toMatch(/quiet-word|LOUD-WORD/);
});
