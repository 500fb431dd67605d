// What `sync` does for charts whose Chart.yaml someone has edited.
import { unique } from '../../base/collections.ts';
import { allows, fieldOf, readChart, remoteOf, type Dependency } from '../../engines/chart/dependencies.ts';
import { writeChartLock } from '../../formats/chart/chart-lock.ts';
import { replaceCopies } from '../../formats/chart/copies.ts';
import { chart } from '../../formats/chart/index.ts';
import { chartsOfTarget } from '../../formats/chart/read.ts';
import type { Target } from '../../model/format.ts';
import type { Plan } from '../plan/plan.ts';
import { admit } from '../plan/uses.ts';

async function repairChart(plan: Plan, dir: string): Promise<void> {
  const edited = readChart(plan.view.tree, dir);
  if (!edited) return;
  const isLeftOut = (dependency: Dependency): boolean =>
    [remoteOf(dependency)].some((remote) => remote && !admit(plan.options.subset, remote));
  const leftOut = edited.dependencies.filter(isLeftOut);
  // One digest covers all of Chart.lock, so the whole chart waits for a dependency that cannot be brought up to date.
  if (leftOut.some(({ range, locked }) => !locked || !allows(range, fieldOf(locked, 'version'))) && edited.lock) return;
  await writeChartLock(plan, edited);
  const names = unique(edited.dependencies.filter((one) => !leftOut.includes(one)).map(({ name }) => name));
  for (const name of names) await replaceCopies(plan, readChart(plan.view.tree, dir) ?? edited, name);
}

/** Brings Chart.lock and the copies in charts/ in line with Chart.yaml. */
export async function repairCharts(plan: Plan, targets: readonly Target[]): Promise<void> {
  const { view } = plan;
  for (const { path } of targets.filter(({ format }) => format === chart)) {
    const { revision } = view.tree;
    for (const { dir } of chartsOfTarget(view, path)) await repairChart(plan, dir);
    if (view.tree.revision !== revision) plan.expectChange([path]);
  }
}
