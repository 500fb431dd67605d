// What a rendered branch deploys though no app's source gives it. It is reported, and never deleted.
import { unique } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { dirname, isWithin } from '../../tree/paths.ts';
import { manifestPath, outputPath, type App } from './apps.ts';
import type { Fleet, Group } from './app-index.ts';
import type { Standing } from '../../git/branch-refs.ts';

const DELETE = 'Delete it from the branch once nothing needs it.';

function byHand(message: string, remedy: string): Finding {
  return { rule: 'edited-by-hand', severity: 'warning', message, remedy };
}

export function isByHand({ rule }: Finding): boolean {
  return rule === 'edited-by-hand';
}

/** Whether the manifest on the branch that hydration writes is not the one that it last wrote. */
export async function isEdited(standing: Standing, app: App): Promise<boolean> {
  const commits = [await standing.lastNoted(app.branch), standing.tip(app.branch)];
  if (!commits[0] || commits[0] === commits[1]) return false;
  const [noted, now] = await Promise.all(commits.map((commit) => standing.repository.files(commit)));
  if (noted?.get(manifestPath(app)) === now?.get(manifestPath(app))) return false;
  // A hydrated commit may be waiting for its note.
  const subject = await standing.repository.subjectOf(commits[1] ?? '');
  return !subject.startsWith(`${(await standing.drySha(app.branch))?.slice(0, 7)}: `);
}

/** Whether the synced branch has a manifest that was never staged. */
export async function isUnstaged(standing: Standing, app: App): Promise<boolean> {
  const { repository } = standing;
  const [staged, path] = [standing.tip(app.branch), manifestPath(app)];
  const id = (await repository.files(standing.tip(app.syncBranch))).get(path);
  if (!id || !staged || id === (await repository.files(staged)).get(path)) return false;
  return !(await repository.versionsOfFile(staged, path)).includes(id);
}

export async function straysOn(standing: Standing, group: Group, branch: string): Promise<Finding[]> {
  const files = [...(await standing.repository.files(standing.tip(branch))).keys()];
  const isStray = (file: string): boolean =>
    /\.(ya?ml|json)$/.test(file) && group.some((app) => isWithin(file, outputPath(app)) && file !== manifestPath(app));
  return files
    .filter(isStray)
    .map((file) => byHand(`${file} on ${branch} lies with an app, but is not rendered from its source.`, DELETE));
}

export async function foreignContent(fleet: Fleet, standing: Standing, group: Group): Promise<Finding[]> {
  const owned = fleet.neighboursOf(group).map(outputPath);
  const findings: Finding[] = [];
  for (const branch of unique(group.flatMap((app) => [app.branch, app.syncBranch]))) {
    const gone = [...(await standing.repository.files(standing.tip(branch))).keys()]
      .filter((file) => file.endsWith('/hydrator.metadata') && !owned.includes(dirname(file)))
      .map((file): Finding => {
        const message = `${dirname(file)}/ was hydrated for an app that is gone, and is still on ${branch}.`;
        return { rule: 'leftover', severity: 'warning', message, remedy: DELETE };
      });
    findings.push(...gone, ...(await straysOn(standing, group, branch)));
  }
  for (const app of group) {
    if (!(await isUnstaged(standing, app))) continue;
    const message = `${manifestPath(app)} on ${app.syncBranch} was never on ${app.branch}.`;
    findings.push(byHand(message, 'Make the change in the source. The next promotion overwrites it.'));
  }
  return findings;
}
