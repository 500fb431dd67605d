import fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { applyChanges, recover } from '../../src/tree/transaction.ts';
import { fleet } from '../support/addons.js';
import { watchChanges } from '../support/fail-at-step.js';
import { CLI, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const PRELOAD = `--import=${new URL('../support/fail-at-step.js', import.meta.url).href}`;

async function withBase(...addons) {
  const box = await sandbox(...addons);
  return box.write(fleet(`resources:\n${addons.map((name) => `- ${box.raw(name, 'v1.0.0')}\n`).join('')}`));
}

function restore(box, files) {
  for (const name of fs.readdirSync(box.root)) if (name !== '.git') box.remove(name);
  box.write(files);
}

/** Holds the download of version 2 back until `release` is called. */
function holdDownload(box, name) {
  const held = { release: undefined };
  box.route(box.raw(name, 'v2.0.0'), (_request, _response, normally) => (held.release = normally));
  return { reached: () => vi.waitUntil(() => held.release, { timeout: 60_000 }), release: () => held.release() };
}

test('after a kill at any step, the next run finds the whole old tree or the whole new one', async () => {
  const box = await withBase('buoy');
  const options = box.onlyWith('git');
  await box.ok('pin --vendor base', options);
  const old = box.files();
  await box.ok('pin --version 2.0.0 base', options);
  const next = box.files();
  const outcomes = [];
  for (let step = 1; outcomes.at(-1) !== 'done'; step++) {
    restore(box, old);
    const { code } = await box.run('pin --version 2.0.0 base', {
      env: { ...options.env, NODE_OPTIONS: PRELOAD, KILL_AT_STEP: String(step) },
    });
    expect([0, 'SIGKILL']).toContain(code);
    await box.ok('check --offline');
    expect([old, next], `step ${step}`).toContainEqual(box.files());
    outcomes.push(code === 0 ? 'done' : box.read('addonpin.lock') === old['addonpin.lock'] ? 'old' : 'new');
  }
  expect(outcomes.join(' ')).toMatch(/^(old ){20,}(new )+done$/);
}, 300_000);

test.for([
  ['ENOSPC', 'once'],
  ['ENOSPC', 'from then on'],
  ['EACCES', 'once'],
  ['EACCES', 'from then on'],
])('%s at any step, %s, ends in the whole old tree or the whole new one', async ([code, how]) => {
  const box = await sandbox();
  const old = { 'edited.yaml': 'old', 'gone/deep/file.yaml': 'old' };
  const next = { 'edited.yaml': 'new', 'made/deep/file.yaml': 'new' };
  const bytes = (text) => text && Buffer.from(text);
  const changes = Object.keys({ ...old, ...next }).map((path) => ({
    path,
    before: bytes(old[path]),
    after: bytes(next[path]),
  }));
  const state = `${box.root}/.git`;
  let [failing, steps] = [0, 0];
  do {
    failing++;
    restore(box, old);
    const stop = watchChanges(box.root, (step) => {
      steps = step;
      if (how === 'once' ? step === failing : step >= failing) throw Object.assign(new Error(code), { code });
    });
    let said = '';
    try {
      applyChanges(box.root, state, changes);
    } catch (error) {
      said = `${error.message} ${error.remedy}`;
    }
    stop();
    if (said.includes('Nothing was changed')) expect(box.files()).toEqual(old);
    recover(box.root, state);
    expect(said).toMatch(/^$|^Could not write/);
    expect(box.files(), `step ${failing}`).toEqual(said ? old : next);
  } while (steps >= failing);
  expect(failing).toBeGreaterThan(20);
});

testWith('ps', 'sleep')('Ctrl-C during a build leaves no temporary file, no child process and no change', async () => {
  const box = await withBase('buoy');
  const [bin, before] = [box.directory(), box.files()];
  fs.writeFileSync(
    `${bin}/kustomize`,
    `#!/bin/sh\n[ "$1" = version ] && exit\nsleep 600 &\necho $$ $! >> ${bin}/pids\nwait\n`,
    { mode: 0o755 },
  );
  const running = box.spawn('pin --version 2.0.0 dev/eu', { env: { PATH: `${bin}:${process.env.PATH}` } });
  const pids = () => fs.readFileSync(`${bin}/pids`, 'utf8').match(/\d+/g).map(Number);
  await vi.waitFor(pids, { timeout: 60_000 });
  expect(fs.readdirSync(box.env.TMPDIR)).not.toEqual([]);
  running.child.kill('SIGINT');
  expect((await running).code).toBe(130);
  expect(fs.readdirSync(box.env.TMPDIR)).toEqual([]);
  expect(box.files()).toEqual(before);
  // One that has been killed stays listed, as a zombie, until it is collected.
  const alive = async () => (await box.exec('ps', ['-o', 'stat=', '-p', pids().join()])).stdout.replace(/Z.*|\s/g, '');
  await expect.poll(alive, { timeout: 10_000 }).toBe('');
});

test.for(['spawn', 'run'])('two runs at once both get their work done (%s)', async (start) => {
  const box = await withBase('buoy', 'kelp');
  const runs = ['buoy', 'kelp'].map((name) => box[start](`pin --addon ${name} --version 2.0.0 base`));
  expect(await Promise.all(runs)).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect((await box.json('list')).references.map(({ version }) => version)).toEqual(['v2.0.0', 'v2.0.0']);
  await box.ok('check --offline');
});

test("a dead run's lock does not block the next", async () => {
  const box = await withBase('buoy');
  const download = holdDownload(box, 'buoy');
  const running = box.spawn('pin --version 2.0.0 base');
  await download.reached();
  running.child.kill('SIGKILL');
  await running;
  await box.ok('pin --version 1.1.0 base');
  expect(box.read('base/kustomization.yaml')).toMatch('v1.1.0');
});

test('a file that is edited between plan and apply is not overwritten', async () => {
  const box = await withBase('buoy');
  const download = holdDownload(box, 'buoy');
  const running = box.exits(2, 'pin --version 2.0.0 base');
  await download.reached();
  box.edit('base/kustomization.yaml', /$/, 'namespace: sea\n');
  const edited = box.files();
  download.release();
  expect((await running).stderr).toMatch(/base\/kustomization.yaml.*changed while addonpin was working/);
  expect(box.files()).toEqual(edited);
});

test.runIf(process.platform === 'linux')('output that cannot be written fails the run', async () => {
  const box = await withBase('buoy');
  const { code, stderr } = await box.exec('/bin/sh', ['-c', `"${process.execPath}" "${CLI}" list --json > /dev/full`]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('ENOSPC')]);
});

