// Revisions of a git repository, as Argo CD and Flux resolve them.
import { expect, test } from 'vitest';
import { git } from '../../fixtures/forge.mjs';
import { applicationWith } from '../support/charts.js';
import { rulesOf, sandbox } from '../support/sandbox.js';

const content = (name) => ({
  'deploy/a.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: "${name.replace(/\W/g, '-')}" }\n`,
});

async function withTags(...tags) {
  const box = await sandbox();
  const publish = (...names) => box.publish('buoy', Object.fromEntries(names.map((name) => [name, content(name)])));
  const repository = publish(...tags);
  const url = `${box.forge.url}/harbour/buoy`;
  return {
    box,
    repository,
    commit: (ref) => git(repository, 'rev-parse', `${ref}^{commit}`),
    /** Tags a new commit that only `branch` has. */
    tagOnBranch(tag, branch) {
      const tree = git(repository, 'rev-parse', 'main^{tree}');
      const commit = git(repository, 'commit-tree', tree, '-p', 'main', '-m', tag);
      git(repository, 'update-ref', `refs/tags/${tag}`, commit);
      if (branch) git(repository, 'update-ref', `refs/heads/${branch}`, commit);
    },
    app: (fields) => applicationWith(`  source: { repoURL: "${url}", path: deploy, ${fields} }\n`),
    source: (ref) =>
      `apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: { name: buoy }\nspec:\n  url: ${url}\n  ref: { ${ref} }\n`,
  };
}

test('under tagPrefix the commands see the real tag, and the file keeps the bare version', async () => {
  const { box, app, commit } = await withTags('1.0.0', 'agent/1.0.0', 'agent/1.1.0', '9.0.0', 'server/5.0.0');
  const at = (revision) => app(`tagPrefix: agent/, targetRevision: "${revision}"`);
  box.write({ 'app.yaml': at('1.0.*') });
  await box.ok('pin app.yaml');
  expect(box.read('app.yaml')).toBe(at('1.0.0'));
  expect(box.read('addonpin.lock')).toMatch(commit('agent/1.0.0'));
  expect((await box.run('list')).stdout).toMatch('agent/1.0.0');
  expect((await box.run('outdated')).stdout).toMatch('agent/1.1.0');
  await box.refuses('pin --version 9.0.0 app.yaml', /no version 9.0.0/);
  await box.ok('update');
  expect(box.read('app.yaml')).toBe(at('1.1.0'));
  await box.ok('check');
});

test('tagPrefix does not apply to a branch', async () => {
  const { box, app } = await withTags('1.0.0', 'agent/1.1.0');
  box.write({ 'app.yaml': app('tagPrefix: agent/, targetRevision: main') });
  await box.ok('pin app.yaml');
  expect(box.read('app.yaml')).toBe(app('tagPrefix: agent/, targetRevision: 1.1.0'));
});

test('Argo CD takes the branch 1.x when no tag is within that range', async () => {
  const { box, app, tagOnBranch } = await withTags('v2.0.0');
  tagOnBranch('v0.9.0', '1.x');
  box.write({ 'app.yaml': app('targetRevision: 1.x') });
  expect(rulesOf(await box.json('check', 1))).toEqual(['floating']);
});

test('an abbreviated commit resolves, though no tag or branch points at it', async () => {
  const { box, app, commit, repository } = await withTags('v1.0.0', 'v1.1.0');
  const full = commit('v1.0.0');
  git(repository, 'tag', '--delete', 'v1.0.0');
  box.write({ 'app.yaml': app(`targetRevision: "${full.slice(0, 8)}"`) });
  await box.ok('pin app.yaml');
  expect(box.read('addonpin.lock')).toMatch(`commit:${full}`);
  await box.ok('check');
  box.write({ 'app.yaml': app('targetRevision: abcdef0123') });
  expect(rulesOf(await box.json('check', 1))).toContain('missing-version');
});

