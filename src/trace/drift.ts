// The rule `patch-drift`: a patch that still applies, but no longer does what it did.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, truncate, unique, uniqueBy } from '../base/collections.ts';
import { at, isMapping, listAt, mappingAt, textsAt, type KeyPath } from '../data/access.ts';
import { formatPointer, parsePointer } from '../data/patch.ts';
import { placeOf, type Finding } from '../kube/finding.ts';
import { describeObject, objectKey } from '../kube/identity.ts';
import { basename } from '../tree/paths.ts';
import { flagBefore, follow, namesOf, positionIn } from './follow.ts';
import { isContainerList, type Hit } from './hits.ts';

/** What one unchanged part of a patch hits in each version, and all that the user's patches now do to that object. */
export interface HitPair {
  was: Hit;
  now: Hit;
  siblings: readonly Hit[];
}

/** Leaves out the hash that ends the name of a generated object. */
function keyOfObject({ object }: Hit): string {
  return /^(ConfigMap|Secret)$/.test(object.kind)
    ? objectKey(object).replace(/-[245-9bcdfghkmt]{10}$/, '')
    : objectKey(object);
}

/** A part that the user has edited along with the upgrade has no pair. */
function pairHits(old: readonly Hit[], next: readonly Hit[]): HitPair[] {
  const keyOf = (hit: Hit): string => JSON.stringify([keyOfObject(hit), hit.action, hit.address, hit.value]);
  const [earlier, byObject] = [groupBy(old, keyOf), groupBy(next, keyOfObject)];
  return next.flatMap((now) => {
    const was = earlier.get(keyOf(now))?.shift();
    return was ? { was, now, siblings: byObject.get(keyOfObject(now)) ?? [] } : [];
  });
}

interface Drift {
  /** Worded to follow "this patch". */
  what: string;
  remedy: string;
  isNote?: boolean;
}

function describeItem(list: readonly unknown[], index: number, fallback = `item ${index}`): string {
  return namesOf(list, index)[0] ?? fallback;
}

/** Such as `containers[main].args`. */
function describePath(body: unknown, path: KeyPath): string {
  const steps = path.map((key, depth) =>
    typeof key === 'string' ? `.${key}` : `[${describeItem(listAt(body, ...path.slice(0, depth)), key, `${key}`)}]`,
  );
  return steps.join('').replace(/^\.(spec\.(jobTemplate\.spec\.)?template\.spec\.)?/, '');
}

function isTouched({ siblings }: HitPair, path: KeyPath): boolean {
  return siblings.some((hit) => hit.action !== 'insert' && isDeepStrictEqual(hit.path, path));
}

function hitsOtherItem({ was, now }: HitPair): Drift | undefined {
  if (!now.isByPosition) return undefined;
  const path = now.action === 'insert' ? was.path.slice(0, -1) : was.path;
  const depth = path.findIndex((key, end) => follow(was.met, now.met, path.slice(0, end + 1))?.at(-1) !== key);
  const index = path[depth];
  if (typeof index !== 'number') return undefined;
  const list = path.slice(0, depth);
  const [old, next] = [was, now].map(({ met }) => describeItem(listAt(met, ...list), index, 'another item'));
  const moved = follow(was.met, now.met, path);
  return {
    what: `goes by position in ${describePath(now.met, list)}, and now hits ${next}${old === next ? '' : ` instead of ${old}`}`,
    remedy: moved
      ? `Change its path to ${formatPointer([...moved, ...parsePointer(now.address).slice(path.length)])}.`
      : 'What it hit is gone. Point it at what upstream has now, or remove it.',
  };
}

function splitsFlag({ was, now }: HitPair): Drift | undefined {
  const [old, next] = [was, now].map(({ met, path }) =>
    flagBefore(listAt(met, ...path.slice(0, -1)), Number(path.at(-1))),
  );
  if (now.action !== 'insert' || !next || next === old) return undefined;
  const what = `now inserts between ${next} and its value in ${describePath(now.met, now.path.slice(0, -1))}`;
  return { what, remedy: 'End its path in /- to append instead.' };
}

