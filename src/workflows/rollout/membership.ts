// Which targets of an addon belong to which wave.
import { truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { allTargets, dividedTargets, waveOf, wavesInUse } from '../../formats/targets.ts';
import { deploymentsOfFile } from '../../gitops/deployments.ts';
import { gitopsFiles } from '../../gitops/read/objects.ts';
import { read, type Reference } from '../../model/format.ts';
import { matchesPath } from '../../project/policy.ts';
import { perView, type View } from '../../project/project.ts';
import { shellWord } from '../../system/process.ts';
import { isWithin } from '../../tree/paths.ts';
import type { VersionUse } from '../plan/uses.ts';
import { usesIn } from './overlays.ts';

export interface Wave {
  /** What messages call it. */
  name: string;
  /** Its name in .addonpinrc. The targets that no wave lists have none. */
  id?: string | undefined;
  soak: string | undefined;
  uses: VersionUse[];
}

/** Refuses a wave that matches nothing. Skipping a mistyped wave would make the next wave the canary. */
export function requireMatchingWaves(view: View): void {
  const names = dividedTargets(view).flatMap(({ applications }) => applications.filter(Boolean));
  const paths = [...allTargets(view).map(({ path }) => path), ...gitopsFiles(view), ...names];
  for (const { name, targets } of view.config.waves) {
    if (targets.length === 0 || paths.some((path) => targets.some((pattern) => matchesPath(pattern, path)))) continue;
    throw new Failure(`The wave ${name} matches no target, so the order of a rollout is not known.`, {
      remedy: `Correct ${truncate(targets)} in .addonpinrc. \`addonpin list --verbose\` shows the targets.`,
    });
  }
}

/** Whether these directories hold targets of several waves. */
export function spansWaves(view: View, dirs: readonly string[]): boolean {
  return wavesInUse(view, (path) => dirs.some((dir) => isWithin(path, dir))).length > 1;
}

/**
 * A helmfile and its values file show the same release. The values file keeps it, unless only the helmfile is in a
 * wave.
 */
export function oncePerRelease(view: View, uses: readonly VersionUse[]): VersionUse[] {
  const isInWave = (path: string): boolean => waveOf(view, path) !== undefined;
  const isReadByWave = (reference: Reference): boolean =>
    uses.some(({ target, references }) => isInWave(target.path) && references.includes(reference));
  return uses.flatMap((use) => {
    const { format, path } = use.target;
    if (!format.sharesReleases) return [use];
    const [first, ...more] = use.references.filter((reference) =>
      reference.owner === path
        ? isInWave(path) || !isReadByWave(reference)
        : isInWave(path) && !isInWave(reference.owner),
    );
    return first ? [{ ...use, references: [first, ...more] } satisfies VersionUse] : [];
  });
}

export function waveOfUse(view: View, { target, applications }: VersionUse): string | undefined {
  return waveOf(view, target.path, applications?.[0]);
}

/** One use for each wave that the Applications of the target are in. */
export function divided(view: View, use: VersionUse): VersionUse[] {
  const parts = dividedTargets(view).filter(({ target }) => target.path === use.target.path);
  if (parts.length === 0) return [use];
  return parts
    .flatMap(({ target, applications }) => usesIn(view, target, applications))
    .filter(({ upstream }) => upstream === use.upstream);
}

/** The waves that have the addon, and then its other targets as a last wave. Empty if no wave has it. */
export function wavesOf(view: View, deployed: readonly VersionUse[]): Wave[] {
  const uses = oncePerRelease(view, deployed).flatMap((use) => divided(view, use));
  const waves = view.config.waves
    .map(({ name, soak }) => ({
      name: `the wave ${name}`,
      id: name,
      soak,
      uses: uses.filter((use) => waveOfUse(view, use) === name),
    }))
    .filter((wave) => wave.uses.length > 0);
  // A kustomization that only lists the file of a wave's Application is part of that wave.
  const files = new Set(waves.flatMap((wave) => wave.uses.map(({ target }) => target.path)));
  const rest = uses.filter(
    (use) =>
      waveOfUse(view, use) === undefined && !(use.isLoaded && use.references.every(({ owner }) => files.has(owner))),
  );
  return waves.length > 0 && rest.length > 0
    ? [...waves, { name: 'what is in no wave', soak: undefined, uses: rest }]
    : waves;
}

/** The files that each wave reads, with those of the directories that its Applications and Flux Kustomizations deploy. */
const filesByWave = perView((view) => {
  const deployers = new Set(gitopsFiles(view));
  const filesIn = (path: string): string[] =>
    graphOf(view).kustomization(path)
      ? read(view, { format: kustomize, path }).inputs()
      : view.tree.files().filter((file) => isWithin(file, path));
  return view.config.waves.map(({ name }) => {
    const files = new Set([
      ...allTargets(view).flatMap((target) => (waveOf(view, target.path) === name ? read(view, target).inputs() : [])),
      ...[...deployers].filter((file) => waveOf(view, file) === name),
    ]);
    const seen = new Set<string>();
    for (const file of files) {
      for (const {
        spec: { content },
      } of deployers.has(file) ? deploymentsOfFile(view, file) : []) {
        if (content.remote || seen.has(content.dir)) continue;
        seen.add(content.dir);
        for (const next of filesIn(content.dir)) files.add(next);
      }
    }
    return { name, files };
  });
});

/** Targets in no wave are updated at once. That must not take several waves along, by way of what those deploy. */
export function requireOneWave(view: View, moving: readonly VersionUse[]): void {
  const holds = (files: ReadonlySet<string>, { target: { format, path } }: VersionUse): boolean =>
    files.has(format.layering?.listFile(view, path) ?? path);
  const reached = filesByWave(view).filter(({ files }) => moving.some((use) => holds(files, use)));
  const shared = moving.filter((use) => reached.some(({ files }) => holds(files, use)));
  const [first] = shared;
  if (!first || reached.length < 2) return;
  const { addon } = first.references[0].remote;
  const paths = shared.map(({ target }) => target.path);
  throw new Failure(
    `The waves ${truncate(reached.map(({ name }) => name))} would get ${addon} at once: they deploy ${truncate(paths)}, but no wave lists a target that has it.`,
    {
      place: first.references[0],
      remedy: `In .addonpinrc, add the overlay or values file of each wave to its targets. If the waves have to share the version, add ${first.target.path} to one wave, or run \`addonpin update ${shellWord(first.target.path)}\`.`,
    },
  );
}
