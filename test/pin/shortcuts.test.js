// Every optimisation must give the same result as plain kustomize.
import fs from 'node:fs';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { generateAddon } from '../../scripts/bench/addon.mjs';
import { goYaml } from '../../src/workflows/hydrate/go-yaml.ts';
import { parseInBlocks, parseTyped } from '../../src/yaml/typed.ts';
import { fleet, manifests } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { RENDERER, renderTest, which } from '../support/tools.js';

const ODD = `y: { type: string, default: yes, enum: [on, "no", 0x10, 1.50, 1e3, ~] }
text:
  description: ${'A long line that kustomize folds. '.repeat(6)}
  # A comment.
  example: |+
    kept

`;

/** Indented unlike kustomize's output, and large enough to be folded. */
function definition(extra = ODD) {
  const filler = stringify(
    Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`f${index}`, { type: 'string' }])),
  );
  return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: buoys.harbour.example }
spec:
  group: harbour.example
  names: { kind: Buoy, plural: buoys }
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          properties:
${(filler + extra).replace(/^(?=.)/gm, ' '.repeat(12))}      served: true
`;
}

/** Also gives the size of the largest tree that kustomize was given for the target itself. */
async function built(box, line) {
  const bin = box.directory();
  const script = `#!/bin/sh\n[ -d project ] && find project -type f -exec cat {} + | wc -c >> ${bin}/sizes\nexec ${which(RENDERER[0])} "$@"\n`;
  fs.writeFileSync(`${bin}/${RENDERER[0]}`, script, { mode: 0o755 });
  const result = await box.run(line, { env: { PATH: `${bin}:${process.env.PATH}`, HOME: box.directory() } });
  return { ...result, size: Math.max(...fs.readFileSync(`${bin}/sizes`, 'utf8').trim().split(/\s+/).map(Number)) };
}

const patch = (operation) => `patches:\n- target: { kind: CustomResourceDefinition }\n  patch: '- ${operation}'\n`;
const copyInto = (fieldPath, target) =>
  `replacements:\n- source: { kind: CustomResourceDefinition, fieldPath: ${fieldPath} }\n  targets: [{ select: { kind: CustomResourceDefinition }, fieldPaths: [${target}], options: { create: true } }]\n`;

for (const [name, isFolded, fields, extra] of [
  ['names and labels', true, 'namePrefix: a-\nnamespace: sea\ncommonLabels: { a: b }\n'],
  ['a patch beside the schema', true, patch('{op: replace, path: /spec/versions/0/served, value: false}')],
  ['a version that is copied', true, patch('{op: copy, from: /spec/versions/0, path: /spec/versions/-}')],
  [
    'a patch into the schema',
    false,
    patch('{op: remove, path: /spec/versions/0/schema/openAPIV3Schema/properties/f1}'),
  ],
  ['a schema that is copied elsewhere', false, copyInto('spec.versions.0.schema', 'spec.elsewhere')],
  ['the same file in a generator', false, 'secretGenerator: [{ name: a, files: [crd.yaml] }]\n'],
  ['a date and a huge number', false, '', 'a: { default: 2020-01-01, maximum: 9223372036854775807 }\n'],
  ['an anchor', false, '', 'a: &a { type: string }\nb: *a\n'],
]) {
  renderTest(
    `with ${name}, the schema is ${isFolded ? '' : 'not '}left out, and the bytes are kustomize's`,
    async () => {
      const box = await sandbox();
      box.write({ 'crd.yaml': definition(extra), 'kustomization.yaml': `resources: [crd.yaml]\n${fields}` });
      const { stdout, size } = await built(box, 'build .');
      const plain = await box.build('.');
      expect(stdout).toBe(plain);
      expect(size < 2000).toBe(isFolded);
      // A report takes the schema as upstream spells it.
      box.write({ 'plain.yaml': plain });
      expect((await box.json('diff plain.yaml . --verbose')).targets).toMatchObject([
        { removed: [], added: [], changed: [] },
      ]);
    },
  );
}

