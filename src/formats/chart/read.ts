// Finds the project's own charts, and reads their dependencies.
import { once, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { localDirectory, readChart, remoteOf, type Chart } from '../../engines/chart/dependencies.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { chartDirectory } from '../../engines/kustomize/read/charts.ts';
import { isKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { localChartDeployments } from '../../gitops/resources/local-charts.ts';
import type { Deployment } from '../../model/deployment.ts';
import { allFiles, type Reading, type Reference } from '../../model/format.ts';
import { perView, perViewAndKey, type View } from '../../project/project.ts';
import { basename, dirname, isWithin, join } from '../../tree/paths.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';
import { lazyPlace } from '../../yaml/source.ts';

/** The directories into which kustomize pulls the remote charts of `helmCharts`. */
function pulledCharts(view: View): string[] {
  const files = view.tree.files().filter(isKustomizationFile);
  view.tree.prefetch(files);
  return files
    .filter((file) => view.tree.read(file)?.includes('helmChart'))
    .flatMap((file) =>
      (graphOf(view).kustomization(dirname(file))?.entries ?? [])
        .filter(({ chartHome, reference }) => chartHome && reference)
        .map((entry) => join(dirname(file), chartDirectory(entry))),
    );
}

/** A directory can be only one target. If it is also a kustomization or a Terraform module, Chart.yaml names the chart. */
export function targetPath({ tree }: View, dir: string): string {
  const isShared = [...(tree.list(dir)?.keys() ?? [])].some(
    (name) => isKustomizationFile(name) || name.endsWith('.tf'),
  );
  return isShared ? join(dir, 'Chart.yaml') : dir;
}

/** The directory of each chart by its path as a target. Subcharts and copies of upstream's charts are left out. */
export const ownCharts = perView((view): Map<string, string> => {
  const dirs = view.tree
    .files()
    .filter((file) => basename(file) === 'Chart.yaml')
    .map(dirname);
  if (dirs.length === 0) return new Map();
  const vendored = view.lock.vendored();
  const foreign = [...dirs.map((dir) => join(dir, 'charts')), ...pulledCharts(view)];
  const own = dirs.filter(
    (dir) => !foreign.some((home) => isWithin(dir, home)) && !vendoredDirectoryOf(vendored, join(dir, 'Chart.yaml')),
  );
  return new Map(own.map((dir) => [targetPath(view, dir), dir]));
});

/** What one chart says itself, without what its `file://` dependencies say. */
interface Declared {
  chart: Chart | undefined;
  references: Reference[];
  problems: Failure[];
  /** The directories of the `file://` dependencies that it is built from. */
  locals: string[];
}

const declaredIn = perViewAndKey((view: View, dir: string): Declared => {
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
  for (const [index, dependency] of chart.dependencies.entries()) {
    const place = lazyPlace(tree, chart.file, [0, 'dependencies', index, 'version']);
    const remote = remoteOf(dependency);
    const local = dependency.copies.length === 0 ? localDirectory(tree, dir, dependency) : undefined;
    if (remote) {
      const own = { remote, owner: targetPath(view, dir), unpinnable: remote.unpinnable, inspect: allFiles };
      declared.references.push(Object.assign(place, own));
    } else if (local && tree.read(join(local, 'Chart.yaml'))) {
      declared.locals.push(local);
    } else if (local) {
      declared.problems.push(new Failure(`${local} holds no chart.`, { cause: 'missing-path', place }));
    }
  }
  return declared;
});

/** The chart in `dir`, followed by every chart that it includes through `file://`. */
function closureOf(view: View, dir: string): Declared[] {
  const found = new Set([declaredIn(view, dir)]);
  for (const { locals } of found) for (const local of locals) found.add(declaredIn(view, local));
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

/** A chart with no dependency can be read too, so that losing the last one does not look like losing the chart. */
export const readTarget = perViewAndKey((view: View, path: string): Reading | undefined => {
  const dir = ownCharts(view).get(path);
  if (dir === undefined) return undefined;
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
