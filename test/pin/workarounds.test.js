// An overlay that lists its base's manifest again, as a resource or as a patch. Real kustomize judges each pin.
import { expect } from 'vitest';
import { COMPONENT, configMap, fleet, manifests, release, settingsPatch, VERSIONS } from '../support/addons.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const DEV = 'dev/eu/kustomization.yaml';
const PLAIN = 'resources:\n- ../../base\n';
const OURS = `namespace: sea\npatches:\n- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: buoy-settings}, data: {built: ours}}'\n`;
const CLUSTER_ROLE = 'apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: buoy\n';

/** Each release has a cluster-wide object. Only v1.0.0 has the ConfigMap buoy-old, and v2.0.0 adds a Role. */
const install = (version) =>
  [manifests('buoy', version), CLUSTER_ROLE, ...(version === 'v1.0.0' ? [configMap('buoy-old')] : [])].join('---\n');

async function start(more) {
  const box = await sandbox('reef');
  const filesAt = (version) => ({
    ...release('buoy', version),
    'install.yaml': install(version),
    'deploy/app.yaml': install(version),
    'namespaced.yaml': manifests('buoy', version),
    'dashboard.yaml': configMap('buoy-dashboard'),
  });
  box.publish('buoy', Object.fromEntries(VERSIONS.map((version) => [version, filesAt(version)])));
  const url = (version, file) => box.raw('buoy', version, file);
  const plain = fleet(`resources:\n- ${url('v1.0.0')}\n${OURS}`, { [DEV]: PLAIN });
  const files = { ...plain, ...more(url, box) };
  box.write(files);
  return { box, plain, files, url };
}

const beside = (entry) => ({ [DEV]: `${PLAIN}- ${entry}\n` });
const asPatch = (entry) => ({ [DEV]: `${PLAIN}patches:\n- path: ${entry}\n` });
const noteOf = ({ targets }) => targets[0].findings.find(({ rule }) => rule === 'workaround');
const inComponent = (fields) => ({
  [DEV]: `${PLAIN}components: [../../parts/newer]\n`,
  'parts/newer/kustomization.yaml': COMPONENT + fields,
});

const FORMS = {
  'a second resource': (url) => beside(url('v1.1.0')),
  'a second resource at another version than the one asked for': (url) => beside(url('v2.0.0')),
  "a second resource at the base's version": (url) => beside(url('v1.0.0')),
  'a resource beside bases': (url) => ({ [DEV]: `resources: ['${url('v1.1.0')}']\r\nbases:\r\n- ../../base\r\n` }),
  'a git base beside a file': (_url, box) => beside(box.base('buoy', 'v1.1.0')),
  'a downloaded resource': () => ({ ...beside('new.yaml'), 'dev/eu/new.yaml': install('v1.1.0') }),
  'a resource of a component': (url) => inComponent(`resources:\n- ${url('v1.1.0')}\n`),
  'a patch': (url) => asPatch(url('v1.1.0')),
  'a patch that adds an object': (url) => asPatch(url('v2.0.0')),
  'a patch from another path with the same objects': (url) => asPatch(url('v1.1.0', 'deploy/app.yaml')),
  patchesStrategicMerge: (url) => ({ [DEV]: `${PLAIN}patchesStrategicMerge:\n- ${url('v1.1.0')}\n` }),
  'a downloaded patch': () => ({
    ...asPatch('new.yaml'),
    'dev/eu/new.yaml': install('v2.0.0').replaceAll('\n', '\r\n'),
  }),
  'a patch of a component': (url) => inComponent(`patches:\n- path: ${url('v1.1.0')}\n`),
};

for (const [name, form] of Object.entries(FORMS)) {
  renderTest(`check names ${name}, and pin replaces it`, async () => {
    const { box, plain } = await start(form);
    expect(rulesOf(await box.json('check', 1))).toContain('workaround');
    expect(noteOf(await box.json('pin --version 1.1.0 dev/eu')).message).toMatch(/^A pin replaces the workaround/);
    await box.expectRender('dev/eu', plain, ['v1.0.0', 'v1.1.0']);
    await box.expectRender('prod/eu', plain);
    expect((await box.json('check')).findings).toEqual([]);
  });
}

