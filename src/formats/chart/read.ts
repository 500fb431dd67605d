import { memoize, once, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { localDirectory, readChart, remoteOf, type Chart } from '../../engines/chart/dependencies.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { localChartDeployments } from '../../gitops/resources/local-charts.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { Reading, Reference } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { join } from '../../tree/paths.ts';
import { lazyPlace } from '../../yaml/source.ts';
import { ownCharts, targetPath } from './find.ts';

/** What one chart says itself, without what its `file://` dependencies say. */
interface Declared {
  chart: Chart | undefined;
  references: Reference[];
  problems: Failure[];
  /** The directories of the `file://` dependencies that it is built from. */
  locals: string[];
}

function readDeclared(view: View, dir: string): Declared {
  const { tree } = view;
  const chart = attempt(() => readChart(tree, dir));
  if (!chart || chart instanceof Failure) {
    // A scaffold's Chart.yaml is often not YAML. That matters only if it may hide a version.
    const mayDepend = ['Chart.yaml', 'requirements.yaml'].some((name) =>
      tree.searchText(join(dir, name)).includes('dependencies'),
    );
    return { chart: undefined, references: [], problems: chart && mayDepend ? [chart] : [], locals: [] };
  }
  const declared: Declared = { chart, references: [], problems: [], locals: [] };
  const inspect: Reference['inspect'] = ({ tree: content, entry }) => ({ files: content.walk(entry), references: [] });
  for (const [index, dependency] of chart.dependencies.entries()) {
    const place = lazyPlace(tree, chart.file, [0, 'dependencies', index, 'version']);
    const remote = remoteOf(dependency);
    const local = dependency.copies.length === 0 ? localDirectory(tree, dir, dependency) : undefined;
    if (remote) {
      const own = { remote, owner: targetPath(view, dir), unpinnable: remote.unpinnable, inspect };
      declared.references.push(Object.assign(place, own));
    } else if (local && tree.read(join(local, 'Chart.yaml'))) {
      declared.locals.push(local);
    } else if (local) {
      declared.problems.push(new Failure(`${local} holds no chart.`, { cause: 'missing-path', place }));
    }
  }
  return declared;
}

const declarations = perView(() => new Map<string, Declared>());

/** The chart in `dir`, followed by every chart that it includes through `file://`. */
function closureOf(view: View, dir: string): Declared[] {
  const declaredIn = (one: string): Declared => memoize(declarations(view), one, () => readDeclared(view, one));
  const found = new Set([declaredIn(dir)]);
  for (const { locals } of found) for (const local of locals) found.add(declaredIn(local));
  return [...found];
}

export function chartsIn(view: View, dir: string): Chart[] {
  return closureOf(view, dir).flatMap(({ chart }) => chart ?? []);
}

export function chartsOfTarget(view: View, path: string): Chart[] {
  const dir = ownCharts(view).get(path);
  return dir === undefined ? [] : chartsIn(view, dir);
}

export function referencesIn(view: View, dir: string): Reference[] {
  return closureOf(view, dir).flatMap(({ references }) => references);
}

/** The directories of the charts that other charts include through `file://`. */
export const includedCharts = perView(
  (view) =>
    new Set([...ownCharts(view).values()].flatMap((dir) => closureOf(view, dir).flatMap(({ locals }) => locals))),
);

const readings = perView(() => new Map<string, Reading>());

/** A chart with no dependency can be read too, so that losing the last one does not look like losing the chart. */
export function readTarget(view: View, path: string): Reading | undefined {
  const dir = ownCharts(view).get(path);
  if (dir === undefined) return undefined;
  return memoize(readings(view), path, () => {
    const closure = closureOf(view, dir);
    const deployments = once(() => localChartDeployments(view, dir, path));
    const filesOf = (own?: Deployment) => (own ? contentFiles(own, view) : view.tree.walk(dir));
    return {
      references: referencesIn(view, dir),
      problems: closure.flatMap(({ problems }) => problems),
      inputs: once(() =>
        unique([
          join(dir, 'Chart.yaml'),
          ...filesOf(deployments()[0]),
          ...deployments().flatMap(({ inputs = [] }) => inputs),
        ]),
      ),
      deployments,
    };
  });
}
