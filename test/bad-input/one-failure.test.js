// An addon that fails costs that addon only.
import { expect } from 'vitest';
import { COMPONENT, configMap } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { publishCharts } from '../support/charts.js';
import { renderTest, testWith } from '../support/tools.js';

const listing = (url) => `resources:\n- ${url}\n`;

/** A directory for each addon. Only kelp and reef are published. */
async function project(version, names = ['gone', 'kelp', 'lost', 'reef']) {
  const box = await sandbox('kelp', 'reef');
  for (const name of names) box.write({ [`${name}/kustomization.yaml`]: listing(box.raw(name, version)) });
  return box;
}

for (const [line, version] of [
  ['update', 'v2.0.0'],
  ['pin .', 'v1.0.0'],
  ['sync', 'v1.0.0'],
]) {
  renderTest(`${line} goes on past upstreams that are down, and names each`, async () => {
    const box = await project('v1.0.0');
    const { failures, error, written, verdict } = await box.json(line, 2);
    expect(failures.map(({ addon, file }) => [addon, file])).toEqual([
      ['gone', 'gone/kustomization.yaml'],
      ['lost', 'lost/kustomization.yaml'],
    ]);
    expect([written, verdict]).toEqual([true, 'blocked']);
    expect(error.message).toMatch(/gone failed[^]*lost failed/);
    expect(box.read('addonpin.lock')).not.toMatch(/gone|lost/);
    for (const name of ['kelp', 'reef']) {
      expect(box.read(`${name}/kustomization.yaml`)).toBe(listing(box.raw(name, version)));
      await box.ok(`check ${name}`);
    }
  });
}

renderTest('a refused update leaves no trace in the files or the lock, beside one that is written', async () => {
  const box = await sandbox('kelp');
  const namespace = 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: tide\n';
  box.publish('tide', {
    'v1.0.0': { 'install.yaml': `${configMap('tide')}---\n${namespace}` },
    'v3.0.0': { 'install.yaml': configMap('tide') },
  });
  box.write({ 'base/kustomization.yaml': `${listing(box.raw('kelp', 'v1.0.0'))}- ${box.raw('tide', 'v1.0.0')}\n` });
  await box.ok('sync');
  await box.exits(2, 'update --fail-on error');
  expect(box.read('base/kustomization.yaml')).toContain(box.raw('kelp', 'v1.0.0'));

  const { stderr } = await box.exits(2, 'update');
  expect(stderr).toMatch(/Namespace[^]*tide failed: [^]*--accept data-loss/);
  expect(box.read('base/kustomization.yaml')).toBe(
    `${listing(box.raw('kelp', 'v2.0.0'))}- ${box.raw('tide', 'v1.0.0')}\n`,
  );
  expect(box.read('addonpin.lock')).not.toContain('v3.0.0');
  await box.ok('check');
});

renderTest('sync keeps the lock entry and the image tag of an addon whose new version cannot be fetched', async () => {
  const box = await project('v1.0.0', ['kelp', 'reef']);
  const tag = (name) => `images:\n- name: registry.example/${name}\n  newTag: v1.0.0\n`;
  for (const name of ['kelp', 'reef']) {
    box.write({ [`${name}/kustomization.yaml`]: listing(box.raw(name, 'v1.0.0')) + tag(name) });
  }
  await box.ok('sync');
  box.commit();
  box.edit('kelp/kustomization.yaml', 'v1.0.0', 'v1.1.0');
  box.edit('reef/kustomization.yaml', 'v1.0.0', 'v9.0.0');
  await box.exits(2, 'sync');
  expect(box.read('kelp/kustomization.yaml')).toContain('newTag: v1.1.0');
  expect(box.read('reef/kustomization.yaml')).toContain('newTag: v1.0.0');
  expect(box.read('addonpin.lock')).toMatch(/kelp:\n +v1\.1\.0:[^]*reef:\n +v1\.0\.0:/);
});

renderTest('sync with a path asks only for the addons there, and prunes no other', async () => {
  const box = await project('v1.0.0');
  await box.ok('sync reef');
  box.remove('reef');
  await box.ok('sync kelp');
  expect(box.read('addonpin.lock')).toMatch(/kelp[^]*reef/);
  expect(box.forge.requests.filter(({ path }) => /gone|lost/.test(path))).toEqual([]);
  await box.refuses('sync nowhere', /nowhere does not exist/);
});

