import { expect, test } from 'vitest';
import { imageVersionFindings } from '../../src/compare/image-versions.ts';
import { breakingChangeIn } from '../../src/compare/notes/breaking.ts';
import { passagesIn } from '../../src/compare/notes/passages.ts';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { release } from '../support/addons.js';
import { archiveOf, sha256 } from '../support/charts.js';
import { documents, findingsOf, helmRelease, helmRepository, object } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const helmTest = testWith('helm', 'kustomize');
const pod = (image, name = 'buoy') => object('v1', 'Pod', name, { spec: { containers: [{ name: 'a', image }] } });
const moving = (from, to, isApplication) => [{ addon: 'buoy', steps: [{ from, to, isApplication }] }];

test.for([
  ['1.8.1', '1.10.0', true, 'warning'],
  ['1.8.1', '1.10.0', false, 'note'],
  ['1.8.1', '2.0.3', true, 'note'],
  ['1.8.1', '2.1.0', true, 'warning'],
  ['1.8.1', '2.1.0', false, 'note'],
  ['1.8.1', '3.0.0', false, 'warning'],
])('a jump from %s to %s, of the application: %s, is a %s', ([from, to, isApplication, severity]) => {
  const { findings } = buildReport('app', { before: [], after: [], versions: moving(from, to, isApplication) }, {});
  expect(findings).toMatchObject([{ rule: 'version-jump', severity }]);
});

test.for([
  ['v1.1.0', 'v1.2.0', true],
  ['v1.1.0', 'v1.2.0-rc2', true, /v1.2.0-rc2, a pre-release/],
  ['1.1.0-alpine', '1.2.0-alpine', true],
  ['v1.1.0', 'v1.1.9', true, /although the release is v1.2.0/],
  ['v1.1.0', 'v1.1.9', false],
  ['7.4.1', '7.2.0', false, /a step back from 7.4.1/],
  ['7.4.1', '7.4.0', false],
  ['7.4.1-rc1', '7.4.1-rc2', false],
])(
  'an image that goes from %s to %s with release 1.2.0, of the application: %s',
  ([old, next, isApplication, says]) => {
    const [before, after] = [old, next].map((tag) => appliedBy([pod(`registry.example/buoy:${tag}`)]));
    const found = imageVersionFindings({ before, after }, moving('v1.1.0', 'v1.2.0', isApplication));
    expect(found.map(({ message }) => message)).toEqual(says ? [expect.stringMatching(says)] : []);
  },
);

test.for([
  ['### Breaking changes\n\n- Tides are in metres.', 'Tides are in metres.'],
  ['### Breaking changes\n\n#### Tides are in metres\n\nSome detail.', 'Tides are in metres'],
  ['**Breaking change**\n\nTides are in metres.', 'Tides are in metres.'],
  ['- feat(api)!: use metres', 'feat(api)!: use metres'],
  ['- [BREAKING] Use metres', '[BREAKING] Use metres'],
  ['### Support for feet is removed\n\nUse metres.', 'Support for feet is removed'],
  ['### Breaking changes\n\nNone.'],
  ['### Non-breaking changes\n\n- Tides are in metres.'],
  ['There are no breaking changes in this release.'],
  ['This will be a breaking change in a future release.'],
  ['Circuit breaking is faster.'],
])('the notes %j announce a breaking change or none', async ([text, quote]) => {
  const page = `## 2.0.0\n\n${text}\n\n## 1.0.0\n\nBreaking change: old news.\n`;
  const passages = await passagesIn('UPGRADING.md', page, { from: [1, 0, 0], to: [2, 0, 0] });
  expect(passages.flatMap((passage) => breakingChangeIn(passage) ?? [])).toEqual(quote ? [quote] : []);
});

const CHART = {
  'values.yaml': 'image: { tag: "" }\ngauge: { enabled: false, labels: {} }\n',
  'templates/a.yaml': `${documents(pod('registry.example/buoy:TAG')).replace('TAG', '{{ .Values.image.tag | default .Chart.AppVersion }}')}
{{- if .Values.gauge.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: gauge, labels: {{ toJson .Values.gauge.labels }} }
data: { depth: "{{ .Values.gauge.depth }}" }
{{- end }}
`,
};

/** `releases` maps each version of the chart to its appVersion. Gives the gate's warnings on a change of buoy.yaml. */
async function gate(releases, before, after, files = {}) {
  const box = await sandbox();
  const url = `${box.forge.url}/charts`;
  const entries = Object.entries(releases).map(([version, app]) => {
    const metadata = `apiVersion: v2\nname: buoy\nversion: ${version}\nappVersion: ${app}\n`;
    const archive = archiveOf(box, 'buoy', { 'Chart.yaml': metadata, ...CHART, ...files });
    box.route(`${url}/buoy-${version}.tgz`, (_request, response) => response.end(archive));
    return { apiVersion: 'v2', name: 'buoy', version, digest: sha256(archive), urls: [`buoy-${version}.tgz`] };
  });
  const index = documents({ apiVersion: 'v1', entries: { buoy: entries } });
  box.route(`${url}/index.yaml`, (_request, response) => response.end(index));
  box.write({ 'buoy.yaml': documents(helmRepository(url), ...before) }).commit();
  box.write({ 'buoy.yaml': documents(helmRepository(url), ...after) });
  const findings = findingsOf(await box.json('diff --base HEAD'));
  return findings.filter(({ severity }) => severity !== 'note').map(({ message }) => message);
}

