// What `sync` does for charts whose Chart.yaml someone has edited.
import { unique } from '../../base/collections.ts';
import { allows, fieldOf, readChart, remoteOf, type Dependency } from '../../engines/chart/dependencies.ts';
import type { PlanContext } from '../../model/format.ts';
import type { Remote } from '../../sources/remote.ts';
import { writeChartLock } from './chart-lock.ts';
import { replaceCopies } from './copies.ts';
import { chartsOfTarget } from './read.ts';

async function repairChart(context: PlanContext, dir: string, admits: (remote: Remote) => boolean): Promise<void> {
  const edited = readChart(context.view.tree, dir);
  if (!edited) return;
  const isLeftOut = (dependency: Dependency): boolean =>
    [remoteOf(dependency)].some((remote) => remote && !admits(remote));
  const leftOut = edited.dependencies.filter(isLeftOut);
  // One digest covers all of Chart.lock, so the whole chart waits for a dependency that cannot be brought up to date.
  if (leftOut.some(({ range, locked }) => !locked || !allows(range, fieldOf(locked, 'version'))) && edited.lock) return;
  await writeChartLock(context, edited);
  const names = unique(edited.dependencies.filter((one) => !leftOut.includes(one)).map(({ name }) => name));
  for (const name of names) await replaceCopies(context, readChart(context.view.tree, dir) ?? edited, name);
}

/** Brings Chart.lock and the copies in charts/ in line with Chart.yaml. */
export async function repairCharts(
  context: PlanContext,
  target: string,
  admits: (remote: Remote) => boolean,
): Promise<void> {
  for (const { dir } of chartsOfTarget(context.view, target)) await repairChart(context, dir, admits);
}
