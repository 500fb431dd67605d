import { expect, test } from 'vitest';
import { git } from '../../fixtures/forge.mjs';
import { configMap, fleet, release } from '../support/addons.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const app = (...urls) => ({ 'app/kustomization.yaml': `resources:\n${urls.map((url) => `- ${url}\n`).join('')}` });

test('a commit stays a commit, and the comment beside it stays true', async () => {
  const box = await sandbox();
  const upstream = box.publish('buoy');
  const at = (tag) => `${box.base('buoy', git(upstream, 'rev-parse', tag))} # buoy ${tag}, audited`;
  await box.write(app(at('v1.0.0'))).ok('pin app');
  const [report] = (await box.json('pin --version 2.0.0 app')).targets;
  expect(box.read('app/kustomization.yaml')).toBe(app(at('v2.0.0'))['app/kustomization.yaml']);
  expect(report.versions).toEqual([{ addon: 'buoy', from: 'v1.0.0', to: 'v2.0.0' }]);
});

renderTest('a repository is fetched once for each commit, however many paths and renders use it', async () => {
  const box = await sandbox('buoy');
  box.write(
    fleet(`resources:\n- ${box.base('buoy', 'v1.0.0')}\ncomponents:\n- ${box.base('buoy', 'v1.0.0', 'extras')}\n`),
  );
  await box.ok('pin --version 2.0.0 dev/eu');
  // One exchange lists the refs; each of the two fetches asks for its ref and then for the pack.
  expect(box.forge.requests.filter(({ path }) => path.includes('info/refs'))).toHaveLength(3);
  box.forge.requests.length = 0;
  await box.ok('pin --version 2.0.0 prod/eu');
  expect(box.forge.requests.filter(({ path }) => path.includes('info/refs'))).toHaveLength(1);
});

renderTest('vendoring takes what is included, nested remotes and licences, and nothing else', async () => {
  const box = await sandbox('buoy', 'sonar');
  const kit = `resources:\n- ../shared\n- ${box.base('buoy', 'v1.0.0')}\n- ${box.raw('sonar', 'main')}\n`;
  box.publish('kit', {
    'v0.1.0': {
      NOTICE: 'n',
      'deploy/kustomization.yaml': kit,
      'deploy/unused.yaml': 'x',
      'shared/kustomization.yaml': 'resources: [a.yaml]\n',
      'shared/a.yaml': { linkTo: 'real.yaml' },
      'shared/real.yaml': configMap('a'),
    },
  });
  const files = app(box.base('kit', 'v0.1.0'));
  await box.write(files).ok('pin app');
  const [{ includes }] = (await box.offline(() => box.json('list'))).references;
  expect(includes).toEqual([
    { chain: [box.base('buoy', 'v1.0.0')], floating: false },
    { chain: [box.raw('sonar', 'main')], floating: true },
  ]);
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['floating']);

  await box.ok('pin --vendor app');
  await box.offline(() => box.build('app'));
  await box.expectRender('app', files);
  await box.ok('check');
  const names = box.names('app/vendor').map((name) => name.split('/').at(-1));
  expect(names.filter((name) => name !== 'kustomization.yaml').sort()).toEqual([
    '.gitattributes',
    'LICENSE',
    'NOTICE',
    'app.yaml',
    'install.yaml',
    'real.yaml',
  ]);
});

test.for([
  ['a link out of the repository', { 'deploy/a.yaml': { linkTo: '../../../../../../etc/hostname' } }, 'a.yaml'],
  ['an absolute link', { 'deploy/a.yaml': { linkTo: '/etc/hostname' } }, 'a.yaml'],
  ['a path out of the repository', {}, '../../other'],
  ['a file outside its root', { 'a.yaml': configMap('a') }, '../a.yaml'],
])('an upstream with %s is not vendored', async ([, files, entry]) => {
  const box = await sandbox();
  box.publish('buoy', { 'v1.0.0': { 'deploy/kustomization.yaml': `resources: [${entry}]\n`, ...files } });
  await box.write(app(box.base('buoy', 'v1.0.0'))).refuses('pin --vendor app', /does not exist|outside its directory/);
});

test('remotes that include each other are shown as a chain', async () => {
  const box = await sandbox();
  for (const [name, other] of [
    ['ebb', 'flow'],
    ['flow', 'ebb'],
  ]) {
    box.publish(name, { 'v1.0.0': { 'deploy/kustomization.yaml': `resources:\n- ${box.base(other, 'v1.0.0')}\n` } });
  }
  await box.write(app(box.base('ebb', 'v1.0.0'))).refuses('pin app', /cycle: \S*ebb\S* -> \S*flow\S* -> \S*ebb/);
});

