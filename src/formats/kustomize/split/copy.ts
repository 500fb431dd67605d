// Computes the content of an overlay copy. It depends only on the original and on the copy's versions and settings,
// so it can be regenerated whenever the original changes.
import { uniqueBy } from '../../../base/collections.ts';
import { at } from '../../../data/access.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import { isImage, OUTER_FIELDS, pathOfStep } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf, typeHeader } from '../../../engines/kustomize/read/file.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { writtenAs, type Entry, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import {
  markLines,
  NO_MARKS,
  withMarks,
  withoutMarks,
  type CopiedFile,
  type Marks,
} from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext } from '../../../model/format.ts';
import { sha256 } from '../../../system/cache.ts';
import type { Draft } from '../../../tree/draft.ts';
import { basename, freeName, isWithin, join, relative, safeName } from '../../../tree/paths.ts';
import { Tree } from '../../../tree/tree.ts';
import { parseVersion, replaceVersion } from '../../../versions/version.ts';
import { firstDocument, parseLoose } from '../../../yaml/data.ts';
import { editValues, type Edit } from '../../../yaml/source.ts';
import { commitIn, tagAt } from '../images/addon-images.ts';
import { carryOver, type Carried, type KeepsOwnFile } from './carry-over.ts';
import {
  canonical,
  checksumOfCopy,
  checksumOfSettings,
  editableIn,
  hasOwnSettings,
  nestedCopies,
  versionlessPath,
} from './overlay-copy.ts';
import { differingPaths, settingFiles, settingPaths, withSettingsOf } from './settings.ts';
import { reachesAny } from './steps.ts';

export function checksumOf(content: Buffer | string): string {
  return sha256(content.toString().replaceAll('\r\n', '\n')).slice(0, 8);
}

/** Kustomize loads no file from outside its root, so a file that two roots need is copied, and gets this mark. */
export function copyMark(tree: Tree, dir: string, file: string, original: string): CopiedFile {
  return {
    file: relative(dir, file),
    original: relative(dir, original),
    checksum: checksumOf(tree.read(original) ?? ''),
  };
}

export interface StaleCopy {
  file: string;
  original: string;
  isEdited: boolean;
}

/** The copied files of values and patches that an overlay has edited, while their originals stayed as they were. */
export function ownSettingFiles(tree: Tree, copy: Kustomization): string[] {
  const { dir, marks } = copy;
  const isEdited = ({ file, original, checksum }: CopiedFile): boolean =>
    settingFiles(copy).includes(join(dir, file)) &&
    checksumOf(tree.read(join(dir, original)) ?? '') === checksum &&
    checksumOf(tree.read(join(dir, file)) ?? '') !== checksum;
  return marks.copyOf ? marks.copies.filter(isEdited).map(({ file }) => join(dir, file)) : [];
}

export function staleCopies(tree: Tree, kustomization: Kustomization): StaleCopy[] {
  const { dir, marks, entries } = kustomization;
  const own = ownSettingFiles(tree, kustomization);
  return marks.copies.flatMap((mark) => {
    const [file, original] = [join(dir, mark.file), join(dir, mark.original)];
    const [copy, source] = [tree.read(file), tree.read(original)];
    // An overlay's own settings may do without a file.
    const isUnused = marks.copyOf && !entries.some(({ text }) => join(dir, text) === file) && !copy;
    if (own.includes(file) || isUnused) return [];
    // A copy whose original was deleted is not stale.
    if (!source || (copy && checksumOf(copy) === checksumOf(source))) return [];
    return [{ file, original, isEdited: copy !== undefined && checksumOf(copy) !== mark.checksum }];
  });
}

export function discardEdit({ risks }: PlanContext, file: string, original: string): void {
  risks.require('split-diverged', `${file} is a copy of ${original}, and its edits would be lost.`, {
    otherwise: `Make the edits in ${original} or in the overlay and restore the copy with git`,
  });
}

