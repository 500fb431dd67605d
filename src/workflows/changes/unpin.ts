import { truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { Project } from '../../project/project.ts';
import { conclude } from '../plan/conclude.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';
import { namedTargets, selectAddon, usesOf } from '../plan/uses.ts';
import { finishHints } from '../rollout/overlays.ts';

export async function planUnpin(project: Project, args: readonly string[], options: PlanOptions): Promise<PlanResult> {
  const plan = await Plan.open(project, options);
  const { view } = plan;
  const named = namedTargets(plan, args);
  // An overlay's patch file is named along with it, but only the overlay can remove that override.
  const apart = named.flatMap((target) => usesOf(view, [target]));
  const uses = selectAddon(apart, options.addon, args, { single: false, withLoaded: true });
  const pinned = uses.filter(({ target, upstream }) =>
    target.format.inheritance.overridden(view, target.path).includes(upstream),
  );

  const own = uses.find(({ target, references }) => references.some(({ owner }) => owner === target.path));
  if (pinned.length === 0 && own) {
    const [place] = own.references;
    const message = `${truncate(args)} has no base to inherit ${place.remote.addon} from: it holds the reference itself.`;
    throw new Failure(message, { place, remedy: 'Change its version with `addonpin pin --version`.' });
  }
  for (const { target, scope } of named) if (scope === undefined) plan.name(target);
  for (const { target, upstream } of selectAddon(pinned, undefined, args, {
    single: pinned.length > 0,
    withLoaded: true,
  })) {
    plan.name(target);
    plan.allowChange(target, upstream);
    await target.format.inheritance.removeOverride(plan, target.path, upstream);
  }
  await Promise.all([...plan.named.values()].map((target) => plan.lockNew(target)));
  const result = await conclude(plan);
  const { refusal } = result;
  const [hint] = refusal
    ? finishHints(
        plan.before,
        pinned.map(({ upstream }) => upstream),
      )
    : [];
  return refusal && hint
    ? { ...result, refusal: { ...refusal, remedy: `${refusal.remedy}\n${hint.message} ${hint.remedy}` } }
    : result;
}
