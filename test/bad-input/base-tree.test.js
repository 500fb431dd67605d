// The tree that `diff --base` compares with, where a path is not simply an edited file.
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { git, writeFiles } from '../../fixtures/forge.mjs';
import { DiskTree } from '../../src/tree/disk-tree.ts';
import { TreeAtRef } from '../../src/tree/tree-at-ref.ts';
import { configMap } from '../support/addons.js';
import { applicationWith } from '../support/charts.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const LOCAL = ['-c', 'protocol.file.allow=always'];

function commit(dir, files) {
  writeFiles(dir, files);
  git(dir, 'add', '--all');
  git(dir, 'commit', '--quiet', '--message=Change');
}

function addSubmodule(box, parent, path, files, prepare = () => {}) {
  const dir = box.directory();
  git(dir, 'init', '--quiet');
  prepare(dir);
  commit(dir, files);
  git(parent, ...LOCAL, 'submodule', 'add', '--quiet', dir, path);
  git(parent, ...LOCAL, 'submodule', 'update', '--quiet', '--init', '--recursive');
}

async function filesAt(box, ref = 'HEAD') {
  const tree = await TreeAtRef.open(box.root, new DiskTree(box.root), ref);
  const files = tree.walk('.', (name) => name === '.gitmodules');
  return Object.fromEntries(files.map((file) => [file, tree.text(file)]));
}

test('a submodule has the files of the recorded commit, whether it is edited, bumped or removed', async () => {
  const box = await sandbox();
  addSubmodule(box, box.root, 'lib', { a: 'old' }, (lib) => addSubmodule(box, lib, 'inner', { b: 'old' }));
  box.git('config', 'submodule.lib.ignore', 'all');
  const base = box.commit();
  const recorded = { 'lib/a': 'old', 'lib/inner/b': 'old' };
  box.write({ 'lib/a': 'new', 'lib/inner/b': 'new', 'lib/inner/more/c': 'new' });
  expect(await filesAt(box, base)).toEqual(recorded);
  for (const dir of ['lib/inner', 'lib']) commit(`${box.root}/${dir}`, {});
  expect(await filesAt(box, base)).toEqual(recorded);
  box.git('rm', '--quiet', '--force', 'lib');
  expect(await filesAt(box, base)).toEqual(recorded);
});

test('a path that changed its type, and a link that changed its target, are as they were', async () => {
  const box = await sandbox();
  const files = {
    file: 'old',
    'dir/a': 'old',
    'linked/a': 'old',
    'module/a': 'old',
    'other/a': 'old',
    'other/b': 'other',
  };
  box.write(files);
  fs.symlinkSync('other/a', `${box.root}/link`);
  box.commit();
  box.git('rm', '-r', '--quiet', 'file', 'dir', 'linked', 'module', 'link');
  box.write({ 'file/a': 'new', dir: 'new' });
  fs.symlinkSync('other', `${box.root}/linked`);
  fs.symlinkSync('other/b', `${box.root}/link`);
  addSubmodule(box, box.root, 'module', { a: 'new', b: 'new' });
  expect(await filesAt(box)).toEqual({ ...files, link: 'old' });
});

async function withLibrary() {
  const box = await sandbox();
  addSubmodule(box, box.root, 'lib', { 'db/kustomization.yaml': 'resources: [a.yaml]\n', 'db/a.yaml': configMap('a') });
  box.write({
    'user/kustomization.yaml': 'resources: [../lib/db]\n',
    'other/kustomization.yaml': 'resources: [b.yaml]\n',
    'other/b.yaml': configMap('b'),
  });
  box.commit();
  return box;
}

function recordUnknownCommit(box, path = 'lib') {
  box.git('update-index', '--cacheinfo', `160000,${'1'.repeat(40)},${path}`);
  box.git('commit', '--quiet', '--message=Bump');
}

const rulesByTarget = ({ targets }) => Object.fromEntries(targets.map((target) => [target.path, rulesOf(target)]));

renderTest('a submodule commit that is not available makes only its readers unproven', async () => {
  const box = await withLibrary();
  recordUnknownCommit(box);
  box.write({ 'other/b.yaml': configMap('c') });
  const rules = rulesByTarget(await box.json('diff --base HEAD --fail-on error', 1));
  expect(rules.user).toContain('unproven');
  expect(rules.other).not.toContain('unproven');
});

for (const isCheckedOut of [true, false]) {
  renderTest(`every reader of an unavailable submodule is unproven; checked out: ${isCheckedOut}`, async () => {
    const box = await withLibrary();
    addSubmodule(box, box.root, 'above/lib', { 'a.yaml': configMap('a') });
    addSubmodule(box, box.root, 'flux/lib', { 'a.yaml': configMap('a') });
    const app = (name, source) => ({
      [`apps/${name}.yaml`]: applicationWith(
        `  source: {repoURL: 'https://forge.example/harbour/fleet.git', ${source}}\n`,
        name,
      ),
    });
    box
      .write({
        ...app('inside', 'path: lib/db'),
        ...app('above', 'path: above, directory: {recurse: true}'),
        ...app('chart', 'path: chart, helm: {valueFiles: [../lib/db/a.yaml], ignoreMissingValueFiles: true}'),
        'chart/Chart.yaml': 'apiVersion: v2\nname: own\nversion: 1.0.0\n',
        'apps/flux.yaml': JSON.stringify({
          apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
          kind: 'Kustomization',
          metadata: { name: 'flux', namespace: 'flux-system' },
          spec: { path: './flux', prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' } },
        }),
      })
      .commit();
    for (const path of ['lib', 'above/lib', 'flux/lib']) recordUnknownCommit(box, path);
    const base = box.git('rev-parse', 'HEAD');
    box.commit();
    if (!isCheckedOut) box.git('submodule', 'deinit', '--quiet', '--force', '--all');
    const { targets } = await box.json(`diff --base ${base} --fail-on error`, 1);
    const unproven = targets.filter((target) => rulesOf(target).includes('unproven')).map(({ path }) => path);
    expect(unproven).toEqual(expect.arrayContaining(['above', 'chart', 'flux', expect.stringMatching(/^lib/), 'user']));
    expect(unproven).not.toContain('other');
    await box.ok('diff --base HEAD --fail-on error');
  });
}
