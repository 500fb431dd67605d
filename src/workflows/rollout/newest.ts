// Chooses the newest release that the config and --level allow.
import { groupBy, truncate, unique } from '../../base/collections.ts';
import { deprecationOf, runnableReleases } from '../../engines/chart/fitness.ts';
import type { RuleName } from '../../kube/rules.ts';
import { read, type Destination } from '../../model/format.ts';
import { durationMs, rangesFor, violatedRange } from '../../project/policy.ts';
import { newerCommit, newerReleases } from '../../upstream/newer.ts';
import { firstAvailable, MAX_SKIPPED, type References, type Resolution } from '../../upstream/resolve.ts';
import { withinStep, type Numbered, type Step } from '../../versions/select.ts';
import { isStopped } from './holds.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import type { VersionUse } from '../plan/uses.ts';

export interface UpdateOptions extends PlanOptions {
  level: Step;
  prerelease?: boolean;
  /** Why every wave gets its newest patch at once. */
  urgent?: string;
}

type Note = (rule: RuleName, message: string) => void;

/** The newest of `candidates` that is not held, is old enough and has every file. */
async function newestEligible(
  plan: Plan,
  use: VersionUse,
  candidates: readonly Numbered[],
  note: Note,
  { urgent }: UpdateOptions,
): Promise<Map<string, Destination> | undefined> {
  const [{ view, fetcher }, { references }] = [plan, use];
  const [{ remote }] = references;
  const minimumAge = urgent ? 0 : durationMs(view.config.minimumReleaseAge);
  const [young, lacking]: [string[], string[]] = [[], []];
  let found: Resolution | undefined;
  for (const release of candidates) {
    if (await isStopped(plan, use, release.name)) continue;
    const date = minimumAge > 0 ? await remote.releaseDate?.(release.name) : undefined;
    if (date && Date.now() - date.getTime() < minimumAge) {
      young.push(release.name);
      continue;
    }
    found = await firstAvailable(references, [release], fetcher);
    if (found && minimumAge > 0 && !date) {
      note('passed-over', `${remote.addon} ${release.name} has no known date, so minimumReleaseAge is not applied.`);
    }
    if (found || lacking.push(release.name) === MAX_SKIPPED) break;
  }
  if (young.length > 0) note('passed-over', `${remote.addon} ${truncate(young)} is younger than minimumReleaseAge.`);
  if (lacking.length > 0) {
    note('passed-over', `${remote.addon} ${truncate(lacking)} was skipped: it lacks a file that is used here.`);
  }
  return found?.destinations;
}

async function choose(
  plan: Plan,
  use: VersionUse,
  references: References,
  options: UpdateOptions,
): Promise<Map<string, Destination> | undefined> {
  const [{ view }, { target, scope }] = [plan, use];
  const [{ remote, unpinnable, vendored, variable }] = references;
  const note: Note = (rule, message) => {
    plan.name(target);
    plan.note(target.path, { rule, severity: 'note', message });
  };
  // A commit with no tag has no number that --level or a range could be held against.
  const takesAnyCommit = options.level === 'latest' && rangesFor(view.config, target.path, remote).length === 0;
  const tip = takesAnyCommit ? await newerCommit(references, view.lock) : undefined;
  if (tip?.size && view.config.minimumReleaseAge) {
    note('passed-over', `${remote.addon} follows a branch by commit, so minimumReleaseAge is not applied.`);
  }
  const commit = tip?.get(remote.text)?.remote.version;
  if (tip) return commit && (await isStopped(plan, use, commit)) ? undefined : tip;
  const newer = unpinnable ? undefined : await newerReleases(references, view.lock, options.prerelease);
  if (
    !newer?.releases ||
    !newer.version ||
    (view.lock.isFloating(remote) && !vendored && newer.version.numbers.length < 3)
  ) {
    const why =
      unpinnable ??
      (newer?.releases
        ? 'it does not point at a release; choose one with `addonpin pin --version`'
        : 'its host does not list versions');
    note('unmanaged', `${remote.addon} is left alone: ${why}.`);
    return undefined;
  }
  // Dependents move with the target, as do the kustomizations that hold its other references to this addon.
  const all = read(view, target).references;
  const holders = all.filter((other) => scope && other.remote.upstream === remote.upstream);
  const affected = unique([target.path, ...holders.map(({ owner }) => owner)]).flatMap((path) => [
    path,
    ...target.format.inheritance.reach(view, path, remote.upstream).dependents,
  ]);
  const ranges = unique(affected.flatMap((path) => rangesFor(view.config, path, remote)));
  const candidates = withinStep(newer.version, newer.releases, options.level);
  const allowed = candidates.filter(({ name }) => !violatedRange(ranges, name));
  const [newest] = candidates;
  if (newest && allowed[0] !== newest) {
    const message = `${remote.addon} ${newest.name} lies outside the range ${ranges.join(' and ')} of ${target.path} or a dependent target.`;
    plan.notes.push({ rule: 'passed-over', severity: 'note', message });
  }
  // One variable can hold the version of several charts, and each must have the release.
  const sameVariable = all.filter((other) => variable && other.variable === variable && !references.includes(other));
  const { runnable, notice } = await runnableReleases(remote, allowed, view.config.cluster.kubeVersion, plan.fetcher);
  if (notice) note('passed-over', notice);
  const moving: VersionUse = { ...use, references: [...references, ...sameVariable] };
  const found = await newestEligible(plan, moving, runnable, note, options);
  const deprecation = await deprecationOf(remote, newer.newest, found?.get(remote.text)?.release, plan.fetcher);
  if (deprecation) note('deprecated', deprecation);
  for (const other of sameVariable) if (other.remote.upstream !== remote.upstream) found?.delete(other.remote.text);
  return found;
}

/** Chooses and locks the newest releases that the use may have. It has no destinations if it is up to date. */
export async function prepareUpdate(plan: Plan, use: VersionUse, options: UpdateOptions) {
  // Each reference is updated from its own version, so that none is downgraded or exceeds --level.
  const byRelease = groupBy(use.references, ({ remote }) => plan.view.lock.releaseOf(remote));
  const found = await Promise.all([...byRelease.values()].map((references) => choose(plan, use, references, options)));
  const destinations = new Map(found.flatMap((moves) => [...(moves ?? [])]));
  await plan.lock(use.target, use.references, destinations);
  return { ...use, move: destinations.size > 0 && { destinations, vendor: undefined } };
}
