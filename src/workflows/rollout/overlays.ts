// Which targets of a project are deployed, and which of them share a base for an addon.
import { groupBy, truncate, unique } from '../../base/collections.ts';
import { attemptList } from '../../base/failure.ts';
import { allTargets, targetsLoadedBy, wavesInUse, waveTargets } from '../../formats/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { read, type Target } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { shortVersion } from '../../versions/version.ts';
import { usesOf, type VersionUse } from '../plan/uses.ts';

/** The files that the target reads, and those that it would read if it had no copy of a base. */
function lineageOf(view: View, target: Target): Set<string> {
  const layered = target.format.layering?.lineageFiles(view, target.path) ?? [];
  return new Set([...read(view, target).inputs(), ...layered]);
}

/** The overlays, tfvars files and the like: what a wave or a deployer names, and what nothing else builds on. */
export const deployedTargets = perView((view): Target[] => {
  const all = allTargets(view);
  const inWaves = new Set(wavesInUse(view).flatMap((wave) => waveTargets(view, wave).map(({ target }) => target)));
  const loaded = new Set(targetsLoadedBy(view, all));
  const overriding = all.filter(({ format, path }) => !format.layering && format.inheritance.overridden(view, path)[0]);
  const isBase = (target: Target): boolean => {
    const { format, path } = target;
    if (format.isBase) return format.isBase(view, path);
    const isInherited = read(view, target).references.some(
      ({ owner, file, remote }) =>
        owner === path &&
        (format.inheritance.reach(view, path, remote.upstream).dependents.length > 0 ||
          overriding.some((other) => other !== target && read(view, other).inputs().includes(file))),
    );
    return loaded.has(target) || isInherited;
  };
  return all.filter((target) => inWaves.has(target) || !isBase(target));
});

/** A target that cannot be read has none. The command that needs the target says so. */
export function usesIn(view: View, target: Target, applications?: readonly string[]): VersionUse[] {
  return attemptList(() => usesOf(view, [{ target, applications }])).filter(({ isDisabled }) => !isDisabled);
}

/** The addons of the deployed targets, by upstream. */
export const deployedUses = perView((view) =>
  groupBy(
    deployedTargets(view).flatMap((target) => usesIn(view, target)),
    ({ upstream }) => upstream,
  ),
);

export function releasesOf({ lock }: View, uses: readonly VersionUse[]): (string | undefined)[] {
  return unique(uses.flatMap(({ references }) => references.map(({ remote }) => lock.releaseOf(remote))));
}

/** One addon, with the bases that hold its version and the targets that have their own instead. */
export interface Rollout {
  upstream: string;
  addon: string;
  bases: VersionUse[];
  overriding: Target[];
  /** The deployed targets that build on those bases, with or without an override. */
  overlays: VersionUse[];
}

function rolloutsOfAddon(view: View, upstream: string, overriding: readonly Target[]): Rollout[] {
  const overlays = deployedUses(view).get(upstream) ?? [];
  const holders = allTargets(view).flatMap((target) => {
    const { references, disabled = [] } = read(view, target);
    const [first, ...more] = [...references, ...disabled].filter(
      ({ owner, remote, unpinnable }) => owner === target.path && remote.upstream === upstream && !unpinnable,
    );
    return first && !overriding.includes(target)
      ? [{ target, upstream, references: [first, ...more] } satisfies VersionUse]
      : [];
  });
  const basesOf = new Map(
    unique([...overriding, ...overlays.map(({ target }) => target)]).map((target): [Target, VersionUse[]] => {
      const files = lineageOf(view, target);
      return [target, holders.filter(({ references }) => references.some(({ file }) => files.has(file)))];
    }),
  );
  // One override can replace several bases, such as one with the CRDs and one with the controller.
  let groups: VersionUse[][] = [];
  for (const own of overriding.map((target) => basesOf.get(target) ?? [])) {
    const joined = groups.filter((group) => group.some((base) => own.includes(base)));
    groups = [...groups.filter((group) => !joined.includes(group)), unique([...joined.flat(), ...own])];
  }
  return groups.flatMap((bases) => {
    const isOver = (target: Target): boolean => basesOf.get(target)?.some((base) => bases.includes(base)) ?? false;
    const addon = bases[0]?.references[0].remote.addon;
    const own = overlays.filter(({ target }) => isOver(target));
    return addon && own.length > 0
      ? [{ upstream, addon, bases, overriding: overriding.filter(isOver), overlays: own }]
      : [];
  });
}

/** The rollouts that are under way: wherever a target overrides the version of its base. */
export const rolloutsOf = perView((view): Rollout[] => {
  const overrides = allTargets(view).flatMap((target) =>
    unique(target.format.inheritance.overridden(view, target.path)).map((upstream) => ({ target, upstream })),
  );
  return [...groupBy(overrides, ({ upstream }) => upstream)].flatMap(([upstream, group]) =>
    rolloutsOfAddon(
      view,
      upstream,
      group.map(({ target }) => target),
    ),
  );
});

/** The part of a rollout that lies above a layer between the base and the overlays, such as a region. */
export function rolloutOver(view: View, rollout: Rollout, layer: Target): Rollout | undefined {
  const file = layer.format.layering?.listFile(view, layer.path);
  const isOver = (target: Target): boolean => file !== undefined && lineageOf(view, target).has(file);
  const bases = usesIn(view, layer).filter(({ upstream }) => upstream === rollout.upstream);
  const overriding = rollout.overriding.filter((target) => target.path !== layer.path && isOver(target));
  const overlays = rollout.overlays.filter(({ target }) => isOver(target));
  return bases[0] && overriding[0] && overlays[0] ? { ...rollout, bases, overriding, overlays } : undefined;
}

export function floats({ lock }: View, uses: readonly VersionUse[]): boolean {
  return uses.some(({ references }) => references.some(({ remote, vendored }) => !vendored && lock.isFloating(remote)));
}

export function isComplete(view: View, { overlays }: Rollout): boolean {
  return !floats(view, overlays) && releasesOf(view, overlays).length === 1;
}

export function pathsAsText(uses: readonly VersionUse[]): string {
  return truncate(uses.map(({ target }) => target.path));
}

/** A note for each rollout of these upstreams, or of any, that `finish` could end. */
export function finishHints(view: View, upstreams?: readonly string[]): Finding[] {
  return rolloutsOf(view)
    .filter((rollout) => (upstreams?.includes(rollout.upstream) ?? true) && isComplete(view, rollout))
    .map((rollout) => ({
      rule: 'rollout',
      severity: 'note',
      message: `Every overlay of ${pathsAsText(rollout.bases)} has ${rollout.addon} ${shortVersion(releasesOf(view, rollout.overlays)[0])}.`,
      remedy: '`addonpin finish` writes that version into the base and removes the overrides.',
    }));
}
