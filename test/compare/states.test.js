// What the comparison of two states must notice, and what it must not show.
import { expect } from 'vitest';
import { withContext } from '../../src/base/context.ts';
import { openView, targetAt } from '../../src/formats/targets.ts';
import { Fetcher } from '../../src/project/fetcher.ts';
import { cleanUp } from '../../src/system/cleanup.ts';
import { MemoryTree } from '../../src/tree/memory-tree.ts';
import { prove } from '../../src/workflows/plan/proof.ts';
import { chart } from '../support/charts.js';
import { claim, configMap, documents, findingsOf, fleetBox, fluxKustomization, object } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const GATE = 'diff --base HEAD';
const changedIn = ({ targets }) => targets.flatMap(({ changed }) => changed.map(({ name }) => name));

renderTest('a changed commonMetadata changes the objects that it labels', async () => {
  const sync = (team) => ({
    'cluster/sync.yaml': documents(fluxKustomization('app', { path: './app', commonMetadata: { labels: { team } } })),
  });
  const { box } = await fleetBox();
  box.write({ ...sync('deck'), 'app/settings.yaml': documents(configMap('settings')) }).commit();
  expect(changedIn(await box.write(sync('galley')).json(GATE))).toContain('settings');
});

for (const [deletionPolicy, losses] of Object.entries({ Delete: 1, Orphan: 0 })) {
  renderTest(`a pruned child follows its own deletionPolicy ${deletionPolicy}`, async () => {
    const { box } = await fleetBox();
    box.write({
      'cluster/sync.yaml': documents(fluxKustomization('parent', { path: './parent' })),
      'parent/settings.yaml': documents(configMap('settings')),
      'parent/child.yaml': documents(fluxKustomization('child', { path: './child', deletionPolicy })),
      'child/claim.yaml': documents(claim('logbook')),
    });
    box.commit();
    box.remove('parent/child.yaml');
    const errors = findingsOf(await box.json(`${GATE} --fail-on error`, losses)).filter(
      ({ severity }) => severity === 'error',
    );
    expect(errors.map(({ rule }) => rule)).toEqual(Array(losses).fill('data-loss'));
  });
}

renderTest("a value from a parent's Secret stays hidden in what its child deploys", async () => {
  const secret = (word) => documents(object('v1', 'Secret', 'words', { stringData: { word } }, 'flux-system'));
  const substituteFrom = [{ kind: 'Secret', name: 'words' }];
  const { box } = await fleetBox();
  box.write({
    'cluster/sync.yaml': documents(fluxKustomization('parent', { path: './parent', postBuild: { substituteFrom } })),
    'cluster/secret.yaml': secret('halyard'),
    'parent/child.yaml': documents(
      fluxKustomization('child', { path: './child', postBuild: { substitute: { passed: '${word}' } } }),
    ),
    'child/settings.yaml': documents(configMap('settings', { greeting: '${passed}' })),
  });
  box.commit();
  const report = await box.write({ 'cluster/secret.yaml': secret('spinnaker') }).json(GATE);
  expect(changedIn(report)).toContain('settings');
  expect(JSON.stringify(report)).not.toMatch(/halyard|spinnaker/);
});

testWith('kustomize', 'helm')('the proof overlooks the random values of a chart, and nothing else', async () => {
  const box = await sandbox();
  const random = { 'templates/random.yaml': documents(configMap('random', { salt: '{{ randAlphaNum 12 }}' })) };
  const viewWith = (depth, comment = '') => {
    const files = Object.entries(chart('buoy', '2.0.0', random)).map(([name, text]) => [`charts/buoy/${name}`, text]);
    const own = `${comment}helmCharts:\n- {name: buoy, releaseName: buoy, valuesInline: {depth: ${depth}}}\n`;
    const all = [...files, ['kustomization.yaml', own]].map(([name, text]) => [`app/${name}`, Buffer.from(text)]);
    return openView(new MemoryTree(new Map(all)));
  };
  const proveEqual = async (...edit) => {
    const [expected, after] = [await viewWith('deep'), await viewWith(...edit)];
    return prove([{ target: targetAt(expected, 'app'), expected, isPinned: false }], after, new Fetcher());
  };
  const inBox = (work) => withContext({ cwd: () => box.root, env: box.env, stderr: {} }, () => work().finally(cleanUp));
  expect(await inBox(() => proveEqual('deep', '# Reworded\n'))).toMatchObject({ untested: [] });
  await expect(inBox(() => proveEqual('abyssal'))).rejects.toThrow(/The proof failed.*buoy-settings/);
});
