// Kustomizations, each directory as a target.
import { once, unique } from '../../base/collections.ts';
import { outlineKustomization } from '../../engines/kustomize/build/render.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { isGenerated, referencesIn } from '../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../gitops/deployments.ts';
import { plainDeployment } from '../../model/deployment.ts';
import { defineFormat, type Layering, type Reading } from '../../model/format.ts';
import { perView, perViewAndKey, type View } from '../../project/project.ts';
import { CHECKS } from './checks.ts';
import { tagsLeftBehind } from './images/image-tags.ts';
import {
  carrySettings,
  differsInSettings,
  moveKustomization,
  pinnedUpstreams,
  reachOfKustomization,
  substituteKustomization,
  unpinKustomization,
} from './move.ts';
import { resourcePatchReferences } from './objects/resource-patches.ts';
import { patchReferences } from './objects/versions.ts';
import { deadOverrides } from './overrides/dead-overrides.ts';
import { lostPatchTargets } from './overrides/lost-patch-targets.ts';
import { driftingPatches } from './overrides/patch-drift.ts';
import { pluginChanges } from './overrides/plugin-changes.ts';
import { plainBases } from './split/ownership.ts';

const originalDirectories = perView((view) => {
  const graph = graphOf(view);
  return new Set(graph.overlayCopies().map((copy) => graph.originalOf(copy)?.dir));
});

export const layering: Layering = {
  listFile: (view, dir) => graphOf(view).kustomization(dir)?.file,
  isComponent: (view, dir) => graphOf(view).kustomization(dir)?.isComponent === true,
  isOutermost: (view, dir) => graphOf(view).usersOf(dir).length === 0,
  baseDirectories(view, dir) {
    const graph = graphOf(view);
    return graph.reachable(dir).flatMap((layer) => graph.lineage(layer).map((base) => base.dir));
  },
  lineageFiles(view, dir) {
    const graph = graphOf(view);
    const layers = new Set(graph.reachable(dir));
    for (const layer of layers) {
      const original = graph.originalOf(layer);
      for (const next of original ? graph.reachable(original.dir) : []) layers.add(next);
    }
    return [...layers].flatMap((layer) => graph.filesOf(layer));
  },
  plainBases,
  substitute: substituteKustomization,
  differsInSettings,
  carrySettings,
};

function isBaseKustomization(view: View, dir: string): boolean {
  const isIncluded =
    !layering.isOutermost(view, dir) || originalDirectories(view).has(dir) || layering.isComponent(view, dir);
  return isIncluded && !deployedDirectories(view).includes(dir);
}

const readTarget = perViewAndKey((view: View, dir: string): Reading | undefined => {
  const graph = graphOf(view);
  if (view.tree.locate(dir)?.type !== 'directory' || !graph.kustomization(dir)) return undefined;
  const { kustomizations, problems } = graph.closure(dir);
  const references = once(() => [
    ...referencesIn(kustomizations),
    ...patchReferences(view, dir, kustomizations),
    ...resourcePatchReferences(view, kustomizations),
  ]);
  return {
    // References are found lazily: the gate needs the inputs of every kustomization, but the versions of only a few.
    get references() {
      return references();
    },
    problems,
    inputs: () => unique(kustomizations.flatMap((kustomization) => graph.filesOf(kustomization))),
    deployments: () => [plainDeployment(dir)],
  };
});

export const kustomize = defineFormat({
  description: 'kustomization directory',
  targets: (view) =>
    graphOf(view)
      .all()
      .flatMap(({ dir, marks }) => (isGenerated(marks) ? [] : [dir])),
  read: readTarget,
  setVersion: moveKustomization,
  inheritance: {
    reach: reachOfKustomization,
    overridden: pinnedUpstreams,
    removeOverride: unpinKustomization,
  },
  layering,
  isBase: isBaseKustomization,
  isDirectory: true,
  buildsAlone: true,
  outline: outlineKustomization,
  checks: CHECKS,
  reviews: [
    deadOverrides,
    driftingPatches,
    pluginChanges,
    lostPatchTargets,
    (states, target) => tagsLeftBehind(states, target, states.fetcher),
  ],
});
