// Which steps of a layer carry a version, and so cannot be shared between overlays at different versions.
import { unique } from '../../../base/collections.ts';
import { isImage, isResource, type Step } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, includedDirectory, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { ImageOwner } from '../images/addon-images.ts';

export const NO_IMAGES: ImageOwner = () => undefined;

function ownUpstreams(kustomization: Kustomization, step: Step, imageOwner: ImageOwner): string[] {
  if (isImage(step)) return [kustomization.marks.holds ?? imageOwner(step.value) ?? []].flat();
  return entriesOf(kustomization, step).flatMap(({ reference, path, file }) =>
    reference && path && file === kustomization.file && reference.remote.kind !== 'unsupported'
      ? [reference.remote.upstream]
      : [],
  );
}

/** The upstreams whose versions are written in `layer` or below it. */
export function upstreamsBelow(graph: Graph, kustomization: Kustomization, imageOwner = NO_IMAGES): string[] {
  return unique(
    graph
      .closure(kustomization.dir)
      .kustomizations.flatMap((one) => one.steps.flatMap((step) => ownUpstreams(one, step, imageOwner))),
  );
}

export function reachesAny(
  graph: Graph,
  kustomization: Kustomization,
  upstreams: ReadonlySet<string>,
  imageOwner = NO_IMAGES,
): boolean {
  return upstreamsBelow(graph, kustomization, imageOwner).some((upstream) => upstreams.has(upstream));
}

export function upstreamsOfStep(
  graph: Graph,
  kustomization: Kustomization,
  step: Step,
  imageOwner: ImageOwner,
): string[] {
  const below = entriesOf(kustomization, step)
    .flatMap((entry) => graph.child(entry) ?? [])
    .flatMap((child) => upstreamsBelow(graph, child, imageOwner));
  return unique([...ownUpstreams(kustomization, step, imageOwner), ...below]);
}

export function isListing(step: Step): boolean {
  return isResource(step) || step.field === 'components';
}

/** Whether the step only lists another of the user's layers. */
export function listsKustomization(kustomization: Kustomization, step: Step): boolean {
  return isListing(step) && entriesOf(kustomization, step).some((entry) => includedDirectory(entry) !== undefined);
}

/** The first step that a copy of `layer`, made to pin `upstreams`, would have to repeat though it is no version of theirs. */
export function unsharedStep(
  graph: Graph,
  kustomization: Kustomization,
  upstreams: ReadonlySet<string>,
): Step | undefined {
  return kustomization.steps.find((step) => {
    if (listsKustomization(kustomization, step)) return false;
    const own = kustomization.marks.holds
      ? upstreamsOfStep(graph, kustomization, step, NO_IMAGES)
      : isListing(step)
        ? ownUpstreams(kustomization, step, NO_IMAGES)
        : [];
    return own.length === 0 || !own.every((upstream) => upstreams.has(upstream));
  });
}
