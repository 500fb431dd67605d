// Which kustomizations are a target's own to edit, and which other targets inherit from it.
import { isPlugin, isResource } from '../../../engines/kustomize/read/fields.ts';
import { valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import { isGenerated, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../../gitops/deployments.ts';
import type { Reach } from '../../../model/format.ts';
import type { View } from '../../../project/project.ts';
import { isWithin, leavesTree } from '../../../tree/paths.ts';
import { pinnedBy, rootOf } from './overlay-copy.ts';

/** Other fields pass on state that a render does not show: vars, configurations, earlier names, pending hashes. */
const PLAIN = /^(resources|bases|components|patches.*|namespace|labels|common.*|replicas|images)$/;

/** A plain base passes only its objects to an overlay. If the base renders the same, so does the overlay. */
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
  const isUnchanged = (kustomization: Kustomization): boolean =>
    graph
      .filesOf(kustomization)
      .every((file) => after.tree.read(file)?.equals(before.tree.read(file) ?? Buffer.alloc(0)));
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
      const isOurs =
        child.isComponent && !below.has(child) && graph.usersOf(child.dir).every((user) => moving.has(user));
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

  const users = [...reached].filter((kustomization) => !isGenerated(kustomization.marks));
  const parts = new Set(
    users.flatMap(({ dir }) => ownKustomizations(graph, dir).filter((own) => own.dir !== dir)).map(({ dir }) => dir),
  );
  return {
    dependents: users.map(({ dir }) => dir).filter((dir) => dir !== target && !parts.has(dir)),
    parts: [...parts],
  };
}
