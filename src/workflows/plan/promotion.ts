// Gives one target the version, the locked content and the settings that another has.
import { truncate, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import type { Destination, Reference } from '../../model/format.ts';
import { lockKey } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { describeChange } from '../../upstream/locking.ts';
import { resolveVersion, type References } from '../../upstream/resolve.ts';
import { damageOf } from '../../upstream/vendor.ts';
import { isHash, shortVersion } from '../../versions/version.ts';
import { requirePinnable } from './destinations.ts';
import { Plan } from './plan.ts';
import type { VersionUse } from './uses.ts';

/** The version that FROM runs. Refuses floating references, mixed versions and edited vendored copies. */
function releaseOfSource({ tree, lock }: View, from: string, references: References): string {
  const [{ remote }] = references;
  const floating = references.find((reference) => !reference.vendored && lock.isFloating(reference.remote));
  if (floating) {
    throw new Failure(`${remote.addon} floats in ${from}, so it has no version to promote.`, {
      place: floating,
      remedy: 'Freeze it first, with `addonpin pin`.',
    });
  }
  for (const { vendored: dir, remote: own } of references) {
    const vendored = lock.get(own)?.vendored;
    const [damaged] = dir && vendored ? Object.values(damageOf(tree, dir, vendored)).flat() : [];
    if (damaged) {
      throw new Failure(`${damaged} was edited or deleted after it was vendored (vendor-modified).`, {
        remedy: 'Run `addonpin check` and fix it first.',
      });
    }
  }
  const releases = unique(references.map((reference) => lock.releaseOf(reference.remote)));
  if (releases.length === 1) return releases[0] ?? '';
  throw new Failure(`${from} runs ${remote.addon} at several versions: ${truncate(releases.map(shortVersion))}.`, {
    remedy: 'Promote from one target, or pin them to one version first.',
  });
}

async function destinationFor(
  plan: Plan,
  reference: Reference,
  sources: References,
  release: string,
  isOnlyOne: boolean,
): Promise<Destination> {
  const { fetcher, view } = plan;
  const { remote } = reference;
  const candidates = sources.map((source) => ({
    source: source.remote,
    own: source.remote.version && !reference.unpinnable ? remote.at(source.remote.version) : remote,
  }));
  const match = candidates.find(({ source, own }) => lockKey(source) === lockKey(own));
  if (match && (isHash(match.own.version) || !isHash(remote.version))) return { remote: match.own, release };
  requirePinnable([reference]);
  try {
    const { destinations } = await resolveVersion([reference], release, { fetcher, lock: view.lock });
    const to = destinations.get(remote.text) ?? { remote, release };
    // The resolved tag must still have the content that FROM has locked.
    const [locked, now] = [match && view.lock.get(match.source)?.content, (await fetcher.current(to.remote)).id];
    if (match && locked && locked !== now) {
      plan.risks.require('upstream-changed', describeChange(match.source, locked, now));
    }
    return to;
  } catch (error) {
    // The file's path differs between the two versions, so use the URL that FROM has.
    if (asFailure(error).cause === 'missing-path' && isOnlyOne) return { remote: sources[0].remote, release };
    throw error;
  }
}

/**
 * Locks what `use` needs in order to get the version and content of `sources`. `move` is false if it has them.
 * `pastView` is the commit that `sources` were read from, where a target returns to what it had itself.
 */
export async function preparePromotion(
  plan: Plan,
  use: VersionUse,
  sources: References,
  from: string,
  options: { vendor?: boolean; pastView?: View } = {},
) {
  const { lock } = plan.view;
  const release = releaseOfSource(options.pastView ?? plan.view, from, sources);
  const isOnlyOne = unique([...use.references, ...sources].map(({ remote }) => remote.text)).length <= 2;
  const pairs = await Promise.all(
    use.references.map(
      async (reference) =>
        [reference.remote.text, await destinationFor(plan, reference, sources, release, isOnlyOne)] as const,
    ),
  );
  const destinations = new Map(pairs);
  const vendor =
    options.vendor ??
    (sources.some(({ vendored }) => vendored) && use.references.every(({ canVendor }) => canVendor) ? true : undefined);

  const isVendored = ({ vendored }: Reference): boolean => vendor ?? vendored !== undefined;
  const changing = use.references.filter(
    (reference) =>
      lockKey(destinations.get(reference.remote.text)?.remote ?? reference.remote) !== lockKey(reference.remote) ||
      isVendored(reference) !== Boolean(reference.vendored),
  );
  // A vendored copy is made from the locked content. A URL is fetched at build time, so upstream must still match.
  const fresh = changing.filter(
    (reference) =>
      !isVendored(reference) || !lock.get(destinations.get(reference.remote.text)?.remote ?? reference.remote),
  );
  await plan.lock(use.target, fresh, destinations);
  const { format, path } = use.target;
  const source = { view: options.pastView ?? plan.before, target: from, isEarlier: options.pastView !== undefined };
  const settingsFrom = format.layering?.differsInSettings(plan.view, source, path, use.upstream) ? source : undefined;
  const move = { destinations, vendor, isCarried: fresh.length < changing.length, settingsFrom };
  return { ...use, move: (changing.length > 0 || settingsFrom !== undefined) && move };
}
