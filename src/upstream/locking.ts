import { asFailure } from '../base/failure.ts';
import type { Destination, PlanContext, Reference } from '../model/format.ts';
import { Fetcher } from '../project/fetcher.ts';
import type { Lock, LockEntry } from '../project/lock.ts';
import { releasesIfKnown, type Remote } from '../sources/remote.ts';
import { isHash, parseVersion } from '../versions/version.ts';
import { explainMissing } from './resolve.ts';
import { hashOfTag } from './tag-beside.ts';
import { distinctRemotesIn, walkRemotes, type Visitor } from './walk.ts';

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
  return [remote, ...lock.chainsBelow(remote).flat()].every((one) => lock.get(one));
}
