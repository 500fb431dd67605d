// The part of `pin` that takes workarounds out of its targets, and says which pins take their place.
import { truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { renderKustomization } from '../../engines/kustomize/build/render.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { placeOfStep } from '../../engines/kustomize/read/kustomization.ts';
import { ownerOf } from '../../engines/kustomize/read/read.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { restructure } from '../../formats/kustomize/split/detach.ts';
import { ownKustomizations, reachOf } from '../../formats/kustomize/split/ownership.ts';
import { NO_IMAGES } from '../../formats/kustomize/split/steps.ts';
import {
  commandFor,
  describeWorkaround,
  findWorkarounds,
  keptBy,
  removeWorkarounds,
  withoutWorkarounds,
  workaroundFinding,
  workaroundsOf,
  type Workaround,
} from '../../formats/kustomize/workarounds.ts';
import type { View } from '../../project/project.ts';
import { freeze } from '../../upstream/freeze.ts';
import type { Baselines } from '../plan/conclude.ts';
import type { Plan } from '../plan/plan.ts';
import { usesOf, type VersionUse } from '../plan/uses.ts';

export interface PinnedUse extends VersionUse {
  /** The version that a replaced workaround had, if the user gave none for this target and addon. */
  version?: string | undefined;
}

interface Replacement {
  workaround: Workaround;
  /** The target that gets the pin. */
  path: string;
  /** Whether the command's --version or --url is for this target and addon. */
  isAsked: boolean;
}

function upstreamOf({ original }: Workaround): string {
  return original.reference.remote.upstream;
}

/** Undefined if the workaround stays, since replacing it would change a render that the command does not cover. */
function replacementOf(view: View, workaround: Workaround, uses: readonly VersionUse[], isTyped: boolean) {
  const { root, form, isCertain, remote } = workaround;
  const use = uses.find(
    ({ target, upstream }) =>
      upstream === upstreamOf(workaround) &&
      ownKustomizations(graphOf(view), target.path).some(({ dir }) => dir === root),
  );
  const isAsked = isTyped && use !== undefined;
  // A second listing does not build, so no render is lost by replacing it.
  const isCovered = form === 'resource' || (use !== undefined && use.scope === undefined);
  const isReplaced = isCertain && (isAsked || (isCovered && remote?.version !== undefined));
  return isReplaced ? { workaround, path: use?.target.path ?? ownerOf(view, root), isAsked } : undefined;
}

function refuseShared(workaround: Workaround, others: readonly string[], targets: readonly string[]): never {
  const { holder, entry } = workaround;
  const message = `${holder.dir} lists ${describeWorkaround(workaround)}. Replacing that with a pin would also change ${truncate(others)}.`;
  throw new Failure(message, {
    place: placeOfStep(holder, entry.step),
    remedy: `Nothing was changed. Run ${commandFor(workaround, targets)} first.`,
  });
}

/** A component can lose the entry only if every kustomization that uses the component gets a pin. */
function requireRemovable(plan: Plan, { workaround }: Replacement, all: readonly Replacement[]): void {
  const { holder, entry, remote } = workaround;
  const graph = graphOf(plan.view);
  const upstream = upstreamOf(workaround);
  const pinned = all.flatMap((other) => (other.workaround.entry === entry ? [other.path] : []));
  const covered = pinned.flatMap((path) => [path, ...reachOf(graph, path, upstream).dependents]);
  const users = holder.isComponent ? reachOf(graph, holder.dir, upstream).dependents : [];
  const others = users.filter((dir) => !covered.includes(dir) && !graph.kustomization(dir)?.isComponent);
  if (others.length > 0) refuseShared(workaround, others, [...pinned, ...others]);
  if (remote) return;
  const message = `${holder.dir} lists ${describeWorkaround(workaround)}. A pin takes its place, and your edits would be lost.`;
  plan.risks.require('vendor-modified', message, {
    otherwise: 'Cut the file down to a patch of your edits',
    place: placeOfStep(holder, entry.step),
  });
}

async function noteReplacement(plan: Plan, { workaround, path }: Replacement, didBuild: boolean): Promise<void> {
  const { entry, holder, original } = workaround;
  const kept = didBuild ? await keptBy(plan.before, plan.fetcher, workaround) : [];
  const sentences = [
    `A pin replaces the workaround that listed ${describeWorkaround(workaround)}.`,
    didBuild
      ? 'Earlier patches that it overwrote take effect again.'
      : `It did not build, so this report starts from the version of ${original.reference.owner}.`,
    ...(kept.length > 0 ? [`It had silently kept ${truncate(kept)}, which its version does not have.`] : []),
  ];
  const remedy = entry.reference ? undefined : `Delete ${entry.local?.path} if nothing else uses it.`;
  plan.note(path, { rule: 'workaround', severity: 'note', message: sentences.join(' '), remedy, file: holder.file });
}

/** The release that the workaround stands for. A branch is frozen, as `pin` does with any other. */
async function versionOf({ view, fetcher }: Plan, { entry: { reference }, remote }: Workaround) {
  const floats = reference && !reference.vendored && view.lock.isFloating(reference.remote);
  const frozen = floats ? (await freeze([reference], fetcher))?.get(reference.remote.text) : undefined;
  return (frozen?.remote ?? remote)?.version;
}

/** Removes the workarounds from the draft. Returns the uses as they are without them, and those that now need a pin. */
export async function replaceWorkarounds(
  plan: Plan,
  uses: readonly VersionUse[],
  { isTyped, version }: { isTyped: boolean; version: string | undefined },
): Promise<{ uses: PinnedUse[]; baselines?: Baselines }> {
  const { before, view, fetcher, options } = plan;
  const own = uses.filter(({ target }) => target.format.layering);
  const paths = unique(own.map(({ target }) => target.path));
  const found = (await findWorkarounds(view, paths, fetcher, version ? [version] : [])).filter(
    (workaround) => !options.subset?.leavesOut(upstreamOf(workaround)),
  );
  const replacements = found.flatMap((workaround) => replacementOf(view, workaround, own, isTyped) ?? []);
  const replaced = replacements.map(({ workaround }) => workaround);
  const left = found.filter((workaround) => !replaced.includes(workaround));
  for (const { target, upstream } of own) {
    for (const workaround of workaroundsOf(view, target.path, left)) {
      const layer = ownerOf(view, workaround.root);
      const spoilsPin = isTyped && workaround.isCertain && upstream === upstreamOf(workaround);
      if (spoilsPin) refuseShared(workaround, [layer], [layer]);
      plan.note(target.path, { ...workaroundFinding(view, workaround), severity: 'warning' });
    }
  }
  if (replacements.length === 0) return { uses: [...uses] };

  for (const replacement of replacements) requireRemovable(plan, replacement, replacements);
  const builds = replaced.map(({ root }) => renderKustomization(before, root, fetcher).catch(asFailure));
  const didBuild = (await Promise.all(builds)).map((result) => !(result instanceof Failure));
  const unbuilt = replaced.filter((_workaround, index) => !didBuild[index]);
  const baselines = { proof: withoutWorkarounds(before, replaced), report: withoutWorkarounds(before, unbuilt) };
  const holders = uniqueBy(replaced, ({ holder }) => holder).map(({ holder }) => holder);
  for (const holder of holders) {
    const held = replaced.filter((workaround) => workaround.holder === holder);
    const context = { view, fetcher, risks: plan.risks, imageOwner: NO_IMAGES };
    await restructure(context, holder.dir, async () => removeWorkarounds(view, held));
    if (holder.isComponent) plan.parts.add(holder.dir);
  }

  const keyOf = ({ target, upstream }: VersionUse): string => `${target.path}\n${upstream}`;
  const reread = (use: Pick<VersionUse, 'target' | 'upstream' | 'scope'>): VersionUse[] =>
    usesOf(view, [use]).filter(({ upstream }) => upstream === use.upstream);
  const pins: PinnedUse[] = [];
  for (const replacement of replacements) {
    const { workaround, path, isAsked } = replacement;
    const target = { path, format: kustomize };
    const version = isAsked ? undefined : await versionOf(plan, workaround);
    plan.name(target);
    pins.push(
      ...reread({ target, upstream: upstreamOf(workaround), scope: undefined }).map((use) => ({ ...use, version })),
    );
    await noteReplacement(plan, replacement, !unbuilt.includes(workaround));
  }
  const rest = uses.flatMap((use) => {
    const isAffected = workaroundsOf(before, use.target.path, replaced).some(
      (other) => upstreamOf(other) === use.upstream,
    );
    // If no version is given, an overlay that builds on the new pin inherits that pin.
    return isAffected ? (isTyped ? reread(use) : []) : [use];
  });
  // If an addon has two workarounds, the later one decides the version.
  return { uses: uniqueBy([...pins.reverse(), ...rest], keyOf), baselines };
}
