import { expect } from 'vitest';
import { release } from '../support/addons.js';
import { archiveOf, publishCharts } from '../support/charts.js';
import { application, documents, findingsOf, helmRelease, helmRepository, OWN } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const PAGE = `# From 1.1 to 2.0

The key \`tide.depth\` is removed \u001b[31m<img src=x> @harbour.

The flag \`--tide-sway\` is renamed.

\`TIDE_LEVEL\` is no longer read.
`;
const PAGES = { 'docs/upgrading/1.0-1.1.md': 'Restart the buoy.\n', 'docs/upgrading/1.1-2.0.md': PAGE };
const patchOf = (name) =>
  `patches:\n- patch: |\n    apiVersion: v1\n    kind: ConfigMap\n    metadata: {name: ${name}}\n    data:\n      tide.depth: "9"\n`;
const notesIn = (result) => findingsOf(result).filter(({ rule }) => rule === 'upgrade-note');
const pin = (box, version = '2.0.0', target = 'app') => box.json(`pin --version ${version} --dry-run ${target}`);
const packRequests = (box) => box.forge.requests.filter(({ path }) => path.endsWith('git-upload-pack')).length;

async function withAddon(rest, { form = 'raw', files = {} } = {}) {
  const box = await sandbox();
  const releases = ['v1.0.0', 'v1.0.1', 'v2.0.0'].map((tag) => [tag, { ...release('buoy', tag), ...PAGES }]);
  box.repository = box.publish('buoy', Object.fromEntries(releases));
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box[form]('buoy', 'v1.0.0')}\n${rest}`, ...files }).commit();
  return box;
}

for (const form of ['raw', 'base']) {
  renderTest(`the notes of a ${form} reference are quoted at the patch, and the other page is named`, async () => {
    const box = await withAddon(patchOf('buoy-settings'), { form });
    expect(notesIn(await pin(box))).toMatchObject([
      { severity: 'warning', file: 'app/kustomization.yaml', line: 9, message: expect.stringContaining('is removed') },
      { severity: 'note', message: 'buoy has upgrade notes for 1.1: docs/upgrading/1.0-1.1.md' },
    ]);
  });
}

renderTest('a partial clone gives the same notes, which stay text in Markdown', async () => {
  const box = await withAddon(patchOf('buoy-settings'));
  box.git('-C', box.repository, 'config', 'uploadpack.allowFilter', 'true');
  const markdown = await box.ok('pin --version 2.0.0 --dry-run --format markdown app');
  expect(markdown).toContain('is removed');
  for (const markup of ['\u001b', '<img', '@harbour']) expect(markdown).not.toContain(markup);
});

renderTest('flags and variables of a JSON patch are matched', async () => {
  const operations = [
    { op: 'add', path: '/spec/template/spec/containers/0/args', value: ['--tide-sway=2'] },
    { op: 'add', path: '/spec/template/spec/containers/0/env', value: [{ name: 'TIDE_LEVEL', value: 'low' }] },
  ];
  const files = { 'app/patch.json': JSON.stringify(operations) };
  const box = await withAddon('patches:\n- {path: patch.json, target: {kind: Deployment}}\n', { files });
  const warnings = notesIn(await pin(box)).filter(({ severity }) => severity === 'warning');
  expect(warnings.map(({ message }) => message.split(' ')[2])).toEqual(['--tide-sway.', 'TIDE_LEVEL.']);
});

renderTest("the same key in a ConfigMap of the user's own is not a warning", async () => {
  const box = await withAddon('configMapGenerator:\n- {name: lighthouse, literals: [tide.depth=9]}\n');
  expect(notesIn(await pin(box)).map(({ severity }) => severity)).toEqual(['note']);
});

renderTest("a key in a generator's literals or env file is matched", async () => {
  const generator = 'name: buoy-settings, behavior: merge, literals: [tide.depth=9], envs: [buoy.env]';
  const files = { 'app/buoy.env': '# The level\nTIDE_LEVEL=low\n' };
  const box = await withAddon(`configMapGenerator:\n- {${generator}}\n`, { files });
  expect(notesIn(await pin(box)).filter(({ severity }) => severity === 'warning')).toMatchObject([
    { file: 'app/kustomization.yaml', line: 4, message: expect.stringContaining('You set tide.depth') },
    { file: 'app/buoy.env', line: 2, message: expect.stringContaining('You set TIDE_LEVEL') },
  ]);
});

renderTest('a key that the Application patches in is matched', async () => {
  const patch = '{apiVersion: v1, kind: ConfigMap, metadata: {name: buoy-settings}, data: {tide.depth: "9"}}';
  const files = { 'app.yaml': documents(application('buoy', { path: 'app', kustomize: { patches: [{ patch }] } })) };
  const box = await withAddon('', { files });
  box.git('remote', 'add', 'origin', OWN);
  expect(notesIn(await pin(box))[0]).toMatchObject({ severity: 'warning', file: 'app.yaml' });
});

renderTest('notes are fetched once, and not for a patch release', async () => {
  const requestsOf = async (box, version) => {
    const before = packRequests(box);
    await pin(box, version);
    return packRequests(box) - before;
  };
  const box = await withAddon('');
  const least = await requestsOf(box, '1.0.1');
  expect(await requestsOf(box, '2.0.0')).toBeGreaterThan(least);
  expect(await requestsOf(box, '2.0.0')).toBe(least);
});

for (const [what, severity, handler] of [
  ['refuses', 'note', (_request, response) => response.writeHead(401, { 'www-authenticate': 'Basic' }).end()],
  ['is down', 'warning', (_request, response) => response.writeHead(503).end()],
  ['never answers', 'warning', () => {}],
]) {
  renderTest(`a git host that ${what} leaves a ${severity} that the notes were not read`, async () => {
    const box = await withAddon(patchOf('buoy-settings'));
    box.edit('app/kustomization.yaml', 'v1.0.0', 'v2.0.0');
    box.route(`${box.forge.url}/harbour/buoy/info/refs?service=git-upload-pack`, handler);
    expect(notesIn(await box.json('diff --base HEAD', 0, { env: { ADDONPIN_TIMEOUT: '4' } }))).toMatchObject([
      { severity, message: expect.stringContaining('could not be fetched') },
    ]);
  });
}

renderTest('vendoring reads the notes, and a later diff of the copies stays offline', async () => {
  const box = await withAddon(patchOf('buoy-settings'));
  await box.ok('pin --version 1.0.0 --vendor app');
  box.commit();
  expect(notesIn(await box.json('pin --version 2.0.0 app'))[0].severity).toBe('warning');
  await box.offline(() => box.ok('diff --base HEAD'));
});

const CHART_FORMS = {
  'release.yaml': (url) => ({
    'release.yaml': documents(
      helmRepository(url),
      helmRelease('buoy', '1.0.0', { values: { tide: { depth: 9, sway: 2 } } }),
    ),
  }),
  app: (url) => ({
    'app/kustomization.yaml': `helmCharts:\n- {name: buoy, repo: '${url}', version: 1.0.0, valuesInline: {tide: {depth: 9, sway: 2}}}\n`,
  }),
  wrapper: (url) => ({
    'wrapper/Chart.yaml': `apiVersion: v2\nname: wrapper\nversion: 1.0.0\ndependencies:\n- {name: buoy, version: 1.0.0, repository: '${url}'}\n`,
    'wrapper/values.yaml': 'buoy:\n  tide: {depth: 9, sway: 2}\n',
  }),
};

for (const [target, filesFor] of Object.entries(CHART_FORMS)) {
  testWith('helm', 'kustomize')(`a chart's README and index are matched with the values of ${target}`, async () => {
    const box = await sandbox();
    const annotations = { 'artifacthub.io/changes': '- kind: removed\n  description: The value tide.sway\n' };
    const url = publishCharts(
      box,
      { buoy: ['1.0.0', '1.1.0', '2.0.0'] },
      {
        templates: { 'README.md': '## Upgrading\n\n### To 2.0\n\n`tide.depth` is now in metres.\n' },
        change: (entry) => (entry.version === '1.1.0' ? { ...entry, annotations } : entry),
      },
    );
    box.write(filesFor(url)).commit();
    expect(notesIn(await pin(box, '2.0.0', target)).map(({ message }) => message)).toEqual([
      'You set tide.depth. The notes of buoy 2.0 say: "`tide.depth` is now in metres."',
      'You set tide.sway. The notes of buoy 1.1.0 say: "removed: The value tide.sway"',
    ]);
  });
}

