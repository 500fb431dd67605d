// Plans each addon's update by itself, from the files of one commit.
import { truncate, unique } from '../../base/collections.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { LOCK_FILE } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import type { Change } from '../../tree/draft.ts';
import { safeName } from '../../tree/paths.ts';
import type { Subset } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';

export interface Step {
  addon: string;
  upstream: string;
  result: PlanResult;
}

export type Planner = (subset: Subset) => Promise<PlanResult>;

/** The name of each addon that the command covers, by upstream, and a function that plans one of them. */
export async function openSteps(planner: Planner, view: View) {
  const shared = { fetcher: new Fetcher(), view };
  const found = new Map<string, string>();
  await planner({ ...shared, found, leavesOut: () => true });
  const plan = (upstream: string): Promise<PlanResult> =>
    planner({ ...shared, found: new Map(), leavesOut: (other) => other !== upstream && found.has(other) });
  return { found, plan };
}

/** The versions that the step moves to. Their names come from upstream, so only plain characters are kept. */
function versionsOf({ result }: Step): string[] {
  const moves = result.reports.flatMap(({ versions }) => versions).filter(({ from, to }) => from !== to);
  return unique(moves.flatMap(({ to }) => to?.split(', ').map(safeName) ?? [])).sort();
}

export function titleOf(step: Step): string {
  const [versions, addon] = [versionsOf(step), safeName(step.addon)];
  return versions.length > 0 ? `Update ${addon} to ${truncate(versions, 3)}` : `Finish the rollout of ${addon}`;
}

export function digestOf(changes: readonly Change[]): string {
  return sha256(JSON.stringify(changes.map(({ path, after }) => [path, after && sha256(after)])));
}

/** What a person declines by closing the step's pull request: its versions, or its edits if it moves no version. */
export function proposalOf(step: Step): string {
  const edits = step.result.changes.filter(({ path }) => path !== LOCK_FILE);
  return sha256(versionsOf(step).join() || digestOf(edits)).slice(0, 16);
}
