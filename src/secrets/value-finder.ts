// Finds given values in a text, in the spellings that rendering can give them.
import { memoize, unique } from '../base/collections.ts';
import type { SecretSpan } from './spans.ts';

/**
 * What is searched decides where a value that is an ordinary word counts. In a rendered `value` it counts between any
 * punctuation. In a `message` it must stand alone, which keeps `fluxcd.io` and `--namespace` whole. In finished
 * `output` it cannot be told from addonpin's own words, such as a severity, and does not count.
 */
export type TextKind = 'value' | 'message' | 'output';

export interface FoundValue extends SecretSpan {
  value: string;
}

interface Spelling {
  text: string;
  value: string;
  form: 'word' | 'distinct' | 'base64';
}

/** A value shorter than this would match unrelated text. */
const SHORTEST = 4;
const BASE64 = /[\w+/]/;

export function isOrdinaryWord(value: string): boolean {
  return value.length < 6 || /^(?:[A-Z]?[a-z]{1,10}|[A-Z]{1,11})$/.test(value);
}

/** Templates change case. Only ASCII is folded, so that offsets stay the same. */
function foldCase(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** The characters that the base64 of any text around the value holds, for each of the three offsets in that text. */
function base64Cores(value: string): string[] {
  return [0, 1, 2].map((offset) => {
    const bytes = Buffer.from(' '.repeat(offset) + value);
    return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
}

function spellingsOf(value: string): Spelling[] {
  const escaped = JSON.stringify(value).slice(1, -1);
  const query = new URLSearchParams({ q: value }).toString().slice(2);
  const written = [
    value,
    escaped,
    JSON.stringify(escaped).slice(1, -1),
    // Go's JSON, YAML's single quotes, and URLs.
    escaped.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`),
    value.replaceAll("'", "''"),
    query.replaceAll('*', '%2A').replaceAll('%7E', '~'),
    encodeURIComponent(Buffer.from(value).toString()),
  ];
  const encoded = [Buffer.from(value).toString('base64'), ...base64Cores(value).filter(({ length }) => length >= 7)];
  const form = isOrdinaryWord(value) ? 'word' : 'distinct';
  return [
    ...unique(written).map((text): Spelling => ({ text: foldCase(text), value, form })),
    ...unique(encoded).map((text): Spelling => ({ text: foldCase(text), value, form: 'base64' })),
  ];
}

function wordCounts(text: string, { start, end, value }: FoundValue, kind: TextKind): boolean {
  const [before, after] = [text.slice(Math.max(0, start - 2), start), text.slice(end, end + 2)];
  if (kind === 'value') return value.length >= 8 || !(/[a-z\d]$/i.test(before) || /^[a-z\d]/i.test(after));
  return (
    kind === 'message' && text.startsWith(value, start) && !/([\w-]|\w\.)$/.test(before) && !/^[.-]?\w/.test(after)
  );
}

export class ValueFinder {
  /** The spellings by their first characters, so that a search takes one pass however many values there are. */
  readonly #spellings = new Map<string, Spelling[]>();
  readonly #values = new Set<string>();

  constructor(values: Iterable<string> = []) {
    for (const value of values) this.add(value);
  }

  /** Each line counts by itself too, because rendering indents them. */
  add(whole: string): void {
    for (const value of [whole, ...whole.split('\n')].map((part) => part.trim())) {
      if (value.length < SHORTEST || this.#values.has(value) || !/[\p{L}\p{N}]/u.test(value)) continue;
      this.#values.add(value);
      for (const spelling of spellingsOf(value)) {
        memoize(this.#spellings, spelling.text.slice(0, SHORTEST), () => []).push(spelling);
      }
    }
  }

  find(text: string, kind: TextKind): FoundValue[] {
    if (this.#values.size === 0) return [];
    const folded = foldCase(text);
    const found: FoundValue[] = [];
    for (let start = 0; start + SHORTEST <= text.length; start++) {
      for (const { text: spelled, value, form } of this.#spellings.get(folded.slice(start, start + SHORTEST)) ?? []) {
        if (!folded.startsWith(spelled, start)) continue;
        const span = { start, end: start + spelled.length, value };
        if (form === 'base64') {
          // The characters next to it hold the value's first and last bits.
          while (BASE64.test(text[span.start - 1] ?? '')) span.start--;
          while (BASE64.test(text[span.end] ?? '') || text[span.end] === '=') span.end++;
        }
        if (form !== 'word' || wordCounts(text, span, kind)) found.push(span);
      }
    }
    return found;
  }
}
