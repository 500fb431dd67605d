// After one random edit to a generated repository, the gate must report the removals that the real tools show.
// FUZZ_RUNS and FUZZ_SEED widen the search. To repeat a case, set FUZZ_SEED to its seed and FUZZ_RUNS to 1.
import { expect } from 'vitest';
import { findingsOf, fleetBox } from '../support/flux.js';
import { testWith } from '../support/tools.js';
import { applicationSetLayout, argoLayout, fluxLayout, kustomizeLayout, sourcesLayout } from './support/layouts.js';
import { deployedObjects, losses, nameOf, RenderError } from './support/oracle.js';
import { Repository } from './support/repository.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 35);
const FIRST_SEED = Number(process.env.FUZZ_SEED ?? 1);
const LAYOUTS = [kustomizeLayout, argoLayout, fluxLayout, argoLayout, fluxLayout, applicationSetLayout, sourcesLayout];

const gateTest = testWith('kustomize', 'helm', 'flux');
const distinct = (names) => [...new Set(names)].sort((a, b) => a.localeCompare(b));
const outcomes = { removal: 0, 'no removal': 0, broken: 0, unproven: 0 };

async function checkCase(seed, layout) {
  const { box, charts } = await fleetBox();
  const repo = new Repository(seed);
  const entries = layout(repo, charts);
  repo.writeTo(box.root);
  box.commit();
  const before = await deployedObjects(box, entries);
  const edit = repo.edit();
  repo.writeTo(box.root);
  const after = await deployedObjects(box, entries).catch((error) => {
    if (!(error instanceof RenderError)) throw error;
  });

  const { code, stdout, stderr } = await box.run('diff --base HEAD --fail-on error --json');
  expect([0, 1], `${edit}\n${stderr}`).toContain(code);
  const report = JSON.parse(stdout);
  const errors = findingsOf(report).filter(({ severity }) => severity === 'error');
  const withRule = (...rules) => errors.filter(({ rule }) => rules.includes(rule));
  if (!after) {
    expect(withRule('build-broken', 'unproven'), edit).not.toEqual([]);
    expect(code, edit).toBe(1);
    return 'broken';
  }
  if (withRule('unproven').length > 0) return 'unproven';

  const lost = losses(before, after);
  const claims = lost.filter(({ body, isDeleted }) => isDeleted && body.kind === 'PersistentVolumeClaim');
  // The report names a cluster only where the cluster is a target.
  const placed = (cluster, name) => (layout === kustomizeLayout ? `${cluster}: ${name}` : name);
  const reported = {
    removed: distinct(report.targets.flatMap(({ path, removed }) => removed.map((id) => placed(path, nameOf(id))))),
    dataLoss: distinct(withRule('data-loss').map(({ object }) => nameOf(object))),
    broken: withRule('build-broken').map(({ message }) => message),
    code,
  };
  expect(reported, edit).toEqual({
    removed: distinct(lost.map(({ cluster, name }) => placed(cluster, name))),
    dataLoss: distinct(claims.map(({ name }) => name)),
    broken: [],
    code: claims.length > 0 ? 1 : 0,
  });
  return lost.length > 0 ? 'removal' : 'no removal';
}

for (let seed = FIRST_SEED; seed < FIRST_SEED + RUNS; seed++) {
  const layout = LAYOUTS[seed % LAYOUTS.length];
  gateTest(`the gate reports what the real tools remove: ${layout.name}, seed ${seed}`, async () => {
    outcomes[await checkCase(seed, layout)]++;
  });
}

gateTest('the gate answers "unproven" for less than 5% of the edits', async ({ annotate }) => {
  await annotate(JSON.stringify(outcomes));
  expect(outcomes.unproven).toBeLessThan(RUNS * 0.05);
});
