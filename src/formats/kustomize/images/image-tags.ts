// An `images` tag that repeats an addon's version has to move with it, or the old image runs under new manifests.
import { groupBy } from '../../../base/collections.ts';
import type { Place } from '../../../base/failure.ts';
import { isImage, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import {
  entriesOf,
  placeOfStep,
  referencesIn,
  type Kustomization,
} from '../../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../../kube/finding.ts';
import type { PlanContext } from '../../../model/format.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import type { View } from '../../../project/project.ts';
import { bareVersion, replaceVersion } from '../../../versions/version.ts';
import { editValues, lineAt, type Edit } from '../../../yaml/source.ts';
import {
  currentImages,
  imageName,
  mentionsCommit,
  repeatsVersion,
  tagAt,
  type Revision,
  type Upgrade,
} from './addon-images.ts';

export function setImageTags(
  { view }: PlanContext,
  scope: readonly Kustomization[],
  revision: Revision,
  isWanted: (image: unknown) => boolean,
): void {
  for (const { dir } of scope) {
    const { file, text, steps } = graphOf(view).existing(dir);
    const images = steps.filter((step) => isImage(step) && isWanted(step.value));
    const edits = images.flatMap((step): Edit[] => {
      const [key, tag] = [keyOf(step.value, 'newTag'), textOf(step.value, 'newTag')];
      const value = tag && tagAt(revision, tag);
      return key && value ? [{ path: [...pathOfStep(step), key], value }] : [];
    });
    if (edits.length > 0) view.tree.write(file, editValues(text, file, edits));
  }
}

export function moveImageTags(context: PlanContext, scope: readonly Kustomization[], { from, to }: Upgrade): void {
  setImageTags(context, scope, to, (image) => repeatsVersion(image, from, to));
}

export function tagWarning(place: Place, message: string, remedy: string): Finding {
  return { rule: 'image-tag', severity: 'warning', message, remedy, ...place };
}

function staleOverride(overlay: Kustomization, step: Step, { from, to }: Upgrade): Finding[] {
  const name = imageName(step.value);
  const held = textOf(step.value, 'digest') ?? textOf(step.value, 'newTag');
  const isTaggedByVersion = to.tagsOf(name)?.some((tag) => bareVersion(tag) === to.version);
  const isDerived = from.version && from.tagsOf(name) && held && replaceVersion(held, from.version, '') !== held;
  if (!held || bareVersion(held) === to.version || mentionsCommit(held, to.commit)) return [];
  if (!isTaggedByVersion && !isDerived && !mentionsCommit(held, from.commit)) return [];
  const message = `The image ${name} stays at ${held}, while ${to.addon} moves${to.version ? ` to ${to.version}` : ''}.`;
  const remedy = 'Set the tag that goes with the new version, or remove the override.';
  return [tagWarning(placeOfStep(overlay, step), message, remedy)];
}

function tagsInPatches(view: View, overlay: Kustomization, { from }: Upgrade): Finding[] {
  const steps = overlay.steps.filter(({ field }) => field.startsWith('patches') || field === 'transformers');
  const files = steps
    .flatMap((step) => entriesOf(overlay, step))
    .flatMap(({ local, reference }) => (local?.type === 'file' && !reference ? [local.path] : []));
  return [...(steps.length > 0 ? [overlay.file] : []), ...files].flatMap((file) => {
    const text = view.tree.read(file)?.toString() ?? '';
    const pattern =
      file === overlay.file
        ? /(?:image|value)"?: *["']?[\w./:-]{1,300}:([\w.-]+)/g
        : /(?:(?:image|value)"?: *["']?[\w./:-]{1,300}:|newTag"?: *["']?)([\w.-]+)/g;
    return [...text.matchAll(pattern)]
      .filter(
        ([, tag = '']) =>
          (from.version && replaceVersion(tag, from.version, '') !== tag) || mentionsCommit(tag, from.commit),
      )
      .map(({ 1: tag, index }): Finding => {
        const message = `This line sets an image tag to ${tag}, the old version of ${from.addon}.`;
        const remedy = 'Set the tag under images, where it moves with the pin.';
        return tagWarning({ file, line: lineAt(text, index) }, message, remedy);
      });
  });
}

/** Finds overrides that keep an addon's image at another version than the one that the addon has moved to. */
export async function tagsLeftBehind(
  { before, after }: { before: View; after: View },
  target: string,
  fetcher: Fetcher,
): Promise<Finding[]> {
  const scope = graphOf(after).reachable(target);
  const earlier = groupBy(referencesIn(graphOf(before).reachable(target)), ({ remote }) => remote.upstream);
  const current = groupBy(referencesIn(scope), ({ remote }) => remote.upstream);
  const found = [...current].map(async ([upstream, references]) => {
    const was = earlier.get(upstream) ?? [];
    if (references.every(({ remote }) => was.some((previous) => previous.remote.version === remote.version))) return [];
    const [from, to] = await Promise.all([
      currentImages({ view: before, fetcher }, scope, was),
      currentImages({ view: after, fetcher }, scope, references),
    ]);
    if (!from || !to || (from.version !== undefined && from.version === to.version)) return [];
    return scope.flatMap((overlay) => [
      ...overlay.steps.filter(isImage).flatMap((step) => staleOverride(overlay, step, { from, to })),
      ...tagsInPatches(after, overlay, { from, to }),
    ]);
  });
  return (await Promise.all(found)).flat();
}
