// A pin gives exactly that version and changes nothing else: real kustomize judges generated trees and histories.
// PROPERTY_RUNS and PROPERTY_SEED widen the search.
import fc from 'fast-check';
import { expect } from 'vitest';
import { COMPONENT, configMap, settingsPatch, VERSIONS } from '../support/addons.js';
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

function kustomizationFiles(box, shape, dir, versions) {
  const context = { box, versions, id: dir.split('/').at(-1) };
  const features = shape.features[dir].map((name) => ({ ...FEATURES, ...BASE_FEATURES })[name](context));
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
  byGit: fc.tuple(fc.boolean(), fc.boolean()),
  features: fc.record({
    ...Object.fromEntries(DIRS.map((dir) => [dir, featuresOf(Object.keys(FEATURES), 4)])),
    base: featuresOf(Object.keys({ ...FEATURES, ...BASE_FEATURES }), 9),
  }),
});

const commands = fc.record({
  target: fc.constantFrom(...DIRS),
  addon: fc.nat(1),
  version: fc.option(fc.constantFrom(...VERSIONS), { nil: undefined, freq: 4 }),
  mode: fc.constantFrom('', '', ' --vendor', ' --no-vendor'),
});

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
  for (const { target, addon: index, version, mode } of history) {
    const addon = ADDONS[index % shape.addons];
    if (version) {
      await box.ok(`pin --addon ${addon} --version ${version}${mode} ${target}`);
      pins[target][addon] = version;
    } else if (target !== 'base') {
      await box.ok(`unpin --addon ${addon} --accept downgrade ${target}`);
      delete pins[target][addon];
    }
    await Promise.all(DIRS.map(async (dir) => expect(await box.build(dir), dir).toBe(await expectedRender(dir))));
  }
  await box.ok('check --offline');
  expect((await box.json('sync')).files).toEqual([]);
}

const numRuns = Number(process.env.PROPERTY_RUNS ?? 8);

renderTest(
  'each target renders as if its references had said the pinned versions, and nothing else moves',
  async () => {
    const box = await sandbox(...ADDONS);
    const property = fc.asyncProperty(shapes, fc.array(commands, { minLength: 3, maxLength: 6 }), (shape, history) =>
      play(box, shape, history),
    );
    await fc.assert(property, {
      seed: Number(process.env.PROPERTY_SEED ?? 2602),
      numRuns,
      endOnFailure: true,
      includeErrorInReport: true,
    });
  },
  numRuns * 60_000,
);
