import { LIMITS } from '../../base/limits.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';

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
  return below('.', [dir]);
}