/** A merge into an item that is gone adds the item. For a container, `dead-override` says so. */
function addsLostItem({ was, now }: HitPair): Drift | undefined {
  const isMissing = ({ met, path }: Hit, depth: number) => at(met, ...path.slice(0, depth + 1)) === undefined;
  const depth = now.path.findIndex((key, end) => typeof key === 'number' && isMissing(now, end));
  if (now.isByPosition || depth < 0 || isMissing(was, depth) || isContainerList(now.path[depth - 1])) return undefined;
  if (now.action === 'remove' && depth === now.path.length - 1) return undefined;
  return {
    what: `changed ${describePath(was.met, was.path.slice(0, depth + 1))}, which upstream no longer has, and now adds it`,
    remedy: 'Point it at what upstream has now, or remove it.',
  };
}

/** Whether upstream has moved words between a container's `command` and `args`, from the one named `from`. */
function movesWords({ was, now }: HitPair, from: string, to: string): boolean {
  const words = ({ met, path }: Hit, key: string) =>
    textsAt(met, ...path.slice(0, -1), key).map((word) => basename(word));
  const gained = words(now, to).filter((word) => !words(was, to).includes(word));
  const lost = words(was, from).filter((word) => !words(now, from).includes(word));
  return lost.some((word) => gained.includes(word)) || (lost.length > 0 && gained.length > 0 && !words(now, from)[0]);
}

function otherHalfOf({ path }: Hit): string | undefined {
  return isContainerList(path.at(-3)) ? { command: 'args', args: 'command' }[String(path.at(-1))] : undefined;
}

function mixesCommandLine(pair: HitPair): Drift | undefined {
  const { met, path, action } = pair.now;
  const [own, other, container] = [String(path.at(-1)), otherHalfOf(pair.now), path.slice(0, -1)];
  if (!other || isTouched(pair, [...container, other])) return undefined;
  const [from, to] = movesWords(pair, own, other) ? [own, other] : [other, own];
  if (!movesWords(pair, from, to) || (action === 'remove' && own === 'command' && from === own)) return undefined;
  return {
    what: `${action}s ${own} of ${describePath(met, container)}, but upstream has moved words from ${from} to ${to}, so the container gets ${from === own ? 'both yours and those' : 'none of them'}`,
    remedy: "Write the patch again from upstream's new command and args.",
  };
}

/** The API server takes only one field of each group, and only one source of a volume. */
const ALTERNATIVES = [
  ['value', 'valueFrom'],
  ['configMapKeyRef', 'secretKeyRef', 'fieldRef', 'resourceFieldRef'],
  ['exec', 'httpGet', 'tcpSocket', 'grpc'],
  ['minAvailable', 'maxUnavailable'],
];

function meetsAlternative(pair: HitPair): Drift | undefined {
  const { was, now } = pair;
  for (const [depth, key] of now.action === 'set' ? now.path.entries() : []) {
    const parent = now.path.slice(0, depth);
    const [old, next] = [mappingAt(was.met, ...was.path.slice(0, depth)), mappingAt(now.met, ...parent)];
    const sources = parent.at(-2) === 'volumes' ? [key, ...Object.keys(next)].filter((name) => name !== 'name') : [];
    const group = [sources, ...ALTERNATIVES].find((names) => names.includes(String(key)));
    const rival = group?.find(
      (name) => name !== key && name in next && !(name in old) && !isTouched(pair, [...parent, name]),
    );
    if (!rival) continue;
    return {
      what: `sets ${key} of ${describePath(now.met, parent)}, where upstream now sets ${rival}, and only one of them is allowed`,
      remedy: `Make the patch remove ${rival}, or set that instead.`,
    };
  }
  return undefined;
}

/** Settings that a patch is plainly for, and metadata that changes with each release or that kustomize keeps for itself. */
const OWN_CHOICE =
  /\/((min|max)Replicas|replicas|image|finalizers)$|\/resources\/(limits|requests)\b|ontainers\/\d+\/resources$|~1(version|chart)$|config\.kubernetes\.io~1|\/checksum~1/;

