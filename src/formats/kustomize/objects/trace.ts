// Follows Argo CD and Flux objects through a kustomization's patches, to find where each of their fields is written.
// This needs no kustomize, so that `list` and `check` stay quick. What a pin writes is still proven by a real build.
import { memoize } from '../../../base/collections.ts';
import { at, isMapping, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../../../data/access.ts';
import { applyOperation, mergePatch } from '../../../data/patch.ts';
import { isResource, type Step } from '../../../engines/kustomize/read/fields.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { isNamedBy, selects, type Name } from '../../../gitops/patches.ts';
import { gitopsFile, type GitopsObject } from '../../../gitops/read/objects.ts';
import { setsVersion } from '../../../gitops/version-patches.ts';
import { perView, type View } from '../../../project/project.ts';
import { isPatchStep, patchOf, type Patch } from './patches.ts';

/** Where one value is written. */
export interface Origin {
  /** The kustomization that has the patch, or that lists the object's file. */
  kustomization: Kustomization;
  patch?: Patch;
  /** Its place in the patch, or else in the object's file. */
  path: KeyPath;
}

export interface Traced {
  written: GitopsObject;
  listedBy: Kustomization;
  body: Mapping;
  /** The shape of `body`, with a function that gives the `Origin` in place of each value. */
  origins: unknown;
  names: (Name & { givenBy?: Kustomization })[];
  /** Whether a replacement writes its version. */
  isReplaced?: boolean;
}

function originsOf(value: unknown, origin: Origin): unknown {
  const below = (child: unknown, key: string | number) => originsOf(child, { ...origin, path: [...origin.path, key] });
  if (Array.isArray(value)) return value.map(below);
  if (!isMapping(value)) return value === null ? null : () => origin;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [key, key === '$patch' ? child : below(child, key)]),
  );
}

export function originAt({ origins }: Traced, path: KeyPath): Origin | undefined {
  const found = at(origins, ...path);
  return typeof found === 'function' ? (found as () => Origin)() : undefined;
}

/** Kustomize has no schema for these kinds, so it replaces their lists whole. */
function strategicMerge(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const { $patch: directive, ...fields } = patch;
  if (directive === 'delete') return null;
  const base = directive === 'replace' ? {} : mappingAt(target);
  const merged = Object.entries(fields).map(([key, child]) => [key, strategicMerge(at(base, key), child)] as const);
  return Object.fromEntries([...new Map([...Object.entries(base), ...merged])].filter(([, value]) => value !== null));
}

function renamed(object: Traced, givenBy: Kustomization, change: (now: Name) => Partial<Name>): Traced {
  const now = object.names.at(-1) ?? object.written;
  return { ...object, names: [...object.names, { name: now.name, namespace: now.namespace, ...change(now), givenBy }] };
}

function withOperations(object: Traced, patch: Patch, operations: readonly unknown[]): Traced {
  return operations.reduce<Traced>((now, one, index) => {
    const [op = '', path = '', from] = ['op', 'path', 'from'].map((key) => textAt(one, key));
    const { kustomization } = patch;
    const value = at(one, 'value');
    const origins = originsOf(value, { kustomization, patch, path: [0, index, 'value'] });
    const next = {
      ...now,
      body: mappingAt(applyOperation(now.body, { op, path, from, value })),
      origins: applyOperation(now.origins, { op, path, from, value: origins }),
    };
    const key = ['name', 'namespace'].find((name) => path === `/metadata/${name}`);
    return key && op !== 'test' ? renamed(next, kustomization, () => ({ [key]: textAt(value) })) : next;
  }, object);
}

function patched(objects: readonly Traced[], patch: Patch): readonly Traced[] {
  const { kustomization, target } = patch;
  if (target && !objects.some((object) => selects(target, object))) return objects;
  return patch.documents().reduce<readonly Traced[]>(
    (now, document, index) =>
      now.flatMap((object) => {
        if (!document || !(target ? selects(target, object) : isNamedBy(document, object))) return [object];
        if (Array.isArray(document)) return [withOperations(object, patch, document)];
        const { apiVersion: _version, kind: _kind, ...fields } = mappingAt(document);
        const body = strategicMerge(object.body, fields);
        const origins = strategicMerge(object.origins, originsOf(fields, { kustomization, patch, path: [index] }));
        return isMapping(body) ? [{ ...object, body, origins }] : [];
      }),
    objects,
  );
}

function withMetadata(object: Traced, metadata: Mapping): Traced {
  return { ...object, body: mappingAt(mergePatch(object.body, { metadata })) };
}

function isReplacedBy(view: View, kustomization: Kustomization, step: Step, object: Traced): boolean {
  const replacements = [step.value, ...patchOf(view, kustomization, step).documents().flat()];
  return replacements
    .flatMap((one) => listAt(one, 'targets'))
    .filter((one) => setsVersion({ targets: [one] }) && selects(at(one, 'select'), object))
    .some((one) => !listAt(one, 'reject').some((rejected) => selects(rejected, object)));
}

function transformed(view: View, kustomization: Kustomization, step: Step, object: Traced): Traced {
  const text = textAt(step.value);
  if (text && step.field === 'namespace') return renamed(object, kustomization, () => ({ namespace: text }));
  if (text && step.field === 'namePrefix') return renamed(object, kustomization, ({ name }) => ({ name: text + name }));
  if (text && step.field === 'nameSuffix') return renamed(object, kustomization, ({ name }) => ({ name: name + text }));
  if (step.field === 'labels') return withMetadata(object, { labels: mappingAt(step.value, 'pairs') });
  if (step.field === 'commonLabels') return withMetadata(object, { labels: mappingAt(step.value) });
  if (step.field === 'commonAnnotations') return withMetadata(object, { annotations: mappingAt(step.value) });
  const isReplaced = step.field === 'replacements' && isReplacedBy(view, kustomization, step, object);
  return isReplaced ? { ...object, isReplaced } : object;
}

function loaded(view: View, kustomization: Kustomization, step: Step): readonly Traced[] {
  return entriesOf(kustomization, step).flatMap((entry) => {
    const child = graphOf(view).child(entry);
    if (child) return tracedObjects(view, child);
    const { objects } =
      entry.local?.type === 'file' && !entry.reference ? gitopsFile(view, entry.local.path) : { objects: [] };
    return objects.map((written) => ({
      written,
      listedBy: kustomization,
      body: written.body,
      origins: originsOf(written.body, { kustomization, path: written.path }),
      names: [{ name: written.name, namespace: written.namespace }],
    }));
  });
}

function run(
  view: View,
  kustomization: Kustomization,
  given: readonly Traced[],
  chain: readonly Kustomization[],
): readonly Traced[] {
  if (chain.includes(kustomization)) return given;
  return kustomization.steps.reduce((objects, step): readonly Traced[] => {
    if (isResource(step)) return [...objects, ...loaded(view, kustomization, step)];
    if (step.field === 'components') {
      const [component] = graphOf(view).children(kustomization, step);
      return component ? run(view, component, objects, [...chain, kustomization]) : objects;
    }
    if (objects.length > 0 && isPatchStep(step)) return patched(objects, patchOf(view, kustomization, step));
    return objects.map((object) => transformed(view, kustomization, step, object));
  }, given);
}

const known = perView(() => new Map<Kustomization, readonly Traced[]>());

/** The Argo CD and Flux objects that a kustomization takes from the project's own files. */
export function tracedObjects(view: View, kustomization: Kustomization): readonly Traced[] {
  return memoize(known(view), kustomization, () => {
    // A cycle of kustomizations leads back here.
    known(view).set(kustomization, []);
    return run(view, kustomization, [], []);
  });
}
