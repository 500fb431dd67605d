import fs from 'node:fs';
import { expect, test } from 'vitest';
import { git } from '../../fixtures/forge.mjs';
import { COMPONENT, configMap, fleet, release, settingsPatch } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const PIN = 'pin --version 2.0.0 dev/eu';
const PATCHED = 'patches:\n- path: patch.yaml\n';
const patchFile = { 'base/patch.yaml': settingsPatch('buoy', { tuned: 'yes' }) };

async function withBase(fields, more = {}) {
  const box = await sandbox('buoy', 'sonar');
  const url = box.raw('buoy', 'v1.0.0');
  const files = fleet(typeof fields === 'function' ? fields(url, box) : `resources:\n- ${url}\n${fields}`, more);
  return { box: box.write(files), files, toV2: [url, box.raw('buoy', 'v2.0.0')] };
}

async function expectOnlyDevMoves({ box, files, toV2 }, ...flags) {
  await box.ok(PIN);
  await box.expectRender('dev/eu', files, toV2, ...flags);
  await box.expectRender('prod/eu', files, undefined, ...flags);
}

renderTest('the split keeps comments, line ends and indentation', async () => {
  const text = (url) =>
    `\uFEFF# Licence header\r\n\r\n# Where it runs\r\nnamespace: sea\r\nresources:\r\n  # the addon\r\n  - ${url} # audited\r\n  # ours\r\n  - own.yaml\r\npatches: # none yet\r\n# the end\r\n`;
  const start = await withBase(text, { 'base/own.yaml': configMap('own') });
  await expectOnlyDevMoves(start);
  const [outer, common] = ['base', 'base/common'].map((dir) => start.box.read(`${dir}/kustomization.yaml`));
  for (const kept of ['\uFEFF# addonpin', '# Licence header\r\n', '  # the addon\r\n  - http', '# audited']) {
    expect(outer).toContain(kept);
  }
  for (const kept of ['# Where it runs\r\nnamespace: sea', '  # ours\r\n  - own.yaml']) expect(common).toContain(kept);
  for (const kept of ['# none yet', '# the end']) expect(outer + common).toContain(kept);
  expect(outer + common).not.toMatch(/[^\r]\n/);
});

renderTest('vars, configurations and anchors survive', async () => {
  await expectOnlyDevMoves(
    await withBase(
      `commonLabels: &labels {team: sea}\ncommonAnnotations: *labels\nnamePrefix: x-\nconfigurations: [vars.yaml]\nvars:\n- {name: APP, objref: {apiVersion: apps/v1, kind: Deployment, name: buoy}}\n${PATCHED}`,
      {
        'base/vars.yaml': 'varReference: [{kind: ConfigMap, path: data}]\n',
        'base/patch.yaml': settingsPatch('buoy', { app: '$(APP)' }),
      },
    ),
  );
});

renderTest('origin annotations do not fail the proof', async () => {
  const { box } = await withBase(`buildMetadata: [originAnnotations]\n${PATCHED}`, patchFile);
  expect((await box.json(PIN)).unchanged).toEqual(['prod/eu']);
  expect(box.read('base/kustomization.yaml')).toContain('buildMetadata');
});

renderTest('a file outside the root stays, for those who build without the load restrictor', async () => {
  const start = await withBase('patches:\n- path: ../shared/patch.yaml\n', {
    'shared/patch.yaml': patchFile['base/patch.yaml'],
  });
  await expectOnlyDevMoves(start, '--load-restrictor=LoadRestrictionsNone');
  expect(start.box.names('shared')).toEqual(['shared/patch.yaml']);
});

renderTest('a directory inside the target that another includes is split, not edited', async () => {
  const box = await sandbox('buoy');
  const files = {
    'dev/kustomization.yaml': 'resources: [addon]\n',
    'dev/addon/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    'qa/kustomization.yaml': 'resources: [../dev/addon]\n',
  };
  await box.write(files).ok('pin --version 2.0.0 dev');
  await box.expectRender('dev', files, ['v1.0.0', 'v2.0.0']);
  await box.expectRender('qa', files);
});

