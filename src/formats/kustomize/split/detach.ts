// Creates, refreshes and removes a target's copies of the shared bases between it and an addon.
import { unique } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { newKustomizationFile } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import { includedDirectory, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { withMarks } from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext } from '../../../model/format.ts';
import { redact } from '../../../secrets/known.ts';
import { basename, freeName, isWithin, join, relative, safeName } from '../../../tree/paths.ts';
import { editValues } from '../../../yaml/source.ts';
import { addonsWithTags, imageOwnerOf, type Context, type ImageOwner } from '../images/addon-images.ts';
import type { KeepsOwnFile } from './carry-over.ts';
import {
  copyVendored,
  discardEdit,
  isCurrent,
  ownSettingFiles,
  planOverlayCopy,
  staleCopies,
  textOfCopy,
} from './copy.ts';
import { divergenceOf, sharedTagsOf } from './divergence.ts';
import { isEdited, isRootOverlayCopy, nestedCopies, pinnedBy, requireOriginal, rootOf } from './overlay-copy.ts';
import { ownKustomizations } from './ownership.ts';
import { settingFiles } from './settings.ts';
import { split } from './split.ts';
import { reachesAny, unsharedStep, upstreamsIn } from './steps.ts';

export interface SplitContext extends PlanContext {
  imageOwner: ImageOwner;
  /** By default a copy keeps its file. */
  keepsOwnFile?: KeepsOwnFile;
  /** Set once the overlay copies are known to be unedited, so that any difference comes from this command. */
  isChecked?: boolean;
}

export function repoint({ view }: PlanContext, user: Kustomization, from: string, to: string): void {
  const entries = user.entries.filter((entry) => includedDirectory(entry) === from);
  // A leading ./ and a trailing / stay, so that the entry comes back as the user wrote it.
  const spelled = (text: string): string =>
    `${text.startsWith('./') ? './' : ''}${relative(user.dir, to)}${text.endsWith('/') ? '/' : ''}`;
  const edits = entries.flatMap(({ path, text }) => (path ? [{ path, value: spelled(text) }] : []));
  view.tree.write(user.file, editValues(user.text, user.file, edits));
}

/** Splits every kustomization between `dir` and the upstreams that cannot be copied as it is. */
export function splitIncludePath(context: SplitContext, dir: string, upstreams: ReadonlySet<string>): void {
  const done = new Set<string>();
  for (;;) {
    const graph = graphOf(context.view);
    const needsSplit = (base: Kustomization): boolean => {
      if (!reachesAny(graph, base, upstreams, context.imageOwner)) return false;
      const { splitInto, holds, copyOf } = base.marks;
      return !(splitInto ?? holds ?? copyOf) || unsharedStep(graph, base, upstreams) !== undefined;
    };
    const next = graph.reachable(dir).find(needsSplit);
    if (!next) return;
    if (done.has(next.dir)) {
      throw new Failure('This kustomization cannot be split any further.', { place: { file: next.file } });
    }
    done.add(next.dir);
    const first = graph.lineage(next).at(-1) ?? next;
    const root = rootOf(graph, next).dir;
    split(context, first.dir, context.imageOwner);
    if (first !== next) refresh(context, root);
  }
}