renderTest('a dry run reports what the patch had kept and overwritten', async () => {
  const { box, files } = await start(FORMS['a patch']);
  const result = await box.json('pin --version 1.1.0 dev/eu --dry-run');
  expect(noteOf(result).message).toMatch('silently kept ConfigMap buoy-old,');
  expect(ids(result.targets[0].removed)).toEqual(['ConfigMap/buoy-old']);
  expect(ids(result.targets[0].changed)).toContain('ConfigMap/buoy-settings');
  expect(box.files()).toEqual(files);
});

renderTest("the report on a second resource starts from the base's version", async () => {
  const { box, plain } = await start(FORMS['a second resource']);
  const [report] = (await box.json('pin --version 1.1.0 dev/eu --vendor')).targets;
  expect(report.removed).toMatchObject([{ name: 'buoy-old', namespace: 'sea' }]);
  expect(rulesOf(report)).not.toContain('unproven');
  await box.offline(() => box.expectRender('dev/eu', box.files()));
  await box.expectRender('dev/eu', plain, ['v1.0.0', 'v1.1.0']);
});

for (const [name, line] of [
  ['a second resource', 'pin .'],
  ['a patch', 'pin dev/eu'],
]) {
  renderTest(`${line} pins the version of ${name}`, async () => {
    const { box, plain } = await start(FORMS[name]);
    await box.ok(line);
    await box.expectRender('dev/eu', plain, ['v1.0.0', 'v1.1.0']);
    await box.expectRender('prod/eu', plain);
    await box.ok('check');
  });
}

renderTest('freezing a directory leaves a patch that builds, and warns', async () => {
  const { box, files } = await start(FORMS['a patch']);
  expect(await box.ok('pin .')).toMatch('Warnings: workaround');
  await box.expectRender('dev/eu', files);
});

renderTest('a vendored patch is replaced, and its copy is removed', async () => {
  const { box, plain } = await start(FORMS['a patch']);
  await box.ok('pin . --vendor');
  expect(box.read(DEV)).toMatch('path: vendor/');
  await box.ok('pin --version 2.0.0 dev/eu');
  await box.expectRender('dev/eu', plain, ['v1.0.0', 'v2.0.0']);
  expect(box.names().filter((name) => name.includes('v1.1.0'))).toEqual([]);
  expect((await box.json('check')).findings).toEqual([]);
});

renderTest('a second listing of another addon becomes a pin at its own version', async () => {
  const { box } = await start((url, box) => ({
    'base/kustomization.yaml': `resources:\n- ${url('v1.0.0')}\n- ${box.raw('reef', 'v1.0.0')}\n`,
    [DEV]: `${PLAIN}- ${url('v1.1.0')}\n- ${box.raw('reef', 'v1.1.0')}\n`,
  }));
  await box.ok('pin --addon buoy --version 2.0.0 dev/eu');
  expect((await box.build('dev/eu')).match(/\w+:v[\d.]+/g)).toEqual(['buoy:v2.0.0', 'reef:v1.1.0']);
});

const inLayer = (fields) => ({
  [DEV]: 'resources:\n- ../../layers/test\n',
  'qa/eu/kustomization.yaml': 'resources:\n- ../../layers/test\n',
  'layers/test/kustomization.yaml': PLAIN + fields,
});

renderTest('a second resource in a middle layer becomes a pin of that layer', async () => {
  const { box, plain } = await start((url) => inLayer(`- ${url('v1.1.0')}\n`));
  await box.ok('pin --version 2.0.0 dev/eu');
  expect(await box.build('dev/eu')).toMatch('buoy:v2.0.0');
  expect(await box.build('qa/eu')).toMatch('buoy:v1.1.0');
  await box.expectRender('prod/eu', plain);
  await box.ok('check');
});

renderTest('a patch that other targets render is replaced only once they are named', async () => {
  const { box } = await start((url) => inLayer(`patches:\n- path: ${url('v1.1.0')}\n`));
  await box.refuses('pin --version 1.1.0 dev/eu', 'addonpin pin --addon buoy --version v1.1.0 layers/test');
  await box.ok('pin --addon buoy --version v1.1.0 layers/test');
  expect(await box.build('qa/eu')).toMatch(/built: ours.*buoy:v1.1.0/s);
});

renderTest('a shared component keeps its patch until all of its users are pinned', async () => {
  const { box, plain } = await start(FORMS['a patch of a component']);
  box.write({ 'qa/eu/kustomization.yaml': box.read(DEV) });
  await box.refuses('pin --version 1.1.0 dev/eu', 'would also change qa/eu');
  await box.ok('pin --version 1.1.0 dev/eu qa/eu');
  await box.expectRender('dev/eu', plain, ['v1.0.0', 'v1.1.0']);
  expect(await box.build('qa/eu')).toBe(await box.build('dev/eu'));
});

