// Finds the string that a rendered value comes from. Each string that could be the one gets a numbered mark at its
// end, and the caller evaluates its templates again. The mark that arrives names the string, whatever anchors, merges
// and templates lie in between.
import { escapeRegExp, memoize, unique } from '../base/collections.ts';
import { isMapping, type KeyPath } from '../data/access.ts';
import { rangeOf } from '../yaml/source.ts';

/** A string in a file, or a word inside one. */
export interface Holder {
  file: string;
  /** Empty for a word of a file that was marked as text. */
  path: KeyPath;
  text: string;
  /** For a word: how often the same text comes before it in the string or the file. */
  occurrence?: number;
  /** What a template writes before and after it, such as the `v` of `v{{version}}`. */
  prefix: string;
  suffix: string;
}

interface Candidate extends Pick<Holder, 'file' | 'path' | 'text'> {
  /** For a word: all that precedes it. */
  preceding?: string;
}

/** Characters for private use, which YAML and JSON carry unescaped. */
const MARK = /\uE000(\d+)\uE001/g;

export function withoutMarks(text: string): string {
  return text.replace(MARK, '');
}

export class Marker {
  readonly #candidates: Candidate[] = [];
  readonly #numbers = new Map<string, number>();
  readonly #values: readonly string[];
  readonly #words: RegExp;

  /** `values` are the rendered texts to trace. */
  constructor(values: readonly string[]) {
    // The longest comes first, so that a range is marked and not a version inside it.
    this.#values = unique(values.filter(Boolean)).sort((a, b) => b.length - a.length);
    const choices = this.#values.map(escapeRegExp).join('|') || '(?!)';
    this.#words = new RegExp(`(?<![\\w.+/-])(?:${choices})(?![\\w.+/:-])`, 'g');
  }

  #mark(candidate: Candidate): string {
    const key = JSON.stringify([candidate.file, candidate.path, candidate.preceding?.length]);
    return `${candidate.text}\uE000${memoize(this.#numbers, key, () => this.#candidates.push(candidate) - 1)}\uE001`;
  }

  /** Marks the words of a file, or of the template at `path` in it. */
  markText(template: string, file: string, path: KeyPath = []): string {
    return template.replace(this.#words, (text, start: number) =>
      this.#mark({ file, path, text, preceding: template.slice(0, start) }),
    );
  }

  /** Marks the strings of the data at `path` in a file, except below the paths for which `skips` is true. */
  markData(value: unknown, file: string, path: KeyPath, skips?: (path: KeyPath) => boolean): unknown {
    if (skips?.(path)) return value;
    const below = (child: unknown, key: string | number) => this.markData(child, file, [...path, key], skips);
    if (Array.isArray(value)) return value.map(below);
    if (isMapping(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, below(child, key)]));
    }
    if (typeof value !== 'string') return value;
    const mayBePart = /\d\.\d/.test(value);
    const mayHold = this.#values.some((wanted) => wanted === value || (mayBePart && wanted.includes(value)));
    if (mayHold) return this.#mark({ file, path, text: value });
    const isTemplateOrYaml = /[\n{]|: /.test(value);
    return isTemplateOrYaml ? this.markText(value, file, path) : value;
  }

  /** Undefined unless exactly one string has arrived whole in `marked`, and the marks have changed nothing else. */
  holderOf(marked: string | undefined, plain: string | undefined): Holder | undefined {
    const [before = '', number, suffix = '', more] = marked?.split(MARK) ?? [];
    const candidate = more === undefined ? this.#candidates[Number(number)] : undefined;
    if (!candidate || !before.endsWith(candidate.text) || before + suffix !== plain) return undefined;
    const { preceding, ...place } = candidate;
    const holder = { ...place, prefix: before.slice(0, -place.text.length), suffix };
    return preceding === undefined ? holder : { ...holder, occurrence: preceding.split(place.text).length - 1 };
  }
}

/** The position of a word in `source`, which is the text of its file. */
export function wordRange(
  source: string,
  { path, text = '', occurrence = 0 }: Pick<Holder, 'path'> & Partial<Holder>,
): { start: number; end: number } | undefined {
  const [from = 0, to = 0] = path.length === 0 ? [0, source.length] : (rangeOf(source, path) ?? []);
  const parts = source.slice(from, to).split(text);
  const start = from + parts.slice(0, occurrence + 1).join(text).length;
  return parts.length > occurrence + 1 ? { start, end: start + text.length } : undefined;
}