function writeOverlayCopy(
  context: SplitContext,
  originalDir: string,
  dir: string,
  upstreams: ReadonlySet<string>,
): void {
  splitIncludePath(context, originalDir, upstreams);
  const { tree } = context.view;
  const graph = graphOf(context.view);
  const root = graph.kustomization(dir);
  const old = root ? nestedCopies(graph, root) : [];
  const copies = planOverlayCopy(graph, graph.existing(originalDir), dir, upstreams, context.keepsOwnFile);
  const current = new Set(copies.filter((copy) => isCurrent(graph, copy)).map((copy) => copy.dir));
  const orphans = copies.length === 0 ? graph.usersOf(dir) : [];

  for (const previous of old) {
    const isKept = current.has(previous.dir) || copies.some((copy) => copy.dir === previous.dir && copy.hasOwnSettings);
    if (!context.isChecked && !isKept && isEdited(previous)) {
      discardEdit(context, previous.file, join(previous.dir, previous.marks.copyOf?.original ?? ''));
    }
    for (const { file, original } of staleCopies(tree, previous).filter((stale) => stale.isEdited)) {
      discardEdit(context, file, original);
    }
  }
  for (const user of orphans) repoint(context, user, dir, originalDir);
  const remaining = old.filter((previous) => copies.some((copy) => copy.dir === previous.dir));
  const ownFiles = remaining.flatMap((previous) => ownSettingFiles(tree, previous));
  for (const previous of old) {
    const copied = previous.marks.copies.map(({ file }) => join(previous.dir, file));
    const unwanted = remaining.includes(previous) ? copied : [...copied, ...settingFiles(previous), previous.file];
    for (const file of unwanted) if (!ownFiles.includes(file)) tree.remove(file);
  }
  for (const copy of copies) {
    const existing = old.find((previous) => previous.dir === copy.dir);
    for (const { file, original } of copy.marks.copies) {
      if (!ownFiles.includes(join(copy.dir, file))) tree.copy(join(copy.dir, original), join(copy.dir, file));
    }
    for (const { from, to } of copy.vendored) copyVendored(tree, from, to);
    const text = existing && current.has(copy.dir) ? withMarks(existing.text, copy.marks) : textOfCopy(copy);
    // A copy needs its original's ignore and encryption rules only if it holds a Secret or a URL with credentials.
    const hasSecret = redact(text) !== text || copy.original.steps.some(({ field }) => field === 'secretGenerator');
    const source = hasSecret ? copy.original.file : undefined;
    tree.write(existing?.file ?? newKustomizationFile(copy.dir), text, source);
  }
}

/** Regenerates an overlay copy, after those that its original includes. `pins` replaces the upstreams that it pins. */
export function refresh(context: SplitContext, dir: string, done = new Set<string>(), pins?: Set<string>): void {
  const graph = graphOf(context.view);
  const root = graph.kustomization(dir);
  if (!root || done.has(dir)) return;
  done.add(dir);
  const original = requireOriginal(graph, root);
  const upstreams = pins ?? pinnedBy(graph, root);
  const below = graph.reachable(original.dir).filter((base) => isRootOverlayCopy(graph, base));
  for (const inner of below) refresh(context, inner.dir, done);
  writeOverlayCopy(context, original.dir, dir, upstreams);
}

/** The overlay copies that can be affected by a change to the target or to a base that it includes. */
export function relatedCopies(graph: Graph, target: string): Kustomization[] {
  const related = new Set(graph.reachable(target).flatMap((base) => graph.lineage(base)));
  const isRelated = (copy: Kustomization): boolean => graph.lineage(copy).some((base) => related.has(base));
  return graph
    .overlayCopies()
    .filter((root) => isRootOverlayCopy(graph, root) && nestedCopies(graph, root).some(isRelated));
}

export async function imageOwnerOfOriginals(context: Context, copies: readonly Kustomization[]): Promise<ImageOwner> {
  const graph = graphOf(context.view);
  const originals = unique(copies.flatMap((copy) => graph.originalOf(copy) ?? []));
  const bases = unique(originals.flatMap(({ dir }) => graph.reachable(dir)));
  return imageOwnerOf(await addonsWithTags(context, bases));
}

