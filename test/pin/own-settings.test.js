// Values and patches that go with an overlay's own version.
import { expect } from 'vitest';
import { fleet } from '../support/addons.js';
import { archiveOf, chart, publishCharts } from '../support/charts.js';
import { documents, helmRelease, helmRepository } from '../support/flux.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const helmTest = testWith('kustomize', 'helm');
const build = (box, dir) => box.buildOf(box.files(), dir, '--enable-helm');

async function chartCanary(settings, files) {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'] });
  box.write(
    fleet(`helmCharts:\n- name: buoy\n  repo: ${repo}\n  version: 1.0.0\n  releaseName: buoy\n${settings}`, files),
  );
  await box.ok('pin --version 1.1.0 dev/eu');
  return box;
}

for (const [where, settings, file, files] of [
  ['a file', '  valuesFile: values.yaml\n', 'values.yaml', { 'base/values.yaml': '# At noon.\ndepth: deep\n' }],
  ['the entry', '  valuesInline:\n    # At noon.\n    depth: deep\n', 'kustomization.yaml'],
]) {
  helmTest(`values that a user gives a canary in ${where} go through promote and finish`, async () => {
    const box = await chartCanary(settings, files);
    box.edit(`dev/eu/base/buoy/${file}`, 'deep', 'abyssal');
    expect((await box.json('sync')).files.filter(({ path }) => path !== 'addonpin.lock')).toEqual([]);
    await box.ok('check --offline');
    await box.ok('promote dev/eu prod/eu');
    expect(await build(box, 'prod/eu')).toContain('depth: abyssal');
    await box.ok('finish base');
    expect(box.read(`base/buoy/${file}`)).toMatch(/# At noon\.\n *depth: abyssal/);
    expect(box.names('dev/')).toEqual(['dev/eu/kustomization.yaml']);
    await box.ok('check --offline');
  });

  helmTest(`a base that changes under a canary's values in ${where} is reported, and unpin drops them`, async () => {
    const box = await chartCanary(settings, files);
    box.edit(`dev/eu/base/buoy/${file}`, 'deep', 'abyssal');
    box.edit(`base/buoy/${file}`, 'deep', 'tidal');
    const { findings } = await box.json('check --offline', 1);
    expect(rulesOf({ findings })).toEqual(['split-diverged']);
    await box.refuses('sync', /split-diverged/);
    const holder = 'dev/eu/base/buoy/kustomization.yaml';
    const mark = file === 'values.yaml' ? /(?<=is a copy of \S+ )\(\w+\)/ : /(?<=own versions )\(\w+\)/;
    box.write({ [holder]: box.read(holder).replace(mark, /\(\w+\)/.exec(findings[0].remedy)[0]) });
    await box.ok('check --offline');
    await box.ok('unpin --accept downgrade dev/eu');
    expect(box.names('dev/')).toEqual(['dev/eu/kustomization.yaml']);
  });
}

helmTest("a marked patch of a HelmRelease is promoted, and folded into the base's file", async () => {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: ['1.0.0', '1.1.0'] });
  const release = documents(helmRepository(repo), helmRelease('buoy', '1.0.0', { values: { depth: 'deep' } }));
  box.write(fleet('resources: [buoy.yaml]\n', { 'base/buoy.yaml': release }));
  await box.ok('pin --version 1.1.0 dev/eu');
  const patch = `- target: {kind: HelmRelease, name: buoy}
  patch: |-
    # addonpin: settings for the version of buoy
    - {op: replace, path: /spec/values/depth, value: abyssal}
    - {op: add, path: /spec/values/floats, value: 3}
`;
  box.write({ 'dev/eu/kustomization.yaml': box.read('dev/eu/kustomization.yaml') + patch });
  await box.ok('promote dev/eu prod/eu');
  expect(await box.build('prod/eu')).toMatch(/depth: abyssal\n +floats: 3/);
  await box.ok('finish base');
  expect(box.read('base/buoy.yaml')).toBe(
    release.replace('1.0.0', '1.1.0').replace('deep\n', 'abyssal\n    floats: 3\n'),
  );
  expect(box.read('prod/eu/kustomization.yaml')).not.toContain('patch');
});

const workload = (name, container, args, image = 'buoy') => ({
  'install.yaml': documents({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: {
      selector: { matchLabels: { app: image } },
      template: {
        metadata: { labels: { app: image } },
        spec: { containers: [{ name: container, image: `registry.example/${image}:1`, args }] },
      },
    },
  }),
});

const PATCHES = `namePrefix: sea-
patches:
- path: limits.yaml
- target: {kind: Deployment, name: buoy}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/args/0, value: --tide=low}
`;
const LIMITS = `apiVersion: apps/v1
kind: Deployment
metadata: {name: buoy}
spec: {template: {spec: {containers: [{name: app, workingDir: /deck}]}}}
`;

