// Resolves the version that the user typed to a release that every reference of an addon can move to.
import { truncate, unique } from '../base/collections.ts';
import { asFailure, Failure } from '../base/failure.ts';
import { takesUrl, type Destination, type Reference } from '../model/format.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { Lock } from '../project/lock.ts';
import { CommitNotCloned } from '../sources/git/revision.ts';
import { releasesIfKnown, type Remote } from '../sources/remote.ts';
import { tokenVariable } from '../system/tokens.ts';
import { guessReleases, nearbyVersions, selectReleases, type Release, type Selection } from '../versions/select.ts';
import { isCommit, isDigest, isHash, parseVersion, shortVersion } from '../versions/version.ts';

/** How many releases in a row may lack the file before it counts as gone. */
export const MAX_SKIPPED = 10;

export interface Resolution {
  destinations: Map<string, Destination>;
  /** Newer releases in the range that lack a file. */
  skipped: string[];
}

export type References = readonly [Reference, ...Reference[]];

/** A reference that is written as a commit stays one. */
export function destinationOf(remote: Remote, { name, commit, isBranch }: Release): Destination {
  const release = isHash(name) || isBranch ? undefined : name;
  if (isCommit(remote.version) && commit) {
    return { remote: remote.at(commit), release, branch: isBranch ? name : undefined };
  }
  const next = remote.at(name);
  return { remote: isCommit(remote.ref) && commit && next.atRef ? next.atRef(commit) : next, release };
}

/** A reference that is written as a digest stays a digest, which has to be looked up in the registry. */
async function withDigest(from: Remote, to: Destination, fetcher: Fetcher): Promise<Destination> {
  const digest = isDigest(from.version) ? (await fetcher.current(to.remote)).digest : undefined;
  return digest ? { ...to, remote: from.at(digest) } : to;
}

/** The first reference whose file or directory does not exist at this release, if any. */
async function findMissing(references: References, release: Release, fetcher: Fetcher) {
  const missing = references.map(async (reference) => {
    const { remote } = destinationOf(reference.remote, release);
    const failure = await fetcher.current(remote).then(() => undefined, asFailure);
    if (failure && !failure.isMissing) throw failure.at(reference);
    return failure && { remote, reference, failure };
  });
  return (await Promise.all(missing)).find(Boolean);
}

/** The first of `candidates` at which all references exist. */
export async function firstAvailable(
  references: References,
  candidates: readonly Release[],
  fetcher: Fetcher,
): Promise<Resolution | undefined> {
  const skipped: string[] = [];
  for (const release of candidates.slice(0, MAX_SKIPPED)) {
    if (await findMissing(references, release, fetcher)) skipped.push(release.name);
    else {
      const pairs = references.map(
        async ({ remote }) => [remote.text, await withDigest(remote, destinationOf(remote, release), fetcher)] as const,
      );
      return { destinations: new Map(await Promise.all(pairs)), skipped };
    }
  }
  return undefined;
}

async function missingPath(references: References, release: Release, fetcher: Fetcher): Promise<Failure> {
  const {
    reference = references[0],
    remote = reference.remote,
    failure,
  } = (await findMissing(references, release, fetcher)) ?? {};
  if (failure instanceof CommitNotCloned) return failure.at(reference);
  const found = (await remote.lookalikes?.().catch((error) => void asFailure(error))) ?? [];
  if (found.includes(remote.url)) {
    return new Failure(`${remote.url} answered HTTP 404, though git has that file.`, {
      cause: 'unauthorised',
      place: reference,
      remedy: `The host needs a token: set ${tokenVariable(new URL(remote.url).host)}, or GITHUB_TOKEN for GitHub.`,
    });
  }
  const take = takesUrl(reference) ? 'pass the new address as --url' : 'edit the path, then run `addonpin sync`';
  const remedy =
    found.length > 0
      ? `It may have moved to one of these. If so, ${take}:\n${found.map((url) => `  ${url}`).join('\n')}`
      : `If it has moved, ${take}. If it is private, the host needs a token.`;
  const message = `${remote.addon} ${shortVersion(release.name)} has nothing at ${remote.url}.`;
  return new Failure(message, { cause: 'missing-path', place: reference, remedy });
}

