import { BuildFailure } from '../../model/deployment.ts';
import { basename, isWithin, join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { uniqueBy } from '../../base/collections.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { chartPaths } from '../chart/chart-paths.ts';
import { requirementsOf, satisfies, subchartsOf, type Requirement, type Subchart } from './subcharts.ts';

export interface Dependency {
  name: string;
  version: string;
  repository: string;
  /** The chart that needs it. */
  dir: string;
}

/**
 * The subcharts of another version than the chart asks for, which git ignores and so no deployer sees.
 * A committed one is refused: Argo CD would deploy it, while `helm dependency build` would replace it.
 */
function staleSubcharts(tree: Tree, subcharts: readonly Subchart[], requirements: readonly Requirement[]): Subchart[] {
  return subcharts.filter((subchart) => {
    const named = requirements.filter(({ name }) => name === subchart.name);
    if (named.length === 0 || named.some((wanted) => satisfies(subchart, wanted))) return false;
    const file = tree.locate(subchart.file)?.path ?? subchart.file;
    // Git lists a submodule as one path.
    if (!leavesTree(file) && !tree.files().some((listed) => isWithin(file, listed))) return true;
    const versions = named.map(({ version }) => version).join(' and ');
    throw new BuildFailure(
      `${subchart.path} holds ${subchart.name} ${subchart.version}, but the chart asks for ${versions}. Run \`helm dependency update\`.`,
    );
  });
}

/** A chart directory with its `file://` dependencies put in place, and the remote ones that it still lacks. */
export function chartFiles(
  tree: Tree,
  dir: string,
  to: string,
  chain: readonly string[] = [],
): { files: Map<string, Buffer>; lacking: Dependency[] } {
  if (chain.includes(dir) || leavesTree(to)) {
    throw new BuildFailure(`The chart ${dir} depends on itself or lies outside the project.`);
  }
  const all = chartPaths(tree, dir);
  const requirements = requirementsOf(tree, dir);
  const subcharts = requirements.length > 0 ? subchartsOf(tree, dir, all) : [];
  // A published archive is installed with the subcharts that it was packaged with.
  const isPackaged = tree instanceof MemoryTree;
  const stale = isPackaged ? [] : staleSubcharts(tree, subcharts, requirements);
  const paths = all.filter((file) => !stale.some(({ path }) => isWithin(file, path)));
  const files = new Map(paths.map((file) => [join(to, relative(dir, file)), tree.read(file) ?? Buffer.alloc(0)]));
  const missing = requirements.filter(
    (wanted) =>
      wanted.repository !== '' &&
      !subcharts.some((one) => (isPackaged ? one.name === wanted.name : satisfies(one, wanted))),
  );
  const lacking: Dependency[] = [];
  for (const { name, alias, repository, version } of uniqueBy(missing, (one) => `${one.name} ${one.version}`)) {
    const local = repository.startsWith('file://')
      ? tree.locate(join(dir, repository.slice('file://'.length)))
      : undefined;
    const inner = local && chartFiles(tree, local.path, join(to, 'charts', basename(alias ?? name)), [...chain, dir]);
    for (const [file, bytes] of inner?.files ?? []) files.set(file, bytes);
    lacking.push(...(inner?.lacking ?? [{ name, repository, version, dir: to }]));
  }
  return { files, lacking };
}
