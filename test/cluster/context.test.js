import fs from 'node:fs';
import { expect, test } from 'vitest';
import { applicationWith, publishCharts } from '../support/charts.js';
import { STORED, tide, tideCrd, version } from '../support/crds.js';
import { configMap, documents, findingsOf } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { startApiServer } from './api-server.js';

const READER = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  metadata: { name: 'reader' },
  rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }],
};

/** Adds the contexts `reader`, which may only get and list, and `nobody`, which has no role. */
function addContexts(box) {
  const file = `${box.env.HOME}/.kube/config`;
  const config = JSON.parse(fs.readFileSync(file, 'utf8'));
  for (const name of ['reader', 'nobody']) {
    config.users.push({ name, user: { ...config.users[0].user, as: name } });
    config.contexts.push({ name, context: { cluster: 'test', user: name } });
  }
  fs.writeFileSync(file, JSON.stringify(config));
}

test('--context reports what only the cluster knows, and says what it may not read', async () => {
  const box = await sandbox();
  const kubectl = await startApiServer(box);
  const must = async (line, ...objects) => {
    const { code, stdout, stderr } = await kubectl(line, documents(...objects));
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const current = tideCrd(version('v1alpha1'), version('v1', STORED));
  const dropped = tideCrd(version('v1', STORED));
  addContexts(box);
  await must('apply -f -', READER, tideCrd(version('v1alpha1', STORED), version('v1')));
  await must('create clusterrolebinding reader --clusterrole=reader --user=reader');
  await must('wait --for=condition=Established crd/tides.sea.example');
  await must('create -f -', tide('a', 'v1alpha1'), tide('b'));
  await must('create --namespace=kube-public -f -', tide('c'));
  await must('apply -f -', current);
  expect((await kubectl('apply --dry-run=server -f -', documents(dropped))).stderr).toMatch('storedVersions');

  const stranger = { ...tide('d'), apiVersion: 'land.example/v1' };
  box.write({
    'old.yaml': documents(current),
    'dropped.yaml': documents(dropped),
    'removed.yaml': documents(configMap('a')),
    'more.yaml': documents(current, stranger),
  });
  const said = async (line, rule) =>
    findingsOf(await box.json(`diff old.yaml ${line}`)).flatMap((one) => (one.rule === rule ? [one.message] : []));
  const one = (pattern) => [expect.stringMatching(pattern)];

  expect(await said('dropped.yaml', 'crd-version-dropped')).toEqual([]);
  expect(await said('dropped.yaml --context reader', 'crd-version-dropped')).toEqual(
    one(/drops v1alpha1.* holds 3 objects of this kind, 1 written as sea.example\/v1alpha1/),
  );
  expect(await said('removed.yaml --context reader', 'data-loss')).toEqual(one(/holds 3 objects of this kind\.$/));
  expect(await said('dropped.yaml --context reader', 'cluster-unread')).toEqual([]);
  expect(await said('more.yaml --context reader', 'api-removed')).toEqual(one(/land.example\/v1.* does not serve/));

  expect(await said('removed.yaml --context nobody', 'data-loss')).toEqual(one(/every object of its kind\.$/));
  expect(await said('removed.yaml --context nobody', 'cluster-unread')).toEqual(one(/objects of tides.*forbidden/));
  expect(await said('dropped.yaml --context nobody', 'cluster-unread')).toContainEqual(one(/the CRDs.*forbidden/)[0]);
  await box.refuses('diff old.yaml dropped.yaml --context absent', /context absent cannot be read/);
  await box.refuses('diff old.yaml dropped.yaml --context=', /Name a context/);

  const name = `{{ .Capabilities.KubeVersion.Version }}-{{ .Capabilities.APIVersions.Has "sea.example/v1alpha1/Tide" }}`;
  const templates = {
    'templates/seen.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Version }}-${name}\n`,
  };
  const url = publishCharts(box, { buoy: ['1.0.0', '1.1.0'] }, { templates });
  for (const file of box.names()) box.remove(file);
  box.write({ 'app.yaml': applicationWith(`  source: { repoURL: "${url}", chart: buoy, targetRevision: 1.0.0 }\n`) });
  const { gitVersion } = JSON.parse(await must('get --raw /version'));
  const { targets } = await box.json('pin --version 1.1.0 --dry-run --context nobody app.yaml');
  expect(targets[0].added.map((id) => id.name)).toEqual([`1.1.0-${/v[\d.]+/.exec(gitVersion)[0]}-true`]);
  box.write({ 'next.yaml': box.read('app.yaml').replace('1.0.0', '1.1.0') });
  expect((await box.json('diff app.yaml next.yaml --context nobody')).targets[0].added).toEqual(targets[0].added);
});
