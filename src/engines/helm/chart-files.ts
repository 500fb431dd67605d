import { BuildFailure } from '../../model/deployment.ts';
import { basename, dirname, isWithin, join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { listAt, parseLoose, textAt } from '../../yaml/data.ts';
import { chartPaths } from '../chart/chart-paths.ts';

export interface Dependency {
  name: string;
  version: string;
  repository: string;
  /** The chart that needs it. */
  dir: string;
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
  const paths = chartPaths(tree, dir);
  tree.prefetch(paths);
  const files = new Map(paths.map((file) => [join(to, relative(dir, file)), tree.read(file) ?? Buffer.alloc(0)]));
  const listIn = (...names: string[]): unknown[] =>
    names.flatMap((name) =>
      listAt(parseLoose(tree.read(join(dir, name))?.toString() ?? '', join(dir, name))[0], 'dependencies'),
    );
  const present = [...files.keys()]
    .filter((file) => isWithin(file, join(to, 'charts')))
    .map((file) => (file.endsWith('.tgz') ? basename(file) : basename(dirname(file))));
  const lacking: Dependency[] = [];
  for (const dependency of listIn('Chart.yaml', 'requirements.yaml')) {
    const [name = '', repository = '', range = ''] = ['name', 'repository', 'version'].map((key) =>
      textAt(dependency, key),
    );
    if (
      repository === '' ||
      present.some((one) => one === name || (one.startsWith(`${name}-`) && /^v?\d/.test(one.slice(name.length + 1))))
    ) {
      continue;
    }
    const local = repository.startsWith('file://')
      ? tree.locate(join(dir, repository.slice('file://'.length)))
      : undefined;
    const inner = local && chartFiles(tree, local.path, join(to, 'charts', basename(name)), [...chain, dir]);
    for (const [file, bytes] of inner?.files ?? []) files.set(file, bytes);
    const locked = listIn('Chart.lock', 'requirements.lock').find((one) => textAt(one, 'name') === name);
    lacking.push(...(inner?.lacking ?? [{ name, repository, version: textAt(locked, 'version') ?? range, dir: to }]));
  }
  return { files, lacking };
}
