// Finds the steps of a kustomization that hold a version, which overlays at different versions cannot share.
import { compact, unique } from '../../../base/collections.ts';
import { isImage, isPatchStep, isResource, type Step } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, includedDirectory, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { ImageOwner } from '../images/addon-images.ts';

export const NO_IMAGES: ImageOwner = () => undefined;

function ownUpstreams(base: Kustomization, step: Step, imageOwner: ImageOwner): string[] {
  const entries = entriesOf(base, step);
  // An image tag or a patch that differs between versions is kept beside the version.
  const isOwnPatch = isPatchStep(step) && !entries.some(({ reference }) => reference);
  if (isImage(step) || isOwnPatch) return compact([base.marks.holds ?? imageOwner(step.value)]);
  return entries.flatMap(({ reference, path, file }) =>
    reference && path && file === base.file && reference.remote.kind !== 'unsupported'
      ? [reference.remote.upstream]
      : [],
  );
}

/** The upstreams whose versions are written in `base` or in a kustomization that it includes. */
export function upstreamsIn(graph: Graph, base: Kustomization, imageOwner = NO_IMAGES): string[] {
  const own = (kustomization: Kustomization): string[] =>
    kustomization.steps.flatMap((step) => ownUpstreams(kustomization, step, imageOwner));
  return unique(graph.reachable(base.dir).flatMap(own));
}

export function reachesAny(
  graph: Graph,
  base: Kustomization,
  upstreams: ReadonlySet<string>,
  imageOwner = NO_IMAGES,
): boolean {
  return upstreamsIn(graph, base, imageOwner).some((upstream) => upstreams.has(upstream));
}

export function upstreamsOfStep(graph: Graph, base: Kustomization, step: Step, imageOwner: ImageOwner): string[] {
  const below = graph.children(base, step).flatMap((child) => upstreamsIn(graph, child, imageOwner));
  return unique([...ownUpstreams(base, step, imageOwner), ...below]);
}

export function isIncludeField(step: Step): boolean {
  return isResource(step) || step.field === 'components';
}

/** Whether the step includes another of the user's kustomizations. */
export function includesLocalDir(base: Kustomization, step: Step): boolean {
  return isIncludeField(step) && entriesOf(base, step).some((entry) => includedDirectory(entry) !== undefined);
}

/** The first step that a copy of `base` would have to duplicate although it holds no version of `upstreams`. */
export function unsharedStep(graph: Graph, base: Kustomization, upstreams: ReadonlySet<string>): Step | undefined {
  return base.steps.find((step) => {
    if (includesLocalDir(base, step)) return false;
    // The patches in an overlay copy are that overlay's own settings.
    if (base.marks.copyOf && isPatchStep(step)) return false;
    if (!base.marks.holds && !isIncludeField(step)) return true;
    const own = base.marks.holds ? upstreamsOfStep(graph, base, step, NO_IMAGES) : ownUpstreams(base, step, NO_IMAGES);
    return own.length === 0 || !own.every((upstream) => upstreams.has(upstream));
  });
}
