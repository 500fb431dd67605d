// A deployment's name as an argument, and `build --cluster`.
import yaml from 'js-yaml';
import { expect } from 'vitest';
import {
  application,
  claim,
  documents,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
} from '../support/flux.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('kustomize', 'helm');

async function fleet() {
  const { box, charts } = await fleetBox();
  const app = (name) => application(name, { repoURL: charts, chart: 'buoy', targetRevision: '1.0.0' });
  const syncOf = (site) => documents(fluxKustomization('apps', { path: `./apps/${site}`, targetNamespace: site }));
  const release = (name) => documents(helmRelease(name, '1.0.0', { values: { keep: true } }));
  box.write({
    'clusters/east/apps.yaml': syncOf('east'),
    'clusters/west/apps.yaml': syncOf('west'),
    'apps/east/base.yaml': documents(helmRepository(charts), object('v1', 'Namespace', 'east'), claim('shells')),
    'apps/east/web.yaml': release('web'),
    'apps/east/shop.yaml': release('shop'),
    'apps/west/web.yaml': `${documents(helmRepository(charts))}---\n${release('web')}`,
    'argo/both.yaml': documents(app('port'), app('starboard')),
  });
  box.commit();
  return box;
}

const objectsOf = (stdout) =>
  yaml.loadAll(stdout).map(({ kind, metadata: { namespace = '', name } }) => `${kind} ${namespace}/${name}`);

helmTest('build --cluster prints all that the cluster gets, in the namespaces that it gets them in', async () => {
  const box = await fleet();
  const objects = objectsOf(await box.ok('build --cluster clusters/east'));
  const claims = ['shells', 'web-data', 'shop-data'];
  expect(objects).toEqual(
    expect.arrayContaining(['Namespace /east', ...claims.map((name) => `PersistentVolumeClaim east/${name}`)]),
  );
  expect(objects.filter((name) => name.includes('west'))).toEqual([]);
  expect((await box.run('build --cluster north')).stderr).toMatch(/clusters\/east, clusters\/west/);
});

helmTest('build takes a name where it is unambiguous, and lists the candidates where it is not', async () => {
  const box = await fleet();
  expect(objectsOf(await box.ok('build shop'))).toContain('PersistentVolumeClaim east/shop-data');
  expect(objectsOf(await box.ok('build HelmRelease/west/web'))).toContain('PersistentVolumeClaim west/web-data');
  expect((await box.run('build web')).stderr).toMatch(/HelmRelease\/east\/web.*HelmRelease\/west\/web/s);
});

helmTest('pin, list and the gate take a name', async () => {
  const box = await fleet();
  await box.ok('pin --version 1.1.0 HelmRelease/west/web');
  expect(box.read('apps/west/web.yaml')).toContain('1.1.0');
  expect(box.read('apps/east/web.yaml')).not.toContain('1.1.0');
  expect((await box.json('list shop')).references.map(({ file }) => file)).toEqual(['apps/east/shop.yaml']);
  expect((await box.json('diff --base HEAD shop')).targets).toEqual([]);
  expect((await box.json('diff --base HEAD HelmRelease/west/web')).targets).not.toEqual([]);
  expect((await box.run('pin --version 1.1.0 web')).stderr).toMatch(/apps\/east\/web.yaml.*apps\/west\/web.yaml/s);
});

helmTest('a name does not move another deployment of its file', async () => {
  const box = await fleet();
  expect((await box.run('pin --version 1.1.0 port')).stderr).toMatch(
    /would also move\s+Application\/argocd\/starboard/,
  );
  expect(box.read('argo/both.yaml')).not.toContain('1.1.0');
});
