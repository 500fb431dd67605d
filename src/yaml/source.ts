import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseAllDocuments,
  type Document,
  type Node,
  type Scalar,
} from 'yaml';
import { memoize } from '../base/collections.ts';
import { Failure, type Place } from '../base/failure.ts';
import { at, type KeyPath } from '../data/access.ts';
import { firstDocument, parseLoose, yamlString } from './data.ts';

/** A value in a file of YAML documents. The path starts with the document's number. */
export interface Edit {
  path: KeyPath;
  value: string;
  /** A new name for the value's key. */
  key?: string | undefined;
  /** Rewrites the comment that ends the value's line, if there is one. */
  comment?: ((comment: string) => string) | undefined;
}

export interface Splice {
  start: number;
  end: number;
  text: string;
}

export const SOURCE_OPTIONS = { schema: 'failsafe', uniqueKeys: false } as const;

// For the readers that walk the nodes of `parseNodes` themselves.
export { isAlias, isMap, isNode, isScalar, isSeq, type Document, type Scalar };

/** The documents as nodes with positions. Every scalar is its text, and a syntax error is listed, not thrown. */
export function parseNodes(text: string): Document.Parsed[] {
  return parseAllDocuments(text, SOURCE_OPTIONS);
}

const parsed = new Map<string, Document.Parsed[]>();

function child(document: Document, parent: unknown, key: string | number): unknown {
  const node = isAlias(parent) ? parent.resolve(document) : parent;
  if (isSeq(node)) return node.items[Number(key)];
  if (!isMap(node)) return undefined;
  for (const pair of node.items.toReversed()) {
    const name = isScalar(pair.key) ? pair.key.value : undefined;
    if (name === key) return pair.value;
    if (name !== '<<') continue;
    const sources: unknown[] = isSeq(pair.value) ? pair.value.items : [pair.value];
    const merged = sources.map((source) => child(document, source, key)).find(Boolean);
    if (merged) return merged;
  }
  return undefined;
}

function nodeAt(text: string, [index, ...keys]: KeyPath): Node | undefined {
  const document = memoize(parsed, text, () => parseNodes(text))[Number(index)];
  if (!document) return undefined;
  const found = keys.reduce<unknown>((node, key) => child(document, node, key), document.contents);
  const node = isAlias(found) ? found.resolve(document) : found;
  return isNode(node) ? node : undefined;
}

