// Paths into Helm values.
import { isMapping, mappingAt, type Mapping } from '../../data/access.ts';

export type ValuePath = readonly string[];

export function startsWith(path: ValuePath, prefix: ValuePath): boolean {
  return prefix.length <= path.length && prefix.every((key, index) => key === path[index]);
}

/** The path as `--set` spells it. */
export function dotted(path: ValuePath): string {
  return path.map((key) => key.replaceAll('.', '\\.')).join('.');
}

/** The keys of a `--set` name, up to its first list index. */
export function pathOfParameter(name: string): string[] {
  const [keys = ''] = name.split(/(?<!\\)\[/);
  return keys.split(/(?<!\\)\./).map((key) => key.replace(/\\(.)/g, '$1'));
}

export function withValue(values: Mapping, [key, ...rest]: ValuePath, value: unknown): Mapping {
  if (key === undefined) return values;
  return { ...values, [key]: rest.length > 0 ? withValue(mappingAt(values, key), rest, value) : value };
}

/** A mapping that becomes empty goes too, as it would if the user deleted the value. */
export function withoutValue(values: Mapping, [first, ...rest]: ValuePath): Mapping {
  const entries = Object.entries(values).flatMap(([key, child]): [string, unknown][] => {
    if (key !== first) return [[key, child]];
    if (rest.length === 0) return [];
    if (!isMapping(child)) return [[key, child]];
    const remaining = withoutValue(child, rest);
    return Object.keys(remaining).length > 0 ? [[key, remaining]] : [];
  });
  return Object.fromEntries(entries);
}

/** `tideDepth`, `tide-depths` and `tide.depth` have the same words. */
export function wordsOf(path: ValuePath): string[] {
  const words = path.flatMap((key) => key.split(/(?<=[a-z\d])(?=[A-Z])|[^A-Za-z\d]+/));
  return words.map((word) => word.toLowerCase().replace(/(?<=..[^s])s$/, ''));
}
