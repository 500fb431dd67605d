// One upgrade gives the same findings, whichever command compares the two states.
import { expect } from 'vitest';
import { archiveOf, chart, sha256 } from '../support/charts.js';
import { application, hydrated } from '../support/fleet.js';
import { claim, configMap, documents, object } from '../support/flux.js';
import { testWith } from '../support/tools.js';

const VERSIONS = ['1.0.0', '2.0.0'];
const service = (clusterIP) => object('v1', 'Service', 'gauges', { spec: { clusterIP, ports: [{ port: 80 }] } });
const RANDOM = documents(configMap('random', { salt: '{{ randAlphaNum 12 }}' }));

/** `templates` holds the chart's own template at each version. `values` and `patches` are the user's. */
const CHANGES = {
  'a lost claim': { templates: [documents(claim('logbook')), ''], rule: 'data-loss' },
  'a dead Helm value': {
    templates: ['.Values.tide', '.Values.current'].map((read) =>
      documents(configMap('sea', { level: `{{ ${read} }}` })),
    ),
    values: { tide: 'high' },
    rule: 'dead-value',
  },
  'a dead patch': {
    templates: ['old', 'new'].map((name) => documents(configMap(name))),
    patches: [{ target: { name: 'old' }, patch: documents(configMap('old', { tuned: 'yes' })) }],
    rule: 'dead-override',
  },
  'a chart with a random value': { templates: [RANDOM, RANDOM], isRandom: true },
  'an immutable field': {
    templates: ['10.0.0.1', 'None'].map((ip) => documents(service(ip))),
    rule: 'immutable-field',
  },
};

function publish(box, templates) {
  const url = `${box.forge.url}/charts`;
  const entries = VERSIONS.map((version, index) => {
    const files = chart('buoy', version, { 'templates/gauges.yaml': '', 'templates/own.yaml': templates[index] });
    const archive = archiveOf(box, 'buoy', files);
    box.route(`${url}/buoy-${version}.tgz`, (_request, response) => response.end(archive));
    return { apiVersion: 'v2', name: 'buoy', version, digest: sha256(archive), urls: [`buoy-${version}.tgz`] };
  });
  const index = documents({ apiVersion: 'v1', entries: { buoy: entries } });
  box.route(`${url}/index.yaml`, (_request, response) => response.end(index));
  return url;
}

async function outcomeOf(box, line) {
  const { stdout, stderr } = await box.run(`${line} --json`);
  const { targets } = JSON.parse(stdout);
  expect(targets, `${line}\n${stderr}`).toBeDefined();
  return {
    findings: targets.flatMap(({ findings }) => findings.map(({ rule, severity }) => `${rule} ${severity}`)).sort(),
    changed: targets.flatMap(({ changed }) => changed.map(({ kind, name }) => `${kind}/${name}`)).sort(),
  };
}

for (const [name, { templates, values, patches, rule, isRandom }] of Object.entries(CHANGES)) {
  testWith('kustomize', 'helm')(`${name} is reported alike by every command`, async () => {
    const { box, land } = await hydrated(application('dev', { source: { path: 'app' } }));
    const repo = publish(box, templates);
    const kustomizationAt = (version) =>
      documents({ helmCharts: [{ name: 'buoy', repo, version, releaseName: 'buoy', valuesInline: values }], patches });
    box.write({ 'app/kustomization.yaml': kustomizationAt('1.0.0') });
    await box.ok('sync');
    land();
    // A rendered branch would get a new commit at each run, so hydrate refuses such a chart before it compares.
    if (isRandom) await box.refuses('hydrate --push', /Two renders of its chart differ, in ConfigMap random/);
    else await box.ok('hydrate --push');

    const pin = await outcomeOf(box, 'pin --version 2.0.0 --dry-run app');
    box.write({ 'app/kustomization.yaml': kustomizationAt('2.0.0') });
    await box.ok('sync');
    const gate = await outcomeOf(box, 'diff --base HEAD');
    land();
    const others = isRandom ? { gate } : { gate, hydrate: await outcomeOf(box, 'hydrate') };
    box.write({ 'old/kustomization.yaml': kustomizationAt('1.0.0') });
    const diff = await outcomeOf(box, 'diff old app');

    if (rule) expect(pin.findings.join()).toContain(rule);
    expect(pin.changed).toContain('ConfigMap/buoy-settings');
    expect(pin.changed).not.toContain('ConfigMap/random');
    for (const [command, outcome] of Object.entries({ ...others, diff })) expect(outcome, command).toEqual(pin);
  });
}
