// Reads parsed YAML or JSON whose shape is not known.
import { byText } from '../base/collections.ts';

export type Mapping = Record<string, unknown>;
export type KeyPath = readonly (string | number)[];

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Unlike `isMapping`, false for an instance of a class, such as a Buffer or an unknown value. */
export function isPlainMapping(value: unknown): value is Mapping {
  return isMapping(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

export function at(value: unknown, ...path: KeyPath): unknown {
  let current = value;
  for (const key of path) {
    if (typeof current !== 'object' || current === null || !Object.hasOwn(current, key)) return undefined;
    current = (current as Mapping)[key];
  }
  return current;
}

export function textAt(value: unknown, ...path: KeyPath): string | undefined {
  const found = at(value, ...path);
  return typeof found === 'string' ? found : undefined;
}

export function listAt(value: unknown, ...path: KeyPath): unknown[] {
  const found = at(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** Like `listAt`, for a field that takes either a list or a single item. */
export function itemsAt(value: unknown, ...path: KeyPath): unknown[] {
  return [at(value, ...path) ?? []].flat();
}

export function textsAt(value: unknown, ...path: KeyPath): string[] {
  return listAt(value, ...path).filter((item) => typeof item === 'string');
}

export function mappingAt(value: unknown, ...path: KeyPath): Mapping {
  const found = at(value, ...path);
  return isMapping(found) ? found : {};
}

export function withoutKeys(mapping: unknown, keys: readonly string[]): Mapping {
  return Object.fromEntries(Object.entries(mappingAt(mapping)).filter(([key]) => !keys.includes(key)));
}

/** Any value but a mapping is returned as it is. */
export function withSortedKeys(value: unknown): unknown {
  return isMapping(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => byText(a, b))) : value;
}
