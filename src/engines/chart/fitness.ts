// What a chart says of itself: which clusters can run it, and whether it is still maintained.
import { truncate } from '../../base/collections.ts';
import { ignoreMissing } from '../../base/failure.ts';
import { allowedVersion, chartLimits } from './kube-version.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { Remote } from '../../sources/remote.ts';
import { join } from '../../tree/paths.ts';
import type { Release } from '../../versions/select.ts';

async function limitsOf(remote: Remote, { name }: Release, fetcher: Fetcher) {
  const snapshot = await fetcher.current(remote.at(name)).catch(ignoreMissing);
  return chartLimits(snapshot?.tree.read(join(snapshot.entry, 'Chart.yaml')));
}

/** Drops the newest of `candidates` while the cluster cannot run them, and gives a sentence that says so. */
export async function runnableReleases<T extends Release>(
  remote: Remote,
  candidates: readonly T[],
  kubeVersion: string | undefined,
  fetcher: Fetcher,
): Promise<{ runnable: T[]; notice?: string }> {
  if (remote.kind !== 'chart' || !kubeVersion) return { runnable: [...candidates] };
  const ranges: string[] = [];
  for (const release of candidates) {
    // A registry has no index, so there the chart itself is read.
    const range = release.kubeVersion ?? (await limitsOf(remote, release, fetcher)).range;
    if (!range || allowedVersion(kubeVersion, range)) break;
    ranges.push(range);
  }
  if (ranges.length === 0) return { runnable: [...candidates] };
  const skipped = truncate(candidates.slice(0, ranges.length).map(({ name }) => name));
  const notice = `${remote.addon} ${skipped} was skipped: it requires Kubernetes ${ranges.at(-1)}, and the cluster runs ${kubeVersion}.`;
  return { runnable: candidates.slice(ranges.length), notice };
}

/** By Helm's convention, a chart is deprecated if its newest release is. `fetched` is a release already downloaded. */
export async function deprecationOf(
  remote: Remote,
  newest: Release | undefined,
  fetched: string | undefined,
  fetcher: Fetcher,
) {
  if (remote.kind !== 'chart' || !newest) return undefined;
  const isDeprecated =
    newest.isDeprecated || (fetched === newest.name && (await limitsOf(remote, newest, fetcher)).isDeprecated);
  return isDeprecated
    ? `The chart ${remote.addon} is deprecated, as of ${newest.name}. Look for its successor.`
    : undefined;
}
