// What `sync` does for kustomizations.
import { isDeepStrictEqual } from 'node:util';
import { unique, uniqueBy } from '../../base/collections.ts';
import { asFailure } from '../../base/failure.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { bareVersion, isDowngrade } from '../../versions/version.ts';
import { lineOf } from '../../yaml/source.ts';
import type { History, Fixes, PlanContext, Reference } from '../../model/format.ts';
import { imageEntriesIn, imageName, imagesNow, tagNumber } from './images/addon-images.ts';
import type { KeepsOwnFile } from './split/carry-over.ts';
import { refreshCopiedFiles } from './split/copied-files.ts';
import { imageOwnerOfOriginals, refresh, overlayCopysAround } from './split/detach.ts';
import { divergenceOf, sharedTagsOf } from './split/divergence.ts';
import { isImage, pathOfStep } from '../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { setImageTags } from './images/image-tags.ts';
import { referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { layersWithOwnTags } from './move.ts';
import { reachOf } from './split/ownership.ts';
import { isRootOverlayCopy } from './split/overlay-copy.ts';

/** These layers and all that are built on them. */
function dependentsOf(graph: Graph, layers: readonly Kustomization[]): string[] {
  const reached = new Set(layers);
  for (const layer of reached) {
    const copies = graph.overlayCopys().filter((copy) => graph.lineage(copy).includes(layer));
    for (const next of [...graph.usersOf(layer.dir), ...copies]) reached.add(next);
  }
  return [...reached].map(({ dir }) => dir);
}

/** Where the original has gone over to another file, a copy follows only if its version has that file. */
async function filesToKeep(
  { fetcher }: PlanContext,
  graph: Graph,
  layers: readonly Kustomization[],
): Promise<KeepsOwnFile> {
  const wanted: Remote[] = [];
  for (const layer of layers) divergenceOf(graph, layer, (remote) => wanted.push(remote) === 0);
  const lacks = async (remote: Remote): Promise<string[]> => {
    const failure = await fetcher.current(remote).then(() => undefined, asFailure);
    if (failure && !failure.isMissing) throw failure;
    return failure ? [remote.text] : [];
  };
  const missing = (await Promise.all(wanted.map(lacks))).flat();
  return ({ text }) => missing.includes(text);
}

async function fixSplits(planning: PlanContext): Promise<string[]> {
  const { view } = planning;
  const graph = graphOf(view);
  const roots = graph.overlayCopys().filter((layer) => isRootOverlayCopy(graph, layer));
  const imageOwner = await imageOwnerOfOriginals(planning, roots);
  const diverged = graph
    .all()
    .filter((layer) => divergenceOf(graph, layer).length + sharedTagsOf(graph, layer, imageOwner).length > 0);
  if (diverged.length === 0) return [];

  const dependents = dependentsOf(graph, diverged);
  const around = unique(diverged.flatMap(({ dir }) => overlayCopysAround(graph, dir)));
  const splitting = { ...planning, imageOwner, keepsOwnFile: await filesToKeep(planning, graph, diverged) };
  for (const { dir, marks } of diverged) {
    if (!marks.copyOf) refreshCopiedFiles(planning, graphOf(view).existing(dir));
  }
  // Mending one stand-in can split a layer that another copies, which the second round catches up with.
  for (const done of [new Set<string>(), new Set<string>()]) {
    for (const { dir } of around) refresh(splitting, dir, undefined, done);
  }
  return dependents;
}

/** Whether the reference has just come from the version `old`, so that a tag at it is no choice of the user's. */
function cameFrom({ remote, owner }: Reference, old: string, view: View, { before, committed }: History): boolean {
  const users = (side: View): Reference[] =>
    referencesIn(graphOf(side).all()).filter(
      (other) =>
        other.remote.upstream === remote.upstream && bareVersion(before.lock.releaseOf(other.remote) ?? '') === old,
    );
  const isOwn = (other: Reference): boolean => other.owner === owner;
  if (committed.some((side) => users(side).some(isOwn)) && !users(view).some(isOwn)) return true;
  // An older edit shows only in a version that the lock does not know yet.
  return (
    !before.lock.get(remote) &&
    (isDowngrade(bareVersion(view.lock.releaseOf(remote) ?? ''), old) || users(view).length === 0)
  );
}

/** After a bot has edited a URL, the image tags that repeated its old version follow it. Others are pointed out. */
async function fixTagsOf(planning: PlanContext, history: History, reference: Reference, fixes: Fixes): Promise<void> {
  const { view } = planning;
  const { remote, owner } = reference;
  const version = bareVersion(view.lock.releaseOf(remote) ?? '');
  const others = history.before.lock
    .releasesOf(remote.upstream)
    .map(bareVersion)
    .filter((one) => one !== version);
  if (others.length === 0 || view.lock.isFloating(remote)) return;
  const isAtOther = (image: unknown): boolean => others.includes(tagNumber(image) ?? '');
  const dirs = [owner, ...reachOf(graphOf(view), owner, remote.upstream).dependents];
  const layers = layersWithOwnTags(view, dirs).filter((layer) => imageEntriesIn([layer]).some(isAtOther));
  const addon = layers.length > 0 ? await imagesNow(planning, layers, [reference]) : undefined;
  for (const layer of layers) {
    const steps = layer.steps.filter(
      (step) => isImage(step) && isAtOther(step.value) && addon?.tagsOf(imageName(step.value)),
    );
    // A tag that a split has tied to the version follows it in any case.
    const follows = (image: unknown): boolean =>
      layer.marks.holds === remote.upstream || cameFrom(reference, tagNumber(image) ?? '', view, history);
    const behind = steps.filter(({ value }) => follows(value));
    for (const step of steps.filter((one) => !behind.includes(one))) {
      fixes.findings.push({
        rule: 'image-tag',
        severity: 'warning',
        message: `The image ${imageName(step.value)} stays at ${tagNumber(step.value)}, while ${remote.addon} is at ${version}.`,
        remedy: 'Unless that is meant, set the tag that goes with the version.',
        file: layer.file,
        line: lineOf(layer.text, pathOfStep(step)),
      });
    }
    if (behind.length === 0) continue;
    setImageTags(planning, [layer], addon?.version, (image) =>
      behind.some(({ value }) => isDeepStrictEqual(value, image)),
    );
    fixes.changed.push(...dependentsOf(graphOf(view), [graphOf(view).existing(layer.dir)]));
  }
}

export async function fixKustomizations(planning: PlanContext, history: History): Promise<Fixes> {
  const fixes: Fixes = { changed: await fixSplits(planning), findings: [] };
  const layers = graphOf(planning.view).all();
  const references = imageEntriesIn(layers).some(tagNumber) ? referencesIn(layers) : [];
  for (const reference of references) await fixTagsOf(planning, history, reference, fixes);
  return { ...fixes, findings: uniqueBy(fixes.findings, ({ file, line }) => `${file}:${line}`) };
}
