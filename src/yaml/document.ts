// A YAML mapping as nodes that can be moved between files with their comments.
import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  stringify,
  visit,
  YAMLMap,
  YAMLSeq,
  type Document,
  type Node,
  type Pair,
} from 'yaml';
import { Failure } from '../base/failure.ts';
import type { KeyPath } from '../data/access.ts';
import { firstDocument, yamlString } from './data.ts';
import { lineEnding, SOURCE_OPTIONS } from './source.ts';

/** Leading comments that a blank line or `---` separates from the first field. They stay with the file. */
const PREAMBLE = /^\uFEFF?(?:(?:[ \t]*(?:#.*)?\r?\n)*(?:---.*|[ \t]*)\r?\n)?(?:# yaml-language-server:.*\r?\n)?/;

export function scalarNode(value: string): Node {
  const node = parseDocument(yamlString(value), SOURCE_OPTIONS).contents;
  if (!node) throw new Error(`${value} gave no YAML node`);
  return node;
}

function nameOf(pair: Pair): string {
  return isScalar(pair.key) ? String(pair.key.value) : '';
}

export class FieldsDocument {
  readonly #document: Document;
  readonly #map: YAMLMap;
  readonly #preamble: string;
  readonly #trailer: string;
  readonly #model: string;

  /** The output takes its line endings and list indentation from `model`. */
  constructor(text: string, file: string, model = text) {
    const first = firstDocument(text);
    this.#model = model;
    this.#preamble = PREAMBLE.exec(first)?.[0] ?? '';
    this.#trailer = text.slice(first.length);
    this.#document = parseDocument(first.slice(this.#preamble.length).replaceAll('\r\n', '\n'), SOURCE_OPTIONS);
    const [error] = this.#document.errors;
    if (error) {
      const message = `This file cannot be rearranged: ${error.message.split(' at line')[0]}.`;
      throw new Failure(message, {
        place: { file, line: error.linePos?.[0].line },
        remedy: 'Indent it as YAML requires.',
      });
    }
    this.#expandAliases();
    this.#map = isMap(this.#document.contents) ? this.#document.contents : new YAMLMap();
    this.#document.contents = this.#map;
    this.#map.flow = false;
    this.#reattachComments();

    const names = this.#map.items.map((pair) => nameOf(pair).toLowerCase());
    const ambiguous = names.find((name, index) => name === '<<' || names.indexOf(name) !== index);
    const details = { place: { file }, remedy: 'Write each field once.' };
    if (ambiguous === '<<') throw new Failure('This file takes fields from a << key.', details);
    if (ambiguous) throw new Failure(`This file has the key ${ambiguous} twice, and kustomize ignores one.`, details);
  }

  /** If a list ends in a comment, the parser also attaches the comments above the next field to that list. */
  #reattachComments(): void {
    this.#map.items.forEach(({ value }, index, pairs) => {
      const next = pairs[index + 1]?.key;
      if (!isSeq(value) || !value.comment || !isNode(next)) return;
      const lines = value.comment.split('\n');
      const cut = lines.findLastIndex((line) => /^\s*(- |$)|^ {3}/.test(line)) + 1;
      if (cut === 0 || cut === lines.length) return;
      next.spaceBefore ||= lines[cut - 1] === '';
      next.commentBefore = [...lines.slice(cut), ...(next.commentBefore ? [next.commentBefore] : [])].join('\n');
      value.comment = lines.slice(0, cut).join('\n').replace(/\n+$/, '') || null;
    });
  }

  /** An anchor and its aliases may end up in different files. */
  #expandAliases(): void {
    visit(this.#document, { Alias: (_key, alias) => alias.resolve(this.#document)?.clone() as Node | undefined });
    visit(this.#document, { Value: (_key, node) => void Object.assign(node, { anchor: undefined }) });
  }

  keys(): string[] {
    return this.#map.items.map(nameOf);
  }

  pair(name: string): Pair | undefined {
    return this.#map.items.find((pair) => nameOf(pair).toLowerCase() === name.toLowerCase());
  }

  items(name: string): unknown[] {
    const list = this.pair(name)?.value;
    if (!isSeq(list)) return [];
    const [first] = list.items;
    // The parser attaches the comment above the first item to the list.
    if (isNode(first) && list.commentBefore) [first.commentBefore, list.commentBefore] = [list.commentBefore, null];
    return list.items;
  }

  setItems(name: string, items: unknown[]): void {
    const pair = this.pair(name);
    if (pair && isSeq(pair.value)) {
      pair.value.flow &&= pair.value.items.length > 0;
      pair.value.items = items;
      return;
    }
    const list = new YAMLSeq();
    list.items = items;
    if (pair) {
      list.commentBefore = isNode(pair.value) ? pair.value.comment : null;
      pair.value = list;
    } else this.#map.items.push(this.#document.createPair(name, list));
  }

  isList(name: string): boolean {
    return isSeq(this.pair(name)?.value);
  }

  /** Removes a key from each item of a list. */
  removeFromItems(name: string, key: string): void {
    for (const item of this.items(name)) if (isMap(item)) item.delete(key);
  }

  /** Gives a field that has no comment above it the one that it has in another document. */
  inheritComment(name: string, from: FieldsDocument, { withSpace }: { withSpace: boolean }): void {
    const [own, other] = [this.pair(name)?.key, from.pair(name)?.key];
    if (!isNode(own) || !isNode(other)) return;
    own.commentBefore ??= other.commentBefore;
    if (withSpace) own.spaceBefore ||= other.spaceBefore;
  }

  add(pair: Pair): void {
    this.#map.items.push(pair);
  }

  remove(name: string): void {
    const pair = this.pair(name);
    this.#map.items = this.#map.items.filter((other) => other !== pair);
  }

  /** Sorts the named fields into the given order. Other fields keep their positions. */
  orderLike(names: readonly string[]): void {
    const rank = (pair: Pair): number => names.indexOf(nameOf(pair));
    const known = this.#map.items.filter((pair) => rank(pair) >= 0).sort((a, b) => rank(a) - rank(b));
    this.#map.items = this.#map.items.map((pair) => (rank(pair) >= 0 ? (known.shift() ?? pair) : pair));
  }

  dropComments(): void {
    visit(this.#document, {
      Node: (_key, node) => void Object.assign(node, { comment: null, commentBefore: null, spaceBefore: false }),
    });
    Object.assign(this.#document, { comment: null, commentBefore: null });
  }

  /** Every line of every comment, without its `#`. */
  comments(): string[] {
    const found = [...this.#preamble.matchAll(/#([^\r\n]*)/g)].map(([, line]) => line) as (string | null | undefined)[];
    visit(this.#document, { Node: (_key, node) => void found.push(node.commentBefore, node.comment) });
    found.push(this.#document.commentBefore, this.#document.comment);
    return found.flatMap((comment) => comment?.split('\n') ?? []).filter((line) => line.trim() !== '');
  }

  appendComments(lines: readonly string[]): void {
    this.#document.comment = [this.#document.comment ?? [], lines].flat().join('\n') || null;
  }

  /** The nodes that can hold a comment about the value at `path`: each list item and key on the way, and the value. */
  #nodesAlong([field, ...inner]: KeyPath): Node[] {
    this.items(String(field));
    let node: unknown = this.pair(String(field))?.value;
    const nodes = inner.flatMap((name) => {
      const pair = isMap(node) ? node.items.find((item) => nameOf(item) === name) : undefined;
      node = isSeq(node) ? node.get(name, true) : pair?.value;
      return [pair?.key, node];
    });
    return nodes.filter(isNode);
  }

  /** Gives the value at `path` the comments above and beside the value at `fromPath` of another document. */
  copyComments(path: KeyPath, from: FieldsDocument, fromPath: KeyPath, keeps: (line: string) => boolean): void {
    const kept = (comment: string | null | undefined) => comment?.split('\n').filter(keeps).join('\n') || null;
    const sources = from.#nodesAlong(fromPath);
    this.#nodesAlong(path).forEach((node, index) => {
      const source = sources[index];
      Object.assign(node, { commentBefore: kept(source?.commentBefore), comment: kept(source?.comment) });
    });
  }

  /** Gives the field at `path` what another document has there, or removes it if that has nothing. */
  takeField(path: KeyPath, from: FieldsDocument): void {
    const [own, other] = [this.#map, from.#map].map((map) => (path.length > 1 ? map.getIn(path.slice(0, -1)) : map));
    if (!isMap(own) || !isMap(other)) return;
    const isWanted = (pair: Pair): boolean => nameOf(pair) === path.at(-1);
    const index = own.items.findIndex(isWanted);
    own.items.splice(index < 0 ? own.items.length : index, 1, ...other.items.filter(isWanted));
  }

  body(): string {
    const indentSeq = /^\w+:.*\r?\n(?:[ \t]*(?:#.*)?\r?\n)* +- /m.test(this.#model);
    const text = this.#document.toString({ lineWidth: 0, indentSeq, flowCollectionPadding: false });
    return text.replaceAll('\n', lineEnding(this.#model));
  }

  text(): string {
    return this.#preamble + this.body() + this.#trailer;
  }
}

/** YAML with no block scalars, which can be indented and pasted into another file. */
export function dumpWithoutBlocks(value: unknown): string {
  return stringify(value, { version: '1.1', lineWidth: 0, blockQuote: false, doubleQuotedAsJSON: true });
}
