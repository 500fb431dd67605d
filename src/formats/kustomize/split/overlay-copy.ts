// Reads overlay copies: an overlay's copy of the outer file of a split base, with the overlay's own versions.
import { Failure } from '../../../base/failure.ts';
import { withoutKeys, withSortedKeys } from '../../../data/access.ts';
import { OUTER_FIELDS } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Entry, Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Reference } from '../../../model/format.ts';
import type { Remote } from '../../../sources/remote.ts';
import { dirname } from '../../../tree/paths.ts';
import { bareVersion, replaceVersion } from '../../../versions/version.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { checksumOf } from './copy.ts';
import { differingPaths, settingPaths, settingsText, withSettingsOf } from './settings.ts';

/** A reference that can be rewritten. */
export interface Editable {
  kustomization: Kustomization;
  entry: Entry;
  reference: Reference;
}

export function editableIn(kustomizations: readonly Kustomization[]): Editable[] {
  return kustomizations.flatMap((kustomization) =>
    kustomization.entries.flatMap((entry) =>
      entry.reference && entry.path ? [{ kustomization, entry, reference: entry.reference }] : [],
    ),
  );
}

/** The path of a remote within its upstream, with the version masked. */
export function versionlessPath({ path, ref, version }: Remote): string {
  const file = ref && path.startsWith(`${ref}/`) && ref !== version ? path.slice(ref.length + 1) : path;
  return version ? replaceVersion(file, bareVersion(version), '*') : file;
}

export function rootOf(graph: Graph, copy: Kustomization): Kustomization {
  const parent = graph.kustomization(dirname(copy.dir));
  return parent?.marks.copyOf && parent !== copy ? rootOf(graph, parent) : copy;
}

export function isRootOverlayCopy(graph: Graph, kustomization: Kustomization): boolean {
  return kustomization.marks.copyOf !== undefined && rootOf(graph, kustomization) === kustomization;
}

export function nestedCopies(graph: Graph, copy: Kustomization): Kustomization[] {
  const inner = graph.children(copy).filter(({ dir, marks }) => marks.copyOf && dirname(dir) === copy.dir);
  return [copy, ...inner.flatMap((child) => nestedCopies(graph, child))];
}

/** The upstreams that an overlay copy pins. */
export function pinnedBy(graph: Graph, root: Kustomization): Set<string> {
  const copies = nestedCopies(graph, root);
  return new Set([
    ...editableIn(copies).map(({ reference }) => reference.remote.upstream),
    ...copies.flatMap(({ marks }) => marks.holds ?? []),
  ]);
}

export function requireOriginal(graph: Graph, copy: Kustomization): Kustomization {
  const original = graph.originalOf(copy);
  if (original && !graph.reachable(original.dir).includes(copy)) return original;
  throw new Failure(
    `This file is a copy of ${copy.marks.copyOf?.original}, which holds no kustomization or includes this copy.`,
    {
      place: { file: copy.file, line: 1 },
      remedy: 'Correct the path in its first comment.',
    },
  );
}

/** The fields that affect the build, as JSON with sorted keys so that formatting makes no difference. */
export function canonical(data: unknown, mask = (_key: string, value: string): string => value): string {
  return JSON.stringify(withoutKeys(data, OUTER_FIELDS), (key, value: unknown) =>
    typeof value === 'string' ? mask(key, value) : withSortedKeys(value),
  );
}

/** Ignores versions, vendoring and the locations of the overlay and its original, all of which users may change. */
export function checksumOfCopy(data: unknown, original: string, remotes: readonly Remote[]): string {
  const isVersion = (key: string, value: string): boolean =>
    /^(newTag|version)$/i.test(key) || /:\/\/|github\.com|@|vendor\//i.test(value);
  const mask = (key: string, value: string): string =>
    isVersion(key, value) ? '' : value.replace(`${original}/`, '').replace(/^(\.\.\/)+/, '');
  return checksumOf(canonical(data, mask) + remotes.map(versionlessPath).join());
}

/** The second half of a copy's checksum. It covers all of the settings, where the first half skips what looks like a version. */
export function checksumOfSettings(holder: Kustomization, data: unknown): string {
  const settings = settingsText(data, settingPaths(holder));
  return settings && checksumOf(settings);
}

/** The checksum that the copy would have with these fields. */
function checksumWith(copy: Kustomization, data: unknown): string {
  const remotes = editableIn([copy]).map(({ reference }) => reference.remote);
  return checksumOfCopy(data, copy.marks.copyOf?.original ?? '', remotes) + checksumOfSettings(copy, data);
}

/** The checksum of a copy that has no settings of its own. */
export function checksumWithSettingsOf(original: Kustomization, copy: Kustomization): string {
  const text = withSettingsOf(original, differingPaths(copy, original.data), copy.text);
  return checksumWith(copy, parseLoose(text, copy.file)[0]);
}

/** Earlier releases wrote only the first half of the checksum. */
function hasMark({ marks: { copyOf } }: Kustomization, checksum: string): boolean {
  return copyOf !== undefined && checksum.startsWith(copyOf.checksum);
}

export function isEdited(copy: Kustomization): boolean {
  return !hasMark(copy, checksumWith(copy, copy.data));
}

/** Whether settings are all that was edited in the copy, and the original still has those that they started from. */
export function hasOwnSettings(copy: Kustomization, original: Kustomization): boolean {
  const differs = differingPaths(copy, original.data).length > 0;
  return differs && isEdited(copy) && hasMark(copy, checksumWithSettingsOf(original, copy));
}
