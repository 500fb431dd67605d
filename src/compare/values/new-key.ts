// Where the new chart takes a value that it no longer reads under the old key.
import { isDeepStrictEqual } from 'node:util';
import { uniqueBy } from '../../base/collections.ts';
import { at, isMapping } from '../../data/access.ts';
import { leavesOf, type Leaf } from '../../data/walk.ts';
import { dotted, startsWith, type ValuePath } from './paths.ts';
import { rootedPaths, type ChartReads } from './reads.ts';
import type { ReleaseState } from './side.ts';

const MOST_TRIALS = 3;

function keysOf(chart: ChartReads): ValuePath[] {
  const withParents = (path: ValuePath) => path.map((_key, index) => path.slice(0, index + 1));
  const inValues = (value: unknown, path: ValuePath): ValuePath[] =>
    isMapping(value)
      ? Object.entries(value).flatMap(([key, child]) => [[...path, key], ...inValues(child, [...path, key])])
      : [];
  return uniqueBy([...inValues(chart.defaults, []), ...rootedPaths(chart).flatMap(withParents)], dotted);
}

/** `tideDepth`, `tide-depth` and `tide.depth` have the same words. */
function wordsOf(path: ValuePath): string[] {
  return path.flatMap((key) => key.split(/(?<=[a-z\d])(?=[A-Z])|[^A-Za-z\d]+/)).map((word) => word.toLowerCase());
}

function holdsInOrder(words: readonly string[], wanted: ReadonlySet<string>): boolean {
  const order = [...wanted];
  return words.reduce((found, word) => found + Number(word === order[found]), 0) === order.length;
}

/** The kinds of the objects that are in only one of two renders, or differ between them. */
function differingKinds(one = '', other = ''): string[] {
  const [these, those] = [one.split('\n---\n'), other.split('\n---\n')];
  const differing = [
    ...these.filter((text) => !those.includes(text)),
    ...those.filter((text) => !these.includes(text)),
  ];
  return differing.flatMap((text) => /^kind: *["']?(\w+)/m.exec(text)?.[1] ?? []);
}

/** From 0 to 1. Zero unless one path has all the words of the other in their order, or both have the same telling default. */
function likeness(from: ValuePath, to: ValuePath, was: ChartReads, now: ChartReads): number {
  const [a, b] = [new Set(wordsOf(from)), new Set(wordsOf(to))];
  const shared = [...a].filter((word) => b.has(word)).length;
  const overlap = shared / (a.size + b.size - shared);
  const endsAlike = wordsOf(from).at(-1) === wordsOf(to).at(-1);
  if (overlap === 1 || (endsAlike && (holdsInOrder(wordsOf(from), b) || holdsInOrder(wordsOf(to), a)))) return overlap;
  const fallback = at(was.defaults, ...from);
  const isTelling = typeof fallback === 'string' ? fallback !== '' : typeof fallback === 'number' && fallback > 1;
  const hasSameDefault = isTelling && isDeepStrictEqual(fallback, at(now.defaults, ...to));
  return hasSameDefault && (endsAlike || shared > 0) ? overlap / 2 : 0;
}

/** Gives a function that finds the new key of a dead value: one that reaches a kind of object that the old key reached. */
export function newKeyFinder(old: ReleaseState, next: ReleaseState): (leaf: Leaf) => Promise<ValuePath | undefined> {
  const [was, now] = [old.reads(), next.reads()];
  const known = new Set(keysOf(was).map(dotted));
  const added = keysOf(now).filter((path) => !known.has(dotted(path)));
  return async ({ path, value }) => {
    // The key that moved may be a mapping above the value, such as one of annotations.
    const candidates = path.flatMap((_key, index) => {
      const [from, rest] = [path.slice(0, index + 1), path.slice(index + 1)];
      return added.map((to) => ({ path: [...to, ...rest], score: likeness(from, to, was, now) }));
    });
    const fits = (to: ValuePath): boolean =>
      !startsWith(to, path) && leavesOf(at(now.defaults, ...to) ?? null).every((leave) => leave.path.length === 0);
    const ranked = candidates
      .filter((candidate) => candidate.score > 0 && fits(candidate.path))
      .sort((a, b) => b.score - a.score);
    const distinct = uniqueBy(ranked, (one) => dotted(one.path)).slice(0, MOST_TRIALS);
    const omitted = await old.probe().try({ omit: [{ path, value }] });
    const reached = differingKinds(await old.probe().baseline(), omitted.text);
    const confirmed: typeof distinct = [];
    for (const candidate of distinct) {
      if (confirmed.some(({ score }) => score > candidate.score)) break;
      const { isChanged, text } = await next.probe().try({ set: [{ path: candidate.path, value }] });
      if (!isChanged || text === undefined) continue;
      const kinds = differingKinds(await next.probe().baseline(), text);
      if (kinds.some((kind) => reached.includes(kind))) confirmed.push(candidate);
    }
    return confirmed.length === 1 ? confirmed[0]?.path : undefined;
  };
}
