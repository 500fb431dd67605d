// Which kustomizations are a target's own to edit, and which other targets inherit from it.
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { isGenerated, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../../gitops/deployments.ts';
import type { Reach } from '../../../model/format.ts';
import { isWithin, leavesTree } from '../../../tree/paths.ts';
import { pinnedBy, rootOf } from './overlay-copy.ts';

/** The target, and the kustomizations inside its directory that nothing else includes or deploys. */
export function ownKustomizations(graph: Graph, target: string): Kustomization[] {
  const own = new Set(graph.closure(target).kustomizations.filter(({ dir }) => isWithin(dir, target)));
  const isOurs = (user: Kustomization): boolean => graph.lineage(user).some((kustomization) => own.has(kustomization));
  const isShared = ({ dir }: Kustomization): boolean =>
    dir !== target && (!graph.usersOf(dir).every(isOurs) || deployedDirectories(graph.view).includes(dir));
  for (let shared = [...own].find(isShared); shared; shared = [...own].find(isShared)) own.delete(shared);
  return [...own];
}

/** The components that only the dependents of `target` use, which can therefore move with them. */
export function componentsOf(graph: Graph, target: string, dependents: readonly string[]): Kustomization[] {
  const below = new Set(graph.closure(target).kustomizations);
  const moving = new Set(dependents.flatMap((dir) => ownKustomizations(graph, dir)));
  const found = new Set<Kustomization>();
  for (const user of moving) {
    for (const child of graph.children(user)) {
      const isOurs = child.isComponent && !below.has(child) && graph.usersOf(child.dir).every((one) => moving.has(one));
      if (!isOurs || moving.has(child) || leavesTree(child.dir)) continue;
      moving.add(child);
      found.add(child);
    }
  }
  return [...found];
}

export function reachOf(graph: Graph, target: string, upstream: string): Reach {
  const kustomization = graph.kustomization(target);
  if (!kustomization) return { dependents: [], parts: [] };
  // An overlay that has pinned another addon still inherits this one, through its copy of the target.
  const copies = graph
    .overlayCopies()
    .filter(
      (copy) => graph.lineage(copy).includes(kustomization) && !pinnedBy(graph, rootOf(graph, copy)).has(upstream),
    );
  const reached = new Set([kustomization, ...copies]);
  for (const { dir } of reached) for (const user of graph.usersOf(dir)) reached.add(user);

  const users = [...reached].filter((one) => !isGenerated(one.marks));
  const parts = new Set(
    users.flatMap(({ dir }) => ownKustomizations(graph, dir).filter((own) => own.dir !== dir)).map(({ dir }) => dir),
  );
  return {
    dependents: users.map(({ dir }) => dir).filter((dir) => dir !== target && !parts.has(dir)),
    parts: [...parts],
  };
}
