// What `sync` does for kustomizations.
import { isDeepStrictEqual } from 'node:util';
import { unique, uniqueBy } from '../../base/collections.ts';
import { asFailure } from '../../base/failure.ts';
import { isImage } from '../../engines/kustomize/read/fields.ts';
import { textOf } from '../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { placeOfStep, referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../kube/finding.ts';
import type { PlanContext, Reference } from '../../model/format.ts';
import { parseLockKey } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { bareVersion, isDowngrade } from '../../versions/version.ts';
import { commitIn, currentImages, imageEntriesIn, imageName, repeatsCommit, tagNumber } from './images/addon-images.ts';
import { setImageTags, tagWarning } from './images/image-tags.ts';
import { ownTagHolders, withDependents } from './move.ts';
import type { KeepsOwnFile } from './split/carry-over.ts';
import { refreshCopiedFiles } from './split/copy.ts';
import { imageOwnerOfOriginals, refresh, relatedCopies } from './split/detach.ts';
import { divergenceOf, reconnectCopies, sharedTagsOf } from './split/divergence.ts';
import { isRootOverlayCopy } from './split/overlay-copy.ts';

/** Earlier states of the project, which can show what someone has edited by hand. */
export interface History {
  /** The files and the lock as the command found them. */
  before: View;
  /** The files at the last commit and at the one before, where those exist. */
  committed: View[];
}

/** Whether a directory is among those to repair. */
type Covers = (dir: string) => boolean;

interface Fixes {
  /** The targets whose render is meant to change. */
  changed: string[];
  /** What is left for the user to decide. */
  findings: Finding[];
}

/** The directories of these kustomizations, and of all that include or copy them. */
function dependentsOf(graph: Graph, scope: readonly Kustomization[]): string[] {
  const reached = new Set(scope);
  for (const base of reached) {
    const copies = graph.overlayCopies().filter((copy) => graph.lineage(copy).includes(base));
    for (const next of [...graph.usersOf(base.dir), ...copies]) reached.add(next);
  }
  return [...reached].map(({ dir }) => dir);
}

/** If a base now names another upstream file, an overlay copy switches to it only if its version has that file. */
async function filesToKeep(
  { fetcher }: PlanContext,
  graph: Graph,
  scope: readonly Kustomization[],
): Promise<KeepsOwnFile> {
  const wanted: Remote[] = [];
  for (const base of scope) divergenceOf(graph, base, (remote) => wanted.push(remote) === 0);
  const lacks = async (remote: Remote): Promise<string[]> => {
    const failure = await fetcher.current(remote).then(() => undefined, asFailure);
    if (failure && !failure.isMissing) throw failure;
    return failure ? [remote.text] : [];
  };
  const missing = (await Promise.all(wanted.map(lacks))).flat();
  return ({ text }) => missing.includes(text);
}

async function fixSplits(context: PlanContext, covers: Covers): Promise<string[]> {
  const { view } = context;
  const graph = graphOf(view);
  const roots = graph.overlayCopies().filter((base) => covers(base.dir) && isRootOverlayCopy(graph, base));
  const imageOwner = await imageOwnerOfOriginals(context, roots);
  const isDiverged = (base: Kustomization): boolean =>
    [...divergenceOf(graph, base), ...sharedTagsOf(graph, base, imageOwner)].length > 0;
  const diverged = graph.all().filter((base) => covers(base.dir) && isDiverged(base));
  if (diverged.length === 0) return [];

  const around = unique(diverged.flatMap(({ dir }) => relatedCopies(graph, dir)));
  const [inside, outside] = [around.filter(({ dir }) => covers(dir)), around.filter(({ dir }) => !covers(dir))];
  const alsoDiverged = outside.filter(isDiverged);
  const dependents = [dependentsOf(graph, diverged), dependentsOf(graph, alsoDiverged)] as const;
  const keepsOwnFile = await filesToKeep(context, graph, [...diverged, ...alsoDiverged]);
  const refreshAll = (copies: readonly Kustomization[]): void => {
    // Refreshing one overlay copy can split a base that another one copies, so a second round is needed.
    for (const done of [new Set<string>(), new Set<string>()]) {
      for (const { dir } of copies) refresh({ ...context, imageOwner, keepsOwnFile }, dir, done);
    }
  };
  const originals = unique(
    outside.flatMap((root) =>
      graph
        .lineage(root)
        .slice(1)
        .flatMap(({ dir }) => graph.reachable(dir)),
    ),
  );
  for (const { dir, marks } of diverged) {
    if (!marks.copyOf) refreshCopiedFiles(context, graphOf(view).existing(dir));
  }
  refreshAll(inside);
  // A repair that rearranges a shared base reaches all its overlays, so their copies have to follow.
  if (originals.every(({ dir, text }) => graphOf(view).kustomization(dir)?.text === text)) return dependents[0];
  refreshAll(around);
  return dependents.flat();
}

