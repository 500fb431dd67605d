// How overlays build on their bases.
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { deployedDirectories } from '../../gitops/deployments.ts';
import type { Layering } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { substituteKustomization } from './move.ts';
import { plainBases } from './split/plain-bases.ts';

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
};

export function isBaseKustomization(view: View, dir: string): boolean {
  const isIncluded =
    !layering.isOutermost(view, dir) || originalDirectories(view).has(dir) || layering.isComponent(view, dir);
  return isIncluded && !deployedDirectories(view).includes(dir);
}
