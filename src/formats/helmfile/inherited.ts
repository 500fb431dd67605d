// The versions that an environment's values file takes from a file which more environments share.
import { groupBy, groupByEach, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { isMapping } from '../../data/access.ts';
import { leavesOf } from '../../data/walk.ts';
import { matchesPath } from '../../project/policy.ts';
import { perView, type DraftView, type View } from '../../project/project.ts';
import { dumpYaml, parseLoose } from '../../yaml/data.ts';
import { editFile, lineEnding, rangeOf } from '../../yaml/source.ts';
import { valuesFilesOfState } from './state.ts';
import { projectUses, type Span, type Use } from './uses.ts';

const usesByValuesFile = perView((view) =>
  groupByEach(projectUses(view), ({ release }) => valuesFilesOfState(release.state)),
);

function usersOf(view: View, file = ''): Use[] {
  return (/\.ya?ml$/.test(file) && usesByValuesFile(view).get(file)) || [];
}

/** The releases whose version this file could hold. Its report covers them all, so a key that moves removes none. */
export function versionedByValues(view: View, file: string): Use[] {
  return usersOf(view, file).filter(({ span }) => usersOf(view, span?.file).length > 0);
}

export function inheritedBy(view: View, file: string): Use[] {
  const environments = (valuesFile?: string): number =>
    unique(usersOf(view, valuesFile).map(({ run }) => run.environment)).length;
  const own = environments(file);
  return usersOf(view, file).filter(({ span }) => environments(span?.file) > own);
}

/** The inherited versions that a wave moves, each under the last of its release's values files that a wave lists. */
export const inheritedInWaves = perView((view) => {
  const patterns = view.config.waves.flatMap(({ targets }) => targets);
  const isListed = (file = ''): boolean => patterns.some((pattern) => matchesPath(pattern, file));
  const heirs = [...usesByValuesFile(view).keys()]
    .filter(isListed)
    .flatMap((file) => inheritedBy(view, file).map((use) => ({ file, use })))
    .filter(({ use }) => use.reference && !isListed(use.span?.file));
  const lastOfEach = [...groupBy(heirs, ({ use }) => use)].flatMap(([{ release }, group]) => {
    const order = valuesFilesOfState(release.state);
    return group.toSorted((a, b) => order.lastIndexOf(a.file) - order.lastIndexOf(b.file)).slice(-1);
  });
  return groupBy(lastOfEach, ({ file }) => file);
});

/** Writes `value` in `file` under the key that the span has in its own file. */
export function overrideKey({ tree }: DraftView, file: string, span: Span, value: string): void {
  const [shared, text] = [tree.text(span.file), tree.text(file)];
  const paths = leavesOf(parseLoose(shared, span.file)[0]).map(({ path }) => [0, ...path]);
  const path = paths.find((path) => {
    const [start = 0, end = 0] = rangeOf(shared, path) ?? [];
    return start <= span.start && span.end <= end && end - start <= span.end - span.start + 2;
  });
  if (!path) {
    throw new Failure(
      `This version is part of a list or a longer text in ${span.file}, which ${file} would replace whole.`,
      {
        remedy: `Copy that value into ${file}, then run again.`,
      },
    );
  }
  const [document] = parseLoose(text, file);
  const [, ...keys] = path;
  if (isMapping(document) && (Object.hasOwn(document, keys[0] ?? '') || /^\{/m.test(text))) {
    return editFile(tree, file, [{ path, value }]);
  }
  const added = dumpYaml(keys.reduceRight<unknown>((inner, key) => ({ [key]: inner }), value));
  tree.write(file, text + `${/(^|\n)$/.test(text) ? '' : '\n'}${added}`.replaceAll('\n', lineEnding(text)));
}
