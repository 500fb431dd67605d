// The order in which synced branches may advance.
import { Failure } from '../../base/failure.ts';
import { waveOf } from '../../formats/targets.ts';
import { manifestPath, type App } from './apps.ts';
import type { Fleet, Group } from './app-index.ts';
import { isEdited, isUnstaged } from './foreign.ts';
import { sourceDirectory } from './render-app.ts';
import { Standing } from '../../git/branch-refs.ts';

/** Environments can share a chart, and then only their Application files tell them apart. */
export function waveOfApp({ head: { view, top } }: Fleet, app: App): string | undefined {
  return waveOf(view, sourceDirectory(app, top)) ?? waveOf(view, app.place.file);
}

/** The apps of the nearest wave before this branch's that has any on another branch. */
export function earlierApps(fleet: Fleet, group: Group): App[] {
  const order = fleet.head.view.config.waves.map(({ name }) => name);
  const placeOf = (app: App): number => order.indexOf(waveOfApp(fleet, app) ?? '');
  const own = Math.max(...group.map(placeOf));
  const earlier = fleet.groups.flat().filter((app) => placeOf(app) >= 0 && placeOf(app) < own && !group.includes(app));
  const nearest = Math.max(...earlier.map(placeOf));
  return earlier.filter((app) => placeOf(app) === nearest);
}

/** Whether the synced branch has the very manifest that was hydrated for this dry commit. */
async function runsCommit(standing: Standing, app: App, drySha: string): Promise<boolean> {
  const [synced, staged] = await Promise.all(
    [app.syncBranch, app.branch].map(async (branch) =>
      (await standing.repository.files(standing.tip(branch))).get(manifestPath(app)),
    ),
  );
  if (!synced || !staged) return false;
  if ((await standing.drySha(app.branch)) === drySha) return synced === staged && !(await isEdited(standing, app));
  return (await standing.drySha(app.syncBranch)) === drySha && !(await isUnstaged(standing, app));
}

export async function requireEarlierWave(
  fleet: Fleet,
  standing: Standing,
  group: Group,
  drySha: string,
): Promise<void> {
  for (const app of earlierApps(fleet, group)) {
    const destination = fleet.destinationOf(app);
    const own =
      destination.remote === standing.remote
        ? standing
        : await Standing.read(destination, [app.branch, app.syncBranch], 'none');
    if (await runsCommit(own, app, drySha)) continue;
    const at = await own.drySha(app.syncBranch);
    const state =
      at === drySha ? `has another manifest for ${app.name}` : `is at ${at?.slice(0, 7) ?? 'no dry commit'}`;
    throw new Failure(
      `The earlier wave ${waveOfApp(fleet, app)} is not at ${drySha.slice(0, 7)}: ${app.syncBranch} ${state}.`,
      { remedy: 'Hydrate and promote that wave first.' },
    );
  }
}