/** Runs `work`, and then refreshes every overlay copy that it may have affected. */
export async function restructure(context: SplitContext, target: string, work: () => Promise<void>): Promise<void> {
  const graph = graphOf(context.view);
  const around = relatedCopies(graph, target);
  const imageOwner = await imageOwnerOfOriginals(context, around);
  // Refuse a diverged split: refreshing would spread its pending edit to overlays that must not change.
  const [found] = around
    .flatMap((root) => nestedCopies(graph, root))
    .flatMap((copy) => [...divergenceOf(graph, copy), ...sharedTagsOf(graph, copy, imageOwner)]);
  if (found) {
    throw new Failure(`${found.message} (split-diverged)`, {
      place: { file: found.file ?? target, line: found.line },
      remedy: `${found.remedy} Then try again.`,
    });
  }
  await work();
  const done = new Set<string>();
  for (const { dir } of relatedCopies(graphOf(context.view), target)) {
    refresh({ ...context, isChecked: true }, dir, done);
  }
}

interface Boundary {
  user: Kustomization;
  /** The shared kustomization or, if `user` is part of an overlay copy, the root of that copy. */
  child: Kustomization;
}

/** The next point on the include path to the upstream where a kustomization of the target includes a shared one. */
function findBoundary(context: SplitContext, target: string, upstream: string): Boundary | undefined {
  const graph = graphOf(context.view);
  const reaches = (base: Kustomization): boolean => reachesAny(graph, base, new Set([upstream]), context.imageOwner);
  if (!graph.children(graph.existing(target)).some(reaches)) return undefined;
  const own = ownKustomizations(graph, target);
  for (const user of own) {
    const child = graph.children(user).find((child) => !own.includes(child) && reaches(child));
    if (child) return { user, child: user.marks.copyOf ? rootOf(graph, user) : child };
  }
  return undefined;
}

/** Gives the target its own copy of every shared kustomization on its include path to the upstream. */
export function detach(context: SplitContext, target: string, upstream: string): void {
  const crossed = new Set<string>();
  for (let next = findBoundary(context, target, upstream); next; next = findBoundary(context, target, upstream)) {
    const { user, child } = next;
    const key = `${user.dir} ${child.dir}`;
    if (crossed.has(key) || !isWithin(user.dir, target)) {
      throw new Failure(`The include path through ${child.dir} cannot be split.`, { place: { file: user.file } });
    }
    crossed.add(key);
    if (user.marks.copyOf) {
      refresh(context, child.dir, new Set(), pinnedBy(graphOf(context.view), child).add(upstream));
      continue;
    }
    const dir = freeName(join(user.dir, safeName(basename(child.dir))), (path) => context.view.tree.isTaken(path));
    writeOverlayCopy(context, child.dir, dir, new Set([upstream]));
    repoint(context, graphOf(context.view).existing(user.dir), child.dir, dir);
  }
}

/** Splits the base as far as a pin of any of its addons in an overlay would. */
export async function splitBase(context: PlanContext, dir: string): Promise<void> {
  const { view } = context;
  const imageOwner = imageOwnerOf(await addonsWithTags(context, graphOf(view).reachable(dir)));
  const splitContext: SplitContext = { ...context, imageOwner };
  const upstreams = upstreamsIn(graphOf(view), graphOf(view).existing(dir));
  if (upstreams.length === 0) {
    throw new Failure(`${dir} lists no remote file, git base or chart, so a pin of an overlay needs no split.`);
  }
  await restructure(splitContext, dir, async () => {
    for (const upstream of upstreams) splitIncludePath(splitContext, dir, new Set([upstream]));
  });
}

export function ownCopies(graph: Graph, target: string): Kustomization[] {
  return graph.reachable(target).filter((copy) => isWithin(copy.dir, target) && isRootOverlayCopy(graph, copy));
}

export function reattach(context: SplitContext, target: string, upstream: string): void {
  const graph = graphOf(context.view);
  const roots = ownCopies(graph, target).filter((root) => pinnedBy(graph, root).has(upstream));
  for (const { dir } of roots) {
    // An earlier refresh may have changed or removed this copy.
    const root = graphOf(context.view).kustomization(dir);
    const pins = root && pinnedBy(graphOf(context.view), root);
    pins?.delete(upstream);
    refresh(context, dir, new Set(), pins);
  }
}
