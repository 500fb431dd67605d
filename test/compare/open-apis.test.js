// A chart's questions about the cluster are answered from the repository, or named.
import { expect } from 'vitest';
import { applicationWith, publishCharts } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');
const API = 'gauges.example/v1';
const gauge = (name) => `apiVersion: ${API}\nkind: Gauge\nmetadata: { name: ${name}, namespace: sea }\n`;
const asking = (condition) => ({
  'templates/asks.yaml': `{{ if and (.Capabilities.APIVersions.Has "${API}") (${condition}) }}\n${gauge('tide')}{{ end }}\n`,
});

async function gateOn(condition, files = {}) {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: ['1.0.0', '1.1.0'] }, { templates: asking(condition) });
  box.write({
    'app.yaml': applicationWith(`  source: { repoURL: '${url}', chart: buoy, targetRevision: 1.0.0 }\n`),
    ...files,
  });
  box.commit();
  box.edit('app.yaml', '1.0.0', '1.1.0');
  return box.json('diff --base HEAD');
}

const DROPPED = 'eq .Chart.Version "1.0.0"';

helmTest(
  'an object that goes only where the cluster serves an unknown API is a warning that names the API',
  async () => {
    const { verdict, targets } = await gateOn(DROPPED);
    expect(verdict).toBe('review');
    expect(targets[0].removed).toEqual([]);
    expect(targets[0].findings).toMatchObject([
      { message: expect.stringMatching(/serves gauges.example\/v1: Gauge sea\/tide/) },
    ]);
  },
);

helmTest('an API of which the repository has an object is served', async () => {
  const { targets } = await gateOn(DROPPED, { 'own/gauge.yaml': gauge('own') });
  expect(targets[0].removed).toMatchObject([{ kind: 'Gauge', name: 'tide' }]);
});

helmTest('an unknown API that decides no part of the change is not mentioned', async () => {
  expect((await gateOn('true')).targets[0].findings).toEqual([]);
});

helmTest('an object that would only be added is a note', async () => {
  const { verdict, targets } = await gateOn(`not (${DROPPED})`);
  expect(verdict).toBe('clear');
  expect(targets[0].findings).toMatchObject([{ severity: 'note', message: expect.stringContaining('Gauge sea/tide') }]);
});

testWith('kustomize')('a directory that never built blocks only if something may deploy it', async () => {
  const box = await sandbox();
  const broken = { 'kit/kustomization.yaml': 'resources: [missing.yaml]\n' };
  const edit = () => box.write({ 'kit/kustomization.yaml': `${box.read('kit/kustomization.yaml')}# Edited.\n` });
  box.write(broken).commit();
  edit();
  await box.exits(1, 'diff --base HEAD --fail-on error');

  const source = (path) =>
    applicationWith(`  source: { repoURL: 'https://forge.example/harbour/fleet.git', path: ${path} }\n`);
  box.write({ 'app.yaml': source('live'), 'live/gauge.yaml': gauge('own') }).commit();
  edit();
  expect((await box.json('diff --base HEAD --fail-on error')).verdict).toBe('review');

  box.write({ 'app.yaml': source('kit') }).commit();
  edit();
  await box.exits(1, 'diff --base HEAD --fail-on error');
});
