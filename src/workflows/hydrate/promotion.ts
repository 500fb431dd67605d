// Works out which files a synced branch takes from its staging branch.
import { unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import { now } from '../../git/fast-import.ts';
import type { Update } from '../../git/publish.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import type { Report } from '../../report/report.ts';
import { dirname, isWithin } from '../../tree/paths.ts';
import type { AppIndex, Group } from './app-index.ts';
import { reportApp } from './app-report.ts';
import { manifestPath, outputPath } from './apps.ts';
import { isEdited, straysOn } from './foreign.ts';

export interface Promotion {
  group: Group;
  synced: string;
  staged: string;
  drySha: string;
  /** The files that would change on the synced branch. */
  paths: string[];
}

async function requireHydrated(branchRefs: BranchRefs, group: Group): Promise<void> {
  const [{ branch }] = group;
  const [stray] = await straysOn(branchRefs, group, branch);
  if (stray) throw new Failure(stray.message, { remedy: stray.remedy });
  for (const app of group) {
    if (!(await isEdited(branchRefs, app))) continue;
    throw new Failure(`${manifestPath(app)} on ${branch} was edited by hand.`, {
      remedy: 'Make the change in the source. `addonpin hydrate --push` restores the file.',
    });
  }
}

/** Takes the apps' files as staged. Other files are taken only if the staging branch has changed them. */
export async function readPromotion(appIndex: AppIndex, branchRefs: BranchRefs, group: Group): Promise<Promotion> {
  const { repository } = branchRefs;
  const [{ branch, syncBranch }] = group;
  const [synced, staged, drySha] = [
    branchRefs.tip(syncBranch),
    branchRefs.tip(branch),
    await branchRefs.drySha(branch),
  ];
  if (!synced || !staged || !drySha) {
    throw new Failure(`Nothing is staged on ${branch}.`, { remedy: 'Run `addonpin hydrate --push` first.' });
  }
  await requireHydrated(branchRefs, group);
  const base = await repository.mergeBase(synced, staged);
  const [live, next, common] = await Promise.all([
    repository.files(synced),
    repository.files(staged),
    repository.files(base),
  ]);
  const neighbours = appIndex.neighboursOf(group);
  const isTaken = async (path: string): Promise<boolean> => {
    const owner = neighbours.find((app) => isWithin(path, outputPath(app)));
    if (owner && (next.has(path) || !group.includes(owner))) return group.includes(owner);
    // After a squash merge the merge base is old, so a deletion shows only in the staging branch's history.
    if (!next.has(path)) return (await repository.versionsOfFile(staged, path)).includes(live.get(path) ?? '');
    return base ? next.get(path) !== common.get(path) : !live.has(path);
  };
  const differing = unique([...live.keys(), ...next.keys()]).filter((path) => live.get(path) !== next.get(path));
  const paths: string[] = [];
  for (const path of differing) if (base === synced || (await isTaken(path))) paths.push(path);
  const metadata = paths.length > 0 ? differing.filter((path) => path === 'hydrator.metadata') : [];
  return { group, synced, staged, drySha, paths: unique([...paths, ...metadata]) };
}

/** Builds a report for each changed manifest, including those of removed apps. */
export async function reportPromotion(
  appIndex: AppIndex,
  { group, synced, staged, drySha, paths }: Promotion,
  settings: ReportSettings,
): Promise<Report[]> {
  const reports: Report[] = [];
  for (const path of paths.filter((one) => one.endsWith('/manifest.yaml'))) {
    const known = group.find((one) => manifestPath(one) === path);
    const app = known ?? { ...group[0], name: dirname(path), path: dirname(path) };
    const manifest = (await appIndex.repository.read(staged, path)) ?? Buffer.alloc(0);
    const state = known && (await appIndex.earlierState(known, drySha));
    const objects = parseManifests(manifest, app.name);
    reports.push(...(await reportApp(appIndex, synced, { app, objects, state }, settings)));
  }
  return reports;
}

export async function updateOf(branchRefs: BranchRefs, promotion: Promotion): Promise<Update> {
  const { repository } = branchRefs;
  const { group, synced, staged, drySha, paths } = promotion;
  const [{ branch, syncBranch }] = group;
  const isForward = await repository.isAncestor(synced, staged);
  if (isForward || paths.length === 0) {
    return { commits: [], tips: new Map([[syncBranch, isForward ? staged : synced]]), drySha };
  }
  const commit = {
    parents: (await repository.isAncestor(staged, synced)) ? [synced] : [synced, staged],
    taken: { from: staged, paths },
    message: `Promote ${drySha.slice(0, 7)} from ${branch}\n`,
    date: now(),
  };
  return { commits: [commit], tips: new Map([[syncBranch, 0]]), drySha };
}