const at = (version, values = {}) => helmRelease('buoy', version, { values });

helmTest('of new values, only those that the chart never reads are named', async () => {
  const values = {
    gauge: { depth: 3, dpeth: 3, labels: { sea: 'north' } },
    global: { sea: 'north' },
    guage: { enabled: true },
  };
  expect(await gate({ '1.0.0': '1.0.0' }, [at('1.0.0')], [at('1.0.0', values)])).toEqual([
    'The chart of buoy never reads your new values gauge.dpeth, guage.enabled.',
  ]);
});

helmTest("a chart is judged by its application's version, and so is a tag of yours", async () => {
  const values = { image: { tag: '4.0.2' } };
  expect(await gate({ '1.0.0': '4.1.0', '1.0.1': '4.3.0' }, [at('1.0.0', values)], [at('1.0.1', values)])).toEqual([
    expect.stringContaining('keeps the image several minor versions back'),
    expect.stringContaining('4.1.0 to 4.3.0 skips 1 minor version'),
  ]);
});

helmTest('each release of one chart is compared with itself', async () => {
  const releases = { '1.0.0': '1.0.0', '1.0.1': '1.0.0', '3.0.0': '1.0.0', '3.1.0': '1.0.0' };
  const deep = (version) => ({ ...at(version), metadata: { name: 'deep', namespace: at(version).metadata.namespace } });
  const files = {
    'templates/a.yaml': documents(object('v1', 'ConfigMap', 'a-NAME')).replace('NAME', '{{ .Release.Name }}'),
    'UPGRADING.md': '## 2.0.0\n\nBreaking change: feet.\n\n## 3.1.0\n\nBreaking change: metres.\n',
  };
  expect(await gate(releases, [at('1.0.0'), deep('3.0.0')], [at('1.0.1'), deep('3.1.0')], files)).toEqual([
    'buoy announces breaking changes in 3.1.0: "Breaking change: metres."',
  ]);
});

renderTest('--images asks only for new images, and only a missing one is an error', async () => {
  const box = await sandbox();
  const { host } = new URL(box.forge.url);
  const statuses = { old: 404, good: 200, gone: 404, private: 403, busy: 429 };
  const asked = new Set();
  for (const [name, status] of Object.entries(statuses)) {
    box.route(`${box.forge.url}/v2/${name}/manifests/1`, (_request, response) => {
      asked.add(name);
      response.writeHead(status, status === 429 ? { 'retry-after': '3600' } : {}).end();
    });
  }
  const running = (...names) => ({
    'app/pods.yaml': documents(...names.map((name) => pod(`${host}/${name}:1`, name))),
  });
  box.write({ 'app/kustomization.yaml': 'resources: [pods.yaml]\n', ...running('old') }).commit();
  box.write(running(...Object.keys(statuses)));
  await box.ok('diff --base HEAD');
  expect(asked.size).toBe(0);
  const found = findingsOf(await box.json('diff --base HEAD --images'));
  expect(found.map(({ rule, severity }) => `${rule} ${severity}`).sort()).toEqual([
    'image-missing error',
    'unauthorised note',
    'unreachable note',
  ]);
  expect([...asked].sort()).toEqual(['busy', 'gone', 'good', 'private']);
});

renderTest('a remote manifest that runs a release candidate is not clear', async () => {
  const box = await sandbox();
  box.publish('buoy', { 'v1.0.0': release('buoy', 'v1.0.0'), 'v1.0.1': release('buoy', 'v1.0.1-rc2') });
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` }).commit();
  box.edit('app/kustomization.yaml', 'v1.0.0', 'v1.0.1');
  expect(findingsOf(await box.json('diff --base HEAD'))).toMatchObject([
    { rule: 'image-tag', severity: 'warning', message: expect.stringContaining('1.0.1-rc2, a pre-release') },
  ]);
});

renderTest('a feature that the upgrade of a base turns off is reported for the overlay', async () => {
  const box = await sandbox();
  const labels = { app: 'buoy' };
  const running = (args) => {
    const template = { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'buoy:1', args }] } };
    const spec = { selector: { matchLabels: labels }, template };
    return { 'install.yaml': documents(object('apps/v1', 'Deployment', 'buoy', { spec })) };
  };
  box.publish('buoy', { 'v1.0.0': running([]), 'v1.1.0': running(['--enable-metrics=false']) });
  box
    .write({
      'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
      'prod/kustomization.yaml': 'namespace: prod\nresources: [../base]\n',
    })
    .commit();
  box.edit('base/kustomization.yaml', 'v1.0.0', 'v1.1.0');
  expect(findingsOf(await box.json('diff --base HEAD'))).toContainEqual(
    expect.objectContaining({
      rule: 'switched-off',
      message: expect.stringMatching(/prod.buoy .* --enable-metrics=false/),
    }),
  );
});
