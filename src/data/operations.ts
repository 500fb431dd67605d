// The JSON patch that leads from one value to another.
import { isDeepStrictEqual } from 'node:util';
import { at, isMapping, mappingAt, type KeyPath } from './access.ts';
import { applyOperation, formatPointer, parsePointer, type Operation } from './patch.ts';

/** The places in mappings that only `old` has, each before those inside it. */
function lostPaths(old: unknown, next: unknown, path: KeyPath = []): KeyPath[] {
  return Object.entries(mappingAt(old)).flatMap(([key, child]) => {
    const [inner, kept] = [[...path, key], at(next, key)];
    if (kept === undefined) return [inner, ...lostPaths(child, undefined, inner)];
    return isMapping(kept) ? lostPaths(child, kept, inner) : [];
  });
}

/** A value that has only changed its key is moved, so that the patch neither repeats it nor misses a later edit of it. */
export function operationsBetween(old: unknown, next: unknown): Operation[] {
  const operations: Operation[] = [];
  let body = old;
  const emit = (operation: Operation): void => {
    operations.push(operation);
    body = applyOperation(body, operation);
  };
  const visit = (wanted: unknown, path: KeyPath): void => {
    const [pointer, now] = [formatPointer(path), at(body, ...path)];
    if (isDeepStrictEqual(now, wanted)) return;
    const equal = lostPaths(body, next).filter((lost) => isDeepStrictEqual(at(body, ...lost), wanted));
    const [from, rival] = equal.length > 1 ? equal.filter((lost) => lost.at(-1) === path.at(-1)) : equal;
    if (now === undefined && from && !rival) return emit({ op: 'move', from: formatPointer(from), path: pointer });
    if (Array.isArray(now) && Array.isArray(wanted) && now.length === wanted.length && wanted.every(isMapping)) {
      return wanted.forEach((item, index) =>
        operationsBetween(now[index], item).forEach((inner) =>
          emit({
            ...inner,
            path: `${pointer}/${index}${inner.path}`,
            ...(inner.from && { from: `${pointer}/${index}${inner.from}` }),
          }),
        ),
      );
    }
    if (!isMapping(wanted)) return emit({ op: 'add', path: pointer, value: wanted });
    if (!isMapping(now)) emit({ op: 'add', path: pointer, value: {} });
    for (const [key, child] of Object.entries(wanted)) visit(child, [...path, key]);
  };
  visit(next, []);
  for (const lost of lostPaths(body, next)) {
    if (at(body, ...lost) !== undefined) emit({ op: 'remove', path: formatPointer(lost) });
  }
  return operations;
}

function holdsValue(value: unknown): boolean {
  return !isMapping(value) || Object.values(value).some(holdsValue);
}

/** Leaves out the operations that would fail on this value, or would empty a mapping that it has. */
export function fitOperations(operations: readonly Operation[], start: unknown): Operation[] {
  let body = start;
  const valueAt = (pointer: string): unknown => at(body, ...parsePointer(pointer));
  return operations.filter((operation, index) => {
    const { op, path, from, value } = operation;
    const isParent = op === 'add' && isDeepStrictEqual(value, {}) && operations[index + 1]?.path.startsWith(`${path}/`);
    if (isParent && isMapping(valueAt(path))) return false;
    if ((op === 'move' || op === 'remove') && valueAt(from ?? path) === undefined) return false;
    // A mapping that moves have emptied may still hold keys here that only this value has.
    const wasEmptied = op === 'remove' && operations.some((other) => other.from?.startsWith(`${path}/`));
    if (wasEmptied && holdsValue(valueAt(path))) return false;
    body = applyOperation(body, operation);
    return true;
  });
}
