import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { DiskTree } from '../../src/tree/disk-tree.ts';
import { applicationSet } from '../support/multiplying.js';
import { sandbox } from '../support/sandbox.js';

test('the working tree lists no file that was deleted or replaced, although git still does', async () => {
  const names = [
    'kept.yaml',
    'deleted.yaml',
    'gone/a.yaml',
    'now-directory.yaml',
    'now-file/a.yaml',
    'now-link/a.yaml',
  ];
  const box = (await sandbox()).write(Object.fromEntries(names.map((name) => [name, 'a: 1\n'])));
  box.commit();
  for (const name of ['deleted.yaml', 'gone', 'now-directory.yaml', 'now-file', 'now-link']) box.remove(name);
  box.write({ 'now-directory.yaml/deep/a.yaml': 'a: 1\n', 'now-file': 'a\n' });
  fs.symlinkSync('now-directory.yaml/deep', path.join(box.root, 'now-link'));
  expect(new DiskTree(box.root).files()).toEqual([
    'kept.yaml',
    'now-directory.yaml/deep/a.yaml',
    'now-file',
    'now-link',
  ]);
});

test("a generator's file counts as deleted before that is staged, and a broken link is named", async () => {
  const repoURL = 'https://github.com/tidepool/fleet';
  const set = JSON.parse(
    applicationSet('s', { git: { repoURL, revision: 'HEAD', files: [{ path: 'sites/*.json' }] } }),
  );
  set.spec.template.spec.source.targetRevision = '{{.x}}';
  const box = (await sandbox()).write({
    'set.yaml': JSON.stringify(set),
    'sites/a.json': '{"x": "1.0.0", "y": "a"}',
    'sites/b.json': '{"x": "2.0.0", "y": "b"}',
  });
  box.commit();
  box.remove('sites/b.json');
  const stdout = await box.ok('list');
  expect(stdout).toContain('1.0.0');
  expect(stdout).not.toContain('2.0.0');
  fs.symlinkSync('nowhere.json', path.join(box.root, 'sites/b.json'));
  await box.refuses('list', /sites\/b\.json: There is no file/);
});

const DEPENDENCIES = 'dependencies:\n- { name: a, version: 1.0.0, repository: "https://charts.example" }\n';
const HELMFILE = 'releases:\n- { name: a, chart: "oci://charts.example/a", version: 1.0.0 }\n';
const UTF16 = {
  'Chart.yaml': [`apiVersion: v2\nname: own\nversion: 0.1.0\n${DEPENDENCIES}`],
  'requirements.yaml': [DEPENDENCIES, { 'Chart.yaml': 'apiVersion: v1\nname: own\nversion: 0.1.0\n' }],
  'helmfile.yaml': [HELMFILE],
  'inner.yaml': [HELMFILE, { 'helmfile.yaml': 'helmfiles: [inner.yaml]\n' }],
  'versions.yaml': [
    'a: 1\n',
    { 'helmfile.yaml': `environments: { default: { values: [versions.yaml] } }\n---\n${HELMFILE}` },
  ],
  'k3s.yaml': [
    'apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: { name: a }\nspec: { repo: "https://charts.example", chart: a, version: 1.0.0 }\n',
  ],
  'main.tf': ['resource "helm_release" "a" {\n  repository = "https://charts.example"\n  chart = "a"\n}\n'],
  'cluster.yaml': [
    'apiVersion: v1\nkind: Secret\nmetadata: { name: a, labels: { argocd.argoproj.io/secret-type: cluster } }\n',
    { 'set.yaml': applicationSet('s', { clusters: {} }, '{{.name}}') },
  ],
};

test.for(Object.entries(UTF16))(
  '%s in UTF-16 is refused with the cause, in either byte order',
  async ([name, [text, others]]) => {
    const bytes = Buffer.from(`\uFEFF${text}`, 'utf16le');
    for (const content of [bytes, Buffer.from(bytes).swap16()]) {
      const box = (await sandbox()).write({ ...others, [name]: content });
      await box.refuses('list', new RegExp(`${name}.*not UTF-8`));
    }
  },
);
