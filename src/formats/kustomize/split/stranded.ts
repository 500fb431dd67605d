// An overlay copy that nothing includes. Its versions look pinned, but none of them is deployed.
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../../gitops/deployments.ts';
import type { Finding } from '../../../kube/finding.ts';
import type { PlanContext, Target } from '../../../model/format.ts';
import type { View } from '../../../project/project.ts';
import { dirname, isWithin } from '../../../tree/paths.ts';
import { repoint } from './detach.ts';
import { pinnedBy } from './overlay-copy.ts';

function strandedCopies(graph: Graph): Kustomization[] {
  return graph
    .overlayCopies()
    .filter(({ dir }) => graph.usersOf(dir).length === 0 && !deployedDirectories(graph.view).includes(dir));
}

export function strandedFindings(view: View, targets: readonly Target[]): Finding[] {
  const graph = graphOf(view);
  return strandedCopies(graph).flatMap(({ dir, file }): Finding[] => {
    const overlay = targets.findLast(({ path }) => isWithin(dir, path))?.path;
    if (overlay === undefined) return [];
    const message = `No kustomization includes this copy, so ${overlay} does not get the version that it pins.`;
    const remedy = `After a merge, run \`addonpin sync\`. If this remains, delete ${dir} and pin ${overlay} again.`;
    return [{ rule: 'split-diverged', severity: 'error', message, remedy, file, line: 1, targets: [overlay] }];
  });
}

/**
 * One branch removes an overlay's last pin, and with it the copy, while another pins a second addon in that copy. Git keeps
 * the copy, less the first addon's directory, but points the overlay at the base. This points the overlay back at the copy.
 * Returns the overlays that it has edited.
 */
export function reconnectCopies(context: PlanContext, covers: (dir: string) => boolean): string[] {
  const stranded = strandedCopies(graphOf(context.view)).filter(({ dir }) => covers(dir));
  return stranded.flatMap(({ dir }) => {
    const graph = graphOf(context.view);
    const copy = graph.existing(dir);
    const [overlay, original] = [graph.kustomization(dirname(dir)), graph.originalOf(copy)];
    // A copy that is whole was left behind by a person, who may have meant to unpin the overlay.
    const isMerged = graph.closure(dir).problems.some(({ isMissing }) => isMissing) && pinnedBy(graph, copy).size > 0;
    if (!isMerged || !overlay || !original || !graph.children(overlay).includes(original)) return [];
    repoint(context, overlay, original.dir, dir);
    return [overlay.dir];
  });
}
