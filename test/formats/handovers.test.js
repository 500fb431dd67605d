// Changes to who deploys an addon, and to which clusters get which version.
import { expect } from 'vitest';
import {
  application,
  claim,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
} from '../support/flux.js';
import { rulesOf } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const toolTest = testWith('helm', 'kustomize');
const rulesIn = (result) => rulesOf({ findings: findingsOf(result) });
const withMetadata = (made, metadata) => ({ ...made, metadata: { ...made.metadata, ...metadata } });

function applicationSet(syncPolicy) {
  const template = { metadata: { name: '{{name}}' }, spec: application('', { path: 'store' }).spec };
  const generators = [{ list: { elements: [{ name: 'store' }] } }];
  return object(
    'argoproj.io/v1alpha1',
    'ApplicationSet',
    'old',
    { spec: { generators, template, syncPolicy } },
    'argocd',
  );
}

const OWNERS = {
  ApplicationSet: { deleting: applicationSet(), sparing: applicationSet({ preserveResourcesOnDeletion: true }) },
  Application: {
    deleting: application('old', { path: 'store' }),
    sparing: withMetadata(application('old', { path: 'store' }), { finalizers: [] }),
  },
  'Flux Kustomization': {
    deleting: fluxKustomization('old', { path: 'store' }),
    sparing: fluxKustomization('old', { path: 'store', prune: false }),
  },
};

for (const [kind, { deleting, sparing }] of Object.entries(OWNERS)) {
  toolTest(`a renamed ${kind} loses its claim if deleting it deletes its objects`, async () => {
    const { box } = await fleetBox();
    box.write({ 'store/claim.yaml': documents(claim('data')) });
    const gate = async (before, after) => {
      box.write({ 'cluster/owner.yaml': documents(before) }).commit();
      box.write({ 'cluster/owner.yaml': documents(after) });
      return rulesIn(await box.json('diff --base HEAD'));
    };
    expect(await gate(deleting, withMetadata(deleting, { name: 'new' }))).toEqual(['data-loss', 'ownership']);
    expect(await gate(sparing, withMetadata(sparing, { name: 'new' }))).toEqual([]);
    expect(await gate(withMetadata(deleting, { namespace: undefined }), deleting)).toEqual([]);
  });
}

toolTest('a renamed Flux Kustomization uninstalls its releases, unless they are kept from pruning', async () => {
  const { box, charts } = await fleetBox();
  const gate = async (annotations) => {
    const release = withMetadata(helmRelease('buoy', '1.0.0', { values: { keep: true } }), { annotations });
    box
      .write({
        'cluster/infra.yaml': documents(fluxKustomization('old', { path: 'infra' })),
        'infra/buoy.yaml': documents(helmRepository(charts), release),
      })
      .commit();
    box.edit('cluster/infra.yaml', 'name: old', 'name: new');
    return rulesIn(await box.json('diff --base HEAD'));
  };
  expect(await gate(undefined)).toEqual(['data-loss', 'ownership']);
  expect(await gate({ 'kustomize.toolkit.fluxcd.io/prune': 'disabled' })).toEqual(['ownership']);
});

toolTest('versions count as mixed only within one cluster', async () => {
  const { box, charts } = await fleetBox();
  const gate = async (cluster) => {
    const on = (name, destination) =>
      application(
        name,
        { repoURL: charts, chart: 'buoy', targetRevision: '1.0.0' },
        { destination: { name: destination } },
      );
    box.write({ 'apps.yaml': documents(on('one', 'dev'), on('two', cluster)) }).commit();
    box.edit('apps.yaml', '1.0.0', '1.1.0');
    return rulesIn(await box.json('diff --base HEAD'));
  };
  expect(await gate('prod')).toEqual([]);
  expect(await gate('dev')).toEqual(['mixed-versions']);
});

toolTest('a pin names the Flux Kustomization whose patch keeps the old version', async () => {
  const { box, charts } = await fleetBox();
  const patch = JSON.stringify([{ op: 'replace', path: '/spec/chart/spec/version', value: '1.0.0' }]);
  box.write({
    'cluster/infra.yaml': documents(
      fluxKustomization('infra', { path: 'infra', patches: [{ target: { kind: 'HelmRelease' }, patch }] }),
    ),
    'infra/buoy.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')),
  });
  expect(findingsOf(await box.json('pin --version 1.1.0 infra/buoy.yaml'))).toMatchObject([
    { rule: 'overridden', file: 'cluster/infra.yaml', message: expect.stringMatching('at 1.0.0') },
  ]);
});
