import { Failure, withLocation } from '../base/failure.ts';
import type { Reference } from '../model/format.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { View } from '../project/project.ts';
import { describeChange, UPSTREAM_CHANGED_REMEDY } from './locking.ts';
import { walkRemotes } from './walk.ts';

/** Fails unless a build would get the locked content of the reference, and of each remote inside it. */
export async function requireLockedContent({ lock }: View, fetcher: Fetcher, top: Reference): Promise<void> {
  await walkRemotes(top, {
    async visit({ reference, remote, chain }) {
      const entry = lock.get(remote);
      if (reference.vendored || !entry || lock.isFloating(remote)) return [];
      const snapshot = await withLocation(reference, fetcher.built(remote, lock));
      if (snapshot.id === entry.content) return entry.includes ? reference.inspect(snapshot, remote).references : [];
      throw new Failure(`${describeChange(remote, entry.content, snapshot.id)} (upstream-changed)`, {
        place: chain.length === 0 ? reference : undefined,
        remedy: UPSTREAM_CHANGED_REMEDY,
      });
    },
  });
}
