// Finds the keys inside the items of a list that have stopped working, while the list itself is still read.
import { groupBy } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';
import type { Leaf } from '../../data/walk.ts';
import { altered } from './dead.ts';
import { dotted, type ValuePath } from './paths.ts';
import { timesIn } from './probe.ts';
import type { ChartReads } from './reads.ts';
import type { ReleaseState } from './side.ts';

/** Stands in a path for every item of a list. */
const ITEMS = '[]';

/** A list of scalars counts as one value. */
function leavesIn(value: unknown, path: string[] = []): Leaf[] {
  if (isMapping(value)) return Object.entries(value).flatMap(([key, child]) => leavesIn(child, [...path, key]));
  const hasItems = Array.isArray(value) && value.some(isMapping);
  return hasItems ? value.filter(isMapping).flatMap((item) => leavesIn(item, [...path, ITEMS])) : [{ path, value }];
}

/** A change that gives undefined removes the key. */
function withChange(value: unknown, [key, ...rest]: ValuePath, change: (value: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  if (Array.isArray(value)) return key === ITEMS ? value.map((item) => withChange(item, rest, change)) : value;
  return isMapping(value) && key in value ? { ...value, [key]: withChange(value[key], rest, change) } : value;
}

export interface DeadItemKey<T> {
  list: T;
  /** The key in full, as in `ingress.hosts[].port`. */
  name: string;
}

export async function deadItemKeys<T extends Leaf>(
  old: ReleaseState,
  next: ReleaseState,
  values: readonly T[],
): Promise<DeadItemKey<T>[]> {
  const lists = values.filter(({ value }) => Array.isArray(value) && value.some(isMapping));
  if (lists.length === 0) return [];
  const [before, after] = await Promise.all([old.probe().baseline(), next.probe().baseline()]);
  if (before === undefined || after === undefined) return [];
  const timesRead = ({ reads }: ChartReads, key: string): number =>
    reads.get(key)?.filter(({ isRooted }) => !isRooted).length ?? 0;
  const isSuspect = (leaf: Leaf): boolean =>
    timesIn(before, leaf) > 0
      ? timesIn(after, leaf) < timesIn(before, leaf)
      : leaf.path.some((key) => timesRead(next.reads(), key) < timesRead(old.reads(), key));

  const trials = lists.flatMap((list) =>
    [...groupBy(leavesIn(list.value).filter(isSuspect), ({ path }) => dotted(path))].map(async ([key, [{ path }]]) => {
      const hasEffect = async ({ probe }: ReleaseState, change: (value: unknown) => unknown): Promise<boolean> =>
        (await probe().try({ set: [{ path: list.path, value: withChange(list.value, path, change) }] })).isChanged;
      const isDead =
        !(await hasEffect(next, (value) => altered({ path, value }, 0).value)) &&
        !(await hasEffect(next, () => undefined)) &&
        (await hasEffect(old, () => undefined));
      return isDead ? [{ list, name: dotted(list.path) + key.replaceAll(`.${ITEMS}`, ITEMS) }] : [];
    }),
  );
  return (await Promise.all(trials)).flat();
}
