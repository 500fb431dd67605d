// Points a patch at the object, container or item that has taken the place of the one that it hit.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, unique } from '../../../base/collections.ts';
import { at, textAt, withoutKeys, type KeyPath, type Mapping } from '../../../data/access.ts';
import { applyOperation, formatPointer, parsePointer } from '../../../data/patch.ts';
import { leavesOf } from '../../../data/walk.ts';
import { describeObject, objectKey, type ObjectId } from '../../../kube/identity.ts';
import { follow } from '../../../trace/follow.ts';
import { isContainerList, type Hit } from '../../../trace/hits.ts';
import type { Edit } from '../../../yaml/source.ts';

export interface Unpatched {
  id: ObjectId;
  body: Mapping;
}

/** What the new version has in place of an object: one of the same name, or its successor. */
export type Successors = (object: ObjectId) => Unpatched | undefined;

/** The share of their fields that two objects have in common, apart from their metadata. */
function likeness(old: Unpatched, next: Unpatched): number {
  const [shorter = '', longer = ''] = [old.id.name, next.id.name].sort((a, b) => a.length - b.length);
  // Image tags and the object's own name differ between versions.
  const bare = (value: unknown): string =>
    String(value)
      .replace(/(?<=\w)[:@][\w.:-]+$/, '')
      .replace(longer, '')
      .replace(shorter, '');
  const fieldsOf = ({ body }: Unpatched): string[] => {
    const leaves = leavesOf(withoutKeys(body, ['apiVersion', 'kind', 'metadata']), 'items');
    return unique(leaves.map(({ path, value }) => `${path.join('.')}=${bare(value)}`));
  };
  const [was, now] = [fieldsOf(old), fieldsOf(next)];
  return was.filter((leaf) => now.includes(leaf)).length / Math.max(was.length, now.length, 1);
}

/** A new object replaces a removed one of its kind if they share half their fields and are each other's best match. */
export function successorsIn(old: readonly Unpatched[], next: readonly Unpatched[]): Successors {
  const find = (objects: readonly Unpatched[], id: ObjectId) =>
    objects.find((other) => objectKey(other.id) === objectKey(id));
  const [removed, added] = [old.filter(({ id }) => !find(next, id)), next.filter(({ id }) => !find(old, id))];
  const closest = (object: Unpatched, others: readonly Unpatched[]): Unpatched | undefined => {
    const [best, second] = others
      .filter(({ id }) => objectKey({ ...id, name: object.id.name }) === objectKey(object.id))
      .map((other) => ({ other, share: likeness(object, other) }))
      .sort((a, b) => b.share - a.share);
    return best && best.share >= 0.5 && best.share !== second?.share ? best.other : undefined;
  };
  return (id) => {
    const gone = find(removed, id);
    const heir = gone && closest(gone, added);
    return heir && closest(heir, removed) === gone ? heir : find(next, id);
  };
}

/** Hits of the fields by which a strategic merge patch names its object or container, which change nothing. */
function isNaming({ isByPosition, path }: Hit): boolean {
  if (isByPosition) return false;
  return (
    /^(apiVersion|kind|metadata,name(space)?)$/.test(path.join()) ||
    (isContainerList(path.at(-3)) && path.at(-1) === 'name')
  );
}

/** Finds a patched path in the new object `met`. An insertion keeps its position, and a new field keeps its key. */
function followed({ met: old, path, action, isByPosition }: Hit, met: unknown): KeyPath | undefined {
  const missing = path.findIndex(
    (key, depth) => typeof key === 'number' && at(old, ...path.slice(0, depth + 1)) === undefined,
  );
  const end = action === 'insert' ? path.length - 1 : missing >= 0 && !isByPosition ? missing : path.length;
  const found = follow(old, met, path.slice(0, end));
  return found && [...found, ...path.slice(end)];
}

export interface Retargeting {
  /** The new name for the `target` of the patch's entry. */
  name: string | undefined;
  /** The edits of the patch's text. */
  edits: Edit[];
  /** The upstream changes that the edits follow, each worded to come after "now". */
  reasons: string[];
}

