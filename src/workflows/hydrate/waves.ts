// The order in which synced branches may advance.
import { Failure } from '../../base/failure.ts';
import { waveOf } from '../../formats/targets.ts';
import { BranchRefs } from '../../git/branch-refs.ts';
import type { AppIndex, Group } from './app-index.ts';
import { manifestPath, type App } from './apps.ts';
import { isEdited, isUnstaged } from './foreign.ts';
import { sourceDirectory } from './render-app.ts';

/** Environments can share a chart, and then only their Application files tell them apart. */
export function waveOfApp({ head: { view, top } }: AppIndex, app: App): string | undefined {
  return waveOf(view, sourceDirectory(app, top)) ?? waveOf(view, app.place.file);
}

/** The apps on other branches that belong to the closest earlier wave. */
export function earlierApps(appIndex: AppIndex, group: Group): App[] {
  const order = appIndex.head.view.config.waves.map(({ name }) => name);
  const waveIndex = (app: App): number => order.indexOf(waveOfApp(appIndex, app) ?? '');
  const own = Math.max(...group.map(waveIndex));
  const earlier = appIndex.groups
    .flat()
    .filter((app) => waveIndex(app) >= 0 && waveIndex(app) < own && !group.includes(app));
  const nearest = Math.max(...earlier.map(waveIndex));
  return earlier.filter((app) => waveIndex(app) === nearest);
}

/** Whether the synced branch has exactly the manifest that was hydrated from this dry commit. */
async function runsCommit(branchRefs: BranchRefs, app: App, drySha: string): Promise<boolean> {
  const [synced, staged] = await Promise.all(
    [app.syncBranch, app.branch].map(async (branch) =>
      (await branchRefs.repository.files(branchRefs.tip(branch))).get(manifestPath(app)),
    ),
  );
  if (!synced || !staged) return false;
  if ((await branchRefs.drySha(app.branch)) === drySha) return synced === staged && !(await isEdited(branchRefs, app));
  return (await branchRefs.drySha(app.syncBranch)) === drySha && !(await isUnstaged(branchRefs, app));
}

export async function requireEarlierWave(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  group: Group,
  drySha: string,
): Promise<void> {
  for (const app of earlierApps(appIndex, group)) {
    const destination = appIndex.destinationOf(app);
    const own =
      destination.remote === branchRefs.remote
        ? branchRefs
        : await BranchRefs.read(destination, [app.branch, app.syncBranch], 'none');
    if (await runsCommit(own, app, drySha)) continue;
    const at = await own.drySha(app.syncBranch);
    const state =
      at === drySha ? `has another manifest for ${app.name}` : `is at ${at?.slice(0, 7) ?? 'no dry commit'}`;
    throw new Failure(
      `The earlier wave ${waveOfApp(appIndex, app)} is not at ${drySha.slice(0, 7)}: ${app.syncBranch} ${state}.`,
      { remedy: 'Hydrate and promote that wave first.' },
    );
  }
}
