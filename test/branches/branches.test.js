import { expect } from 'vitest';
import { fleet, release } from '../support/addons.js';
import { addRemote, ciClone } from '../support/pull-requests.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const listing = (...urls) => `resources:\n${urls.map((url) => `- ${url}\n`).join('')}`;
const actions = ({ branches }) => branches.map(({ branch, action }) => `${branch} ${action}`);

async function project(...names) {
  const box = await sandbox(...names);
  box.write({ 'base/kustomization.yaml': listing(...names.map((name) => box.raw(name, 'v1.0.0'))) });
  await box.ok('sync');
  box.commit();
  return box;
}

renderTest(
  'each branch holds what update writes for its addon, from HEAD, and the checkout is left alone',
  async () => {
    const box = await project('kelp', 'reef');
    box.edit('base/kustomization.yaml', 'resources', '# Staged.\nresources');
    box.git('add', '--all');
    box.write({ 'draft/kustomization.yaml': listing(box.raw('kelp', 'v1.1.0')) });
    const state = () => [box.files(), box.git('status', '--short', '--branch')];
    const before = state();
    await box.ok('update --branches --dry-run');
    expect(box.git('branch', '--list', 'addonpin/*')).toBe('');
    expect(actions(await box.json('update --branches'))).toEqual(['addonpin/kelp created', 'addonpin/reef created']);
    expect(state()).toEqual(before);
    expect(actions(await box.json('update --branches'))).toEqual([
      'addonpin/kelp unchanged',
      'addonpin/reef unchanged',
    ]);

    box.git('reset', '--quiet', '--hard');
    box.remove('draft');
    await box.ok('update --addon kelp');
    expect(box.git('diff', 'addonpin/kelp')).toBe('');
    expect(box.git('log', '--format=%s', 'main..addonpin/kelp')).toBe('Update kelp to v2.0.0');
    const head = box.commit();
    expect(actions(await box.json('update --branches'))).toEqual(['addonpin/reef updated']);
    expect(box.git('rev-parse', 'addonpin/reef^')).toBe(head);
  },
);

renderTest('a branch that someone has amended is left alone, here and from a fresh clone', async () => {
  const box = await project('kelp');
  const bare = addRemote(box);
  await box.ok('update --branches');
  box.git('checkout', '--quiet', 'addonpin/kelp');
  box.edit('base/kustomization.yaml', 'resources', '# Mine.\nresources');
  box.git('commit', '--quiet', '--all', '--amend', '--no-edit');
  const tip = box.git('rev-parse', 'HEAD');
  box.git('checkout', '--quiet', 'main');
  expect(await box.ok('update --branches')).toMatch(/left alone +because someone has committed to it here/);
  expect(box.git('rev-parse', 'addonpin/kelp')).toBe(tip);
  box.git('push', '--quiet', 'origin', 'addonpin/kelp');
  expect(await box.ok('update --branches', { cwd: ciClone(box, bare) })).toMatch('committed to it on the remote');
});

renderTest('addons of one name get a branch each, whichever target is named', async () => {
  const box = await sandbox();
  for (const owner of ['north', 'south']) {
    box.forge.publish(`${owner}/kelp.lock`, {
      'v1.0.0': release('kelp', 'v1.0.0'),
      'v1.1.0': release('kelp', 'v1.1.0'),
    });
    box.write({
      [`${owner}/kustomization.yaml`]: listing(`${box.forge.url}/${owner}/kelp.lock/raw/v1.0.0/install.yaml`),
    });
  }
  box.commit();
  const [north] = (await box.json('update --branches north')).branches;
  const { branches } = await box.json('update --branches');
  expect(branches).toMatchObject([{ branch: north.branch, action: 'unchanged' }, { action: 'created' }]);
  expect(box.git('diff', '--name-only', 'main', branches[1].branch)).toBe('addonpin.lock\nsouth/kustomization.yaml');
});

renderTest("a split is committed through git's filters, and without the files that git ignores", async () => {
  const box = await sandbox('kelp');
  const generator = 'secretGenerator:\n- name: keys\n  envs: [local.env, shared.key]\n';
  box.git('config', 'filter.scramble.clean', 'tr a-z n-za-m');
  box.git('config', 'filter.scramble.smudge', 'tr a-z n-za-m');
  box.write({
    ...fleet((listing(box.raw('kelp', 'v1.0.0')) + generator).replaceAll('\n', '\r\n')),
    '.gitignore': '*.env\n',
    '.gitattributes': '*.key filter=scramble\n*.yaml text eol=crlf\n',
    'base/local.env': 'local=hidden\n',
    'base/shared.key': 'shared=hidden\n',
  });
  box.git('config', 'core.safecrlf', 'false');
  box.commit();
  await box.ok('update --branches dev/eu');
  expect(box.git('show', 'addonpin/kelp')).not.toMatch(/hidden|\r/);
  await box.ok('update dev/eu');
  box.commit();
  expect(box.git('diff', 'main', 'addonpin/kelp')).toBe('');
});

