// A file that its deployer no longer reaches is still in the repository, but the cluster loses what it deployed.
import { expect } from 'vitest';
import {
  application,
  claim,
  configMap,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
} from '../support/flux.js';
import { renderTest, testWith } from '../support/tools.js';

const root = (path) => documents(application('root', { path }));
const APP = documents(application('db', { path: 'db' }, { destination: { name: 'east', namespace: 'sea' } }));
const ARGO = {
  'root.yaml': root('apps'),
  'apps/db.yaml': APP,
  'apps/tide.yaml': documents(configMap('tide')),
  'db/claim.yaml': documents(claim('shells')),
};

const withFlux = (charts) => ({
  'cluster/sync.yaml': documents(fluxKustomization('flux-system', { path: './cluster' })),
  'cluster/kustomization.yaml': 'resources: [sync.yaml, db.yaml]\n',
  'cluster/db.yaml': documents(fluxKustomization('db', { path: './db', targetNamespace: 'sea' })),
  'db/release.yaml': documents(helmRepository(charts), {
    ...helmRelease('db', '1.0.0', { values: { keep: true } }),
    metadata: { name: 'db', namespace: 'sea' },
  }),
});

async function claimsLostBy(files, change) {
  const { box, charts } = await fleetBox();
  box.write(files(charts)).commit();
  change(box);
  const findings = findingsOf(await box.json('diff --base HEAD')).filter(({ severity }) => severity === 'error');
  return [...new Set(findings.map(({ rule, object }) => `${rule} ${object?.name}`))];
}

const inArgo = (change, more) => claimsLostBy(() => ({ ...ARGO, ...more }), change);

renderTest('an Application that its kustomization no longer lists is deleted', async () => {
  const unlist = (box) => box.edit('apps/kustomization.yaml', 'db.yaml, ', '');
  const listed = { 'apps/kustomization.yaml': 'resources: [db.yaml, tide.yaml]\n' };
  expect(await inArgo(unlist, listed)).toEqual(['data-loss shells']);
});

renderTest('an Application that moves below a directory read without recurse is deleted', async () => {
  const move = (box) => box.write({ 'apps/deep/db.yaml': APP }).remove('apps/db.yaml');
  expect(await inArgo(move)).toEqual(['data-loss shells']);
});

renderTest('deleting an app of apps deletes the Applications whose files remain', async () => {
  expect(await inArgo((box) => box.remove('root.yaml'))).toEqual(['data-loss shells']);
});

renderTest('Applications that move together with the path of their parent lose nothing', async () => {
  const move = (box) => box.write({ 'root.yaml': root('moved') }).git('mv', 'apps', 'moved');
  expect(await inArgo(move)).toEqual([]);
});

renderTest('an app of apps that gains a parent loses nothing', async () => {
  const top = documents(application('top', { path: 'roots' }));
  const adopt = (box) => box.write({ 'top.yaml': top, 'roots/root.yaml': ARGO['root.yaml'] }).remove('root.yaml');
  expect(await inArgo(adopt)).toEqual([]);
});

testWith('kustomize', 'helm')('deleting a Flux Kustomization uninstalls the releases whose files remain', async () => {
  const unlist = (box) => {
    box.edit('cluster/kustomization.yaml', ', db.yaml', '');
    box.remove('cluster/db.yaml');
  };
  expect(await claimsLostBy(withFlux, unlist)).toEqual(['data-loss db-data']);
});

testWith('kustomize', 'helm')(
  'a release that moves with the path of its Flux Kustomization loses nothing',
  async () => {
    const move = (box) => {
      box.git('mv', 'db', 'moved');
      box.edit('cluster/db.yaml', './db', './moved');
    };
    expect(await claimsLostBy(withFlux, move)).toEqual([]);
  },
);

renderTest('deleting a Flux Kustomization deletes the nested ones whose files remain', async () => {
  const files = () => ({
    'cluster/sync.yaml': documents(fluxKustomization('flux-system', { path: './cluster' })),
    'cluster/tenants.yaml': documents(fluxKustomization('tenants', { path: './tenants' })),
    'tenants/db.yaml': documents(fluxKustomization('db', { path: './db', targetNamespace: 'sea' })),
    'db/claim.yaml': ARGO['db/claim.yaml'],
  });
  expect(await claimsLostBy(files, (box) => box.remove('cluster/tenants.yaml'))).toEqual(['data-loss shells']);
});
