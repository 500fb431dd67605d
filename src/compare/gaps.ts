// The findings about inputs of a deployment that the repository does not hold.
import { isDeepStrictEqual } from 'node:util';
import { truncate, unique, uniqueBy } from '../base/collections.ts';
import { textAt } from '../data/access.ts';
import { withDependencies } from '../engines/helm/chart-files.ts';
import { withSubcharts } from '../engines/chart/source.ts';
import { guardedObjects, type GuardedObject } from '../engines/helm/guards.ts';
import { isChartRendering } from '../engines/helm/render.ts';
import { openContent, type Rendered } from '../engines/render.ts';
import type { DeploymentGraph, Graphs } from '../graph/graph.ts';
import { placeOf, type Finding, type Severity } from '../kube/finding.ts';
import { isLocal, substanceOf, type Deployment, type Gap } from '../model/deployment.ts';
import type { Sides } from '../report/compare/comparison.ts';
import { parseLoose } from '../yaml/data.ts';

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

/** By default Flux packages a chart from git only when its version changes, so a bare bump deploys the edits before it. */
function releasesEarlierEdits([was]: readonly Rendered[], [now]: readonly Rendered[]): boolean {
  if (!was || !now || !isChartRendering(was.output) || !isChartRendering(now.output)) return false;
  const { fluxChart } = now.output.run.settings;
  if (!isLocal(now.deployment) || !fluxChart?.filter || fluxChart.buildMetadata === 'revision') return false;
  const [old, next] = [was.output.run.files, now.output.run.files];
  const versionIn = (files: typeof old) => textAt(parseLoose(String(files.get('chart/Chart.yaml')), ''), 0, 'version');
  const edited = unique([...old.keys(), ...next.keys()]).filter(
    (file) => file.startsWith('chart/') && !isDeepStrictEqual(old.get(file), next.get(file)),
  );
  const withoutVersion = (files: typeof old) => String(files.get('chart/Chart.yaml')).replace(/^version:.*/m, '');
  return edited.length === 1 && versionIn(old) !== versionIn(next) && withoutVersion(old) === withoutVersion(next);
}

/** The severity of each kind of gap, depending on whether the change touches the gap or it was there before. */
const SEVERITIES_OF_GAPS: Record<Gap['kind'], { changed: Severity; unchanged: Severity | undefined }> = {
  'left-out': { changed: 'note', unchanged: 'note' },
  placeholder: { changed: 'note', unchanged: 'note' },
  unevaluated: { changed: 'warning', unchanged: undefined },
  unmodelled: { changed: 'warning', unchanged: 'warning' },
  refused: { changed: 'error', unchanged: 'warning' },
};

function describeGap(gap: Gap, { name, place }: Deployment, isChanged: boolean): Omit<Finding, 'severity'> {
  if (gap.kind === 'left-out' || gap.kind === 'placeholder') return { rule: 'partial-render', message: gap.message };
  const at = placeOf(gap.place ?? place);
  if (gap.kind === 'refused') {
    const message = isChanged ? gap.message : `${gap.message} That was so before this change too.`;
    return { rule: 'build-broken', message, remedy: gap.remedy, ...at };
  }
  if (gap.kind === 'unmodelled') {
    const message = `addonpin does not know what ${gap.setting} of ${name} does, so the report may lack its effect.`;
    return { rule: 'partial-render', message, remedy: "Look it up in the deployer's documentation.", ...at };
  }
  const input = gap.what ? `${gap.what}, which cannot be evaluated here,` : 'that cannot be read here';
  const message = `An input of ${name}${gap.what ? ', ' : ' '}${input} has changed, so the report may lack some of its effect.`;
  return { rule: 'partial-render', message, remedy: 'Review that change by itself.', ...at };
}

/** The findings about the gaps of the deployments of one pair. `hasObjects` says whether either side renders any. */
export function gapFindings(old: readonly Deployment[], next: readonly Deployment[], hasObjects: boolean): Finding[] {
  const [was = [], now = []] = [old, next].map((side) =>
    side.flatMap((deployment) => deployment.gaps.map((gap) => ({ gap, deployment, substance: substanceOf(gap) }))),
  );
  const inputsOf = (side: typeof was) => side.filter(({ gap }) => gap.kind === 'unevaluated');
  // A deployment that is added or removed is reported through its objects, so its inputs matter only if it has none.
  const comparesInputs = (old.length > 0 && next.length > 0) || !hasObjects;
  const lacks = (side: typeof was, { substance }: (typeof was)[number]): boolean =>
    !side.some((other) => isDeepStrictEqual(other.substance, substance));
  const arrived = now.filter((entry) => lacks(was, entry));
  const gone = was.filter((entry) => lacks(now, entry) && entry.gap.kind !== 'refused');
  const [oldInputs, newInputs] = [inputsOf(was), inputsOf(now)];
  // An edited input is reported at its new location. Reordering values files is a change too.
  const changedInputs = [
    inputsOf(arrived),
    inputsOf(gone),
    newInputs.filter(({ substance }, index) => !isDeepStrictEqual(substance, oldInputs[index]?.substance)).slice(0, 1),
    oldInputs.slice(newInputs.length).slice(0, 1),
  ].find(({ length }) => length > 0);
  const others = [...(next.length > 0 ? gone : was.filter(({ gap }) => gap.kind !== 'refused')), ...now].filter(
    ({ gap }) => gap.kind !== 'unevaluated',
  );
  const findings = [...((comparesInputs && changedInputs) || []), ...others].flatMap((entry): Finding[] => {
    const { gap, deployment } = entry;
    const isChanged = gap.kind === 'unevaluated' || arrived.includes(entry) || gone.includes(entry);
    const severity = SEVERITIES_OF_GAPS[gap.kind][isChanged ? 'changed' : 'unchanged'];
    return severity ? [{ ...describeGap(gap, deployment, isChanged), severity }] : [];
  });
  return uniqueBy(findings.toReversed(), ({ message }) => message).reverse();
}

/** Reports a new deployment that renders no objects. */
export function emptyDirectory(deployment: Deployment): Finding[] {
  const { name, origin, place, spec, gaps } = deployment;
  if (!origin || !isLocal(deployment) || gaps.length > 0) return [];
  const message = `${name} deploys ${spec.content.dir}, which gives no objects.`;
  return [{ rule: 'broken-reference', severity: 'warning', message, remedy: 'Check its path.', file: place.file }];
}

/** The findings about what a chart does that its render does not show. */
export async function chartFindings(
  graphs: Graphs,
  old: readonly Rendered[],
  next: readonly Rendered[],
  sides: Sides,
): Promise<Finding[]> {
  const messages = unique([...old, ...next].flatMap(({ output }) => output.assumptions ?? []));
  const notes = messages.map((message): Finding => ({ rule: 'partial-render', severity: 'note', message }));
  const name = (next[0] ?? old[0])?.deployment.name;
  const warn = (message: string, remedy: string): Finding[] => [
    { rule: 'partial-render', severity: 'warning', message, remedy },
    ...notes,
  ];
  if (old.length === 0) return notes;
  if (releasesEarlierEdits(old, next)) {
    return warn(
      `Flux deploys the chart of ${name} only when its version changes, so this also deploys each edit since the last new version.`,
      'Run addonpin diff --base with the commit that set the previous version.',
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
