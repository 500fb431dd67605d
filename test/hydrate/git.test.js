import fs from 'node:fs';
import { expect } from 'vitest';
import { git } from '../../fixtures/forge.mjs';
import { configMap } from '../support/addons.js';
import { application, hydrated, states } from '../support/fleet.js';
import { CLI } from '../support/sandbox.js';
import { renderTest as test } from '../support/tools.js';

test('without --push only local branches move, and the checkout is left alone', async () => {
  const { box, branches, there } = await hydrated();
  box.write({ 'staged.txt': 'a' }).git('add', 'staged.txt');
  const state = () => [
    box.files(),
    fs.readFileSync(`${box.root}/.git/index`),
    box.git('rev-parse', '--symbolic-full-name', 'HEAD'),
  ];
  const before = state();
  await box.ok('hydrate');
  expect([branches(), state()]).toEqual([[], before]);
  const local = box.git('rev-parse', 'env/dev');
  await box.ok('hydrate --push');
  expect(there('rev-parse', 'env/dev')).toBe(local);
  expect(states(await box.json('hydrate --push'))).toEqual({ 'env/dev': 'current', 'env/prod': 'current' });
});

test('a commit hydrated only locally is not pushed later', async () => {
  const { box, land, there } = await hydrated();
  const clean = box.read('dev/eu/kustomization.yaml');
  box.write({ 'dev/eu/kustomization.yaml': `${clean}secretGenerator: [{name: login, literals: [a=b]}]\n` }).commit();
  await box.ok('hydrate --accept secret-data');
  box.write({ 'dev/eu/kustomization.yaml': clean });
  land();
  await box.ok('hydrate --push');
  expect(there('log', '--oneline', '-S', 'Secret', 'env/dev')).toBe('');
});

test('an app that is added is rendered, and one that is gone is reported and kept', async () => {
  const { box, land, there } = await hydrated();
  await box.ok('hydrate --push');
  box.remove('apps');
  box.write(application('lamp', { source: { path: 'dev/eu' }, branch: 'env/dev', path: 'lamp' }));
  land();
  const { stdout, stderr } = await box.exits(0, 'hydrate --push');
  expect(stdout + stderr).toMatch(/buoy\/ was hydrated for an app that is gone[^]*hydrated branch env\/prod/);
  expect(there('ls-tree', '-d', '--name-only', 'env/dev')).toBe('buoy\nlamp');
});

test('--check tells a branch that is behind from one that was edited', async () => {
  const fleet = await hydrated();
  const { box, land } = fleet;
  expect(states(await box.json('hydrate --check', 1))).toEqual({ 'env/dev': 'behind', 'env/prod': 'behind' });
  await box.ok('hydrate --push');
  fleet.commitTo('env/prod', { OWNERS: 'platform' });
  await box.ok('hydrate --check');
  fleet.commitTo('env/prod', { 'buoy/manifest.yaml': configMap('by-hand') });
  await box.ok('pin --version 2.0.0 dev/eu');
  land();
  expect(states(await box.json('hydrate --check', 1))).toEqual({ 'env/dev': 'behind', 'env/prod': 'edited' });
  await box.ok('hydrate --push');
  await box.ok('hydrate --check');
});

test('a writer that loses the race for a branch and for the notes builds on the winner', async () => {
  const fleet = await hydrated();
  const { box, land, there, note, hook } = fleet;
  await box.ok('hydrate --push');
  await box.ok('pin --version 2.0.0 base');
  const sha = land();
  const [owner, rival] = [fleet.clone('--branch', 'env/dev'), fleet.clone()];
  git(owner, 'commit', '--quiet', '--allow-empty', '--message=Rival');
  // Each fires once, after this run has looked and before its push arrives.
  hook(
    'pre-push',
    `refs=$(cat); unset GIT_DIR
case $refs in *refs/heads/*) mkdir "$HOME/one" 2>/dev/null && git -C ${owner} push --quiet;; esac
case $refs in *refs/notes/*) mkdir "$HOME/two" 2>/dev/null && (cd ${rival} && node ${CLI} hydrate --push prod);; esac
exit 0`,
    `${box.root}/.git`,
  );
  await box.ok('hydrate --push dev');
  expect(there('log', '--format=%s', 'env/dev').split('\n').slice(0, 2)).toEqual([
    `${sha.slice(0, 7)}: Change`,
    'Rival',
  ]);
  expect([note('env/dev'), note('env/prod')]).toEqual([sha, sha]);
});

