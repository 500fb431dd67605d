import { execFileSync, spawnSync } from 'node:child_process';
import yaml from 'js-yaml';
import { expect, test } from 'vitest';
import { changedForeignDeployers } from '../../src/compare/foreign-deployers.ts';
import { objectsOfResourceSet } from '../../src/engines/flux/resource-set.ts';
import { substitute } from '../../src/engines/flux/substitute.ts';
import { FLUX_SETTINGS } from '../../src/gitops/flux/settings.ts';
import {
  configMap,
  documents,
  findingsOf,
  fleetBox,
  helmRelease,
  helmRepository,
  object,
  removedIn,
  OWN,
} from '../support/flux.js';
import { chart } from '../support/charts.js';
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

testWith('flux')('substitution gives what flux envsubst gives, and fails where it fails', () => {
  const values = { a: 'x.y/z.w/v', e: '' };
  const operations = '##*. #*. %%.* %/* ##*/ %.* :2:3 :20 :+x /#x/q //./- /. #? +y -d :-d =d ^^ %'.split(' ');
  for (const text of operations.flatMap((operation) => [`\${a${operation}}`, `\${e${operation}}`])) {
    const real = spawnSync('flux', ['envsubst'], { input: text, env: { ...process.env, ...values }, encoding: 'utf8' });
    const ours = () => substitute(text, { values, isComplete: true }, new Set());
    if (real.status === 0) expect(ours(), text).toBe(real.stdout.trimEnd());
    else expect(ours, text).toThrow();
  }
});

async function gateOf(box, before, after) {
  box.write(before).commit();
  box.write(after);
  return box.json('diff --base HEAD');
}

testWith('helm')('under preserveValues, a value that is taken away stays in the release', async () => {
  const { box, charts } = await fleetBox();
  const release = (values, upgrade) => ({
    'release.yaml': documents(helmRepository(charts), helmRelease('tide', '1.0.0', { values, upgrade })),
  });
  const preserving = { preserveValues: true };
  const kept = await gateOf(box, release({ keep: true }, preserving), release({ depth: 'deep' }, preserving));
  expect(removedIn(kept)).toEqual([]);
  const reset = await gateOf(box, release({ keep: true }), release({ depth: 'deep' }));
  expect(findingsOf(reset).map(({ rule }) => rule)).toContain('data-loss');
});

testWith('helm')('a bare new version of a chart in git says that it deploys the edits before it', async () => {
  const { box } = await fleetBox();
  const source = object('source.toolkit.fluxcd.io/v1', 'GitRepository', 'own', { spec: { url: OWN } });
  const spec = { chart: { spec: { chart: './buoy', sourceRef: { kind: 'GitRepository', name: 'own' } } } };
  const files = (version, templates) =>
    Object.fromEntries(Object.entries(chart('buoy', version, templates)).map(([name, text]) => [`buoy/${name}`, text]));
  const before = { ...files('1.0.0'), 'release.yaml': documents(source, helmRelease('tide', undefined, spec)) };
  const messages = (report) =>
    findingsOf(report)
      .map(({ message }) => message)
      .join();
  expect(messages(await gateOf(box, before, files('1.0.1')))).toMatch('each edit since the last new version');
  const withEdit = files('1.0.2', { 'templates/more.yaml': documents(configMap('more')) });
  expect(messages(await gateOf(box, {}, withEdit))).not.toMatch('each edit since');
});

testWith('helm')('a field of a k3s HelmChart that is not modelled is named when it changes', async () => {
  const { box, charts } = await fleetBox();
  const at = (more) => ({
    'chart.yaml': documents(
      object('helm.cattle.io/v1', 'HelmChart', 'tide', {
        spec: { repo: charts, chart: 'buoy', version: '1.0.0', ...more },
      }),
    ),
  });
  expect(findingsOf(await gateOf(box, at({}), at({ timeout: '5m' })))).toEqual([]);
  const [finding] = findingsOf(await gateOf(box, {}, at({ failurePolicy: 'abort' })));
  expect(finding).toMatchObject({ severity: 'warning', message: expect.stringContaining('failurePolicy') });
});