/** The name at the time of the patch, which lacks the prefixes and suffixes that are added later. */
function renamed(written: string | undefined, old: string, next: string): string | undefined {
  const [prefix = '', suffix, more] = written ? old.split(written) : [];
  const fits = suffix !== undefined && more === undefined && next.startsWith(prefix) && next.endsWith(suffix);
  return fits && old !== next ? next.slice(prefix.length, next.length - suffix.length) : undefined;
}

/** `old` and `next` are the hits of one patch in each version. This only proposes: `hasSameEffect` decides. */
export function retarget(
  { target, documents }: { target: unknown; documents: unknown[] },
  old: readonly Hit[],
  next: readonly Hit[],
  successorOf: Successors,
): Retargeting {
  const result: Retargeting = { name: undefined, edits: [], reasons: [] };
  const keyOf = ({ object, written }: Hit): string => `${written[0]} ${objectKey(object)}`;
  for (const [key, hits] of groupBy(old, keyOf)) {
    const { object } = hits[0];
    const [index = 0] = hits[0].written;
    const [kept, heir] = [next.find((hit) => keyOf(hit) === key), successorOf(object)];
    const written = target ? textAt(target, 'name') : textAt(documents, index, 'metadata', 'name');
    const name = !kept && heir ? renamed(written, object.name, heir.id.name) : undefined;
    if (name && target) result.name = name;
    else if (name) result.edits.push({ path: [index, 'metadata', 'name'], value: name });
    if (name && heir) result.reasons.push(`goes to ${describeObject(heir.id)}, which replaces ${object.name}`);
    let met: unknown = kept?.met ?? heir?.body;
    for (const hit of met ? hits : []) {
      const path = followed(hit, met);
      if (!path) continue;
      if (hit.isByPosition) {
        const address = formatPointer(
          parsePointer(hit.address).map((step, depth) => (step === '-' ? step : (path[depth] ?? step))),
        );
        met = applyOperation(met, {
          op: textAt(documents, ...hit.written, 'op') ?? '',
          path: address,
          value: hit.value,
        });
        if (address === hit.address) continue;
        result.edits.push({ path: [...hit.written, 'path'], value: address });
        result.reasons.push(`follows its item to ${address}`);
      } else if (isNaming(hit) && isContainerList(hit.path.at(-3)) && at(hit.met, ...hit.path) !== undefined) {
        const container = textAt(met, ...path);
        if (!container || container === hit.value) continue;
        result.edits.push({ path: hit.written, value: container });
        result.reasons.push(`goes to the container ${container}, which replaces ${String(hit.value)}`);
      }
    }
  }
  return result;
}

/** Whether a patch makes the writes that it made and no others, each in what has become of its place. */
export function hasSameEffect(old: readonly Hit[], next: readonly Hit[], successorOf: Successors): boolean {
  const [was = [], now = []] = [old, next].map((hits) => hits.filter((hit) => !isNaming(hit)));
  const exists = ({ met }: Hit, path: KeyPath): boolean => at(met, ...path) !== undefined;
  const isRepeated = (hit: Hit): boolean =>
    now.some((other) => {
      const path = followed(hit, other.met);
      // An item that the patch adds has no position of its own, but those on the way to it must be there as before.
      const isSamePlace = other.path.every((key, depth) =>
        typeof key === 'number' && !(hit.action === 'insert' && depth === other.path.length - 1)
          ? exists(other, other.path.slice(0, depth + 1))
            ? exists(hit, hit.path.slice(0, depth + 1)) && key === path?.[depth]
            : !exists(hit, hit.path.slice(0, depth + 1))
          : typeof key === 'number' || key === path?.[depth],
      );
      return (
        objectKey(other.object) === objectKey(successorOf(hit.object)?.id ?? hit.object) &&
        isDeepStrictEqual([other.written, other.action, other.value], [hit.written, hit.action, hit.value]) &&
        path !== undefined &&
        isSamePlace
      );
    });
  return was.length === now.length && was.every(isRepeated);
}
