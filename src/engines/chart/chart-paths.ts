import { LIMITS } from '../../base/limits.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';

import { refuseLfsPointer } from '../lfs/pointer.ts';

const ALWAYS_READ = /(^|\/)((templates|crds)\/|charts\/[^/]+$|(Chart|requirements|values)\.(yaml|lock|schema\.json)$)/;

/** Another file, such as a logo, reaches the output only through `.Files`. */
function refusePointers(tree: Tree, dir: string, paths: readonly string[]): void {
  tree.prefetch(paths);
  const loaded = paths.filter((path) => ALWAYS_READ.test(relative(dir, path)));
  const readsFiles = loaded.some((path) => tree.read(path)?.includes('.Files'));
  for (const path of readsFiles ? paths : loaded) refuseLfsPointer(path, tree.read(path));
}

/** The files of a chart as helm finds them, through links to directories too. */
export function chartPaths(tree: Tree, dir: string): string[] {
  let count = 0;
  const below = (inner: string, chain: readonly string[]): string[] =>
    [...(tree.list(chain.at(-1) ?? dir)?.keys() ?? [])].flatMap((name) => {
      if (++count > LIMITS.unpackedFiles) throw new BuildFailure(`The chart ${dir} has too many files.`);
      const path = join(inner, name);
      const found = tree.locate(join(dir, path));
      const isOurs = found && (leavesTree(dir) || !leavesTree(found.path)) && !chain.includes(found.path);
      if (isOurs && found.type !== 'submodule') {
        return found.type === 'file' ? [join(dir, path)] : below(path, [...chain, found.path]);
      }
      if (!/^(templates|charts|crds)(\/|$)/.test(path) || name === '.git') return [];
      const what = isOurs ? 'a git submodule' : 'a link that leads nowhere, in a circle or out of the project';
      throw new BuildFailure(`${join(dir, path)} is ${what}, so its objects cannot be rendered.`);
    });
  const paths = below('.', [dir]);
  refusePointers(tree, dir, paths);
  return paths;
}
