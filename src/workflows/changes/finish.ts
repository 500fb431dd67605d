import { Failure } from '../../base/failure.ts';
import { targetAt, targetsReached } from '../../formats/targets.ts';
import { matchesAddon } from '../../project/policy.ts';
import type { Project } from '../../project/project.ts';
import { conclude } from '../plan/conclude.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';
import { finishRollout, lagging } from '../rollout/finish.ts';
import { isComplete, rolloutOver, rolloutsOf } from '../rollout/overlays.ts';

export async function planFinish(
  project: Project,
  [argument]: readonly string[],
  options: PlanOptions,
): Promise<PlanResult> {
  const plan = await Plan.open(project, options);
  const { before } = plan;
  const where = argument === undefined ? '.' : project.pathOf(argument);
  const named = new Set(targetsReached(before, where).map(({ path }) => path));
  const layer = targetAt(before, where);
  const rollouts = rolloutsOf(before)
    .filter(({ bases }) => bases.some(({ references }) => matchesAddon(options.addon, references[0].remote)))
    .flatMap((rollout) =>
      rollout.bases.some(({ target }) => named.has(target.path))
        ? [rollout]
        : ((layer && rolloutOver(before, rollout, layer)) ?? []),
    );
  if (rollouts.length === 0) {
    const what = `No overlay overrides ${options.addon ?? 'a version'} of ${argument ?? 'a base'}, so there is no rollout to finish.`;
    throw new Failure(what, {
      remedy: `${argument === undefined ? '' : 'Name the base, and not an overlay. '}\`addonpin list\` shows where each version is written.`,
    });
  }
  const complete = rollouts.filter((rollout) => isComplete(before, rollout));
  const unfinished = rollouts
    .filter((rollout) => !complete.includes(rollout))
    .map((rollout) => lagging(before, rollout));
  if (complete.length === 0) {
    throw new Failure(unfinished.map(({ message }) => message).join('\n'), { remedy: unfinished[0]?.remedy });
  }
  for (const rollout of complete) await finishRollout(plan, rollout);
  for (const { message, remedy } of unfinished) plan.notes.push({ rule: 'rollout', severity: 'note', message, remedy });
  return conclude(plan);
}
