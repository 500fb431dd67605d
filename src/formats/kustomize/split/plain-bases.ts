// An overlay gets nothing from a plain base but its objects. If those are proven equal, so is the overlay.
import { isPlugin, isResource } from '../../../engines/kustomize/read/fields.ts';
import { valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { View } from '../../../project/project.ts';

/** Other fields hand things to an overlay that no render shows: vars, configurations, earlier names, hashes to come. */
const PLAIN = /^(resources|bases|components|patches.*|namespace|labels|common.*|replicas|images)$/;

function showsAll(graph: Graph, base: Kustomization): boolean {
  return graph
    .closure(base.dir)
    .kustomizations.every(
      (kustomization) =>
        kustomization.steps.every(({ field }) => PLAIN.test(field)) &&
        !graph.filesOf(kustomization).some((file) => graph.view.tree.read(file)?.includes('local-config')),
    );
}

/** Whether it is sure to build as far as files go, and is blind to the order of what it gets. */
function isOrdinary({ problems, entries, steps, data }: Kustomization): boolean {
  const hasAllFiles = problems.length === 0 && entries.every(({ local, reference }) => local ?? reference);
  return hasAllFiles && !steps.some(isPlugin) && !valueOf(data, 'sortOptions');
}

/** The bases inside which lies every change that reaches the target. Undefined unless their renders tell all. */
export function plainBases(before: View, after: View, target: string): string[] | undefined {
  const graph = graphOf(before);
  const isUnchanged = (kustomization: Kustomization): boolean =>
    graph
      .filesOf(kustomization)
      .every((file) => after.tree.read(file)?.equals(before.tree.read(file) ?? Buffer.alloc(0)));
  const [outer, bases] = [new Set([graph.existing(target)]), new Set<Kustomization>()];
  for (const kustomization of outer) {
    if (!isUnchanged(kustomization) || !isOrdinary(kustomization)) return undefined;
    for (const entry of kustomization.entries) {
      const child = graph.child(entry);
      if (child) (isResource(entry.step) && !isUnchanged(child) ? bases : outer).add(child);
    }
  }
  return [...bases].every((base) => showsAll(graph, base)) ? [...bases].map(({ dir }) => dir) : undefined;
}
