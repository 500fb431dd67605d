// What `sync` does for kustomizations.
import { isDeepStrictEqual } from 'node:util';
import { unique, uniqueBy } from '../../base/collections.ts';
import { asFailure } from '../../base/failure.ts';
import { isImage, pathOfStep } from '../../engines/kustomize/read/fields.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { Fixes, History, PlanContext, Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { bareVersion, isDowngrade } from '../../versions/version.ts';
import { lineOf } from '../../yaml/source.ts';
import { imageEntriesIn, imageName, imagesNow, tagNumber } from './images/addon-images.ts';
import { setImageTags } from './images/image-tags.ts';
import { kustomizationsWithOwnTags } from './move.ts';
import type { KeepsOwnFile } from './split/carry-over.ts';
import { refreshCopiedFiles } from './split/copied-files.ts';
import { imageOwnerOfOriginals, overlayCopysAround, refresh } from './split/detach.ts';
import { divergenceOf, sharedTagsOf } from './split/divergence.ts';
import { isRootOverlayCopy } from './split/overlay-copy.ts';
import { reachOf } from './split/ownership.ts';

/** These layers and all that are built on them. */
function dependentsOf(graph: Graph, kustomizations: readonly Kustomization[]): string[] {
  const reached = new Set(kustomizations);
  for (const kustomization of reached) {
    const copies = graph.overlayCopys().filter((copy) => graph.lineage(copy).includes(kustomization));
    for (const next of [...graph.usersOf(kustomization.dir), ...copies]) reached.add(next);
  }
  return [...reached].map(({ dir }) => dir);
}

/** Where the original has gone over to another file, a copy follows only if its version has that file. */
async function filesToKeep(
  { fetcher }: PlanContext,
  graph: Graph,
  kustomizations: readonly Kustomization[],
): Promise<KeepsOwnFile> {
  const wanted: Remote[] = [];
  for (const kustomization of kustomizations) divergenceOf(graph, kustomization, (remote) => wanted.push(remote) === 0);
  const lacks = async (remote: Remote): Promise<string[]> => {
    const failure = await fetcher.current(remote).then(() => undefined, asFailure);
    if (failure && !failure.isMissing) throw failure;
    return failure ? [remote.text] : [];
  };
  const missing = (await Promise.all(wanted.map(lacks))).flat();
  return ({ text }) => missing.includes(text);
}

async function fixSplits(context: PlanContext): Promise<string[]> {
  const { view } = context;
  const graph = graphOf(view);
  const roots = graph.overlayCopys().filter((kustomization) => isRootOverlayCopy(graph, kustomization));
  const imageOwner = await imageOwnerOfOriginals(context, roots);
  const diverged = graph
    .all()
    .filter(
      (kustomization) =>
        divergenceOf(graph, kustomization).length + sharedTagsOf(graph, kustomization, imageOwner).length > 0,
    );
  if (diverged.length === 0) return [];

  const dependents = dependentsOf(graph, diverged);
  const around = unique(diverged.flatMap(({ dir }) => overlayCopysAround(graph, dir)));
  const splitting = { ...context, imageOwner, keepsOwnFile: await filesToKeep(context, graph, diverged) };
  for (const { dir, marks } of diverged) {
    if (!marks.copyOf) refreshCopiedFiles(context, graphOf(view).existing(dir));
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
async function fixTagsOf(context: PlanContext, history: History, reference: Reference, fixes: Fixes): Promise<void> {
  const { view } = context;
  const { remote, owner } = reference;
  const version = bareVersion(view.lock.releaseOf(remote) ?? '');
  const others = history.before.lock
    .releasesOf(remote.upstream)
    .map(bareVersion)
    .filter((one) => one !== version);
  if (others.length === 0 || view.lock.isFloating(remote)) return;
  const isAtOther = (image: unknown): boolean => others.includes(tagNumber(image) ?? '');
  const dirs = [owner, ...reachOf(graphOf(view), owner, remote.upstream).dependents];
  const kustomizations = kustomizationsWithOwnTags(view, dirs).filter((kustomization) =>
    imageEntriesIn([kustomization]).some(isAtOther),
  );
  const addon = kustomizations.length > 0 ? await imagesNow(context, kustomizations, [reference]) : undefined;
  for (const kustomization of kustomizations) {
    const steps = kustomization.steps.filter(
      (step) => isImage(step) && isAtOther(step.value) && addon?.tagsOf(imageName(step.value)),
    );
    // A tag that a split has tied to the version follows it in any case.
    const follows = (image: unknown): boolean =>
      kustomization.marks.holds === remote.upstream || cameFrom(reference, tagNumber(image) ?? '', view, history);
    const behind = steps.filter(({ value }) => follows(value));
    for (const step of steps.filter((one) => !behind.includes(one))) {
      fixes.findings.push({
        rule: 'image-tag',
        severity: 'warning',
        message: `The image ${imageName(step.value)} stays at ${tagNumber(step.value)}, while ${remote.addon} is at ${version}.`,
        remedy: 'Unless that is meant, set the tag that goes with the version.',
        file: kustomization.file,
        line: lineOf(kustomization.text, pathOfStep(step)),
      });
    }
    if (behind.length === 0) continue;
    setImageTags(context, [kustomization], addon?.version, (image) =>
      behind.some(({ value }) => isDeepStrictEqual(value, image)),
    );
    fixes.changed.push(...dependentsOf(graphOf(view), [graphOf(view).existing(kustomization.dir)]));
  }
}

export async function fixKustomizations(context: PlanContext, history: History): Promise<Fixes> {
  const fixes: Fixes = { changed: await fixSplits(context), findings: [] };
  const kustomizations = graphOf(context.view).all();
  const references = imageEntriesIn(kustomizations).some(tagNumber) ? referencesIn(kustomizations) : [];
  for (const reference of references) await fixTagsOf(context, history, reference, fixes);
  return { ...fixes, findings: uniqueBy(fixes.findings, ({ file, line }) => `${file}:${line}`) };
}
