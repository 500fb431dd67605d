import fs from 'node:fs';
import { expect, test } from 'vitest';
import { COMPONENT, configMap, fleet, manifests, settingsPatch } from '../support/addons.js';
import { applicationWith, publishCharts } from '../support/charts.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

async function start(fields = '', more = {}) {
  const box = await sandbox('buoy');
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${fields}`, more));
}

renderTest('each side can be a file, a directory, a URL, a git base, a target or standard input', async () => {
  const box = await start('', { 'plain/a.yaml': manifests('buoy', 'v1.0.0') });
  for (const old of ['plain/a.yaml', 'plain', box.raw('buoy', 'v1.0.0'), box.base('buoy', 'v1.0.0'), 'base']) {
    const [report] = (await box.json(`diff ${old} -`, 0, { input: manifests('buoy', 'v2.0.0') })).targets;
    expect(ids(report.removed), old).toEqual(['Service/buoy-gauges']);
  }
});

test('an empty or unreadable new side is an error, never "everything removed"', async () => {
  const box = (await sandbox()).write({
    'a.yaml': configMap('a'),
    'empty.yaml': '',
    'utf16.yaml': Buffer.from(`\uFEFF${configMap('a')}`, 'utf16le'),
    'bad.yaml': 'a: [\n',
  });
  await box.refuses('diff a.yaml empty.yaml', /holds no objects/);
  await box.refuses('diff a.yaml utf16.yaml', /utf16.yaml: This file is not UTF-8/);
  await box.refuses('diff a.yaml bad.yaml', /bad.yaml:1: Not valid YAML/);
  box.write({ 'merged.yaml': 'kind: A\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> other\n' });
  await box.refuses('diff a.yaml merged.yaml', /merged.yaml:2: It holds a merge conflict/);
  await box.refuses('diff a.yaml gone.yaml', /gone.yaml does not exist/);
});

renderTest('--base reports the targets that a change reaches, and leaves the checkout alone', async () => {
  const box = await start('secretGenerator: [{name: login, envs: [login.env]}]\ncomponents: [../tuning]\n', {
    '.gitignore': '*.env\n',
    'base/login.env': 'a=b\n',
    'tuning/kustomization.yaml': `${COMPONENT}patches: [{path: patch.yaml}]\n`,
    'tuning/patch.yaml': settingsPatch('buoy', { a: 'b' }),
    'other/kustomization.yaml': 'resources: [does-not-build.yaml]\n',
  });
  box.commit();
  box.write({
    'tuning/patch.yaml': settingsPatch('buoy', { a: 'c' }),
    'qa/eu/kustomization.yaml': 'resources: [own.yaml]\n',
    'qa/eu/own.yaml': configMap('own'),
  });
  box.remove('prod');
  const before = [box.files(), fs.readFileSync(`${box.root}/.git/index`)];
  const { targets } = await box.json('diff --base HEAD');
  expect(
    targets.map(({ path, removed, added, changed }) => [path, removed.length, added.length, changed.length]),
  ).toEqual([
    ['base', 0, 0, 1],
    ['dev/eu', 0, 0, 1],
    ['qa/eu', 0, 1, 0],
    ['prod/eu', 4, 0, 0],
  ]);
  expect([box.files(), fs.readFileSync(`${box.root}/.git/index`)]).toEqual(before);
  await box.exits(1, 'diff --base HEAD --fail-on warning');
  await box.exits(0, 'diff --base HEAD --fail-on warning dev');
  await box.refuses('diff --base --output=x', /cannot be a git ref/);
});

renderTest('--base sees no change in a split, and does see a new hash under an old version', async () => {
  const box = await start('namespace: sea\n');
  box.commit();
  await box.ok('pin --version 1.0.0 dev/eu');
  expect((await box.json('diff --base HEAD')).targets).toEqual([]);
  box.commit();
  box.publish('buoy', { 'v1.0.0': { 'install.yaml': manifests('buoy', 'v1.0.0-rebuilt') } });
  await box.ok('sync --accept upstream-changed');
  const [report] = (await box.json('diff --base HEAD dev')).targets;
  expect([rulesOf(report), report.changed.length]).toEqual([['upstream-changed'], 0]);
});

test('--fail-on stops a pin before it writes', async () => {
  const box = await start();
  const before = box.files();
  await box.exits(1, 'pin --version 2.0.0 --fail-on warning base');
  expect(box.files()).toEqual(before);
  await box.ok('pin --version 2.0.0 --fail-on error base');
});

test('the prune file accumulates, drops what came back, and only comments on what holds data', async () => {
  const objects = (...names) =>
    names
      .map((name) => configMap(name).replace('ConfigMap', name === 'space' ? 'Namespace' : 'ConfigMap'))
      .join('---\n');
  const box = (await sandbox()).write({
    '1.yaml': objects('a', 'b', 'c', 'space'),
    '2.yaml': objects('b', 'c'),
    '3.yaml': objects('c'),
    '4.yaml': objects('a', 'c'),
    'mine.yaml': configMap('mine'),
  });
  const step = async (from) => {
    await box.ok(`diff ${from}.yaml ${from + 1}.yaml --namespace sea --prune-file out/prune.yaml`);
    return box
      .read('out/prune.yaml')
      .match(/^ {2}name: .*|^#\| {3}name: .*/gm)
      .map((line) => line.replace(/ +name: /, ''));
  };
  expect(await step(1)).toEqual(['a', '#|space']);
  expect(await step(2)).toEqual(['a', '#|space', 'b']);
  expect(await step(3)).toEqual(['#|space', 'b']);
  expect(box.read('out/prune.yaml')).toContain('\n  namespace: sea\n');
  await box.refuses('diff 1.yaml 2.yaml --prune-file mine.yaml', /not a prune file/);
});

renderTest('the prune file does not delete what another of its targets still has', async () => {
  const box = await start();
  await box.ok('pin --version 2.0.0 --prune-file prune.yaml dev/eu');
  expect(box.read('prune.yaml')).toMatch(/^kind: Service/m);
  await box.ok('pin --version 1.1.0 --prune-file prune.yaml prod/eu');
  expect(box.read('prune.yaml')).toContain('# Not deleted: prod/eu still has it');
  await box.ok('pin --version 2.0.0 --prune-file prune.yaml prod/eu');
  expect(box.read('prune.yaml')).toMatch(/^kind: Service/m);
});

renderTest('overrides that stop matching are found in every field, through a split and a prefix', async () => {
  const label = '\'[{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]\'';
  const box = await start(
    `namePrefix: x-
patches:
- {target: {kind: Service}, patch: ${label}}
- {target: {kind: Deployment}, patch: ${label}}
- {target: {kind: Ingress}, patch: ${label}}
- path: container.yaml
images:
- {name: registry.example/buoy, newTag: v9.9.9}
replacements:
- path: replace.yaml
`,
    {
      'base/container.yaml':
        'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: buoy}\nspec: {template: {spec: {containers: [{name: app, args: [a]}, {name: own, image: "own:1"}]}}}\n',
      'base/replace.yaml':
        'source: {kind: Deployment}\ntargets:\n- {select: {kind: ConfigMap}, fieldPaths: [data.built]}\n- {select: {kind: Service}, fieldPaths: [metadata.labels.a]}\n',
      'dev/eu/kustomization.yaml': `resources: [../../base]\npatches:\n- target: {name: buoy-gauges}\n  patch: '{"$patch": "delete", "kind": "Service", "metadata": {"name": "x"}}'\npatchesJson6902:\n- {target: {version: v1, kind: Service, name: buoy-gauges}, patch: ${label}}\n`,
    },
  );
  box.publish('buoy', {
    'v3.0.0': {
      'install.yaml': manifests('buoy', 'v3.0.0')
        .replace('registry.example', 'moved.example')
        .replace('- name: app', '- name: main'),
    },
  });
  const [{ findings }] = (await box.json('pin --version 3.0.0 dev/eu')).targets;
  const lineOf = ({ file, line }) => `${file}: ${box.read(file).split('\n')[line - 1].slice(0, 32)}`;
  expect(
    findings
      .filter(({ rule }) => rule === 'dead-override')
      .map(lineOf)
      .sort(),
  ).toEqual([
    'base/common/kustomization.yaml: - path: container.yaml',
    'base/common/kustomization.yaml: - {name: registry.example/buoy, ',
    'base/common/kustomization.yaml: - {target: {kind: Service}, patc',
    'base/common/replace.yaml: - {select: {kind: Service}, fiel',
    'dev/eu/kustomization.yaml: - target: {name: buoy-gauges}',
    'dev/eu/kustomization.yaml: - {target: {version: v1, kind: S',
  ]);
});

test('the prune file spares an object that may only seem to have changed its namespace', async () => {
  const objects = (namespace) =>
    ['sea.example/v1\nkind: ClusterTide', 'v1\nkind: ConfigMap']
      .map((type) => `apiVersion: ${type}\nmetadata: {name: a, namespace: "${namespace}"}\n`)
      .join('---\n');
  const box = (await sandbox()).write({ 'a.yaml': objects('a'), 'b.yaml': objects('b'), 'none.yaml': objects('') });
  for (const [old, deleted] of [
    ['a', ['kind: ConfigMap']],
    ['none', null],
  ]) {
    await box.ok(`diff ${old}.yaml b.yaml --prune-file prune-${old}.yaml`);
    expect(box.read(`prune-${old}.yaml`).match(/^kind: .*/gm)).toEqual(deleted);
  }
});

testWith('kustomize', 'helm')('an Application stands for what it deploys, however it is given', async () => {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: ['1.0.0', '2.0.0'] });
  for (const major of [1, 2]) {
    box.write({
      [`${major}/app.yaml`]: applicationWith(
        `  source: {repoURL: "${repo}", chart: buoy, targetRevision: ${major}.0.0}\n`,
      ),
      [`${major}/kustomization.yaml`]: 'resources: [app.yaml]\n',
    });
  }
  for (const line of ['1/app.yaml 2/app.yaml', '- 2/app.yaml', '1 2']) {
    const [report] = (await box.json(`diff ${line}`, 0, { input: box.read('1/app.yaml') })).targets;
    expect(ids(report.removed), line).toEqual(['Service/buoy-gauges']);
  }
});

renderTest('--base takes a file for the targets that read it, refuses other paths, and hints at a move', async () => {
  const box = await start('- own.yaml\n', { 'base/own.yaml': configMap('own'), 'plain/a.yaml': configMap('a') });
  box.commit();
  box.write({ 'base/own.yaml': configMap('other') });
  expect((await box.json('diff --base HEAD base/own.yaml')).targets).toHaveLength(3);
  for (const path of ['typo', 'plain']) await box.refuses(`diff --base HEAD ${path}`, /no target reads it/);
  box.git('mv', 'prod', 'live');
  const { targets } = await box.json('diff --base HEAD prod live');
  expect(targets.map((one) => [one.path, ids(one.removed), rulesOf(one)])).toEqual([
    ['live/eu', [], []],
    ['prod/eu', expect.arrayContaining(['ConfigMap/own']), ['moved-path', 'removed']],
  ]);
});

renderTest('a target that does not build is still compared, and its errors show no Secret', async () => {
  const space = 'apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n';
  const box = await start('- own.yaml\nsecretGenerator: [{name: s, envs: [absent.env]}]\n', { 'base/own.yaml': space });
  box.commit();
  box.write({ 'base/own.yaml': configMap('own') });
  expect(rulesOf((await box.json('diff --base HEAD dev')).targets[0])).toContain('data-loss');

  const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n';
  for (const rest of [
    ' stringData:\n  word: made-up\n',
    'stringData: {word: *made-up}\n',
    'data: {word: !made-up }\n',
  ]) {
    box.write({
      'base/kustomization.yaml': 'resources: [own.yaml]\npatches: [{path: p.yaml}]\n',
      'base/p.yaml': secret + rest,
    });
    for (const line of ['diff --base HEAD', 'diff base/own.yaml base/p.yaml']) {
      const { stdout, stderr } = await box.run(line);
      expect(stdout + stderr).toMatch(/error|unproven/);
      expect(stdout + stderr).not.toMatch('made-up');
    }
  }
});

renderTest('a patch of all annotations, a deleted container and a replacement into one are found dead', async () => {
  const box = await start(`patches:
- {target: {kind: Service}, patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"a/b": "c"}}]'}
- patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: buoy}, spec: {template: {spec: {containers: [{name: app, $patch: delete}]}}}}'
replacements:
- source: {kind: Deployment}
  targets: [{select: {kind: Deployment}, fieldPaths: ["spec.template.spec.containers.[name=app].workingDir"], options: {create: true}}]
`);
  box.publish('buoy', {
    'v3.0.0': { 'install.yaml': manifests('buoy', 'v3.0.0').replace('- name: app', '- name: main') },
  });
  const [{ findings }] = (await box.json('pin --version 3.0.0 base')).targets;
  expect(findings.flatMap(({ rule, line }) => (rule === 'dead-override' ? [line] : [])).sort()).toEqual([4, 5, 8]);
});

renderTest('the data-loss guard holds while another addon is gone from upstream', async () => {
  const box = await start();
  const space = 'apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n';
  box.publish('buoy', { 'v1.0.0': { 'install.yaml': space } });
  box.edit('base/kustomization.yaml', /$/, `- ${box.raw('gone', 'v1.0.0')}\n`);
  await box.refuses('pin --addon buoy --version 2.0.0 base', /--accept data-loss/);
});
