// Keeps one addon's failure from stopping the others. What is written is always one whole plan, proven as a whole.
import { asFailure, Failure } from '../../base/failure.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { Subset } from './plan.ts';
import type { AddonFailure, PlanResult } from './result.ts';

type Outcome = PlanResult | Failure;

function faultOf(outcome: Outcome): Omit<AddonFailure, 'addon' | 'upstream'> | undefined {
  const [fault, reports] = outcome instanceof Failure ? [outcome, []] : [outcome.refusal, outcome.reports];
  return fault && { message: fault.message, place: fault.place, remedy: fault.remedy, reports };
}

function orThrow(outcome: Outcome): PlanResult {
  if (outcome instanceof Failure) throw outcome;
  return outcome;
}

/**
 * Plans all addons together. If that fails or is refused, finds the addons at fault by halving, and plans the rest.
 * Halving also finds what no error could name, such as two upgrades that only break the build together.
 * An addon with a failed download is the likely cause, so it is tried by itself.
 */
export async function planPastFailures(planner: (subset: Subset) => Promise<PlanResult>): Promise<PlanResult> {
  const shared = { found: new Map<string, string>(), fetcher: new Fetcher() };
  const whole = await planner({ ...shared, leavesOut: () => false }).catch(asFailure);
  const isGated = !(whole instanceof Failure) && whole.isGated;
  if (!faultOf(whole) || isGated || shared.found.size < 2) return orThrow(whole);

  // Planning keeps the process busy, so downloads that are still under way would time out.
  const suspects = await shared.fetcher.failedUpstreams();
  const addons = new Map(shared.found);
  const planOnly = (upstreams: readonly string[]): Promise<Outcome> =>
    planner({ ...shared, leavesOut: (one) => addons.has(one) && !upstreams.includes(one) }).catch(asFailure);
  const withNone = await planOnly([]);
  // The fault is then not that of any addon.
  if (faultOf(withNone)) return orThrow(whole);

  let best = orThrow(withNone);
  const kept: string[] = [];
  const failures: AddonFailure[] = [];
  const add = async (upstreams: readonly string[], known?: Outcome): Promise<void> => {
    const outcome = known ?? (await planOnly([...kept, ...upstreams]));
    const fault = faultOf(outcome);
    const [upstream = ''] = upstreams;
    if (!fault) {
      kept.push(...upstreams);
      best = orThrow(outcome);
    } else if (upstreams.length === 1) {
      const addon = addons.get(upstream) ?? upstream;
      const reports = fault.reports.filter(({ versions }) => versions.some((move) => move.addon === addon));
      failures.push({ ...fault, addon, upstream, reports });
    } else {
      const half = Math.ceil(upstreams.length / 2);
      await add(upstreams.slice(0, half));
      await add(upstreams.slice(half));
    }
  };
  const all = [...addons.keys()];
  const others = all.filter((one) => !suspects.has(one));
  if (others.length > 0) await add(others, others.length === all.length ? whole : undefined);
  for (const one of all) if (suspects.has(one)) await add([one]);
  failures.sort((a, b) => all.indexOf(a.upstream) - all.indexOf(b.upstream));
  return { ...best, failures };
}