renderTest('pin . freezes everything where it is written, and changes no render', async () => {
  const box = await sandbox('buoy', 'sonar', 'lamp');
  const ahead = box.publish('sonar', { main: release('sonar', 'v2.0.0-next') });
  box.publish('buoy', { main: { ...release('buoy', 'v2.0.0'), 'README.md': 'changed' } });
  const files = fleet(
    `resources:\n- ${box.base('buoy', 'main')}\n- ${box.raw('sonar', 'main')}\n`,
    app(`${box.forge.url}/harbour/lamp/releases/latest/download/install.yaml`),
  );
  const { targets } = await box.write(files).json('pin .');
  expect(targets.flatMap(({ changed }) => changed)).toEqual([]);
  expect(box.read('base/kustomization.yaml')).toBe(
    `resources:\n- ${box.base('buoy', 'v2.0.0')}\n- ${box.raw('sonar', git(ahead, 'rev-parse', 'main'))}\n`,
  );
  expect(box.read('app/kustomization.yaml')).toContain('/releases/download/v2.0.0/');
  expect(box.names()).toEqual([...Object.keys(files), 'addonpin.lock'].sort());
  await box.ok('check');
});

test('the lock records where a name misleads: a tag that looks like a branch, and the reverse', async () => {
  const box = await sandbox();
  git(box.publish('buoy', { 'release-1.0.0': release('buoy', 'v1.0.0') }), 'branch', 'v1.0');
  box.write({
    ...app(box.base('buoy', 'release-1.0.0')),
    'b/kustomization.yaml': `resources:\n- ${box.base('buoy', 'v1.0')}\n`,
  });
  await box.ok('sync');
  expect((await box.json('list')).references.map(({ floating }) => floating)).toEqual([false, true]);
});

test('a file that has moved is found, and --url takes it', async () => {
  const box = await sandbox('buoy');
  box.publish('buoy', {
    'v3.0.0': { 'config/install-native.yaml': configMap('a'), 'config/other.yaml': configMap('b') },
  });
  const moved = box.raw('buoy', 'v3.0.0', 'config/install-native.yaml');
  box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  await box.refuses('pin --version 3.0.0 dev/eu', new RegExp(`--url:\\s+${moved}\\s*$`));
  const [report] = (await box.json('pin --version >=1 --dry-run dev/eu')).targets;
  expect([report.versions[0].to, rulesOf(report).includes('passed-over')]).toEqual(['v2.0.0', true]);
  await box.ok(`pin --url ${moved} dev/eu`);
  await box.ok('promote dev/eu prod/eu');
  expect(box.read('prod/eu/base/kustomization.yaml')).toContain(moved);
  await box.ok('sync');
  await box.ok('check');
});

test('check tells faults apart, and one does not hide the others', async () => {
  const box = await sandbox('buoy');
  const urls = {
    version: box.raw('buoy', 'v9.0.0'),
    path: box.base('buoy', 'v1.0.0', 'gone'),
    denied: box.raw('a', 'v1.0.0'),
    down: box.raw('b', 'v1.0.0'),
    garbage: box.raw('buoy', 'v1.0.0', 'README.md'),
  };
  box.route(urls.denied, (_request, response) => response.writeHead(401).end());
  box.route(urls.down, (_request, response) => response.writeHead(503, { 'retry-after': '0' }).end());
  box.write(
    Object.fromEntries(
      Object.entries(urls).map(([dir, url]) => [`${dir}/kustomization.yaml`, `resources:\n- ${url}\n`]),
    ),
  );
  const found = (await box.json('check', 2)).findings
    .filter(({ rule }) => rule !== 'unlocked')
    .map(({ rule, targets }) => [targets[0], rule]);
  expect(Object.fromEntries(found)).toEqual({
    version: 'missing-version',
    path: 'missing-path',
    denied: 'unauthorised',
    down: 'unreachable',
    garbage: 'unreadable',
  });
  const { addons, findings } = await box.json('outdated', 2);
  expect(addons.map(({ path }) => path)).toContain('garbage');
  expect(findings.filter(({ severity }) => severity === 'error').map(({ file }) => file)).toEqual([
    'denied/kustomization.yaml',
    'down/kustomization.yaml',
  ]);
});

test('a file that names its version is frozen at that release, not at the newest of its branch', async () => {
  const box = await sandbox();
  const first = { 'all/buoy-1.2.0.yaml': configMap('old') };
  git(
    box.publish('buoy', { 'v1.2.0': first, 'v1.2.5': { ...first, 'all/buoy-1.2.5.yaml': configMap('new') } }),
    'branch',
    'release-1.2',
  );
  await box.write(app(box.raw('buoy', 'release-1.2', 'all/buoy-1.2.0.yaml'))).ok('pin app');
  expect(box.read('app/kustomization.yaml')).toContain('/v1.2.0/all/buoy-1.2.0.yaml');
  await box.write(app(box.raw('buoy', 'v1.2.5', 'all/buoy-1.2.0.yaml'))).ok('update');
  expect(box.read('app/kustomization.yaml')).toContain('/v1.2.5/all/buoy-1.2.5.yaml');
});
