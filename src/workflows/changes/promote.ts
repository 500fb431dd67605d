import { groupBy, truncate, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { Project } from '../../project/project.ts';
import { conclude } from '../plan/conclude.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import { preparePromotion } from '../plan/promotion.ts';
import type { PlanResult } from '../plan/result.ts';
import { inPinningOrder, namedTargets, selectAddon, usesOf, type VersionUse } from '../plan/uses.ts';
import { finishHints } from '../rollout/overlays.ts';

interface PromoteOptions extends PlanOptions {
  vendor?: boolean;
}

export async function planPromote(
  project: Project,
  [from = '', ...to]: readonly string[],
  options: PromoteOptions,
): Promise<PlanResult> {
  const plan = await Plan.open(project, options);
  const { view } = plan;
  const usesIn = (args: readonly string[]): VersionUse[] =>
    selectAddon(usesOf(view, namedTargets(plan, args)), options.addon, args, { single: false, withLoaded: true });
  const sources = groupBy(
    usesIn([from]).flatMap(({ references }) => references),
    ({ remote }) => remote.upstream,
  );
  const shared = usesIn(to).flatMap((use) => {
    const given = sources.get(use.upstream);
    return given && given[0].remote.kind !== 'unsupported' ? [{ use, given }] : [];
  });
  if (shared.length === 0) {
    throw new Failure(`${from} and ${truncate(to)} have no addon in common.`, {
      remedy: 'Run `addonpin list` to see what each uses.',
    });
  }

  for (const { use } of shared) plan.name(use.target);
  // Skip addons that FROM and TO inherit from the same reference, so that they cannot block the others.
  const differing = shared.filter(({ use, given }) => use.references.some((reference) => !given.includes(reference)));
  const prepared = await Promise.all(
    (differing.length > 0 ? differing : shared).map(({ use, given }) =>
      preparePromotion(plan, use, given, project.pathOf(from), options),
    ),
  );
  for (const { move, ...use } of inPinningOrder(view, prepared)) if (move) await plan.move(use, move);
  plan.notes.push(...finishHints(view, unique(shared.map(({ use }) => use.upstream))));
  return conclude(plan);
}
