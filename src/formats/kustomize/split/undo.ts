// Undoes a split: the fields and files of each part go back into the base.
import { isDeepStrictEqual } from 'node:util';
import { byText, truncate, unique } from '../../../base/collections.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { mappingAt } from '../../../data/access.ts';
import { chartHomeEdits } from '../../../engines/kustomize/read/charts.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import { OUTER_FIELDS, SETTINGS } from '../../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import { isGenerated, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { readMarks } from '../../../engines/kustomize/read/marks.ts';
import { ownerOf } from '../../../engines/kustomize/read/read.ts';
import { passesNamespaceToCharts } from '../../../engines/kustomize/run/run.ts';
import type { PlanContext } from '../../../model/format.ts';
import { shellWord } from '../../../system/process.ts';
import { dirname, isWithin, join, relative } from '../../../tree/paths.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { editValues, lineEnding } from '../../../yaml/source.ts';
import { canonical } from './overlay-copy.ts';
import { filesOf, Relocation } from './relocate.ts';
import { hasFifoOrder } from './split.ts';
import { isIncludeField } from './steps.ts';

/** A split respells the path of a directory, without a leading ./ or a trailing /. */
function withPlainPaths(text: string): string {
  return text.replace(/(?<=(?:^|[\s'"[,])-?)\.\/|(?<=\w)\/(?=['"]?\s*(?:[#,\]]|$))/g, '');
}

function sharedPrefix(text: string, other: string): number {
  let length = 0;
  while (length < text.length && text[length] === other[length]) length++;
  return length;
}

/** The lines of `merged` in the order and spacing of `earlier`. Undefined if lines were added or removed since. */
function arrangedLike(merged: string, earlier: string): string | undefined {
  const bare = (line: string): string => withPlainPaths(line).replace(/\s/g, '');
  const free = merged.split(/\r?\n/).filter(bare);
  const take = (index: number): string | undefined => (index < 0 ? undefined : free.splice(index, 1)[0]);
  const lines = earlier.split(/\r?\n/);
  const edited = lines.map(
    (line) => bare(line) !== '' && !take(free.findIndex((candidate) => bare(candidate) === bare(line))),
  );
  if (free.length !== edited.filter(Boolean).length) return undefined;
  // A line without an exact match was edited after the split, usually in its version, so the closest line is taken.
  const closest = (line: string): string | undefined => {
    const lengths = free.map((candidate) => sharedPrefix(candidate.trim(), line.trim()));
    return take(lengths.indexOf(Math.max(...lengths)));
  };
  return lines.map((line, index) => (edited[index] ? closest(line) : line)).join(lineEnding(merged));
}

function meaningOf(text: string, file: string, keepsOrder: boolean): string | Failure {
  return attempt(() => {
    const [data] = parseLoose(text, file);
    const fields = Object.entries(mappingAt(data)).map(([key, value]) => {
      if (!Array.isArray(value) || !/^(resources|bases|components|helmCharts)$/i.test(key)) return [key, value];
      const items = value.map((item) => (typeof item === 'string' ? withPlainPaths(item) : canonical({ item })));
      // A split lists the remote entries before the others. Only components run in their order, unless that is kept.
      return [key, keepsOrder || /^components$/i.test(key) ? items : items.sort(byText)];
    });
    return canonical({ fields: Object.fromEntries(fields) });
  });
}

/** `earlier` is the file before its split. Where its lines no longer fit, only its order of fields is taken over. */
function withEarlierLayout(merged: string, earlier: string, file: string, keepsOrder: boolean): string {
  const arranged = arrangedLike(merged, earlier);
  if (arranged && meaningOf(arranged, file, keepsOrder) === meaningOf(merged, file, keepsOrder)) return arranged;
  const model = attempt(() => new KustomizationDocument(earlier, file));
  if (model instanceof Failure) return merged;
  const document = new KustomizationDocument(merged, file);
  document.orderLike(model.keys());
  return document.toText(readMarks(merged));
}

interface OpenPart {
  part: Kustomization;
  document: KustomizationDocument;
}

function partsOf(graph: Graph, base: Kustomization): Kustomization[] {
  const isPart = ({ dir, marks }: Kustomization) => isGenerated(marks) && !marks.copyOf && dirname(dir) === base.dir;
  return unique(graph.children(base).filter(isPart));
}

function requireNoOverride(graph: Graph, dir: string, bases: readonly Kustomization[]): void {
  const parts = bases.flatMap((base) => partsOf(graph, base));
  const originals = new Set([...bases, ...parts]);
  const copies = graph
    .overlayCopies()
    .filter((copy) => graph.lineage(copy).some((ancestor) => originals.has(ancestor)));
  const overlays = unique(copies.map((copy) => ownerOf(graph.view, copy.dir)));
  if (overlays.length > 0) {
    throw new Failure(`The split of ${dir} is still needed: a version is overridden in ${truncate(overlays, 20)}.`, {
      remedy: `End the rollout with \`addonpin finish ${shellWord(dir)}\`, or drop each override with \`addonpin unpin\`.`,
    });
  }
  for (const part of parts) {
    const user = graph.usersOf(part.dir).find((user) => user.dir !== dirname(part.dir));
    if (!user) continue;
    throw new Failure(`This kustomization includes ${part.dir}, which would be merged into ${dirname(part.dir)}.`, {
      place: { file: user.file },
      remedy: 'Remove that entry first.',
    });
  }
}

/** A split copies a file that two directories need, so a file may be in the base already. */
function removeDuplicates({ view: { tree } }: PlanContext, part: Kustomization, files: readonly string[]): void {
  for (const file of files) {
    const to = join(dirname(part.dir), relative(part.dir, file));
    const [own, other] = [tree.read(file), tree.read(to)];
    if (own && other && !own.equals(other)) {
      throw new Failure(`${file} would move to ${to}, which has other content.`, {
        remedy: 'Rename one of the two files, or make them equal.',
      });
    }
    tree.remove(file);
  }
}

/** Moves the files of the parts into the base, and opens each part with its paths as the base must spell them. */
function relocateParts(context: PlanContext, graph: Graph, base: Kustomization) {
  // Everything is read before the first move, while the tree still matches the graph.
  const moves = partsOf(graph, base).map((part) => ({
    part,
    relocation: new Relocation(context, graph, part),
    files: part.entries.flatMap((entry) => filesOf(graph, entry)).filter((file) => isWithin(file, part.dir)),
  }));
  const copies = [...base.marks.copies];
  const opened = moves.map(({ part, relocation, files }): OpenPart => {
    const copied = relocation.moveSteps(part.steps, base.dir);
    copies.push(...copied);
    const isKept = (file: string): boolean => copied.some(({ original }) => join(base.dir, original) === file);
    removeDuplicates(
      context,
      part,
      files.filter((file) => !isKept(file)),
    );
    const edits = [...relocation.edits, ...chartHomeEdits(part, base.dir)];
    const document = new KustomizationDocument(editValues(part.text, part.file, edits), part.file);
    if (part.marks.namespaceFrom && passesNamespaceToCharts()) {
      document.removeFromItems('helmCharts', 'namespace');
    }
    return { part, document };
  });
  return { opened, copies };
}

/** Replaces each part in the base's lists by the items that the part has in the same list. */
function inlineListings(graph: Graph, base: Kustomization, outer: KustomizationDocument, opened: OpenPart[]): void {
  const listings = base.steps.filter(isIncludeField);
  for (const key of unique(listings.map((step) => step.key))) {
    const items = outer.items(key).flatMap((item, index) => {
      const step = listings.find((listing) => listing.key === key && listing.index === index);
      const document = step && opened.find(({ part }) => graph.children(base, step).includes(part))?.document;
      if (!document) return [item];
      const inner = document.items(key);
      outer.inheritComment(key, document, { withSpace: true });
      document.remove(key);
      return inner;
    });
    if (items.length > 0) outer.setItems(key, items);
    else outer.remove(key);
  }
}

function mergeFields(base: Kustomization, outer: KustomizationDocument, opened: readonly OpenPart[]): void {
  const isResources = (key: string): boolean => /^(resources|bases)$/i.test(key);
  // Steps added to the outer file after the split ran after those of the parts, so they stay last.
  const added = new Map(outer.keys().map((key) => [key.toLowerCase(), isResources(key) ? 0 : outer.items(key).length]));
  for (const { part, document } of opened) {
    for (const key of document.keys().filter((name) => !OUTER_FIELDS.includes(name))) {
      const [pair, own] = [document.pair(key), outer.pair(key)];
      if (!pair || (isResources(key) && document.items(key).length === 0)) continue;
      if (!own) outer.add(pair);
      else if (document.isList(key) && outer.isList(key)) {
        const items = outer.items(key);
        outer.setItems(
          key,
          items.toSpliced(items.length - (added.get(key.toLowerCase()) ?? 0), 0, ...document.items(key)),
        );
        outer.inheritComment(key, document, { withSpace: true });
      } else if (String(own.value) === '') own.value = pair.value;
      else if (String(pair.value) !== '' && !(key in SETTINGS && isDeepStrictEqual(pair.toJSON(), own.toJSON()))) {
        throw new Failure(`${key} is set here and in another part of ${base.dir}, and one file can set it only once.`, {
          place: { file: part.file },
          remedy: 'Set it in one place first.',
        });
      }
    }
  }
}

function mergeParts(context: PlanContext, dir: string, earlier: string | undefined): void {
  const { tree } = context.view;
  const graph = graphOf(context.view);
  const base = graph.existing(dir);
  const keepsOrder = hasFifoOrder(graph);
  const { opened, copies } = relocateParts(context, graph, base);
  const outer = new KustomizationDocument(base.text, base.file);
  const comments = unique([outer, ...opened.map(({ document }) => document)].flatMap((source) => source.comments()));
  inlineListings(graph, base, outer, opened);
  mergeFields(base, outer, opened);
  // A comment on something that is gone, such as the header of a part, goes to the end of the file.
  const kept = new Set(outer.comments());
  outer.appendComments(comments.filter((line) => !kept.has(line)));

  for (const { part } of opened) tree.remove(part.file);
  const common = opened.find(({ part }) => part.marks.isCommon && part.isComponent);
  const merged = outer.toText({ ...base.marks, splitInto: undefined, copies });
  tree.write(
    base.file,
    earlier ? withEarlierLayout(merged, earlier, base.file, keepsOrder) : merged,
    common?.part.file,
  );
}

/** Undoes the split of the base in `dir`, and of the kustomizations inside that directory that it includes. */
export async function undoSplit(
  context: PlanContext,
  dir: string,
  beforeSplit: (file: string) => Promise<string | undefined>,
): Promise<void> {
  const graph = graphOf(context.view);
  const bases = graph
    .reachable(dir)
    .filter((kustomization) => isWithin(kustomization.dir, dir) && kustomization.marks.splitInto);
  requireNoOverride(graph, dir, bases);
  // A part can be split itself, so the deepest directory goes first.
  for (const base of bases.sort((a, b) => b.dir.length - a.dir.length)) {
    mergeParts(context, base.dir, await beforeSplit(base.file));
  }
}