/** The upstream changes that `own` reverts. Fields that the user has customised or omitted are not included. */
function undone(old: unknown, next: unknown, own: unknown, path: KeyPath, name: string): string[] {
  if (isDeepStrictEqual(old, next) || isDeepStrictEqual(own, next) || OWN_CHOICE.test(formatPointer(path))) return [];
  if (Array.isArray(own)) {
    const [was, now] = [listAt(old), listAt(next)];
    const label = (list: unknown[], index: number) =>
      describeItem(list, index, `item ${index}${name && ` of ${name}`}`);
    const find = (list: unknown[], from: unknown[], index: number) => list[positionIn(list, from, index) ?? -1];
    return [
      ...now.flatMap((item, index) =>
        undone(find(was, now, index), item, find(own, now, index), [...path, index], label(now, index)),
      ),
      ...was.flatMap((_, index) =>
        find(now, was, index) === undefined && find(own, was, index) !== undefined ? `drops ${label(was, index)}` : [],
      ),
    ];
  }
  if (isMapping(own) && next !== undefined) {
    return unique([...Object.keys(mappingAt(next)), ...Object.keys(mappingAt(old))]).flatMap((key) =>
      undone(at(old, key), at(next, key), at(own, key), [...path, key], name ? `${key} of ${name}` : key),
    );
  }
  if (own === undefined) return old === undefined ? [`adds ${name}`] : [];
  if (next === undefined) return name && isDeepStrictEqual(own, old) ? [`drops ${name}`] : [];
  return isDeepStrictEqual(own, old) || isEditedCopy(own, old) ? [`changes ${name || 'it'}`] : [];
}

/** Whether a text of several lines, such as a config file, started as a copy of upstream's. */
function isEditedCopy(own: unknown, upstream: unknown): boolean {
  if (typeof own !== 'string' || typeof upstream !== 'string') return false;
  const lines = new Set(own.split('\n').map((line) => line.trim()));
  return upstream.split('\n').some((line) => /\w/.test(line) && lines.has(line.trim()));
}

function hidesChange(pair: HitPair): Drift | undefined {
  const { was, now } = pair;
  const [old, next] = [was, now].map(({ met, path }) => at(met, ...path) ?? undefined);
  const isOrphan = at(now.met, ...now.path.slice(0, now.path.findLastIndex(Number.isInteger) + 1)) === undefined;
  if (now.action !== 'set' || now.value === undefined || isOrphan || now.object.kind === 'Secret') return undefined;
  // A patch that sets both `command` and `args` does not depend on how upstream splits the command line between them.
  const isRedivided = otherHalfOf(now) && (movesWords(pair, 'command', 'args') || movesWords(pair, 'args', 'command'));
  if (isRedivided) return undefined;
  const what = `overwrites ${describePath(now.met, now.path)}`;
  const changes = unique(undone(old, next, now.value, now.path, ''));
  if (changes.length > 0) {
    const remedy = "Bring upstream's change into the patch, or patch only the part that you need.";
    return { what: `${what}, and so hides that upstream ${truncate(changes)}`, remedy };
  }
  const isOverruled = typeof old !== 'object' && old !== undefined && next !== undefined && next !== old;
  if (!isOverruled || next === now.value || OWN_CHOICE.test(formatPointer(now.path))) return undefined;
  return { what: `${what}, which upstream has changed`, remedy: 'Check that your value still fits.', isNote: true };
}

const CHECKS = [hitsOtherItem, splitsFlag, addsLostItem, mixesCommandLine, meetsAlternative, hidesChange];

export function patchDrift(old: readonly Hit[], next: readonly Hit[]): Finding[] {
  const findings = pairHits(old, next).flatMap((pair): Finding | [] => {
    const drift = CHECKS.reduce<Drift | undefined>((found, check) => found ?? check(pair), undefined);
    const { object, written } = pair.now;
    if (!drift) return [];
    return {
      rule: 'patch-drift',
      severity: drift.isNote ? 'note' : 'warning',
      object,
      message: `In ${describeObject(object)}, this patch ${drift.what}.`,
      remedy: drift.remedy,
      ...placeOf(pair.now.placeOf(written)),
    };
  });
  return uniqueBy(findings, ({ file, message, remedy }) => `${file}\n${message}\n${remedy}`);
}
