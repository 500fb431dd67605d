import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { isSkipped, skippedFindings } from '../../formats/skipped.ts';
import { allTargets, referencesLoadedBy, requireReadable, targetsLoadedBy, type Named } from '../../formats/targets.ts';
import { targetsToChange } from '../../graph/names.ts';
import { read, servesAny, type Reference } from '../../model/format.ts';
import { suggestion } from '../../project/config.ts';
import { matchesAddon } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { isWithin } from '../../tree/paths.ts';
import type { References } from '../../upstream/resolve.ts';
import type { Plan, Subset } from './plan.ts';

interface Selected extends Named {
  /** The plan's subset, which `selectAddon` applies. */
  subset?: Subset | undefined;
}

/** One addon as one target uses it. */
export interface VersionUse extends Selected {
  upstream: string;
  references: References;
  isDisabled?: boolean;
  /** Whether the target only loads the Application or Flux file that holds the version. */
  isLoaded?: boolean;
}

/** Records that the command covers this addon, and says whether this plan does. */
export function admit(subset: Subset | undefined, { upstream, addon }: Remote): boolean {
  subset?.found.set(upstream, addon);
  return !subset?.leavesOut(upstream);
}

export function namedTargets(
  { project, view, notes, options: { subset } }: Plan,
  args: readonly string[],
  options: { wholeProject?: boolean } = {},
): Selected[] {
  const named = args.flatMap((argument) => targetsToChange(project, view, argument, options));
  const paths = args.map((argument) => project.pathOf(argument));
  const scopes = paths.filter(
    (path) => !named.some(({ target, scope }) => scope === undefined && target.path === path),
  );
  const inScope = allTargets(view).filter(({ path }) => scopes.some((scope) => isWithin(path, scope)));
  notes.push(...skippedFindings(view, inScope));
  const isWhole = ({ onlyUpstream, applications }: Named): boolean => !onlyUpstream && !applications;
  const whole = new Set(named.filter(isWhole).map(({ target }) => target.path));
  const keyOf = ({ target: { path }, onlyUpstream }: Named) => `${path}\n${onlyUpstream}`;
  const needed = named.filter((item) => isWhole(item) || !whole.has(item.target.path));
  return [...groupBy(needed, keyOf).values()].map((group) => ({
    ...group[0],
    subset,
    applications: group.every(({ applications }) => applications)
      ? group.flatMap(({ applications = [] }) => applications)
      : undefined,
  }));
}

export function usesOf(view: View, named: readonly Selected[]): VersionUse[] {
  const paths = new Set(named.map(({ target }) => target.path));
  // A file that is named too is edited in place, and needs no patch.
  const loadedBy = ({ target, scope }: Named): Reference[] =>
    scope === '.' ? [] : referencesLoadedBy(view, target).filter(({ owner }) => !paths.has(owner));
  const patchable = new Set(named.flatMap(loadedBy).map(({ file }) => file));
  return named.flatMap(({ target, scope, subset, onlyUpstream, applications }) => {
    const loaded = loadedBy({ target, scope });
    // An overlay's release may use a source of the base. The overlay then patches that source, instead of editing it.
    const isLeftToOverlay = (reference: Reference): boolean =>
      patchable.has(reference.owner) && !loaded.includes(reference);
    const isOurs = (reference: Reference): boolean =>
      scope === undefined ||
      reference.owner === target.path ||
      !(isWithin(reference.owner, scope) || isLeftToOverlay(reference));
    const { references: all, problems } = read(view, target);
    // If the target has no references, the likely reason is a base that is still a template, so report that.
    if (scope === undefined && all.length === 0 && problems[0]?.remedy) throw problems[0];
    if (problems[0] && isSkipped(view, target)) throw problems[0];

    const [unread] =
      scope === undefined && named.length === 1 && all.length + loaded.length === 0
        ? targetsLoadedBy(view, [target])
        : [];
    if (unread) {
      throw new Failure(`${target.path} sets no version itself: its versions come from ${unread.path}.`, {
        remedy: 'Pin that file.',
      });
    }
    const groups = groupBy(
      [...requireReadable(view, target), ...loaded].filter(
        (reference) => isOurs(reference) && servesAny(reference, applications),
      ),
      ({ remote }) => remote.upstream,
    );
    const disabled = groupBy(read(view, target).disabled?.filter(isOurs) ?? [], ({ remote }) => remote.upstream);
    const wanted = [...new Map([...disabled, ...groups])].filter(
      ([upstream]) => upstream === (onlyUpstream ?? upstream),
    );
    return wanted.map(([upstream, references]) => ({
      target,
      scope,
      subset,
      applications,
      upstream,
      references,
      isDisabled: !groups.has(upstream),
      isLoaded: references.every((reference) => loaded.includes(reference)),
    }));
  });
}

function addonNames(uses: readonly VersionUse[]): string[] {
  const remotes = [...groupBy(uses, ({ upstream }) => upstream).values()].map(([use]) => use.references[0].remote);
  return remotes.map(({ addon, upstream }) =>
    remotes.filter((other) => other.addon === addon).length > 1 ? upstream : addon,
  );
}

/** Addons that take their version from the same variable count as one. */
function onePerVariable(uses: readonly VersionUse[]): VersionUse[] {
  return uniqueBy(uses, ({ target, upstream, references: [first] }) => `${target.path} ${first.variable ?? upstream}`);
}

/** The uses of the addon that the user named. With `single`, it is an error if that leaves several addons. */
export function selectAddon(
  uses: readonly VersionUse[],
  addon: string | undefined,
  where: readonly string[],
  { single, withLoaded = false }: { single: boolean; withLoaded?: boolean },
): VersionUse[] {
  const matching = uses.filter(({ references }) => matchesAddon(addon, references[0].remote));
  const enabled = matching.filter(({ isDisabled }) => !isDisabled);
  // An overlay that sets versions itself gets a patch for a further addon only if the user names that one.
  const upstreams = new Set(enabled.flatMap(({ isLoaded, upstream }) => (isLoaded ? [] : [upstream])));
  const active = enabled.filter(({ upstream }) => withLoaded || upstreams.size === 0 || upstreams.has(upstream));
  const candidates = addon !== undefined || (single && active.length === 0) ? matching : active;
  const selected = single ? onePerVariable(candidates) : candidates;
  const [names, place] = [addonNames(selected), truncate(unique(where))];
  if (addon !== undefined && selected.length === 0) {
    const all = addonNames(uses);
    throw new Failure(`${place} uses no addon ${addon}.`, {
      remedy: suggestion(addon, all) ?? (all.length > 0 ? `It uses ${truncate(all, 20)}.` : undefined),
    });
  }
  if (single && names.length === 0) {
    throw new Failure(`${place} has no remote reference.`, {
      remedy: 'Run `addonpin list` to see which targets have one.',
    });
  }
  if (single && names.length > 1) {
    throw new Failure(`There are several addons in ${place}: ${truncate(names, 20)}.`, {
      remedy: 'Name one with --addon.',
    });
  }
  return selected.filter(({ subset, references }) => admit(subset, references[0].remote));
}

/**
 * A named overlay is pinned before its base, while it still has the version that it was read with.
 * When a directory is named, its bases are pinned first, and their overlays inherit the version.
 */
export function inPinningOrder<T extends Named>(view: View, items: readonly T[]): T[] {
  const size = ({ target, scope }: Named): number =>
    read(view, target).inputs().length * (scope === undefined ? -1 : 1);
  return items
    .map((item) => ({ item, size: size(item) }))
    .sort((a, b) => a.size - b.size)
    .map(({ item }) => item);
}
