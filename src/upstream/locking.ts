import { uniqueBy } from '../base/collections.ts';
import { asFailure, Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import type { Destination, PlanContext, Reference } from '../model/format.ts';
import { lockKey, type Lock, type LockEntry } from '../project/lock.ts';
import { releasesIfKnown, type Remote } from '../sources/remote.ts';
import { isHash, parseVersion } from '../versions/version.ts';
import { explainMissing } from './resolve.ts';

/** Refuses a remote that includes itself, and a chain with no end in sight. */
export function checkChain(chain: readonly Remote[], next: Remote): void {
  const isCycle = chain.some((remote) => lockKey(remote) === lockKey(next));
  if (!isCycle && chain.length < LIMITS.remoteDepth) return;
  const what = isCycle ? 'form a cycle' : `nest more than ${LIMITS.remoteDepth} deep`;
  throw new Failure(`These remotes ${what}: ${[...chain, next].map(({ url }) => url).join(' -> ')}`, {
    cause: 'unreadable',
  });
}

/** The name of a ref can mislead, as with a tag `release-1.2.3` or a branch `v1.2`. Upstream's list settles it. */
async function kindOfRef(remote: Remote): Promise<LockEntry['ref']> {
  const { ref = '', floating } = remote;
  const name = ref.replace(/^refs\/tags\//, '');
  const isDoubtful = /\d/.test(name) && !isHash(name) && !/^v?\d+\.\d+\.\d+$/.test(name) && !name.startsWith('refs/');
  const releases = isDoubtful ? await releasesIfKnown(remote) : undefined;
  const matches = releases?.filter((release) => release.name === name) ?? [];
  // A tag such as v1 or v1.2 that stands at one of its series is moved with each release.
  const series = releases?.filter((release) => !release.isBranch && release.name.startsWith(`${name}.`)) ?? [];
  const isAlias = series.some(({ commit }) => /^v\d+$/.test(name) || (commit && commit === matches[0]?.commit));
  const floats = matches.length === 0 ? floating : isAlias || matches.every(({ isBranch }) => isBranch);
  return floats ? 'floating' : floating ? 'fixed' : undefined;
}

async function releaseAtCommit(remote: Remote): Promise<string | undefined> {
  if (!isHash(remote.version)) return undefined;
  const releases = await releasesIfKnown(remote);
  return releases?.findLast(
    ({ name, commit, isBranch }) => commit === remote.version && !isBranch && parseVersion(name),
  )?.name;
}

/** New content under a branch is expected. Under a version it needs the user's word. */
function mayChange(lock: Lock, remote: Remote): boolean {
  return lock.isFloating(remote) && (parseVersion(remote.version)?.numbers.length ?? 0) < 3;
}

export function describeChange(remote: Pick<Remote, 'url'>, locked: string, now: string): string {
  const short = (id: string): string => id.slice(0, id.indexOf(':') + 13);
  return `${remote.url} has changed upstream since it was locked (${short(locked)}, now ${short(now)}).`;
}

/** Records what upstream holds now for the destination, and for every remote inside it. */
export async function lockCurrent(
  context: PlanContext,
  reference: Reference,
  to: Destination,
  chain: readonly Remote[] = [],
): Promise<void> {
  const { view, fetcher, risks } = context;
  const { remote } = to;
  checkChain(chain, remote);
  const snapshot = await fetcher.current(remote).catch(async (error) => {
    throw asFailure(error).isMissing ? await explainMissing(asFailure(error), remote) : error;
  });
  const inner = uniqueBy(reference.inspect(snapshot, remote).references, (one) => lockKey(one.remote));
  const [ref, release] = await Promise.all([kindOfRef(remote), to.release ?? releaseAtCommit(remote)]);

  const known = view.lock.get(remote);
  if (known && known.content !== snapshot.id && !mayChange(view.lock, remote)) {
    risks.require('upstream-changed', describeChange(remote, known.content, snapshot.id), {
      otherwise: 'Find out why',
    });
  }
  const includes = inner.map(({ remote: { url, upstream, version, path } }) => ({ url, upstream, version, path }));
  view.lock.set(remote, {
    content: snapshot.id,
    ref,
    release: isHash(remote.version) ? (release ?? known?.release) : undefined,
    includes: includes.length > 0 ? includes : undefined,
    vendored: known?.vendored,
  });
  await Promise.all(
    inner.map((one) => lockCurrent(context, one, { remote: one.remote, release: undefined }, [...chain, remote])),
  );
}

export function isLocked(lock: Lock, remote: Remote): boolean {
  return (
    lock.get(remote) !== undefined &&
    lock
      .chainsBelow(remote)
      .flat()
      .every((inner) => lock.get(inner))
  );
}