async function patchedFleet(next) {
  const box = await sandbox();
  box.publish('buoy', { 'v1.0.0': workload('buoy', 'app', ['--tide=high']), 'v2.0.0': next });
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${PATCHES}`, { 'base/limits.yaml': LIMITS }));
}

renderTest('patches follow a renamed object, container and item for the canary, and then for all', async () => {
  const box = await patchedFleet(workload('buoy-server', 'server', ['--bell', '--tide=high']));
  const prod = await box.build('prod/eu');
  await box.ok('pin --version 2.0.0 --fix dev/eu');
  const fixed = /- --bell\n +- --tide=low\n.*\n +name: server\n +workingDir: \/deck\n$/;
  expect(await box.build('dev/eu')).toMatch(fixed);
  expect(await box.build('prod/eu')).toBe(prod);
  await box.ok('check');
  await box.ok('promote dev/eu prod/eu');
  await box.ok('finish base');
  expect(await box.build('base')).toMatch(fixed);
  expect(box.names('dev/')).toEqual(['dev/eu/kustomization.yaml']);
  await box.ok('check');
});

renderTest('an overlay that stays behind keeps its patches when --fix moves the base', async () => {
  const box = await patchedFleet(workload('buoy', 'app', ['--bell', '--tide=high']));
  await box.ok('pin --version 1.0.0 prod/eu');
  const prod = await box.build('prod/eu');
  await box.ok('pin --version 2.0.0 --fix base');
  expect(await box.build('dev/eu')).toMatch(/- --bell\n +- --tide=low/);
  await box.ok('sync');
  expect(await box.build('prod/eu')).toBe(prod);
});

renderTest('a patch does not go to an unrelated object of its kind', async () => {
  const box = await patchedFleet(workload('crane', 'hoist', ['--lift'], 'crane'));
  await box.refuses('pin --version 2.0.0 --fix base', /build-broken/);
});

renderTest('a patch that the user adds beside the version of a canary ends up in the base', async () => {
  const box = await sandbox('buoy');
  box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  await box.ok('pin --version 1.1.0 dev/eu');
  const patch = 'patches:\n- target: {kind: Deployment}\n  path: ready.yaml\n';
  box.write({
    'dev/eu/base/kustomization.yaml': box.read('dev/eu/base/kustomization.yaml') + patch,
    'dev/eu/base/ready.yaml': '- {op: add, path: /spec/minReadySeconds, value: 9}\n',
  });
  await box.ok('check --offline');
  await box.ok('promote dev/eu prod/eu');
  await box.ok('finish base');
  expect(await box.build('base')).toContain('minReadySeconds: 9');
  expect(box.names().filter((name) => name.endsWith('ready.yaml'))).toEqual(['base/common/ready.yaml']);
});

helmTest('values that are edited for the new version do not hide what it removes', async () => {
  const box = await sandbox();
  const claim =
    '{{ if .Values.store }}\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: logs}\n{{ end }}\n';
  const repo = publishCharts(box, { buoy: ['1.0.0', '1.1.0'] }, { templates: { 'templates/claim.yaml': claim } });
  box.write({
    'buoy.yaml': documents(helmRepository(repo), helmRelease('buoy', '1.0.0', { values: { store: true } })),
  });
  box.commit();
  box.edit('buoy.yaml', 'store:', 'storage:');
  await box.refuses('pin --version 1.1.0 buoy.yaml', /data-loss/);
});

helmTest(
  '--fix moves two values for a canary whose new schema refuses them, in helmCharts and in a HelmRelease',
  async () => {
    const box = await sandbox();
    const charts = {
      '1.0.0': { 'values.yaml': 'depth: 1\nswell: 1\n', prefix: '' },
      '2.0.0': {
        'values.yaml': 'sea: {depth: 1, swell: 1}\n',
        'values.schema.json': '{"additionalProperties": false, "properties": {"sea": {}}}',
        prefix: '.sea',
      },
    };
    const repo = publishCharts(
      box,
      { buoy: Object.keys(charts) },
      { change: (entry) => ({ ...entry, digest: undefined }) },
    );
    for (const [version, { prefix, ...files }] of Object.entries(charts)) {
      const data = `data: {depth: "{{ .Values${prefix}.depth }}", swell: "{{ .Values${prefix}.swell }}"}`;
      const template = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: buoy}\n${data}\n`;
      const archive = archiveOf(box, 'buoy', {
        'Chart.yaml': chart('buoy', version)['Chart.yaml'],
        'templates/a.yaml': template,
        ...files,
      });
      box.route(`${repo}/archives/buoy-${version}.tgz`, (_request, response) => response.end(archive));
    }
    const values = { depth: 7, swell: 7 };
    const helmCharts = [{ name: 'buoy', repo, version: '1.0.0', releaseName: 'buoy', valuesInline: values }];
    const release = documents(helmRepository(repo), helmRelease('buoy', '1.0.0', { values }));
    for (const files of [
      fleet(documents({ helmCharts })),
      fleet('resources: [buoy.yaml]\n', { 'base/buoy.yaml': release }),
    ]) {
      box.write(files);
      await box.ok('pin --version 2.0.0 --fix dev/eu');
      await box.ok('promote dev/eu prod/eu');
      await box.ok('finish base');
      const holders = Object.values(box.files()).filter((text) => text.includes('swell'));
      expect(holders).toEqual([expect.stringMatching(/sea:\n +depth: 7\n +swell: 7\n/)]);
      box.remove('base');
    }
  },
);