export function refreshCopiedFiles(context: PlanContext, kustomization: Kustomization): void {
  const { tree } = context.view;
  for (const { file, original, isEdited } of staleCopies(tree, kustomization)) {
    if (isEdited) discardEdit(context, file, original);
    tree.copy(original, file);
  }
  const { dir, text, marks } = kustomization;
  const checksum = (name: string): string => checksumOf(tree.read(join(dir, name)) ?? '');
  const copies = marks.copies.map((mark) => ({ ...mark, checksum: checksum(mark.file) }));
  tree.write(kustomization.file, withMarks(text, { ...marks, copies }));
}

/** The old directory is pruned later, if nothing uses it any more. */
export function copyVendored(tree: Draft, from: string, to: string): void {
  for (const file of tree.walk(from)) tree.write(join(to, relative(from, file)), tree.read(file) ?? '');
}

/** One directory of an overlay copy. */
export interface Copy {
  dir: string;
  original: Kustomization;
  marks: Marks;
  /** The text of the kustomization, without its `# addonpin:` comments. */
  body: string;
  /** Vendored directories to copy, because kustomize loads files and charts only from below this directory. */
  vendored: { from: string; to: string }[];
  /** Whether the body keeps values or patches that the overlay has in place of the original's. */
  hasOwnSettings?: boolean;
}

type CarriedVersions = ReadonlyMap<Entry, Carried>;

interface Node {
  dir: string;
  original: Kustomization;
  inner: Map<Entry, Node>;
}

