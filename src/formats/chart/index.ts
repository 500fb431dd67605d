// The dependencies of Helm charts, with each chart's directory as a target.
import { unique } from '../../base/collections.ts';
import { readChart, remoteOf, type Chart } from '../../engines/chart/dependencies.ts';
import type { Finding } from '../../kube/finding.ts';
import { defineFormat, type PlanContext, type States, type VersionChange } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { editFile } from '../../yaml/source.ts';
import { writeChartLock } from './chart-lock.ts';
import { replaceCopies } from './copies.ts';
import { missingCopies, repairCharts, staleLock, wrongCopies } from './findings.ts';
import { chartsOfTarget, ownCharts, readTarget } from './read.ts';

function findingsOf(view: View, target: string): Finding[] {
  return chartsOfTarget(view, target).flatMap((chart) => [
    ...wrongCopies(view, chart),
    ...missingCopies(view, chart),
    ...staleLock(chart),
  ]);
}

async function newFindings({ before, after }: States, target: string): Promise<Finding[]> {
  const known = new Set(findingsOf(before, target).map(({ message }) => message));
  return findingsOf(after, target).filter(({ message }) => !known.has(message));
}

async function moveDependencies(
  context: PlanContext,
  { dir, file, dependencies }: Chart,
  { destinations }: VersionChange,
) {
  const { tree } = context.view;
  const moves = dependencies.flatMap((dependency, index) => {
    const value = destinations.get(remoteOf(dependency)?.text ?? '')?.remote.version;
    return value ? [{ ...dependency, path: [0, 'dependencies', index, 'version'], value }] : [];
  });
  if (moves.length === 0) return;
  const edits = moves.filter(({ range, value }) => range !== value);
  editFile(tree, file, edits);
  const edited = readChart(tree, dir);
  if (!edited) return;
  await writeChartLock(context, edited);
  for (const name of unique(moves.map((move) => move.name))) await replaceCopies(context, edited, name);
}

export const chart = defineFormat({
  description: 'Chart.yaml with dependencies',
  targets: (view) =>
    [...ownCharts(view).keys()].filter((path) => {
      const reading = readTarget(view, path);
      return reading?.references[0] ?? reading?.problems[0];
    }),
  read: readTarget,
  repair: repairCharts,
  isDirectory: true,
  checks: [
    (view, targets) =>
      targets.flatMap((path) => findingsOf(view, path).map((finding) => ({ ...finding, targets: [path] }))),
  ],
  reviews: [newFindings],

  async setVersion(context, change) {
    for (const chart of chartsOfTarget(context.view, change.target)) await moveDependencies(context, chart, change);
  },
});
