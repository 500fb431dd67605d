// Finds splits that have diverged: changes to a base that do not reach its pinned overlays.
import { uniqueBy } from '../../../base/collections.ts';
import { attempt, Failure, type Place } from '../../../base/failure.ts';
import { isImage, type Step } from '../../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import { placeOfStep, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../../gitops/deployments.ts';
import type { Finding } from '../../../kube/finding.ts';
import type { PlanContext, Target } from '../../../model/format.ts';
import type { View } from '../../../project/project.ts';
import { dirname, isWithin, join } from '../../../tree/paths.ts';
import type { ImageOwner } from '../images/addon-images.ts';
import type { KeepsOwnFile } from './carry-over.ts';
import { checksumOf, isCurrent, planOverlayCopy, staleCopies } from './copy.ts';
import { repoint } from './detach.ts';
import {
  checksumWithSettingsOf,
  hasOwnSettings,
  isEdited,
  isRootOverlayCopy,
  nestedCopies,
  pinnedBy,
  requireOriginal,
} from './overlay-copy.ts';
import { differingPaths, settingFiles } from './settings.ts';
import { reachesAny, unsharedStep } from './steps.ts';

/** The overlay copies that nothing includes. Their versions look pinned, but none of them is deployed. */
function strandedCopies(graph: Graph): Kustomization[] {
  return graph
    .overlayCopies()
    .filter(({ dir }) => graph.usersOf(dir).length === 0 && !deployedDirectories(graph.view).includes(dir));
}

export function strandedFindings(view: View, targets: readonly Target[]): Finding[] {
  const graph = graphOf(view);
  return strandedCopies(graph).flatMap(({ dir, file }): Finding[] => {
    const overlay = targets.findLast(({ path }) => isWithin(dir, path))?.path;
    if (overlay === undefined) return [];
    const message = `No kustomization includes this copy, so ${overlay} does not get the version that it pins.`;
    const remedy = `After a merge, run \`addonpin sync\`. If this remains, delete ${dir} and pin ${overlay} again.`;
    return [{ rule: 'split-diverged', severity: 'error', message, remedy, file, line: 1, targets: [overlay] }];
  });
}

/**
 * One branch removes an overlay's last pin, and with it the copy, while another pins a second addon in that copy. Git keeps
 * the copy, less the first addon's directory, but points the overlay at the base. This points the overlay back at the copy.
 * Returns the overlays that it has edited.
 */
export function reconnectCopies(context: PlanContext, covers: (dir: string) => boolean): string[] {
  const stranded = strandedCopies(graphOf(context.view)).filter(({ dir }) => covers(dir));
  return stranded.flatMap(({ dir }) => {
    const graph = graphOf(context.view);
    const copy = graph.existing(dir);
    const [overlay, original] = [graph.kustomization(dirname(dir)), graph.originalOf(copy)];
    // A copy that is whole was left behind by a person, who may have meant to unpin the overlay.
    const isMerged = graph.closure(dir).problems.some(({ isMissing }) => isMissing) && pinnedBy(graph, copy).size > 0;
    if (!isMerged || !overlay || !original || !graph.children(overlay).includes(original)) return [];
    repoint(context, overlay, original.dir, dir);
    return [overlay.dir];
  });
}

const SYNC = 'Run `addonpin sync`.';

function diverged({ file, line }: Place, message: string, remedy = SYNC): Finding {
  return { rule: 'split-diverged', severity: 'error', file, line, message, remedy };
}

function mergeRemedy({ file }: Kustomization, checksum: string): string {
  return `Bring the base's change into the copy, and write (${checksum}) as its checksum at the top of ${file}. To take the base's settings instead, run \`addonpin sync --accept split-diverged\`.`;
}

