import { expect } from 'vitest';
import { application, claim, documents, findingsOf, fleetBox, object, OWN, removedIn } from '../support/flux.js';
import { testWith } from '../support/tools.js';

const test = testWith('helm');

const chartIn = (dir, files) =>
  Object.fromEntries(
    Object.entries({ 'Chart.yaml': 'apiVersion: v2\nname: tide\nversion: 1.0.0\n', ...files }).map(([name, text]) => [
      `${dir}/${name}`,
      text,
    ]),
  );
const optionalClaim = (name) => `{{ if .Values.keep }}\n${documents(claim('NAME')).replace('NAME', name)}{{ end }}\n`;
const removedNames = ({ targets }) => targets.flatMap(({ path, removed }) => removed.map(({ name }) => [path, name]));

async function gate(box, ...edit) {
  box.commit();
  box.edit(...edit);
  return box.json('diff --base HEAD');
}

test('a chart with no dependency and no deployer is compared', async () => {
  const { box } = await fleetBox();
  box.write(chartIn('tide', { 'values.yaml': 'keep: true\n', 'templates/claim.yaml': optionalClaim('logs') }));
  expect(removedNames(await gate(box, 'tide/values.yaml', 'true', 'false'))).toEqual([['tide', 'logs']]);
});

test('dropping a claim that only values from outside turn on is a warning', async () => {
  const { box } = await fleetBox();
  box.write(chartIn('tide', { 'templates/claim.yaml': optionalClaim('logs') }));
  const report = await gate(box, 'tide/templates/claim.yaml', '.Values.keep', '.Values.retain');
  expect(findingsOf(report)).toContainEqual(expect.objectContaining({ rule: 'partial-render', severity: 'warning' }));
});

test('a chart is compared with the values of each environment, which may give a required value', async () => {
  const { box } = await fleetBox();
  box.write(
    chartIn('tide', {
      'values-dev.yaml': 'site: dev\nkeep: true\n',
      'values-prod.yaml': 'site: prod\nkeep: true\n',
      'templates/claim.yaml': `{{ $site := required "site" .Values.site }}\n${optionalClaim('{{ $site }}-logs')}`,
    }),
  );
  const report = await gate(box, 'tide/values-prod.yaml', 'true', 'false');
  expect(removedNames(report)).toEqual([['tide', 'prod-logs']]);
  expect(findingsOf(report).map(({ rule }) => rule)).not.toContain('unproven');
});

test('a chart takes the settings that an app-of-apps chart gives it in each environment', async () => {
  const { box } = await fleetBox();
  const helm = { valueFiles: ['SITE.yaml'], parameters: [{ name: 'site', value: 'SITE' }] };
  const template = documents(application('tide', { path: 'tide', helm })).replaceAll('SITE', '{{ .Values.site }}');
  box.write({
    ...chartIn('sites', { 'values-north.yaml': 'site: north\n', 'templates/tide.yaml': template }),
    ...chartIn('tide', { 'north.yaml': 'keep: true\n', 'templates/claim.yaml': optionalClaim('{{ .Values.site }}') }),
  });
  box.edit('sites/templates/tide.yaml', 'apiVersion', '{{ $_ := required "site" .Values.site }}\napiVersion');
  expect(removedIn(await gate(box, 'tide/north.yaml', 'true', 'false'))).toEqual(['sea/north']);
});

test('the generator file of an ApplicationSet that a chart makes is compared', async () => {
  const { box, charts } = await fleetBox();
  const source = { repoURL: charts, chart: 'buoy', targetRevision: 'RELEASE' };
  const set = object('argoproj.io/v1alpha1', 'ApplicationSet', 'buoys', {
    spec: {
      generators: [{ git: { repoURL: OWN, revision: 'HEAD', files: [{ path: 'sites/*.yaml' }] } }],
      template: { metadata: { name: 'buoy' }, spec: application('buoy', source).spec },
    },
  });
  box.write({
    ...chartIn('root', { 'templates/set.yaml': documents(set).replace('RELEASE', '"{{ `{{release}}` }}"') }),
    'sites/north.yaml': 'release: 1.0.0\n',
  });
  const report = await gate(box, 'sites/north.yaml', '1.0.0', '2.0.0');
  expect(removedNames(report)).toEqual([['sites/north.yaml', 'buoy-gauges']]);
});

test('a new operator that only the cluster can fetch is a warning', async () => {
  const { box } = await fleetBox();
  box.write({ 'README.md': 'Operators\n' });
  box.commit();
  const spec = { name: 'kelp', source: 'harbour', channel: 'stable' };
  box.write({ 'kelp.yaml': documents(object('operators.coreos.com/v1alpha1', 'Subscription', 'kelp', { spec })) });
  const findings = findingsOf(await box.json('diff --base HEAD --fail-on error'));
  expect(findings.map(({ rule, severity }) => [rule, severity])).toEqual([['partial-render', 'warning']]);
});
