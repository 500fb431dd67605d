import { Failure, withLocation } from '../base/failure.ts';
import type { Reference } from '../model/format.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { View } from '../project/project.ts';
import type { Remote } from '../sources/remote.ts';
import { checkChain, describeChange } from './locking.ts';

/** Fails unless a build would get the locked content of the reference, and of each remote inside it. */
export async function requireLockedContent(
  view: View,
  fetcher: Fetcher,
  reference: Reference,
  chain: readonly Remote[] = [],
): Promise<void> {
  const { remote, vendored } = reference;
  const entry = view.lock.get(remote);
  if (vendored || !entry || view.lock.isFloating(remote)) return;
  checkChain(chain, remote);
  const snapshot = await withLocation(reference, fetcher.built(remote, view.lock));
  if (snapshot.id !== entry.content) {
    throw new Failure(`${describeChange(remote, entry.content, snapshot.id)} (upstream-changed)`, {
      place: chain.length === 0 ? reference : undefined,
      remedy: 'Find out why. To trust the new content, run `addonpin sync --accept upstream-changed`.',
    });
  }
  const inner = entry.includes ? reference.inspect(snapshot, remote).references : [];
  await Promise.all(inner.map((one) => requireLockedContent(view, fetcher, one, [...chain, remote])));
}
