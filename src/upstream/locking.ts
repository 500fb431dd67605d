import { uniqueBy } from '../base/collections.ts';
import { asFailure, Failure, withLocation } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import type { Destination, PlanContext, Reference } from '../model/format.ts';
import { Fetcher } from '../project/fetcher.ts';
import { lockKey, type Lock, type LockEntry } from '../project/lock.ts';
import type { View } from '../project/project.ts';
import { releasesIfKnown, type Remote, type Snapshot } from '../sources/remote.ts';
import { isHash, parseVersion } from '../versions/version.ts';
import { explainMissing } from './resolve.ts';
import { hashOfTag } from './version-comment.ts';

// The one walk of a reference and the remotes nested inside it.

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
  return uniqueBy(reference.inspect(snapshot, remote).references, (nested) => lockKey(nested.remote));
}

/** Visits sibling remotes in parallel, and returns the results in depth-first order. */
export function walkRemotes<T>(top: Reference, visitor: Visitor<T>, start = top.remote): Promise<T[]> {
  async function walk(reference: Reference, remote: Remote, chain: readonly Remote[]): Promise<T[]> {
    const results: T[] = [];
    try {
      checkChain(chain, remote);
      const inner = await visitor.visit({ reference, remote, chain, results });
      return results.concat(
        ...(await Promise.all(inner.map((nested) => walk(nested, nested.remote, [...chain, remote])))),
      );
    } catch (error) {
      if (!visitor.onFailure) throw error;
      return [...results, await visitor.onFailure(asFailure(error), remote)];
    }
  }
  return walk(top, start, []);
}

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

/** Asks upstream whether a ref floats, since its name can mislead, as with a tag `release-1.2.3` or a branch `v1.2`. */
async function kindOfRef(remote: Remote): Promise<LockEntry['ref']> {
  const { ref = '', floating } = remote;
  const name = ref.replace(/^refs\/tags\//, '');
  const isAmbiguous = /\d/.test(name) && !isHash(name) && !/^v?\d+\.\d+\.\d+$/.test(name) && !name.startsWith('refs/');
  const releases = isAmbiguous ? await releasesIfKnown(remote) : undefined;
  const matches = releases?.filter((release) => release.name === name) ?? [];
  // A tag such as v1.2 that points at a v1.2.x release is an alias, which upstream moves with each release.
  const series = releases?.filter((release) => !release.isBranch && release.name.startsWith(`${name}.`)) ?? [];
  const isAlias = series.some(({ commit }) => /^v\d+$/.test(name) || (commit && commit === matches[0]?.commit));
  const floats = matches.length === 0 ? floating : isAlias || matches.every(({ isBranch }) => isBranch);
  return floats ? 'floating' : floating ? 'fixed' : undefined;
}

async function releaseAtCommit(remote: Remote, fetcher: Fetcher): Promise<string | undefined> {
  if (!isHash(remote.version)) return undefined;
  const { tagBeside } = remote;
  if (tagBeside && (await hashOfTag(remote, tagBeside, fetcher)) === remote.version) return tagBeside;
  const releases = await releasesIfKnown(remote);
  return releases?.findLast(
    ({ name, commit, isBranch }) => commit === remote.version && !isBranch && parseVersion(name),
  )?.name;
}

/** New content is expected under a branch. Under a full version, the user must accept it. */
function mayChange(lock: Lock, remote: Remote): boolean {
  return lock.isFloating(remote) && (parseVersion(remote.version)?.numbers.length ?? 0) < 3;
}

export const UPSTREAM_CHANGED_REMEDY =
  'Find out why upstream changed. To trust the new content, run `addonpin sync --accept upstream-changed`.';

export function describeChange(remote: Pick<Remote, 'url'>, locked: string, now: string): string {
  const short = (id: string): string => id.slice(0, id.indexOf(':') + 13);
  return `${remote.url} has changed upstream since it was locked (${short(locked)}, now ${short(now)}).`;
}

/** Records what upstream holds now for the destination, and for every remote inside it. */
export async function lockCurrent({ view, fetcher, risks }: PlanContext, top: Reference, to: Destination) {
  const visit: Visitor['visit'] = async (step) => {
    const { remote, chain } = step;
    const snapshot = await fetcher.current(remote).catch(async (error) => {
      throw await explainMissing(asFailure(error), remote);
    });
    const inner = distinctRemotesIn(snapshot, step);
    const chosen = chain.length === 0 ? to.release : undefined;
    const [ref, release] = await Promise.all([kindOfRef(remote), chosen ?? releaseAtCommit(remote, fetcher)]);

    const known = view.lock.get(remote);
    if (known && known.content !== snapshot.id && !mayChange(view.lock, remote)) {
      const message = describeChange(remote, known.content, snapshot.id);
      risks.require('upstream-changed', message, { otherwise: 'Find out why' });
    }
    const includes = inner.map(({ remote: { url, upstream, version, path } }) => ({ url, upstream, version, path }));
    view.lock.set(remote, {
      content: snapshot.id,
      ref,
      release: isHash(remote.version) ? (release ?? known?.release) : undefined,
      branch: (chain.length === 0 ? to.branch : undefined) ?? known?.branch,
      includes: includes.length > 0 ? includes : undefined,
      vendored: known?.vendored,
    });
    return inner;
  };
  await walkRemotes(top, { visit }, to.remote);
}

export function isLocked(lock: Lock, remote: Remote): boolean {
  return [remote, ...lock.chainsBelow(remote).flat()].every((link) => lock.get(link));
}
