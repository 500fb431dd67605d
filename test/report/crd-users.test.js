import { expect } from 'vitest';
import { STORED, tide, tideCrd, version } from '../support/crds.js';
import { documents, findingsOf, fleetBox, fluxKustomization } from '../support/flux.js';
import { renderTest } from '../support/tools.js';

const BOTH = tideCrd(version('v1beta1'), version('v1', STORED));
const UNSERVED = tideCrd(version('v1beta1', { served: false }), version('v1', STORED));

/** The crd-breaking findings of a change to `infra/crd.yaml`. */
async function findingsWith(files, next = UNSERVED) {
  const { box } = await fleetBox();
  box.write({ 'infra/kustomization.yaml': 'resources: [crd.yaml]\n', 'infra/crd.yaml': documents(BOTH), ...files });
  box.commit();
  box.write({ 'infra/crd.yaml': documents(next) });
  return findingsOf(await box.json('diff --base HEAD')).filter(({ rule }) => rule === 'crd-breaking');
}

const placed = (findings) =>
  findings.flatMap(({ severity, file, line }) => (file ? [`${severity} ${file}:${line}`] : []));

renderTest('an object in another directory that uses the version that goes is an error at its line', async () => {
  const findings = await findingsWith({ 'apps/tides.yaml': documents(tide('high'), tide('low', 'v1beta1')) });
  expect(placed(findings)).toEqual(['error apps/tides.yaml:8']);
});

renderTest('a removed field is found at its line, unless a patch takes it out', async () => {
  const next = tideCrd(version('v1beta1'), version('v1', STORED, { properties: {} }));
  const patch = "patches: [{ target: { name: low }, patch: '- { op: remove, path: /spec/depth }' }]\n";
  const files = {
    'apps/tides.yaml': documents(tide('high'), tide('low')),
    'apps/kustomization.yaml': `resources: [tides.yaml]\nnamePrefix: my-\n${patch}`,
  };
  expect(placed(await findingsWith(files, next))).toEqual(['error apps/tides.yaml:6']);
});

renderTest('an object beside the CRD is named once', async () => {
  const findings = await findingsWith({
    'infra/kustomization.yaml': 'resources: [crd.yaml, tide.yaml]\nnamePrefix: my-\n',
    'infra/tide.yaml': documents(tide('low', 'v1beta1')),
  });
  expect(findings).toMatchObject([{ severity: 'error', message: expect.stringContaining('my-low') }]);
});

renderTest('an overlay with its own copy of the CRD is left out', async () => {
  const findings = await findingsWith({
    'prod/kustomization.yaml': 'resources: [all.yaml]\n',
    'prod/all.yaml': documents(BOTH, tide('low', 'v1beta1')),
  });
  expect(findings).toMatchObject([{ severity: 'warning', object: { kind: 'CustomResourceDefinition' } }]);
});

renderTest("another cluster's object is left out, and one that nothing deploys is a warning", async () => {
  const sync = (...paths) => documents(...paths.map((path) => fluxKustomization(path.replace('/', '-'), { path })));
  const old = documents(tide('low', 'v1beta1'));
  const findings = await findingsWith({
    'clusters/dev/sync.yaml': sync('infra', 'apps/dev'),
    'clusters/prod/sync.yaml': sync('apps/prod'),
    'apps/dev/tide.yaml': old,
    'apps/prod/tide.yaml': old,
    'examples/tide.yaml': old,
  });
  expect(placed(findings)).toEqual(['error apps/dev/tide.yaml:1', 'warning examples/tide.yaml:1']);
});

renderTest('many objects share the last finding', async () => {
  const tides = Array.from({ length: 9 }, (_, index) => tide(`t${index}`, 'v1beta1'));
  const errors = (await findingsWith({ 'tides.yaml': documents(...tides) })).filter((one) => one.severity === 'error');
  expect(errors).toHaveLength(6);
  expect(errors[5].message).toMatch(/^4 more .* Tide t8 \(tides.yaml:57\)/);
});
