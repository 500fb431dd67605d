import { Failure } from '../../base/failure.ts';
import { isImage } from '../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { PlanContext, VersionChange } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import {
  addonsWithTags,
  imageOwnerOf,
  imagesNow,
  readImages,
  type ImageOwner,
  type Upgrade,
} from './images/addon-images.ts';
import { moveImageTags } from './images/image-tags.ts';
import { rewrite } from './rewrite.ts';
import { detach, ownOverlayCopys, reattach, restructure, type Splitting } from './split/detach.ts';
import { pinnedBy, thingOf } from './split/overlay-copy.ts';
import { componentsOf, ownKustomizations, reachOf } from './split/ownership.ts';
import { NO_IMAGES } from './split/steps.ts';

function kustomizationsBelow(view: View, dirs: readonly string[]): Kustomization[] {
  return [...new Set(dirs.flatMap((dir) => graphOf(view).closure(dir).kustomizations))];
}

function withDependents(view: View, target: string, upstream: string): string[] {
  return [target, ...reachOf(graphOf(view), target, upstream).dependents];
}

async function upgradeOf(
  context: PlanContext,
  kustomizations: readonly Kustomization[],
  { target, destinations }: VersionChange,
): Promise<Upgrade | undefined> {
  const moves = referencesIn(kustomizationsBelow(context.view, [target])).flatMap((reference) => {
    const to = destinations.get(reference.remote.text);
    return to ? [{ reference, remote: to.remote, release: to.release ?? to.remote.version }] : [];
  });
  const [from, to] = await Promise.all([
    imagesNow(
      context,
      kustomizations,
      moves.map(({ reference }) => reference),
    ),
    readImages(context, kustomizations, moves),
  ]);
  return from && to && { from, to };
}

/** The tags of a target and its followers move with the addon. Those in a directory that others use too are reported instead. */
export function kustomizationsWithOwnTags(view: View, dirs: readonly string[]): Kustomization[] {
  const graph = graphOf(view);
  const [target = '.', ...dependents] = dirs;
  return [...dirs.flatMap((dir) => ownKustomizations(graph, dir)), ...componentsOf(graph, target, dependents)].filter(
    ({ steps }) => steps.some(isImage),
  );
}

function requireSplittable(graph: Graph, { target, destinations }: VersionChange): void {
  const own = ownKustomizations(graph, target);
  for (const kustomization of graph
    .closure(target)
    .kustomizations.filter((one) => !own.includes(one) || one.marks.copyOf)) {
    const inConfig = kustomization.entries.find(
      ({ file, reference }) => file !== kustomization.file && destinations.has(reference?.remote.text ?? ''),
    );
    if (!inConfig) continue;
    throw new Failure(
      `This reference stands in a plugin config that ${target} shares with others, which cannot be split.`,
      {
        place: inConfig.reference,
        remedy: `Move it to a field of ${kustomization.file}, such as patches, or pin ${kustomization.dir}.`,
      },
    );
  }
}

function isWrittenElsewhere(
  graph: Graph,
  { target, upstream, destinations }: VersionChange,
  imageOwner: ImageOwner,
): boolean {
  const own = ownKustomizations(graph, target);
  const shared = graph.closure(target).kustomizations.filter((kustomization) => !own.includes(kustomization));
  const hasTag = shared.some(({ steps }) => steps.some((step) => isImage(step) && imageOwner(step.value) === upstream));
  return hasTag || referencesIn(shared).some(({ remote }) => destinations.has(remote.text));
}

export async function moveKustomization(context: PlanContext, move: VersionChange): Promise<void> {
  const { view } = context;
  const { target, upstream, destinations } = move;
  requireSplittable(graphOf(view), move);
  const dirs = withDependents(view, target, upstream);
  const kustomizations = kustomizationsBelow(view, [target]);
  const [upgrade, others] = await Promise.all([
    upgradeOf(context, kustomizationsBelow(view, dirs), move),
    addonsWithTags(context, kustomizations),
  ]);
  const imageOwner = imageOwnerOf([...(upgrade ? [upgrade.from] : []), ...others], upgrade?.to);
  const splitting: Splitting = { ...context, imageOwner, keepsOwnFile: () => true };
  const mustDetach = isWrittenElsewhere(graphOf(view), move, imageOwner);
  const changesFile = referencesIn(kustomizations).some(
    ({ remote }) => thingOf(destinations.get(remote.text)?.remote ?? remote) !== thingOf(remote),
  );
  const movesTags = kustomizationsWithOwnTags(view, dirs).length > 0;

  const work = async (): Promise<void> => {
    if (mustDetach) detach(splitting, target, upstream);
    await rewrite(context, graphOf(view), ownKustomizations(graphOf(view), target), move);
    if (upgrade) moveImageTags(context, kustomizationsWithOwnTags(view, dirs), upgrade);
  };
  await (mustDetach || changesFile || movesTags ? restructure(splitting, target, work) : work());
}

export async function substituteKustomization(context: PlanContext, move: VersionChange): Promise<void> {
  const graph = graphOf(context.view);
  const { kustomizations } = graph.closure(move.target);
  const upgrade = await upgradeOf(context, kustomizations, move);
  await rewrite(context, graph, kustomizations, move);
  if (upgrade) moveImageTags(context, kustomizations, upgrade);
}

export function pinnedUpstreams(view: View, target: string): string[] {
  const graph = graphOf(view);
  return [...new Set(ownOverlayCopys(graph, target).flatMap((root) => [...pinnedBy(graph, root)]))];
}

export async function unpinKustomization(context: PlanContext, target: string, upstream: string): Promise<void> {
  const { view } = context;
  const dirs = withDependents(view, target, upstream);
  const references = () =>
    referencesIn(kustomizationsBelow(view, [target])).filter(({ remote }) => remote.upstream === upstream);
  const splitting: Splitting = { ...context, imageOwner: NO_IMAGES, keepsOwnFile: () => true };
  await restructure(splitting, target, async () => {
    const from = await imagesNow(context, kustomizationsBelow(view, dirs), references());
    reattach({ ...splitting, isChecked: true }, target, upstream);
    const to = await imagesNow(context, kustomizationsBelow(view, dirs), references());
    if (from && to) moveImageTags(context, kustomizationsWithOwnTags(view, dirs), { from, to });
  });
}
