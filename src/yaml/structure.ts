// Adds and removes whole entries of a YAML text, and leaves all other bytes as they are.
import { isMap, isNode, isPair, isScalar, isSeq, parseAllDocuments, type YAMLMap, type YAMLSeq } from 'yaml';
import { at, textAt, type KeyPath } from '../data/access.ts';
import { dumpYaml, parseLoose } from './data.ts';
import { editValues, lineEnding, lineStart, rangeOf, SOURCE_OPTIONS } from './source.ts';

function collectionAt(text: string, [index, ...keys]: KeyPath): YAMLMap | YAMLSeq | undefined {
  const document = parseAllDocuments(text, SOURCE_OPTIONS)[Number(index)];
  const node: unknown = keys.length > 0 ? document?.getIn(keys, true) : document?.contents;
  return isMap(node) || isSeq(node) ? node : undefined;
}

function startOf(item: unknown): number {
  return isPair(item) ? startOf(item.key) : isNode(item) ? (item.range?.[0] ?? 0) : 0;
}

/** The end of the last value, which leaves out the comments that the parser counts as part of a block. */
function endOf(item: unknown): number {
  if (isPair(item)) return endOf(item.value ?? item.key);
  if ((isMap(item) || isSeq(item)) && !item.flow) return endOf(item.items.at(-1));
  return isNode(item) ? (item.range?.[1] ?? 0) : 0;
}

/** The offset after the line on which a value ends. */
function lineEnd(text: string, end: number): number {
  return text.indexOf('\n', end - 1) + 1 || text.length;
}

function indentAt(text: string, offset: number): string {
  return ' '.repeat(offset - lineStart(text, offset));
}

function insertLines(text: string, after: number, block: string, indent: string): string {
  const [offset, eol] = [lineEnd(text, after), lineEnding(text)];
  const lines = block
    .trimEnd()
    .split('\n')
    .map((line) => indent + line)
    .join(eol);
  return text.slice(0, offset) + (text[offset - 1] === '\n' ? lines + eol : eol + lines) + text.slice(offset);
}

function appendInFlow(text: string, collection: YAMLMap | YAMLSeq, entry: string): string {
  const last = collection.items.at(-1);
  const offset = last ? endOf(last) : startOf(collection) + 1;
  return text.slice(0, offset) + (last ? ', ' : '') + entry + text.slice(offset);
}

/** Appends to the list under a top-level key of the first document. A missing list is created. */
export function appendItem(text: string, key: string, item: unknown): string {
  const [root, list] = [collectionAt(text, [0]), collectionAt(text, [0, key])];
  const block = dumpYaml([item]);
  if (list?.flow) return appendInFlow(text, list, JSON.stringify(item));
  if (list) return insertLines(text, endOf(list), block, indentAt(text, startOf(list)));
  if (!isMap(root)) return text;
  if (root.flow) return appendInFlow(text, root, `${JSON.stringify(key)}: ${JSON.stringify([item])}`);
  const model = root.items.map(({ value }) => value).find((value) => isSeq(value) && !value.flow);
  const own = indentAt(text, startOf(root));
  const inner = model ? indentAt(text, startOf(model)) : `${own}  `;
  const empty = root.items.find((pair) => isScalar(pair.key) && pair.key.value === key);
  if (empty) return insertLines(text, endOf(empty), block, inner);
  return insertLines(text, endOf(root), `${key}:\n${block.replace(/^(?=.)/gm, inner.slice(own.length))}`, own);
}

/** Adds a key that the text does not have, with the mappings that lead to it. With `-` as the key, appends to a list. */
export function addEntry(text: string, path: KeyPath, value: unknown): string {
  const [parent, key] = [collectionAt(text, path.slice(0, -1)), String(path.at(-1))];
  if (!parent) return path.length > 2 ? addEntry(text, path.slice(0, -1), { [key]: value }) : text;
  const entry = isSeq(parent) ? [value] : { [key]: value };
  if (parent.flow) return appendInFlow(text, parent, JSON.stringify(entry).slice(1, -1).replace('":', '": '));
  return insertLines(text, endOf(parent), dumpYaml(entry), indentAt(text, startOf(parent)));
}

/** Removes a list item or a key, and each parent that this leaves empty. An empty list in brackets is kept. */
export function removeEntry(text: string, path: KeyPath): string {
  const parent = collectionAt(text, path.slice(0, -1));
  const items: unknown[] = parent?.items ?? [];
  const key = path.at(-1);
  const index = isSeq(parent)
    ? Number(key)
    : items.findIndex((pair) => isPair(pair) && isScalar(pair.key) && pair.key.value === key);
  const [previous, item, next] = [items[index - 1], items[index], items[index + 1]];
  if (!parent || !item) return text;
  if (items.length === 1 && path.length > 2 && !(isSeq(parent) && parent.flow)) {
    return removeEntry(text, path.slice(0, -1));
  }
  const cut = (start: number, end: number): string => text.slice(0, start) + text.slice(end);
  if (parent.flow) {
    return previous ? cut(endOf(previous), endOf(item)) : cut(startOf(item), next ? startOf(next) : endOf(item));
  }
  const start = isSeq(parent) ? text.lastIndexOf('-', startOf(item) - 1) : startOf(item);
  // The first key of a list item shares its line with the dash.
  if (text.slice(lineStart(text, start), start).trim() !== '') return next ? cut(start, startOf(next)) : text;
  const end = lineEnd(text, endOf(item));
  const rest = cut(lineStart(text, start), end);
  return text[end - 1] === '\n' ? rest : rest.replace(/\r?\n$/, '');
}

/** Changes the YAML that is written inside the string at `path`. In a literal block, only the changed lines are touched. */
export function editEmbedded(text: string, file: string, path: KeyPath, edit: (inner: string) => string): string {
  const old = textAt(parseLoose(text, file), ...path) ?? '';
  const [value, [start = 0] = []] = [edit(old), rangeOf(text, path)];
  if (text[start] !== '|') return editValues(text, file, [{ path, value }]);
  const bodyStart = text.indexOf('\n', start) + 1;
  const [before, after, source] = [old.split('\n'), value.split('\n'), text.slice(bodyStart).split(/\r?\n/)];
  const first = before.findIndex((line) => line.trim() !== '');
  const indent = ' '.repeat((source[first]?.length ?? 0) - (before[first]?.length ?? 0));
  const contentOf = (lines: string[]): string[] => lines.slice(0, lines.findLastIndex(Boolean) + 1);
  const lines = contentOf(after).map((line, index) => (line === before[index] ? source[index] : line && indent + line));
  const eol = lineEnding(text);
  const result = text.slice(0, bodyStart) + [...lines, ...source.slice(contentOf(before).length)].join(eol);
  return at(parseLoose(result, file), ...path) === value ? result : editValues(text, file, [{ path, value }]);
}