test('a directory that only the target uses is edited in place', async () => {
  const box = await sandbox('buoy');
  box.write({
    'dev/kustomization.yaml': 'resources: [addon]\n',
    'dev/addon/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
  });
  expect((await box.json('pin --version 2.0.0 dev')).files.map(({ path }) => path)).toEqual([
    'addonpin.lock',
    'dev/addon/kustomization.yaml',
  ]);
});

renderTest('a base that is reached twice, and one in a component, are both pinned', async () => {
  const box = await sandbox('buoy');
  const files = {
    'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    'tenants/a/kustomization.yaml': 'namespace: a\nresources: [../../base]\n',
    'tenants/b/kustomization.yaml': `${COMPONENT}resources: [../../base]\ncommonAnnotations: {seen: b}\n`,
    'site/kustomization.yaml': 'resources: [../tenants/a]\ncomponents: [../tenants/b]\n',
  };
  await box.write(files).ok('pin --version 2.0.0 site');
  await box.expectRender('site', files, ['v1.0.0', 'v2.0.0']);
  await box.expectRender('tenants/a', files);
});

renderTest('a file that another kustomization uses stays, and its copy is kept in step', async () => {
  const start = await withBase((url) => `resources:\n- ${url}\n- lite/own.yaml\n`, {
    'base/lite/own.yaml': configMap('own'),
    'base/lite/kustomization.yaml': 'resources: [own.yaml]\n',
  });
  const { box } = start;
  await expectOnlyDevMoves(start);
  await box.expectRender('base/lite', start.files);
  await box.ok('sync');
  box.write({ 'base/lite/own.yaml': configMap('renamed') });
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['split-diverged']);
  await box.ok('sync');
  expect(await box.build('dev/eu')).toContain('name: renamed');
  box.write({ 'base/common/lite/own.yaml': configMap('by-hand') });
  await box.refuses('sync', /base\/common\/lite\/own.yaml is a copy/);
});

renderTest('a moved file keeps its mode, and files that name it are listed', async () => {
  const { box } = await withBase(PATCHED, { ...patchFile, CODEOWNERS: '/base/patch.yaml @platform\n' });
  fs.chmodSync(`${box.root}/base/patch.yaml`, 0o600);
  const { files, findings } = await box.json(PIN);
  expect(files).toContainEqual({ action: 'move', from: 'base/patch.yaml', path: 'base/common/patch.yaml' });
  expect(findings).toMatchObject([{ rule: 'rollout' }, { rule: 'moved-path', file: 'CODEOWNERS' }]);
  expect(fs.statSync(`${box.root}/base/common/patch.yaml`).mode & 0o777).toBe(0o600);
});

test.for([
  ['an ignore rule', { 'base/.gitignore': '/patch.yaml\n' }, /no longer ignore/],
  ['a git-crypt attribute', { '.gitattributes': 'base/*.yaml filter=git-crypt\n' }, /filter=git-crypt/],
  ['a SOPS rule', { '.sops.yaml': 'creation_rules:\n- {path_regex: base/patch\\.yaml$, age: made-up}\n' }, /SOPS/],
  ['an ignored new directory', { '.gitignore': 'common/\n' }, /git would ignore/],
])('a move that changes what %s says is refused', async ([, rules, message]) => {
  const { box } = await withBase(PATCHED, { ...patchFile, ...rules });
  await box.refuses(`${PIN} --accept unproven`, message);
});

renderTest('rules that cover both paths allow the move', async () => {
  const rules = {
    '.gitignore': 'patch.yaml\n',
    '.gitattributes': '*.yaml filter=crypt\n',
    '.sops.yaml': 'creation_rules:\n- {path_regex: \\.yaml$, age: made-up}\n',
  };
  await expectOnlyDevMoves(await withBase(PATCHED, { ...patchFile, ...rules }));
});

