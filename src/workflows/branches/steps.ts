// Plans each addon's update by itself, from the files of one commit.
import pLimit from 'p-limit';
import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { allTargets, waveOf } from '../../formats/targets.ts';
import { read } from '../../model/format.ts';
import { CONFIG_NAMES } from '../../project/config.ts';
import { Fetcher, PARALLEL_FETCHES } from '../../project/fetcher.ts';
import { LOCK_FILE } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { pathsOfReport } from '../../report/report.ts';
import { sha256 } from '../../system/cache.ts';
import type { Change } from '../../tree/draft.ts';
import { basename, dirname, safeName } from '../../tree/paths.ts';
import { newerReleases } from '../../upstream/newer.ts';
import type { Subset } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';

/** One part of a ref name that git accepts, and that is distinct on a file system that ignores case. */
function slug(text: string): string {
  const words = text.toLowerCase().match(/\w+/g) ?? ['addon'];
  return words.join('-').slice(0, 80);
}

/** Tells this project's branches from those of the repository's other projects. `committed` is every path there. */
export function projectSuffix({ tree: { top } }: View, committed: Iterable<string>): string {
  const projectFiles = new Set([LOCK_FILE, ...CONFIG_NAMES]);
  const projects = [...committed].filter((path) => projectFiles.has(basename(path))).map(dirname);
  return top !== '.' && projects.some((project) => project !== top) ? `--${slug(top)}` : '';
}

/** The branches among `refs` that are named like those of the project with this suffix. */
export function branchesIn(refs: Iterable<string>, suffix: string): string[] {
  return unique(refs).flatMap((ref) => {
    const [, branch, own = ''] = /^refs\/heads\/(addonpin\/\w+(?:-\w+)*-?(--.+)?)$/.exec(ref) ?? [];
    return branch && own === suffix ? [branch] : [];
  });
}

/**
 * The branch of each addon in `found`, by upstream. Namesakes are looked for in the whole project, so that a
 * branch's name does not depend on which targets a run names.
 */
export function branchNames(view: View, found: ReadonlyMap<string, string>, suffix: string): Map<string, string> {
  const remotes = allTargets(view).flatMap((target) => read(view, target).references.map(({ remote }) => remote));
  const addons = new Map([...remotes.map(({ upstream, addon }) => [upstream, addon] as const), ...found]);
  const namesakes = groupBy(addons.values(), slug);
  return new Map(
    [...found].map(([upstream, addon]) => {
      const hasNamesake = (namesakes.get(slug(addon))?.length ?? 0) > 1;
      return [upstream, `addonpin/${slug(addon)}${hasNamesake ? `-${sha256(upstream).slice(0, 8)}` : ''}${suffix}`];
    }),
  );
}

export interface Step {
  addon: string;
  upstream: string;
  result: PlanResult;
  /** The waves that it moves. Empty if it moves a target that is in none. */
  waves: string[];
}

export type Planner = (subset: Subset) => Promise<PlanResult>;

async function withoutNewerRelease(view: View, found: ReadonlyMap<string, string>): Promise<Set<string>> {
  const references = allTargets(view).flatMap((target) => read(view, target).references);
  const asked = uniqueBy(references, ({ remote }) => remote.text).filter(({ remote }) => found.has(remote.upstream));
  const limit = pLimit(PARALLEL_FETCHES);
  const answers = await limit.map(asked, (reference) => newerReleases([reference], view.lock).catch(asFailure));
  const open = asked.filter(
    (_reference, index) => answers[index] instanceof Failure || answers[index]?.releases?.length !== 0,
  );
  return new Set([...found.keys()].filter((upstream) => !open.some(({ remote }) => remote.upstream === upstream)));
}

/** The name of each addon that the command covers, by upstream, and a function that plans one of them. */
export async function openSteps(planner: Planner, view: View) {
  const shared = { fetcher: new Fetcher(), view };
  const found = new Map<string, string>();
  await planner({ ...shared, found, leavesOut: () => true });
  const planOnly = (upstreams: ReadonlySet<string>, skipsNewReleases = false): Promise<PlanResult> => {
    const leavesOut = (other: string): boolean => !upstreams.has(other) && found.has(other);
    return planner({ ...shared, found: new Map(), leavesOut, skipsNewReleases });
  };
  // Most addons are at their newest release, and one plan shows that for all of them.
  const current = await withoutNewerRelease(view, found);
  const ofCurrent = current.size > 1 ? await planOnly(current).catch(asFailure) : undefined;
  const idle = ofCurrent instanceof Failure || ofCurrent?.refusal || ofCurrent?.changes[0] ? undefined : ofCurrent;
  const plan = async (upstream: string, skipsNewReleases = false): Promise<Step> => {
    const result = idle && current.has(upstream) ? idle : await planOnly(new Set([upstream]), skipsNewReleases);
    const moved = result.reports
      .filter(({ versions }) => versions.length > 0)
      .map((report) =>
        pathsOfReport(report)
          .map((path) => waveOf(view, path))
          .find(Boolean),
      );
    const waves = view.config.waves.map(({ name }) => name).filter((name) => moved.includes(name));
    return { addon: found.get(upstream) ?? upstream, upstream, result, waves: moved.includes(undefined) ? [] : waves };
  };
  return { found, plan };
}

/** The versions that the step moves to. Their names come from upstream, so only plain characters are kept. */
function versionsOf({ result }: Step): string[] {
  const gained = result.reports
    .flatMap(({ versions }) => versions)
    .flatMap(({ from, to }) => to?.split(' and ').filter((version) => !from?.split(' and ').includes(version)) ?? []);
  return unique(gained.map(safeName)).sort();
}

export function titleOf(step: Step): string {
  const [versions, addon] = [versionsOf(step), safeName(step.addon)];
  const where = step.waves.length > 0 ? ` in ${truncate(step.waves.map(safeName), 3)}` : '';
  return versions.length > 0 ? `Update ${addon} to ${truncate(versions, 3)}${where}` : `Finish the rollout of ${addon}`;
}

export function digestOf(changes: readonly Change[]): string {
  return sha256(JSON.stringify(changes.map(({ path, after }) => [path, after && sha256(after)])));
}

/**
 * Identifies what a person declines by closing the step's pull request: its versions, or its edits if it moves no
 * version. Versions that the step `rest` also has are left out.
 */
export function proposalOf(step: Step, rest?: Step): string {
  const edits = step.result.changes.filter(({ path }) => path !== LOCK_FILE);
  const versions = versionsOf(step).filter((version) => !rest || !versionsOf(rest).includes(version));
  return sha256(versions.join() || digestOf(edits)).slice(0, 16);
}