function layOut(graph: Graph, original: Kustomization, dir: string, upstreams: ReadonlySet<string>): Node {
  const fileDirs = original.entries.flatMap(({ local, text }) => (local?.type === 'file' ? [text.split('/')[0]] : []));
  const taken = new Set(['vendor', 'charts', ...fileDirs]);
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

function referenceValue(copy: Copy, { from, remote }: Carried): string {
  const vendored = from?.reference.vendored;
  if (!from || !vendored) return writtenAs(remote);
  const { local } = from.entry;
  if (remote.kind !== 'chart' && local?.type !== 'file') return relative(copy.dir, local?.path ?? vendored);
  copy.vendored.push({ from: vendored, to: join(copy.dir, relative(from.kustomization.dir, vendored)) });
  return from.entry.text;
}

function imageEdits({ dir, original: { steps, marks } }: Node, copies: readonly Kustomization[]): Edit[] {
  const old = copies.find((copy) => copy.dir === dir)?.steps.filter(isImage) ?? [];
  const version = editableIn(copies).find(({ reference }) => reference.remote.upstream === marks.holds)?.reference
    .remote.version;
  const [anyTag] = copies.flatMap((copy) => (copy.marks.holds === marks.holds ? copy.steps.filter(isImage) : []));
  // A reference to a commit names no version, so take the version from the existing image tags.
  const release = parseVersion(version) ? version : textOf(anyTag?.value, 'newTag');
  return steps.filter(isImage).flatMap((step) => {
    const [key, tag] = [keyOf(step.value, 'newTag'), textOf(step.value, 'newTag')];
    const kept = textOf(old.find(({ value }) => textOf(value, 'name') === textOf(step.value, 'name'))?.value, 'newTag');
    const value =
      kept ?? (tag && (tagAt({ version: parseVersion(release)?.bare, commit: commitIn(version) }, tag) ?? tag));
    return key && value ? [{ path: [...pathOfStep(step), key], value }] : [];
  });
}

/** The original's fields with the edits made, and with no comment but those on the references. */
function fieldsOf(original: Kustomization, edits: readonly Edit[], carried: CarriedVersions): string {
  const { file, text } = original;
  const document = new KustomizationDocument(editValues(firstDocument(text), file, edits), file);
  document.dropComments();
  for (const name of OUTER_FIELDS) document.remove(name);
  for (const [entry, { from, remote }] of carried) {
    if (!entry.path || !from?.entry.path) continue;
    const source = new KustomizationDocument(from.kustomization.text, from.kustomization.file);
    // A comment that names the original's version would be false in the copy. One beside a commit moves with it.
    const version = from.kustomization === original ? parseVersion(remote.version)?.bare : undefined;
    const keeps = (line: string): boolean => !version || replaceVersion(line, version, '') === line;
    document.copyComments(entry.path.slice(1), source, from.entry.path.slice(1), keeps);
  }
  return document.body().replaceAll('\r\n', '\n');
}

function commentLines(text: string): string[] {
  return (text.match(/^[ \t]*#.*/gm) ?? []).map((line) => line.trim());
}

function buildCopy(tree: Tree, node: Node, carried: CarriedVersions, copies: readonly Kustomization[]): Copy {
  const { dir, original, inner } = node;
  const copy: Copy = { dir, original, marks: NO_MARKS, body: '', vendored: [] };
  const edits = imageEdits(node, copies);
  const files = [];
  for (const entry of original.entries) {
    const { path, prefix, local, reference, file } = entry;
    const isCopied = !reference && local?.type === 'file' && isWithin(local.path, original.dir);
    const place = isCopied ? join(dir, relative(original.dir, local.path)) : (inner.get(entry)?.dir ?? local?.path);
    if (isCopied && place) files.push(copyMark(tree, dir, place, local.path));
    const version = carried.get(entry);
    const value = version ? referenceValue(copy, version) : place && relative(dir, place);
    if (path && value && file === original.file) edits.push({ path, value: prefix + value });
  }

  // Inline values keep their comments, since `finish` may bring them back into the original.
  const inline = settingPaths(original).filter((path) => path.at(-1) === 'valuesInline' && at(original.data, ...path));
  const inherited = withSettingsOf(original, inline, fieldsOf(original, edits, carried));
  const existing = copies.find((old) => old.dir === dir);
  const own = existing && hasOwnSettings(existing, original) ? existing : undefined;
  const fields = own ? withSettingsOf(own, differingPaths(own, original.data), inherited) : inherited;
  const oldText = withoutMarks(existing?.text ?? '');
  const notes = commentLines(oldText).filter((note) => !commentLines(fields).includes(note));
  const remotes = [...carried.values()].map(({ remote }) => remote);
  const [data] = parseLoose(inherited, original.file);
  const checksum = checksumOfCopy(data, relative(dir, original.dir), remotes) + checksumOfSettings(original, data);
  const isUsed = ({ file }: CopiedFile): boolean => !own || own.entries.some(({ text }) => join(text) === file);
  copy.hasOwnSettings = own !== undefined;
  const paths = [...carried].map(([{ reference }, { remote }]) => ({
    own: versionlessPath(remote),
    original: versionlessPath(reference?.remote ?? remote),
  }));
  copy.body = notes.map((note) => `${note}\n`).join('') + typeHeader(original.isComponent) + fields;
  copy.marks = {
    copyOf: { original: relative(dir, original.dir), checksum },
    holds: original.marks.holds,
    copies: uniqueBy(files, ({ file }) => file).filter(isUsed),
    replaces: paths.filter((path) => path.own !== path.original),
  };
  return copy;
}

/** Plans the copy of `original` in `dir` that pins `upstreams`. Empty if the original includes none of them. */
export function planOverlayCopy(
  graph: Graph,
  original: Kustomization,
  dir: string,
  upstreams: ReadonlySet<string>,
  keepsOwnFile: KeepsOwnFile = () => true,
): Copy[] {
  const problem = graph.closure(original.dir).problems.find(({ cause }) => cause === 'unreadable');
  if (problem) throw problem;
  if (!reachesAny(graph, original, upstreams)) return [];
  const existing = graph.kustomization(dir);
  const copies = existing ? nestedCopies(graph, existing) : [];
  const nodes = flatten(layOut(graph, original, dir, upstreams));
  const versions = carryOver(editableIn(nodes.map((node) => node.original)), copies, keepsOwnFile);
  return nodes.map((node) => {
    const carried = editableIn([node.original]).flatMap(({ entry }) =>
      versions.splice(0, 1).map((version): [Entry, Carried] => [entry, version]),
    );
    return buildCopy(graph.view.tree, node, new Map(carried), copies);
  });
}

export function isCurrent(graph: Graph, copy: Copy): boolean {
  const existing = graph.kustomization(copy.dir);
  const isSameOriginal = existing?.marks.copyOf?.original === copy.marks.copyOf?.original;
  return isSameOriginal && canonical(existing?.data) === canonical(parseLoose(copy.body, copy.dir)[0]);
}

export function textOfCopy({ marks, body }: Copy): string {
  return markLines(marks) + body;
}