test('moving files with no render to compare waits for --accept unproven', async () => {
  const ksops =
    'apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata:\n  name: secrets\n  annotations:\n    config.kubernetes.io/function: "exec: {path: ksops}"\nfiles: [./login.enc.yaml]\n';
  const { box } = await withBase('generators: [ksops.yaml]\n', {
    'base/ksops.yaml': ksops,
    'base/login.enc.yaml': 'sops: {}\n',
  });
  await box.refuses(PIN, /base\/login.enc.yaml[^]*--accept unproven/);
  await box.ok(`${PIN} --accept unproven`);
  expect(box.names('base/common')).toEqual([
    'base/common/ksops.yaml',
    'base/common/kustomization.yaml',
    'base/common/login.enc.yaml',
  ]);
});

test('a file that only CI provides stops the split', async () => {
  const { box } = await withBase('secretGenerator: [{name: login, envs: [from-ci.env]}]\n');
  await box.refuses(PIN, /base\/from-ci.env is not here/);
});

for (const [kind, document] of [
  [
    'Application',
    'apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: sea}\nspec:\n  source: {repoURL: x, path: base, kustomize: {namePrefix: new-}}\n',
  ],
  [
    'Kustomization',
    'apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: sea}\nspec: {path: ./base, namePrefix: new-}\n',
  ],
]) {
  renderTest(`the proof applies the overrides of the ${kind} that deploys the base`, async () => {
    const { box } = await withBase('namePrefix: old-\n', { 'apps/sea.yaml': document });
    await box.refuses(
      PIN,
      new RegExp(`proof failed. ${kind} sea \\(apps/sea.yaml\\) would lose ConfigMap new-buoy-settings`),
    );
    box.edit('apps/sea.yaml', 'namePrefix', 'nameSuffix');
    await box.ok(PIN);
  });
}

renderTest('what is added to the outer file is carried across in its order', async () => {
  const { box } = await withBase(`namePrefix: a-\n${PATCHED}`, patchFile);
  await box.ok(PIN);
  await box.ok('sync');
  box.write({ 'base/late.yaml': settingsPatch('buoy', { tuned: 'later' }), 'base/own.yaml': configMap('own') });
  box.edit(
    'base/kustomization.yaml',
    'components:',
    `- own.yaml\n- ${box.raw('sonar', 'v1.0.0')}\nnamePrefix: b-\npatches:\n- path: late.yaml\ncomponents:`,
  );
  const files = box.files();
  await box.refuses('pin --addon buoy --version 1.1.0 prod/eu', /split-diverged[^]*addonpin sync/);
  expect((await box.json('check --offline', 1)).findings).toContainEqual(
    expect.objectContaining({ rule: 'split-diverged', targets: ['dev/eu'] }),
  );
  await box.ok('sync');
  await box.ok('check --offline');
  await box.expectRender('prod/eu', files);
  const following = {
    ...files,
    'dev/eu/kustomization.yaml': files['prod/eu/kustomization.yaml'].replace('prod', 'dev'),
  };
  await box.expectRender('dev/eu', following, [box.raw('buoy', 'v1.0.0'), box.raw('buoy', 'v2.0.0')]);
});

renderTest('an addon that is added to the common part can be pinned too', async () => {
  const { box } = await withBase('namespace: sea\n');
  await box.ok(PIN);
  box.edit('base/common/kustomization.yaml', 'namespace:', `resources:\n- ${box.raw('sonar', 'v1.0.0')}\nnamespace:`);
  const files = box.files();
  await box.ok('pin --addon sonar --version 2.0.0 prod/eu');
  await box.expectRender('prod/eu', files, [box.raw('sonar', 'v1.0.0'), box.raw('sonar', 'v2.0.0')]);
  await box.expectRender('dev/eu', files);
  await box.ok('sync');
  await box.ok('check --offline');
});

