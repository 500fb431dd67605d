import { unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { isImage } from '../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { PlanContext, Reach, SettingsSource, VersionChange } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import {
  addonsWithTags,
  currentImages,
  imageOwnerOf,
  readImages,
  type ImageOwner,
  type Upgrade,
} from './images/addon-images.ts';
import { moveImageTags } from './images/image-tags.ts';
import { patchedUpstreams, reachOfObjects, removeObjectVersions, setObjectVersions } from './objects/override.ts';
import { carryObjectSettings, differInObjectSettings, removeObjectSettings } from './objects/settings.ts';
import { objectVersions } from './objects/versions.ts';
import { rewrite } from './rewrite.ts';
import { carryCopiedSettings, differingHolders } from './split/carry-settings.ts';
import { detach, ownCopies, reattach, restructure, type SplitContext } from './split/detach.ts';
import { pinnedBy, versionlessPath } from './split/overlay-copy.ts';
import { componentsOf, ownKustomizations, reachOf } from './split/ownership.ts';
import { NO_IMAGES } from './split/steps.ts';

function reachableFrom(view: View, dirs: readonly string[]): Kustomization[] {
  return unique(dirs.flatMap((dir) => graphOf(view).reachable(dir)));
}

export function withDependents(view: View, target: string, upstream: string): string[] {
  return [target, ...reachOf(graphOf(view), target, upstream).dependents];
}

async function upgradeOf(
  context: PlanContext,
  scope: Kustomization[],
  { target, destinations }: VersionChange,
): Promise<Upgrade | undefined> {
  const moves = referencesIn(reachableFrom(context.view, [target])).flatMap((reference) => {
    const to = destinations.get(reference.remote.text);
    return to ? [{ reference, remote: to.remote, release: to.release ?? to.remote.version }] : [];
  });
  const references = moves.map(({ reference }) => reference);
  const [from, to] = await Promise.all([currentImages(context, scope, references), readImages(context, scope, moves)]);
  return from && to && { from, to };
}

/** The kustomizations whose image tags move with the addon: those of `dirs`, but none that others also use. */
export function ownTagHolders(view: View, dirs: readonly string[]): Kustomization[] {
  const graph = graphOf(view);
  const [target = '.', ...dependents] = dirs;
  const own = [...dirs.flatMap((dir) => ownKustomizations(graph, dir)), ...componentsOf(graph, target, dependents)];
  return own.filter(({ steps }) => steps.some(isImage));
}

function requireSplittable(graph: Graph, { target, destinations }: VersionChange): void {
  const own = ownKustomizations(graph, target);
  for (const base of graph
    .reachable(target)
    .filter((kustomization) => !own.includes(kustomization) || kustomization.marks.copyOf)) {
    const inConfig = base.entries.find(
      ({ file, reference }) => file !== base.file && destinations.has(reference?.remote.text ?? ''),
    );
    if (!inConfig) continue;
    throw new Failure(`This reference is in a plugin config that ${target} shares with others, and cannot be split.`, {
      place: inConfig.reference,
      remedy: `Move the reference to a field of ${base.file}, such as patches, or pin ${base.dir}.`,
    });
  }
}

function isInSharedBase(graph: Graph, move: VersionChange, imageOwner: ImageOwner): boolean {
  const { target, upstream, destinations } = move;
  const own = ownKustomizations(graph, target);
  const shared = graph.reachable(target).filter((base) => !own.includes(base));
  const hasTag = shared.some(({ steps }) => steps.some((step) => isImage(step) && imageOwner(step.value) === upstream));
  return hasTag || referencesIn(shared).some(({ remote }) => destinations.has(remote.text));
}

