// The one walk of a reference and the remotes nested inside it.
import { uniqueBy } from '../base/collections.ts';
import { asFailure, Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import type { Reference } from '../model/format.ts';
import { lockKey } from '../project/lock.ts';
import type { Remote, Snapshot } from '../sources/remote.ts';

interface Step<T> {
  reference: Reference;
  remote: Remote;
  /** The remotes that include this one, outermost first. */
  chain: readonly Remote[];
  /** The visitor adds its results for this remote here. */
  results: T[];
}

export interface Visitor<T = never> {
  /** Handles one remote, and returns the references inside it that the walk should enter. */
  visit(step: Step<T>): Promise<readonly Reference[]>;
  /** Turns a failure at one remote into a result, so that the walk continues with the others. */
  onFailure?(failure: Failure, remote: Remote): Promise<T>;
}

/** Refuses a remote that includes itself, and remotes that nest too deeply. */
export function checkChain(chain: readonly Remote[], next: Remote): void {
  const isCycle = chain.some((remote) => lockKey(remote) === lockKey(next));
  if (!isCycle && chain.length < LIMITS.remoteDepth) return;
  const what = isCycle ? 'form a cycle' : `nest more than ${LIMITS.remoteDepth} deep`;
  throw new Failure(`These remotes ${what}: ${[...chain, next].map(({ url }) => url).join(' -> ')}`, {
    cause: 'unreadable',
  });
}

export function distinctRemotesIn(snapshot: Snapshot, { reference, remote }: Step<unknown>): Reference[] {
  return uniqueBy(reference.inspect(snapshot, remote).references, (one) => lockKey(one.remote));
}

/** Visits sibling remotes in parallel, and returns the results in depth-first order. */
export function walkRemotes<T>(top: Reference, visitor: Visitor<T>, start = top.remote): Promise<T[]> {
  async function walk(reference: Reference, remote: Remote, chain: readonly Remote[]): Promise<T[]> {
    const results: T[] = [];
    try {
      checkChain(chain, remote);
      const inner = await visitor.visit({ reference, remote, chain, results });
      return results.concat(...(await Promise.all(inner.map((one) => walk(one, one.remote, [...chain, remote])))));
    } catch (error) {
      if (!visitor.onFailure) throw error;
      return [...results, await visitor.onFailure(asFailure(error), remote)];
    }
  }
  return walk(top, start, []);
}
