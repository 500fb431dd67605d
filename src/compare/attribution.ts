// Several targets can lead to one deployment, and one object can concern two. This decides where each is reported.
import { groupBy } from '../base/collections.ts';
import { textAt, type Mapping } from '../data/access.ts';
import { directoryOf, graphsOf, type Instance, type Side } from '../graph/graph.ts';
import { haveSameFiles } from '../graph/pairing.ts';
import type { Manifest } from '../kube/deployer.ts';
import { clusterScopedTypes, identify, objectKey } from '../kube/identity.ts';
import type { States } from '../model/format.ts';
import type { ReportSettings } from '../report/compare/comparison.ts';
import { isWithin } from '../tree/paths.ts';
import type { Difference, Selection } from './compare-states.ts';

export interface Attribution<T extends Selection = Selection> {
  /** The selection whose path the report is listed under. */
  owner: T;
  /** The paths of the others that stand for the deployment: its own file or directory, and the directory that holds it. */
  otherPaths: string[];
}

/** The differences that follow from `starts`, nearest first, each with its distance. */
function descendants(starts: readonly Difference[]): Map<Difference, number> {
  const depths = new Map(starts.map((difference) => [difference, 0]));
  for (const [{ children }, depth] of depths) {
    for (const child of children) if (!depths.has(child)) depths.set(child, depth + 1);
  }
  return depths;
}

/** Whether the instance is a kustomization at `path` that nothing deploys, and that includes files from elsewhere. */
function isOverlayAt(states: States, path: string, instance: Instance): boolean {
  const isRoot = !instance.deployment.origin && directoryOf(instance) === path;
  return isRoot && [...graphsOf(states).after.filesOf(instance)].some((file) => !isWithin(file, path));
}

/** Gives each difference to the selection that a reader would look under. */
export function attribute<T extends Selection & { isNamed?: boolean }>(
  states: States,
  starts: ReadonlyMap<T, Difference[]>,
) {
  const depths = new Map(
    [...starts].map(([selection, own]) => [
      selection,
      selection.isShallow ? new Map(own.map((start) => [start, 0])) : descendants(own),
    ]),
  );
  const claims = [...depths].flatMap(([selection, own]) =>
    [...own].map(([difference, depth]) => {
      const { path, isNamed } = selection;
      const { before, after } = difference.instances;
      const instances = after.length > 0 ? after : before;
      const isContent = instances.some((instance) => directoryOf(instance) === path);
      const isPlace = instances.some(({ deployment }) => deployment.place.file === path);
      const isEdited =
        depth === 0 &&
        states.after.tree.read(path) !== undefined &&
        !haveSameFiles([states.before, states.after], [path], [path]);
      // If an overlay patches a release from its base, the difference is attributed to the overlay.
      const isOverlay = depth === 1 && instances.some(({ parent }) => parent && isOverlayAt(states, path, parent));
      const rank = [isNamed, isContent, isOverlay, isEdited && isPlace, isEdited, isPlace, true].findIndex(Boolean);
      const isHolder = depth === 1 && states.after.tree.locate(path)?.type === 'directory';
      return { difference, selection, depth, rank, standsForIt: isContent || isPlace || isEdited || isHolder };
    }),
  );
  const attributions = new Map<Difference, Attribution<T>>();
  for (const [difference, own] of groupBy(claims, (claim) => claim.difference)) {
    const [best, ...others] = own.sort((a, b) => a.rank - b.rank || a.depth - b.depth);
    const otherPaths = others.filter(({ standsForIt }) => standsForIt).map(({ selection }) => selection.path);
    attributions.set(difference, { owner: best.selection, otherPaths });
  }
  return { attributions, reachedBy: new Map([...depths].map(([selection, own]) => [selection, [...own.keys()]])) };
}

function moveManifests(
  from: Difference,
  to: Difference,
  sides: readonly Side[],
  moves: (manifest: Manifest) => boolean,
): void {
  for (const side of sides) {
    to[side] = [...from[side].filter(moves), ...to[side]];
    from[side] = from[side].filter((manifest) => !moves(manifest));
  }
}

/** The edit of an Application or a HelmRelease is shown with its effect, and so is that of its source if it is the only user. */
function moveDeployerObjects(parent: Difference): void {
  const children = parent.children.filter((child) => child !== parent && !child.children.includes(parent));
  const originOf = ({ instances }: Difference) => [...instances.after, ...instances.before][0]?.deployment.origin;
  const byOrigin = groupBy(children, (child) => `${originOf(child)?.kind}/${originOf(child)?.name}`);
  for (const [origin, [child, second]] of byOrigin) {
    const isOrigin = (body: Mapping): boolean =>
      `${textAt(body, 'kind')}/${textAt(body, 'metadata', 'name')}` === origin;
    const isSource = (body: Mapping): boolean =>
      children.length === 1 && textAt(body, 'apiVersion')?.startsWith('source.toolkit.') === true;
    if (!second) moveManifests(parent, child, ['before', 'after'], ({ body }) => isOrigin(body) || isSource(body));
  }
}

/** An object that one deployment hands over to another is judged where it arrives, as an update and not as a removal. */
function moveHandedOver(related: readonly Difference[], { namespace }: ReportSettings): void {
  if (related.length < 2) return;
  const clusterScoped = clusterScopedTypes(
    related.flatMap(({ before, after }) => [...before, ...after].map(({ body }) => body)),
  );
  const keyOf = ({ body }: Manifest): string => objectKey(identify(body, clusterScoped, namespace).id);
  const only = (difference: Difference, side: Side, other: Side): string[] => {
    const others = new Set(difference[other].map(keyOf));
    return difference[side].map(keyOf).filter((key) => !others.has(key));
  };
  const receivers = new Map(
    related.flatMap((difference) => only(difference, 'after', 'before').map((key) => [key, difference] as const)),
  );
  for (const giver of related) {
    const leaving = only(giver, 'before', 'after').filter((key) => receivers.has(key));
    for (const [receiver, keys] of groupBy(leaving, (key) => receivers.get(key))) {
      if (receiver) moveManifests(giver, receiver, ['before'], (manifest) => keys.includes(keyOf(manifest)));
    }
  }
}

/** Assigns each object that several differences share to the one difference that reports it. */
export function moveSharedObjects(attributions: ReadonlyMap<Difference, Attribution>, settings: ReportSettings): void {
  const differences = [...attributions.keys()];
  for (const own of groupBy(differences, (difference) => attributions.get(difference)?.owner).values()) {
    for (const related of groupBy(own, ({ cluster }) => cluster).values()) moveHandedOver(related, settings);
  }
  for (const parent of differences) {
    // A directory with a deployer of its own is left out: its old deployer may prune before the new one has synced.
    const releases = parent.children.filter(
      (child) => child !== parent && child.cluster === parent.cluster && !child.instances.before.some(directoryOf),
    );
    moveHandedOver([parent, ...releases], settings);
  }
  for (const parent of differences) moveDeployerObjects(parent);
}
