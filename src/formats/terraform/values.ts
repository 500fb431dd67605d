// Terraform's values and functions, as far as Applications and chart values need them.
// Where one gives UNKNOWN, the evaluator puts in its place the unknown that depends on all the arguments.
import { byText, memoize } from '../../base/collections.ts';
import { countPieces, STEPS, type Meter } from '../../base/limits.ts';
import { at, isMapping, listAt, mappingAt } from '../../data/access.ts';
import { holdsUnknown, isUnknown, UNKNOWN, UNKNOWN_PATTERN, unknownFrom } from '../../data/unknown.ts';
import { dumpYaml, parseJson } from '../../yaml/data.ts';
import { isWhollyUnknown } from './unknowns.ts';

export const UNKNOWNS = { pattern: UNKNOWN_PATTERN, origin: "Terraform's state or evaluation" };

export function asText(value: unknown): string {
  return ['string', 'number', 'boolean'].includes(typeof value) ? String(value) : UNKNOWN;
}

/** Undefined where the key is missing. An unknown key may be any key, and so overrides those before it. */
export function memberOf(object: unknown, key: unknown): unknown {
  if (isUnknown(object) || isUnknown(key)) return UNKNOWN;
  const keys = isMapping(object) ? Object.keys(object) : [];
  return keys.findLastIndex(isUnknown) > keys.indexOf(asText(key)) ? UNKNOWN : at(object, asText(key));
}

/** Merges the known parts of the maps. An unknown map is kept as a key that lists the keys which it may override. */
function merge(...maps: unknown[]): unknown {
  const merged = new Map<string, unknown>();
  for (const map of maps) {
    const entries = isMapping(map) || map === null ? mappingAt(map) : { [asText(map)]: unknownFrom(...merged.keys()) };
    for (const [key, value] of Object.entries(entries)) {
      merged.delete(key);
      merged.set(key, value);
    }
  }
  return Object.fromEntries(merged);
}

type Implementation = (...args: unknown[]) => unknown;

function ofText(work: (...texts: string[]) => unknown): Implementation {
  return (...args) => (args.map(asText).some(isUnknown) ? UNKNOWN : work(...args.map(asText)));
}

function ofKnown(work: Implementation): Implementation {
  return (...args) => (args.some(isUnknown) ? UNKNOWN : work(...args));
}

const encoded = new Map<string, string>();

function encodeYaml(value: unknown): string {
  const style = { sortKeys: byText, forceQuotes: true, noArrayIndent: true, skipInvalid: true };
  return memoize(encoded, JSON.stringify([value]), () => dumpYaml(value, style));
}

function widthOf(width: unknown): number {
  return Math.max(Number(width) || 0, 0);
}

export const FUNCTIONS: Record<string, Implementation> = {
  indent: (width, text) => asText(text).replaceAll('\n', `\n${' '.repeat(widthOf(width))}`),
  yamlencode: (value) => (isWhollyUnknown(value) ? UNKNOWN : encodeYaml(value)),
  jsonencode: (value) => (isWhollyUnknown(value) ? UNKNOWN : JSON.stringify(value)),
  jsondecode: (text) => parseJson(asText(text)) ?? UNKNOWN,
  trimprefix: ofText((text = '', prefix = '') => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimsuffix: ofText((text = '', suffix = '') =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  trimspace: ofText((text = '') => text.trim()),
  chomp: (text) => asText(text).replace(/(\r?\n)+$/, ''),
  lower: ofText((text = '') => text.toLowerCase()),
  upper: ofText((text = '') => text.toUpperCase()),
  replace: ofText((text = '', from = '', to = '') => (/^\/.*\/$/.test(from) ? UNKNOWN : text.split(from).join(to))),
  format: ofText((pattern = '', ...args) =>
    pattern.replace(/%(.)/g, (_whole, verb) =>
      verb === '%' ? '%' : /[svd]/.test(verb) ? (args.shift() ?? '') : UNKNOWN,
    ),
  ),
  base64encode: ofText((text = '') => Buffer.from(text).toString('base64')),
  tostring: ofText((text) => text),
  tonumber: ofText(Number),
  tolist: (list) => list,
  toset: (list) => list,
  tomap: (map) => map,
  join: ofKnown((separator, list) => listAt(list).map(asText).join(asText(separator))),
  split: ofText((separator = '', text = '') => text.split(separator)),
  zipmap: ofKnown((keys, values) =>
    holdsUnknown(keys)
      ? UNKNOWN
      : Object.fromEntries(listAt(keys).map((key, index) => [asText(key), listAt(values)[index]])),
  ),
  concat: ofKnown((...lists) => lists.flatMap((list) => listAt(list))),
  contains: ofKnown((list, item) => listAt(list).includes(item) || (holdsUnknown(list) && UNKNOWN)),
  index: (list, item) =>
    Array.isArray(list) && ![item, ...list].some(isUnknown) && list.includes(item) ? list.indexOf(item) : UNKNOWN,
  length: ofKnown((value) => {
    const items = typeof value === 'string' ? value.split('') : Object.keys(value ?? {});
    return items.some(isUnknown) ? UNKNOWN : items.length;
  }),
  coalesce: (...values) => values.find((value) => value !== null && value !== '') ?? null,
  lookup: (map, key, fallback = null) => (memberOf(map, key) === undefined ? fallback : memberOf(map, key)),
  // An attribute that a variable's type makes optional is null unless it is set.
  optional: () => null,
  merge,
};

/** The functions that pass an argument on, or a part of it, without reading through it. */
const SELECTORS = new Set(['tolist', 'toset', 'tomap', 'coalesce', 'lookup']);
/** The functions that read only the outermost level of their arguments. */
const SHALLOW = new Set(['merge', 'concat', 'length', 'contains', 'index']);

/** The steps that a call takes, worked out before its result is made. */
export function costOf(name: string, args: readonly unknown[], meter: Meter): number {
  const [first, second, third] = args;
  if (SELECTORS.has(name) || !Object.hasOwn(FUNCTIONS, name)) return 0;
  if (SHALLOW.has(name)) {
    return args.reduce<number>((sum, arg) => sum + (Array.isArray(arg) ? arg : Object.keys(mappingAt(arg))).length, 0);
  }
  const size = meter.sizeOf(args);
  if (name === 'indent') return size + countPieces(asText(second), '\n') * widthOf(first) * STEPS.character;
  if (name === 'replace') {
    return size + countPieces(asText(first), asText(second)) * (STEPS.character + meter.sizeOf(third));
  }
  return name === 'join' ? size + listAt(second).length * meter.sizeOf(first) : size;
}

export function operate(operator: string, [a, b]: readonly unknown[]): unknown {
  if (operator === '&&' && (a === false || b === false)) return false;
  if (operator === '||' && (a === true || b === true)) return true;
  if (holdsUnknown([a, b])) return UNKNOWN;
  const [x, y] = [Number(a), Number(b)];
  const results: Record<string, unknown> = {
    '&&': a === true && b === true,
    '||': false,
    '!': a === false,
    '==': JSON.stringify(a) === JSON.stringify(b),
    '!=': JSON.stringify(a) !== JSON.stringify(b),
    '<': x < y,
    '<=': x <= y,
    '>': x > y,
    '>=': x >= y,
    '+': x + y,
    '-': b === undefined ? -x : x - y,
    '*': x * y,
    '/': x / y,
    '%': x % y,
  };
  return results[operator] ?? UNKNOWN;
}
