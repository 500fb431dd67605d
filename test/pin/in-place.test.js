import { expect, test } from 'vitest';
import { configMap, manifests, release, settingsPatch } from '../support/addons.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const app = (text) => ({ 'app/kustomization.yaml': text });

test.for([
  ['CRLF, a BOM and no final newline', (url) => `\uFEFF# één\r\nresources:\r\n   -   ${url}   # kept`],
  ['single quotes', (url) => `resources: ['${url}']\n`],
  ['JSON', (url) => `{\n\t"resources": ["${url}"]\n}\n`],
  ['another key case', (url) => `Resources:\n- ${url}\n`],
  ['the old bases field', (url) => `bases:\n- ${url}\n`],
  ['a folded scalar', (url) => `resources:\n- >-\n  ${url}\n`],
  ['a flow list that closes in the first column', (url) => `resources: [\n  ${url},\n]\n`],
  ['an anchor', (url) => `metadata:\n  annotations:\n    source: &source ${url}\nresources:\n- *source\n`],
  ['a second document that does not parse', (url) => `resources:\n- ${url}\n---\n[oops\n`],
])('with %s, only the version changes', async ([, text]) => {
  const box = await sandbox('buoy');
  box.write(app(text(box.raw('buoy', 'v1.0.0'))));
  await box.ok('pin --version 2.0.0 app');
  expect(box.read('app/kustomization.yaml')).toBe(text(box.raw('buoy', 'v2.0.0')));
});

test('if a key is repeated, the one that kustomize reads is edited', async () => {
  const box = await sandbox('buoy');
  const text = (version) => `resources:\n- ${box.raw('buoy', version)}\nResources:\n- ${box.raw('buoy', 'v1.0.0')}\n`;
  box.write(app(text('v1.0.0')));
  await box.ok('pin --version 2.0.0 app');
  expect(box.read('app/kustomization.yaml')).toBe(text('v2.0.0'));
});

renderTest('references in generators and plugin configs move with the resource', async () => {
  const box = await sandbox('buoy');
  const patch = box.raw('buoy', 'v1.0.0', 'tuning.yaml');
  const files = {
    ...app(
      `resources:\n- ${box.raw('buoy', 'v1.0.0')}\nconfigMapGenerator:\n- name: docs\n  files:\n  - terms=${box.raw('buoy', 'v1.0.0', 'LICENSE')}\ntransformers: [tune.yaml]\n`,
    ),
    'app/tune.yaml': `apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: tune}\npath: ${patch}\n`,
  };
  box.write(files);
  await box.ok('pin --version 2.0.0 app');
  for (const [name, text] of Object.entries(files)) expect(box.read(name)).toBe(text.replaceAll('v1.0.0', 'v2.0.0'));
  await box.ok('pin --vendor app');
  await box.offline(() => box.build('app'));
  await box.expectRender('app', files, ['v1.0.0', 'v2.0.0']);
});

renderTest('the report names objects as the cluster will', async () => {
  const box = await sandbox('buoy');
  box.write(app(`namespace: sea\nnamePrefix: eu-\nresources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  const [report] = (await box.json('pin --version 2.0.0 app')).targets;
  expect(report.removed).toEqual([{ group: '', kind: 'Service', namespace: 'sea', name: 'eu-buoy-gauges' }]);
  expect(ids(report.added)).toEqual(['Role/eu-buoy-reader']);
  expect(ids(report.changed)).toEqual(['ConfigMap/eu-buoy-settings', 'Deployment/eu-buoy']);
  expect(report.versions).toEqual([{ addon: 'buoy', from: 'v1.0.0', to: 'v2.0.0' }]);
});

test('a dry run shows the file diff and writes nothing', async () => {
  const box = await sandbox('buoy');
  const before = box.write(app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`)).files();
  const output = await box.ok('pin --version 2.0.0 --dry-run app');
  expect(output).toContain(`-- ${box.raw('buoy', 'v1.0.0')}\n+- ${box.raw('buoy', 'v2.0.0')}\n`);
  expect(output.indexOf('buoy-gauges')).toBeLessThan(output.indexOf('buoy-reader'));
  expect(box.files()).toEqual(before);
});

test('an explicit downgrade is reported and carried out', async () => {
  const box = await sandbox('buoy');
  box.write(app(`resources:\n- ${box.raw('buoy', 'v1.1.0')}\n`));
  expect(rulesOf((await box.json('pin --version 1.0.0 app')).targets[0])).toContain('downgrade');
  expect(box.read('app/kustomization.yaml')).toContain('v1.0.0');
});

