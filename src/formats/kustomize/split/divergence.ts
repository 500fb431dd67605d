// Where a split has come apart: something that pinned overlays should see does not reach them.
import { uniqueBy } from '../../../base/collections.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { isImage, pathOfStep } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../../kube/finding.ts';
import { join } from '../../../tree/paths.ts';
import { lineOf } from '../../../yaml/source.ts';
import type { ImageOwner } from '../images/addon-images.ts';
import type { KeepsOwnFile } from './carry-over.ts';
import { staleCopies } from './copied-files.ts';
import { isCurrent, planOverlayCopy } from './copy.ts';
import { isEdited, isRootOverlayCopy, nestedCopies, pinnedBy, requireOriginal } from './overlay-copy.ts';
import { reachesAny, unsharedStep } from './steps.ts';

const SYNC = 'Run `addonpin sync`.';

function diverged(file: string, line: number | undefined, message: string, remedy = SYNC): Finding {
  return { rule: 'split-diverged', severity: 'error', file, line, message, remedy };
}

function ofOverlayCopy(graph: Graph, root: Kustomization, keepsOwnFile: KeepsOwnFile): Finding[] {
  const original = requireOriginal(graph, root);
  const upstreams = pinnedBy(graph, root);
  const unshared = graph.closure(original.dir).kustomizations.flatMap((kustomization) => {
    const step =
      !kustomization.marks.copyOf && reachesAny(graph, kustomization, upstreams)
        ? unsharedStep(graph, kustomization, upstreams)
        : undefined;
    if (!step) return [];
    const versioned = kustomization.marks.splitInto
      ? undefined
      : kustomization.entries.find(({ reference }) => upstreams.has(reference?.remote.upstream ?? ''));
    const message = versioned
      ? 'Pinned overlays share this reference, so they do not get their own version of it.'
      : `Pinned overlays do not get this entry of ${step.key}.`;
    return [diverged(kustomization.file, lineOf(kustomization.text, pathOfStep(versioned?.step ?? step)), message)];
  });
  if (unshared.length > 0) return unshared;

  const copies = planOverlayCopy(graph, original, root.dir, upstreams, keepsOwnFile);
  const stale =
    copies.length === 0
      ? { dir: root.dir, original }
      : copies.find((copy) => !isCurrent(graph.kustomization(copy.dir), copy));
  if (!stale) return [];
  const edited = nestedCopies(graph, root).find(isEdited);
  if (!edited) {
    return [
      diverged(graph.kustomization(stale.dir)?.file ?? root.file, 1, `This copy is behind ${stale.original.file}.`),
    ];
  }
  const remedy = 'Move the edit to the overlay or the shared layer, then run `addonpin sync --accept split-diverged`.';
  return [
    diverged(
      edited.file,
      1,
      `More than a version was edited in this copy of ${join(edited.dir, edited.marks.copyOf?.original ?? '')}.`,
      remedy,
    ),
  ];
}

/** Image tags of a pinned addon that the stand-in still shares with its original, and so has at the wrong version. */
export function sharedTagsOf(graph: Graph, root: Kustomization, imageOwner: ImageOwner): Finding[] {
  if (!isRootOverlayCopy(graph, root)) return [];
  const upstreams = pinnedBy(graph, root);
  return graph.closure(root.dir).kustomizations.flatMap((kustomization) => {
    const steps = kustomization.marks.holds
      ? []
      : kustomization.steps.filter((step) => isImage(step) && upstreams.has(imageOwner(step.value) ?? ''));
    return steps.map((step) =>
      diverged(
        kustomization.file,
        lineOf(kustomization.text, pathOfStep(step)),
        'This image tag repeats a version, and overlays at other versions share it.',
      ),
    );
  });
}

export function divergenceOf(
  graph: Graph,
  kustomization: Kustomization,
  keepsOwnFile: KeepsOwnFile = () => false,
): Finding[] {
  const files = staleCopies(graph.view.tree, kustomization).map(({ file, original, isEdited: byHand }) =>
    diverged(
      file,
      undefined,
      `This copy differs from ${original}.`,
      byHand ? `Make the edit in ${original}, then run \`addonpin sync\`.` : SYNC,
    ),
  );
  const found = isRootOverlayCopy(graph, kustomization)
    ? attempt(() => ofOverlayCopy(graph, kustomization, keepsOwnFile))
    : [];
  const own =
    found instanceof Failure
      ? [diverged(found.place?.file ?? kustomization.file, found.place?.line, found.message, found.remedy)]
      : found;
  return uniqueBy([...files, ...own], ({ file, line }) => `${file}:${line}`);
}
