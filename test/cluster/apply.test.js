import { expect, test } from 'vitest';
import { appliedBy, KUBECTL } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { manifests } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { CASES, labelledRefusals, predictRefusals, streamOf } from '../support/update-cases.js';
import { startApiServer } from './api-server.js';

test.for(['client', 'server'])(
  `the server refuses what is predicted, and no more, of ${CASES.length} updates applied %s-side`,
  async (mode) => {
    const box = await sandbox();
    const kubectl = await startApiServer(box);
    const apply = (side) =>
      kubectl(`apply --output=name${mode === 'server' ? ' --server-side' : ''} -f -`, streamOf(side));
    const created = await apply('old');
    expect(created.code, created.stderr).toBe(0);
    await kubectl('wait --for=condition=Established crd --all');

    const accepted = (await apply('next')).stdout.split('\n').map((line) => line.split('/')[1]);
    const refused = CASES.filter(({ next }) => !accepted.includes(next.metadata.name)).map(({ title }) => title);
    expect(await predictRefusals(box, mode)).toEqual(refused);
    expect(labelledRefusals(mode)).toEqual(refused);
  },
);

/** The titles of the cases that addonpin expects to be refused of a deployer that applies in this way. */
function predictedUnder(apply, cases = CASES) {
  const [before, after] = ['old', 'next'].map((side) =>
    appliedBy(
      streamOf(side, cases)
        .split('\n---\n')
        .map((text) => JSON.parse(text)),
      { ...KUBECTL, apply },
    ),
  );
  const { findings } = buildReport('cases', { before, after }, { kubeVersion: 34 });
  const names = findings.filter(({ rejected }) => rejected).map(({ object }) => object.name);
  return CASES.filter(({ next }) => names.includes(next.metadata.name)).map(({ title }) => title);
}

test('the server refuses what is predicted of the same updates as replacements', async () => {
  const kubectl = await startApiServer(await sandbox());
  const created = await kubectl('create -f -', streamOf('old'));
  expect(created.code, created.stderr).toBe(0);
  await kubectl('wait --for=condition=Established crd --all');

  const { stdout } = await kubectl('replace --output=name -f -', streamOf('next'));
  const accepted = stdout.split('\n').map((line) => line.split('/')[1]);
  const refused = CASES.filter(({ next }) => !accepted.includes(next.metadata.name)).map(({ title }) => title);
  expect(predictedUnder('replace')).toEqual(refused);
});

test("the server refuses what is predicted of the same updates as Helm's three-way patches", async () => {
  const box = await sandbox();
  const kubectl = await startApiServer(box);
  // Helm patches nothing if one object's API is not served.
  const cases = CASES.filter(({ old, next }) => old.apiVersion === next.apiVersion);
  const helm = (command, side) => {
    box.write({
      'cases/Chart.yaml': 'apiVersion: v2\nname: cases\nversion: 1.0.0\n',
      'cases/templates/all.yaml': streamOf(side, cases),
    });
    return box.exec('helm', [command, 'cases', './cases', '--server-side=false']);
  };
  const installed = await helm('install', 'old');
  expect(installed.code, installed.stderr).toBe(0);
  await kubectl('wait --for=condition=Established crd --all');

  const { stderr } = await helm('upgrade', 'next');
  const refused = CASES.filter(({ next }) => stderr.includes(`cannot patch "${next.metadata.name}"`));
  expect(predictedUnder('three-way', cases), stderr.slice(0, 500)).toEqual(refused.map(({ title }) => title));
});

test('after pins, an apply and the prune file, the cluster holds exactly the new version', async () => {
  const box = await sandbox('buoy');
  const kubectl = await startApiServer(box);
  box.publish('buoy', {
    'v3.0.0': { 'install.yaml': manifests('buoy', 'v2.0.0').split('---\n').slice(1).join('---\n') },
  });
  box.write({
    'app/kustomization.yaml': `namespace: sea\nnamePrefix: eu-\nresources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
  });
  const succeed = async (line, input) => {
    const { code, stdout, stderr } = await kubectl(line, input);
    expect(code, stderr).toBe(0);
    return stdout.trim().split('\n').sort();
  };
  const live = () => succeed('get --namespace=sea --output=name configmaps,services,deployments,roles');
  await succeed('create namespace sea');
  await succeed('apply -f -', await box.build('app'));

  for (const version of ['2.0.0', '3.0.0']) await box.ok(`pin --version ${version} --prune-file prune.yaml app`);
  const wanted = await succeed('apply --output=name -f -', await box.build('app'));
  expect(await live()).toEqual(['configmap/eu-buoy-settings', ...wanted, 'service/eu-buoy-gauges']);
  await succeed('delete --ignore-not-found -f prune.yaml');
  expect(await live()).toEqual(wanted);
});