/** Whether the reference was just moved from version `old`, so that a tag at `old` is a leftover and not a choice. */
function cameFrom({ remote, owner }: Reference, old: string, view: View, { before, committed }: History): boolean {
  const users = (side: View): Reference[] =>
    referencesIn(graphOf(side).all()).filter(
      (other) =>
        other.remote.upstream === remote.upstream && bareVersion(before.lock.releaseOf(other.remote) ?? '') === old,
    );
  const isOwn = (other: Reference): boolean => other.owner === owner;
  if (committed.some((side) => users(side).some(isOwn)) && !users(view).some(isOwn)) return true;
  // If the edit is already committed, its only trace is a version that the lock does not have yet.
  return (
    !before.lock.get(remote) &&
    (isDowngrade(bareVersion(view.lock.releaseOf(remote) ?? ''), old) || users(view).length === 0)
  );
}

/** After a bot has edited a URL, moves the image tags that repeated its old version, and warns of other stale tags. */
async function fixTagsOf(context: PlanContext, history: History, reference: Reference, fixes: Fixes): Promise<void> {
  const { view } = context;
  const { remote, owner } = reference;
  const version = bareVersion(view.lock.releaseOf(remote) ?? '');
  const locked = history.before.lock.releasesOf(remote.upstream);
  const others = locked.map(bareVersion).filter((other) => other !== version);
  if (others.length === 0 || view.lock.isFloating(remote)) return;
  const isAtOther = (image: unknown): boolean => others.includes(tagNumber(image) ?? '');
  const dirs = withDependents(view, owner, remote.upstream);
  const scope = ownTagHolders(view, dirs).filter((overlay) => imageEntriesIn([overlay]).some(isAtOther));
  const addon = scope.length > 0 ? await currentImages(context, scope, [reference]) : undefined;
  for (const overlay of scope) {
    const steps = overlay.steps.filter(
      (step) => isImage(step) && isAtOther(step.value) && addon?.tagsOf(imageName(step.value)),
    );
    // A tag that a split has tied to the version always moves with it.
    const shouldMove = (image: unknown): boolean =>
      overlay.marks.holds === remote.upstream || cameFrom(reference, tagNumber(image) ?? '', view, history);
    const behind = steps.filter(({ value }) => shouldMove(value));
    for (const step of steps.filter((step) => !behind.includes(step))) {
      const message = `The image ${imageName(step.value)} stays at ${tagNumber(step.value)}, while ${remote.addon} is at ${version}.`;
      const remedy = 'Unless that is intended, set the tag that matches the version.';
      fixes.findings.push(tagWarning(placeOfStep(overlay, step), message, remedy));
    }
    if (behind.length === 0) continue;
    const isBehind = (image: unknown): boolean => behind.some(({ value }) => isDeepStrictEqual(value, image));
    setImageTags(context, [overlay], { version: addon?.version, commit: undefined }, isBehind);
    fixes.changed.push(...dependentsOf(graphOf(view), [graphOf(view).existing(overlay.dir)]));
  }
}

/** After a bot has edited a commit in a URL, moves the image tags that repeated the commit that the lock had. */
function fixCommitTagsOf(context: PlanContext, { before }: History, { remote, owner }: Reference, fixes: Fixes): void {
  const { view } = context;
  const commit = commitIn(remote.version);
  if (!commit) return;
  const locked = [...before.lock.entries.keys()].map(parseLockKey);
  const others = locked.flatMap(({ upstream, version }) =>
    upstream === remote.upstream && version !== commit ? (commitIn(version) ?? []) : [],
  );
  if (others.length === 0) return;
  const inUse = new Set(referencesIn(graphOf(view).all()).map((reference) => reference.remote.version));
  for (const overlay of ownTagHolders(view, withDependents(view, owner, remote.upstream))) {
    // A tag at a commit that is still in use may be a choice, unless a split has tied the tag to the version.
    const left = others.filter((old) => overlay.marks.holds === remote.upstream || !inUse.has(old));
    const isBehind = (image: unknown): boolean =>
      !textOf(image, 'digest') && left.some((old) => repeatsCommit(textOf(image, 'newTag'), old));
    if (!imageEntriesIn([overlay]).some(isBehind)) continue;
    setImageTags(context, [overlay], { version: undefined, commit }, isBehind);
    fixes.changed.push(...dependentsOf(graphOf(view), [graphOf(view).existing(overlay.dir)]));
  }
}

export async function fixKustomizations(context: PlanContext, history: History, covers: Covers): Promise<Fixes> {
  const overlays = reconnectCopies(context, covers);
  const changed = await fixSplits(context, covers);
  const graph = graphOf(context.view);
  const reconnected = dependentsOf(
    graph,
    overlays.map((dir) => graph.existing(dir)),
  );
  const fixes: Fixes = { changed: [...changed, ...reconnected], findings: [] };
  const all = graph.all();
  const scope = all.filter(({ dir }) => covers(dir));
  const references = imageEntriesIn(all).some(tagNumber) ? referencesIn(scope) : [];
  for (const reference of references) await fixTagsOf(context, history, reference, fixes);
  for (const reference of referencesIn(scope)) fixCommitTagsOf(context, history, reference, fixes);
  return { ...fixes, findings: uniqueBy(fixes.findings, ({ file, line }) => `${file}:${line}`) };
}
