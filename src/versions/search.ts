/**
 * The last item that passes, by bisection, where those that pass come first. The very last is tried first, since it
 * often ends the search. An item on which `passes` gives undefined is left out. A result has always been tested itself.
 */
export async function lastPassing<T>(
  items: readonly T[],
  passes: (item: T) => Promise<boolean | undefined>,
): Promise<T | undefined> {
  let [open, best, isFirst]: [readonly T[], T | undefined, boolean] = [items, undefined, true];
  while (open.length > 0) {
    const index = isFirst ? open.length - 1 : open.length >> 1;
    const item = open[index] as T;
    const outcome = await passes(item);
    if (outcome) best = item;
    open = outcome === undefined ? open.toSpliced(index, 1) : outcome ? open.slice(index + 1) : open.slice(0, index);
    isFirst &&= outcome === undefined;
  }
  return best;
}
