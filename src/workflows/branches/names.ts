import { groupBy, unique } from '../../base/collections.ts';
import { allTargets } from '../../formats/targets.ts';
import { read } from '../../model/format.ts';
import { CONFIG_NAMES } from '../../project/config.ts';
import { LOCK_FILE } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import { basename, dirname } from '../../tree/paths.ts';

/** One part of a ref name that git accepts, and that is distinct on a file system that ignores case. */
function slug(text: string): string {
  const words = text.toLowerCase().match(/\w+/g) ?? ['addon'];
  return words.join('-').slice(0, 80);
}

/** Tells this project's branches from those of the repository's other projects. `committed` is every path there. */
export function projectSuffix({ tree: { top } }: View, committed: Iterable<string>): string {
  const projectFiles = new Set([LOCK_FILE, ...CONFIG_NAMES]);
  const projects = [...committed].filter((path) => projectFiles.has(basename(path))).map(dirname);
  return top !== '.' && projects.some((one) => one !== top) ? `--${slug(top)}` : '';
}

/** The branches among `refs` that are named like those of the project with this suffix. */
export function branchesIn(refs: Iterable<string>, suffix: string): string[] {
  return unique(refs).flatMap((ref) => {
    const [, branch, own = ''] = /^refs\/heads\/(addonpin\/\w+(?:-\w+)*-?(--.+)?)$/.exec(ref) ?? [];
    return branch && own === suffix ? [branch] : [];
  });
}

/**
 * The branch of each addon in `found`, by upstream. Namesakes are looked for in the whole project, so that a
 * branch's name does not depend on which targets a run names.
 */
export function branchNames(view: View, found: ReadonlyMap<string, string>, suffix: string): Map<string, string> {
  const remotes = allTargets(view).flatMap((target) => read(view, target).references.map(({ remote }) => remote));
  const addons = new Map([...remotes.map(({ upstream, addon }) => [upstream, addon] as const), ...found]);
  const namesakes = groupBy(addons.values(), slug);
  return new Map(
    [...found].map(([upstream, addon]) => {
      const hasNamesake = (namesakes.get(slug(addon))?.length ?? 0) > 1;
      return [upstream, `addonpin/${slug(addon)}${hasNamesake ? `-${sha256(upstream).slice(0, 8)}` : ''}${suffix}`];
    }),
  );
}
