import { memoize, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { hasOverrides } from '../../engines/kustomize/build/overrides.ts';
import { outlineKustomization, renderKustomization } from '../../engines/kustomize/build/render.ts';
import { staleNamespaces } from '../../engines/kustomize/read/charts.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { isGenerated, referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Format } from '../../model/format.ts';
import { deployersOf } from './deployers.ts';
import { adoptTemplate } from './envsubst/template.ts';
import { fixKustomizations } from './fix.ts';
import { tagsLeftBehind } from './images/image-tags.ts';
import { moveKustomization, pinnedUpstreams, substituteKustomization, unpinKustomization } from './move.ts';
import { deadOverrides } from './overrides/dead-overrides.ts';
import { versionPatches } from './overrides/version-patches.ts';
import { imageOwnerOfOriginals } from './split/detach.ts';
import { divergenceOf, sharedTagsOf } from './split/divergence.ts';
import { isRootOverlayCopy } from './split/overlay-copy.ts';
import { reachOf } from './split/ownership.ts';
import { plainBases } from './split/plain-bases.ts';

export const kustomize: Format = {
  targets: (view) =>
    graphOf(view)
      .all()
      .flatMap(({ dir, marks }) => (isGenerated(marks) ? [] : [dir])),
  isTarget: (view, path) =>
    view.tree.locate(path)?.type === 'directory' && graphOf(view).kustomization(path) !== undefined,

  read(view, target) {
    const { kustomizations, problems } = graphOf(view).closure(target);
    return {
      references: referencesIn(kustomizations),
      problems,
    };
  },

  inputs(view, target) {
    const graph = graphOf(view);
    return unique(graph.closure(target).kustomizations.flatMap((kustomization) => graph.filesOf(kustomization)));
  },

  render: renderKustomization,
  outline: outlineKustomization,
  move: moveKustomization,
  substitute: substituteKustomization,
  reach: (view, target, upstream) => reachOf(graphOf(view), target, upstream),
  provenBy: plainBases,
  pinned: pinnedUpstreams,
  unpin: unpinKustomization,
  fix: fixKustomizations,
  adopt: adoptTemplate,

  async review(sides, target, fetcher, isRendered) {
    const [dead, tags, counts] = await Promise.all([
      deadOverrides(sides, target, fetcher),
      tagsLeftBehind(sides, target, fetcher),
      isRendered,
    ]);
    return [...(counts ? dead : []), ...tags];
  },

  deployments: (view, target) =>
    deployersOf(view)
      .filter(({ dir, overrides }) => dir === target && hasOverrides(overrides))
      .map(({ name, overrides }) => ({
        name,
        render: (side, fetcher) => renderKustomization(side, target, fetcher, { overrides }),
      })),

  async checkOnline(view, targets, fetcher) {
    const graph = graphOf(view);
    const rootsOf = (target: string) =>
      graph.closure(target).kustomizations.filter((kustomization) => isRootOverlayCopy(graph, kustomization));
    // Where upstream cannot be read, the reference's own check says so.
    const imageOwner = await imageOwnerOfOriginals({ view, fetcher }, unique(targets.flatMap(rootsOf))).catch(
      asFailure,
    );
    if (imageOwner instanceof Failure) return [];
    return targets.flatMap((target) =>
      rootsOf(target)
        .flatMap((root) => sharedTagsOf(graph, root, imageOwner))
        .map((finding) => ({ ...finding, targets: [target] })),
    );
  },

  check(view, targets) {
    const graph = graphOf(view);
    const findingsIn = (kustomization: Kustomization): Finding[] => [
      ...(kustomization.marks.copyOf || kustomization.marks.copies.length > 0
        ? divergenceOf(graph, kustomization)
        : []),
      ...(kustomization.marks.namespaceFrom ? staleNamespaces(graph, kustomization) : []),
      ...versionPatches(graph, kustomization),
    ];
    const known = new Map<Kustomization, Finding[]>();
    // The targets have been read, and mostly nothing is wrong with any layer of theirs.
    if (
      graph
        .loaded()
        .every((kustomization) => memoize(known, kustomization, () => findingsIn(kustomization)).length === 0)
    )
      return [];
    return targets.flatMap((target) =>
      graph
        .closure(target)
        .kustomizations.flatMap((kustomization) => memoize(known, kustomization, () => findingsIn(kustomization)))
        .map((finding) => ({ ...finding, targets: [target] })),
    );
  },
};