renderTest('an edited copy is not dropped unasked', async () => {
  const edited = install('v1.1.0').replace('9102', '9000');
  const { box } = await start(() => ({ ...asPatch('new.yaml'), 'dev/eu/new.yaml': edited }));
  await box.refuses('pin --version 1.1.0 dev/eu', /an edited copy.*--accept vendor-modified/s);
  await box.ok('pin --version 1.1.0 dev/eu --accept vendor-modified');
  expect(await box.build('dev/eu')).toMatch('built: ours');
  expect(box.read('dev/eu/new.yaml')).toBe(edited);
});

const LOOKALIKES = {
  'another file of the upstream': (url) => beside(url('v1.0.0', 'dashboard.yaml')),
  "upstream's own patch": (url) => asPatch(url('v1.0.0', 'tuning.yaml')),
  'a second instance in another namespace': (url) => ({
    'base/kustomization.yaml': `resources:\n- ${url('v1.0.0', 'namespaced.yaml')}\n${OURS}`,
    ...beside(url('v1.0.0', 'namespaced.yaml')),
  }),
  'a second instance under a prefix': (url) => ({
    ...beside('second'),
    'dev/eu/second/kustomization.yaml': `namePrefix: second-\nresources:\n- ${url('v1.0.0')}\n`,
  }),
  'a patch of most objects': () => ({
    ...asPatch('ours.yaml'),
    'dev/eu/ours.yaml': [
      settingsPatch('buoy', { more: 'a' }),
      `${CLUSTER_ROLE}rules: []\n`,
      'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: buoy}\nspec: {replicas: 2}\n',
    ].join('---\n'),
  }),
};

for (const [name, form] of Object.entries(LOOKALIKES)) {
  renderTest(`${name} is no workaround`, async () => {
    const { box, files } = await start(form);
    expect(rulesOf(await box.json('check', 1))).not.toContain('workaround');
    expect(rulesOf(await box.json('check --offline', 1))).not.toContain('workaround');
    expect(noteOf(await box.json('pin --version 1.1.0 dev/eu'))).toBeUndefined();
    await box.expectRender('dev/eu', files, ['v1.0.0', 'v1.1.0']);
  });
}

for (const name of ['a second resource', 'a patch']) {
  renderTest(`check --offline names ${name}`, async () => {
    const { box } = await start(FORMS[name]);
    const { findings } = await box.offline(() => box.json('check --offline', 1));
    expect(findings.filter(({ rule }) => rule === 'workaround')).toMatchObject([{ file: DEV, targets: ['dev/eu'] }]);
  });
}

renderTest('a pin is refused where another file still repeats objects', async () => {
  const { box } = await start((url) => ({ [DEV]: `${PLAIN}- ${url('v1.1.0', 'namespaced.yaml')}\nnamespace: sea\n` }));
  await box.refuses('pin --version 1.1.0 dev/eu', '--accept build-broken');
});

renderTest('a pin that changes nothing says that its target does not build', async () => {
  const { box } = await start((url) => ({
    [DEV]: `resources:\n- ${url('v1.1.0')}\npatches:\n- patch: '{apiVersion: v1, kind: Pod, metadata: {name: gone}}'\n`,
  }));
  for (const line of ['pin --version 1.1.0 dev/eu', 'pin --version 1.1.0 dev/eu', 'pin dev/eu', 'pin .']) {
    expect(await box.ok(line)).toMatch(/gone.*Verdict: review/s);
  }
});

renderTest('the last line says that a blocked change was written', async () => {
  const box = await sandbox();
  const selecting = (app) => ({ 'install.yaml': manifests('buoy', 'v1.0.0').replaceAll('app: buoy', `app: ${app}`) });
  box.publish('buoy', { 'v1.0.0': selecting('old'), 'v2.0.0': selecting('new') });
  box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
  const line = 'pin --version 2.0.0 dev/eu';
  expect(await box.ok(`${line} --dry-run`)).toMatch(/Verdict: blocked\. Errors: immutable-field\.\n$/);
  expect(await box.ok(line)).toMatch(/Verdict: blocked\..* were written, and the gate .* will fail on them\.\n$/);
});
