import { memoize, once, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { outlineKustomization } from '../../engines/kustomize/build/render.ts';
import { staleNamespaces } from '../../engines/kustomize/read/charts.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { isGenerated, referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../gitops/deployments.ts';
import type { Finding } from '../../kube/finding.ts';
import { plainDeployment } from '../../model/deployment.ts';
import { defineFormat, type Layering, type Reading } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { perView, perViewAndKey, type View } from '../../project/project.ts';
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
import { versionPatches } from './overrides/version-patches.ts';
import { refusedFields } from './refused-fields.ts';
import { imageOwnerOfOriginals } from './split/detach.ts';
import { divergenceOf, sharedTagsOf } from './split/divergence.ts';
import { isRootOverlayCopy } from './split/overlay-copy.ts';
import { plainBases } from './split/ownership.ts';
import { checkWorkarounds } from './workarounds.ts';

// How overlays build on their bases.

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

function checkKustomizations(view: View, targets: readonly string[]): Finding[] {
  const graph = graphOf(view);
  const known = new Map<Kustomization, Finding[]>();
  const findingsIn = (kustomization: Kustomization): Finding[] =>
    memoize(known, kustomization, () => [
      ...(kustomization.marks.copyOf || kustomization.marks.copies.length > 0
        ? divergenceOf(graph, kustomization)
        : []),
      ...(kustomization.marks.namespaceFrom ? staleNamespaces(graph, kustomization) : []),
      ...versionPatches(graph, kustomization),
    ]);
  // Usually nothing is wrong with any kustomization, and then no target needs to be walked again.
  if (graph.loaded().every((kustomization) => findingsIn(kustomization).length === 0)) return [];
  return targets.flatMap((target) =>
    graph
      .closure(target)
      .kustomizations.flatMap(findingsIn)
      .map((finding) => ({ ...finding, targets: [target] })),
  );
}

async function checkSharedTags(view: View, targets: readonly string[], fetcher?: Fetcher): Promise<Finding[]> {
  if (!fetcher) return [];
  const graph = graphOf(view);
  const copiesIn = (dir: string) =>
    graph.closure(dir).kustomizations.filter((kustomization) => isRootOverlayCopy(graph, kustomization));
  const imageOwner = await imageOwnerOfOriginals({ view, fetcher }, unique(targets.flatMap(copiesIn))).catch(asFailure);
  // A failure to read upstream is already reported by the check of the reference.
  if (imageOwner instanceof Failure) return [];
  return targets.flatMap((target) =>
    copiesIn(target)
      .flatMap((copy) => sharedTagsOf(graph, copy, imageOwner))
      .map((finding) => ({ ...finding, targets: [target] })),
  );
}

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
  checks: [refusedFields, checkKustomizations, checkSharedTags, checkWorkarounds],
  reviews: [
    deadOverrides,
    driftingPatches,
    pluginChanges,
    lostPatchTargets,
    (states, target) => tagsLeftBehind(states, target, states.fetcher),
  ],
});
