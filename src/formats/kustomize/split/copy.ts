// What a stand-in should be. It is a function of its original and of the versions written in it,
// so it can be made again whenever the original changes.
import { uniqueBy } from '../../../base/collections.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import { isImage, OUTER_FIELDS, pathOfStep } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf, typeHeader } from '../../../engines/kustomize/read/file.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { writtenAs, type Entry, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { markLines, NO_MARKS, withoutMarks, type Marks } from '../../../engines/kustomize/read/marks.ts';
import { basename, freeName, isWithin, join, relative, safeName } from '../../../tree/paths.ts';
import { parseVersion, respell } from '../../../versions/version.ts';
import { firstDocument, parseLoose } from '../../../yaml/data.ts';
import { commentBeside, editValues, type Edit } from '../../../yaml/source.ts';
import { carryOver, type Carried, type KeepsOwnFile } from './carry-over.ts';
import { copyMark } from './copied-files.ts';
import { canonical, checksumOfCopy, nestedCopies, slotsOf, thingOf } from './overlay-copy.ts';
import { reachesAny } from './steps.ts';

/** One directory of a stand-in. */
export interface Copy {
  dir: string;
  original: Kustomization;
  marks: Marks;
  /** The kustomization, less its marks. */
  body: string;
  /** Vendored directories that must lie under this root, each with its place there. */
  vendored: { from: string; to: string }[];
}

interface Node {
  dir: string;
  original: Kustomization;
  inner: Map<Entry, Node>;
}

function layOut(graph: Graph, original: Kustomization, dir: string, upstreams: ReadonlySet<string>): Node {
  const taken = new Set([
    'vendor',
    'charts',
    ...original.entries.flatMap(({ local, text }) => (local?.type === 'file' ? [text.split('/')[0]] : [])),
  ]);
  const inner = new Map<Entry, Node>();
  for (const entry of original.entries) {
    const child = graph.child(entry);
    if (!child || !reachesAny(graph, child, upstreams)) continue;
    const name = freeName(safeName(basename(child.dir)), (candidate) => taken.has(candidate));
    taken.add(name);
    inner.set(entry, layOut(graph, child, join(dir, name), upstreams));
  }
  return { dir, original, inner };
}

function flatten(node: Node): Node[] {
  return [node, ...[...node.inner.values()].flatMap(flatten)];
}

function slotValue(copy: Copy, { from, remote }: Carried): string {
  const vendored = from?.reference.vendored;
  if (!from || !vendored) return writtenAs(remote);
  const { local } = from.entry;
  if (remote.kind !== 'chart' && local?.type !== 'file') return relative(copy.dir, local?.path ?? vendored);
  copy.vendored.push({ from: vendored, to: join(copy.dir, relative(from.kustomization.dir, vendored)) });
  return from.entry.text;
}

function imageEdits({ dir, original: { steps, marks } }: Node, copies: readonly Kustomization[]): Edit[] {
  const old = copies.find((copy) => copy.dir === dir)?.steps.filter(isImage) ?? [];
  const version = slotsOf(copies).find(({ reference }) => reference.remote.upstream === marks.holds)?.reference.remote
    .version;
  const [anyTag] = copies.flatMap((copy) => (copy.marks.holds === marks.holds ? copy.steps.filter(isImage) : []));
  // A reference that is written as a commit names no version, but the tags that went with it do.
  const release = parseVersion(version) ? version : textOf(anyTag?.value, 'newTag');
  return steps.filter(isImage).flatMap((step) => {
    const [key, tag] = [keyOf(step.value, 'newTag'), textOf(step.value, 'newTag')];
    const kept = textOf(old.find(({ value }) => textOf(value, 'name') === textOf(step.value, 'name'))?.value, 'newTag');
    const value = kept ?? (tag && release ? respell(release, tag) : tag);
    return key && value ? [{ path: [...pathOfStep(step), key], value }] : [];
  });
}

/** The original's fields with the edits made, and with no comment but those beside the references. */
function fieldsOf(original: Kustomization, edits: readonly Edit[], carried: ReadonlyMap<Entry, Carried>): string {
  const document = new KustomizationDocument(
    editValues(firstDocument(original.text), original.file, edits),
    original.file,
  );
  document.dropComments();
  for (const name of OUTER_FIELDS) document.remove(name);
  for (const [entry, { from, remote }] of carried) {
    const node = entry.path && document.nodeAt(entry.path.slice(1));
    // The original's comment speaks of its own version, unless it names the release of a commit.
    const isKept = from && (from.kustomization !== original || /[\da-f]{40}/.test(remote.text));
    if (node && isKept && from.entry.path) node.comment = commentBeside(from.kustomization.text, from.entry.path);
  }
  return document.body().replaceAll('\r\n', '\n');
}

function writeCopy(
  { view: { tree } }: Graph,
  node: Node,
  carried: ReadonlyMap<Entry, Carried>,
  copies: readonly Kustomization[],
): Copy {
  const { dir, original, inner } = node;
  const copy: Copy = { dir, original, marks: NO_MARKS, body: '', vendored: [] };
  const edits = imageEdits(node, copies);
  const files = [];
  for (const entry of original.entries) {
    const { path, prefix, local, reference, file } = entry;
    const isCopied = !reference && local?.type === 'file' && isWithin(local.path, original.dir);
    const place = isCopied ? join(dir, relative(original.dir, local.path)) : (inner.get(entry)?.dir ?? local?.path);
    if (isCopied && place) files.push(copyMark(tree, dir, place, local.path));
    const slot = carried.get(entry);
    const value = slot ? slotValue(copy, slot) : place && relative(dir, place);
    if (path && value && file === original.file) edits.push({ path, value: prefix + value });
  }

  const fields = fieldsOf(original, edits, carried);
  const notes = withoutMarks(copies.find((old) => old.dir === dir)?.text ?? '').match(/^[ \t]*#.*/gm) ?? [];
  const checksum = checksumOfCopy(
    parseLoose(fields, original.file)[0],
    relative(dir, original.dir),
    [...carried.values()].map(({ remote }) => remote),
  );
  const things = [...carried].map(([{ reference }, { remote }]) => ({
    own: thingOf(remote),
    original: thingOf(reference?.remote ?? remote),
  }));
  copy.body = notes.map((note) => `${note.trim()}\n`).join('') + typeHeader(original.isComponent) + fields;
  copy.marks = {
    copyOf: { original: relative(dir, original.dir), checksum },
    holds: original.marks.holds,
    copies: uniqueBy(files, ({ file }) => file),
    replaces: things.filter((thing) => thing.own !== thing.original),
  };
  return copy;
}

/** The stand-in for `original` in `dir` that pins `upstreams`. Empty if the layer holds none of them. */
export function planOverlayCopy(
  graph: Graph,
  original: Kustomization,
  dir: string,
  upstreams: ReadonlySet<string>,
  keepsOwnFile: KeepsOwnFile,
): Copy[] {
  const problem = graph.closure(original.dir).problems.find(({ cause }) => cause === 'unreadable');
  if (problem) throw problem;
  if (!reachesAny(graph, original, upstreams)) return [];
  const existing = graph.kustomization(dir);
  const copies = existing ? nestedCopies(graph, existing) : [];
  const nodes = flatten(layOut(graph, original, dir, upstreams));
  const answers = carryOver(slotsOf(nodes.map((node) => node.original)), copies, keepsOwnFile);
  return nodes.map((node) => {
    const carried = slotsOf([node.original]).flatMap(({ entry }) =>
      answers.splice(0, 1).map((answer): [Entry, Carried] => [entry, answer]),
    );
    return writeCopy(graph, node, new Map(carried), copies);
  });
}

export function isCurrent(existing: Kustomization | undefined, copy: Copy): boolean {
  const isSameOriginal = existing?.marks.copyOf?.original === copy.marks.copyOf?.original;
  return isSameOriginal && canonical(existing?.data) === canonical(parseLoose(copy.body, copy.dir)[0]);
}

export function textOfCopy({ marks, body }: Copy): string {
  return markLines(marks) + body;
}
