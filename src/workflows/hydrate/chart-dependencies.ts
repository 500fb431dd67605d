// What hydrate asks of a chart's dependencies: each is committed at its version, or locked.
import { Failure } from '../../base/failure.ts';
import { hasCopy } from '../../engines/chart/dependencies.ts';
import type { FetchDependency } from '../../engines/helm/chart-files.ts';
import { wrongCopies } from '../../formats/chart/findings.ts';
import { chartsIn } from '../../formats/chart/read.ts';
import type { Content } from '../../model/deployment.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { describeChange, UPSTREAM_CHANGED_REMEDY } from '../../upstream/locking.ts';

export function refuseWrongCopies({ view, dir }: Content): void {
  const [found] = chartsIn(view, dir).flatMap((chart) => wrongCopies(view, chart));
  if (!found) return;
  throw new Failure(`${found.message} (${found.rule})`, {
    place: { file: found.file ?? dir, line: found.line },
    remedy: `${found.remedy} Commit the result.`,
  });
}

export function fetchLocked({ lock }: View, fetcher: Fetcher): FetchDependency {
  return async (remote) => {
    const entry = lock.isFloating(remote) ? undefined : lock.get(remote);
    if (!entry) {
      const command = remote.unpinnable
        ? 'helm dependency build'
        : remote.floating
          ? 'addonpin pin .'
          : 'addonpin sync';
      throw new Failure(`The chart depends on ${remote.addon}, which is neither committed nor locked.`, {
        remedy: `Run \`${command}\` and commit the result.`,
      });
    }
    const snapshot = await fetcher.locked(remote, lock);
    if (snapshot.id === entry.content) return snapshot;
    throw new Failure(`${describeChange(remote, entry.content, snapshot.id)} (upstream-changed)`, {
      remedy: UPSTREAM_CHANGED_REMEDY,
    });
  };
}

/** The directories of the charts that lack a dependency in a fresh clone, with included charts first. */
export function chartsToBuild({ view, dir }: Content): string[] {
  return chartsIn(view, dir)
    .filter(({ dependencies }) => dependencies.some((one) => one.repository !== '' && !hasCopy(one)))
    .map((chart) => chart.dir)
    .reverse();
}
