// Settings that an upgrade has edited go through the waves with the version, and come back with it.
import { expect } from 'vitest';
import { fleet } from '../support/addons.js';
import { archiveOf, chart, publishCharts } from '../support/charts.js';
import { application, documents, findingsOf, helmRelease, helmRepository, OWN } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const test = testWith('helm', 'kustomize');
const ROLLBACK = 'rollback --addon buoy --reason sinks';
const WAVES = 'waves:\n- { name: first, targets: [dev/eu] }\n- { name: last, targets: [prod/eu] }\n';
const KEYS = { '1.0.0': 'tideDepth', '2.0.0': 'tide.depth', '3.0.0': 'sea.tide.depth' };

/** Each major version of the charts buoy and kelp reads the depth under another key. */
async function start(filesFor, guard = '') {
  const box = await sandbox();
  box.git('remote', 'add', 'origin', OWN);
  const versions = Object.keys(KEYS);
  const change = (entry) => ({ ...entry, digest: undefined });
  const repo = publishCharts(box, { buoy: versions, kelp: versions }, { change });
  for (const name of ['buoy', 'kelp']) {
    for (const [version, key] of Object.entries(KEYS)) {
      const data = `data: {depth: "{{ .Values.${key} }}", hue: "{{ .Values.hue }}"}`;
      const archive = archiveOf(box, name, {
        'Chart.yaml': chart(name, version)['Chart.yaml'],
        'values.yaml': documents({ hue: 'red', ...key.split('.').reduceRight((value, at) => ({ [at]: value }), 1) }),
        'templates/a.yaml': `${version === '1.0.0' ? '' : guard}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${data}\n`,
      });
      box.route(`${repo}/archives/${name}-${version}.tgz`, (_request, response) => response.end(archive));
    }
  }
  box.write(filesFor(repo));
  await steps(box, 'sync');
  return box;
}

async function steps(box, ...lines) {
  for (const line of lines) {
    const report = await box.json(line);
    const left = findingsOf({ targets: [], ...report }).filter(({ rule }) => /dead-|unproven/.test(rule));
    expect(left, line).toEqual([]);
    box.commit(line);
  }
}

const values = { tideDepth: 7, hue: 'blue' };
const release = (repo) => documents(helmRepository(repo), helmRelease('buoy', '1.0.0', { values }));
const argo = (repoURL, helm) =>
  documents(application('buoy', { repoURL, chart: 'buoy', targetRevision: '1.0.0', helm }));
const inflated = (repo, ...names) =>
  documents({
    helmCharts: names.map((name) => ({ name, repo, version: '1.0.0', releaseName: name, valuesInline: { ...values } })),
  });
const inBase = (text) => fleet('resources: [buoy.yaml]\n', { 'base/buoy.yaml': text });
const sources = (box) => ({ ...box.files(), '.addonpinrc': undefined, 'addonpin.lock': undefined });

const CANARIES = [
  ['a HelmRelease', (repo) => inBase(release(repo))],
  ['an Application', (repo) => inBase(argo(repo, { valuesObject: values }))],
  ['an Application with a values string', (repo) => inBase(argo(repo, { values: documents(values) }))],
  ['helmCharts', (repo) => fleet(inflated(repo, 'buoy'))],
];

for (const [form, filesFor] of CANARIES) {
  const build = (box, dir) => box.buildOf(box.files(), dir, '--enable-helm');

  test(`update --fix takes the settings of ${form} through the waves, and rollback brings them back`, async () => {
    const box = await start((repo) => ({ ...filesFor(repo), '.addonpinrc': WAVES }));
    const [dev, prod] = [await build(box, 'dev/eu'), await build(box, 'prod/eu')];
    await steps(box, 'update --fix', 'update --fix', 'update --fix', 'check --offline');
    expect(box.names('dev/')).toEqual(['dev/eu/kustomization.yaml']);
    expect(Object.values(box.files()).join()).not.toContain('tideDepth');
    await steps(box, `${ROLLBACK} last`, 'check --offline');
    expect(await build(box, 'prod/eu')).toBe(prod);
    await steps(box, ROLLBACK, 'check --offline');
    expect([await build(box, 'dev/eu'), await build(box, 'prod/eu')]).toEqual([dev, prod]);
  });

  test(`a canary of ${form} moves a value for the second time`, async () => {
    const box = await start(filesFor);
    await steps(box, 'pin --version 2.0.0 --fix dev/eu');
    const second = await build(box, 'dev/eu');
    await steps(box, 'pin --version 3.0.0 --fix dev/eu', ROLLBACK);
    expect(await build(box, 'dev/eu')).toBe(second);
    await steps(box, 'pin --version 3.0.0 --fix dev/eu', 'promote dev/eu prod/eu', 'finish base');
    expect(Object.values(box.files()).join()).toMatch(/sea:\n +tide:\n +depth: 7/);
  });
}

