import { byText, groupBy, unique, uniqueBy } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { isKustomizationFile } from '../engines/kustomize/read/file.ts';
import { read, type Reference, type Target } from '../model/format.ts';
import { suggestion } from '../project/config.ts';
import { isIgnored, matchesPath } from '../project/policy.ts';
import { perView, requireOneProject, viewOf, type Project, type View } from '../project/project.ts';
import { basename, dirname, isWithin, join } from '../tree/paths.ts';
import type { Tree } from '../tree/tree.ts';
import { argocd } from './argocd/index.ts';
import { ownCharts } from './chart/read.ts';
import { chart } from './chart/index.ts';
import { FORMATS } from './index.ts';
import { kustomize } from './kustomize/index.ts';
import { loadedReferences } from './kustomize/objects/versions.ts';
import { isSkipped } from './skipped.ts';

/** Loads the parsers that the formats need for this view. */
export async function loadParsers<T extends View>(view: T): Promise<T> {
  for (const format of FORMATS) await format.load(view.tree);
  return view;
}

export function openView(tree: Tree): Promise<View> {
  return loadParsers(viewOf(tree));
}

export const allTargets = perView((view): Target[] => {
  const claimed = new Set(FORMATS.flatMap((format) => format.claims(view)));
  return FORMATS.flatMap((format) => format.targets(view).map((path) => ({ path, format })))
    .filter(({ path }) => !claimed.has(path) && !isIgnored(view.config, path))
    .sort((a, b) => byText(a.path, b.path));
});

/** The charts with no remote dependency that no target installs or includes. Something outside the project may. */
export function looseCharts(view: View): Target[] {
  const known = new Set(allTargets(view).map(({ path }) => path));
  const charts = [...ownCharts(view)].filter(
    ([path, dir]) => !known.has(path) && view.tree.list(join(dir, 'templates')),
  );
  const inputs = new Set(charts.length > 0 ? allTargets(view).flatMap((target) => read(view, target).inputs()) : []);
  return charts.flatMap(([path, dir]) => (inputs.has(join(dir, 'Chart.yaml')) ? [] : [{ path, format: chart }]));
}

export function targetAt(view: View, named: string): Target | undefined {
  const paths = isKustomizationFile(named) || basename(named) === 'Chart.yaml' ? [dirname(named), named] : [named];
  // A format may read a file that is absent, to compare it with a state that has it.
  return paths
    .filter((path) => view.tree.locate(path))
    .flatMap((path) => FORMATS.filter((format) => format.read(view, path)).map((format) => ({ path, format })))[0];
}

export function noTarget(view: View, path: string): Failure {
  const remedy = suggestion(path, [
    ...allTargets(view).map((target) => target.path),
    ...view.config.waves.map(({ name }) => name),
  ]);
  if (!view.tree.locate(path)) return new Failure(`${path} does not exist.`, { remedy });
  return new Failure(`${path} is not a target, and holds none.`, {
    remedy: `A target is one of these: ${FORMATS.map(({ description }) => description).join(', ')}.`,
  });
}

/** The target at `path` and all those below it. */
function targetsUnder(view: View, path: string): Target[] {
  const own = targetAt(view, path);
  const below = allTargets(view).filter((target) => isWithin(target.path, path));
  if (!own && below.length === 0 && path !== '.') throw noTarget(view, path);
  return uniqueBy([...(own ? [own] : []), ...below], (target) => target.path);
}

/** The Application and Flux files that these targets load from elsewhere. */
export function targetsLoadedBy(view: View, targets: readonly Target[]): Target[] {
  const files = new Set(targets.flatMap((target) => (target.format === kustomize ? read(view, target).inputs() : [])));
  return allTargets(view).filter((target) => files.has(target.path));
}

/** The targets under `path`, and those that they load. */
export function targetsReached(view: View, path: string): Target[] {
  const under = targetsUnder(view, path);
  return path === '.' ? under : uniqueBy([...under, ...targetsLoadedBy(view, under)], (target) => target.path);
}

/** The versions that a kustomization takes from Application and Flux files. A patch can give it its own. */
export function referencesLoadedBy(view: View, { format, path }: Target): Reference[] {
  return format === kustomize ? loadedReferences(view, path) : [];
}

/** A wave may list an Application of an ApplicationSet by its name, in place of the target that holds its version. */
export function waveOf(view: View, target: string, application = ''): string | undefined {
  const names = application === '' ? [target] : [target, application];
  return view.config.waves.find(({ targets }) =>
    targets.some((pattern) => names.some((name) => matchesPath(pattern, name))),
  )?.name;
}

/** The waves that take a version from this reference of the target. */
export function wavesOfReference(view: View, target: string, { applications = [''] }: Reference): string[] {
  return unique(applications.flatMap((name) => waveOf(view, target, name) ?? []));
}

