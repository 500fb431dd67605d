// No held or reverted release reaches a further target, in generated histories that real kustomize judges.
// PROPERTY_RUNS and PROPERTY_SEED widen the search.
import fc from 'fast-check';
import { expect } from 'vitest';
import { manifests } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const TARGETS = ['dev', 'stage', 'prod'];
const TAGS = ['v1.0.0', 'v1.1.0', 'v1.1.1', 'v1.2.0', 'v1.2.1', 'v1.3.0', 'v1.3.1', 'v1.4.0', 'v1.4.1'];
const WAVES = `waves:\n${TARGETS.map((name) => `- { name: w-${name}, targets: [${name}] }\n`).join('')}holds:\n`;

/** Each round has a mishap, may bring a release, and then lets the rollout go on. */
const rounds = fc.array(
  fc.record({
    mishap: fc.constantFrom('rollback', 'revert', 'hold', 'pin back'),
    target: fc.nat(TARGETS.length - 1),
    hasRelease: fc.boolean(),
    updates: fc.array(fc.constantFrom('update', 'update', 'update --addon buoy --urgent leak'), {
      minLength: 1,
      maxLength: 2,
    }),
  }),
  { minLength: 2, maxLength: 4 },
);

async function play(headStart, history) {
  const box = await sandbox();
  const unreleased = [...TAGS];
  const release = (tag = unreleased.shift()) =>
    box.publish('buoy', { [tag]: { 'install.yaml': manifests('buoy', tag) } });
  release();
  box.write({
    'base/kustomization.yaml': `resources:\n- ${box.raw('buoy', TAGS[0])}\n`,
    ...Object.fromEntries(TARGETS.map((name) => [`${name}/kustomization.yaml`, 'resources:\n- ../base\n'])),
    '.addonpinrc': WAVES,
  });
  await box.ok('pin .');
  box.commit();
  release();

  const held = new Set();
  const [had, left] = [TARGETS.map(() => new Set([0])), TARGETS.map(() => new Set())];
  let now = TARGETS.map(() => 0);
  /** Commits, and returns the index of each target that has moved. Versions are indexes of TAGS. */
  const observe = async () => {
    box.commit();
    const renders = await Promise.all(TARGETS.map((name) => box.build(name)));
    const earlier = now;
    now = renders.map((render) => TAGS.indexOf(/buoy:(v[\d.]+)/.exec(render)[1]));
    now.forEach((version, index) => {
      for (const old of had[index]) if (old > version) left[index].add(old);
      left[index].delete(version);
      had[index].add(version);
    });
    return [...now.keys()].filter((index) => now[index] !== earlier[index]);
  };
  const update = async (line) => {
    const stopped = TARGETS.map((_name, index) => [...held, ...left.slice(0, index + 1).flatMap((set) => [...set])]);
    await box.ok(line);
    for (const index of await observe()) expect(stopped[index], `${line}: ${TARGETS[index]}`).not.toContain(now[index]);
  };

  for (let step = 0; step < headStart; step++) await update('update');
  expect(now[0]).toBe(1);
  for (const { mishap, target, hasRelease, updates } of history) {
    const bad = Math.max(...now);
    if (mishap === 'revert') {
      const last = box.git('log', '-1', '--format=%H', '--', 'addonpin.lock', 'base', ...TARGETS);
      if (
        box.git('rev-list', '--count', last) !== '1' &&
        !box.git('show', '--name-only', last).includes('.addonpinrc')
      ) {
        box.git('revert', '--no-commit', last);
      }
    } else if (mishap === 'pin back') await box.ok(`pin --version ${TAGS[0]} ${TARGETS[target]}`);
    else if (bad > 0) {
      held.add(bad);
      const item = `- { addon: buoy, version: ${TAGS[bad]}, reason: sinks }\n`;
      if (mishap === 'hold') box.write({ '.addonpinrc': box.read('.addonpinrc') + item });
      else await box.ok(`rollback --addon buoy --reason sinks --version ${TAGS[bad]}`);
    }
    const moved = await observe();
    if (mishap === 'rollback' && bad > 0) {
      expect(Math.max(...now)).toBeLessThan(bad);
      for (const index of moved) expect(held).not.toContain(now[index]);
    }
    if (hasRelease) release();
    for (const line of updates) await update(line);
  }
  // Whatever has happened, a new release is still taken.
  release(TAGS.at(-1));
  await update('update');
  expect(now[0]).toBe(TAGS.length - 1);
  await box.ok('check');
}

const numRuns = Number(process.env.PROPERTY_RUNS ?? 4);

renderTest(
  'no held or reverted release reaches a further target',
  () =>
    fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: 4 }), rounds, play), {
      numRuns,
      seed: Number(process.env.PROPERTY_SEED ?? 2404),
      endOnFailure: true,
    }),
  numRuns * 60_000,
);
