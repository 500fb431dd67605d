import { groupBy, unique } from '../../base/collections.ts';
import { NO_INHERITANCE, type Reference } from '../../model/format.ts';
import type { Project } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';
import { applyFixes } from '../fix/fix.ts';
import { conclude } from '../plan/conclude.ts';
import { withoutLeftFloating } from '../plan/left-floating.ts';
import { prepareUpdate, type UpdateOptions } from '../plan/newest.ts';
import { Plan } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';
import { inPinningOrder, namedTargets, selectAddon, usesOf, type VersionUse } from '../plan/uses.ts';
import { requireMatchingWaves, requireOneWave, spansWaves, wavesOf } from '../rollout/membership.ts';
import { deployedUses } from '../rollout/overlays.ts';
import { finishAfterWaves, prepareStep, takeStep } from '../rollout/waves.ts';

function placeKey({ file, remote }: Reference): string {
  return `${file}\n${remote.text}`;
}

export async function planUpdate(
  project: Project,
  args: readonly string[],
  options: UpdateOptions,
): Promise<PlanResult> {
  const plan = await Plan.open(project, options);
  const { before, view } = plan;
  const where = args.length > 0 ? args : [plan.project.root];
  const named = namedTargets(plan, where, { wholeProject: true });
  const selected = selectAddon(usesOf(view, named), options.addon, args.length > 0 ? args : ['The project'], {
    single: false,
  });
  const uses = await withoutLeftFloating(plan, selected, args);

  const scopes = where.map((argument) => project.pathOf(argument));
  const isInScope = ({ target }: VersionUse): boolean => scopes.some((scope) => isWithin(target.path, scope));
  // A target or a wave that the user names moves at once.
  const followsWaves = scopes.every((scope) => scope === '.')
    ? view.config.waves.length > 0
    : named.every(({ scope }) => scope !== undefined) && spansWaves(before, scopes);
  if (followsWaves) requireMatchingWaves(before);
  const left = new Set(selected.flatMap(({ references }) => references.map(placeKey)));
  for (const reference of uses.flatMap(({ references }) => references)) left.delete(placeKey(reference));
  const rollouts = (followsWaves ? unique(uses.map(({ upstream }) => upstream)) : []).flatMap((upstream) => {
    const deployed = deployedUses(before).get(upstream) ?? [];
    const waves = wavesOf(
      before,
      deployed.filter(({ references }) => !references.some((reference) => left.has(placeKey(reference)))),
    );
    return waves.some((wave) => wave.uses.some(isInScope)) ? [{ upstream, waves }] : [];
  });
  const direct = options.subset?.skipsNewReleases
    ? []
    : uses.filter(({ upstream }) => !rollouts.some((rollout) => rollout.upstream === upstream));
  const [chosen, steps] = await Promise.all([
    Promise.all(direct.map((use) => prepareUpdate(plan, use, options))),
    Promise.all(
      rollouts.map(async (rollout) => ({
        ...rollout,
        step: await prepareStep(plan, rollout.waves, options, isInScope),
      })),
    ),
  ]);

  const moving = followsWaves ? chosen.filter(({ move }) => move) : [];
  for (const group of groupBy(moving, ({ upstream }) => upstream).values()) requireOneWave(before, group);
  for (const { move, ...use } of inPinningOrder(view, chosen)) {
    if (!move) continue;
    plan.name(use.target);
    if (use.target.format.inheritance !== NO_INHERITANCE) plan.noteOverride(use);
    await plan.move(use, move);
  }
  for (const { waves, step } of steps) if (step.length > 0) await takeStep(plan, waves, step);
  for (const { upstream, waves, step } of steps) {
    if (step.length === 0) await finishAfterWaves(plan, waves, upstream, isInScope);
  }
  await applyFixes(plan);
  return conclude(plan, { isUpgrade: true });
}
