// Helmfiles, and the values files that hold the versions of their releases.
import { once, unique, uniqueBy } from '../../base/collections.ts';
import { describeFailure } from '../../base/failure.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { defineFormat, NO_INHERITANCE, type Reach, type Reading, type States } from '../../model/format.ts';
import { perViewAndKey, type View } from '../../project/project.ts';
import { deploymentOf } from './deployment.ts';
import { inheritedBy, inheritedInWaves, versionedByValues } from './inherited.ts';
import { lockFileOf } from './lock.ts';
import { movedBy, moveHelmfile, overriddenBy } from './move.ts';
import { unreadIn } from './unread.ts';
import { statesByFile, usesByTarget, usesOfTarget, type Use } from './uses.ts';

const read = perViewAndKey((view: View, target: string): Reading | undefined => {
  const states = statesByFile(view).get(target) ?? [];
  const [own, inherited] = [usesOfTarget(view, target), inheritedBy(view, target)];
  const covered = unique([...own, ...versionedByValues(view, target)]);
  if (states.length + covered.length === 0 && !usesByTarget(view).has(target)) return undefined;
  const uses = [...own, ...inherited];
  const referencesOf = (some: readonly Use[]) => unique(some.flatMap(({ reference }) => reference ?? []));
  // If a values file sets versions itself, its inherited versions are included only if the user or a wave names them.
  const inWave = (inheritedInWaves(view).get(target) ?? []).map(({ use }) => use);
  const active = referencesOf(
    (own.length > 0 ? [...own, ...inWave] : uses).filter(({ release }) => release.status === 'installed'),
  );
  const problems = uniqueBy(
    [...states.flatMap((state) => state.problems), ...uses.flatMap(({ problem }) => problem ?? [])],
    describeFailure,
  );
  const deployments = once(() => covered.flatMap((use) => deploymentOf(view, use) ?? []));
  const isInTree = (file: string): boolean => view.tree.locate(file)?.type === 'file';
  return {
    references: [...active, ...unreadIn(view, states, uses)],
    disabled: referencesOf(uses).filter((reference) => !active.includes(reference)),
    problems,
    inputs: once(() => {
      const loaded = unique(covered.map(({ run }) => run)).flatMap(({ files }) => [...files]);
      const rendered = deployments().flatMap((deployment) =>
        deployment.inputs ? [...deployment.inputs, ...contentFiles(deployment, view)] : [],
      );
      const locks = uses.map(({ release }) => lockFileOf(release.state));
      return unique([target, ...loaded, ...rendered, ...locks]).filter(isInTree);
    }),
    deployments() {
      if (problems[0]) throw new BuildFailure(describeFailure(problems[0]));
      return deployments();
    },
  };
});

function targets(view: View): string[] {
  const isListed = ([file, states]: [string, { problems: unknown[] }[]]): boolean =>
    states.some(({ problems }) => problems.length > 0) ||
    (read(view, file)?.references ?? []).some(({ owner }) => owner === file);
  return unique([
    ...usesByTarget(view).keys(),
    ...inheritedInWaves(view).keys(),
    ...[...statesByFile(view)].filter(isListed).map(([file]) => file),
  ]);
}

/** Every target that has a release whose version is one of the edited strings. */
function reach(view: View, target: string, upstream: string): Reach {
  const keyOf = ({ span }: Use) => span && `${span.file}:${span.start}`;
  const [edited, overridden] = [movedBy(view, target, upstream), overriddenBy(view, target, upstream)];
  const strings = new Set(edited.flatMap((use) => keyOf(use) ?? []));
  const isMoved = (use: Use): boolean => strings.has(keyOf(use) ?? '') || overridden.includes(use);
  const others = targets(view).filter((other) => other !== target);
  const dependents = others.filter((other) => usesOfTarget(view, other).some(isMoved));
  return {
    dependents,
    parts: others.filter((other) => !dependents.includes(other) && versionedByValues(view, other).some(isMoved)),
  };
}

/** Helmfile refuses to run with a lock that has no entry for a release. */
function staleLocks(view: View, paths: readonly string[]): Finding[] {
  return paths.flatMap((target) =>
    usesOfTarget(view, target).flatMap(({ locked, reference, release }): Finding[] => {
      if (!locked || locked.entry || !reference || release.status !== 'installed') return [];
      const message = `${locked.file} has no entry for ${release.chart} ${release.version ?? 'at any version'}, so helmfile fails.`;
      const remedy = 'Run `helmfile deps`.';
      return [{ rule: 'unlocked', severity: 'error', message, remedy, ...placeOf(reference), targets: [target] }];
    }),
  );
}

/** Notes the values files that keep a version of their own while the helmfile's moves. */
async function notMoved({ before, after }: States, target: string): Promise<Finding[]> {
  const referencesIn = (view: View) => read(view, target)?.references ?? [];
  const isOld = (owner: string, text: string): boolean =>
    referencesIn(before).some((reference) => reference.owner === owner && reference.remote.text === text);
  const moved = referencesIn(after).filter(({ owner, remote }) => owner === target && !isOld(owner, remote.text));
  return referencesIn(after)
    .filter(({ owner, remote }) => owner !== target && isOld(owner, remote.text))
    .filter(({ remote }) =>
      moved.some((reference) => reference.remote.upstream === remote.upstream && reference.remote.text !== remote.text),
    )
    .map((reference) => ({
      rule: 'overridden',
      severity: 'note',
      message: `This file keeps ${reference.remote.addon} at ${reference.remote.version}.`,
      remedy: 'Pin that file to move it.',
      ...placeOf(reference),
    }));
}

export const helmfile = defineFormat({
  description: 'helmfile',
  targets,
  read,
  setVersion: moveHelmfile,
  inheritance: { ...NO_INHERITANCE, reach },
  // A helmfile reads its values files, but they are not its bases: each is the target for its own environments.
  isBase: () => false,
  sharesReleases: true,
  checks: [staleLocks],
  reviews: [notMoved],
});
