// Keeps one addon's failure from stopping the others. What is written is always one whole plan, proven as a whole.
import { uniqueBy } from '../../base/collections.ts';
import { asFailure, attempt, Failure, withLocation } from '../../base/failure.ts';
import { allTargets, loadParsers } from '../../formats/targets.ts';
import { read } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { viewOf, type Project, type View } from '../../project/project.ts';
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

/** The addons whose hosts do not answer. Finding them by a plan each would read the project once for each. */
async function unreachableAddons(
  view: View,
  fetcher: Fetcher,
  addons: ReadonlyMap<string, string>,
): Promise<AddonFailure[]> {
  const references = allTargets(await loadParsers(view))
    .flatMap((target) => read(view, target).references)
    .filter(({ remote, vendored, unpinnable }) => addons.has(remote.upstream) && !vendored && !unpinnable);
  const failures = uniqueBy(references, ({ remote }) => remote.upstream).map(
    async (reference): Promise<AddonFailure[]> => {
      const { upstream, addon } = reference.remote;
      const failure = await withLocation(reference, fetcher.current(reference.remote)).catch(asFailure);
      if (!(failure instanceof Failure) || failure.cause !== 'unreachable') return [];
      return [{ message: failure.message, place: failure.place, remedy: failure.remedy, addon, upstream, reports: [] }];
    },
  );
  return (await Promise.all(failures)).flat();
}

/**
 * Plans all addons together. If that fails or is refused, finds the addons at fault by halving, and plans the rest.
 * Halving also finds what no error could name, such as two upgrades that only break the build together.
 * An addon with a failed download is the likely cause, so it is tried by itself.
 */
export async function planPastFailures(
  planner: (subset: Subset) => Promise<PlanResult>,
  project: Project,
): Promise<PlanResult> {
  const shared = { found: new Map<string, string>(), fetcher: new Fetcher() };
  const whole = await planner({ ...shared, leavesOut: () => false }).catch(asFailure);
  const isGated = !(whole instanceof Failure) && whole.isGated;
  if (!faultOf(whole) || isGated || shared.found.size < 2) return orThrow(whole);

  // Planning keeps the process busy, so downloads that are still under way would time out.
  const suspects = await shared.fetcher.failedUpstreams();
  const addons = new Map(shared.found);
  const planOnly = (upstreams: readonly string[]): Promise<Outcome> =>
    planner({ ...shared, leavesOut: (upstream) => addons.has(upstream) && !upstreams.includes(upstream) }).catch(
      asFailure,
    );
  const withNone = await planOnly([]);
  // The fault is then not that of any addon.
  if (faultOf(withNone)) return orThrow(whole);

  let best = orThrow(withNone);
  const kept: string[] = [];
  const isDown = whole instanceof Failure && whole.cause === 'unreachable';
  // The lock may hold a merge conflict, which `sync` resolves.
  const view = isDown ? attempt(() => viewOf(project.tree)) : undefined;
  const failures = view && !(view instanceof Failure) ? await unreachableAddons(view, shared.fetcher, addons) : [];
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
  const open = all.filter((upstream) => !failures.some((failure) => failure.upstream === upstream));
  const others = open.filter((upstream) => !suspects.has(upstream));
  if (others.length > 0) await add(others, others.length === all.length ? whole : undefined);
  for (const upstream of open.filter((other) => suspects.has(other))) await add([upstream]);
  failures.sort((a, b) => all.indexOf(a.upstream) - all.indexOf(b.upstream));
  return { ...best, failures };
}