function divergenceOfCopy(graph: Graph, root: Kustomization, keepsOwnFile: KeepsOwnFile): Finding[] {
  const original = requireOriginal(graph, root);
  const upstreams = pinnedBy(graph, root);
  const unshared = graph.reachable(original.dir).flatMap((base) => {
    const step = !base.marks.copyOf && reachesAny(graph, base, upstreams) && unsharedStep(graph, base, upstreams);
    if (!step) return [];
    const versioned = base.marks.splitInto
      ? undefined
      : base.entries.find(({ reference }) => upstreams.has(reference?.remote.upstream ?? ''));
    const message = versioned
      ? 'Pinned overlays share this reference, so they do not get their own version of it.'
      : `Pinned overlays do not get this entry of ${step.key}.`;
    return [diverged(placeOfStep(base, versioned?.step ?? step), message)];
  });
  if (unshared.length > 0) return unshared;

  const copies = planOverlayCopy(graph, original, root.dir, upstreams, keepsOwnFile);
  const stale = copies.length === 0 ? { dir: root.dir, original } : copies.find((copy) => !isCurrent(graph, copy));
  if (!stale) return [];
  const edited = nestedCopies(graph, root).find(
    (copy) => isEdited(copy) && !hasOwnSettings(copy, graph.originalOf(copy) ?? copy),
  );
  if (!edited) {
    const { file } = graph.kustomization(stale.dir) ?? root;
    return [diverged({ file, line: 1 }, `This copy is behind ${stale.original.file}.`)];
  }
  const source = join(edited.dir, edited.marks.copyOf?.original ?? '');
  const from = graph.originalOf(edited);
  if (from && differingPaths(edited, from.data).length > 0) {
    const message = `This copy has its own values or patches, and more has changed in it or in ${source}.`;
    return [
      diverged({ file: edited.file, line: 1 }, message, mergeRemedy(edited, checksumWithSettingsOf(from, edited))),
    ];
  }
  const remedy = 'Move the edit to the overlay or the shared base, then run `addonpin sync --accept split-diverged`.';
  return [
    diverged({ file: edited.file, line: 1 }, `More than a version was edited in this copy of ${source}.`, remedy),
  ];
}

/** Finds image tags of a pinned addon that an overlay copy still shares with its base, at the wrong version. */
export function sharedTagsOf(graph: Graph, root: Kustomization, imageOwner: ImageOwner): Finding[] {
  if (!isRootOverlayCopy(graph, root)) return [];
  const upstreams = pinnedBy(graph, root);
  const message = 'This image tag repeats the version of an addon, but overlays at other versions share it.';
  const isPinned = (step: Step): boolean => isImage(step) && upstreams.has(imageOwner(step.value) ?? '');
  const shared = graph.reachable(root.dir).filter(({ marks }) => !marks.holds);
  return shared.flatMap((base) =>
    base.steps.filter(isPinned).map((step) => diverged(placeOfStep(base, step), message)),
  );
}

export function divergenceOf(graph: Graph, base: Kustomization, keepsOwnFile: KeepsOwnFile = () => false): Finding[] {
  const files = staleCopies(graph.view.tree, base).map(({ file, original, isEdited: byHand }) => {
    if (byHand && base.marks.copyOf && settingFiles(base).includes(file)) {
      const message = `This copy has its own settings, and ${original} has changed since it was made.`;
      return diverged({ file }, message, mergeRemedy(base, checksumOf(graph.view.tree.read(original) ?? '')));
    }
    const remedy = byHand ? `Make the edit in ${original}, then run \`addonpin sync\`.` : SYNC;
    return diverged({ file }, `This copy differs from ${original}.`, remedy);
  });
  const found = isRootOverlayCopy(graph, base) ? attempt(() => divergenceOfCopy(graph, base, keepsOwnFile)) : [];
  const own =
    found instanceof Failure ? [diverged(found.place ?? { file: base.file }, found.message, found.remedy)] : found;
  return uniqueBy([...files, ...own], ({ file, line }) => `${file}:${line}`);
}
