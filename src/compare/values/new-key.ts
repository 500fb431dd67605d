// Where the new chart takes a value that it no longer reads under the old key.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, uniqueBy } from '../../base/collections.ts';
import { at, isMapping } from '../../data/access.ts';
import { leavesOf, type Leaf } from '../../data/walk.ts';
import { keepsEffect } from './effect.ts';
import { dotted, startsWith, wordsOf, type ValuePath } from './paths.ts';
import { rootedPaths, type ChartReads } from './reads.ts';
import type { ReleaseState } from './side.ts';

const MOST_TRIALS = 3;
const NEIGHBOUR_SCORE = 0.4;

function keysOf(chart: ChartReads): ValuePath[] {
  const withParents = (path: ValuePath) => path.map((_key, index) => path.slice(0, index + 1));
  const inValues = (value: unknown, path: ValuePath): ValuePath[] =>
    isMapping(value)
      ? Object.entries(value).flatMap(([key, child]) => [[...path, key], ...inValues(child, [...path, key])])
      : [];
  return uniqueBy([...inValues(chart.defaults, []), ...rootedPaths(chart).flatMap(withParents)], dotted);
}

function holdsInOrder(words: readonly string[], wanted: ReadonlySet<string>): boolean {
  const order = [...wanted];
  return words.reduce((found, word) => found + Number(word === order[found]), 0) === order.length;
}

/** From 0 to 1. This only chooses what to try: a render decides. */
function likeness(from: ValuePath, to: ValuePath, was: ChartReads, now: ChartReads): number {
  const isNamesake = from.at(-1)?.toLowerCase() === to.at(-1)?.toLowerCase();
  const words = wordsOf(isNamesake ? [...from.slice(0, -1), ...to.slice(-1)] : from);
  const [a, b] = [new Set(words), new Set(wordsOf(to))];
  const shared = [...a].filter((word) => b.has(word)).length;
  const overlap = shared / (a.size + b.size - shared);
  const endsAlike = words.at(-1) === wordsOf(to).at(-1);
  if (overlap === 1 || (endsAlike && (holdsInOrder(words, b) || holdsInOrder(wordsOf(to), a)))) return overlap;
  const fallback = at(was.defaults, ...from);
  const isTelling = typeof fallback === 'string' ? fallback !== '' : typeof fallback === 'number' && fallback > 1;
  const hasSameDefault = isTelling && isDeepStrictEqual(fallback, at(now.defaults, ...to));
  return (isNamesake && shared > wordsOf(to.slice(-1)).length) || (hasSameDefault && (endsAlike || shared > 0))
    ? overlap / 2
    : 0;
}

interface Candidate {
  path: ValuePath;
  score: number;
}

function candidatesFor(path: ValuePath, added: readonly ValuePath[], was: ChartReads, now: ChartReads): Candidate[] {
  // The key that moved may be a mapping above the value, such as one of annotations.
  const candidates = path.flatMap((_key, index) => {
    const [from, rest] = [path.slice(0, index + 1), path.slice(index + 1)];
    const parent = from.slice(0, -1);
    // If a sibling key has moved one level down, its new parent is a candidate too, since that may accept any key.
    const homes = added.filter(
      (to) =>
        to.length === index + 2 &&
        startsWith(to, parent) &&
        at(was.defaults, ...parent, ...to.slice(-1)) !== undefined &&
        at(now.defaults, ...parent, ...to.slice(-1)) === undefined,
    );
    return [
      ...added.map((to) => ({ path: [...to, ...rest], score: likeness(from, to, was, now) })),
      ...homes.map((to) => ({ path: [...to.slice(0, -1), ...path.slice(index)], score: NEIGHBOUR_SCORE })),
    ];
  });
  const fits = (to: ValuePath): boolean =>
    !startsWith(to, path) && leavesOf(at(now.defaults, ...to) ?? null).every((leaf) => leaf.path.length === 0);
  const ranked = candidates
    .filter((candidate) => candidate.score > 0 && fits(candidate.path))
    .sort((a, b) => b.score - a.score);
  return uniqueBy(ranked, (candidate) => dotted(candidate.path)).slice(0, MOST_TRIALS);
}

/**
 * The new key of each dead value for which exactly one is proven, or the keys that have its effect only together. A value may need another to turn it on, so this goes
 * in rounds. In each, the old chart gets only the dead values that the new one gets under their new keys.
 */
