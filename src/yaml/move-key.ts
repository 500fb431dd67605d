// Moves an entry of nested mappings to another key. It goes by indentation and braces and parses nothing, so it serves
// YAML, JSON and HCL alike, also inside a block string or a template. The caller must check what the result means.
import { lineAt, lineEnding, lineStart, splice, type Splice } from './source.ts';

export interface KeyMove {
  from: readonly string[];
  to: readonly string[];
  /** Whether the entry also stays where it is. */
  isCopy?: boolean;
}

interface Entry {
  key: string;
  start: number;
  /** The offset after the `:` or `=`. */
  valueStart: number;
  end: number;
  parent: Entries;
}

interface Entries {
  items: Entry[];
  /** The offset after the `{`, unless indentation holds the entries together. */
  brace: number | undefined;
}

const KEY = /(?:"([^"\n]*)"|'([^'\n]*)'|([\w./<-]+))[ \t]*(?:=|:)/y;
const GAP = /(?:\s|(?:#|\/\/).*)*/y;
const TOKEN = /"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[ \t]+(?:#|\/\/).*|[^]/y;
const LINE_END = /(?:[ \t]*,)?([ \t]*(?:#|\/\/)[^\r\n]*)?[ \t]*(?=\r?\n|$)/y;

function matchAt(pattern: RegExp, text: string, offset: number): RegExpExecArray | null {
  return Object.assign(new RegExp(pattern), { lastIndex: offset }).exec(text);
}

function after(pattern: RegExp, text: string, offset: number): number {
  return offset + (matchAt(pattern, text, offset)?.[0].length ?? 0);
}

const columnOf = (text: string, offset: number): number => offset - lineStart(text, offset);
const startsLine = (text: string, offset: number): boolean => !text.slice(lineStart(text, offset), offset).trim();

function endInBraces(text: string, start: number): number {
  let [end, depth] = [start, 0];
  for (let offset = start; offset < text.length;) {
    const token = matchAt(TOKEN, text, offset)?.[0] ?? '';
    if (depth === 0 && ',}\n'.includes(token)) break;
    depth += Number('{[('.includes(token)) - Number('}])'.includes(token));
    offset += token.length;
    if (!/^\s/.test(token)) end = offset;
  }
  return end;
}

/** The end of the last line that belongs to a key in this column. A list may stand in the key's own column. */
function endInBlock(text: string, start: number, column: number): number {
  const deeper = `(?: {${column + 1},}\\S| {${column}}(?:- |[\\]}]))`;
  return after(new RegExp(`.*(?:(?:\\r?\\n[ \\t]*(?:#.*)?)*\\r?\\n${deeper}.*)*`, 'y'), text, start);
}

/** `offset` is that of a `{`, or of the first key of a block. */
function entriesAt(text: string, offset: number): Entries {
  const parent: Entries = { items: [], brace: text[offset] === '{' ? offset + 1 : undefined };
  const column = columnOf(text, offset);
  for (let start = after(GAP, text, parent.brace ?? offset); ;) {
    const match = matchAt(KEY, text, start);
    if (!match || (!parent.brace && (columnOf(text, start) !== column || match[0].endsWith('=')))) return parent;
    const valueStart = start + match[0].length;
    const end = parent.brace ? endInBraces(text, valueStart) : endInBlock(text, valueStart, column);
    parent.items.push({ key: match[1] ?? match[2] ?? match[3] ?? '', start, valueStart, end, parent });
    start = after(GAP, text, after(/\s*,/y, text, end));
  }
}

/** Whether an alias gives the anchor's mapping to another setting, as opposed to merging it or reusing it as values. */
function isShared(text: string, anchor: string): boolean {
  const aliases = [...text.matchAll(/([\w<]+)["']?:\s+\*([^\s,\]}]+)/g)];
  return aliases.some(([, key = '', name]) => name === anchor && !/^(<<|values)/.test(key));
}

/** The entries along a path, as far as it exists. An alias or a shared anchor ends it. */
function follow(text: string, mapping: Entries, path: readonly string[]): { chain: Entry[]; last?: Entries } {
  const entry = mapping.items.find(({ key }) => key === path[0]);
  if (!entry) return { chain: [], last: mapping };
  const [lead = '', anchor = ''] = matchAt(/ +&(\S+)/y, text, entry.valueStart) ?? [];
  const start = after(GAP, text, entry.valueStart + (isShared(text, anchor) ? 0 : lead.length));
  const isMapping =
    start < entry.end && (text[start] === '{' || (startsLine(text, start) && matchAt(KEY, text, start)));
  const below = isMapping ? follow(text, entriesAt(text, start), path.slice(1)) : { chain: [] };
  return { ...below, chain: [entry, ...below.chain] };
}

/** The mappings that have this key, except those that other settings share. */
function mappingsWith(text: string, key: string): Entries[] {
  const seen = new Set<number>();
  return [...text.matchAll(/\{|^\uFEFF?[ \t]*(?:- +)?(?=["'\w<.])/gm)].flatMap(({ 0: lead, index }) => {
    const start = lead === '{' ? index : index + lead.length;
    const mapping = seen.has(start) ? undefined : entriesAt(text, start);
    for (const item of mapping?.items ?? []) seen.add(item.start);
    if (!mapping?.items.some((item) => item.key === key)) return [];
    const [, anchor] = /[:-] +&(\S+)(?:\s|#.*)*$/.exec(text.slice(Math.max(0, start - 1000), start)) ?? [];
    return anchor && isShared(text, anchor) ? [] : [mapping];
  });
}

/** Where the comments above an entry start. Those for an editor stay with the file. */
function withComments(text: string, { start }: Entry): number {
  let first = start;
  while (startsLine(text, first) && lineStart(text, first) > 1) {
    const above = after(/[ \t]*/y, text, lineStart(text, lineStart(text, first) - 1));
    if (!matchAt(/(#|\/\/)(?! yaml-language-server)/y, text, above)) break;
    first = above;
  }
  return first;
}

function removal(text: string, entry: Entry): Splice {
  const { items } = entry.parent;
  const [previous, next] = [-1, 1].map((step) => items[items.indexOf(entry) + step]);
  const start = withComments(text, entry);
  if (!startsLine(text, start) || !matchAt(LINE_END, text, entry.end)) {
    return {
      start: next ? start : (previous?.end ?? start),
      end: next ? withComments(text, next) : entry.end,
      text: '',
    };
  }
  const end = after(LINE_END, text, entry.end);
  if (next) return { start: lineStart(text, start), end: after(/\r?\n/y, text, end), text: '' };
  // JSON allows no comma after what becomes the last entry.
  const isJson =
    previous && entry.parent.brace && text[entry.end] !== ',' && /^,\s*$/.test(text.slice(previous.end, start));
  return {
    start: isJson ? previous.end : text.slice(0, lineStart(text, start)).replace(/\r?\n$/, '').length,
    end,
    text: '',
  };
}

function moved(text: string, root: Entries, { from, to, isCopy }: KeyMove): string | undefined {
  const { chain } = follow(text, root, from);
  const { chain: existing, last: home } = follow(text, root, to.slice(0, -1));
  const leaf = chain[from.length - 1];
  if (!leaf || !home || home.items.some(({ key }) => key === to.at(-1) && existing.length === to.length - 1)) return;
  // The parents that hold nothing else go too.
  const top =
    chain.findLast(
      ({ parent }, index) => parent.items.length > 1 || existing[index - 1]?.start === chain[index - 1]?.start,
    ) ?? leaf;
  const isInPlace = !isCopy && home.items.some(({ start }) => start === top.start);
  const model = isInPlace ? top : (home.items.at(-1) ?? leaf);
  const hasLines = !home.brace || (home.items.length > 0 && startsLine(text, model.start));

  const first = withComments(text, top);
  const comments = text.slice(isCopy ? leaf.start : first, leaf.start).match(/(?<=^|\s)(#|\/\/)[^\r\n]*/g) ?? [];
  const tail =
    (top.parent.brace || leaf.parent.brace) && !isInPlace ? (matchAt(LINE_END, text, top.end)?.[1] ?? '') : '';
  const value = text.slice(leaf.valueStart, leaf.end);
  if (!hasLines && (comments.length > 0 || tail || /\n| #/.test(value))) return undefined;
  if (/#|\/\//.test(text.slice(leaf.end, top.end))) return undefined;

  const eol = lineEnding(text);
  const sign = text[model.valueStart - 1] === '=' ? ' =' : ':';
  const step =
    chain[1] && startsLine(text, chain[1].start)
      ? columnOf(text, chain[1].start) - columnOf(text, chain[0]?.start ?? 0)
      : 2;
  const spell = ([key = '', ...rest]: readonly string[], column: number): string => {
    const isPlain = text[model.start] !== '"' && (sign === ':' ? /^[a-z][\w./-]*$/i : /^[a-z][\w-]*$/i).test(key);
    const head = (isPlain ? key : JSON.stringify(key)) + sign;
    const newLine = (width: number): string => eol + ' '.repeat(width);
    if (rest.length === 0) {
      const shift = column - columnOf(text, leaf.start);
      const shifted = value.replace(/(?<=\n) *(?=[^\r\n])/g, ({ length }) => ' '.repeat(Math.max(0, length + shift)));
      return [...comments, head + shifted].join(newLine(column));
    }
    if (!hasLines) return `${head} {${spell(rest, column)}}`;
    const inner = newLine(column + step) + spell(rest, column + step);
    return home.brace ? `${head} {${inner}${newLine(column)}}` : head + inner;
  };
  const column = columnOf(text, model.start);
  const entry = spell(to.slice(existing.length), column);
  if (isInPlace) return splice(text, [{ start: first, end: top.end, text: entry }]);

  const removals = isCopy ? [] : [removal(text, top)];
  const end = home.items.at(-1)?.end ?? home.brace ?? 0;
  if (!hasLines) {
    return splice(text, [...removals, { start: end, end, text: (home.items.length > 0 ? ', ' : '') + entry }]);
  }
  const comma = home.brace && (sign === ':' || text[end] === ',') ? ',' : '';
  const lineEnd = after(LINE_END, text, end);
  const rest = text.slice(end, lineEnd);
  const added = `${rest.startsWith(',') ? '' : comma}${rest}${eol}${' '.repeat(column)}${entry}${rest.startsWith(',') ? ',' : ''}${tail}`;
  // The insertion may start where the removal does, so the later one is made first.
  const splices = [...removals, { start: end, end: lineEnd, text: added }].sort(
    (a, b) => b.end - a.end || b.start - a.start,
  );
  return splices.reduce((result, each) => splice(result, [each]), text);
}

/** One result for each mapping of the text that holds `from`, with the line of its key. */
export function keyMoves(text: string, move: KeyMove): { line: number; text: string }[] {
  const { from } = move;
  return mappingsWith(text, from[0] ?? '').flatMap((root) => {
    const result = moved(text, root, move);
    return result === undefined
      ? []
      : { line: lineAt(text, follow(text, root, from).chain.at(-1)?.start ?? 0), text: result };
  });
}
