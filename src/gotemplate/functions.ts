// Go's built-in functions, and those of Sprig and Helm that depend only on their arguments.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { byText } from '../base/collections.ts';
import { countPieces, sizeOf, STEPS } from '../base/limits.ts';
import { at, isMapping } from '../data/access.ts';
import { dumpYaml } from '../yaml/data.ts';
import {
  asInteger,
  asList,
  asMap,
  asString,
  invalid,
  isNil,
  isTrue,
  printf,
  show,
  sortedEntries,
  unsupported,
} from './values.ts';

/** A pure function. It is called with at least as many arguments as it declares, a piped value last. */
export type TemplateFunction = (...values: unknown[]) => unknown;
export type Functions = Readonly<Record<string, TemplateFunction>>;

function ofStrings(work: (a: string, b: string, c: string) => unknown): TemplateFunction {
  return (...values) => {
    if (values.length !== work.length) invalid('a call with the wrong number of arguments');
    const [a = '', b = '', c = ''] = values.map(asString);
    return work(a, b, c);
  };
}

function equals(a: unknown, b: unknown): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  return typeof a === typeof b && typeof a !== 'object' ? a === b : invalid('a comparison of incompatible types');
}

function compare(a: unknown, b: unknown): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  return typeof a === 'string' && typeof b === 'string' ? byText(a, b) : invalid('a comparison of incompatible types');
}

function indent(width: unknown, text: unknown): string {
  const lines = asString(text).split('\n');
  if (asInteger(width) < 0) invalid('a negative indent');
  return lines.map((line) => ' '.repeat(asInteger(width)) + line).join('\n');
}

function split(separator: string, text: string): string[] {
  return separator ? text.split(separator) : Array.from(text);
}

function trimAll(cut: string, text: string): string {
  const characters = Array.from(text);
  const isKept = (character: string): boolean => !cut.includes(character);
  return characters.slice(characters.findIndex(isKept), characters.findLastIndex(isKept) + 1).join('');
}

function toJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toJson).join(',')}]`;
  if (isMapping(value)) {
    const entries = sortedEntries(value).map(([key, child]) => `${toJson(key)}:${toJson(child)}`);
    return `{${entries.join(',')}}`;
  }
  return JSON.stringify(value ?? null).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
}

function toInteger(value: unknown): number {
  if (typeof value === 'string') return /^[-+]?[1-9]\d*$|^0$|^$/.test(value) ? +value : unsupported('int of such text');
  return typeof value === 'number' ? Math.trunc(value) : Number(value === true);
}

function present(values: unknown[]): string[] {
  return values.filter((value) => !isNil(value)).map(show);
}

/** The steps by which a function's result may outgrow its arguments, so that it is refused before it is made. */
export function growthOf(name: string, [first, second, third]: readonly unknown[]): number {
  const pieces = (text: unknown, separator: unknown) => countPieces(show(text), show(separator));
  if (name === 'indent' || name === 'nindent') return (Number(first) || 0) * pieces(second, '\n') * STEPS.character;
  if (name === 'replace') return pieces(third, first) * (STEPS.character + sizeOf(second));
  if (name === 'split' || name === 'splitList') return pieces(second, first) * STEPS.item;
  return name === 'join' && Array.isArray(second) ? second.length * sizeOf(first) : 0;
}

/** `and`, `or` and `index` are in the evaluator, since they take their arguments lazily or depend on its options. */
export const FUNCTIONS: Functions = {
  not: (value) => !isTrue(value),
  eq: (a, b, ...others) => [b, ...others].some((other) => equals(a, other)),
  ne: (a, b) => !equals(a, b),
  lt: (a, b) => compare(a, b) < 0,
  le: (a, b) => compare(a, b) <= 0,
  gt: (a, b) => compare(a, b) > 0,
  ge: (a, b) => compare(a, b) >= 0,
  len: (value) => {
    if (typeof value === 'string') return Buffer.byteLength(value);
    return typeof value === 'object' && value ? Object.keys(value).length : invalid('the length of a scalar');
  },
  printf,
  print: (...values) => {
    const isSpaced = (index: number) =>
      index > 0 && [index - 1, index].every((position) => typeof values[position] !== 'string');
    return values.map((value, index) => (isSpaced(index) ? ' ' : '') + show(value)).join('');
  },

  default: (fallback, ...[value]) => (isTrue(value) ? value : fallback),
  empty: (value) => !isTrue(value),
  coalesce: (...values) => values.find(isTrue),
  ternary: (yes, no, test) => (typeof test === 'boolean' ? (test ? yes : no) : invalid('a ternary with no boolean')),
  required: (_message, value) => (isNil(value) || value === '' ? invalid('a required value that is not set') : value),
  fail: () => invalid('a call of fail'),

  toString: (value: unknown) => show(value),
  quote: (...values) =>
    present(values)
      .map((text) => JSON.stringify(text))
      .join(' '),
  squote: (...values) =>
    present(values)
      .map((text) => `'${text}'`)
      .join(' '),
  cat: (...values) => present(values).join(' '),
  lower: ofStrings((text) => text.toLowerCase()),
  upper: ofStrings((text) => text.toUpperCase()),
  trim: ofStrings((text) => text.trim()),
  trimAll: ofStrings(trimAll),
  trimPrefix: ofStrings((prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: ofStrings((suffix, text) => (suffix && text.endsWith(suffix) ? text.slice(0, -suffix.length) : text)),
  replace: ofStrings((from, to, text) => (from ? text.split(from) : ['', ...Array.from(text), '']).join(to)),
  contains: ofStrings((part, text) => text.includes(part)),
  hasPrefix: ofStrings((prefix, text) => text.startsWith(prefix)),
  hasSuffix: ofStrings((suffix, text) => text.endsWith(suffix)),
  trunc: (size, text) => asString(text).slice(...(asInteger(size) < 0 ? [asInteger(size)] : [0, asInteger(size)])),
  indent,
  nindent: (width, text) => `\n${indent(width, text)}`,
  splitList: ofStrings(split),
  split: ofStrings((separator, text) => Object.fromEntries(split(separator, text).map((part, n) => [`_${n}`, part]))),
  join: (separator, list) => present([list].flat()).join(asString(separator)),
  base: ofStrings((path) => posix.basename(path) || (path ? '/' : '.')),
  dir: ofStrings((path) => posix.normalize(`${path.slice(0, path.lastIndexOf('/') + 1)}.`)),
  ext: ofStrings((path) => /\.[^./]*$/.exec(path)?.[0] ?? ''),
  b64enc: ofStrings((text) => Buffer.from(text).toString('base64')),
  sha256sum: ofStrings((text) => createHash('sha256').update(text).digest('hex')),
  toJson,
  toYaml: (value) => dumpYaml(value ?? null, { sortKeys: true, noArrayIndent: true }).replace(/\n$/, ''),

  int: toInteger,
  add: (...values) => values.map(toInteger).reduce((sum, term) => sum + term, 0),
  sub: (a, b) => toInteger(a) - toInteger(b),

  list: (...values) => values,
  first: (list) => asList(list)[0],
  last: (list) => asList(list).at(-1),
  append: (list, item) => [...asList(list), item],
  concat: (...lists) => lists.flatMap(asList),
  has: (item, list) => asList(list ?? []).some((member) => isDeepStrictEqual(member, item)),
  dict: (...values) =>
    Object.fromEntries(
      values.flatMap((key, index) =>
        index % 2 ? [] : [[show(key), index + 1 < values.length ? values[index + 1] : '']],
      ),
    ),
  hasKey: (map, key) => Object.hasOwn(asMap(map), asString(key)),
  get: (map, key) => (Object.hasOwn(asMap(map), asString(key)) ? at(map, asString(key)) : ''),
  dig: (first, second, third, ...rest) => {
    const values = [first, second, third, ...rest];
    let found = values.at(-1);
    for (const key of values.slice(0, -2).map(asString)) {
      if (!Object.hasOwn(asMap(found), key)) return values.at(-2);
      found = at(found, key);
    }
    return found;
  },
};
