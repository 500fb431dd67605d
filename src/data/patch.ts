// JSON patches (RFC 6902), merge patches and the merge of Helm values, on values that are never changed in place.
import { at, isMapping, isPlainMapping, mappingAt, type KeyPath, type Mapping } from './access.ts';

export function parsePointer(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

export function formatPointer(path: KeyPath): string {
  return path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** A path whose parent does not exist changes nothing. */
function change(target: unknown, [key = '', ...rest]: readonly string[], op: string, value: unknown): unknown {
  const isLast = rest.length === 0;
  const own = isLast ? (op === 'remove' ? [] : [value]) : [change(at(target, key), rest, op, value)];
  if (Array.isArray(target)) {
    const index = key === '-' ? target.length : Number(key);
    return Number.isInteger(index) ? target.toSpliced(index, isLast && op === 'add' ? 0 : 1, ...own) : target;
  }
  if (!isMapping(target) || (!isLast && at(target, key) === undefined)) return target;
  if (own.length > 0) return { ...target, [key]: own[0] };
  return Object.fromEntries(Object.entries(target).filter(([name]) => name !== key));
}

export interface Operation {
  op: string;
  path: string;
  from?: string | undefined;
  value?: unknown;
}

/** A `test` always passes: whoever applies the patch for real reports its failure. */
export function applyOperation(target: unknown, { op, path, from = '', value }: Operation): unknown {
  if (op === 'add' || op === 'replace' || op === 'remove') return change(target, parsePointer(path), op, value);
  if (op !== 'copy' && op !== 'move') return target;
  const rest = op === 'move' ? change(target, parsePointer(from), 'remove', undefined) : target;
  return change(rest, parsePointer(path), 'add', at(target, ...parsePointer(from)));
}

/** A JSON merge patch (RFC 7386): lists are replaced whole, and null deletes. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const merged = new Map(Object.entries(mappingAt(target)));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** As Helm merges two values files: mappings key by key, while a list, a scalar or null replaces what was there. */
export function mergeValues(weaker: Mapping, stronger: Mapping): Mapping {
  const merged = Object.entries(stronger).map(([key, value]) => {
    const old = at(weaker, key);
    return [key, isPlainMapping(old) && isPlainMapping(value) ? mergeValues(old, value) : value];
  });
  return { ...weaker, ...Object.fromEntries(merged) };
}
