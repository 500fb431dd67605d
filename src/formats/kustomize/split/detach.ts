// Gives a target its own copies of the shared layers between it and an addon, keeps copies current, and takes them away again.
import { unique } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { newKustomizationFile } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import { includedDirectory, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { withMarks } from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext } from '../../../model/format.ts';
import { redact } from '../../../system/secrets.ts';
import { basename, freeName, isWithin, join, relative, safeName } from '../../../tree/paths.ts';
import { editValues } from '../../../yaml/source.ts';
import { addonsWithTags, imageOwnerOf, type Context, type ImageOwner } from '../images/addon-images.ts';
import type { KeepsOwnFile } from './carry-over.ts';
import { copyVendored, discardEdit, staleCopies } from './copied-files.ts';
import { isCurrent, planOverlayCopy, textOfCopy } from './copy.ts';
import { divergenceOf, sharedTagsOf } from './divergence.ts';
import { isEdited, isRootOverlayCopy, nestedCopies, pinnedBy, requireOriginal, rootOf } from './overlay-copy.ts';
import { ownKustomizations } from './ownership.ts';
import { split } from './split.ts';
import { reachesAny, unsharedStep } from './steps.ts';

export interface Splitting extends PlanContext {
  imageOwner: ImageOwner;
  keepsOwnFile: KeepsOwnFile;
  /** Set once the stand-ins are known to be unedited, so that a difference in one is this command's own. */
  isChecked?: boolean;
}

function repoint({ view }: PlanContext, user: Kustomization, from: string, to: string): void {
  const entries = user.entries.filter((entry) => includedDirectory(entry) === from);
  const edits = entries.flatMap(({ path }) => (path ? [{ path, value: relative(user.dir, to) }] : []));
  view.tree.write(user.file, editValues(user.text, user.file, edits));
}

/** Splits each layer from `dir` down to the upstreams that a copy could not be made of as it is. */
function splitIncludePath(context: Splitting, dir: string, upstreams: ReadonlySet<string>): void {
  const done = new Set<string>();
  for (;;) {
    const graph = graphOf(context.view);
    const isReady = (kustomization: Kustomization): boolean => {
      const { splitInto, holds, copyOf } = kustomization.marks;
      return Boolean(splitInto ?? holds ?? copyOf) && !unsharedStep(graph, kustomization, upstreams);
    };
    const next = graph
      .closure(dir)
      .kustomizations.find(
        (kustomization) => reachesAny(graph, kustomization, upstreams, context.imageOwner) && !isReady(kustomization),
      );
    if (!next) return;
    if (done.has(next.dir)) {
      throw new Failure('This layer cannot be split any further.', { place: { file: next.file } });
    }
    done.add(next.dir);
    const first = graph.lineage(next).at(-1) ?? next;
    const root = rootOf(graph, next).dir;
    split(context, first.dir, context.imageOwner);
    if (first !== next) refresh(context, root);
  }
}

function writeOverlayCopy(context: Splitting, originalDir: string, dir: string, upstreams: ReadonlySet<string>): void {
  splitIncludePath(context, originalDir, upstreams);
  const { tree } = context.view;
  const graph = graphOf(context.view);
  const root = graph.kustomization(dir);
  const old = root ? nestedCopies(graph, root) : [];
  const copies = planOverlayCopy(graph, graph.existing(originalDir), dir, upstreams, context.keepsOwnFile);
  const current = new Set(
    copies.filter((copy) => isCurrent(graph.kustomization(copy.dir), copy)).map((copy) => copy.dir),
  );
  const orphans = copies.length === 0 ? graph.usersOf(dir) : [];

  for (const kustomization of old) {
    if (!context.isChecked && !current.has(kustomization.dir) && isEdited(kustomization)) {
      discardEdit(context, kustomization.file, join(kustomization.dir, kustomization.marks.copyOf?.original ?? ''));
    }
    for (const { file, original } of staleCopies(tree, kustomization).filter((stale) => stale.isEdited)) {
      discardEdit(context, file, original);
    }
  }
  for (const user of orphans) repoint(context, user, dir, originalDir);
  for (const kustomization of old) {
    for (const { file } of kustomization.marks.copies) tree.remove(join(kustomization.dir, file));
    if (!copies.some((copy) => copy.dir === kustomization.dir)) tree.remove(kustomization.file);
  }
  for (const copy of copies) {
    const existing = old.find((kustomization) => kustomization.dir === copy.dir);
    for (const { file, original } of copy.marks.copies) tree.copy(join(copy.dir, original), join(copy.dir, file));
    for (const { from, to } of copy.vendored) copyVendored(tree, from, to);
    const text = existing && current.has(copy.dir) ? withMarks(existing.text, copy.marks) : textOfCopy(copy);
    // A copy has nothing of its original to protect, unless a URL holds credentials.
    tree.write(
      existing?.file ?? newKustomizationFile(copy.dir),
      text,
      redact(text) === text ? undefined : copy.original.file,
    );
  }
}