test.for(['Namespace', 'PersistentVolumeClaim', 'PersistentVolume'])(
  'removing a %s waits for --accept data-loss',
  async (kind) => {
    const box = await sandbox();
    box.publish('buoy', {
      'v1.0.0': { 'install.yaml': `${configMap('a')}---\napiVersion: v1\nkind: ${kind}\nmetadata: {name: store}\n` },
      'v2.0.0': { 'install.yaml': configMap('a') },
    });
    box.write(app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
    await box.refuses('pin --version 2.0.0 app', /store[^]*--accept data-loss/);
    await box.ok('pin --version 2.0.0 --accept data-loss app');
    expect(box.read('app/kustomization.yaml')).toContain('v2.0.0');
  },
);

renderTest('a pin of the base that breaks an overlay is refused', async () => {
  const box = await sandbox('buoy');
  box.write({
    ...app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`),
    'site/kustomization.yaml':
      'resources: [../app]\npatches:\n- patch: \'{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "buoy-gauges", "labels": {"a": "b"}}}\'\n',
  });
  await box.refuses('pin --version 2.0.0 app', /site: It no longer builds.*buoy-gauges[^]*--accept build-broken/);
  await box.ok('pin --version 2.0.0 --accept build-broken app');
});

test('a pin can move away from a version that upstream has deleted', async () => {
  const box = await sandbox('buoy');
  box.write(app(`resources:\n- ${box.raw('buoy', 'v0.9.0')}\n`));
  const [report] = (await box.json('pin --version 2.0.0 app')).targets;
  expect([report.removed, report.added, rulesOf(report)]).toEqual([[], [], ['unproven', 'version-jump']]);
  expect(box.read('app/kustomization.yaml')).toContain('v2.0.0');
});

test('with no renderer, the report is based on the upstream manifests', async () => {
  const box = await sandbox('buoy');
  box.write(app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  const [report] = (await box.json('pin --version 2.0.0 app', 0, box.onlyWith('git'))).targets;
  expect(ids(report.removed)).toEqual(['Service/buoy-gauges']);
  expect(rulesOf(report)).toContain('unproven');
});

test('it runs from inside the overlay, and takes the file for its directory', async () => {
  const box = await sandbox('buoy');
  box.write(app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  expect((await box.json('pin --version 2.0.0 kustomization.yaml', 0, { cwd: 'app' })).targets[0].path).toBe('app');
  expect(box.names()).toEqual(['addonpin.lock', 'app/kustomization.yaml']);
});

test('mistakes on the command line exit 2 and say what exists', async () => {
  const box = await sandbox('buoy');
  box.write({ ...app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`), 'plain/kustomization.yaml': 'resources: []\n' });
  await box.refuses('pin --version 2.0.0 apq', /apq does not exist[^]*Did you mean app\?/);
  await box.refuses('pin --addon bouy --version 2.0.0 app', /Did you mean buoy\?/);
  await box.refuses(
    'pin --version 1.0.5 app',
    /app\/kustomization.yaml:2: buoy has no version 1.0.5[^]*v1.0.0, v1.1.0, v2.0.0/,
  );
  await box.refuses('pin --version 2.0.0 plain', /no remote reference/);
  await box.refuses(['pin', '--version', '', 'app'], /--version is empty/);
  await box.refuses('pin --accept everything app', /The rules are data-loss/);
  await box.refuses('diff --accept dataloss app app', /Did you mean data-loss\?/);
  expect(await box.ok('diff --help')).not.toContain('rbac-widened');
  await box.refuses('pin', /missing required argument/);
});

test('colour follows NO_COLOR, and upstream cannot send escapes of its own', async () => {
  const box = await sandbox();
  const hostile = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "a\\e[2J\\n::error::b"}\n';
  box.publish('buoy', {
    'v1.0.0': { 'install.yaml': `${manifests('buoy', 'v1.0.0')}---\n${hostile}` },
    'v2.0.0': release('buoy', 'v2.0.0'),
  });
  box.write(app(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  const coloured = await box.ok('pin --version 2.0.0 --dry-run app', { env: { FORCE_COLOR: '1' } });
  expect(coloured).toContain('\x1b[31m');
  expect(coloured).not.toContain('\x1b[2J');
  expect(coloured).not.toMatch(/^\s*::/m);
  expect(await box.ok('pin --version 2.0.0 --dry-run app', { env: { FORCE_COLOR: '1', NO_COLOR: '1' } })).not.toContain(
    '\x1b',
  );
});

renderTest('image tags that cannot follow are pointed out', async () => {
  const box = await sandbox('buoy');
  box.write({
    ...app(
      `resources:\n- ${box.raw('buoy', 'v1.0.0')}\nimages:\n- {name: registry.example/buoy, newTag: v1.0.0-3}\n- {name: registry.example/other, newTag: v1.0.0}\npatches: [{path: patch.yaml}]\n`,
    ),
    'app/patch.yaml': settingsPatch('buoy', { image: 'registry.example/buoy:v1.0.0' }),
  });
  const [{ findings }] = (await box.json('pin --version 2.0.0 app')).targets;
  expect(findings.filter(({ rule }) => rule === 'image-tag').map(({ file, line }) => `${file}:${line}`)).toEqual([
    'app/kustomization.yaml:4',
    'app/patch.yaml:5',
  ]);
  expect(box.read('app/kustomization.yaml')).toContain('other, newTag: v1.0.0}');
});