renderTest('sync warns of a skipped file, and keeps the lock entry that it may use', async () => {
  const box = await project('v1.0.0', ['kelp', 'reef']);
  await box.ok('sync');
  box.remove('kelp');
  box.remove('reef');
  const source = `  source:\n    repoURL: ${box.forge.url}/harbour/reef\n    targetRevision: {{ version }}\n{% endif %}\n`;
  box.write({
    'app.yaml': `apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: a\nspec:\n${source}`,
  });
  expect(await box.ok('sync')).toContain('app.yaml is skipped');
  expect(box.read('addonpin.lock')).toContain('reef');
});

testWith('helm')(
  'sync repairs Chart.lock and charts/ after an edit, except in a chart that cannot be fetched',
  async () => {
    const box = await sandbox();
    const repository = publishCharts(box, { buoy: ['1.0.0', '1.1.0'], mast: ['1.0.0'] });
    const home = box.directory();
    const env = { HELM_REPOSITORY_CONFIG: `${home}/repositories.yaml`, HELM_REPOSITORY_CACHE: home };
    const helm = async (line) => expect(await box.exec('helm', line.split(' '), { env })).toMatchObject({ code: 0 });
    await helm(`repo add harbour ${repository}`);
    for (const name of ['buoy', 'mast']) {
      const dependency = JSON.stringify({ name, version: '1.0.0', repository });
      box.write({
        [`${name}/Chart.yaml`]: `apiVersion: v2\nname: ours\nversion: 0.1.0\ndependencies:\n- ${dependency}\n`,
      });
      await helm(`dependency update ./${name}`);
    }
    await box.ok('sync');
    box.commit();
    for (const name of ['buoy', 'mast']) box.edit(`${name}/Chart.yaml`, '1.0.0', '1.1.0');
    expect((await box.json('sync', 2)).failures).toMatchObject([{ addon: 'mast' }]);
    expect(box.git('status', '--short', 'mast')).toBe(' M mast/Chart.yaml');
    expect(box.names('buoy/charts')).toEqual(['buoy/charts/buoy-1.1.0.tgz']);
    await box.ok('check buoy');
    await helm('dependency build ./buoy');
  },
);

renderTest('sync with a path repairs neither the vendored copies nor the splits of other overlays', async () => {
  const box = await sandbox('kelp');
  const overlay = listing('../base');
  box.write({
    'base/kustomization.yaml': listing(box.raw('kelp', 'v1.0.0')),
    'other/kustomization.yaml': listing(box.raw('kelp', 'v2.0.0')),
    'mixin/kustomization.yaml': `${COMPONENT}commonAnnotations: {mixin: set}\n`,
    'dev/kustomization.yaml': overlay,
    'prod/kustomization.yaml': overlay,
  });
  await box.ok('pin --version 1.1.0 dev prod');
  await box.ok('pin --vendor other');
  box.write({ 'other/kustomization.yaml': listing(box.raw('kelp', 'v2.0.0')) });
  box.edit('base/kustomization.yaml', '- common\n', '- common\n- ../mixin\n');
  const elsewhere = [box.files('other'), box.files('prod')];
  await box.ok('sync dev');
  expect([box.files('other'), box.files('prod')]).toEqual(elsewhere);
  expect(await box.build('dev')).toContain('mixin: set');

  box.edit('base/kustomization.yaml', /$/, 'commonAnnotations: {late: set}\n');
  await box.ok('sync dev');
  expect(await box.build('prod')).toContain('late: set');
  await box.ok('sync other');
  expect(box.names('other')).toEqual(['other/kustomization.yaml']);
  await box.ok('check');
});

renderTest('the refusal of one addon does not say that nothing was changed', async () => {
  const box = await project('v1.0.0', ['kelp', 'reef']);
  box.publish('reef', {
    'v1.0.0': { 'install.yaml': 'apiVersion: v1\nkind: Namespace\nmetadata: {name: reef}\n' },
    'v3.0.0': { 'install.yaml': configMap('reef') },
  });
  const { written, failures } = await box.json('update', 2);
  expect([written, failures]).toMatchObject([true, [{ remedy: expect.stringMatching(/^reef stays as it was\. To/) }]]);
});
