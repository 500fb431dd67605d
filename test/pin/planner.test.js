// The planners, called in process with no command line.
import fs from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, vi } from 'vitest';
import { now } from '../../src/git/fast-import.ts';
import { Repository } from '../../src/git/repository.ts';
import { Project } from '../../src/project/project.ts';
import { planPin } from '../../src/workflows/changes/pin.ts';
import { planUpdate } from '../../src/workflows/changes/update.ts';
import { writePlan } from '../../src/workflows/plan/result.ts';
import { configMap, fleet, settingsPatch } from '../support/addons.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

// addonpin chooses its cache and scratch directories once for each process, so they must outlive each sandbox.
const shared = fs.mkdtempSync(join(os.tmpdir(), 'addonpin-test-'));
afterAll(() => fs.rmSync(shared, { recursive: true, force: true }));

/** A committed base with a patch file and two overlays, opened as this process's project. */
async function openProject(releases) {
  const box = await sandbox();
  box.publish('buoy', releases);
  const base = `resources:\n- ${box.raw('buoy', 'v1.0.0')}\npatches:\n- path: patch.yaml\n`;
  box.write(fleet(base, { 'base/patch.yaml': settingsPatch('buoy', { tuned: 'yes' }) })).commit();
  const cwd = process.cwd();
  const env = { ...box.env, TMPDIR: shared, XDG_CACHE_HOME: shared };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  process.chdir(box.root);
  onTestFinished(() => {
    process.chdir(cwd);
    vi.unstubAllEnvs();
  });
  return { box, project: await Project.open({ exclusive: true }), files: box.files() };
}

/** Commits the changes on top of HEAD without touching the checkout, and returns the commit. */
async function commitChanges(box, changes) {
  const repository = new Repository(box.root);
  const commit = { message: 'Pin\n', date: now() };
  // Taking a path from an empty commit deletes it.
  const [empty] = await repository.write([{ ...commit, parents: [] }]);
  const taken = { from: empty, paths: changes.filter(({ after }) => !after).map(({ path }) => path) };
  const files = changes.filter(({ after }) => after).map(({ path, after }) => ({ path, content: after }));
  const [id] = await repository.write([{ ...commit, parents: [box.git('rev-parse', 'HEAD')], taken, files }]);
  return id;
}

renderTest('a planner returns its changes and reports, and writes and prints nothing', async () => {
  const { box, project, files } = await openProject();
  const writes = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write'));
  onTestFinished(() => vi.restoreAllMocks());
  const result = await planPin(project, ['dev/eu'], { version: '2.0.0' });

  for (const write of writes) expect(write).not.toHaveBeenCalled();
  expect(box.files()).toEqual(files);
  expect(result).toMatchObject({ refusal: undefined, isGated: false, unchanged: expect.arrayContaining(['prod/eu']) });
  expect(String(result.changes.find(({ path }) => path === 'addonpin.lock').after)).toContain('v2.0.0');
  expect(result.reports).toMatchObject([{ path: 'dev/eu', versions: [{ from: 'v1.0.0', to: 'v2.0.0' }] }]);
  expect(ids(result.reports[0].removed.map(({ id }) => id))).toEqual(['Service/buoy-gauges']);
});

renderTest('a refusal is returned with its report, and a refused or gated plan is not written', async () => {
  const settings = configMap('buoy-settings');
  const { box, project, files } = await openProject({
    'v1.0.0': {
      'install.yaml': `${settings}---\n${configMap('old')}---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: sea\n`,
    },
    'v2.0.0': { 'install.yaml': settings },
  });
  const plan = (options) => planUpdate(project, ['base'], { level: 'latest', ...options });

  const refused = await plan({});
  expect(refused.refusal.message).toContain('Namespace sea');
  expect(refused.refusal.remedy).toContain('--accept data-loss');
  expect(rulesOf(refused.reports[0])).toContain('data-loss');
  const gated = await plan({ accept: ['data-loss'], failOn: 'warning' });
  expect(gated).toMatchObject({ refusal: undefined, isGated: true });
  expect([writePlan(project, refused), writePlan(project, gated)]).toEqual([false, false]);
  expect(box.files()).toEqual(files);

  expect(writePlan(project, await plan({ accept: ['data-loss'] }))).toBe(true);
  expect(box.read('base/kustomization.yaml')).toContain('v2.0.0');
});

renderTest('one plan gives the same tree on a branch as on disk', async () => {
  const { box, project, files } = await openProject();
  const result = await planPin(project, ['dev/eu'], { version: '2.0.0' });
  // The split moves the patch file, so the plan deletes files as well as creating and editing them.
  expect(result.changes.filter(({ after }) => !after).map(({ path }) => path)).toEqual(['base/patch.yaml']);

  box.git('branch', 'pin', await commitChanges(box, result.changes));
  expect(box.files()).toEqual(files);
  writePlan(project, result);
  expect(box.git('rev-parse', 'pin^{tree}')).toBe(box.git('rev-parse', `${box.commit()}^{tree}`));
});
