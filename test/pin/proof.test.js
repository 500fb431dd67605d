// What is called proven, what a plugin leaves out, and what a warm cache may not change.
import { expect } from 'vitest';
import { configMap, fleet, manifests } from '../support/addons.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const PIN = 'pin --version 2.0.0 dev/eu';
const patchOf = (kind, name) =>
  `- patch: '{apiVersion: v1, kind: ${kind}, metadata: {name: ${name}, labels: {a: b}}}'\n`;
const KSOPS = 'apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: secrets}\nfiles: [login.enc.yaml]\n';

async function start(more, fields = 'namespace: sea\n') {
  const box = await sandbox('buoy');
  return box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n${fields}`, more));
}

const prod = (fields) => ({ 'prod/eu/kustomization.yaml': `resources: [../../base]\n${fields}` });

function withKsops(dir, fields = '') {
  return {
    [`${dir}/kustomization.yaml`]: `resources: [../../base]\ngenerators: [ksops.yaml]\n${fields}`,
    [`${dir}/ksops.yaml`]: KSOPS,
    [`${dir}/login.enc.yaml`]: 'sops: {mac: one}\n',
  };
}

const SET = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: sites}
spec:
  generators: [{plugin: {configMapRef: {name: sites}}}]
  template:
    metadata: {name: '{{site}}'}
    spec:
      source: {repoURL: x, path: 'prod/{{site}}', kustomize: {namePrefix: a-}}
`;

for (const [name, files, message] of [
  ['does not build', prod(`patches:\n${patchOf('Service', 'gone')}`), /prod\/eu could not be compared/],
  ['records origins', prod('buildMetadata: [originAnnotations]\n'), /prod\/eu was compared without its buildMetadata/],
  ['has a plugin', withKsops('prod/eu'), /prod\/eu was compared without the plugin ksops secrets/],
  ['an ApplicationSet may override', { 'set.yaml': SET }, /set.yaml cannot be expanded, and may deploy prod\/eu /],
]) {
  renderTest(`an overlay that ${name} is not called proven`, async () => {
    const { unchanged, findings } = await (await start(files)).json(PIN);
    expect(unchanged).toEqual(['base']);
    const gaps = findings.filter(({ rule }) => rule !== 'rollout');
    expect(gaps.map((finding) => finding.message)).toEqual([expect.stringMatching(message)]);
  });
}

renderTest('many overlays over a plain base are not built, and are not called proven', async () => {
  const sites = Array.from({ length: 25 }, (_, index) => [
    `site/s${index}/kustomization.yaml`,
    'resources: [../../base]\n',
  ]);
  const { unchanged, findings } = await (await start(Object.fromEntries(sites))).json(PIN);
  expect(unchanged).toEqual(['base']);
  expect(findings).toMatchObject([
    { rule: 'rollout' },
    { severity: 'note', message: expect.stringMatching(/^26 overlays were not built/) },
  ]);
});

renderTest('an overlay is rendered without its plugin, though it patches what the plugin makes', async () => {
  const merge = 'secretGenerator: [{name: other, behavior: merge, literals: [a=b]}]\n';
  const box = await start(withKsops('dev/eu', `namePrefix: x-\n${merge}patches:\n${patchOf('Secret', 'login')}`));
  const [report] = (await box.json(PIN)).targets;
  expect(ids(report.removed)).toEqual(['Service/x-buoy-gauges']);
  expect(report.findings.filter(({ rule }) => rule === 'partial-render').map(({ message }) => message)).toEqual(
    [/ksops secrets of dev\/eu\/kustomization.yaml is not run/, /^Secret other/, /^Secret login/].map((one) =>
      expect.stringMatching(one),
    ),
  );
  expect(rulesOf(report)).not.toContain('unproven');
  await box.refuses('build dev/eu', /needs the plugin ksops secrets/);
});

renderTest('a built-in plugin in the same file as an exec plugin still runs', async () => {
  const prefix =
    'apiVersion: builtin\nkind: PrefixTransformer\nmetadata: {name: a}\nprefix: x-\nfieldSpecs: [{path: metadata/name}]\n';
  const box = await start({
    'dev/eu/kustomization.yaml': 'resources: [../../base]\ntransformers: [both.yaml]\n',
    'dev/eu/both.yaml': `${KSOPS}---\n${prefix}`,
  });
  const [report] = (await box.json(PIN)).targets;
  expect(ids(report.removed)).toEqual(['Service/x-buoy-gauges']);
  expect(report.findings).toContainEqual(expect.objectContaining({ rule: 'partial-render', severity: 'warning' }));
});

renderTest('a plugin does not hide a patch whose target upstream has removed', async () => {
  const box = await start(withKsops('dev/eu', `patches:\n${patchOf('Service', 'buoy-gauges')}`));
  await box.refuses(PIN, /Service buoy-gauges, which is gone[^]*--accept build-broken/);
});

renderTest("a change to a plugin's files is a warning in diff --base", async () => {
  const box = await start(withKsops('dev/eu'));
  box.commit();
  box.edit('dev/eu/login.enc.yaml', 'one', 'two');
  expect((await box.exits(1, 'diff --base HEAD --fail-on warning')).stdout).toMatch(
    /ksops secrets is not run, and its\s+config or files have changed/,
  );
});

renderTest('a warm cache does not hide what a moved tag now holds', async () => {
  const box = await start();
  await box.ok('pin .');
  box.publish('buoy', { 'v1.0.0': { 'install.yaml': `${manifests('buoy', 'v1.0.0')}---\n${configMap('late')}` } });
  const line = 'pin --version 2.0.0 base --dry-run';
  const warm = await box.json(line);
  expect(ids(warm.targets[0].removed)).toContain('ConfigMap/late');
  expect(rulesOf(warm.targets[0])).toContain('upstream-changed');
  expect(warm).toEqual(await box.json(line, 0, { env: { XDG_CACHE_HOME: box.directory() } }));
});

renderTest("a cached render is not used under other variables of kustomize's", async () => {
  const box = (await sandbox()).write({ 'kustomization.yaml': 'resources: [a.yaml]\n', 'a.yaml': configMap('a') });
  expect(await box.ok('build .', { env: { KUSTOMIZE_ENABLE_MANAGEDBY_LABEL: 'on' } })).toContain('managed-by');
  expect(await box.ok('build .')).toBe(await box.build('.'));
});
