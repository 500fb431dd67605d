import { memoize } from '../base/collections.ts';
import { isMapping, type KeyPath } from '../data/access.ts';
import { rangeOf } from '../yaml/source.ts';
import { parseTyped } from '../yaml/typed.ts';
import type { Expression } from './syntax.ts';

const known = new Map<string, Expression>();

/** A YAML or JSON file as the expression that would give the same value, with the place of each part. */
export function dataAsExpression(text: string, file: string): Expression {
  const convert = (value: unknown, path: KeyPath): Expression => {
    const [start = 0, end = 0] = rangeOf(text, path) ?? [];
    const span = { file, start, end };
    if (Array.isArray(value)) {
      return { kind: 'tuple', items: value.map((item, index) => convert(item, [...path, index])), ...span };
    }
    if (!isMapping(value)) return { kind: 'literal', value: value as string | number | boolean | null, ...span };
    const entries = Object.entries(value).map(([key, child]): [Expression, Expression] => [
      { kind: 'literal', value: key, ...span },
      convert(child, [...path, key]),
    ]);
    return { kind: 'object', entries, ...span };
  };
  return memoize(known, `${file}\n${text}`, () => convert(parseTyped(text, file)[0] ?? null, [0]));
}
