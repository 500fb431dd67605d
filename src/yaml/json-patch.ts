// JSON patches (RFC 6902) on values that are never changed in place.
import { at, isMapping, type KeyPath } from './data.ts';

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
