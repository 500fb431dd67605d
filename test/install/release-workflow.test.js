import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { expect } from 'vitest';
import { testWith } from '../support/tools.js';

testWith('actionlint')('the release workflow passes actionlint', () => {
  const workflow = path.join(import.meta.dirname, '../../.github/workflows/release.yml');
  expect(spawnSync('actionlint', [workflow], { encoding: 'utf8' })).toMatchObject({ status: 0, stdout: '' });
});
