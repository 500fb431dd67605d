// The findings about inputs of a deployment that the repository does not hold.
import { isDeepStrictEqual } from 'node:util';
import { truncate, unique } from '../base/collections.ts';
import { withDependencies } from '../engines/helm/chart-files.ts';
import { withSubcharts } from '../engines/helm/chart-source.ts';
import { guardedObjects, type GuardedObject } from '../engines/helm/guards.ts';
import { isChartRendering } from '../engines/helm/render.ts';
import { openContent, type Rendered } from '../engines/render.ts';
import type { DeploymentGraph, Graphs } from '../graph/graph.ts';
import type { Finding } from '../kube/finding.ts';
import { describeGaps, unevaluatedInputs } from '../model/deployment.ts';
import type { Sides } from '../report/compare/comparison.ts';

function lacksValues({ deployment, settings }: Rendered): boolean {
  return settings.tool === 'helm' && deployment.gaps.some(({ kind }) => kind === 'left-out');
}

async function guardedBy({ view, fetcher }: DeploymentGraph, renders: readonly Rendered[]): Promise<GuardedObject[]> {
  const charts = renders.filter(({ settings }) => settings.tool === 'helm');
  const found = charts.map(async ({ deployment }) => {
    const content = await openContent(deployment, view, fetcher);
    return guardedObjects(
      await withSubcharts(
        await withDependencies(content.view.tree, content.dir, (remote) => fetcher.built(remote, view.lock)),
      ),
    );
  });
  return (await Promise.all(found)).flat();
}

/** Why the values that are not known could make this change remove an object that the render does not show. */
async function hiddenRemoval(graphs: Graphs, old: readonly Rendered[], next: readonly Rendered[], sides: Sides) {
  if (!old.some(lacksValues)) return undefined;
  const [was, now] = await Promise.all([guardedBy(graphs.before, old), guardedBy(graphs.after, next)]);
  const kept = new Set(now.map(({ signature }) => signature));
  const gone = unique(was.filter(({ signature }) => !kept.has(signature)).map(({ kind, file }) => `${kind} (${file})`));
  if (gone.length > 0) return `the chart drops, renames or changes the condition for ${truncate(gone)}`;
  const isSame = <T>(pick: (rendered: Rendered) => T) => isDeepStrictEqual(old.map(pick), next.map(pick));
  const [before, after] = [sides.before, sides.after].map((side) => side.map(({ body }) => body));
  const isIdle = !isSame(({ deployment }) => deployment.spec.settings) && isDeepStrictEqual(before, after);
  return was.length > 0 && isIdle ? 'its changed settings have no effect without them' : undefined;
}

/** The objects that the new chart renders only while `lookup` does not find them. Only Helm itself runs `lookup`. */
async function droppedOnceFound(
  graphs: Graphs,
  old: readonly Rendered[],
  next: readonly Rendered[],
): Promise<string[]> {
  const looking = next.filter(
    ({ deployment, output }) => deployment.deployer.tool === 'helm' && isChartRendering(output) && output.looksUp,
  );
  const dropped = (await guardedBy(graphs.after, looking)).filter(({ isDroppedOnceFound }) => isDroppedOnceFound);
  const known = dropped.length > 0 ? (await guardedBy(graphs.before, old)).map(({ signature }) => signature) : [];
  return dropped.filter(({ signature }) => !known.includes(signature)).map(({ kind, file }) => `${kind} (${file})`);
}

export async function gapFindings(
  graphs: Graphs,
  old: readonly Rendered[],
  next: readonly Rendered[],
  sides: Sides,
): Promise<Finding[]> {
  const messages = [...old, ...next].flatMap(({ deployment, output }) => [
    ...describeGaps(deployment),
    ...(output.assumptions ?? []),
  ]);
  const notes = unique(messages).map((message): Finding => ({ rule: 'partial-render', severity: 'note', message }));
  const name = (next[0] ?? old[0])?.deployment.name;
  const warn = (message: string, remedy: string): Finding[] => [
    { rule: 'partial-render', severity: 'warning', message, remedy },
    ...notes,
  ];
  if (old.length === 0) return notes;
  const [was, now] = [old, next].map((side) => side.flatMap(({ deployment }) => unevaluatedInputs(deployment)));
  if (next.length > 0 && !isDeepStrictEqual(was, now)) {
    return warn(
      `An input of ${name} that cannot be read here has changed, so the report may lack some of its effect.`,
      'Review that change by itself.',
    );
  }
  const dropped = await droppedOnceFound(graphs, old, next);
  if (dropped.length > 0) {
    return warn(
      `The chart of ${name} now renders ${truncate(dropped)} only while lookup does not find it, so Helm deletes it once it exists.`,
      'First deploy it with helm.sh/resource-policy: keep.',
    );
  }
  const reason = await hiddenRemoval(graphs, old, next, sides);
  return reason
    ? warn(
        `Some values of ${name} cannot be read here and could hide a removal: ${reason}.`,
        'Check whether those values turn such an object on.',
      )
    : notes;
}
