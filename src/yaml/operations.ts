// Applies a JSON patch to a YAML text. Comments move with their keys, and what the patch does not touch stays as it is.
import { isDeepStrictEqual } from 'node:util';
import { attempt, Failure } from '../base/failure.ts';
import { at, isMapping, type KeyPath } from '../data/access.ts';
import { applyOperation, parsePointer, type Operation } from '../data/patch.ts';
import { keyMoves } from './move-key.ts';
import { editValues } from './source.ts';
import { addEntry, removeEntry } from './structure.ts';
import { parseTyped } from './typed.ts';

/** Drops empty mappings: editing the text removes a mapping that becomes empty, while a JSON patch keeps it. */
function withoutEmpty(value: unknown): unknown {
  if (!isMapping(value)) return Array.isArray(value) ? value.map(withoutEmpty) : value;
  const entries = Object.entries(value).map(([key, child]) => [key, withoutEmpty(child)] as const);
  return Object.fromEntries(entries.filter(([, child]) => !isDeepStrictEqual(child, {})));
}

function attempts(text: string, file: string, root: KeyPath, { op, from, path, value }: Operation): (() => string)[] {
  const keys = parsePointer(path);
  const place = [...root, ...keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key))];
  if (op === 'remove') return [() => removeEntry(text, place)];
  if (op === 'move') {
    const old = parsePointer(from ?? '');
    const depth = Math.max(
      0,
      old.findIndex((key, index) => key !== keys[index]),
    );
    return keyMoves(text, { from: old.slice(depth), to: keys.slice(depth) }).map((move) => () => move.text);
  }
  return [
    () => (typeof value === 'string' ? editValues(text, file, [{ path: place, value }]) : text),
    () => addEntry(removeEntry(text, place), place, value),
  ];
}

/** `root` is the place of the patched object in the text. Undefined if the text cannot be edited to that effect. */
export function applyToText(
  text: string,
  file: string,
  root: KeyPath,
  operations: readonly Operation[],
): string | undefined {
  let [result, body]: [string | undefined, unknown] = [text, at(parseTyped(text, file), ...root)];
  for (const [index, operation] of operations.entries()) {
    body = applyOperation(body, operation);
    const isEmpty = isDeepStrictEqual(operation.value, {});
    if (isEmpty && operations[index + 1]?.path.startsWith(`${operation.path}/`)) continue;
    const now: string = result ?? '';
    const wanted = withoutEmpty(body);
    const fits = (edited: string | Failure): edited is string =>
      typeof edited === 'string' &&
      isDeepStrictEqual(
        attempt(() => withoutEmpty(at(parseTyped(edited, file), ...root))),
        wanted,
      );
    result = [...(isEmpty ? [] : [now]), ...attempts(now, file, root, operation).map((edit) => attempt(edit))].find(
      fits,
    );
    if (result === undefined) return undefined;
  }
  return result;
}
