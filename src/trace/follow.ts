// Finds a place of an object again in another version of it, where the items of its lists may have moved.
import { isDeepStrictEqual } from 'node:util';
import { at, isMapping, listAt, textsAt, type KeyPath } from '../data/access.ts';
import { isContainerList } from './hits.ts';

const NAMING_KEYS = ['mountPath', 'name', 'containerPort', 'port', 'key', 'host', 'path', 'topologyKey'];

function flagOf(item: unknown): string | undefined {
  return typeof item === 'string' ? /^--?[a-zA-Z][\w.-]*(?==|$)/.exec(item)?.[0] : undefined;
}

/** The flag whose value stands at this position, as in `--port 80`. */
export function flagBefore(list: readonly unknown[], index: number): string | undefined {
  const flag = flagOf(list[index - 1]);
  return flag === list[index - 1] && typeof list[index] === 'string' && !flagOf(list[index]) ? flag : undefined;
}

/** What an item goes by, the most telling first. No name holds a setting's value, which may be secret. */
export function namesOf(list: readonly unknown[], index: number): string[] {
  const item = list[index];
  if (!isMapping(item)) {
    const owner = flagBefore(list, index);
    return [flagOf(item) ?? (owner ? `the value of ${owner}` : [])].flat();
  }
  const resources = textsAt(item, 'resources');
  if (resources.length > 0) return [`the rule for ${resources.join(', ')}`];
  const names = [...NAMING_KEYS.map((key) => item[key]), at(item, 'metadata', 'name')];
  return names.flatMap((name) => (typeof name === 'string' || typeof name === 'number' ? String(name) : []));
}

/** The position in `others` of the same item, which may have been edited. */
export function positionIn(others: readonly unknown[], list: readonly unknown[], index: number): number | undefined {
  const positions = [...(index < others.length ? [index] : []), ...others.keys()];
  const equal = positions.filter((position) => isDeepStrictEqual(others[position], list[index]));
  const named = namesOf(list, index).flatMap((name) =>
    positions.filter((position) => namesOf(others, position).includes(name)),
  );
  return equal.find((position) => named.includes(position)) ?? named[0] ?? equal[0];
}

/** An item that is found nowhere has been edited in place if a new one stands there, and its name was not its meaning. */
function isEditedInPlace(old: readonly unknown[], next: readonly unknown[], index: number, key: unknown): boolean {
  if (index >= next.length || positionIn(old, next, index) !== undefined) return false;
  if (isContainerList(key)) return old.length === next.length;
  const resources = textsAt(old, index, 'resources');
  if (resources.length > 0) return textsAt(next, index, 'resources').some((name) => resources.includes(name));
  return namesOf(old, index).length + namesOf(next, index).length === 0;
}

/** Where `next` has what `old` has at `path`. Undefined if an item on the way is gone. */
export function follow(old: unknown, next: unknown, path: KeyPath): KeyPath | undefined {
  const found: (string | number)[] = [];
  for (const [depth, key] of path.entries()) {
    const [was, now] = [listAt(old, ...path.slice(0, depth)), listAt(next, ...found)];
    const step =
      typeof key === 'string'
        ? key
        : (positionIn(now, was, key) ?? (isEditedInPlace(was, now, key, path[depth - 1]) ? key : undefined));
    if (step === undefined) return undefined;
    found.push(step);
  }
  return found;
}
