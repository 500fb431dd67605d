// A target is a helmfile, or a values file that holds a version.
import { groupBy, unique } from '../../base/collections.ts';
import { perView, type View } from '../../project/project.ts';
import { projectRuns } from './runs.ts';
import { projectUses, type Use } from './uses.ts';

export const statesByFile = perView((view) =>
  groupBy(
    projectRuns(view).flatMap(({ states }) => states),
    ({ file }) => file,
  ),
);

export const usesByTarget = perView((view) => {
  const pairs = projectUses(view).flatMap((use) => {
    const { file } = use.release.state;
    return unique([file, use.reference?.owner ?? file]).map((target) => ({ target, use }));
  });
  return new Map(
    [...groupBy(pairs, ({ target }) => target)].map(([target, own]) => [target, own.map(({ use }) => use)]),
  );
});

/** A helmfile that only lists others stands for their releases. */
export function usesOfTarget(view: View, target: string): Use[] {
  return (
    usesByTarget(view).get(target) ??
    projectUses(view).filter(({ release }) => release.state.parents.some(({ file }) => file === target))
  );
}
