// A pin gives exactly that version and changes nothing else: real kustomize judges generated trees and histories.
// PROPERTY_RUNS and PROPERTY_SEED widen the search.
import fc from 'fast-check';
import { expect } from 'vitest';
import { COMPONENT, configMap, release as releaseOf, settingsPatch, VERSIONS } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const ADDONS = ['buoy', 'sonar'];
const PARENTS = {
  base: undefined,
  'regions/north': 'base',
  'sites/a': 'regions/north',
  'sites/b': 'regions/north',
  'sites/c': 'base',
};
const DIRS = Object.keys(PARENTS);

/** Each feature adds fields and files to a kustomization. `id` keeps the names of different kustomizations apart. */
const FEATURES = {
  namespace: ({ id }) => ({ fields: { namespace: `ns-${id}` } }),
  prefix: ({ id }) => ({ fields: { namePrefix: `${id}-` } }),
  labels: ({ id }) => ({ fields: { labels: [{ pairs: { [id]: 'yes' }, includeSelectors: true }] } }),
  replicas: ({ id }) => ({ fields: { replicas: [{ name: 'buoy', count: id.length }] } }),
  fifo: () => ({ fields: { sortOptions: { order: 'fifo' } } }),
  fileFirst: ({ id }) => ({ first: ['first.yaml'], files: { 'first.yaml': configMap(`${id}-first`) } }),
  fileLast: ({ id }) => ({
    fields: { resources: ['./own/last.yaml'] },
    files: { 'own/last.yaml': configMap(`${id}-last`) },
  }),
  directory: ({ id }) => ({
    fields: { resources: ['common'] },
    files: { 'common/kustomization.yaml': `configMapGenerator: [{name: ${id}-inner, literals: [a=b]}]\n` },
  }),
  component: ({ id }) => ({
    fields: { components: ['mixin'] },
    files: { 'mixin/kustomization.yaml': `${COMPONENT}commonAnnotations: {mixin: ${id}}\n` },
  }),
  generator: ({ id }) => ({
    fields: {
      generatorOptions: { labels: { made: id } },
      configMapGenerator: [{ name: 'buoy-settings', behavior: 'merge', files: [`${id}=extra.txt`] }],
    },
    files: { 'extra.txt': id },
  }),
  patch: ({ id }) => ({
    fields: { patches: [{ path: 'patch.yaml', target: { kind: 'ConfigMap', name: 'buoy-settings' } }] },
    files: { 'patch.yaml': settingsPatch('buoy', { winner: id }) },
  }),
  transformer: ({ id }) => ({
    fields: { transformers: ['transformer.yaml'] },
    files: {
      'transformer.yaml': `apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: ${id}}\npath: ops.yaml\ntarget: {kind: Deployment}\n`,
      'ops.yaml': `- {op: add, path: /spec/minReadySeconds, value: ${id.length}}\n`,
    },
  }),
  image: ({ id, versions }) => ({
    fields: {
      images: [{ name: 'registry.example/buoy', newTag: id === 'base' ? versions.buoy : versions.buoy.slice(1) }],
    },
  }),
  replacement: () => ({
    fields: {
      replacements: [
        {
          source: { kind: 'Deployment', name: 'buoy', fieldPath: 'spec.template.spec.containers.0.image' },
          targets: [
            {
              select: { kind: 'ConfigMap', name: 'buoy-settings' },
              fieldPaths: ['data.image'],
              options: { create: true },
            },
          ],
        },
      ],
    },
  }),
};

const BASE_FEATURES = {
  remoteComponent: ({ box, versions }) => ({ fields: { components: [box.base('buoy', versions.buoy, 'extras')] } }),
  remotePatch: ({ box, versions }) => ({
    fields: { patches: [{ path: box.raw('buoy', versions.buoy, 'tuning.yaml') }] },
  }),
};

/** Version 2 lists another source of variables first, so a patch by position needs --fix to follow its item. */
function withMovedItem(name, version) {
  const first = version === 'v2.0.0' ? '        - secretRef: {name: tides, optional: true}\n' : '';
  const files = Object.entries(releaseOf(name, version));
  return Object.fromEntries(files.map(([file, text]) => [file, text.replace('envFrom:\n', `envFrom:\n${first}`)]));
}

function byPosition({ versions }) {
  const path = `/spec/template/spec/containers/0/envFrom/${Number(versions.buoy === 'v2.0.0')}/prefix`;
  const patch = `- {op: add, path: ${path}, value: SEA_}\n`;
  return {
    fields: { patches: [{ path: 'prefix.yaml', target: { kind: 'Deployment', name: 'buoy' } }] },
    files: { 'prefix.yaml': patch },
  };
}

