// Resolves where each reference of an addon will point: a version, a new URL, or its current content.
import { groupBy, uniqueBy } from '../../base/collections.ts';
import { Failure, formatPlace } from '../../base/failure.ts';
import { placeOf } from '../../kube/finding.ts';
import { takesUrl, type Destination, type Reference } from '../../model/format.ts';
import { parseRemote } from '../../sources/url/parse.ts';
import { freeze } from '../../upstream/freeze.ts';
import { resolveVersion, type References } from '../../upstream/resolve.ts';
import type { Plan } from './plan.ts';
import type { VersionUse } from './uses.ts';

export function requirePinnable(references: References): void {
  const stuck = references.find(({ unpinnable }) => unpinnable);
  if (!stuck) return;
  throw new Failure(`${stuck.remote.url} cannot be moved: ${stuck.unpinnable}.`, {
    place: stuck,
    remedy:
      stuck.remote.kind === 'file'
        ? 'Give another address with --url, vendor it as it is with --vendor, or describe the host under upstreams in .addonpinrc.'
        : undefined,
  });
}

export type Destinations = Map<string, Destination>;

function unchangedDestinations(references: readonly Reference[]): Destinations {
  return new Map(references.map(({ remote }) => [remote.text, { remote, release: undefined }]));
}

export async function toVersion(
  plan: Plan,
  { target, references }: VersionUse,
  version: string,
  prereleases?: boolean,
): Promise<Destinations> {
  requirePinnable(references);
  const { destinations, skipped } = await resolveVersion(references, version, {
    fetcher: plan.fetcher,
    lock: plan.view.lock,
    prereleases,
  });
  for (const release of skipped) {
    const message = `${references[0].remote.addon} ${release} was skipped: it lacks a file that is used here.`;
    plan.note(target.path, { rule: 'passed-over', severity: 'note', message });
  }
  return destinations;
}

/** The URL replaces the one reference that does not exist at the new version. The others move to that version. */
export async function toUrl(
  plan: Plan,
  use: VersionUse,
  url: string,
  version: string | undefined,
): Promise<Destinations> {
  if (!use.references.every(takesUrl)) {
    throw new Failure('--url replaces the address of a file or a git base in a kustomization.', {
      place: use.references[0],
      remedy: 'Edit the address there, then run `addonpin sync`.',
    });
  }
  const given = parseRemote(url, 'either', plan.view.config.upstreams);
  if (!given) throw new Failure(`${url} is not a remote address.`);
  const foreign = use.references.find(({ owner }) => owner !== use.target.path);
  if (foreign && given.upstream !== use.upstream) {
    throw new Failure(
      `${given.url} is another upstream than ${use.upstream}, and an overlay can differ from its base only in the version.`,
      { remedy: `Pin ${foreign.owner} instead.` },
    );
  }
  const distinct = uniqueBy(use.references, ({ remote }) => remote.text);
  const [first = use.references[0]] = distinct;
  const resolved = version
    ? await toVersion(
        plan,
        { ...use, references: [{ ...first, ...placeOf(first), remote: given, unpinnable: given.unpinnable }] },
        version,
      )
    : undefined;
  const to = resolved?.get(given.text) ?? { remote: given, release: undefined };
  if (distinct.length === 1) return new Map([[first.remote.text, to]]);

  const attempts = await Promise.allSettled(
    distinct.map((reference) => toVersion(plan, { ...use, references: [reference] }, to.remote.version ?? '')),
  );
  const gone = distinct.filter((_reference, index) => attempts[index]?.status === 'rejected');
  if (gone.length !== 1 || !gone[0]) {
    throw new Failure(
      `${use.target.path} has ${distinct.length} references to ${first.remote.addon}, and it is not clear which one --url replaces.`,
      { remedy: 'Edit the address in the file, then run `addonpin sync`.' },
    );
  }
  return new Map([
    [gone[0].remote.text, to],
    ...attempts.flatMap((result) => (result.status === 'fulfilled' ? [...result.value] : [])),
  ]);
}

export async function toFrozen(
  plan: Plan,
  { target, references }: VersionUse,
  vendor: boolean | undefined,
): Promise<Destinations> {
  const destinations = unchangedDestinations(references.filter(({ remote }) => remote.kind !== 'unsupported'));
  const { lock } = plan.view;
  // A helmfile's lock can fix a range in one environment only. Freezing it for another would move the first.
  const whyStuck = (reference: Reference): string | undefined => {
    const fixed = references.find(
      (other) => !lock.isFloating(other.remote) && formatPlace(other) === formatPlace(reference),
    );
    return reference.unpinnable ?? (fixed && `that would also move what is fixed at ${fixed.remote.version} here`);
  };
  const floats = (reference: Reference): boolean =>
    !reference.vendored && lock.isFloating(reference.remote) && !whyStuck(reference);
  for (const group of groupBy(references.filter(floats), ({ remote }) => remote.ref ?? remote.version).values()) {
    for (const [text, to] of (await freeze(group, plan.fetcher)) ?? []) destinations.set(text, to);
  }
  for (const reference of references) {
    const { remote, vendored } = reference;
    const isStuck =
      remote.kind === 'unsupported' ||
      (!vendored && !vendor && lock.isFloating(destinations.get(remote.text)?.remote ?? remote));
    if (!isStuck) continue;
    const message = `${remote.url} cannot be frozen: ${whyStuck(reference) ?? 'no release is known to have its content'}.`;
    const remedy =
      reference.canVendor && remote.kind !== 'unsupported'
        ? 'Give a --version, or vendor it with --vendor.'
        : undefined;
    const rule = remote.kind === 'unsupported' ? 'unmanaged' : 'floating';
    plan.note(target.path, { rule, severity: 'warning', message, remedy, ...placeOf(reference) });
  }
  return destinations;
}