renderTest('a fault inside a schema still fails the build', async () => {
  const box = await sandbox();
  box.write({ 'crd.yaml': definition('f1: { type: integer }\n'), 'kustomization.yaml': 'resources: [crd.yaml]\n' });
  await box.refuses('build .', /"f1" already defined/);
});

renderTest('a large addon gives the same objects in blocks, and the same manifest.yaml the second time', async () => {
  const text = generateAddon(1);
  const [inBlocks, whole] = [parseInBlocks(text), parseTyped(text, '')];
  expect(JSON.stringify(inBlocks)).toBe(JSON.stringify(whole));
  expect([goYaml(inBlocks), goYaml(inBlocks)]).toEqual([goYaml(whole), goYaml(structuredClone(whole))]);
  const box = (await sandbox()).write({
    'addon.yaml': text,
    'kustomization.yaml': 'resources: [addon.yaml]\nnamespace: sea\n',
  });
  const { stdout, size } = await built(box, 'build .');
  expect(stdout).toBe(await box.build('.'));
  expect(size).toBeLessThan(text.length / 10);
});

/** What was built: each directory, with a `?` where its overrides were probed. */
async function buildsOf(box, line) {
  const bin = box.directory();
  const script = `#!/bin/sh\n[ -d project ] && echo "$*$(grep -rq addonpin-probe . && echo '?')" >> ${bin}/builds\nexec ${which(RENDERER[0])} "$@"\n`;
  fs.writeFileSync(`${bin}/${RENDERER[0]}`, script, { mode: 0o755 });
  const { unchanged } = await box.json(line, 0, { env: { PATH: `${bin}:${process.env.PATH}`, HOME: box.directory() } });
  return { unchanged, builds: fs.readFileSync(`${bin}/builds`, 'utf8').match(/(?<=project\/).*/g) };
}

const REPLICAS = `patches: [{ target: { kind: Deployment }, patch: '[{"op": "add", "path": "/spec/replicas", "value": 2}]' }]\n`;

for (const [name, isCompared, base, prod = ''] of [
  ['a namespace and a patch', false, `namespace: sea\n${REPLICAS}`],
  ['a prefix', true, 'namePrefix: x-\n'],
  ['a generator', true, 'configMapGenerator: [{ name: own, literals: [a=b] }]\n'],
  ['vars', true, 'vars: [{ name: A, objref: { apiVersion: apps/v1, kind: Deployment, name: buoy } }]\n'],
  ['an overlay that keeps its order', true, 'namespace: sea\n', 'sortOptions: { order: fifo }\n'],
]) {
  renderTest(
    `with ${name}, another overlay is proven ${isCompared ? 'by two builds' : 'by its base and one build'}`,
    async () => {
      const box = await sandbox('buoy');
      const files = fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${base}`, {
        'prod/eu/kustomization.yaml': `resources: [../../base]\nnameSuffix: -eu\n${REPLICAS}${prod}`,
      });
      const { unchanged, builds } = await buildsOf(box.write(files), 'pin --version 1.1.0 dev/eu');
      expect([unchanged, builds.filter((dir) => dir === 'prod/eu').length]).toEqual([
        ['base', 'prod/eu'],
        isCompared ? 2 : 1,
      ]);
      await box.expectRender('prod/eu', files);
    },
  );
}

renderTest('overrides are probed for matches even when the upgrade removes no object', async () => {
  const box = await sandbox('buoy');
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${REPLICAS}` });
  expect((await buildsOf(box, 'pin --version 1.1.0 app')).builds).toContain('app?');
});

renderTest('a container that becomes an init container is probed', async () => {
  const box = await sandbox('buoy');
  const sidecar = manifests('buoy', 'v1.2.0').replace(
    '      containers:',
    '      containers: [{name: main, image: "a:1"}]\n      initContainers:',
  );
  box.publish('buoy', { 'v1.2.0': { 'install.yaml': sidecar } });
  const container =
    '{apiVersion: apps/v1, kind: Deployment, metadata: {name: buoy}, spec: {template: {spec: {containers: [{name: app, args: [a]}]}}}}';
  box.write({
    'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\npatches: [{patch: '${container}'}]\n`,
  });
  expect(await box.ok('pin --version 1.2.0 app')).toMatch('half-made');
});
