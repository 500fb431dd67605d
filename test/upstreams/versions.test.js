// Which release a command takes, against upstreams that tag in awkward ways.
import { expect, test } from 'vitest';
import { git } from '../../fixtures/forge.mjs';
import { configMap, release } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';

const FILE = 'app/kustomization.yaml';
const app = (...urls) => ({ [FILE]: `resources:\n${urls.map((url) => `- ${url}\n`).join('')}` });
const versions = async (box) => (await box.json('list')).references.map(({ version }) => version);
const LONG_AGO = { date: '2020-01-01T00:00:00Z' };

test('update measures each reference from its own version, and a pin that downgrades one says so', async () => {
  const box = await sandbox();
  const files = { 'a.yaml': configMap('a'), 'b.yaml': configMap('b') };
  box.publish('buoy', Object.fromEntries(['v1.0.0', 'v1.0.1', 'v1.1.0', 'v2.0.0'].map((tag) => [tag, files])));
  box.write(app(box.raw('buoy', 'v1.0.0', 'a.yaml'), box.raw('buoy', 'v2.0.0', 'b.yaml')));
  await box.ok('update --level patch');
  expect(await versions(box)).toEqual(['v1.0.1', 'v2.0.0']);
  expect(rulesOf((await box.json('pin --version 1.1.0 app')).targets[0])).toContain('downgrade');
});

test('a tag such as v1.1 floats if it points at a v1.1.x release, and the full tag is preferred', async () => {
  const box = await sandbox();
  const upstream = box.publish('buoy');
  git(upstream, 'tag', 'v1.1', 'v1.1.0');
  await box.write(app(box.base('buoy', 'v1.0.0'))).ok('update --level minor');
  expect(await versions(box)).toEqual(['v1.1.0']);
  await box.write(app(box.base('buoy', 'v1.1'))).ok('sync');
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['floating']);
});

test('a branch is frozen in the kind of tag that its content names', async () => {
  const box = await sandbox();
  const files = release('buoy', 'v1.2.0');
  box.publish('buoy', { 'controller-v1.2.0': files, 'helm-chart-4.0.0': files });
  await box.write(app(box.raw('buoy', 'main'))).ok('pin .');
  expect(await versions(box)).toEqual(['controller-v1.2.0']);
});

test("the age of a release is its own tag's, also behind one that lacks the file", async () => {
  const box = await sandbox();
  const [files, other] = [release('buoy', 'v1'), { 'other.yaml': configMap('a') }];
  const upstream = box.publish('buoy', { 'v1.0.0': files, 'v1.0.1-rc.1': files, 'v1.1.0': other }, LONG_AGO);
  git(upstream, 'tag', '--message=Today', 'v1.0.1', 'v1.0.1-rc.1');
  await box.write(app(box.base('buoy', 'v1.0.1-rc.1'))).ok('sync');
  await box.write({ ...app(box.base('buoy', 'v1.0.0')), '.addonpinrc': 'minimumReleaseAge: 7d\n' }).ok('update');
  expect(await versions(box)).toEqual(['v1.0.0']);
});

test('a commit in the cache counts only where upstream has it too', async () => {
  const box = await sandbox('buoy');
  const fork = box.publish('fork', { main: release('buoy', 'v9') });
  const commit = git(fork, 'rev-parse', 'HEAD');
  box.write({
    ...app(box.base('buoy', 'v1.0.0')),
    'other/kustomization.yaml': `resources:\n- ${box.base('fork', commit)}\n`,
  });
  await box.ok('sync');
  await box.refuses(`pin --version ${commit} app`, /has nothing at/);
});

test('the hash of an annotated tag is a ref, and refs/tags can be replaced by a branch', async () => {
  const box = await sandbox();
  const upstream = box.publish('buoy');
  git(upstream, 'tag', '--message=Annotated', 'v1.0.1', 'v1.0.0');
  await box.write(app(box.base('buoy', git(upstream, 'rev-parse', 'v1.0.1')))).ok('pin .');
  await box.write(app(box.base('buoy', 'refs/tags/v1.0.0'))).ok('pin --version main app');
  expect(box.read(FILE)).toMatch('?ref=main');
});

test.for([
  ['needs k8s 1.25, app v1.0.0', 'needs k8s 1.25, app v2.0.0'],
  ['see RFC 3.2', 'see RFC 3.2'],
  ['buoy 1.0', 'buoy 2.0.0'],
  ['1.0.0, needs Kubernetes v1.29', '2.0.0, needs Kubernetes v1.29'],
])('beside a commit, "%s" becomes "%s"', async ([before, after]) => {
  const box = await sandbox();
  const commit = git(box.publish('buoy'), 'rev-parse', 'v1.0.0');
  await box.write(app(`${box.base('buoy', commit)} # ${before}`)).ok('pin --version 2.0.0 app');
  expect(box.read(FILE).split('# ')[1]).toBe(`${after}\n`);
});

test('outdated does not call a tag current that it cannot order, or an addon that is not there', async () => {
  const box = await sandbox();
  box.publish('buoy', { v10: release('buoy', 'v10'), v11: release('buoy', 'v11') });
  expect(rulesOf(await box.write(app(box.base('buoy', 'v10'))).json('outdated'))).toEqual(['unmanaged']);
  await box.refuses('outdated --addon bouy', /Did you mean buoy/);
});
