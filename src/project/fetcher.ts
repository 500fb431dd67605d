import pLimit from 'p-limit';
import { memoize } from '../base/collections.ts';
import type { Remote, Snapshot } from '../sources/remote.ts';
import { lockKey, type Lock } from './lock.ts';

export const PARALLEL_FETCHES = 8;

/** Fetches upstream content once per run, so that every render in a comparison sees the same bytes. */
export class Fetcher {
  readonly #current = new Map<string, Promise<Snapshot>>();
  readonly #byId = new Map<string, Promise<Snapshot | undefined>>();
  readonly #failed = new Set<string>();
  readonly #limit = pLimit(PARALLEL_FETCHES);

  /** What upstream holds now. */
  current(remote: Remote): Promise<Snapshot> {
    return memoize(this.#current, `${lockKey(remote)}\n${remote.text}\n${remote.variant ?? ''}`, async () => {
      const snapshot = await this.#limit(() => remote.fetch()).catch((error: unknown) => {
        this.#failed.add(remote.upstream);
        throw error;
      });
      this.#byId.set(`${snapshot.id}\n${remote.text}`, Promise.resolve(snapshot));
      return snapshot;
    });
  }

  /** Waits for the downloads that are under way, and returns the upstreams of those that have failed. */
  async failedUpstreams(): Promise<Set<string>> {
    await Promise.allSettled(this.#current.values());
    return new Set(this.#failed);
  }

  /** The locked content if it is still available, and otherwise what upstream holds now. */
  async locked(remote: Remote, lock: Lock): Promise<Snapshot> {
    const id = lock.get(remote)?.content;
    const cached =
      id && (await memoize(this.#byId, `${id}\n${remote.text}`, () => this.#limit(() => remote.fetchById(id))));
    return cached || this.current(remote);
  }

  /** The content that a build uses. A deployer fetches by URL, so it gets what upstream holds now, whatever is locked. */
  built(remote: Remote, _lock: Lock): Promise<Snapshot> {
    return this.current(remote);
  }
}
