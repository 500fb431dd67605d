// Lists or rewrites what is nested in parsed YAML or JSON.
import { isMapping, isPlainMapping } from './access.ts';

export interface Leaf {
  path: string[];
  value: unknown;
}

/** The values in nested mappings, with their paths. A list is one value unless `lists` says to enter it. */
export function leavesOf(value: unknown, lists: 'whole' | 'items' = 'whole', path: string[] = []): Leaf[] {
  return isPlainMapping(value) || (lists === 'items' && Array.isArray(value))
    ? Object.entries(value).flatMap(([key, child]) => leavesOf(child, lists, [...path, key]))
    : [{ path, value }];
}

/** The value with `change` applied to every string in it, and `changeKey` to every key. */
export function mapTexts(value: unknown, change: (text: string) => unknown, changeKey = (key: string) => key): unknown {
  const visit = (child: unknown): unknown => mapTexts(child, change, changeKey);
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map(visit);
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [changeKey(key), visit(child)]));
}
