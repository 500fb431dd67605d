// A chart's files in a fresh clone, with the dependencies that are missing there.
import { memoize, uniqueBy } from '../../base/collections.ts';
import { attempt, describeFailure, Failure } from '../../base/failure.ts';
import { BuildFailure } from '../../model/deployment.ts';
import type { Remote, Snapshot } from '../../sources/remote.ts';
import { readCache } from '../../system/cache.ts';
import { isWithin, join, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { chartPaths, hasCopy, localDirectory, readChart, remoteOf, staleCopies } from '../chart/dependencies.ts';

/** Gives a chart dependency that the repository does not hold. */
export type FetchDependency = (remote: Remote) => Promise<Snapshot>;

interface Staged {
  files: Map<string, Buffer>;
  /** The remote dependencies that are not committed, each with the place that it needs among the files. */
  lacking: { remote: Remote; to: string }[];
}

function filesAt(tree: Tree, dir: string, to: string, without: readonly string[] = []): Map<string, Buffer> {
  const paths = chartPaths(tree, dir).filter((file) => !without.some((path) => isWithin(file, path)));
  tree.prefetch(paths);
  return new Map(paths.map((file) => [join(to, relative(dir, file)), tree.read(file) ?? Buffer.alloc(0)]));
}

/** A chart directory with its `file://` dependencies put in place, at every depth. */
export function chartFiles(tree: Tree, dir: string, to = 'chart', chain: readonly string[] = []): Staged {
  if (chain.includes(dir)) throw new BuildFailure(`The chart ${dir} depends on itself.`);
  const chart = attempt(() => readChart(tree, dir));
  if (chart instanceof Failure) throw new BuildFailure(describeFailure(chart));
  if (!chart) return { files: filesAt(tree, dir, to), lacking: [] };
  const built = chart.dependencies.filter(({ repository }) => repository !== '');
  const leftovers = built.flatMap((dependency) => dependency.leftovers.map(({ path }) => path));
  const staged: Staged = { files: filesAt(tree, dir, to, leftovers), lacking: [] };
  // A committed copy of another version is rendered, as helm would do. `check` and the report point it out.
  const missing = built
    .filter((dependency) => !hasCopy(dependency) && staleCopies(chart, dependency).length === 0)
    .map((dependency) => ({ remote: remoteOf(dependency), local: localDirectory(tree, dir, dependency) ?? '' }));
  // Two aliases of one version share a subchart.
  for (const [index, { remote, local }] of uniqueBy(
    missing,
    (dependency) => dependency.remote?.text ?? dependency.local,
  ).entries()) {
    const place = join(to, 'charts', `dependency-${index}`);
    if (remote) {
      staged.lacking.push({ remote, to: place });
      continue;
    }
    if (!tree.read(join(local, 'Chart.yaml'))) {
      throw new BuildFailure(`The chart ${dir} depends on ${local}, where the repository holds no chart.`);
    }
    const inner = chartFiles(tree, local, place, [...chain, dir]);
    for (const [file, bytes] of inner.files) staged.files.set(file, bytes);
    staged.lacking.push(...inner.lacking);
  }
  return staged;
}

/** A draft is read again after each change. */
const stagedCharts = new WeakMap<Tree, Map<string, Staged>>();

/** The chart in `chart/`, with all its dependencies. */
export async function withDependencies(tree: Tree, dir: string, fetch: FetchDependency): Promise<Map<string, Buffer>> {
  const known = memoize(stagedCharts, tree, () => new Map<string, Staged>());
  const { files, lacking } = memoize(known, `${tree.revision} ${dir}`, () => chartFiles(tree, dir));
  const fetched = await Promise.all(
    lacking.map(async ({ remote, to }) => {
      const { id, tree: content, entry } = await fetch(remote);
      // The rules of .helmignore would reach into an unpacked subchart, but not into its archive.
      const archive = files.has('chart/.helmignore') ? readCache(id) : undefined;
      return archive ? new Map([[`${to}.tgz`, archive]]) : filesAt(content, entry, to);
    }),
  );
  return new Map([files, ...fetched].flatMap((some) => [...some]));
}
