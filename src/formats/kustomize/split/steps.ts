// Which steps of a layer carry a version, and so cannot be shared between overlays at different versions.
import { unique } from '../../../base/collections.ts';
import { isImage, isResource, type Step } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, includedDirectory, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';

/** The upstream whose version an `images` entry repeats. Only upstream's content can tell, so a split records the answer. */
export type ImageOwner = (image: unknown) => string | undefined;

export const NO_IMAGES: ImageOwner = () => undefined;

function ownUpstreams(layer: Kustomization, step: Step, imageOwner: ImageOwner): string[] {
  if (isImage(step)) return [layer.marks.holds ?? imageOwner(step.value) ?? []].flat();
  return entriesOf(layer, step).flatMap(({ reference, path, file }) =>
    reference && path && file === layer.file && reference.remote.kind !== 'unsupported'
      ? [reference.remote.upstream]
      : [],
  );
}

/** The upstreams whose versions are written in `layer` or below it. */
export function upstreamsBelow(graph: Graph, layer: Kustomization, imageOwner = NO_IMAGES): string[] {
  return unique(
    graph.closure(layer.dir).layers.flatMap((one) => one.steps.flatMap((step) => ownUpstreams(one, step, imageOwner))),
  );
}

export function reachesAny(
  graph: Graph,
  layer: Kustomization,
  upstreams: ReadonlySet<string>,
  imageOwner = NO_IMAGES,
): boolean {
  return upstreamsBelow(graph, layer, imageOwner).some((upstream) => upstreams.has(upstream));
}

export function upstreamsOfStep(graph: Graph, layer: Kustomization, step: Step, imageOwner: ImageOwner): string[] {
  const below = entriesOf(layer, step)
    .flatMap((entry) => graph.child(entry) ?? [])
    .flatMap((child) => upstreamsBelow(graph, child, imageOwner));
  return unique([...ownUpstreams(layer, step, imageOwner), ...below]);
}

export function isListing(step: Step): boolean {
  return isResource(step) || step.field === 'components';
}

/** Whether the step only lists another of the user's layers. */
export function listsLayer(layer: Kustomization, step: Step): boolean {
  return isListing(step) && entriesOf(layer, step).some((entry) => includedDirectory(entry) !== undefined);
}

/** The first step that a copy of `layer`, made to pin `upstreams`, would have to repeat though it is no version of theirs. */
export function unsharedStep(graph: Graph, layer: Kustomization, upstreams: ReadonlySet<string>): Step | undefined {
  return layer.steps.find((step) => {
    if (listsLayer(layer, step)) return false;
    const own = layer.marks.holds
      ? upstreamsOfStep(graph, layer, step, NO_IMAGES)
      : isListing(step)
        ? ownUpstreams(layer, step, NO_IMAGES)
        : [];
    return own.length === 0 || !own.every((upstream) => upstreams.has(upstream));
  });
}