function kustomizationFiles(box, shape, dir, versions) {
  const context = { box, versions, id: dir.split('/').at(-1) };
  const features = shape.features[dir].map((name) => ({ ...FEATURES, ...BASE_FEATURES })[name](context));
  if (shape.needsFix && dir === 'base') features.push(byPosition(context));
  const remote = (addon, index) =>
    shape.byGit[index] ? box.base(addon, versions[addon]) : box.raw(addon, versions[addon]);
  const included = PARENTS[dir] ? [`../../${PARENTS[dir]}`] : ADDONS.slice(0, shape.addons).map(remote);
  const fields = { resources: [...features.flatMap(({ first = [] }) => first), ...included] };
  for (const [key, value] of features.flatMap((feature) => Object.entries(feature.fields ?? {}))) {
    fields[key] = Array.isArray(value) ? [...(fields[key] ?? []), ...value] : value;
  }
  const spell = (value) =>
    Array.isArray(value) ? value.map((item) => `\n- ${JSON.stringify(item)}`).join('') : ` ${JSON.stringify(value)}`;
  const text = Object.entries(fields)
    .map(([key, value]) => `${key}:${spell(value)}\n`)
    .join('');
  const files = Object.assign({ 'kustomization.yaml': text }, ...features.map((feature) => feature.files));
  return Object.entries(files).map(([name, content]) => [`${dir}/${name}`, content]);
}

/** The tree as someone would have written it, had every reference said these versions from the start. */
function treeAt(box, shape, versions) {
  return Object.fromEntries(DIRS.flatMap((dir) => kustomizationFiles(box, shape, dir, versions)));
}

function featuresOf(names, most) {
  return fc.shuffledSubarray(names, { maxLength: most });
}

const shapes = fc.record({
  addons: fc.integer({ min: 1, max: 2 }),
  needsFix: fc.boolean(),
  byGit: fc.tuple(fc.boolean(), fc.boolean()),
  features: fc.record({
    ...Object.fromEntries(DIRS.map((dir) => [dir, featuresOf(Object.keys(FEATURES), 4)])),
    base: featuresOf(Object.keys({ ...FEATURES, ...BASE_FEATURES }), 9),
  }),
});

const SITES = DIRS.filter((dir) => dir.startsWith('sites/'));
const BASES = DIRS.filter((dir) => !SITES.includes(dir));

function drawn(name, weight, fields) {
  return { weight, arbitrary: fc.record({ name: fc.constant(name), addon: fc.nat(1), ...fields }) };
}

const release = {
  version: fc.constantFrom(...VERSIONS),
  mode: fc.constantFrom('', '', ' --vendor', ' --no-vendor'),
};

const commands = fc.oneof(
  drawn('pin', 5, { target: fc.constantFrom(...DIRS), ...release, fix: fc.constantFrom('', ' --fix') }),
  drawn('unpin', 2, { target: fc.constantFrom(...DIRS.slice(1)) }),
  drawn('split', 2, { target: fc.constantFrom(...BASES) }),
  drawn('undo', 2, { target: fc.constantFrom(...BASES) }),
  drawn('finish', 2, { ...release, promotes: fc.boolean(), undoes: fc.boolean() }),
  drawn('merge', 2, {
    sites: fc.shuffledSubarray(SITES, { minLength: 2, maxLength: 2 }),
    sides: fc.array(fc.record({ addon: fc.nat(1), ...release }), { minLength: 2, maxLength: 2 }),
    splitsFirst: fc.boolean(),
  }),
);

function includes(dir, base) {
  return PARENTS[dir] !== undefined && (PARENTS[dir] === base || includes(PARENTS[dir], base));
}