async function moveRemotes(context: PlanContext, move: VersionChange): Promise<void> {
  const { view } = context;
  const { target, upstream, destinations } = move;
  requireSplittable(graphOf(view), move);
  const dirs = withDependents(view, target, upstream);
  const scope = reachableFrom(view, [target]);
  const [upgrade, others] = await Promise.all([
    upgradeOf(context, reachableFrom(view, dirs), move),
    addonsWithTags(context, scope),
  ]);
  const imageOwner = imageOwnerOf([...(upgrade ? [upgrade.from] : []), ...others], upgrade?.to);
  const splitContext: SplitContext = { ...context, imageOwner };
  const mustDetach = isInSharedBase(graphOf(view), move, imageOwner);
  const changesFile = referencesIn(scope).some(
    ({ remote }) => versionlessPath(destinations.get(remote.text)?.remote ?? remote) !== versionlessPath(remote),
  );
  const movesTags = ownTagHolders(view, dirs).length > 0;

  const work = async (): Promise<void> => {
    if (mustDetach) detach(splitContext, target, upstream);
    await rewrite(context, ownKustomizations(graphOf(view), target), move);
    if (upgrade) moveImageTags(context, ownTagHolders(view, dirs), upgrade);
  };
  await (mustDetach || changesFile || movesTags ? restructure(splitContext, target, work) : work());
}

function listsUpstream(view: View, target: string, upstream: string): boolean {
  return referencesIn(reachableFrom(view, [target])).some(({ remote }) => remote.upstream === upstream);
}

export function reachOfKustomization(view: View, target: string, upstream: string): Reach {
  const reach = reachOf(graphOf(view), target, upstream);
  const isInObjects =
    !listsUpstream(view, target, upstream) &&
    objectVersions(view, target).some(({ remote }) => remote.upstream === upstream);
  return isInObjects ? reachOfObjects(view, target, upstream, reach) : reach;
}

export function differsInSettings(view: View, source: SettingsSource, target: string, upstream: string): boolean {
  return (
    differingHolders(view, source, target, upstream).length > 0 ||
    differInObjectSettings(view, source, target, upstream)
  );
}

export async function carrySettings(
  context: PlanContext,
  source: SettingsSource,
  change: { target: string; upstream: string },
  everywhere = false,
): Promise<void> {
  carryObjectSettings(context.view, source, change.target, change.upstream);
  await carryCopiedSettings(context, source, change, everywhere);
}

export async function moveKustomization(context: PlanContext, move: VersionChange): Promise<void> {
  const isListed = listsUpstream(context.view, move.target, move.upstream);
  setObjectVersions(context.view, move);
  if (isListed) await moveRemotes(context, move);
  if (move.settingsFrom) await carrySettings(context, move.settingsFrom, move);
}

export async function substituteKustomization(context: PlanContext, move: VersionChange): Promise<void> {
  setObjectVersions(context.view, move, true);
  const scope = graphOf(context.view).reachable(move.target);
  const upgrade = await upgradeOf(context, scope, move);
  await rewrite(context, scope, move);
  if (upgrade) moveImageTags(context, scope, upgrade);
  if (move.settingsFrom) await carrySettings(context, move.settingsFrom, move, true);
}

function copiedUpstreams(view: View, target: string): string[] {
  const graph = graphOf(view);
  return unique(ownCopies(graph, target).flatMap((root) => [...pinnedBy(graph, root)]));
}

export function pinnedUpstreams(view: View, target: string): string[] {
  return unique([...copiedUpstreams(view, target), ...patchedUpstreams(view, target)]);
}

export async function unpinKustomization(context: PlanContext, target: string, upstream: string): Promise<void> {
  const { view } = context;
  removeObjectSettings(view, target, upstream);
  removeObjectVersions(view, target, upstream);
  if (!copiedUpstreams(view, target).includes(upstream)) return;
  const dirs = withDependents(view, target, upstream);
  const references = () =>
    referencesIn(reachableFrom(view, [target])).filter(({ remote }) => remote.upstream === upstream);
  const splitContext: SplitContext = { ...context, imageOwner: NO_IMAGES };
  await restructure(splitContext, target, async () => {
    const from = await currentImages(context, reachableFrom(view, dirs), references());
    reattach({ ...splitContext, isChecked: true }, target, upstream);
    const to = await currentImages(context, reachableFrom(view, dirs), references());
    if (from && to) moveImageTags(context, ownTagHolders(view, dirs), { from, to });
  });
}
