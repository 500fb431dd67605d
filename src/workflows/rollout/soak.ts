// How long a wave has held a version, by the history of the checkout.
import { memoize, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { loadParsers } from '../../formats/targets.ts';
import { Repository } from '../../git/repository.ts';
import { exists, read } from '../../model/format.ts';
import { readLock } from '../../project/lock.ts';
import { durationMs } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { git } from '../../system/git.ts';
import { TreeAtRef } from '../../tree/tree-at-ref.ts';
import type { Plan } from '../plan/plan.ts';
import type { Use } from '../plan/uses.ts';
import { releasesOf, usesIn } from './overlays.ts';

const views = new WeakMap<Plan, Map<string, Promise<View | Failure>>>();

function viewAt(plan: Plan, checkout: string, commit: string): Promise<View | Failure> {
  const open = async (): Promise<View> => {
    const tree = await TreeAtRef.open(checkout, plan.project.tree, commit);
    return loadParsers({ tree, config: plan.before.config, lock: readLock(tree) });
  };
  return memoize(
    memoize(views, plan, () => new Map()),
    commit,
    () => open().catch(asFailure),
  );
}

/** A target that joined the wave later does not start its soak again. */
function holds(view: View | Failure, uses: readonly Use[], release: string): boolean {
  if (view instanceof Failure) return false;
  const then = uses.flatMap(({ target, upstream }) =>
    exists(view, target) ? usesIn(view, target).filter((use) => use.upstream === upstream) : [],
  );
  const releases = releasesOf(view, then);
  return releases.length === 1 && releases[0] === release;
}

/** Undefined once the wave has soaked. Otherwise the words that complete "It waits". */
export async function soakingUntil(
  plan: Plan,
  uses: readonly Use[],
  release: string,
  soak: string | undefined,
): Promise<string | undefined> {
  const duration = durationMs(soak);
  const { checkout, root } = plan.project;
  if (duration === 0) return undefined;
  if (!checkout) return 'for a git history to measure the soak by';
  if (await new Repository(checkout).isShallow()) {
    return 'for a full clone, since a shallow one cannot show how long it has soaked';
  }
  const files = unique(uses.flatMap(({ target }) => read(plan.before, target).inputs()));
  if (!holds(await viewAt(plan, checkout, 'HEAD'), uses, release)) return `until ${soak} after that is committed`;
  // The first parents are the states of this branch, so a version counts from its merge.
  const input = ['HEAD', '--', ...files.map((file) => `:(literal)${file}`), ''].join('\n');
  const log = await git(['rev-list', '--first-parent', '--timestamp', '--stdin'], { cwd: root, input });
  let end = Date.now() + duration;
  for (const [seconds, commit = ''] of log.split('\n').map((line) => line.split(' '))) {
    if (end <= Date.now() || !holds(await viewAt(plan, checkout, commit), uses, release)) break;
    end = Number(seconds) * 1000 + duration;
  }
  return end <= Date.now() ? undefined : `until ${new Date(end).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}
