// Changes that delete a volume claim without touching its manifest, or that could hide such a change from the gate.
import fs from 'node:fs';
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
  removedIn,
} from '../support/flux.js';
import { renderTest, testWith } from '../support/tools.js';

const GATE = 'diff --base HEAD --fail-on error';
const PLAIN = { 'db/claim.yaml': documents(claim('shells')), 'db/tide.yaml': documents(configMap('tide')) };
const DB = { ...PLAIN, 'db/kustomization.yaml': 'resources: [claim.yaml, tide.yaml]\n' };
const APP = { 'argocd/db.yaml': documents(application('db', { path: 'db' })) };
const SYNC = { 'flux/db.yaml': documents(fluxKustomization('db', { path: './db', targetNamespace: 'sea' })) };
const DEPLOYERS = [
  ['an Application', APP],
  ['a Flux Kustomization', SYNC],
];

async function committed(files) {
  const { box } = await fleetBox();
  box.write(files).commit();
  return box;
}

const objectsWith = (rule, report) =>
  findingsOf(report).flatMap(({ rule: own, object }) => (own === rule ? [`${object.namespace}/${object.name}`] : []));

async function expectLoss(box, lost = 'sea/shells', command = GATE) {
  const report = await box.json(command, 1);
  expect(new Set(objectsWith('data-loss', report))).toEqual(new Set([lost]));
  return report;
}

renderTest('a changed targetNamespace removes every object from the old namespace', async () => {
  const box = await committed({ ...DB, ...SYNC });
  box.edit('flux/db.yaml', 'targetNamespace: sea', 'targetNamespace: bay');
  expect(removedIn(await expectLoss(box))).toEqual(['sea/shells', 'sea/tide']);
});

for (const [name, deployer] of DEPLOYERS) {
  renderTest(`a changed path of ${name} removes what the new directory lacks`, async () => {
    const box = await committed({ ...DB, ...deployer, 'next/tide.yaml': PLAIN['db/tide.yaml'] });
    box.edit(Object.keys(deployer)[0], /path: .*/, 'path: next');
    expect(removedIn(await expectLoss(box))).toEqual(['sea/shells']);
  });

  renderTest(`a plain directory that ${name} deploys is a target`, async () => {
    const box = await committed({ ...PLAIN, ...deployer });
    box.remove('db/claim.yaml');
    expect(removedIn(await expectLoss(box))).toEqual(['sea/shells']);
  });
}

renderTest('deleting an Application with the resources finalizer deletes its claim', async () => {
  const box = await committed({ ...DB, ...APP });
  box.remove('argocd');
  await expectLoss(box);
});

renderTest('deleting an Application without the finalizer leaves its objects in the cluster', async () => {
  const app = application('db', { path: 'db' });
  delete app.metadata.finalizers;
  const box = await committed({ ...DB, 'argocd/db.yaml': documents(app) });
  box.remove('argocd');
  const report = await box.json(GATE);
  expect(removedIn(report)).toEqual(['sea/shells', 'sea/tide']);
  expect(objectsWith('data-loss', report)).toEqual([]);
});

for (const file of ['.argocd-source.yaml', '.argocd-source-db.yaml']) {
  renderTest(`a new ${file} overrides the Application's settings`, async () => {
    const box = await committed({ ...DB, ...APP });
    await expectLoss(box.write({ [`db/${file}`]: 'kustomize: {namePrefix: eu-}\n' }));
  });
}

testWith('kustomize', 'helm')('a ConfigMap in valuesFrom is an input of its release', async () => {
  const { box, charts } = await fleetBox();
  const valuesFrom = [{ kind: 'ConfigMap', name: 'values' }];
  box.write({
    ...SYNC,
    'db/release.yaml': documents(helmRepository(charts), helmRelease('db', '1.0.0', { valuesFrom })),
    'db/values.yaml': documents(configMap('values', { 'values.yaml': 'keep: true' })),
  });
  box.commit();
  box.edit('db/values.yaml', 'keep: true', 'keep: false');
  await expectLoss(box, 'sea/db-data');
});

const LINKED = {
  ...APP,
  'db/all.yaml': { linkTo: '../shared/full.yaml' },
  'shared/full.yaml': documents(claim('shells'), configMap('tide')),
  'shared/lean.yaml': PLAIN['db/tide.yaml'],
};

renderTest('the file behind a symbolic link is an input', async () => {
  const box = await committed(LINKED);
  await expectLoss(box.write({ 'shared/full.yaml': LINKED['shared/lean.yaml'] }));
});

renderTest('pointing a symbolic link elsewhere is a change', async () => {
  const box = await committed(LINKED);
  fs.unlinkSync(`${box.root}/db/all.yaml`);
  await expectLoss(box.write({ 'db/all.yaml': { linkTo: '../shared/lean.yaml' } }));
});

renderTest('PATH narrows the targets that are reported, and changes outside it still count', async () => {
  const overlay = (name) => ({ [`${name}/kustomization.yaml`]: `namespace: ${name}\nresources: [../db]\n` });
  const box = await committed({ ...DB, ...overlay('sea'), ...overlay('bay') });
  box.edit('db/kustomization.yaml', 'claim.yaml, ', '');
  const { targets } = await expectLoss(box, 'sea/shells', `${GATE} sea`);
  expect(targets.map(({ path }) => path)).toEqual(['sea']);
});

testWith('kustomize', 'helm')('a target that cannot be rendered is an error, and the others are reported', async () => {
  const { box, charts } = await fleetBox();
  const lost = application('lost', { repoURL: `${charts}/absent`, chart: 'buoy', targetRevision: '1.0.0' });
  box.write({ ...DB, ...APP, 'argocd/lost.yaml': documents(lost) }).commit();
  box.edit('argocd/lost.yaml', '1.0.0', '2.0.0');
  box.edit('db/kustomization.yaml', 'claim.yaml, ', '');
  const { targets } = await expectLoss(box);
  expect(targets.find(({ path }) => path === 'argocd/lost.yaml').findings).toContainEqual(
    expect.objectContaining({ rule: 'unproven', severity: 'error' }),
  );
});

renderTest('a change cannot hide itself by adding its own path to ignore', async () => {
  const box = await committed({ ...DB, ...APP });
  box.edit('db/kustomization.yaml', 'claim.yaml, ', '');
  await expectLoss(box.write({ '.addonpinrc': 'ignore: [db, argocd]\n' }));
});