export async function newKeys<T extends Leaf>(
  old: ReleaseState,
  next: ReleaseState,
  dead: readonly T[],
): Promise<Map<T, ValuePath[]>> {
  const found = new Map<T, ValuePath[]>();
  const foundKeys = () => [...found].flatMap(([leaf, paths]) => paths.map((path): [T, ValuePath] => [leaf, path]));
  if (dead.length === 0) return found;
  const [was, now] = [old.reads(), next.reads()];
  const known = new Set(keysOf(was).map(dotted));
  const added = keysOf(now).filter((path) => !known.has(dotted(path)));
  const candidates = new Map(dead.map((leaf) => [leaf, candidatesFor(leaf.path, added, was, now)]));
  const render = async ({ probe }: ReleaseState, omit: readonly Leaf[], set: readonly Leaf[] = []) =>
    omit.length + set.length > 0 ? (await probe().try({ omit, set })).text : probe().baseline();

  /** The group is one value, or values of one mapping. Gives their new keys. */
  const prove = async (group: readonly [T, ...T[]]): Promise<[T, ValuePath][]> => {
    const effectWithout = (others: readonly T[]) =>
      Promise.all([
        render(
          old,
          dead.filter((leaf) => group.includes(leaf) || others.includes(leaf)),
        ),
        render(old, others),
      ]);
    const alone = await effectWithout(dead.filter((leaf) => !found.has(leaf) && !group.includes(leaf)));
    // The old chart may fail to render without some of the other dead values.
    const before = alone.includes(undefined) ? await effectWithout([]) : alone;
    if (before[0] === before[1]) return [];
    const asValues = (keys: Iterable<[T, ValuePath]>) =>
      [...keys].map(([{ value }, path]) => ({ path: [...path], value }));
    const holds = async (keys: readonly [T, ValuePath][]): Promise<boolean> => {
      const after = await Promise.all([
        render(next, [], asValues(foundKeys())),
        render(next, [], asValues([...foundKeys(), ...keys])),
      ]);
      return keepsEffect(
        before,
        after,
        group.map(({ value }) => value),
      );
    };
    const tried = (candidates.get(group[0]) ?? []).map(({ path, score }) => ({
      score,
      keys: group.map((leaf, index): [T, ValuePath] => [
        leaf,
        index === 0 ? path : [...path.slice(0, -1), ...leaf.path.slice(-1)],
      ]),
    }));
    const proven: typeof tried = [];
    for (const candidate of tried) {
      // A proven key with exactly the same words wins, so keys with a lower score need not be tried.
      if (proven[0]?.score === 1 && candidate.score < 1) break;
      if (await holds(candidate.keys)) proven.push(candidate);
    }
    if (proven.length > 0) return proven.length === 1 ? (proven[0]?.keys ?? []) : [];
    // The chart may have split the key, as when each component gets its own. Then all of the parts are needed.
    let parts = tried.flatMap(({ keys }) => keys);
    if (group.length > 1 || parts.length < 2 || !(await holds(parts))) return [];
    for (const part of parts) {
      const others = parts.filter((other) => other !== part);
      if (others.length > 1 && (await holds(others))) parts = others;
    }
    return parts;
  };
  const record = async (groups: readonly [T, ...T[]][]): Promise<T[]> => {
    const proven = (await Promise.all(groups.map(prove))).flat();
    const claims = groupBy([...foundKeys(), ...proven], ([, path]) => dotted(path));
    const alone = [...groupBy(proven, ([leaf]) => leaf)].filter(([, keys]) =>
      keys.every(([, path]) => claims.get(dotted(path))?.length === 1),
    );
    for (const [leaf, keys] of alone) {
      found.set(
        leaf,
        keys.map(([, path]) => path),
      );
    }
    return alone.map(([leaf]) => leaf);
  };

  const waiting = () => dead.filter((leaf) => !found.has(leaf) && candidates.get(leaf)?.length);
  for (let open = waiting(); open.length > 0;) {
    const advanced = await record(open.map((leaf) => [leaf]));
    open = waiting().filter((leaf) => advanced.some(({ path }) => path[0] === leaf.path[0]));
  }
  // Some values of a mapping work only together.
  const siblings = groupBy(waiting(), ({ path }) => dotted(path.slice(0, -1)));
  await record([...siblings].flatMap(([parent, group]) => (parent && group.length > 1 ? [group] : [])));
  return found;
}
