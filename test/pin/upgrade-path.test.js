import { expect, test } from 'vitest';
import { applicationWith, archiveOf, publishCharts } from '../support/charts.js';
import { STORED, tideCrd, version } from '../support/crds.js';
import { sandbox } from '../support/sandbox.js';

const settings = (name = 'buoy') => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\n`;
const install = (text, more) => ({ 'install.yaml': typeof text === 'string' ? text : JSON.stringify(text), ...more });
const versionsOf = ({ steps }) => steps.map((step) => step.version);

async function at(releases) {
  const box = await sandbox();
  box.publish('buoy', releases);
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` }).commit();
  return box;
}

test('a version that an earlier step stored must be migrated, though the last CRD no longer serves it', async () => {
  const box = await at({
    'v1.0.0': install(tideCrd(version('v1beta1', STORED))),
    'v1.0.1': install(tideCrd(version('v1beta1', STORED))),
    'v1.1.0': install(tideCrd(version('v1beta1'), version('v1', STORED))),
    'v1.2.0': install(tideCrd(version('v1beta1', { served: false }), version('v1', STORED))),
    'v1.3.0': install(tideCrd(version('v1', STORED))),
  });
  const before = box.files();
  const path = await box.json('upgrade-path app');
  expect([versionsOf(path), path.clearUpTo, path.complete]).toEqual([['v1.2.0', 'v1.3.0'], 'v1.0.1', true]);
  expect(path.steps[0].migrations).toEqual([]);
  expect(path.steps[1]).toMatchObject({
    verdict: 'review',
    command: 'addonpin pin --version v1.3.0 app',
    findings: [{ rule: 'crd-version-dropped', message: expect.stringMatching(/drops v1beta1/) }],
    migrations: [expect.stringContaining('{"storedVersions":["v1"]}')],
  });
  expect(box.files()).toEqual(before);
  expect(await box.ok('upgrade-path --to 1.1 app')).toMatch(/1 step\..*\$ addonpin pin --version v1\.1\.0 app/s);
  await box.refuses('upgrade-path --to 9 app', /has no release 9/);
});

test('the path follows a file that moves, and passes over a release that only lacks it', async () => {
  const moved = { 'deploy/install.yaml': settings(), 'demo/install.yaml': `${settings()}---\n${settings('demo')}` };
  const box = await at({
    'v1.0.0': install(settings()),
    'v1.0.1': { 'README.md': 'Withdrawn.\n' },
    'v1.0.2': install(settings()),
    'v1.1.0': moved,
    'v1.2.0': moved,
  });
  const path = await box.json('upgrade-path app');
  expect(versionsOf(path)).toEqual(['v1.0.2', 'v1.2.0']);
  for (const { command } of path.steps) await box.ok(command.replaceAll("'", '').split(' ').slice(1));
  expect(box.read('app/kustomization.yaml')).toContain(box.raw('buoy', 'v1.2.0', 'deploy/install.yaml'));
});

test.for([
  ['You must first upgrade to 1.1 before upgrading to 2.0.', ['v1.1.1', 'v2.0.0']],
  ['Before upgrading to 2.0, upgrade Kubernetes to 1.1 first.', ['v2.0.0']],
  ['There is no need to upgrade to 1.1 first.', ['v2.0.0']],
])('notes that say "%s" give the steps %j', async ([sentence, expected]) => {
  const plain = ['v1.0.0', 'v1.1.0', 'v1.1.1', 'v1.2.0'].map((tag) => [tag, install(settings())]);
  const last = install(settings(), { 'UPGRADING.md': `## 2.0.0\n\n${sentence}\n` });
  const box = await at({ ...Object.fromEntries(plain), 'v2.0.0': last });
  expect(versionsOf(await box.json('upgrade-path app'))).toEqual(expected);
});