function suggestVersions(releases: readonly Release[], selection: Selection): string | undefined {
  const near = nearbyVersions(releases, selection);
  return near.length > 0 ? `Versions that exist include ${near.join(', ')}.` : undefined;
}

/** A host answers 404 both for a version and for a path that it lacks; the list of tags tells which. */
export async function explainMissing(failure: Failure, remote: Remote): Promise<Failure> {
  const releases = failure.isMissing && remote.kind === 'file' ? await releasesIfKnown(remote) : undefined;
  const wanted = remote.ref ?? remote.version ?? '';
  if (!releases || !/\d\.\d/.test(wanted) || releases.some(({ name }) => name === wanted)) return failure;
  const remedy = suggestVersions(releases, { wanted, current: wanted });
  return new Failure(`${remote.addon} has no version ${wanted}: ${failure.message}`, {
    cause: 'missing-version',
    remedy,
  });
}

/** A repository can publish several products, each with its own tag prefix. Keeps the references matching `wanted`. */
function ofWantedFamily(references: References, wanted: string, lock: Lock): References {
  const familyOf = ({ remote }: Reference) =>
    lock.isFloating(remote) ? undefined : parseVersion(lock.releaseOf(remote))?.family;
  if (unique(references.flatMap((reference) => familyOf(reference) ?? [])).length < 2) return references;
  const [first, ...others] = references.filter(
    (reference) => familyOf(reference) === (parseVersion(wanted)?.family ?? ''),
  );
  if (first) return [first, ...others];
  const tags = unique(references.map(({ remote }) => shortVersion(remote.version)));
  throw new Failure(`${references[0].remote.addon} is used under several kinds of tag: ${truncate(tags)}.`, {
    remedy: 'Give the whole tag, with its prefix.',
  });
}

export async function resolveVersion(
  all: References,
  wanted: string,
  context: { fetcher: Fetcher; lock: Lock; prereleases?: boolean | undefined },
): Promise<Resolution> {
  const { fetcher, lock, prereleases } = context;
  const references = ofWantedFamily(all, wanted, lock);
  const versions = references.map(({ remote }) => lock.releaseOf(remote));
  const selection = { wanted, prereleases, current: versions.find((version) => parseVersion(version)) ?? versions[0] };
  const listings = await Promise.all(references.map(({ remote }) => remote.releases().catch(asFailure)));
  const releases = listings.find((listing) => Array.isArray(listing));
  const unlisted = listings.find((listing) => listing instanceof Failure);

  // A file URL can be tried without a list: a token may grant downloads but not git, and a plain host has no list.
  if (!releases && unlisted && references.some(({ remote }) => remote.kind !== 'file' || isCommit(remote.version))) {
    throw unlisted.at(references[0]);
  }
  const candidates = releases ? selectReleases(releases, selection) : guessReleases(selection);
  const found = await firstAvailable(references, candidates, fetcher);
  if (found) return releases ? found : { ...found, skipped: [] };

  const [place] = references;
  const [{ remote }, best] = [place, candidates[0]];
  if (releases && best) throw await missingPath(references, best, fetcher);
  if (releases) {
    const remedy = suggestVersions(releases, selection) ?? 'The upstream has no release tags; give a commit.';
    throw new Failure(`${remote.addon} has no version ${wanted}.`, { cause: 'missing-version', place, remedy });
  }
  const tried = best ? `${destinationOf(remote, best).remote.url} answered HTTP 404` : `${wanted} is a range`;
  const why = unlisted ? `: ${unlisted.message}` : '.';
  throw new Failure(`${tried}, and the versions of ${remote.addon} cannot be listed${why}`, {
    cause: unlisted?.cause ?? 'missing-version',
    place,
    remedy: unlisted?.remedy ?? 'Give a version that exists, or describe the host under upstreams in .addonpinrc.',
  });
}
