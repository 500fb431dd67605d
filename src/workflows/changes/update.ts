import { groupBy, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { NO_INHERITANCE, type Reference } from '../../model/format.ts';
import { describeHold, holdOn } from '../../project/policy.ts';
import type { Project } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';
import { applyFixes } from '../fix/fix.ts';
import { conclude } from '../plan/conclude.ts';
import { withoutLeftFloating } from '../plan/left-floating.ts';
import { prepareUpdate, type UpdateOptions } from '../rollout/newest.ts';
import { Plan } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';
import { inPinningOrder, namedTargets, selectAddon, usesOf, type VersionUse } from '../plan/uses.ts';
import { historyOf } from '../rollout/history.ts';
import { noteHold } from '../rollout/holds.ts';
import { requireMatchingWaves, requireOneWave, spansWaves, wavesOf } from '../rollout/membership.ts';
import { deployedUses } from '../rollout/overlays.ts';
import { finishAfterWaves, prepareStep, takeStep } from '../rollout/waves.ts';

function placeKey({ file, remote }: Reference): string {
  return `${file}\n${remote.text}`;
}

function withoutHeld(plan: Plan, uses: readonly VersionUse[], { urgent }: UpdateOptions): VersionUse[] {
  return uses.filter(({ references }) => {
    const hold = holdOn(plan.view.config, references[0].remote);
    if (hold && urgent) throw new Failure(describeHold(hold), { remedy: 'Remove the hold from .addonpinrc first.' });
    if (hold) noteHold(plan, { rule: 'held', severity: 'note', message: describeHold(hold) });
    return !hold;
  });
}

export async function planUpdate(project: Project, args: readonly string[], given: UpdateOptions): Promise<PlanResult> {
  const { urgent } = given;
  if (urgent && given.addon === undefined) throw new Failure('--urgent needs --addon, to say which patch is urgent.');
  const options: UpdateOptions = urgent ? { ...given, level: 'patch' } : given;
  const plan = await Plan.open(project, options);
  const { before, view } = plan;
  const where = args.length > 0 ? args : [plan.project.root];
  const named = namedTargets(plan, where, { wholeProject: true });
  const selected = selectAddon(usesOf(view, named), options.addon, args.length > 0 ? args : ['The project'], {
    single: false,
  });
  const uses = await withoutLeftFloating(plan, withoutHeld(plan, selected, options), args);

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

  const moving = followsWaves && !urgent ? chosen.filter(({ move }) => move) : [];
  for (const group of groupBy(moving, ({ upstream }) => upstream).values()) requireOneWave(before, group);
  for (const { move, ...use } of inPinningOrder(view, chosen)) {
    if (!move) continue;
    plan.name(use.target);
    if (use.target.format.inheritance !== NO_INHERITANCE) plan.noteOverride(use);
    await plan.move(use, move);
  }
  for (const { waves, step } of steps) if (step.length > 0) await takeStep(plan, waves, step);
  for (const { upstream, waves, step } of steps) {
    if (step.length === 0 && !urgent) await finishAfterWaves(plan, waves, upstream, isInScope);
  }
  const note = (message: string, remedy?: string) =>
    plan.notes.push({ rule: 'rollout', severity: 'note', message, remedy });
  if (urgent && plan.reached.size > 0) {
    const message = `This update waits for no wave, soak or release age: ${urgent}`;
    plan.notes.push({ rule: 'urgent', severity: 'note', message });
  } else if (urgent && uses.length > 0) note(`No target has a newer patch of ${options.addon} to take.`);
  if (steps.some(({ step }) => step.length > 0) && (await historyOf(project, before).isShallow())) {
    note('A shallow clone cannot show whether a wave has gone back from a release.', 'Fetch the whole history.');
  }
  await applyFixes(plan);
  return conclude(plan, { isUpgrade: true });
}
