// Commands that run in one process share nothing that depends on the run.
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { configMap, release } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

test('runs at the same time keep their own directory, input, environment and output', async () => {
  const runs = ['port', 'starboard'].map(async (name, index) => {
    const box = (await sandbox()).write({ 'sub/old.yaml': configMap(`${name}-old`) });
    const options = { cwd: 'sub', input: configMap(`${name}-new`), env: { FORCE_COLOR: String(index) } };
    const stdout = await box.ok('diff old.yaml - --json-file report.json', options);
    return [stdout, box.read('sub/report.json')].map((text) => [
      [...new Set(text.match(/\b(port|starboard)-\w+/g))].sort(),
      text.includes('\x1b['),
    ]);
  });
  const [port, starboard] = ['port', 'starboard'].map((name) => [`${name}-new`, `${name}-old`]);
  const [first, second] = await Promise.all(runs);
  expect(first).toEqual([
    [port, false],
    [port, false],
  ]);
  expect(second).toEqual([
    [starboard, true],
    [starboard, false],
  ]);
});

renderTest("a later run sees a new release, and none of an earlier run's failures or temporary files", async () => {
  const box = await sandbox();
  box.publish('buoy', { 'v1.0.0': release('buoy', 'v1.0.0') });
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  expect((await box.json('pin --version 2.0.0 app', 2)).error).toBeDefined();
  box.publish('buoy', { 'v2.0.0': release('buoy', 'v2.0.0') });
  expect(await box.json('pin --version 2.0.0 app')).not.toHaveProperty('error');
  expect(fs.readdirSync(box.env.TMPDIR)).toEqual([]);
});