/** The targets whose Applications the waves list by name, once for each wave and once for the rest. */
export const dividedTargets = perView((view) =>
  (view.config.waves.length > 0 ? allTargets(view) : []).flatMap((target) => {
    const references = target.format === argocd ? read(view, target).references : [];
    const names = unique(references.flatMap(({ applications = [''] }) => applications));
    const parts = [...groupBy(names, (name) => waveOf(view, target.path, name))];
    return parts.some(([wave]) => wave !== waveOf(view, target.path))
      ? parts.map(([wave, applications]) => ({ target, wave, applications }))
      : [];
  }),
);

/** The waves that have a target, or an Application of one, among the paths that `isIncluded` accepts. */
export function wavesInUse(view: View, isIncluded: (path: string) => boolean = () => true): string[] {
  const whole = allTargets(view).map((target) => ({ target, wave: waveOf(view, target.path) }));
  return unique(
    [...whole, ...dividedTargets(view)].flatMap(({ target, wave }) => (wave && isIncluded(target.path) ? wave : [])),
  );
}

/** A target that several waves match belongs to the first. */
export function waveTargets(view: View, wave: string): Named[] {
  const divided = dividedTargets(view);
  const members = allTargets(view).filter(({ path }) => waveOf(view, path) === wave);
  const paths = new Set(members.map(({ path }) => path));
  const isPiece = (target: Target): boolean => {
    const inputs = (dir: string) =>
      members.flatMap((member) => (member.path === dir ? read(view, member).inputs() : []));
    for (let dir = dirname(target.path); dir !== '.'; dir = dirname(dir)) {
      if (paths.has(dir) && inputs(dir).some((file) => isWithin(file, target.path))) return true;
    }
    return false;
  };
  if (!wavesInUse(view).includes(wave)) {
    throw new Failure(`The wave ${wave} matches no target.`, { remedy: 'Check its targets in .addonpinrc.' });
  }
  const whole = members.filter((target) => !isPiece(target) && !divided.some((part) => part.target === target));
  return [...whole.map((target) => ({ target })), ...divided.filter((part) => part.wave === wave)];
}

/** The fewest targets below `path` whose pins move all that is there: those that hold a reference, or take one from outside. */
function holdersUnder(view: View, path: string): Target[] {
  return targetsUnder(view, path).filter((target) => {
    const { references, problems } = read(view, target);
    const isOurs = ({ owner }: Reference): boolean => owner === target.path || !isWithin(owner, path);
    const isHolder = references.some(isOurs) || (path !== '.' && referencesLoadedBy(view, target).some(isOurs));
    return isHolder || (problems.some((problem) => !problem.isMissing) && !isSkipped(view, target));
  });
}

export interface Named {
  target: Target;
  /** Set where the user named a directory of targets: those below it keep inheriting from each other. */
  scope?: string;
  /** Set where the user named a deployment: the target's other addons stay as they are. */
  onlyUpstream?: string | undefined;
  /** Set where only these Applications of an ApplicationSet are meant. */
  applications?: readonly string[] | undefined;
}

/** What an argument stands for: a wave, a target, or a directory of targets. */
export function resolveArgument(
  project: Project,
  view: View,
  argument: string,
  { wholeProject = false } = {},
): Named[] {
  const path = project.pathOf(argument);
  if (view.config.waves.some(({ name }) => name === argument)) {
    const targets = waveTargets(view, argument);
    if (targetAt(view, path) && (targets.length > 1 || targets[0]?.target.path !== path)) {
      throw new Failure(`${argument} is both a wave and a target.`, {
        remedy: `Write ./${argument} for the target, or rename the wave.`,
      });
    }
    return targets;
  }
  requireOneProject(view, path);
  const target = wholeProject && path === '.' ? undefined : targetAt(view, path);
  const holders = (): Named[] => holdersUnder(view, path).map((holder) => ({ target: holder, scope: path }));
  if (!target) return holders();
  const { references, problems } = read(view, target);
  const isComplete = references.some(({ canVendor = false }) => canVendor || target.format !== kustomize);
  if (isComplete || problems.length > 0) return [{ target }];
  // An overlay's versions may be in the Applications or Flux files that it holds, in its patches, or in its base.
  const inside = holders().filter((holder) => holder.target.format !== target.format);
  const hasMore =
    references.length > 0 ||
    referencesLoadedBy(view, target).some(({ owner }) => !isWithin(owner, path)) ||
    target.format.inheritance.overridden(view, path).length > 0;
  return inside.length === 0 || hasMore ? [{ target }, ...inside] : inside;
}

/** The references of a target that the user may not have named. One that is skipped has none. */
export function requireReadable(view: View, target: Target): Reference[] {
  const { references, problems } = read(view, target);
  const problem = problems.find((problem) => !problem.isMissing);
  if (!problem || isSkipped(view, target)) return references;
  throw withIgnoreHint(problem, target);
}

/** A target that cannot be read may be an example or test data. */
export function withIgnoreHint({ message, cause, place, remedy }: Failure, { path }: Target): Failure {
  const hint = `If ${path} is never deployed, list it under ignore in .addonpinrc.`;
  return new Failure(message, { cause, place, remedy: remedy ? `${remedy} ${hint}` : hint });
}

export function readsAny(view: View, target: Target, matches: (file: string) => boolean): boolean {
  return read(view, target).inputs().some(matches);
}
