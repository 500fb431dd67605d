// addonpin 0.1.0 wrote fixtures/released-0.1.0: it locked the base, then pinned and vendored both addons in dev/eu.
// Users have such trees, so the fixture must never be regenerated with a later version.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { publishReleasedUpstreams } from '../support/released-upstreams.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

async function releasedTree() {
  const box = await sandbox();
  Object.assign(box.env, publishReleasedUpstreams(box.forge));
  fs.cpSync(path.join(import.meta.dirname, '../../fixtures/released-0.1.0'), box.root, { recursive: true });
  box.commit();
  return box;
}

const images = async (box, dir) => (await box.build(dir)).match(/(?<=image: registry.example\/).*/g);

renderTest('a tree that 0.1.0 split, vendored and locked passes check, and sync leaves it alone', async () => {
  const box = await releasedTree();
  const before = box.files();
  expect(rulesOf(await box.offline(() => box.json('check --offline')))).toEqual([]);
  expect(rulesOf(await box.json('check'))).toEqual([]);
  await box.ok('sync');
  expect(box.files()).toEqual(before);
});

renderTest('its overlays can be pinned and unpinned', async () => {
  const box = await releasedTree();
  const prod = await box.build('prod/eu');
  await box.ok('pin --addon kelp --version 2.0.0 dev/eu');
  expect(await images(box, 'dev/eu')).toEqual(['buoy:v2.0.0', 'kelp:v2.0.0']);
  expect(fs.readdirSync(`${box.root}/base/vendor/kelp`)).toEqual(['v2.0.0']);
  expect(await box.build('prod/eu')).toBe(prod);

  const { targets } = await box.json('pin --addon buoy --version 2.0.0 prod/eu');
  expect(ids(targets[0].removed)).toEqual(['Service/buoy-gauges']);
  expect(await images(box, 'prod/eu')).toEqual(['buoy:v2.0.0', 'kelp:v1.0.0']);

  for (const addon of ['buoy', 'kelp']) await box.ok(`unpin --addon ${addon} --accept downgrade dev/eu`);
  await box.ok('unpin --addon buoy --accept downgrade prod/eu');
  expect(await box.build('prod/eu')).toBe(prod);
  expect(await box.build('dev/eu')).toBe(prod.replaceAll('environment: prod', 'environment: dev'));
  expect([...box.names('base/vendor'), ...box.names('dev/eu/base')]).toEqual([]);
  await box.ok('check');
});

renderTest('edits to its split base and its vendored files are noticed', async () => {
  const box = await releasedTree();
  box.write({ 'base/kustomization.yaml': `${box.read('base/kustomization.yaml')}commonAnnotations: { team: deck }\n` });
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['split-diverged']);
  await box.ok('sync');
  expect(await box.build('dev/eu')).toContain('team: deck');
  box.edit('base/vendor/buoy/v2.0.0/install.yaml', 'built:', 'edited:');
  expect(rulesOf(await box.json('check --offline', 1))).toEqual(['vendor-modified']);
});
