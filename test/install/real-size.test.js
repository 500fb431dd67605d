// Megabytes through each pipe, socket and child process. CI runs these under Node, and again with the binary.
import fs from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { fleet } from '../support/addons.js';
import { application, hydrated } from '../support/fleet.js';
import { BINARY, CLI, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const MEGABYTE = 1024 * 1024;
const COUNT = 2500;
const COMMAND = BINARY ? [BINARY] : [process.execPath, CLI];

/** Over a megabyte of ConfigMaps. Their text has characters of several bytes, which a pipe's chunks cut in two. */
function maps(edition) {
  const map = (_unused, index) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${edition}-${String(index).padStart(200, '0')}\ndata:\n  text: ${'潮汐'.repeat(40)}\n`;
  return Array.from({ length: COUNT }, map).join('---\n');
}

/** Runs addonpin in a shell pipeline, where "$@" stands for it. */
const pipeline = (box, script, options) =>
  box.exec('bash', ['-c', `set -o pipefail; ${script}`, 'bash', ...COMMAND], options);

async function largeApp() {
  const box = await sandbox();
  const table = `    ${'潮汐'.repeat(160)}\n`.repeat(1500);
  const map = `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: tide\ndata:\n  table: |\n${table}`;
  return box.write({ 'app/kustomization.yaml': 'resources: [map.yaml]\n', 'app/map.yaml': map });
}

renderTest('build writes a large render whole to a reader that starts late', async () => {
  const box = await largeApp();
  const { code, stdout } = await pipeline(box, '"$@" build app | (sleep 1; cat)');
  expect(code).toBe(0);
  expect(Buffer.byteLength(stdout)).toBeGreaterThan(MEGABYTE);
  expect(stdout === (await box.build('app'))).toBe(true);
});

renderTest('a command ends quietly when its reader goes away', async () => {
  const box = await largeApp();
  expect(await pipeline(box, '"$@" build app | head -c 10')).toEqual({ code: 0, stdout: 'apiVersion', stderr: '' });
});

test.runIf(fs.existsSync('/dev/full'))('a full disk fails the command', async () => {
  const { code, stderr } = await pipeline(await sandbox(), '"$@" --help > /dev/full');
  expect(stderr).toMatch(/The output could not be written: .*ENOSPC/);
  expect(code).toBe(2);
});

test.each(['--json', '--verbose'])(
  'diff %s reads a large standard input, and writes all of its report',
  async (view) => {
    const box = (await sandbox()).write({ 'old.yaml': maps('old') });
    const line = `diff old.yaml - ${view}`;
    const input = maps('new');
    const [toFile, toPipe] = await Promise.all([
      pipeline(box, `"$@" ${line} > report 2>&1`, { input }),
      pipeline(box, `"$@" ${line} 2>&1 | (sleep 2; cat)`, { input }),
    ]);
    expect([toFile.code, toPipe.code]).toEqual([0, 0]);
    expect(toPipe.stdout.length).toBeGreaterThan(MEGABYTE);
    expect(toPipe.stdout === box.read('report')).toBe(true);
    expect(toPipe.stdout).toContain(`new-${String(COUNT - 1).padStart(200, '0')}`);
  },
);

renderTest(
  'a large upstream that arrives in pieces is vendored, compared with a commit and hydrated whole',
  async () => {
    const { box, land, there } = await hydrated(application('dev'));
    const manifest = (await largeApp()).read('app/map.yaml');
    box.route(box.raw('buoy', 'v2.0.0'), async (_request, response) => {
      const bytes = Buffer.from(manifest);
      response.write(bytes.subarray(0, 100_001));
      await setTimeout(50);
      response.end(bytes.subarray(100_001));
    });
    box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`));
    await box.ok('pin --version 2.0.0 --vendor base');
    expect(box.read('base/vendor/buoy/v2.0.0/install.yaml') === manifest).toBe(true);

    land('Vendor');
    box.write({ 'dev/eu/kustomization.yaml': 'resources: [../../base]\nnameSuffix: -eu\n' });
    const [report] = (await box.json('diff --base HEAD dev/eu')).targets;
    expect([report.removed, report.added].map(([{ name }]) => name)).toEqual(['tide', 'tide-eu']);

    land('Rename');
    await box.ok('hydrate --push');
    expect(Number(there('cat-file', '-s', 'env/dev:buoy/manifest.yaml'))).toBeGreaterThan(MEGABYTE);
  },
);