/** Each step runs its commands, and records in `pins` the versions that each kustomization now sets itself. */
const STEPS = {
  async pin({ box, pins, nameOf, needsFix }, { target, addon, version, mode, fix = '' }) {
    await box.ok(`pin --addon ${nameOf(addon)} --version ${version}${mode}${needsFix ? ' --fix' : fix} ${target}`);
    pins[target][nameOf(addon)] = version;
  },
  async unpin({ box, pins, nameOf }, { target, addon }) {
    await box.ok(`unpin --addon ${nameOf(addon)} --accept downgrade ${target}`);
    delete pins[target][nameOf(addon)];
  },
  async split({ box }, { target }) {
    await box.ok(`split ${target}`);
    expect(box.read(`${target}/kustomization.yaml`)).toContain('# addonpin:');
  },
  async undo({ box, pins, plainNames }, { target }) {
    const overriding = DIRS.find((dir) => includes(dir, target) && Object.keys(pins[dir]).length > 0);
    if (overriding) return box.refuses(`split --undo ${target}`, overriding);
    await box.ok(`split --undo ${target}`);
    expect(box.read(`${target}/kustomization.yaml`)).not.toContain('# addonpin:');
    const isOwn = (name) => name.startsWith(`${target}/`) && !/\/(vendor|base)\//.test(name);
    expect(box.names().filter(isOwn)).toEqual(plainNames.filter(isOwn));
  },
  async finish(world, { addon: index, version, mode, promotes, undoes }) {
    const { box, pins, nameOf, versionsOf } = world;
    const addon = nameOf(index);
    for (const target of promotes ? SITES : []) {
      if (versionsOf(target)[addon] !== version) await STEPS.pin(world, { target, addon: index, version, mode });
    }
    const [last, other] = new Set(SITES.map((site) => versionsOf(site)[addon]));
    if (!DIRS.slice(1).some((dir) => pins[dir][addon])) return box.refuses(`finish --addon ${addon}`, /no rollout/);
    if (other) return box.refuses(`finish --addon ${addon}`, /sites\//);
    await box.ok(`finish --addon ${addon} base`);
    for (const dir of DIRS) delete pins[dir][addon];
    pins.base[addon] = last;
    if (undoes) await STEPS.undo(world, { target: 'base' });
  },
  /** Two branches each pin one site. Over a base that was split first, only the lock may conflict. */
  async merge(world, { sites, sides, splitsFirst }) {
    const { box, pins } = world;
    if (splitsFirst) await STEPS.split(world, { target: 'regions/north' });
    const fork = box.commit();
    const earlier = { ...pins[sites[0]] };
    await STEPS.pin(world, { ...sides[0], target: sites[0] });
    const theirs = box.commit();
    box.git('reset', '--quiet', '--hard', fork);
    await STEPS.pin(world, { ...sides[1], target: sites[1] });
    box.commit();

    const { code, stderr } = await box.exec('git', ['merge', '--no-edit', theirs]);
    const conflicts = box.git('diff', '--name-only', '--diff-filter=U').split('\n').filter(Boolean);
    expect(code, stderr).toBe(Number(conflicts.length > 0));
    if (!splitsFirst && conflicts.some((name) => name !== 'addonpin.lock')) {
      box.git('merge', '--abort');
      pins[sites[0]] = earlier;
      return;
    }
    expect(conflicts.filter((name) => name !== 'addonpin.lock')).toEqual([]);
    await box.ok('sync');
    box.commit();
  },
};

async function play(box, shape, history) {
  const start = { buoy: VERSIONS[0], sonar: VERSIONS[0] };
  const pins = Object.fromEntries(DIRS.map((dir) => [dir, dir === 'base' ? { ...start } : {}]));
  const versionsOf = (dir) => ({ ...(PARENTS[dir] && versionsOf(PARENTS[dir])), ...pins[dir] });
  const expected = new Map();
  const expectedRender = (dir) => {
    const key = JSON.stringify([dir, versionsOf(dir)]);
    if (!expected.has(key)) expected.set(key, box.buildOf(treeAt(box, shape, versionsOf(dir)), dir));
    return expected.get(key);
  };

  for (const name of new Set(box.names().map((file) => file.split('/')[0]))) box.remove(name);
  box.write(treeAt(box, shape, start));
  await box.ok('sync');
  const world = {
    box,
    pins,
    needsFix: shape.needsFix,
    versionsOf,
    plainNames: box.names(),
    nameOf: (index) => ADDONS[index % shape.addons],
  };
  for (const command of history) {
    await STEPS[command.name](world, command);
    await Promise.all(DIRS.map(async (dir) => expect(await box.build(dir), dir).toBe(await expectedRender(dir))));
  }
  await box.ok('check --offline');
  expect((await box.json('sync')).files).toEqual([]);
}

/** Whatever the seed, one history has a canary that needs --fix, goes back, and ends its rollout. */
const WITH_FIX = [
  { addons: 2, needsFix: true, byGit: [false, false], features: Object.fromEntries(DIRS.map((dir) => [dir, []])) },
  [
    { name: 'pin', addon: 0, target: 'sites/a', version: 'v2.0.0', mode: '' },
    { name: 'unpin', addon: 0, target: 'sites/a' },
    { name: 'finish', addon: 0, version: 'v2.0.0', mode: '', promotes: true, undoes: false },
  ],
];

const numRuns = Number(process.env.PROPERTY_RUNS ?? 8);

renderTest(
  'each target renders as if its references had said the pinned versions, and nothing else moves',
  async () => {
    const box = await sandbox();
    for (const name of ADDONS) {
      box.publish(name, Object.fromEntries(VERSIONS.map((version) => [version, withMovedItem(name, version)])));
    }
    const property = fc.asyncProperty(shapes, fc.array(commands, { minLength: 3, maxLength: 6 }), (shape, history) =>
      play(box, shape, history),
    );
    await fc.assert(property, {
      seed: Number(process.env.PROPERTY_SEED ?? 2602),
      numRuns: numRuns + 1,
      examples: [WITH_FIX],
      endOnFailure: true,
      includeErrorInReport: true,
    });
  },
  numRuns * 120_000,
);
