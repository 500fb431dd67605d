// Finds files on a rendered branch that no app's source produces. They are reported, never deleted.
import { unique } from '../../base/collections.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import type { Finding } from '../../kube/finding.ts';
import { dirname, isWithin } from '../../tree/paths.ts';
import type { AppIndex, Group } from './app-index.ts';
import { manifestPath, outputPath, type App } from './apps.ts';

const DELETE = 'Delete it from the branch once nothing needs it.';

function byHand(message: string, remedy: string): Finding {
  return { rule: 'edited-by-hand', severity: 'warning', message, remedy };
}

export function isByHand({ rule }: Finding): boolean {
  return rule === 'edited-by-hand';
}

/** Whether the app's manifest was changed since hydrate last wrote it. */
export async function isEdited(branchRefs: BranchRefs, app: App): Promise<boolean> {
  const commits = [await branchRefs.lastNoted(app.branch), branchRefs.tip(app.branch)];
  if (!commits[0] || commits[0] === commits[1]) return false;
  const [noted, now] = await Promise.all(commits.map((commit) => branchRefs.repository.files(commit)));
  if (noted?.get(manifestPath(app)) === now?.get(manifestPath(app))) return false;
  // The tip may be a hydrated commit whose git note has not been pushed yet.
  const subject = await branchRefs.repository.subjectOf(commits[1] ?? '');
  return !subject.startsWith(`${(await branchRefs.drySha(app.branch))?.slice(0, 7)}: `);
}

/** Whether the synced branch has a manifest that was never staged. */
export async function isUnstaged(branchRefs: BranchRefs, app: App): Promise<boolean> {
  const { repository } = branchRefs;
  const [staged, path] = [branchRefs.tip(app.branch), manifestPath(app)];
  const id = (await repository.files(branchRefs.tip(app.syncBranch))).get(path);
  if (!id || !staged || id === (await repository.files(staged)).get(path)) return false;
  return !(await repository.versionsOfFile(staged, path)).includes(id);
}

export async function straysOn(branchRefs: BranchRefs, group: Group, branch: string): Promise<Finding[]> {
  const files = [...(await branchRefs.repository.files(branchRefs.tip(branch))).keys()];
  const isStray = (file: string): boolean =>
    /\.(ya?ml|json)$/.test(file) && group.some((app) => isWithin(file, outputPath(app)) && file !== manifestPath(app));
  return files
    .filter(isStray)
    .map((file) =>
      byHand(`${file} on ${branch} is in an app's directory, but was not rendered from its source.`, DELETE),
    );
}

export async function foreignContent(appIndex: AppIndex, branchRefs: BranchRefs, group: Group): Promise<Finding[]> {
  const owned = appIndex.neighboursOf(group).map(outputPath);
  const findings: Finding[] = [];
  for (const branch of unique(group.flatMap((app) => [app.branch, app.syncBranch]))) {
    const gone = [...(await branchRefs.repository.files(branchRefs.tip(branch))).keys()]
      .filter((file) => file.endsWith('/hydrator.metadata') && !owned.includes(dirname(file)))
      .map((file): Finding => {
        const message = `${dirname(file)}/ was hydrated for an app that is gone, and is still on ${branch}.`;
        return { rule: 'leftover', severity: 'warning', message, remedy: DELETE };
      });
    findings.push(...gone, ...(await straysOn(branchRefs, group, branch)));
  }
  for (const app of group) {
    if (!(await isUnstaged(branchRefs, app))) continue;
    const message = `${manifestPath(app)} on ${app.syncBranch} was never on ${app.branch}.`;
    findings.push(byHand(message, 'Make the change in the source. The next promotion overwrites it.'));
  }
  return findings;
}