test("an edit in an overlay's copy is dropped only with --accept, though a new version there is fine", async () => {
  const { box } = await withBase('namespace: sea\n');
  await box.ok(PIN);
  box.edit('dev/eu/base/kustomization.yaml', 'v2.0.0', 'v1.1.0');
  await box.ok('sync');
  await box.ok('check --offline');
  box.edit('dev/eu/base/kustomization.yaml', 'components:', 'nameSuffix: -mine\ncomponents:');
  expect((await box.json('check --offline', 1)).findings).toMatchObject([
    { rule: 'split-diverged', file: 'dev/eu/base/kustomization.yaml' },
  ]);
  await box.refuses('sync', /--accept split-diverged/);
  await box.refuses('unpin dev/eu', /split-diverged/);
  await box.ok('sync --accept split-diverged');
  expect(box.read('dev/eu/base/kustomization.yaml')).toContain('v1.1.0');
  await box.ok('check --offline');
});

test('unpin refuses a downgrade without --accept, and then leaves the overlay as it first was', async () => {
  const { box, files } = await withBase('namespace: sea\n');
  await box.ok(PIN);
  await box.refuses('unpin dev/eu', /goes back from v2.0.0 to v1.0.0[^]*--accept downgrade/);
  await box.ok('unpin --accept downgrade dev/eu');
  expect(box.names('dev')).toEqual(['dev/eu/kustomization.yaml']);
  expect(box.read('dev/eu/kustomization.yaml')).toBe(files['dev/eu/kustomization.yaml']);
  await box.refuses('unpin base', /no base to inherit/);
});

test('a repeated key makes the split ambiguous, and is named', async () => {
  const { box } = await withBase('namespace: a\nnamespace: b\n');
  await box.refuses(PIN, /base\/kustomization.yaml: This file has the key namespace twice/);
});

test('a cycle is shown as a chain', async () => {
  const { box } = await withBase('- ../dev/eu\n');
  await box.refuses(PIN, /cycle: dev\/eu -> base -> dev\/eu/);
});

test("the guards hold for a base of the user's under vendor/, and for secrets written in the kustomization", async () => {
  const box = await sandbox('buoy');
  const base = `resources:\n- ${box.raw('buoy', 'v1.0.0')}\nsecretGenerator: [{name: a, envs: [a.env], literals: [word=made-up]}]\n`;
  box.write({
    'vendor/buoy/kustomization.yaml': base,
    'vendor/buoy/a.env': 'a=b\n',
    'dev/eu/kustomization.yaml': 'resources: [../../vendor/buoy]\n',
  });
  await box.write({ '.gitignore': '/vendor/buoy/a.env\n' }).refuses(PIN, /a.env, where git would no longer ignore it/);
  await box
    .write({ '.gitignore': '', '.gitattributes': 'vendor/buoy/kustomization.yaml filter=crypt\n' })
    .refuses(PIN, /part of .* filter=crypt/);
  box.remove('.gitattributes');
  expect(await box.ok(`${PIN} --dry-run --accept unproven`)).toMatch(/^\+secretGenerator.*\(hidden\)/m);
});

renderTest('a file stays where an Application deploys it, or a link points at it', async () => {
  const application =
    'apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec: {source: {path: base/plain}}\n';
  const { box } = await withBase(`- plain/own.yaml\n${PATCHED}`, {
    ...patchFile,
    'base/plain/own.yaml': configMap('own'),
    'app.yaml': application,
    'docs/patch.yaml': { linkTo: '../base/patch.yaml' },
  });
  const { files } = await box.json(PIN);
  expect(files.filter(({ from }) => from).map(({ action }) => action)).toEqual(['copy', 'copy']);
});

renderTest('a user elsewhere in the checkout makes a directory shared', async () => {
  const box = await sandbox('buoy');
  const files = {
    'team/.addonpinrc': '',
    'team/app/kustomization.yaml': 'resources: [inner]\n',
    'team/app/inner/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    'prod/kustomization.yaml': 'resources: [../team/app/inner]\n',
  };
  await box.write(files).ok('pin --version 2.0.0 app', { cwd: 'team' });
  await box.expectRender('prod', files);
});