/** Makes a stand-in again from its original, after those that the original itself lists. */
export function refresh(
  context: Splitting,
  dir: string,
  change: (upstreams: Set<string>) => void = () => {},
  done = new Set<string>(),
): void {
  const graph = graphOf(context.view);
  const root = graph.kustomization(dir);
  if (!root || done.has(dir)) return;
  done.add(dir);
  const original = requireOriginal(graph, root);
  const upstreams = pinnedBy(graph, root);
  change(upstreams);
  const below = graph
    .closure(original.dir)
    .kustomizations.filter((kustomization) => isRootOverlayCopy(graph, kustomization));
  for (const inner of below) refresh(context, inner.dir, undefined, done);
  writeOverlayCopy(context, original.dir, dir, upstreams);
}

/** The stand-ins that a change to the target, or to a layer below it, can concern. */
export function overlayCopysAround(graph: Graph, target: string): Kustomization[] {
  const near = new Set(graph.closure(target).kustomizations.flatMap((kustomization) => graph.lineage(kustomization)));
  const roots = graph.overlayCopys().filter((kustomization) => isRootOverlayCopy(graph, kustomization));
  return roots.filter((root) =>
    nestedCopies(graph, root).some((copy) => graph.lineage(copy).some((kustomization) => near.has(kustomization))),
  );
}

export async function imageOwnerOfOriginals(
  context: Context,
  overlayCopys: readonly Kustomization[],
): Promise<ImageOwner> {
  const graph = graphOf(context.view);
  const originals = unique(overlayCopys.flatMap((copy) => graph.originalOf(copy) ?? []));
  return imageOwnerOf(
    await addonsWithTags(context, unique(originals.flatMap(({ dir }) => graph.closure(dir).kustomizations))),
  );
}

/** Does `work`, and then brings every stand-in that it may concern up to date. */
export async function restructure(context: Splitting, target: string, work: () => Promise<void>): Promise<void> {
  const graph = graphOf(context.view);
  const around = overlayCopysAround(graph, target);
  const imageOwner = await imageOwnerOfOriginals(context, around);
  // Refreshing would carry someone's pending change to overlays that this command must not move.
  const [found] = around
    .flatMap((root) => nestedCopies(graph, root))
    .flatMap((kustomization) => [
      ...divergenceOf(graph, kustomization),
      ...sharedTagsOf(graph, kustomization, imageOwner),
    ]);
  if (found) {
    throw new Failure(`${found.message} (split-diverged)`, {
      place: { file: found.file ?? target, line: found.line },
      remedy: `${found.remedy} Then try again.`,
    });
  }
  await work();
  const done = new Set<string>();
  for (const { dir } of overlayCopysAround(graphOf(context.view), target)) {
    refresh({ ...context, isChecked: true }, dir, undefined, done);
  }
}

interface Boundary {
  user: Kustomization;
  child: Kustomization;
  isCopy: boolean;
}

/** The next place where the way from the target to the upstream leaves what the target may edit. */
function findBoundary(context: Splitting, target: string, upstream: string): Boundary | undefined {
  const graph = graphOf(context.view);
  const reaches = (kustomization: Kustomization): boolean =>
    reachesAny(graph, kustomization, new Set([upstream]), context.imageOwner);
  if (!graph.children(graph.existing(target)).some(reaches)) return undefined;
  const own = ownKustomizations(graph, target);
  for (const kustomization of own) {
    const child = graph.children(kustomization).find((one) => !own.includes(one) && reaches(one));
    if (child) {
      return {
        user: kustomization,
        child: kustomization.marks.copyOf ? rootOf(graph, kustomization) : child,
        isCopy: Boolean(kustomization.marks.copyOf),
      };
    }
  }
  return undefined;
}

/** Afterwards, every layer on the way from the target to the upstream is the target's own. */
export function detach(context: Splitting, target: string, upstream: string): void {
  const crossed = new Set<string>();
  for (let next = findBoundary(context, target, upstream); next; next = findBoundary(context, target, upstream)) {
    const { user, child, isCopy } = next;
    const key = `${user.dir} ${child.dir}`;
    if (crossed.has(key) || !isWithin(user.dir, target)) {
      throw new Failure(`The way through ${child.dir} cannot be split.`, { place: { file: user.file } });
    }
    crossed.add(key);
    if (isCopy) {
      refresh(context, child.dir, (upstreams) => upstreams.add(upstream));
      continue;
    }
    const dir = freeName(join(user.dir, safeName(basename(child.dir))), (path) => context.view.tree.isTaken(path));
    writeOverlayCopy(context, child.dir, dir, new Set([upstream]));
    repoint(context, graphOf(context.view).existing(user.dir), child.dir, dir);
  }
}

export function ownOverlayCopys(graph: Graph, target: string): Kustomization[] {
  return graph
    .closure(target)
    .kustomizations.filter(
      (kustomization) => isWithin(kustomization.dir, target) && isRootOverlayCopy(graph, kustomization),
    );
}

export function reattach(context: Splitting, target: string, upstream: string): void {
  const graph = graphOf(context.view);
  const roots = ownOverlayCopys(graph, target).filter((root) => pinnedBy(graph, root).has(upstream));
  for (const { dir } of roots) refresh(context, dir, (upstreams) => upstreams.delete(upstream));
}
