// Follows Argo CD and Flux objects through a kustomization's patches, to find where each of their fields is written.
// This needs no kustomize, so that `list` and `check` stay quick. What a pin writes is still proven by a real build.
import { compact, memoize } from '../../../base/collections.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type Mapping } from '../../../data/access.ts';
import { mergePatch } from '../../../data/patch.ts';
import { isInline, isPatchStep, isResource, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf, valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { gitopsFile, type GitopsObject } from '../../../gitops/read/objects.ts';
import { setsVersion } from '../../../gitops/version-patches.ts';
import { perView, type View } from '../../../project/project.ts';
import {
  appliesTo,
  applyPatch,
  parsePatch,
  selects,
  unpatched,
  type Name,
  type Patch,
  type Patched,
} from '../../../trace/patches.ts';

export interface KustomizePatch extends Patch {
  kustomization: Kustomization;
  step: Step;
}

export function patchOf({ tree }: View, kustomization: Kustomization, step: Step): KustomizePatch {
  const { value } = step;
  const own = typeof value === 'string' && isInline(value) ? value : textOf(value, 'patch');
  const local = entriesOf(kustomization, step).find((entry) => entry.local?.type === 'file')?.local;
  const file = (own === undefined && local?.path) || kustomization.file;
  const read = own ?? (local ? attempt(() => tree.text(file)) : '');
  const text = read instanceof Failure ? '' : read;
  const inline = own === undefined ? undefined : compact([...pathOfStep(step), keyOf(value, 'patch')]);
  const documents = () => parsePatch(text, file);
  return { kustomization, step, file, inline, text, target: valueOf(value, 'target'), documents };
}

export function patchesIn(view: View, kustomization: Kustomization): KustomizePatch[] {
  return kustomization.steps.filter(isPatchStep).map((step) => patchOf(view, kustomization, step));
}

export interface Traced extends Patched<KustomizePatch> {
  written: GitopsObject;
  listedBy: Kustomization;
  names: (Name & { givenBy?: Kustomization })[];
  /** Whether a replacement writes its version. */
  isReplaced?: boolean;
}

function rename(object: Traced, givenBy: Kustomization, change: (now: Name) => Partial<Name>): Traced {
  const now = object.names.at(-1) ?? object.written;
  return { ...object, names: [...object.names, { name: now.name, namespace: now.namespace, ...change(now), givenBy }] };
}

function renameByOperation(object: Traced, givenBy: Kustomization, operation: unknown): Traced {
  const key = ['name', 'namespace'].find((name) => textAt(operation, 'path') === `/metadata/${name}`);
  if (!key || textAt(operation, 'op') === 'test') return object;
  return rename(object, givenBy, () => ({ [key]: textAt(operation, 'value') }));
}

function applyToAll(objects: readonly Traced[], patch: KustomizePatch): readonly Traced[] {
  const { kustomization, target } = patch;
  if (target && !objects.some((object) => selects(target, object))) return objects;
  const apply = (object: Traced, document: unknown, index: number): Traced | [] => {
    if (!appliesTo(patch, document, object)) return object;
    const result = applyPatch(object, patch, document, index);
    if (!result) return [];
    return listAt(document).reduce<Traced>((now, operation) => renameByOperation(now, kustomization, operation), {
      ...object,
      body: result.body,
      origins: result.origins,
    });
  };
  return patch
    .documents()
    .reduce<readonly Traced[]>(
      (now, document, index) => now.flatMap((object) => apply(object, document, index)),
      objects,
    );
}

function withMetadata(object: Traced, metadata: Mapping): Traced {
  return { ...object, body: mappingAt(mergePatch(object.body, { metadata })) };
}

function isReplacedBy(view: View, kustomization: Kustomization, step: Step, object: Traced): boolean {
  const replacements = [step.value, ...patchOf(view, kustomization, step).documents().flat()];
  return replacements
    .flatMap((replacement) => listAt(replacement, 'targets'))
    .filter((target) => setsVersion({ targets: [target] }) && selects(at(target, 'select'), object))
    .some((target) => !listAt(target, 'reject').some((rejected) => selects(rejected, object)));
}

function applyTransformer(view: View, kustomization: Kustomization, step: Step, object: Traced): Traced {
  const text = textAt(step.value);
  if (text && step.field === 'namespace') return rename(object, kustomization, () => ({ namespace: text }));
  if (text && step.field === 'namePrefix') return rename(object, kustomization, ({ name }) => ({ name: text + name }));
  if (text && step.field === 'nameSuffix') return rename(object, kustomization, ({ name }) => ({ name: name + text }));
  if (step.field === 'labels') return withMetadata(object, { labels: mappingAt(step.value, 'pairs') });
  if (step.field === 'commonLabels') return withMetadata(object, { labels: mappingAt(step.value) });
  if (step.field === 'commonAnnotations') return withMetadata(object, { annotations: mappingAt(step.value) });
  const isReplaced = step.field === 'replacements' && isReplacedBy(view, kustomization, step, object);
  return isReplaced ? { ...object, isReplaced } : object;
}

function loadResources(view: View, kustomization: Kustomization, step: Step): readonly Traced[] {
  return entriesOf(kustomization, step).flatMap((entry) => {
    const child = graphOf(view).child(entry);
    if (child) return tracedObjects(view, child);
    const { objects } =
      entry.local?.type === 'file' && !entry.reference ? gitopsFile(view, entry.local.path) : { objects: [] };
    return objects.map((written) => ({
      written,
      listedBy: kustomization,
      ...unpatched<KustomizePatch>(written.body, written.path),
      names: [{ name: written.name, namespace: written.namespace }],
    }));
  });
}

function runSteps(
  view: View,
  kustomization: Kustomization,
  given: readonly Traced[],
  chain: readonly Kustomization[],
): readonly Traced[] {
  if (chain.includes(kustomization)) return given;
  return kustomization.steps.reduce((objects, step): readonly Traced[] => {
    if (isResource(step)) return [...objects, ...loadResources(view, kustomization, step)];
    if (step.field === 'components') {
      const [component] = graphOf(view).children(kustomization, step);
      return component ? runSteps(view, component, objects, [...chain, kustomization]) : objects;
    }
    if (objects.length > 0 && isPatchStep(step)) return applyToAll(objects, patchOf(view, kustomization, step));
    return objects.map((object) => applyTransformer(view, kustomization, step, object));
  }, given);
}

const known = perView(() => new Map<Kustomization, readonly Traced[]>());

/** The Argo CD and Flux objects that a kustomization takes from the project's own files. */
export function tracedObjects(view: View, kustomization: Kustomization): readonly Traced[] {
  return memoize(known(view), kustomization, () => {
    // A cycle of kustomizations leads back here.
    known(view).set(kustomization, []);
    return runSteps(view, kustomization, [], []);
  });
}
