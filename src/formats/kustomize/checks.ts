// The rules of `check` for kustomizations.
import { memoize, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { at } from '../../data/access.ts';
import { staleNamespaces } from '../../engines/kustomize/read/charts.ts';
import { isPatchStep, pathOfStep, type Step } from '../../engines/kustomize/read/fields.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { unknownFields } from '../../engines/kustomize/read/unknown-fields.ts';
import { setsVersion, versionPatch } from '../../gitops/version-patches.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Format } from '../../model/format.ts';
import { suggestion } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { lazyPlace, lineOf } from '../../yaml/source.ts';
import { patchOf } from './objects/trace.ts';
import { objectVersions } from './objects/versions.ts';
import { imageOwnerOfOriginals } from './split/detach.ts';
import { divergenceOf, sharedTagsOf } from './split/divergence.ts';
import { isRootOverlayCopy } from './split/overlay-copy.ts';
import { checkWorkarounds } from './workarounds.ts';

/** What `findingsIn` says of each kustomization that a target builds. */
function checkEach(
  view: View,
  targets: readonly string[],
  findingsIn: (kustomization: Kustomization) => Finding[],
): Finding[] {
  const graph = graphOf(view);
  const known = new Map<Kustomization, Finding[]>();
  const findingsOf = (kustomization: Kustomization) => memoize(known, kustomization, () => findingsIn(kustomization));
  // Usually nothing is wrong with any kustomization, and then no target needs to be walked again.
  if (graph.loaded().every((kustomization) => findingsOf(kustomization).length === 0)) return [];
  return targets.flatMap((target) =>
    graph
      .closure(target)
      .kustomizations.flatMap(findingsOf)
      .map((finding) => ({ ...finding, targets: [target] })),
  );
}

/** A misspelt `resources` hides its references from every other check. */
function refusedFields({ data, file, text }: Kustomization): Finding[] {
  return unknownFields(data).map(({ path, allowed }) => ({
    rule: 'build-broken',
    severity: 'error',
    message: `Kustomize refuses this file, because it has no field ${path.filter((key) => typeof key === 'string').join('.')}.`,
    remedy: suggestion(String(path.at(-1)), allowed) ?? 'Remove the field.',
    file,
    line: lineOf(text, [0, ...path]),
  }));
}

/** The patches and replacements that set a version and are no reference, such as a patch of an object from a remote base. */
function versionPatches(view: View, kustomization: Kustomization): Finding[] {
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

function checkKustomizations(view: View, targets: readonly string[]): Finding[] {
  const graph = graphOf(view);
  return checkEach(view, targets, (kustomization) => {
    const { copyOf, copies, namespaceFrom } = kustomization.marks;
    return [
      ...(copyOf || copies.length > 0 ? divergenceOf(graph, kustomization) : []),
      ...(namespaceFrom ? staleNamespaces(graph, kustomization) : []),
      ...versionPatches(view, kustomization),
    ];
  });
}

async function checkSharedTags(view: View, targets: readonly string[], fetcher?: Fetcher): Promise<Finding[]> {
  if (!fetcher) return [];
  const graph = graphOf(view);
  const copiesIn = (dir: string) =>
    graph.closure(dir).kustomizations.filter((kustomization) => isRootOverlayCopy(graph, kustomization));
  const imageOwner = await imageOwnerOfOriginals({ view, fetcher }, unique(targets.flatMap(copiesIn))).catch(asFailure);
  // A failure to read upstream is already reported by the check of the reference.
  if (imageOwner instanceof Failure) return [];
  return targets.flatMap((target) =>
    copiesIn(target)
      .flatMap((copy) => sharedTagsOf(graph, copy, imageOwner))
      .map((finding) => ({ ...finding, targets: [target] })),
  );
}

export const CHECKS: Format['checks'] = [
  (view, targets) => checkEach(view, targets, refusedFields),
  checkKustomizations,
  checkSharedTags,
  checkWorkarounds,
];
