// A plain base passes only its objects to an overlay. If the base renders the same, so does the overlay.
import { isPlugin, isResource } from '../../../engines/kustomize/read/fields.ts';
import { valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { View } from '../../../project/project.ts';

/** Other fields pass on state that a render does not show: vars, configurations, earlier names, pending hashes. */
const PLAIN = /^(resources|bases|components|patches.*|namespace|labels|common.*|replicas|images)$/;

function isPlain(graph: Graph, base: Kustomization): boolean {
  const hasLocalConfig = (file: string) => graph.view.tree.read(file)?.includes('local-config');
  return base.steps.every(({ field }) => PLAIN.test(field)) && !graph.filesOf(base).some(hasLocalConfig);
}

/** Whether all its files exist, and its output does not depend on the order of the objects that it receives. */
function isOrdinary({ problems, entries, steps, data }: Kustomization): boolean {
  const hasAllFiles = problems.length === 0 && entries.every(({ local, reference }) => local ?? reference);
  return hasAllFiles && !steps.some(isPlugin) && !valueOf(data, 'sortOptions');
}

/** The bases that contain every change that reaches the target. Undefined unless all of them are plain. */
export function plainBases(before: View, after: View, target: string): string[] | undefined {
  const graph = graphOf(before);
  const isUnchanged = (one: Kustomization): boolean =>
    graph.filesOf(one).every((file) => after.tree.read(file)?.equals(before.tree.read(file) ?? Buffer.alloc(0)));
  const [outer, bases] = [new Set([graph.existing(target)]), new Set<Kustomization>()];
  for (const overlay of outer) {
    if (!isUnchanged(overlay) || !isOrdinary(overlay)) return undefined;
    for (const entry of overlay.entries) {
      const child = graph.child(entry);
      if (child) (isResource(entry.step) && !isUnchanged(child) ? bases : outer).add(child);
    }
  }
  const dirs = [...bases].map(({ dir }) => dir);
  return dirs.every((dir) => graph.reachable(dir).every((base) => isPlain(graph, base))) ? dirs : undefined;
}
