import { expect, test } from 'vitest';
import { git, writeFiles } from '../../fixtures/forge.mjs';
import { fleet, release } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

/** An upstream with one old tag, and a function that commits to its current branch. */
async function upstream() {
  const box = await sandbox();
  const repository = box.publish('buoy', { 'v1.0.0': release('buoy', 'v1.0.0') });
  const commit = (name) => {
    writeFiles(repository, release('buoy', `v1.0.0-${name}`));
    git(repository, 'commit', '--quiet', '--all', '--message', name);
    return git(repository, 'rev-parse', 'HEAD');
  };
  return { box, commit, inUpstream: (...args) => git(repository, ...args) };
}

const baseAt = (box, commit, tag) =>
  `resources:\n- ${box.base('buoy', commit)}\nimages:\n- name: registry.example/buoy\n  newTag: "${tag}"\n`;

for (const [spelling, tagOf] of Object.entries({
  'in full': (commit) => commit,
  'abbreviated after a prefix': (commit) => `sha-${commit.slice(0, 7)}`,
})) {
  renderTest(`an image tag that repeats the commit ${spelling} moves with it`, async () => {
    const { box, commit } = await upstream();
    const [old, next] = [commit('old'), commit('next')];
    const at = (hash) => fleet(baseAt(box, hash, tagOf(hash)));
    box.write(at(old));
    await box.ok(`pin --version ${next} dev/eu`);
    await box.expectRender('dev/eu', at(next));
    await box.expectRender('prod/eu', at(old));
    await box.ok('check');
    await box.ok('unpin dev/eu');
    await box.expectRender('dev/eu', at(old));

    box.edit('base/kustomization.yaml', old, next);
    await box.ok('sync');
    await box.expectRender('prod/eu', at(next));
  });
}

renderTest('a tag that holds more than the commit stays, with a warning', async () => {
  const { box, commit } = await upstream();
  const [old, next] = [commit('old'), commit('next')];
  const tag = `20240101-${old.slice(0, 8)}`;
  box.write({ 'base/kustomization.yaml': baseAt(box, old, tag) });
  const { targets } = await box.json(`pin --version ${next} base`);
  expect(rulesOf(targets[0])).toContain('image-tag');
  expect(box.read('base/kustomization.yaml')).toBe(baseAt(box, next, tag));
});

test('outdated follows an untagged commit to the tip of its branch', async () => {
  const { box, commit, inUpstream } = await upstream();
  const shared = commit('shared');
  inUpstream('checkout', '--quiet', '-b', 'maintenance');
  const [fix, laterFix] = [commit('fix'), commit('later-fix')];
  inUpstream('checkout', '--quiet', 'main');
  const tip = commit('tip');
  const urls = {
    a: box.base('buoy', shared),
    b: box.raw('buoy', shared),
    c: box.base('buoy', fix),
    d: box.base('buoy', tip),
  };
  for (const [dir, url] of Object.entries(urls)) box.write({ [`${dir}/kustomization.yaml`]: `resources:\n- ${url}\n` });
  const { addons } = await box.json('outdated');
  expect(addons.map(({ path, latest }) => [path, latest])).toEqual([
    ['a', tip],
    ['b', tip],
    ['c', laterFix],
    ['d', null],
  ]);
});

renderTest('update moves an untagged commit to the tip of its branch, unless --level limits the step', async () => {
  const { box, commit } = await upstream();
  const [old, tip] = [commit('old'), commit('tip')];
  box.write({ 'base/kustomization.yaml': baseAt(box, old, old) });
  expect((await box.json('update --level patch')).files).toEqual([]);
  await box.ok('update');
  expect(box.read('base/kustomization.yaml')).toBe(baseAt(box, tip, tip));
});

renderTest('update takes an untagged commit and its image tag to the tip, and then has nothing to do', async () => {
  const { box, commit } = await upstream();
  const [old, next] = [commit('old'), commit('next')];
  box.write({ 'base/kustomization.yaml': baseAt(box, old, `sha-${old.slice(0, 7)}`) });
  await box.ok('update --level latest');
  expect(box.read('base/kustomization.yaml')).toBe(baseAt(box, next, `sha-${next.slice(0, 7)}`));
  expect((await box.json('update --level latest')).files).toEqual([]);
});

test('a commit that was frozen from a branch follows that branch', async () => {
  const { box, commit, inUpstream } = await upstream();
  commit('frozen');
  inUpstream('branch', 'stable');
  const next = commit('next');
  commit('unstable');
  box.write({ 'base/kustomization.yaml': `resources:\n- ${box.base('buoy', 'stable')}\n` });
  await box.ok('pin base');
  expect((await box.json('outdated')).addons[0].latest).toBeNull();
  inUpstream('branch', '--force', 'stable', next);
  expect((await box.json('outdated')).addons[0].latest).toBe(next);
});

renderTest('a later wave follows a commit only forward', async () => {
  const { box, commit } = await upstream();
  const [old, canary, hotfix] = [commit('old'), commit('canary'), commit('hotfix')];
  const at = (hash) => `resources:\n- ${box.base('buoy', hash)}\n`;
  box.write({
    'dev/kustomization.yaml': at(canary),
    'prod/eu/kustomization.yaml': at(hotfix),
    'prod/us/kustomization.yaml': at(old),
    '.addonpinrc': 'waves:\n- {name: first, targets: [dev]}\n- {name: last, targets: [prod]}\n',
  });
  expect(await box.ok('update')).toContain('prod/eu does not get buoy');
  expect(['dev', 'prod/eu', 'prod/us'].map((dir) => box.read(`${dir}/kustomization.yaml`))).toEqual(
    [hotfix, hotfix, canary].map(at),
  );
});