renderTest('merging the branch of each run walks an addon through the waves', async () => {
  const box = await sandbox('kelp');
  const waves = 'waves:\n- name: canary\n  targets: [dev/*]\n- name: rest\n  targets: [prod/*]\n';
  box.write(fleet(listing(box.raw('kelp', 'v1.1.0')), { '.addonpinrc': waves })).commit();
  const titles = [];
  while ((await box.json('update --branches')).branches.length > 0 && titles.length < 5) {
    box.git('merge', '--quiet', '--ff-only', 'addonpin/kelp');
    titles.push(box.git('log', '--max-count=1', '--format=%s'));
    if (titles.length === 1) expect(await box.build('prod/eu')).toContain('kelp:v1.1.0');
  }
  expect(titles).toEqual([
    'Update kelp to v2.0.0 in canary',
    'Update kelp to v2.0.0 in rest',
    'Finish the rollout of kelp',
  ]);
  expect(box.read('base/kustomization.yaml')).toContain('v2.0.0');
  await box.ok('check');
});

renderTest('a branch with no step left is deleted, unless it is not ours or was built on a later commit', async () => {
  const box = await project('kelp', 'reef', 'tide');
  const branches = () => box.git('branch', '--list', '--format=%(refname:short)', 'addonpin/*').split('\n');
  const start = box.git('rev-parse', 'HEAD');
  box.write({ 'base/kustomization.yaml': listing(box.raw('kelp', 'v2.0.0')) }).commit();
  box.git('branch', 'done');
  box.git('reset', '--quiet', '--hard', start);
  await box.ok('update --branches');
  box.git('branch', 'addonpin/mine');
  box.commit('Later');
  await box.ok('update --branches --addon tide');
  box.git('checkout', '--quiet', 'done');
  expect((await box.json('update --branches')).withdrawn).toEqual([
    { branch: 'addonpin/kelp' },
    { branch: 'addonpin/reef' },
  ]);
  expect(branches()).toEqual(['addonpin/mine', 'addonpin/tide']);
});

renderTest(
  'sync resolves the conflicts between the branches of two addons, at each step of their rollouts',
  async () => {
    const box = await sandbox('kelp', 'reef');
    const files = fleet(`namespace: sea\n${listing(box.raw('kelp', 'v1.0.0'), box.raw('reef', 'v1.0.0'))}`);
    box.write({ ...files, '.addonpinrc': 'waves:\n- {name: canary, targets: [dev]}\n' });
    await box.ok('sync');
    box.commit();
    for (const moved of [['dev/eu'], ['dev/eu', 'prod/eu'], ['dev/eu', 'prod/eu', 'base']]) {
      await box.ok('update --branches');
      box.git('merge', '--quiet', 'addonpin/kelp');
      expect((await box.exec('git', ['merge', 'addonpin/reef'])).stdout).toMatch(/CONFLICT.*eu\/base\/kustomization/);
      await box.ok('sync');
      box.commit();
      await box.ok('check --offline');
      for (const dir of ['dev/eu', 'prod/eu', 'base']) {
        await box.expectRender(dir, files, ['v1.0.0', moved.includes(dir) ? 'v2.0.0' : 'v1.0.0']);
      }
    }
    expect(box.files('prod')).toEqual({ 'prod/eu/kustomization.yaml': files['prod/eu/kustomization.yaml'] });
  },
);

renderTest("sync leaves a conflict between two versions in an overlay's copy to the user", async () => {
  const box = await sandbox('kelp');
  box.write(fleet(listing(box.raw('kelp', 'v1.0.0')))).commit();
  box.git('branch', 'other');
  for (const [branch, version] of Object.entries({ other: '1.1.0', main: '2.0.0' })) {
    box.git('checkout', '--quiet', branch);
    await box.ok(`pin --version ${version} dev/eu`);
    box.commit();
  }
  await box.exec('git', ['merge', 'other']);
  await box.refuses('sync', /dev\/eu\/base\/kustomization.yaml: .*merge conflict[^]*Keep the side/);
});
