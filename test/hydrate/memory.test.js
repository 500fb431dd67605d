import fs from 'node:fs';
import { expect } from 'vitest';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const METER = `process.on('exit', () => require('node:fs').writeFileSync(__filename + '.peak', String(process.resourceUsage().maxRSS)));`;
const MEGABYTE_MAP = `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: tide\ndata:\n  table: |\n${`    ${'x'.repeat(995)}\n`.repeat(1000)}`;

/** The peak memory, in megabytes, of hydrating this many apps of a megabyte each. */
async function peakFor(count) {
  const box = await sandbox();
  const names = Array.from({ length: count }, (_unused, index) => `site${index}`);
  const hydrate = names.map((name) => ({ name, source: name, branch: 'env/all', path: name }));
  box.write({
    '.addonpinrc': JSON.stringify({ hydrate }),
    'base/kustomization.yaml': 'resources: [map.yaml]\n',
    'base/map.yaml': MEGABYTE_MAP,
    'meter.cjs': METER,
  });
  for (const name of names) box.write({ [`${name}/kustomization.yaml`]: `resources: [../base]\nnamespace: ${name}\n` });
  box.commit();
  await box.ok('hydrate', { env: { NODE_OPTIONS: '--require ./meter.cjs' } });
  expect(box.git('show', `env/all:${names.at(-1)}/manifest.yaml`).length).toBeGreaterThan(1_000_000);
  expect(fs.readdirSync(box.env.TMPDIR)).toEqual([]);
  return Number(box.read('meter.cjs.peak')) / 1024;
}

renderTest(
  'hydrate does not keep a copy of each manifest for every step',
  async () => {
    expect((await peakFor(80)) - (await peakFor(20))).toBeLessThan(180);
  },
  300_000,
);
