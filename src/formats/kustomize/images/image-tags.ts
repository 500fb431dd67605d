// An `images` tag that repeats an addon's version has to move with it, or the old image runs under new manifests.
import { groupBy } from '../../../base/collections.ts';
import { isImage, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, referencesIn, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../../kube/finding.ts';
import type { PlanContext } from '../../../model/format.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import type { View } from '../../../project/project.ts';
import { bareVersion, replaceVersion, respell } from '../../../versions/version.ts';
import { editValues, lineAt, lineOf, type Edit } from '../../../yaml/source.ts';
import { imageName, imagesNow, repeatsVersion, type Upgrade } from './addon-images.ts';

export function setImageTags(
  { view }: PlanContext,
  kustomizations: readonly Kustomization[],
  version: string | undefined,
  isWanted: (image: unknown) => boolean,
): void {
  for (const { dir } of kustomizations) {
    const kustomization = graphOf(view).existing(dir);
    const edits = kustomization.steps
      .filter((step) => isImage(step) && isWanted(step.value))
      .flatMap((step): Edit[] => {
        const [key, tag] = [keyOf(step.value, 'newTag'), textOf(step.value, 'newTag')];
        return key && tag && version ? [{ path: [...pathOfStep(step), key], value: respell(version, tag) }] : [];
      });
    if (edits.length > 0)
      view.tree.write(kustomization.file, editValues(kustomization.text, kustomization.file, edits));
  }
}

export function moveImageTags(
  context: PlanContext,
  kustomizations: readonly Kustomization[],
  { from, to }: Upgrade,
): void {
  setImageTags(context, kustomizations, to.version, (image) => repeatsVersion(image, from, to));
}

function staleOverride(kustomization: Kustomization, step: Step, { from, to }: Upgrade): Finding[] {
  const name = imageName(step.value);
  const held = textOf(step.value, 'digest') ?? textOf(step.value, 'newTag');
  const isTaggedByVersion = to.tagsOf(name)?.some((tag) => bareVersion(tag) === to.version);
  const isDerived = from.version && from.tagsOf(name) && held && replaceVersion(held, from.version, '') !== held;
  if (!held || bareVersion(held) === to.version || !(isTaggedByVersion || isDerived)) return [];
  const message = `The image ${name} stays at ${held}, while ${to.addon} moves${to.version ? ` to ${to.version}` : ''}.`;
  const remedy = 'Set the tag that goes with the new version, or remove the override.';
  return [
    {
      rule: 'image-tag',
      severity: 'warning',
      message,
      remedy,
      file: kustomization.file,
      line: lineOf(kustomization.text, pathOfStep(step)),
    },
  ];
}

function tagsInPatches(view: View, kustomization: Kustomization, { from }: Upgrade): Finding[] {
  const steps = kustomization.steps.filter(({ field }) => field.startsWith('patches') || field === 'transformers');
  const files = steps
    .flatMap((step) => entriesOf(kustomization, step))
    .flatMap(({ local, reference }) => (local?.type === 'file' && !reference ? [local.path] : []));
  return [...(steps.length > 0 ? [kustomization.file] : []), ...files].flatMap((file) => {
    const text = view.tree.read(file)?.toString() ?? '';
    const pattern =
      file === kustomization.file
        ? /(?:image|value)"?: *["']?[\w./:-]{1,300}:([\w.-]+)/g
        : /(?:(?:image|value)"?: *["']?[\w./:-]{1,300}:|newTag"?: *["']?)([\w.-]+)/g;
    return [...text.matchAll(pattern)]
      .filter(([, tag = '']) => from.version && replaceVersion(tag, from.version, '') !== tag)
      .map(({ 1: tag, index }): Finding => {
        const message = `This holds an image at ${tag}, the old version of ${from.addon}.`;
        return {
          rule: 'image-tag',
          severity: 'warning',
          message,
          remedy: 'Set the tag under images, where it follows the pin.',
          file,
          line: lineAt(text, index),
        };
      });
  });
}

/** Overrides that still hold an image of an addon at another version than the one that it has moved to. */
export async function tagsLeftBehind(
  { before, after }: { before: View; after: View },
  target: string,
  fetcher: Fetcher,
): Promise<Finding[]> {
  const [old, kustomizations] = [
    graphOf(before).closure(target).kustomizations,
    graphOf(after).closure(target).kustomizations,
  ];
  const earlier = groupBy(referencesIn(old), ({ remote }) => remote.upstream);
  const found = [...groupBy(referencesIn(kustomizations), ({ remote }) => remote.upstream)].map(
    async ([upstream, references]) => {
      const was = earlier.get(upstream) ?? [];
      if (references.every(({ remote }) => was.some((one) => one.remote.version === remote.version))) return [];
      const [from, to] = await Promise.all([
        imagesNow({ view: before, fetcher }, kustomizations, was),
        imagesNow({ view: after, fetcher }, kustomizations, references),
      ]);
      if (!from || !to || (from.version !== undefined && from.version === to.version)) return [];
      return kustomizations.flatMap((kustomization) => [
        ...kustomization.steps.filter(isImage).flatMap((step) => staleOverride(kustomization, step, { from, to })),
        ...tagsInPatches(after, kustomization, { from, to }),
      ]);
    },
  );
  return (await Promise.all(found)).flat();
}