const terraform = (repo, name) =>
  `resource "helm_release" "${name}" {\n  name = "${name}"\n  repository = "${repo}"\n  chart = "${name}"\n  values = [yamlencode({\n    hue = "blue"\n    tideDepth = 7\n  })]\n  version = "1.0.0"\n}\n`;
const NAMES = ['buoy', 'kelp'];
const kelp = (text) => text.replaceAll('buoy', 'kelp');
const IN_PLACE = [
  [
    'HelmReleases',
    'a.yaml',
    (repo) => `${release(repo)}---\n${kelp(documents(helmRelease('buoy', '1.0.0', { values })))}`,
  ],
  [
    'Applications',
    'a.yaml',
    (repo) => [String, kelp].map((as) => as(argo(repo, { valuesObject: values }))).join('---\n'),
  ],
  ['helmCharts', 'app/kustomization.yaml', (repo) => inflated(repo, ...NAMES)],
  ['Terraform', 'infra/main.tf', (repo) => NAMES.map((name) => terraform(repo, name)).join('\n')],
  [
    'a helmfile',
    'helmfile.yaml',
    (url) =>
      documents({
        repositories: [{ name: 'sea', url }],
        releases: NAMES.map((name) => ({ name, chart: `sea/${name}`, values: [{ ...values }], version: '1.0.0' })),
      }),
  ],
];

for (const [form, file, textFor] of IN_PLACE) {
  test(`rollback in ${form} undoes the edits that came with the version, and no others`, async () => {
    const box = await start((repo) => ({ [file]: textFor(repo) }));
    const origin = box.git('rev-parse', 'HEAD');
    await steps(box, 'update --fix --addon kelp');
    const wanted = sources(box);
    box.git('reset', '--quiet', '--hard', origin);
    await box.ok('update --fix');
    box.edit(file, 'blue', 'teal');
    box.commit();
    box.write({ [file]: `${box.read(file)}# Later.\n` }).commit();
    await steps(box, ROLLBACK, 'check --offline');
    expect(sources(box)).toEqual({ ...wanted, [file]: `${wanted[file]}# Later.\n` });
  });

  test(`rollback in ${form} keeps a value that was edited after the upgrade`, async () => {
    const box = await start((repo) => ({ [file]: textFor(repo) }));
    await steps(box, 'update --fix --addon buoy');
    box.edit(file, 'blue', 'teal');
    box.edit(file, /(?<=depth(:| =) )7/, '8');
    box.commit();
    await steps(box, ROLLBACK);
    expect(box.read(file)).toMatch(/tideDepth(:| =) 8/);
    expect(box.read(file)).toContain('teal');
  });
}

for (const [form, filesFor] of [CANARIES[0], CANARIES[3]]) {
  test(`--fix moves a value of ${form} whose old key makes the new chart fail`, async () => {
    const box = await start(filesFor, '{{ if .Values.tideDepth }}{{ fail "tideDepth has moved" }}{{ end }}');
    const { targets } = await box.json('pin --version 2.0.0 base', 2);
    expect(findingsOf({ targets }).find(({ rule }) => rule === 'dead-value').remedy).toContain('--fix');
    await steps(box, 'pin --version 2.0.0 --fix base');
    expect(Object.values(box.files()).join()).toMatch(/tide:\n +depth: 7/);
  });
}

test('update --branches --fix commits the moved values of each addon on its own branch', async () => {
  const box = await start((repo) => ({ 'app/kustomization.yaml': inflated(repo, ...NAMES) }));
  await box.ok('update --branches --fix');
  expect(box.git('show', 'addonpin/buoy:app/kustomization.yaml')).toMatch(/buoy[^]*depth: 7[^]*kelp[^]*tideDepth: 7/);
  expect(box.git('show', 'addonpin/kelp:app/kustomization.yaml')).toMatch(/buoy[^]*tideDepth: 7[^]*kelp[^]*depth: 7/);
});

test('a shallow clone moves the values back by a render', async () => {
  const box = await start((repo) => ({ 'a.yaml': release(repo) }));
  await steps(box, 'update --fix');
  const cwd = box.directory();
  box.git('clone', '--quiet', '--depth=1', `file://${box.root}`, cwd);
  await box.ok(`${ROLLBACK} --to 1.0.0`, { cwd });
  expect(box.git('-C', cwd, 'diff')).toContain('+    tideDepth: 7');
});
