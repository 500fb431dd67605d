// Installs this working tree from git, as pre-commit and npm do. Both fetch the build's dependencies.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { git, writeFiles } from '../../fixtures/forge.mjs';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const TOP = path.join(import.meta.dirname, '../..');
const INSTALL_TIMEOUT = 600_000;

/** The user's own cache and certificates, without the settings that `npm test` passes to its children. */
const USER_ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('npm_')));

async function withSource() {
  const box = await sandbox('buoy');
  const source = box.directory();
  const names = git(TOP, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  const files = names.filter((name) => fs.lstatSync(path.join(TOP, name), { throwIfNoEntry: false })?.isFile());
  writeFiles(source, Object.fromEntries(files.map((name) => [name, fs.readFileSync(path.join(TOP, name))])));
  git(source, 'init', '--quiet');
  git(source, 'add', '--all');
  git(source, 'commit', '--quiet', '--message', 'Source');
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  return { box, source };
}

testWith('pre-commit')(
  'pre-commit installs the hook, which fails until the addon is locked',
  async () => {
    const { box, source } = await withSource();
    const hooks = [{ id: 'addonpin-check', language_version: 'system' }];
    const repos = [{ repo: source, rev: git(source, 'rev-parse', 'HEAD'), hooks }];
    box.write({ '.pre-commit-config.yaml': JSON.stringify({ repos }) }).commit();
    const env = { ...USER_ENV, PRE_COMMIT_HOME: box.directory() };
    const hook = () => box.exec('pre-commit', ['run', '--all-files'], { env });
    expect(await hook()).toMatchObject({ code: 1, stdout: expect.stringContaining('unlocked') });
    await box.ok('sync');
    expect(await hook()).toMatchObject({ code: 0 });
  },
  INSTALL_TIMEOUT,
);

testWith('npm')(
  'npm installs the command globally from a git URL',
  async () => {
    const { box, source } = await withSource();
    const prefix = box.directory();
    const args = ['install', '--global', `--prefix=${prefix}`, '--prefer-offline', `git+file://${source}`];
    expect(await box.exec('npm', args, { env: USER_ENV })).toMatchObject({ code: 0 });
    expect(await box.exec(`${prefix}/bin/addonpin`, ['sync'])).toMatchObject({ code: 0 });
    expect(box.read('addonpin.lock')).toContain('buoy');
  },
  INSTALL_TIMEOUT,
);
