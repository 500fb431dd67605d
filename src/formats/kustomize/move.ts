import { Failure } from '../../base/failure.ts';
import type { View } from '../../project/project.ts';
import type { VersionChange, PlanContext } from '../../model/format.ts';
import { addonsWithTags, imageOwnerOf, imagesNow, readImages, type Upgrade } from './images/addon-images.ts';
import { detach, ownOverlayCopys, reattach, restructure, type Splitting } from './split/detach.ts';
import { isImage } from '../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { moveImageTags } from './images/image-tags.ts';
import { referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { componentsOf, ownLayers, reachOf } from './split/ownership.ts';
import { rewrite } from './rewrite.ts';
import { pinnedBy, thingOf } from './split/overlay-copy.ts';
import { NO_IMAGES, type ImageOwner } from './split/steps.ts';

function layersBelow(view: View, dirs: readonly string[]): Kustomization[] {
  return [...new Set(dirs.flatMap((dir) => graphOf(view).closure(dir).layers))];
}

function withDependents(view: View, target: string, upstream: string): string[] {
  return [target, ...reachOf(graphOf(view), target, upstream).dependents];
}

async function upgradeOf(
  planning: PlanContext,
  layers: readonly Kustomization[],
  { target, destinations }: VersionChange,
): Promise<Upgrade | undefined> {
  const moves = referencesIn(layersBelow(planning.view, [target])).flatMap((reference) => {
    const to = destinations.get(reference.remote.text);
    return to ? [{ reference, remote: to.remote, release: to.release ?? to.remote.version }] : [];
  });
  const [from, to] = await Promise.all([
    imagesNow(
      planning,
      layers,
      moves.map(({ reference }) => reference),
    ),
    readImages(planning, layers, moves),
  ]);
  return from && to && { from, to };
}

/** The tags of a target and its followers move with the addon. Those in a directory that others use too are reported instead. */
export function layersWithOwnTags(view: View, dirs: readonly string[]): Kustomization[] {
  const graph = graphOf(view);
  const [target = '.', ...dependents] = dirs;
  return [...dirs.flatMap((dir) => ownLayers(graph, dir)), ...componentsOf(graph, target, dependents)].filter(
    ({ steps }) => steps.some(isImage),
  );
}

function requireSplittable(graph: Graph, { target, destinations }: VersionChange): void {
  const own = ownLayers(graph, target);
  for (const layer of graph.closure(target).layers.filter((one) => !own.includes(one) || one.marks.copyOf)) {
    const inConfig = layer.entries.find(
      ({ file, reference }) => file !== layer.file && destinations.has(reference?.remote.text ?? ''),
    );
    if (!inConfig) continue;
    throw new Failure(
      `This reference stands in a plugin config that ${target} shares with others, which cannot be split.`,
      {
        place: inConfig.reference,
        remedy: `Move it to a field of ${layer.file}, such as patches, or pin ${layer.dir}.`,
      },
    );
  }
}

function isWrittenElsewhere(
  graph: Graph,
  { target, upstream, destinations }: VersionChange,
  imageOwner: ImageOwner,
): boolean {
  const own = ownLayers(graph, target);
  const shared = graph.closure(target).layers.filter((layer) => !own.includes(layer));
  const hasTag = shared.some(({ steps }) => steps.some((step) => isImage(step) && imageOwner(step.value) === upstream));
  return hasTag || referencesIn(shared).some(({ remote }) => destinations.has(remote.text));
}

export async function moveKustomization(planning: PlanContext, move: VersionChange): Promise<void> {
  const { view } = planning;
  const { target, upstream, destinations } = move;
  requireSplittable(graphOf(view), move);
  const dirs = withDependents(view, target, upstream);
  const layers = layersBelow(view, [target]);
  const [upgrade, others] = await Promise.all([
    upgradeOf(planning, layersBelow(view, dirs), move),
    addonsWithTags(planning, layers),
  ]);
  const imageOwner = imageOwnerOf([...(upgrade ? [upgrade.from] : []), ...others], upgrade?.to);
  const splitting: Splitting = { ...planning, imageOwner, keepsOwnFile: () => true };
  const mustDetach = isWrittenElsewhere(graphOf(view), move, imageOwner);
  const changesFile = referencesIn(layers).some(
    ({ remote }) => thingOf(destinations.get(remote.text)?.remote ?? remote) !== thingOf(remote),
  );
  const movesTags = layersWithOwnTags(view, dirs).length > 0;

  const work = async (): Promise<void> => {
    if (mustDetach) detach(splitting, target, upstream);
    await rewrite(planning, graphOf(view), ownLayers(graphOf(view), target), move);
    if (upgrade) moveImageTags(planning, layersWithOwnTags(view, dirs), upgrade);
  };
  await (mustDetach || changesFile || movesTags ? restructure(splitting, target, work) : work());
}

export async function substituteKustomization(planning: PlanContext, move: VersionChange): Promise<void> {
  const graph = graphOf(planning.view);
  const { layers } = graph.closure(move.target);
  const upgrade = await upgradeOf(planning, layers, move);
  await rewrite(planning, graph, layers, move);
  if (upgrade) moveImageTags(planning, layers, upgrade);
}

export function pinnedUpstreams(view: View, target: string): string[] {
  const graph = graphOf(view);
  return [...new Set(ownOverlayCopys(graph, target).flatMap((root) => [...pinnedBy(graph, root)]))];
}

export async function unpinKustomization(planning: PlanContext, target: string, upstream: string): Promise<void> {
  const { view } = planning;
  const dirs = withDependents(view, target, upstream);
  const references = () =>
    referencesIn(layersBelow(view, [target])).filter(({ remote }) => remote.upstream === upstream);
  const splitting: Splitting = { ...planning, imageOwner: NO_IMAGES, keepsOwnFile: () => true };
  await restructure(splitting, target, async () => {
    const from = await imagesNow(planning, layersBelow(view, dirs), references());
    reattach({ ...splitting, isChecked: true }, target, upstream);
    const to = await imagesNow(planning, layersBelow(view, dirs), references());
    if (from && to) moveImageTags(planning, layersWithOwnTags(view, dirs), { from, to });
  });
}
