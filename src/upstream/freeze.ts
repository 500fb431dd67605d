import { groupBy, once, unique } from '../base/collections.ts';
import { asFailure, ignoreMissing, withLocation } from '../base/failure.ts';
import type { Destination, Reference } from '../model/format.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { Remote, Snapshot } from '../sources/remote.ts';
import { sha256 } from '../system/cache.ts';
import { familyOf, numbered, withoutPrereleases, type Numbered, type Release } from '../versions/select.ts';
import { parseVersion } from '../versions/version.ts';
import type { References } from './resolve.ts';

/** How many releases are compared with a branch, which usually points at the newest one or just past it. */
const RECENT_RELEASES = 5;

function fingerprint(reference: Reference, snapshot: Snapshot, remote: Remote): string {
  const { files } = reference.inspect(snapshot, remote);
  snapshot.tree.prefetch(files);
  return files.map((file) => sha256(snapshot.tree.read(file) ?? '')).join();
}

/** The text of up to 200 manifests. A source may be a whole repository, and a sample is enough to find versions. */
function sampleOf(reference: Reference, snapshot: Snapshot): string {
  const { files } = reference.inspect(snapshot, reference.remote);
  const sample = files.filter((file) => files.length === 1 || /\.ya?ml$/.test(file)).slice(0, 200);
  snapshot.tree.prefetch(sample);
  return sample.map((file) => snapshot.tree.read(file)).join('\n');
}

function fixedAt(remote: Remote, ref: string): Remote {
  return remote.atRef?.(ref) ?? remote.at(ref);
}

/** Orders tag families, such as a controller's and its chart's, by how often the content mentions their versions. */
function familyNamedIn(text: () => string, releases: readonly Release[], current: string | undefined): Numbered[] {
  const families = [...groupBy(familyOf(releases, current), ({ version }) => version.family).values()];
  const mentions = (tags: readonly Numbered[]): number =>
    families.length < 2
      ? 0
      : tags.slice(0, RECENT_RELEASES).reduce((sum, tag) => sum + text().split(tag.version.bare).length - 1, 0);
  return families
    .map((tags) => ({ tags, count: mentions(tags) }))
    .sort((a, b) => b.count - a.count)
    .flatMap(({ tags }) => tags);
}

function likelyReleases(
  releases: readonly Release[],
  remote: Remote,
  commit: string | undefined,
  text: () => string,
): string[] {
  const series = parseVersion(remote.version)?.numbers ?? [];
  const inSeries = withoutPrereleases(familyNamedIn(text, releases, remote.version), undefined).filter(({ version }) =>
    series.every((number, place) => version.numbers[place] === number),
  );
  // A full version in the file's name identifies the release, even if the branch has moved on.
  if (series.length > 2) return inSeries.map(({ name }) => name);
  const atCommit = numbered(releases).filter((release) => commit !== undefined && release.commit === commit);
  const own = inSeries.filter(({ version }) => version.family === inSeries[0]?.version.family);
  const preferred = atCommit.filter(({ name }) => own.some((release) => release.name === name));
  const others = atCommit.filter(({ version }) => version.family === own[0]?.version.family);
  return [...preferred, ...others, ...own.slice(0, RECENT_RELEASES), ...atCommit].map(({ name }) => name);
}

/**
 * Finds a fixed version with the content that these floating references (one upstream, one ref) have now:
 * a release if one matches, and otherwise the commit or digest. Returns undefined if upstream offers neither.
 */
export async function freeze(references: References, fetcher: Fetcher): Promise<Map<string, Destination> | undefined> {
  const [{ remote: first }] = references;
  const now = await Promise.all(
    references.map((reference) => withLocation(reference, fetcher.current(reference.remote))),
  );
  const [snapshot] = now;
  if (first.unpinnable || !snapshot) return undefined;
  const releases = (await withLocation(references[0], first.releases())) ?? [];
  // The ref may not be found: a raw URL does not show where a branch name with a slash ends.
  const askCommit = async () => first.commit?.().catch(ignoreMissing);
  const commit =
    /^commit:(.*)/.exec(snapshot.id)?.[1] ?? snapshot.digest ?? (await withLocation(references[0], askCommit()));

  async function isSameAt(ref: string): Promise<boolean> {
    const same = references.map(async (reference, index) => {
      const [before, remote] = [now[index], fixedAt(reference.remote, ref)];
      try {
        const after = await fetcher.current(remote);
        if (!before || before.id === after.id) return Boolean(before);
        return fingerprint(reference, before, reference.remote) === fingerprint(reference, after, remote);
      } catch (error) {
        if (asFailure(error).isMissing || asFailure(error).cause === 'unreadable') return false;
        throw error;
      }
    });
    return (await Promise.all(same)).every(Boolean);
  }

  const text = once(() => sampleOf(references[0], snapshot));
  const reached = snapshot.release === first.version ? undefined : snapshot.release;
  for (const ref of unique([reached ?? [], likelyReleases(releases, first, commit, text), commit ?? []].flat())) {
    if (!(await isSameAt(ref))) continue;
    const release = ref === commit ? undefined : ref;
    const branch = release
      ? undefined
      : releases.find(({ name, isBranch }) => isBranch && name === first.version)?.name;
    return new Map(references.map(({ remote }) => [remote.text, { remote: fixedAt(remote, ref), release, branch }]));
  }
  return undefined;
}
