import { expect } from 'vitest';
import { COMPONENT, fleet } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const tagged = (tag) => `images: [{name: registry.example/buoy, newTag: ${tag}}]\n`;
const images = (box) =>
  Promise.all(['dev/eu', 'prod/eu'].map(async (dir) => /image: (.*)/.exec(await box.build(dir))[1]));
const tags = async (box) => (await images(box)).map((image) => image.split(':')[1]);

async function start(fields = '', more = {}) {
  const box = await sandbox('buoy');
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${fields}`, more));
}

renderTest(
  "an image tag that is added to the common part, or left behind by a bot's edit, is fixed by sync",
  async () => {
    const box = await start('namespace: sea\n');
    await box.ok('pin --version 2.0.0 dev/eu');
    box.edit(
      'base/common/kustomization.yaml',
      'namespace:',
      'images: [{name: registry.example/buoy, newName: mirror/buoy, newTag: v1.0.0}]\nnamespace:',
    );
    expect(rulesOf(await box.json('check dev', 1))).toEqual(['split-diverged']);
    await box.refuses('pin --version 1.1.0 base', /common\/kustomization.yaml:\d+: This image tag[^]*addonpin sync/);
    await box.ok('sync');
    expect(await images(box)).toEqual(['mirror/buoy:v2.0.0', 'mirror/buoy:v1.0.0']);
    box.edit('base/kustomization.yaml', 'v1.0.0', 'v1.1.0');
    await box.ok('sync');
    expect(await images(box)).toEqual(['mirror/buoy:v2.0.0', 'mirror/buoy:v1.1.0']);
    await box.ok('check --offline');
  },
);

renderTest('sync leaves a tag that was chosen on purpose, though another overlay has that version', async () => {
  const box = await start('', { 'prod/eu/kustomization.yaml': `resources: [../../base]\n${tagged('v2.0.0')}` });
  await box.ok('pin --version 2.0.0 dev/eu');
  await box.ok('sync');
  box.commit();
  box.edit('base/kustomization.yaml', 'v1.0.0', 'v1.1.0');
  await box.ok('sync');
  expect(await tags(box)).toEqual(['v2.0.0', 'v2.0.0']);
});

renderTest("a tag follows a bot's edit to a version that is locked already", async () => {
  const box = await start();
  const own = `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${tagged('v1.0.0')}`;
  box.write({ 'dev/eu/kustomization.yaml': own, 'prod/eu/kustomization.yaml': own });
  await box.ok('sync');
  for (const dir of ['dev/eu', 'prod/eu']) {
    box.commit();
    box.edit(`${dir}/kustomization.yaml`, 'raw/v1.0.0', 'raw/v1.1.0');
    if (dir === 'prod/eu') box.commit();
    await box.ok('sync');
  }
  expect(await tags(box)).toEqual(['v1.1.0', 'v1.1.0']);
});

renderTest(
  'a tag that is held back is pointed out and kept, and one follows a rollback that is committed',
  async () => {
    const box = await start();
    const own = (version, tag) => `resources:\n- ${box.raw('buoy', version)}\n${tagged(tag)}`;
    box.write({
      'base/kustomization.yaml': own('v1.0.0', 'v1.0.0'),
      'dev/eu/kustomization.yaml': own('v2.0.0', 'v2.0.0'),
      'prod/eu/kustomization.yaml': own('v1.0.0', 'v2.0.0'),
    });
    await box.ok('sync');
    box.commit();
    expect((await box.json('sync')).findings).toMatchObject([
      { rule: 'image-tag', file: 'prod/eu/kustomization.yaml', line: 3 },
    ]);
    box.write({ 'dev/eu/kustomization.yaml': own('v1.1.0', 'v2.0.0') }).commit();
    await box.ok('sync');
    expect(await tags(box)).toEqual(['v1.1.0', 'v2.0.0']);
  },
);

renderTest('a tag in a component moves with the base once only its dependents use it', async () => {
  const overlay = 'resources: [../../base]\ncomponents: [../../mirror]\n';
  const box = await start('', {
    'mirror/kustomization.yaml': COMPONENT + tagged('v1.0.0'),
    'dev/eu/kustomization.yaml': overlay,
    'prod/eu/kustomization.yaml': overlay,
  });
  await box.ok('pin --version 1.1.0 base');
  expect(await tags(box)).toEqual(['v1.1.0', 'v1.1.0']);
  await box.ok('pin --version 1.0.0 prod/eu');
  await box.ok('pin --version 2.0.0 base');
  expect(await tags(box)).toEqual(['v2.0.0', 'v1.0.0']);
  await box.ok('check');
});