renderTest('a pin that breaks the overrides of a dependent is refused', async () => {
  const patch = '{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "buoy-gauges", "labels": {"a": "b"}}}';
  const flux = `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: prod}\nspec:\n  path: prod/eu\n  patches:\n  - patch: '${patch}'\n`;
  const { box } = await withBase('', { 'flux.yaml': flux });
  for (const target of ['base', 'prod/eu']) {
    await box.refuses(`pin --version 2.0.0 ${target}`, /Kustomization prod no longer builds[^]*--accept build-broken/);
  }
});

test('when the base switches to another upstream file, a pinned overlay switches too, at its own version', async () => {
  const { box } = await withBase('');
  await box.ok(PIN);
  box.edit('base/kustomization.yaml', 'install.yaml', 'deploy/app.yaml');
  expect(rulesOf(await box.json('check --offline dev', 1))).toEqual(['split-diverged']);
  await box.ok('sync');
  expect(box.read('dev/eu/base/kustomization.yaml')).toContain(box.raw('buoy', 'v2.0.0', 'deploy/app.yaml'));
  box.edit('dev/eu/base/kustomization.yaml', 'deploy/app.yaml', 'install.yaml');
  await box.refuses('sync', /--accept split-diverged/);
});

test('a downgrade is refused from a branch or a commit too', async () => {
  const { box } = await withBase('');
  const upstream = box.publish('buoy', { 'v0.9.0': release('buoy', 'v1.0.0') });
  for (const ref of ['main', git(upstream, 'rev-parse', 'v1.0.0')]) {
    box.edit('base/kustomization.yaml', /raw\/[^/]+/, `raw/${ref}`);
    await box.ok(PIN);
    await box.refuses('unpin dev/eu', /goes back from v2.0.0 to v[01]/);
  }
});

renderTest('a base that is written as JSON is split', async () => {
  await expectOnlyDevMoves(await withBase((url) => JSON.stringify({ namespace: 'sea', resources: [url] }, null, 2)));
});

renderTest('a comment stays with its field after an entry that is commented out', async () => {
  const { box } = await withBase(
    (url) => `resources:\n  - ${url}\n  # - off.yaml\n\n# About patches\n${PATCHED}`,
    patchFile,
  );
  await box.ok(PIN);
  expect(box.read('base/common/kustomization.yaml')).toContain('# About patches\npatches:');
  expect(box.read('base/kustomization.yaml')).toContain('# - off.yaml');
});

renderTest('renaming the base is no edit of its copies', async () => {
  const { box } = await withBase('namespace: sea\n');
  await box.ok(PIN);
  fs.renameSync(`${box.root}/base`, `${box.root}/platform`);
  for (const dir of ['prod/eu', 'dev/eu/base']) box.edit(`${dir}/kustomization.yaml`, /\.\.\/base/g, '../platform');
  box.edit('platform/kustomization.yaml', 'components:', `- ${box.raw('sonar', 'v1.0.0')}\ncomponents:`);
  await box.ok('sync');
  await box.ok('unpin --accept downgrade dev/eu');
  expect(await box.build('dev/eu')).toMatch(/buoy:v1.0.0[^]*sonar:v1.0.0/);
});

renderTest('a move that git cannot carry is pointed out, and one into another repository needs consent', async () => {
  const { box } = await withBase('secretGenerator: [{name: s, envs: [s.env]}]\n', {
    '.gitignore': '*.env\n',
    'base/s.env': 'a=b\n',
  });
  expect((await box.json(`${PIN} --dry-run`)).findings).toMatchObject([{ rule: 'rollout' }, { rule: 'moved-path' }]);
  git(`${box.root}/base`, 'init', '--quiet');
  await box.refuses(PIN, /files in base, a repository of its own[^]*--accept submodule/);
});