test.for([
  ['a commit', (box) => box.commit()],
  ['a reset', (box) => box.git('reset', '--quiet', '--hard')],
  ['another branch', (box) => box.git('checkout', '--quiet', '-b', 'other')],
  ['an edit', (box) => box.write({ 'base/kustomization.yaml': 'resources: []\n' })],
])('after a kill and %s, recovery touches nothing', async ([, moveOn]) => {
  const box = await withBase('buoy');
  const { env } = box.onlyWith('git');
  box.commit();
  const killer = `${box.directory()}/kill.cjs`;
  fs.writeFileSync(
    killer,
    `const fs = require('node:fs');
    const rename = fs.renameSync;
    fs.renameSync = (from, to) => (to.endsWith('applied.json') ? process.kill(process.pid, 'SIGKILL') : rename(from, to));`,
  );
  const killed = await box.run('pin --version 2.0.0 base', { env: { ...env, NODE_OPTIONS: `--require=${killer}` } });
  expect(killed.code).toBe('SIGKILL');
  moveOn(box);
  const files = box.files();
  expect((await box.exits(0, 'list')).stderr).toMatch(/no file was touched[^]*the old base\/kustomization.yaml/);
  expect(box.files()).toEqual(files);
  expect((await box.exits(0, 'list')).stderr).not.toMatch('interrupted');
});