for (const [source, link] of [
  [
    'https://github.com/harbour/sea/tree/main/charts/buoy/',
    'https://github.com/harbour/sea/blob/main/charts/buoy/README.md',
  ],
  ['https://gitlab.com/harbour/helm-charts.git', 'https://gitlab.com/harbour/helm-charts'],
  ['https://elsewhere.example/harbour/charts'],
]) {
  testWith('helm')(`a chart's notes are linked by its source ${source}`, async () => {
    const box = await sandbox();
    const entries = ['1.0.0', '2.0.0'].map((version) => {
      const archive = archiveOf(box, 'buoy', {
        'Chart.yaml': documents({ apiVersion: 'v2', name: 'buoy', version, sources: [source] }),
        'README.md': '## Upgrading\n\n### To 2.0\n\nRestart the buoy.\n',
      });
      box.route(`${box.forge.url}/charts/${version}.tgz`, (_request, response) => response.end(archive));
      return { name: 'buoy', version, urls: [`${version}.tgz`] };
    });
    const index = documents({ apiVersion: 'v1', entries: { buoy: entries } });
    box.route(`${box.forge.url}/charts/index.yaml`, (_request, response) => response.end(index));
    box.write(CHART_FORMS['release.yaml'](`${box.forge.url}/charts`)).commit();
    const [{ message, links = [] }] = notesIn(await pin(box, '2.0.0', 'release.yaml'));
    expect(links).toEqual(link ? [link] : []);
    expect(message).toContain(link ?? "the chart's README.md.");
  });
}