/** The offset at which the line starts, after any byte order mark. */
export function lineStart(text: string, offset: number): number {
  return (offset > 0 ? text.lastIndexOf('\n', offset - 1) + 1 : 0) || Number(text.startsWith('\uFEFF'));
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

/** The line of the value at `path`, or of the nearest parent that exists. */
export function lineOf(text: string, path: KeyPath): number {
  const start = nodeAt(text, path)?.range?.[0];
  if (start !== undefined) return lineAt(text, start);
  return path.length > 1 ? lineOf(text, path.slice(0, -1)) : 1;
}

/** A place whose line is computed on demand, since that means parsing the file again and is rarely needed. */
export function lazyPlace(tree: { read(file: string): Buffer | undefined }, file: string, path: KeyPath): Place {
  const bytes = tree.read(file);
  return {
    file,
    get line() {
      return bytes && lineOf(bytes.toString(), path);
    },
  };
}

export function rangeOf(text: string, path: KeyPath): readonly number[] | undefined {
  return nodeAt(text, path)?.range ?? undefined;
}

function commentSpan(text: string, valueEnd: number): Splice | undefined {
  const match = /^([^#\r\n]*?[ \t]#)([^\r\n]*)/.exec(text.slice(valueEnd, valueEnd + 1000));
  if (!match) return undefined;
  const [, lead = '', comment = ''] = match;
  return { start: valueEnd + lead.length, end: valueEnd + lead.length + comment.length, text: comment };
}

export function lineEnding(text: string): string {
  return text.includes('\r\n') ? '\r\n' : '\n';
}

export function splice(text: string, splices: readonly Splice[]): string {
  const distinct = new Map(splices.map((splice) => [splice.start, splice]));
  return [...distinct.values()]
    .sort((a, b) => b.start - a.start)
    .reduce((result, edit) => result.slice(0, edit.start) + edit.text + result.slice(edit.end), text);
}

function respell(source: string, node: Scalar, value: string): string {
  if (node.type === 'QUOTE_SINGLE') return `'${value.replaceAll("'", "''")}'`;
  if (node.type === 'QUOTE_DOUBLE') return JSON.stringify(value);
  if (node.type === 'PLAIN') return `${source === '' ? ' ' : ''}${yamlString(value)}`;
  return source.replace(String(node.value).trim(), () => value);
}

/** Adds a key before the first one of its mapping, where it cannot land inside another's value. */
function insertion(text: string, path: KeyPath, value: string): Splice[] {
  const parent = nodeAt(text, path.slice(0, -1));
  const pair = `${path.at(-1)}: ${value}`;
  if (!parent && path.length > 2) return insertion(text, path.slice(0, -1), `{ ${pair} }`);
  const start = isMap(parent) ? parent.range?.[0] : undefined;
  if (!isMap(parent) || start === undefined) return [];
  if (parent.flow) return [{ start: start + 1, end: start + 1, text: parent.items.length > 0 ? `${pair}, ` : pair }];
  const indent = ' '.repeat(start - text.lastIndexOf('\n', start - 1) - 1);
  return [{ start, end: start, text: pair + lineEnding(text) + indent }];
}

function renaming(text: string, { path, key }: Edit): Splice[] {
  const parent = key ? nodeAt(text, path.slice(0, -1)) : undefined;
  const keys = isMap(parent) ? parent.items.map((pair) => pair.key).filter(isScalar) : [];
  const old = keys.find(({ value }) => value === path.at(-1));
  return key && old?.range ? [{ start: old.range[0], end: old.range[1], text: respell('key', old, key) }] : [];
}

export function valueSplices(text: string, edit: Edit): Splice[] {
  const node = nodeAt(text, edit.path);
  if (!isScalar(node) || !node.range) return insertion(text, edit.path, yamlString(edit.value));
  const [start, end] = node.range;
  const comment = edit.comment && commentSpan(text, end);
  return [
    ...renaming(text, edit),
    { start, end, text: respell(text.slice(start, end), node, edit.value) },
    ...(comment && edit.comment ? [{ ...comment, text: edit.comment(comment.text) }] : []),
  ];
}

function sizeOf(value: unknown): number {
  const children = typeof value === 'object' && value !== null ? Object.values(value) : [];
  return children.reduce<number>((sum, child) => sum + sizeOf(child), 1);
}

/** Changes the bytes of those values and no others, in the quoting that they had. */
export function editValues(text: string, file: string, edits: readonly Edit[]): string {
  if (edits.length === 0) return text;
  const splices = edits.flatMap((edit) => valueSplices(text, edit));
  const result = splice(text, splices);
  const parse = (whole: string): unknown[] =>
    parseLoose(edits.every(({ path }) => path[0] === 0) ? firstDocument(whole) : whole, file);
  const documents = parse(result);
  // `yaml` locates the value and `js-yaml` reads it. They can disagree on where it ends, as at a lone CR.
  const hasShrunk = sizeOf(documents) < sizeOf(parse(text));
  const lost = edits.find(
    ({ path, key, value }) => hasShrunk || at(documents, ...path.slice(0, -1), key ?? path.at(-1) ?? '') !== value,
  );
  if (!lost) return result;
  throw new Failure('This value is written in a way that cannot be edited safely.', {
    place: { file, line: lineOf(text, lost.path) },
    remedy: 'Write it on one line, indented under its key.',
  });
}

/** Makes the edits in a file of a draft. */
export function editFile(
  tree: { text(file: string): string; write(file: string, text: string): void },
  file: string,
  edits: readonly Edit[],
): void {
  if (edits.length > 0) tree.write(file, editValues(tree.text(file), file, edits));
}
