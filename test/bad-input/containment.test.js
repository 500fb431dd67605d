import fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { expect, test } from 'vitest';
import { fleet } from '../support/addons.js';
import { applicationWith, CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

test('no ref or address becomes an option of git', async () => {
  const box = await sandbox('buoy');
  const marker = `${box.directory()}/ran`;
  const option = `--upload-pack=touch$IFS${marker}`;
  const source = (repoURL, targetRevision) =>
    applicationWith(`  source: ${JSON.stringify({ repoURL, targetRevision, path: 'deploy' })}\n`);
  box.write({
    'ref/kustomization.yaml': `resources:\n- ${box.base('buoy', encodeURIComponent(option))}\n`,
    'good/kustomization.yaml': `resources:\n- ${box.base('buoy', 'v1.0.0')}\n`,
    'address.yaml': source(option, 'v1.0.0'),
    'transport.yaml': source(`ext::touch ${marker}`, 'v1.0.0'),
    'revision.yaml': source(`file://${box.publish('kelp')}`, option),
  });
  box.commit();
  for (const target of ['ref', 'revision.yaml']) await box.refuses(`pin ${target}`, /has no tag or branch/);
  for (const target of ['address.yaml', 'transport.yaml']) {
    await box.refuses(`pin --version 2 ${target}`, /not a directory of a git repository/);
  }
  await box.refuses(['pin', `--version=${option}`, 'good'], /has no version/);
  await box.refuses(['diff', `--base=--output=${marker}`], /--output/);
  expect(fs.existsSync(marker)).toBe(false);
});

renderTest('a directory whose name starts with a dash is no option of kustomize', async () => {
  const box = await sandbox('buoy');
  box.write({ '--help/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  expect(ids((await box.json('pin --version 2.0.0 ./--help')).targets[0].removed)).toEqual(['Service/buoy-gauges']);
});

testWith('kustomize', 'helm')('no name in an Application or a chart entry becomes an option of helm', async () => {
  const box = await sandbox();
  const [repo, dir] = [publishCharts(box, { buoy: CHART_VERSIONS }), box.directory()];
  const name = `--output-dir=${dir}`;
  box.write({
    'app.yaml': applicationWith(
      `  source: { repoURL: "${repo}", chart: buoy, targetRevision: 1.0.0, helm: { releaseName: "${name}" } }\n`,
    ),
    'base/kustomization.yaml': `helmCharts:\n- { name: buoy, repo: "${repo}", version: 1.0.0, releaseName: "${name}" }\n`,
  });
  for (const target of ['app.yaml', 'base']) {
    const [{ findings }] = (await box.json(`pin --version 2.0.0 --accept unproven ${target}`)).targets;
    expect(findings.find(({ rule }) => rule === 'unproven').message).toMatch(/--output-dir|take for an option/);
  }
  expect(fs.readdirSync(dir)).toEqual([]);
});

test.for([
  ['base/vendor', 'pin --vendor base', (outside) => outside],
  ['addonpin.lock', 'sync', (outside) => `${outside}/lock`],
  ['prune.yaml', 'pin --version 2.0.0 --prune-file prune.yaml base', (outside) => `${outside}/prune.yaml`],
])('nothing is written through a link at %s', async ([link, line, linkTo]) => {
  const box = await sandbox('buoy');
  const outside = box.directory();
  box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`, { [link]: { linkTo: linkTo(outside) } }));
  await box.refuses(line, /symbolic link|outside the project/);
  expect(fs.readdirSync(outside)).toEqual([]);
});

test("a chart's archive cannot name a path outside itself", async () => {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: ['1.0.0'] }, { change: ({ digest: _digest, ...entry }) => entry });
  const archive = Buffer.alloc(2048);
  new Header({ path: 'buoy/Chart.yaml', type: 'File', size: 0 }).encode(archive, 0);
  new Header({ path: 'buoy/../../../escaped', type: 'File', size: 0 }).encode(archive, 512);
  box.route(`${repo}/archives/buoy-1.0.0.tgz`, (_request, response) => response.end(gzipSync(archive)));
  box.write({ 'base/kustomization.yaml': `helmCharts:\n- { name: buoy, repo: "${repo}", version: 1.0.0 }\n` });
  await box.refuses('pin --vendor base', /leads outside it/);
});
