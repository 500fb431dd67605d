import { expect, test } from 'vitest';
import { application, documents, fleetBox } from '../support/flux.js';

const SKELETON = 'resources:\n{%- if values.web %}\n  - web.yaml\n{%- endif %}\n';
const severities = ({ findings }) => findings.map(({ rule, severity }) => `${severity} ${rule}`);

test('a kustomization that is a Jinja template stops no command, unless something deploys it', async () => {
  const { box } = await fleetBox();
  box.write({ 'skeleton/kustomization.yaml': SKELETON });
  await box.ok('pin .');
  expect(severities(await box.json('check --offline'))).toEqual(['warning unmanaged']);
  box.write({ 'app.yaml': documents(application('web', { path: 'skeleton' })) });
  expect(severities(await box.json('check --offline', 2))).toEqual(['error unreadable']);
});

test('many findings with one remedy take a line each', async () => {
  const { box, charts } = await fleetBox();
  const source = { repoURL: charts, chart: 'buoy', targetRevision: '1.0.0' };
  box.write(Object.fromEntries([...'abcdef'].map((name) => [`${name}.yaml`, documents(application(name, source))])));
  const lines = (await box.run('check --offline')).stdout.split('\n');
  expect(lines.slice(0, 7).map((line) => line.replace(/:\d+:.*/, ''))).toEqual([
    ...[...'abcdef'].map((name) => `error unlocked  ${name}.yaml`),
    '  Run `addonpin sync`.',
  ]);
});

test('check warns of a wave that matches no target', async () => {
  const { box } = await fleetBox();
  box.write({
    '.addonpinrc': 'waves: [{ name: late, targets: [prdo] }]\n',
    'prod/kustomization.yaml': 'resources: []\n',
  });
  expect((await box.json('check --offline')).findings).toMatchObject([
    { rule: 'unused-policy', message: 'The wave late matches no target.' },
  ]);
});
