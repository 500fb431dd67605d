// A stand-in is an overlay's copy of a split layer. This reads existing ones.
import { byText } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { OUTER_FIELDS } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Entry, Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Reference } from '../../../model/format.ts';
import type { Remote } from '../../../sources/remote.ts';
import { dirname } from '../../../tree/paths.ts';
import { bareVersion, replaceVersion } from '../../../versions/version.ts';
import { isMapping } from '../../../yaml/data.ts';
import { checksumOf } from './copied-files.ts';

/** A reference that can be rewritten. */
export interface Slot {
  kustomization: Kustomization;
  entry: Entry;
  reference: Reference;
}

export function slotsOf(kustomizations: readonly Kustomization[]): Slot[] {
  return kustomizations.flatMap((kustomization) =>
    kustomization.entries.flatMap((entry) =>
      entry.reference && entry.path ? [{ kustomization, entry, reference: entry.reference }] : [],
    ),
  );
}

/** What a remote names at its upstream, whatever the version. */
export function thingOf({ path, ref, version }: Remote): string {
  const file = ref && path.startsWith(`${ref}/`) && ref !== version ? path.slice(ref.length + 1) : path;
  return version ? replaceVersion(file, bareVersion(version), '*') : file;
}

export function rootOf(graph: Graph, overlayCopy: Kustomization): Kustomization {
  const parent = graph.kustomization(dirname(overlayCopy.dir));
  return parent?.marks.copyOf && parent !== overlayCopy ? rootOf(graph, parent) : overlayCopy;
}

export function isRootOverlayCopy(graph: Graph, kustomization: Kustomization): boolean {
  return kustomization.marks.copyOf !== undefined && rootOf(graph, kustomization) === kustomization;
}

export function nestedCopies(graph: Graph, overlayCopy: Kustomization): Kustomization[] {
  const inner = graph
    .children(overlayCopy)
    .filter(({ dir, marks }) => marks.copyOf && dirname(dir) === overlayCopy.dir);
  return [overlayCopy, ...inner.flatMap((child) => nestedCopies(graph, child))];
}

/** The upstreams whose versions a stand-in has of its own. */
export function pinnedBy(graph: Graph, root: Kustomization): Set<string> {
  const copies = nestedCopies(graph, root);
  return new Set([
    ...slotsOf(copies).map(({ reference }) => reference.remote.upstream),
    ...copies.flatMap(({ marks }) => marks.holds ?? []),
  ]);
}

export function requireOriginal(graph: Graph, overlayCopy: Kustomization): Kustomization {
  const original = graph.originalOf(overlayCopy);
  if (original && !graph.closure(original.dir).kustomizations.includes(overlayCopy)) return original;
  throw new Failure(`It stands in for ${overlayCopy.marks.copyOf?.original}, which holds no such layer.`, {
    place: { file: overlayCopy.file, line: 1 },
    remedy: 'Correct the path in its first comment.',
  });
}

/** The fields that matter, in an order that no editor disturbs. */
export function canonical(
  data: unknown,
  mask: (key: string, value: string) => string = (_key, value) => value,
): string {
  const fields = Object.entries(isMapping(data) ? data : {}).filter(([key]) => !OUTER_FIELDS.includes(key));
  return JSON.stringify(Object.fromEntries(fields), (key, value: unknown) => {
    if (typeof value === 'string') return mask(key, value);
    return isMapping(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => byText(a, b))) : value;
  });
}

/** Blind to versions, to vendoring and to where the overlay and its original lie: those are the user's to change. */
export function checksumOfCopy(data: unknown, original: string, remotes: readonly Remote[]): string {
  const isVersion = (key: string, value: string): boolean =>
    /^(newTag|version)$/i.test(key) || /:\/\/|github\.com|@|vendor\//i.test(value);
  return checksumOf(
    canonical(data, (key, value) =>
      isVersion(key, value) ? '' : value.replace(`${original}/`, '').replace(/^(\.\.\/)+/, ''),
    ) + remotes.map(thingOf).join(),
  );
}

export function isEdited(copy: Kustomization): boolean {
  return (
    checksumOfCopy(
      copy.data,
      copy.marks.copyOf?.original ?? '',
      slotsOf([copy]).map(({ reference }) => reference.remote),
    ) !== copy.marks.copyOf?.checksum
  );
}
