import { expect } from 'vitest';
import { COMPONENT, configMap, fleet, settingsPatch } from '../support/addons.js';
import { CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const PATCH = { 'base/patch.yaml': settingsPatch('buoy', { tuned: 'yes' }) };
const linesOf = (text) => text.split('\n').sort();

async function withBase(fields, more = PATCH) {
  const box = await sandbox('buoy', 'sonar');
  const files = fleet(fields(box.raw('buoy', 'v1.0.0'), box), more);
  return { box: box.write(files), files };
}

const patched = (url) => `resources:\n- ${url}\npatches:\n- path: patch.yaml\n`;

renderTest('after a split, a pin of any addon leaves the base alone, and an undo restores every line', async () => {
  const { box, files } = await withBase(
    (url, box) =>
      `# Licence\r\n\r\nresources:\r\n  # the addon\r\n  - ${url} # audited\r\n  - ${box.base('sonar', 'v1.0.0')}\r\n  # ours\r\n  - own/map.yaml\r\n  - ../extra\r\n# Where it runs\r\nnamespace: sea\r\ncomponents:\r\n  - mixin\r\npatches:\r\n  - path: patch.yaml # first\r\n  - path: ${box.raw('buoy', 'v1.0.0', 'tuning.yaml')}\r\nimages:\r\n  - name: registry.example/buoy\r\n    newTag: v1.0.0\r\n`,
    {
      ...PATCH,
      'base/own/map.yaml': configMap('own'),
      'base/mixin/kustomization.yaml': `${COMPONENT}commonAnnotations: {mixin: set}\n`,
      'extra/kustomization.yaml': 'configMapGenerator: [{name: extra}]\n',
    },
  );
  expect((await box.json('split base')).unchanged).toEqual(['base', 'dev/eu', 'prod/eu']);
  expect((await box.json('split base')).files).toEqual([]);
  const split = box.files('base');
  for (const addon of ['buoy', 'sonar']) {
    const { findings } = await box.json(`pin --addon ${addon} --version 1.1.0 dev/eu`);
    expect([findings, box.files('base')]).toEqual([[], split]);
  }
  await box.refuses('split --undo base', /overridden in dev\/eu\./);

  for (const addon of ['buoy', 'sonar']) await box.ok(`unpin --addon ${addon} --accept downgrade dev/eu`);
  await box.ok('split --undo base');
  expect(box.names()).toEqual(['addonpin.lock', ...Object.keys(files)].sort());
  expect(linesOf(box.read('base/kustomization.yaml'))).toEqual(linesOf(files['base/kustomization.yaml']));
  await box.expectRender('dev/eu', files);
});

renderTest('an undo keeps what was added to either file since the split', async () => {
  const { box } = await withBase(patched);
  await box.ok('split base');
  box.edit('base/common/kustomization.yaml', 'apiVersion', '# Ask the platform team.\napiVersion');
  box.edit('base/kustomization.yaml', /$/, 'patches:\n- path: later.yaml\n');
  box.write({ 'base/later.yaml': settingsPatch('buoy', { tuned: 'later' }) });
  await box.ok('split --undo base');
  expect(box.read('base/kustomization.yaml')).toMatch(/- path: patch.yaml\n- path: later.yaml\n+# Ask the platform/);
});

renderTest('an undo removes the copy of a file that stayed in the base', async () => {
  const { box, files } = await withBase((url) => `resources:\n- ${url}\n- sub/map.yaml\n`, {
    'base/sub/map.yaml': configMap('shared'),
    'base/sub/kustomization.yaml': 'resources:\n- map.yaml\n',
  });
  await box.ok('split base');
  box.edit('base/common/sub/map.yaml', 'shared', 'edited');
  await box.refuses('split --undo base', /base\/sub\/map.yaml, which has other content/);
  box.edit('base/common/sub/map.yaml', 'edited', 'shared');
  await box.ok('split --undo base');
  expect(box.files()).toEqual(files);
});

renderTest('an undo is refused if it would change a render or expose a file', async () => {
  const { box } = await withBase((url) => `${patched(url)}namePrefix: a-\n`);
  await box.ok('split base');
  box.edit('base/kustomization.yaml', /$/, 'namePrefix: b-\n');
  await box.refuses('split --undo base', /namePrefix is set here and in another part/);
  box.edit('base/kustomization.yaml', 'namePrefix: b-', 'configMapGenerator: [{name: late}]');
  box.write({ '.gitignore': '/base/common/patch.yaml\n' });
  await box.refuses('split --undo base', /git would no longer ignore it/);
  box.remove('.gitignore');
  box.edit('base/kustomization.yaml', '- common', '- common\n- late');
  box.write({ 'base/late/kustomization.yaml': `${COMPONENT}configMapGenerator: [{name: later}]\n` });
  await box.refuses('split --undo base', /The proof failed/);
});

renderTest('split refuses a path with nothing to split', async () => {
  const { box } = await withBase(() => 'configMapGenerator: [{name: own}]\n');
  await box.refuses('split base', /lists no remote/);
  await box.refuses('split dev', /holds no kustomization/);
});

renderTest('a first pin points to split, and check passes after it', async () => {
  const { box } = await withBase((url, box) => `resources:\n- ${url}\n- ${box.raw('sonar', 'v1.0.0')}\n`);
  expect(await box.ok('pin --addon buoy --version 1.1.0 dev/eu')).toContain('`addonpin split base`');
  await box.ok('check');
});

renderTest("an overlay's copy keeps the comments on its reference, unless they name the base's version", async () => {
  const { box } = await withBase(
    (url, box) =>
      `resources:\n# audited at 1.0.0\n# renovate: datasource=git-tags\n- ${url} # team: sea\npatches:\n# tuning\n- path: ${box.raw('buoy', 'v1.0.0', 'tuning.yaml')} # upstream's\n- path: patch.yaml\n`,
  );
  const expected = (version) =>
    `resources:\n# renovate: datasource=git-tags\n- ${box.raw('buoy', version)} # team: sea\n`;
  await box.ok('pin --version 1.1.0 dev/eu');
  expect(box.read('dev/eu/base/kustomization.yaml')).toContain(expected('v1.1.0'));
  expect(box.read('dev/eu/base/buoy-patches/kustomization.yaml')).toMatch(/# tuning\n- path: \S+ # upstream's\n/);

  box.edit('base/kustomization.yaml', '- common\n', '- common\n- ../mixin\n');
  box.write({ 'mixin/kustomization.yaml': `${COMPONENT}commonAnnotations: {mixin: set}\n` });
  await box.ok('sync');
  const regenerated = box.read('dev/eu/base/kustomization.yaml');
  expect(regenerated).toContain(expected('v1.1.0'));
  expect(regenerated.split('renovate')).toHaveLength(2);
});

renderTest('the remedy for a shared patch on a dropped object lets both versions build', async () => {
  const { box, files } = await withBase(patched, {
    'base/patch.yaml': 'apiVersion: v1\nkind: Service\nmetadata: {name: buoy-gauges}\nspec: {type: NodePort}\n',
  });
  const { stdout } = await box.exits(2, 'pin --version 2.0.0 dev/eu');
  expect(stdout).toContain('base/kustomization.yaml:4');
  const [target] = /target: \{.*?\}/.exec(stdout.replace(/\s+/g, ' '));
  box.edit('base/kustomization.yaml', /$/, `  ${target}\n`);
  await box.ok('pin --version 2.0.0 dev/eu');
  await box.expectRender('prod/eu', files);
  expect(await box.build('dev/eu')).not.toContain('buoy-gauges');
});

renderTest('a vendored copy is marked as generated, and one from an earlier release stays as it is', async () => {
  const { box } = await withBase(patched);
  await box.ok('pin --vendor base');
  const [dir, attributes] = ['base/vendor/buoy/v1.0.0', 'base/vendor/buoy/v1.0.0/.gitattributes'];
  expect(box.git('check-attr', 'linguist-generated', `${dir}/install.yaml`)).toMatch(/: set$/);

  box.edit(attributes, '* linguist-generated\n', '');
  box.remove('addonpin.lock');
  const earlier = box.files('base');
  await box.ok('sync');
  await box.ok('check');
  box.remove(dir);
  await box.ok('sync');
  expect(box.files('base')).toEqual(earlier);
});

testWith('kustomize', 'helm')('an undo brings back a chart with its values and its vendored copy', async () => {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: CHART_VERSIONS });
  const base = `namespace: sea\nhelmCharts:\n- name: buoy\n  repo: ${repo}\n  version: 1.0.0\n  releaseName: buoy\n  valuesFile: values.yaml\n`;
  await box.write(fleet(base, { 'base/values.yaml': 'depth: deep\n' })).ok('pin --vendor base');
  const plain = box.files();
  await box.ok('split base');
  expect(box.names()).toContain('base/buoy/values.yaml');
  await box.ok('split --undo base');
  expect(box.names()).toEqual(Object.keys(plain).sort());
  expect(linesOf(box.read('base/kustomization.yaml'))).toEqual(linesOf(base));
});

renderTest('an undo after a rollout gives back the committed layout, and the overlays their own spelling', async () => {
  const { box, files } = await withBase(
    (url, box) =>
      `\uFEFF# Ours.\r\nnamespace: 'sea'   # agreed\r\n\r\nimages:\r\n  - name: registry.example/buoy\r\n    newTag: v1.0.0\r\n\r\nresources:\r\n  - map.yaml\r\n  - ./more/\r\n  # the addon\r\n  - "${url}"\r\n  - ${box.raw('sonar', 'v1.1.0')}\r\n  # - off.yaml\r\n\r\npatches: [ {path: patch.yaml} ]\r\n`,
    {
      ...PATCH,
      'base/map.yaml': configMap('own'),
      'base/more/kustomization.yaml': 'configMapGenerator: [{name: more}]\n',
      'dev/eu/kustomization.yaml': 'resources:\n- ./../../base/\n',
    },
  );
  box.commit();
  await box.ok('pin --addon buoy --version 1.1.0 dev/eu prod/eu');
  box.commit();
  await box.ok('finish');
  await box.ok('split --undo base');
  expect(box.read('base/kustomization.yaml')).toBe(files['base/kustomization.yaml'].replaceAll('v1.0.0', 'v1.1.0'));
  expect(box.read('dev/eu/kustomization.yaml')).toBe(files['dev/eu/kustomization.yaml']);
});

renderTest(
  'an undo keeps the committed order of fields around later edits, and the edited order of patches',
  async () => {
    const patches = (...names) => `patches:\n${names.map((name) => `- path: ${name}.yaml\n`).join('')}`;
    const { box, files } = await withBase(
      (url) => `${patches('patch', 'later')}namespace: sea\nresources:\n- ${url}\n`,
      {
        ...PATCH,
        'base/later.yaml': settingsPatch('buoy', { tuned: 'later' }),
      },
    );
    box.commit();
    await box.ok('split base');
    const swap = [patches('patch', 'later'), patches('later', 'patch')];
    box.edit('base/common/kustomization.yaml', ...swap);
    await box.ok('split --undo base');
    expect(box.read('base/kustomization.yaml')).toBe(files['base/kustomization.yaml'].replace(...swap));
  },
);
