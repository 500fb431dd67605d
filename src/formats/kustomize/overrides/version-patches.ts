import { at } from '../../../data/access.ts';
import { isPatchStep, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { setsVersion, versionPatch } from '../../../gitops/version-patches.ts';
import type { Finding } from '../../../kube/finding.ts';
import { lazyPlace } from '../../../yaml/source.ts';
import { patchOf } from '../objects/trace.ts';
import { objectVersions } from '../objects/versions.ts';

/** The patches and replacements that set a version and are no reference, such as a patch of an object from a remote base. */
export function versionPatches({ view }: Graph, kustomization: Kustomization): Finding[] {
  if (!/Application|HelmRelease|Repository|targetRevision|replacements/.test(kustomization.text)) return [];
  const isSetter = (step: Step): boolean => {
    const patch = patchOf(view, kustomization, step);
    // A strategic merge patch in a file is a target of its own.
    return setsVersion([
      step.value,
      patch.inline ? [] : patch.documents().filter((document) => !at(document, 'apiVersion')),
    ]);
  };
  const isReference = (step: Step): boolean =>
    objectVersions(view, kustomization.dir).some(({ origin }) => origin.patch?.step === step);
  return kustomization.steps
    .filter((step) => (isPatchStep(step) || step.field === 'replacements') && isSetter(step) && !isReference(step))
    .map((step) => versionPatch(lazyPlace(view.tree, kustomization.file, pathOfStep(step))));
}