test.each([
  ['semver: 2.0.0', 'semver: 2.0.0', 'v2.0.0'],
  ['semver: "2.0"', 'tag: "v2.0.1"', 'v2.0.1'],
  ['tag: v1.0.0, semver: 2.x', 'tag: v1.0.0, semver: 2.x', 'v1.0.0'],
])('a GitRepository with %s is pinned as %s, at %s', async (before, after, tag) => {
  const { box, source, commit } = await withTags('v1.0.0', 'v2.0.0', 'v2.0.1');
  box.write({ 'source.yaml': source(before) });
  await box.ok('pin source.yaml');
  expect(box.read('source.yaml')).toBe(source(after));
  expect(box.read('addonpin.lock')).toMatch(commit(tag));
  await box.ok('check');
});

test('a pin writes no commit that Flux would not clone, and check finds one', async () => {
  const { box, source, commit, tagOnBranch } = await withTags('v1.0.0', 'v1.1.0', 'v1.2.0');
  tagOnBranch('v1.2.1', 'release-1.2');
  tagOnBranch('v1.2.2');
  box.write({ 'source.yaml': source(`branch: main, commit: "${commit('v1.0.0')}"`) });
  await box.refuses('pin --version 1.2.1 source.yaml', /not on the branch main/);
  await box.ok('pin --version 1.1.0 source.yaml');
  expect(box.read('source.yaml')).toBe(source(`branch: main, commit: "${commit('v1.1.0')}"`));
  box.edit('source.yaml', 'branch: main, ', '');
  await box.refuses('pin --version 1.2.2 source.yaml', /not on any branch/);
  await box.ok('pin --version 1.2.1 source.yaml');
  box.edit('source.yaml', 'commit:', 'branch: main, commit:');
  expect(rulesOf(await box.json('check', 1))).toEqual(['missing-version']);
});

test.each(['tag: ', 'name: refs/tags/'])('"%s" beside a commit has to name it, offline too', async (field) => {
  const { box, source, commit } = await withTags('v1.0.0', 'v1.1.0', 'v1.2.0');
  const at = (tag, ofCommit) => source(`${field}${tag}, commit: "${commit(ofCommit)}"`);
  box.write({ 'source.yaml': at('v1.0.0', 'v1.0.0') });
  await box.ok('pin source.yaml');
  await box.ok('check');
  box.write({ 'source.yaml': at('v1.1.0', 'v1.0.0') });
  expect(rulesOf(await box.json('check', 1))).toEqual(['tag-mismatch']);
  expect(rulesOf(await box.offline(() => box.json('check --offline', 1)))).toEqual(['tag-mismatch']);
  await box.ok('pin --version 1.2.0 source.yaml');
  expect(box.read('source.yaml')).toBe(at('v1.2.0', 'v1.2.0'));
  await box.ok('check');
});

test('a second tag of the commit beside it is no mismatch', async () => {
  const { box, source, commit, repository } = await withTags('v1.0.0');
  git(repository, 'update-ref', 'refs/tags/v1.0.1', commit('v1.0.0'));
  box.write({ 'source.yaml': source(`tag: v1.0.0, commit: "${commit('v1.0.0')}"`) });
  await box.ok('pin source.yaml');
  await box.ok('check');
  await box.ok('check --offline');
});

test("an overlay's patch that changes only the tag is a mismatch", async () => {
  const { box, source, commit } = await withTags('v1.0.0', 'v1.1.0');
  box.write({ 'base/source.yaml': source(`tag: v1.0.0, commit: "${commit('v1.0.0')}"`) });
  await box.ok('pin base/source.yaml');
  box.write({ 'dev/patch.yaml': source('tag: v1.1.0').replace(/ {2}url.*\n/, '') });
  expect((await box.json('check', 1)).findings).toMatchObject([{ rule: 'tag-mismatch', file: 'dev/patch.yaml' }]);
});
