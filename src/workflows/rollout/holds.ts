// What stops a release: a hold in .addonpinrc, or a target that has gone back from it.
import type { Finding } from '../../kube/finding.ts';
import { describeHold, holdOn } from '../../project/policy.ts';
import type { Project, View } from '../../project/project.ts';
import { isDowngrade, isHash, isSameRelease, shortVersion } from '../../versions/version.ts';
import type { Plan } from '../plan/plan.ts';
import type { VersionUse } from '../plan/uses.ts';
import { historyOf, type History } from './history.ts';
import { divided, waveOfUse } from './membership.ts';
import { deployedUses } from './overlays.ts';

/** Applications of an ApplicationSet that have version strings of their own also have histories of their own. */
export function perVersionString(use: VersionUse): VersionUse[] {
  if (use.references.length === 1 || !use.references.every(({ applications }) => applications)) return [use];
  return use.references.map((reference) => ({ ...use, references: [reference], applications: reference.applications }));
}

/** Whether the target went back from the release to an older one. Commits are ordered by when the target had them. */
async function wentBack(history: History, use: VersionUse, release: string, oldest: string): Promise<boolean> {
  const later: (string | undefined)[] = [];
  let hasHad = false;
  for await (const { releases } of history.periods([use], oldest)) {
    if (hasHad && releases.some((earlier) => later.includes(earlier))) return true;
    hasHad ||= releases.some((own) => isSameRelease(own, release));
    if (!hasHad) later.push(...releases);
    else if (later.some((next) => isDowngrade(release, next))) return true;
    else if (later.length === 0 || !isHash(release)) return false;
  }
  return false;
}

/** Why the release must not go to this target, if so: a hold, or a rollback from it in this wave or an earlier one. */
export async function whyStopped(
  project: Project,
  view: View,
  use: VersionUse,
  release: string,
): Promise<Finding | undefined> {
  const { target, upstream, references } = use;
  const hold = references.map(({ remote }) => holdOn(view.config, remote, release)).find(Boolean);
  if (hold) return { rule: 'held', severity: 'note', message: describeHold(hold) };

  const history = historyOf(project, view);
  const isOther = (other: VersionUse): boolean => other.target.path !== target.path || other.applications !== undefined;
  const all = [
    ...(deployedUses(view).get(upstream) ?? []).flatMap((other) => divided(view, other)).filter(isOther),
    use,
  ];
  const oldest = await history.firstMention(all, release);
  if (!oldest) return undefined;
  const order = [...view.config.waves.map(({ name }) => name), undefined];
  const heirs = target.format.inheritance.reach(view, target.path, upstream).dependents;
  const last = order.indexOf(waveOfUse(view, use));
  for (const other of all.flatMap(perVersionString)) {
    const { path } = other.target;
    const wave = waveOfUse(view, other);
    const counts =
      (use.references.includes(other.references[0]) && path === target.path) ||
      heirs.includes(path) ||
      (wave !== undefined && order.indexOf(wave) <= last);
    if (!counts || !(await wentBack(history, other, release, oldest))) continue;
    return {
      rule: 'held',
      severity: 'note',
      message: `${references[0].remote.addon} ${shortVersion(release)} goes no further, because ${other.applications?.join(', ') || path} has gone back from it.`,
      remedy: 'A later release takes its place. To try it again, give it to that target with `addonpin pin --version`.',
    };
  }
  return undefined;
}

/** Gives the reason once, however many targets it stops. */
export function noteHold({ notes }: Plan, finding: Finding): void {
  if (!notes.some(({ message }) => message === finding.message)) notes.push(finding);
}

/** Whether `update` must keep the release from this target. The plan then says why. */
export async function isStopped(plan: Plan, use: VersionUse, release: string): Promise<boolean> {
  const reason = await whyStopped(plan.project, plan.before, use, release);
  if (reason) noteHold(plan, reason);
  return reason !== undefined;
}
