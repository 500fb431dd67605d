// What an edit of Chart.yaml alone leaves behind, and how `sync` repairs it.
import { unique } from '../../base/collections.ts';
import {
  allows,
  fieldOf,
  hasCopy,
  readChart,
  remoteOf,
  staleCopies,
  type Chart,
  type Dependency,
} from '../../engines/chart/dependencies.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { PlanContext } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { shellWord } from '../../system/process.ts';
import { lazyPlace } from '../../yaml/source.ts';
import { hasStaleLock, writeChartLock } from './chart-lock.ts';
import { replaceCopies } from './copies.ts';
import { chartsOfTarget, targetPath } from './read.ts';

async function repairChart(context: PlanContext, dir: string, admits: (remote: Remote) => boolean): Promise<void> {
  const edited = readChart(context.view.tree, dir);
  if (!edited) return;
  const isLeftOut = (dependency: Dependency): boolean => {
    const remote = remoteOf(dependency);
    return remote !== undefined && !admits(remote);
  };
  const leftOut = edited.dependencies.filter(isLeftOut);
  // One digest covers all of Chart.lock, so the whole chart waits for a dependency that cannot be brought up to date.
  if (leftOut.some(({ range, locked }) => !locked || !allows(range, fieldOf(locked, 'version'))) && edited.lock) return;
  await writeChartLock(context, edited);
  const names = unique(
    edited.dependencies.filter((dependency) => !leftOut.includes(dependency)).map(({ name }) => name),
  );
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

function helmUpdate({ dir }: Chart): string {
  return `Run \`helm dependency update ${shellWord(`./${dir}`)}\`.`;
}

function remedyFor(view: View, chart: Chart, dependency: Dependency): string {
  const remote = remoteOf(dependency);
  if (!remote || remote.unpinnable) return helmUpdate(chart);
  const words = ['--addon', remote.addon, '--version', dependency.version, `./${targetPath(view, chart.dir)}`];
  return `Run \`addonpin pin ${words.map((word) => shellWord(word)).join(' ')}\`.`;
}

export function staleLock(chart: Chart): Finding[] {
  if (!chart.lock || !hasStaleLock(chart)) return [];
  // Argo CD and Flux build the dependencies only if one of them is missing.
  const needsBuild = chart.dependencies.some(({ copies }) => copies.length === 0);
  return [
    {
      rule: 'unlocked',
      severity: needsBuild ? 'error' : 'warning',
      message: `${chart.lock.file} is out of sync with ${chart.file}, so \`helm dependency build\` fails.`,
      remedy: helmUpdate(chart),
      file: chart.lock.file,
    },
  ];
}

function copyFinding(view: View, chart: Chart, dependency: Dependency, message: string): Finding {
  const path = [0, 'dependencies', chart.dependencies.indexOf(dependency), 'version'];
  const place = placeOf(lazyPlace(view.tree, chart.file, path));
  return { rule: 'vendor-missing', severity: 'error', message, remedy: remedyFor(view, chart, dependency), ...place };
}

/** Argo CD would deploy such a copy, while `helm dependency build` would replace it. */
export function wrongCopies(view: View, chart: Chart): Finding[] {
  return chart.dependencies.flatMap((dependency) =>
    staleCopies(chart, dependency).map(({ path, name, version }) =>
      copyFinding(
        view,
        chart,
        dependency,
        `${path} holds ${name} ${version}, but the chart asks for ${dependency.version}.`,
      ),
    ),
  );
}

/** Helm looks for a dependency by its name alone, so it does not notice that one of two aliases has no copy. */
export function missingCopies(view: View, chart: Chart): Finding[] {
  return chart.dependencies
    .filter(
      (dependency) =>
        dependency.copies.length > 0 && !hasCopy(dependency) && staleCopies(chart, dependency).length === 0,
    )
    .map((dependency) =>
      copyFinding(
        view,
        chart,
        dependency,
        `Only other versions of ${dependency.name} are committed, so helm leaves out ${dependency.version}.`,
      ),
    );
}
