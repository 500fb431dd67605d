import { execFileSync } from 'node:child_process';
import yaml from 'js-yaml';
import { expect, test } from 'vitest';
import { changedForeignDeployers } from '../../src/compare/foreign-deployers.ts';
import { objectsOfResourceSet } from '../../src/engines/flux/resource-set.ts';
import { FLUX_SETTINGS } from '../../src/gitops/flux/settings.ts';
import { testWith } from '../support/tools.js';

function leavesOf({ properties, items }, path) {
  if (items?.properties) return leavesOf(items, `${path}[]`);
  if (!properties) return [path];
  return Object.entries(properties).flatMap(([key, child]) => leavesOf(child, path ? `${path}.${key}` : key));
}

testWith('flux')("the lists of settings cover Flux's CRDs", () => {
  const crds = yaml
    .loadAll(execFileSync('flux', ['install', '--export'], { encoding: 'utf8' }))
    .filter((object) => FLUX_SETTINGS.has(object?.spec?.names?.kind));
  const unlisted = crds.flatMap(({ spec: { names, versions } }) =>
    leavesOf(versions.find(({ storage }) => storage).schema.openAPIV3Schema.properties.spec, '').filter(
      (path) => !FLUX_SETTINGS.get(names.kind).covers(path),
    ),
  );
  expect(crds).toHaveLength(FLUX_SETTINGS.size);
  expect(unlisted).toEqual([]);
});

const operatorObject = (kind, spec) => ({
  apiVersion: 'fluxcd.controlplane.io/v1',
  kind,
  metadata: { name: 'a' },
  spec,
});

test('a ResourceSet makes the objects of its steps for each input, and leaves braces alone', () => {
  const map = (name, size) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, size, text: '{{ .a }}' });
  const steps = [{ name: 'maps', resources: [map('<< inputs.name >>', '<< inputs.size | int >>')] }];
  const inputs = [
    { name: 'kelp', size: '1' },
    { name: 'reef', size: 2 },
  ];
  expect(objectsOfResourceSet(operatorObject('ResourceSet', { inputs, steps }))).toEqual([
    map('kelp', 1),
    map('reef', 2),
  ]);
  expect(
    objectsOfResourceSet(operatorObject('ResourceSet', { inputs, steps, inputsFrom: [{ name: 'b' }] })),
  ).toBeUndefined();
});

test('any field of another deployer is reported unless it has no bearing', () => {
  const side = (spec) => [{ body: operatorObject('FluxInstance', spec) }];
  expect(changedForeignDeployers({ before: side({}), after: side({ components: [] }) })).toHaveLength(1);
  expect(changedForeignDeployers({ before: side({}), after: side({ wait: true }) })).toEqual([]);
});