test('shards that run at once in shallow clones cover every branch', async () => {
  const names = ['a', 'b', 'c', 'd'];
  const fleet = await hydrated(
    Object.assign({}, ...names.map((name) => application(name, { source: { path: 'dev/eu' } }))),
  );
  const { box, land, there, note } = fleet;
  await box.ok('hydrate --push');
  await box.ok('pin --version 2.0.0 base');
  const sha = land();
  const results = await Promise.all(
    [1, 2, 3].map((shard) => box.json(`hydrate --push --shard ${shard}/3`, 0, { cwd: fleet.clone('--depth=1') })),
  );
  expect(results.map(({ branches }) => branches.map(({ branch }) => branch))).toEqual([
    ['env/a', 'env/d'],
    ['env/b'],
    ['env/c'],
  ]);
  expect(names.map((name) => note(`env/${name}`))).toEqual(names.map(() => sha));
  expect(there('log', '--format=%B', 'env/b')).toContain('Moved: buoy v1.0.0 -> v2.0.0');
  expect(there('rev-list', '--count', 'env/b')).toBe('3');
});

test('a job that comes late does not put an older commit back', async () => {
  const fleet = await hydrated();
  const { box, land, note } = fleet;
  const slow = fleet.clone('--depth=1');
  await box.ok('pin --version 2.0.0 dev/eu');
  const sha = land();
  await box.ok('hydrate --push');
  expect(states(await box.json('hydrate --push', 0, { cwd: slow }))).toEqual({
    'env/dev': 'overtaken',
    'env/prod': 'overtaken',
  });
  expect([note('env/dev'), note('env/prod')]).toEqual([sha, sha]);
});

test('a push that fails halfway is reported, and the next run finishes it', async () => {
  const { box, sha, note, hook, branches, there } = await hydrated();
  hook('update', 'case $1 in refs/heads/env/prod | refs/notes/*) echo protected; exit 1;; esac');
  const { stderr } = await box.exits(2, 'hydrate --push');
  expect(stderr).toMatch(
    /env\/dev: The branch is pushed, but its note was refused[^]*env\/prod: The push was refused.*protected/,
  );
  expect(branches()).toEqual(['env/dev']);
  hook('update', 'test -d once || { mkdir once; exit 1; }');
  await box.ok('hydrate --push');
  expect([note('env/dev'), note('env/prod'), there('rev-list', '--count', 'env/dev')]).toEqual([sha, sha, '2']);
});

test('a side branch is not pushed to an environment, and the source branch is never written', async () => {
  const { box, branches } = await hydrated({ ...application('dev'), ...application('prod', { branch: 'main' }) });
  await box.refuses('hydrate prod', /main: .*default or the current branch/);
  box.git('checkout', '--quiet', '-b', 'idea');
  box.commit();
  await box.refuses('hydrate --push dev', /is not on main/);
  expect(branches()).toEqual([]);
});

test('a commit that the remote does not have on its dry branch is not pushed', async () => {
  const { box, branches } = await hydrated();
  box.commit('Only here');
  await box.refuses('hydrate --push', /is not on main of origin/);
  expect(branches()).toEqual([]);
});

test("settings that are not main's are neither pushed from a side branch nor put back by a late job", async () => {
  const app = (tag) =>
    application('dev', { source: { path: 'dev/eu', targetRevision: 'main', kustomize: { namePrefix: `${tag}-` } } });
  const fleet = await hydrated(app('old'));
  const { box, land, there } = fleet;
  const slow = fleet.clone();
  git(slow, 'checkout', '--quiet', '--detach');
  box.write(app('new'));
  land();
  await box.ok('hydrate --push');
  expect(states(await box.json('hydrate --push', 0, { cwd: slow }))).toEqual({ 'env/dev': 'overtaken' });
  box.git('checkout', '--quiet', '-b', 'idea');
  const idea = box.write(app('idea')).commit();
  await box.refuses('hydrate --push', /other settings for its apps, is not on main/);
  expect((await box.json('hydrate')).branches[0].drySha).toBe(idea);
  expect(there('show', 'env/dev:buoy/manifest.yaml')).toMatch('name: new-');
});

