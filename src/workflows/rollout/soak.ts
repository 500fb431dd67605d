// How long a wave has run a release: by its synced branches where it has them, and by the history of its sources.
import { truncate, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { durationMs } from '../../project/policy.ts';
import type { Project, View } from '../../project/project.ts';
import type { VersionUse } from '../plan/uses.ts';
import { historyOf } from './history.ts';
import { renderedOf } from './synced.ts';

/** Undefined once the wave has soaked. Otherwise the words that complete "It waits". */
export async function soakingUntil(
  { project, before: view }: { project: Project; before: View },
  uses: readonly VersionUse[],
  release: string,
  soak: string | undefined,
): Promise<string | undefined> {
  const duration = durationMs(soak);
  const history = historyOf(project, view);
  if (duration === 0) return undefined;
  if (!project.checkout) return 'for a git history to measure the soak by';
  if (await history.isShallow()) return 'for a full clone, since a shallow one cannot show how long it has soaked';
  let end: number | undefined;
  // A target that joined the wave later does not start its soak again.
  for await (const { releases, since } of history.states(uses)) {
    if (releases.join() !== release) break;
    end = since && since.getTime() + duration;
    if (end !== undefined && end <= Date.now()) break;
  }
  if (end === undefined) return `until ${soak} after that is committed`;

  const rendered = await Promise.all(uses.map((use) => renderedOf(project, view, use))).catch(asFailure);
  if (rendered instanceof Failure) return `until its synced branches can be read (${rendered.message})`;
  const unsynced = rendered.flat().filter(({ synced }) => synced.join() !== release);
  const branches = unique(unsynced.map(({ branch }) => branch));
  if (branches.length > 0) return `until ${soak} after that reaches ${truncate(branches, 3)}`;
  end = Math.max(end, ...rendered.flat().map(({ since }) => (since?.getTime() ?? 0) + duration));
  return end <= Date.now() ? undefined : `until ${new Date(end).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}
