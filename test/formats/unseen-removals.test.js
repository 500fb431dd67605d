import { expect } from 'vitest';
import { guardedObjects } from '../../src/engines/helm/guards.ts';
import {
  application,
  claim,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
} from '../support/flux.js';
import { testWith } from '../support/tools.js';

const test = testWith('kustomize', 'helm');
const rulesOf = (result, severity) =>
  findingsOf(result)
    .filter((one) => one.severity === severity)
    .map(({ rule }) => rule);

async function changing(before, after, more = {}) {
  const { box, charts } = await fleetBox();
  const files = (release) => ({
    'apps/buoy.yaml': documents(helmRepository(charts), ...(release ? [release] : [])),
  });
  box.write({ ...files(before), ...more });
  box.commit();
  box.write(files(after));
  return box.json('diff --base HEAD');
}

const values = { keep: true, fullnameOverride: 'buoy' };

test('a release whose record moves to another namespace is uninstalled first', async () => {
  const result = await changing(
    helmRelease('buoy', '1.0.0', { values }),
    helmRelease('buoy', '1.0.0', { values, storageNamespace: 'other' }),
  );
  expect(rulesOf(result, 'error')).toContain('data-loss');
});

test('a release that Flux may not prune keeps its objects when its file loses it', async () => {
  const cluster = { 'cluster/apps.yaml': documents(fluxKustomization('apps', { path: './apps' })) };
  const release = helmRelease('buoy', '1.0.0', { values });
  expect(rulesOf(await changing(release, undefined, cluster), 'error')).toContain('data-loss');
  release.metadata.annotations = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' };
  expect(rulesOf(await changing(release, undefined, cluster), 'error')).toEqual([]);
});

test('Prune=false does not save a claim whose Application is deleted', async () => {
  const { box } = await fleetBox();
  const data = claim('data');
  data.metadata.annotations = { 'argocd.argoproj.io/sync-options': 'Prune=false' };
  box.write({ 'app.yaml': documents(application('db', { path: 'db' })), 'db/claim.yaml': documents(data) });
  box.commit();
  box.git('rm', 'app.yaml');
  expect(rulesOf(await box.json('diff --base HEAD'), 'error')).toContain('data-loss');
});

test('values that cannot be read give a warning only if a condition of the chart changes', async () => {
  const { box } = await fleetBox();
  const template = (condition) => `{{- if ${condition} }}\n${documents(claim('data'))}{{- end }}\n`;
  const chart = { chart: { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'flux-system' } } } };
  box.write({
    'chart/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0\n',
    'chart/templates/claim.yaml': template('.Values.keep'),
    'db.yaml': documents(helmRelease('db', '', { ...chart, valuesFrom: [{ kind: 'Secret', name: 'elsewhere' }] })),
  });
  box.commit();
  box.write({ 'chart/templates/claim.yaml': template('.Values.keep').replace('1Gi', '2Gi') });
  expect(rulesOf(await box.json('diff --base HEAD'), 'warning')).toEqual([]);
  box.write({ 'chart/templates/claim.yaml': template('.Values.persist') });
  expect(rulesOf(await box.json('diff --base HEAD'), 'warning')).toEqual(['partial-render']);
});

test('the signature of a guarded object follows the defaults that name it, and not its spacing', () => {
  const signature = (guard, name) =>
    guardedObjects(
      new Map([
        ['chart/values.yaml', Buffer.from(`name: ${name}\n`)],
        [
          'chart/templates/a.yaml',
          Buffer.from(`${guard}\nkind: Secret\nmetadata:\n  name: {{ .Values.name }}\n{{ end }}`),
        ],
      ]),
    )[0].signature;
  expect(signature('{{- if .Values.on -}}', 'a')).toBe(signature('{{ if .Values.on }}', 'a'));
  expect(signature('{{ if .Values.on }}', 'a')).not.toBe(signature('{{ if .Values.on }}', 'b'));
});

test('a changed version in a file of an unknown format fails the gate, unless a target reads the file', async () => {
  const { box } = await fleetBox();
  const text = (version) => `addon: { chart: kelp, version: ${version} }\n`;
  const reader = 'configMapGenerator: [{ name: settings, files: [addons.yaml] }]\n';
  box.write({ 'addons.yaml': text('1.0.0'), 'app/addons.yaml': text('1.0.0'), 'app/kustomization.yaml': reader });
  box.commit();
  box.write({ 'addons.yaml': text('2.0.0'), 'app/addons.yaml': text('2.0.0') });
  const unproven = findingsOf(await box.json('diff --base HEAD')).filter(({ rule }) => rule === 'unproven');
  expect(unproven).toMatchObject([{ severity: 'error', file: 'addons.yaml' }]);
});