test('another repository is rendered from its own commit, and never mistaken for this one', async () => {
  const [{ box, land, branches }, shop] = [await hydrated(), await hydrated()];
  shop.box.write({ 'shop/a.yaml': configMap('from-shop') });
  shop.box.git('checkout', '--quiet', '--orphan', 'alone');
  const sha = shop.box.commit();
  shop.box.git('push', '--quiet', '--force', 'origin', 'alone:main');
  const [own, url] = [box, shop.box].map((one) => one.git('remote', 'get-url', 'origin'));
  box.git('remote', 'add', 'shop', url);
  box.remove('apps');
  box.write({
    'shop/a.yaml': configMap('from-here'),
    ...application('dev', { source: { path: 'shop', repoURL: url } }),
  });
  land();
  await box.ok('hydrate --push');
  expect([shop.there('show', 'env/dev:buoy/manifest.yaml'), shop.note('env/dev')]).toEqual([
    expect.stringContaining('from-shop'),
    sha,
  ]);

  box.git('remote', 'remove', 'shop');
  box.edit('apps/dev.yaml', url, own);
  box.edit('apps/dev.yaml', '"syncSource":{', '"syncSource":{"repoURL":"https://forge.example/rendered/fleet.git",');
  land();
  await box.refuses('hydrate --push', /sync source is .*rendered\/fleet/);
  expect(branches()).toEqual([]);
});

test('an Application in a List counts, and one that is patched or templated stops the run', async () => {
  const [text] = Object.values(application('dev'));
  const { box, land } = await hydrated({ 'apps/all.yaml': `{"apiVersion": "v1", "kind": "List", "items": [${text}]}` });
  expect(states(await box.json('hydrate'))).toEqual({ 'env/dev': 'committed' });
  for (const files of [
    { 'x/patch.yaml': '- {op: replace, path: /spec/sourceHydrator/drySource/path, value: prod/eu}\n' },
    { 'x/patch.yaml': 'kind: Application\nspec:\n  sourceHydrator:\n    drySource: {path: prod/eu}\n' },
    {
      'x/Chart.yaml': 'name: x\n',
      'x/templates/a.yaml': 'kind: Application\nspec:\n  sourceHydrator: {{ .Values.a }}\n',
    },
  ]) {
    box.write(files);
    land();
    await box.refuses('hydrate', /x\/.*sourceHydrator/);
    box.remove('x');
  }
});

test('a slow job that pushes over a later dry commit reverts its push', async () => {
  const fleet = await hydrated();
  const { box, land, there, note, hook } = fleet;
  await box.ok('hydrate --push');
  const good = there('show', 'env/dev:buoy/manifest.yaml');
  await box.ok('pin --version 2.0.0 base');
  land();
  const slow = fleet.clone();
  box.git('revert', '--no-edit', 'HEAD');
  const sha = land();
  hook(
    'pre-push',
    `unset GIT_DIR; mkdir "$HOME/once" 2>/dev/null && cd ${box.root} && node ${CLI} hydrate --push; exit 0`,
    `${slow}/.git`,
  );
  expect(states(await box.json('hydrate --push dev', 0, { cwd: slow }))).toEqual({ 'env/dev': 'overtaken' });
  expect([there('show', 'env/dev:buoy/manifest.yaml'), note('env/dev')]).toEqual([good, sha]);
});

test("a job on another dry branch follows that branch's settings, and an entry can name that branch", async () => {
  const app = (kustomize) => application('dev', { source: { path: 'dev/eu', targetRevision: 'release', kustomize } });
  const { box, land } = await hydrated({
    ...app(),
    '.addonpinrc': 'hydrate: [{name: prod, source: prod/eu, branch: env/prod, revision: release}]\n',
  });
  box.git('checkout', '--quiet', '-b', 'release');
  box.commit();
  box.git('push', '--quiet', 'origin', 'release');
  box.git('checkout', '--quiet', 'main');
  box.write(app({ namePrefix: 'new-' }));
  land();
  box.git('checkout', '--quiet', 'release');
  expect(states(await box.json('hydrate --push'))).toEqual({ 'env/dev': 'committed', 'env/prod': 'committed' });
});
