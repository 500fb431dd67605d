import { attempt, Failure } from '../../../base/failure.ts';
import { pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { setsVersion, versionPatch } from '../../../gitops/version-patches.ts';
import type { Finding } from '../../../kube/finding.ts';
import { at, parseLoose } from '../../../yaml/data.ts';
import { lazyPlace } from '../../../yaml/source.ts';

export function versionPatches({ view: { tree } }: Graph, kustomization: Kustomization): Finding[] {
  if (!/Application|HelmRelease|Repository|targetRevision|replacements/.test(kustomization.text)) return [];
  // A strategic merge patch in a file is a target of its own.
  const filesOf = (step: Step): unknown[] =>
    entriesOf(kustomization, step)
      .flatMap(({ local }) =>
        attempt(() => (local?.type === 'file' ? parseLoose(tree.text(local.path), local.path) : [])),
      )
      .filter((document) => !(document instanceof Failure) && !at(document, 'apiVersion'));
  return kustomization.steps
    .filter((step) => /^(patches|replacements)/.test(step.field) && setsVersion([step.value, filesOf(step)]))
    .map((step) => versionPatch(lazyPlace(tree, kustomization.file, pathOfStep(step))));
}