test('a refusal points to upgrade-path only if there is a release in between', async () => {
  const crd = install(tideCrd(version('v1', STORED)));
  const box = await at({ 'v1.0.0': crd, 'v1.1.0': crd, 'v1.2.0': install(settings()) });
  await box.refuses('pin --version 1.2.0 app', /addonpin upgrade-path --addon buoy app/);
  await box.ok('pin --version 1.1.0 app');
  box.commit();
  expect((await box.exits(2, 'pin --version 1.2.0 app')).stderr).not.toContain('upgrade-path');
  const [step] = (await box.json('upgrade-path app')).steps;
  expect(step).toMatchObject({ verdict: 'blocked', refusal: expect.stringContaining('--accept data-loss') });
});

test('a value that --fix can move needs no stop, and one that it cannot move gets one', async () => {
  const box = await sandbox();
  const releases = {
    '1.0.0': ['depth', 'tide'],
    '1.1.0': ['sea.depth', 'tide'],
    '1.2.0': ['sea.depth', 'tide'],
    '1.3.0': ['sea.depth', 'other'],
    '1.4.0': ['sea.depth', 'other'],
  };
  const url = publishCharts(box, { buoy: Object.keys(releases) }, { change: ({ digest: _digest, ...entry }) => entry });
  for (const [release, [depth, field]] of Object.entries(releases)) {
    const archive = archiveOf(box, 'buoy', {
      'Chart.yaml': `apiVersion: v2\nname: buoy\nversion: ${release}\n`,
      'values.yaml': `${depth === 'depth' ? 'depth: 1' : 'sea: { depth: 1 }'}\n${field}: low\n`,
      'templates/a.yaml': `${settings()}data: { depth: "{{ .Values.${depth} }}", ${field}: "{{ .Values.${field} }}" }\n`,
    });
    box.route(`${url}/archives/buoy-${release}.tgz`, (_request, response) => response.end(archive));
  }
  const helm = '    helm:\n      valuesObject:\n        depth: 7\n        tide: high\n';
  const source = `  source:\n    repoURL: ${url}\n    chart: buoy\n    targetRevision: 1.0.0\n${helm}`;
  box.write({ 'buoy.yaml': applicationWith(source) }).commit();
  const { steps, clearUpTo } = await box.json('upgrade-path buoy.yaml');
  expect(steps.map(({ command, verdict }) => [command, verdict])).toEqual([
    ['addonpin pin --version 1.2.0 --fix buoy.yaml', 'clear'],
    ['addonpin pin --version 1.4.0 buoy.yaml', 'review'],
  ]);
  expect(steps[1].findings.filter(({ rule }) => rule === 'dead-value')).toMatchObject([{ settings: ['tide'] }]);
  expect(clearUpTo).toBeNull();
});

test('the path passes over a held release, unless --to names it in full', async () => {
  const box = await at(Object.fromEntries(['v1.0.0', 'v1.1.0', 'v1.1.1'].map((tag) => [tag, install(settings())])));
  box.write({ '.addonpinrc': 'holds: [{ addon: buoy, version: 1.1.1, reason: sinks }]\n' });
  expect(await box.ok('upgrade-path app')).toMatch(/to v1\.1\.0: 1 step[^]*1\.1\.1 is held: sinks/);
  expect(versionsOf(await box.json('upgrade-path --to 1.1 app'))).toEqual(['v1.1.0']);
  expect(versionsOf(await box.json('upgrade-path --to 1.1.1 app'))).toEqual(['v1.1.1']);
});

test('the path passes over a release that was reverted, whatever holds the whole addon', async () => {
  const box = await at(Object.fromEntries(['v1.0.0', 'v1.1.0', 'v1.1.1'].map((tag) => [tag, install(settings())])));
  await box.ok('pin --version 1.1.1 app');
  box.commit();
  box.git('revert', '--no-edit', 'HEAD');
  box.write({ '.addonpinrc': 'holds: [{ addon: buoy, reason: Audit }]\n' });
  expect(await box.ok('upgrade-path app')).toMatch(/to v1\.1\.0: 1 step[^]*app has gone back from it/);
});
