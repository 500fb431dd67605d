// Finds the values that had an effect with the old chart and have none with the new one.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../base/collections.ts';
import { at, isMapping } from '../../data/access.ts';
import type { Leaf } from '../../data/walk.ts';
import { dotted, type ValuePath } from './paths.ts';
import { timesIn, type Probe } from './probe.ts';
import { isNamedIn, isUnknownTo, leavesDefaults, losesRead, type ChartReads } from './reads.ts';
import type { ReleaseState } from './side.ts';

// Finds the keys inside the items of a list that have stopped working, while the list itself is still read.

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

/** A value of the same type that no chart has as a default. */
function altered({ path, value }: Leaf, index: number): Leaf {
  if (typeof value === 'boolean') return { path, value: !value };
  if (Array.isArray(value) && value.length > 0) return { path, value: [] };
  if (typeof value === 'number' || typeof value === 'bigint') return { path, value: 47_300 + index };
  const marker = `addonpin${index}trial`;
  return { path, value: Array.isArray(value) ? [marker] : marker };
}

/**
 * The members of a group that have no effect, found by halving. `stillOpen` renders a group, and gives 'none' if it has
 * no effect, or else the members that the render does not show to have one.
 */
async function withoutEffect<T>(
  group: readonly T[],
  stillOpen: (group: readonly T[]) => Promise<T[] | 'none'>,
): Promise<T[]> {
  if (group.length === 0) return [];
  const open = await stillOpen(group);
  if (open === 'none') return [...group];
  if (group.length === 1) return [];
  const middle = Math.ceil(open.length / 2);
  const parts = open.length < group.length ? [open] : [open.slice(0, middle), open.slice(middle)];
  return (await Promise.all(parts.map((part) => withoutEffect(part, stillOpen)))).flat();
}

/**
 * The values that can be changed, and left out, with no change to the render. Leaving one out is not enough, since the
 * chart's default may have come to equal it.
 */
async function unread<T extends Leaf>(probe: Probe, groups: readonly T[][]): Promise<T[]> {
  const baseline = (await probe.baseline()) ?? '';
  const whenAltered = async (group: readonly T[]) => {
    const set = group.map(altered);
    const { isChanged, text = '' } = await probe.try({ set });
    const shows = ({ value }: Leaf): boolean =>
      ['string', 'number'].includes(typeof value) && text.includes(String(value)) && !baseline.includes(String(value));
    return isChanged ? group.filter((_one, index) => !set.slice(index, index + 1).some(shows)) : 'none';
  };
  const whenOmitted = async (group: readonly T[]) =>
    (await probe.try({ omit: group })).isChanged ? [...group] : 'none';
  const unchanging = await Promise.all(groups.map((group) => withoutEffect(group, whenAltered)));
  return withoutEffect(unchanging.flat(), whenOmitted);
}

/** The switches that the chart reads only to refuse their other position, as it may after they are replaced. */
async function retired<T extends Leaf>(probe: Probe, switches: readonly T[]): Promise<T[]> {
  const isRetired = async (leaf: T): Promise<boolean> =>
    (await probe.try({ set: [altered(leaf, 0)] })).text === undefined && !(await probe.try({ omit: [leaf] })).isChanged;
  const answers = await Promise.all(switches.map(isRetired));
  return switches.filter((_leaf, index) => answers[index]);
}

/** Some charts `fail` on a key that they have given up. Gives those values, the rest, and the release without them. */
export async function withoutRefused<T extends Leaf>(
  old: ReleaseState,
  next: ReleaseState,
  values: readonly T[],
): Promise<{ state: ReleaseState; refused: T[]; rest: readonly T[] }> {
  const rendersWithout = async (omit: readonly T[]) => (await next.probe().try({ omit })).text !== undefined;
  const isUnknown = ({ path }: T): boolean => at(next.reads().defaults, ...path) === undefined;
  const fails = (await next.probe().baseline()) === undefined && (await old.probe().baseline()) !== undefined;
  const suspects = fails ? values.filter(isUnknown) : [];
  const harmless: T[] = [];
  if (suspects.length === 0 || !(await rendersWithout(suspects))) return { state: next, refused: [], rest: values };
  const isRefused = (leaf: T): boolean => suspects.includes(leaf) && !harmless.includes(leaf);
  for (const leaf of suspects) {
    if (await rendersWithout(suspects.filter((other) => other !== leaf && isRefused(other)))) harmless.push(leaf);
  }
  const refused = values.filter(isRefused);
  return { state: next.without(refused), refused, rest: values.filter((leaf) => !isRefused(leaf)) };
}

/** `values` are those that the user sets in both states. */
export async function deadValues<T extends Leaf>(
  old: ReleaseState,
  next: ReleaseState,
  values: readonly T[],
): Promise<T[]> {
  const [was, now] = [old.reads(), next.reads()];
  const [before, after] = await Promise.all([old.probe().baseline(), next.probe().baseline()]);
  if (before === undefined || after === undefined) return [];
  const vanishes = (leaf: Leaf): boolean => timesIn(before, leaf) > 0 && timesIn(after, leaf) === 0;
  const isNewDefault = ({ path, value }: Leaf): boolean =>
    isDeepStrictEqual(at(now.defaults, ...path), value) && isNamedIn(now, path);
  const isOldDefault = ({ path, value }: Leaf): boolean => isDeepStrictEqual(at(was.defaults, ...path), value);

  // The likely values are tested apart from the others, because a group of one kind needs the fewest renders.
  const open = values.filter((leaf) => !isNewDefault(leaf) && !isOldDefault(leaf));
  const likely = open.filter((leaf) => leavesDefaults(was, now, leaf.path) || vanishes(leaf));
  const possible = open.filter((leaf) => !likely.includes(leaf) && losesRead(was, now, leaf.path));
  const unused = await unread(next.probe(), [likely, possible]);
  const switches = likely.filter((leaf) => typeof leaf.value === 'boolean' && !unused.includes(leaf));
  const idle = [...unused, ...(await retired(next.probe(), switches))].filter(
    ({ path }) => !(next.probe().hasRandomLines && isNamedIn(now, path)),
  );
  const outcomes = await Promise.all(idle.map((leaf) => old.probe().try({ omit: [leaf] })));
  return idle.filter((_leaf, index) => outcomes[index]?.isChanged);
}

/** The added values that the chart never reads. A value that is read only once a feature is enabled is not listed. */
export async function unknownValues<T extends Leaf>(next: ReleaseState, added: readonly T[]): Promise<T[]> {
  // `global` values may be meant for any subchart, and keys such as `x-defaults` only hold YAML anchors.
  const suspects = added.filter(
    ({ path, value }) =>
      value !== null &&
      !path.includes('global') &&
      !/^(x-|[._])/.test(path[0] ?? '') &&
      isUnknownTo(next.reads(), path),
  );
  return suspects.length > 0 ? unread(next.probe(), [suspects]) : [];
}
