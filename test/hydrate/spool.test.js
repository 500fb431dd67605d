import fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { spool } from '../../src/workflows/hydrate/manifest.ts';
import { sandbox } from '../support/sandbox.js';

test('spooled manifests are read back, and have no name on disk that a kill could leave behind', async () => {
  const temporary = (await sandbox()).directory();
  vi.stubEnv('TMPDIR', temporary);
  onTestFinished(() => vi.unstubAllEnvs());
  const contents = ['first', '', 'é'.repeat(100_000), 'last'];
  const readers = contents.map((text) => spool(Buffer.from(text)));
  expect(readers.toReversed().map((read) => read().toString())).toEqual(contents.toReversed());
  expect(fs.readdirSync(temporary)).toEqual([]);
});

test('the inputs of a running build are removed after SIGKILL', async () => {
  const box = (await sandbox()).write({ 'app/kustomization.yaml': 'namePrefix: a\n' });
  const bin = box.directory();
  const kustomize = `#!/bin/sh\n[ "$1" = version ] && exit\nls "$TMPDIR" > ${bin}/seen\nkill -9 $PPID\n`;
  fs.writeFileSync(`${bin}/kustomize`, kustomize, { mode: 0o755 });
  await box.spawn('build app', { env: { PATH: `${bin}:${process.env.PATH}` } });
  expect(fs.readFileSync(`${bin}/seen`, 'utf8')).toMatch(/^addonpin-/);
  await expect.poll(() => fs.readdirSync(box.env.TMPDIR), { timeout: 10_000 }).toEqual([]);
});
