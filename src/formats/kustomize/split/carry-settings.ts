// Gives a target its own values and patches beside its version, and passes them on to other targets.
import { isDeepStrictEqual } from 'node:util';
import type { Step } from '../../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { withMarks } from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext, SettingsSource } from '../../../model/format.ts';
import type { DraftView, View } from '../../../project/project.ts';
import { join, relative } from '../../../tree/paths.ts';
import { checksumOf, copyMark } from './copy.ts';
import { detach, restructure, splitIncludePath, type SplitContext } from './detach.ts';
import { checksumWithSettingsOf } from './overlay-copy.ts';
import { ownKustomizations } from './ownership.ts';
import { differingPaths, heldBy, settingFiles, withSettingsOf } from './settings.ts';
import { split } from './split.ts';
import { NO_IMAGES, unsharedStep } from './steps.ts';

/** After the settings in `dir` are edited, its copies keep their current settings, which then become their own. */
export function keepSettingsOfCopies(view: DraftView, dir: string): void {
  const graph = graphOf(view);
  const original = graph.kustomization(dir);
  for (const copy of graph.overlayCopies()) {
    const { copyOf, copies } = copy.marks;
    if (!original || !copyOf || graph.originalOf(copy) !== original) continue;
    const marks = {
      ...copy.marks,
      copyOf: { ...copyOf, checksum: checksumWithSettingsOf(original, copy) },
      copies: copies.map((mark) =>
        copyMark(view.tree, copy.dir, join(copy.dir, mark.file), join(copy.dir, mark.original)),
      ),
    };
    view.tree.write(copy.file, withMarks(copy.text, marks));
  }
}

/** Moves patches of `holder` beside the version of an upstream, so that the target and each pinned overlay have a copy. */
export async function tiePatches(
  context: PlanContext,
  { target, upstream }: { target: string; upstream: string },
  holder: Kustomization,
  steps: readonly Step[],
): Promise<void> {
  const imageOwner = (value: unknown) =>
    steps.some((step) => isDeepStrictEqual(step.value, value)) ? upstream : undefined;
  const splitContext: SplitContext = { ...context, imageOwner };
  const isOwn = ownKustomizations(graphOf(context.view), target).some(({ dir }) => dir === holder.dir);
  await restructure(splitContext, target, async () => {
    if (isOwn) splitIncludePath(splitContext, holder.dir, new Set([upstream]));
    else detach(splitContext, target, upstream);
  });
}

function fileSums({ tree }: View, holder: Kustomization): string[] {
  return settingFiles(holder).map((file) => checksumOf(tree.read(file) ?? ''));
}

/** Each kustomization that holds the target's version, with the source's copy of the same one if its settings differ. */
export function differingHolders(view: View, source: SettingsSource, target: string, upstream: string) {
  const holdersIn = (graph: Graph, dir: string) =>
    graph
      .reachable(dir)
      .filter((holder) => heldBy(holder).includes(upstream))
      .map((holder) => ({ holder, first: graph.lineage(holder).at(-1)?.dir }));
  const own = holdersIn(graphOf(view), target);
  return holdersIn(graphOf(source.view), source.target).flatMap(({ holder: from, first }) => {
    const to = own.find((other) => other.first === first)?.holder;
    const isOwn = ownKustomizations(graphOf(view), target).some(({ dir }) => dir === to?.dir);
    // Only a copy's settings are all there for the version. An original also has those that must outlast a rollback.
    if (!to || (source.isEarlier ? !isOwn || !to.marks.copyOf : to.dir === from.dir)) return [];
    const hasSameFiles = isDeepStrictEqual(fileSums(source.view, from), fileSums(view, to));
    return hasSameFiles && differingPaths(from, to.data).length === 0 ? [] : [{ from, to }];
  });
}

/** With `everywhere`, shared kustomizations are edited in place. That suits a draft that builds only the target. */
export async function carryCopiedSettings(
  context: PlanContext,
  source: SettingsSource,
  { target, upstream }: { target: string; upstream: string },
  everywhere: boolean,
): Promise<void> {
  const { view } = context;
  const holders = differingHolders(view, source, target, upstream);
  const work = async (): Promise<void> => {
    for (const { from, to } of holders) {
      const files = new Map(settingFiles(from).map((file) => [join(to.dir, relative(from.dir, file)), file]));
      const unused = settingFiles(to).filter((file) => !files.has(file) && graphOf(view).usersOf(file).length === 1);
      for (const file of unused) view.tree.remove(file);
      for (const [file, origin] of files) view.tree.write(file, source.view.tree.read(origin) ?? '', origin);
      view.tree.write(to.file, withSettingsOf(from, differingPaths(from, to.data), to.text));
      if (everywhere) continue;
      keepSettingsOfCopies(view, to.dir);
      // Patches that have come into the outer file of a base belong where every overlay gets them.
      const graph = graphOf(view);
      const isOuter = to.marks.splitInto && unsharedStep(graph, graph.existing(to.dir), new Set([upstream]));
      if (isOuter) split(context, to.dir, NO_IMAGES);
    }
  };
  if (everywhere || holders.length === 0) return work();
  await restructure({ ...context, imageOwner: NO_IMAGES }, target, work);
}
