// Manifests repeat themselves: between versions, between overlays, and inside a CRD's schema.
// So a large text is cut at its indentation, and each distinct block is parsed once.
import { memoize } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import { isMapping } from '../data/access.ts';
import { hasAnchors } from './data.ts';

const MAX_DEPTH = 30;
/** A cached block keeps its whole text in memory, so one that goes unused for this many characters is dropped. */
const GENERATION = 6_000_000;
/** Parsed values take several times the memory of their text. */
const PARSED_WEIGHT = 4;
const FIRST_LINE = /^(?:[ \t]*(?:#[^\n]*|\r)?\n)*( *)(?:(- )|[\w.-]+:\s)/;
const HEADER = /^ *[\w.-]+: *\r?\n/;

/** The text of each document, with none of the markers between them. */
export function documentsOf(text: string): string[] {
  const documents: string[] = [];
  let start = 0;
  // indexOf is much faster than a multiline regular expression, which would stop at every line.
  for (let at = text.indexOf('---'); at >= 0; at = text.indexOf('---', at + 3)) {
    const [marker] = (at === 0 || text[at - 1] === '\n' ? /^--- *\r?\n/.exec(text.slice(at, at + 200)) : null) ?? [];
    if (!marker) continue;
    documents.push(text.slice(start, at));
    start = at + marker.length;
  }
  return [...documents, text.slice(start)];
}

const boundaries = new Map<string, RegExp>();

/** Splits the text into the mapping entries or list items at this indentation. */
function fragmentsOf(text: string, start: number, indent: number, isList: boolean): string[] {
  const source = `\\n${' '.repeat(indent)}(?=${isList ? '-\\s' : '[^\\s#-]|-\\S'})`;
  const starts = [...text.matchAll(memoize(boundaries, source, () => new RegExp(source, 'g')))].map(
    ({ index }) => index + 1,
  );
  return [start, ...starts.filter((offset) => offset > start)].map((offset, index, all) =>
    text.slice(offset, all[index + 1]),
  );
}

/** Parsed values are shared between texts, so callers must not change them. */
export class BlockParser {
  #known = new Map<string, unknown>();
  #older = new Map<string, unknown>();
  #characters = 0;
  readonly #parse: (text: string) => unknown[];
  readonly #small: number;

  /** `parse` must refuse a repeated key. A block of at most `small` characters is not cut. */
  constructor(parse: (text: string) => unknown[], small = 4096) {
    this.#small = small;
    this.#parse = parse;
  }

  /** Returns undefined if the text cannot be parsed in blocks. The caller must then parse it whole. */
  documents(text: string): unknown[] | undefined {
    if (this.#characters > GENERATION) [this.#older, this.#known, this.#characters] = [this.#known, new Map(), 0];
    const size = this.#known.size;
    const found = hasAnchors(text)
      ? undefined
      : attempt(() => documentsOf(text).map((document) => this.#block(document, 0)));
    if (this.#known.size > size) this.#characters += text.length;
    return found instanceof Failure ? undefined : found;
  }

  #whole(text: string): unknown {
    this.#characters += PARSED_WEIGHT * text.length;
    const [value = null, second] = this.#parse(text);
    if (second !== undefined || /(^|\n)(---|\.\.\.)/.test(text)) {
      throw new Failure('The block holds more than one document.');
    }
    return value;
  }

  #block(text: string, depth: number): unknown {
    return memoize(this.#known, text, () => {
      if (this.#older.has(text)) return this.#older.get(text);
      const [lead, indent = '', dash] = (text.length > this.#small && depth < MAX_DEPTH && FIRST_LINE.exec(text)) || [];
      if (lead === undefined) return this.#whole(text);
      const fragments = fragmentsOf(text, lead.lastIndexOf('\n', lead.length - 2) + 1, indent.length, Boolean(dash));
      if (dash) return fragments.map((fragment) => this.#item(fragment, depth + 1));
      if (!fragments.every((fragment) => /[\w"']/.test(fragment.charAt(indent.length)))) return this.#whole(text);
      const entries = fragments.flatMap((fragment) => this.#entry(fragment, indent.length, depth + 1));
      if (new Map(entries).size < entries.length) throw new Failure('The block repeats a key.');
      return Object.fromEntries(entries);
    });
  }

  #item(fragment: string, depth: number): unknown {
    if (/^ *- [\w.-]+:\s/.test(fragment)) return this.#block(fragment.replace('-', ' '), depth);
    const list = this.#whole(fragment);
    if (!Array.isArray(list) || list.length !== 1) throw new Failure('The fragment is not a single list item.');
    return list[0];
  }

  #entry(fragment: string, indent: number, depth: number): [string, unknown][] {
    const [header = ''] = (fragment.length > this.#small && HEADER.exec(fragment)) || [];
    const [lead, inner = '', dash] = (header && FIRST_LINE.exec(fragment.slice(header.length))) || [];
    const isNested = lead !== undefined && inner.length + Number(Boolean(dash)) > indent;
    const own =
      !isNested && fragment.length > this.#small
        ? this.#whole(fragment)
        : this.#block(isNested ? header : fragment, MAX_DEPTH);
    if (!isMapping(own)) throw new Failure('The fragment is not a mapping entry.');
    return Object.entries(own).map(([key, value]) => [
      key,
      isNested ? this.#block(fragment.slice(header.length), depth) : value,
    ]);
  }
}
