// The proof that a value has moved: under its new key it changes at least the fields that it changed under the old one.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { isMapping, textAt } from '../../data/access.ts';
import { leavesOf } from '../../data/walk.ts';
import { parseManifests } from '../../kube/parse.ts';
import { wordsOf } from './paths.ts';

/** A render, or a part of one, without the value and with it. */
export type Effect<T = unknown> = readonly [unset: T, set: T];

const DIGEST = /^[\da-f]{64}$/;

/** An object goes by its kind and name, an item by its name, and a flag or a line by what precedes its value. */
function labelOf(item: unknown): string {
  if (typeof item === 'string') return /^[^=:]*(?=[=:])/.exec(item)?.[0].trim() ?? '';
  const name = textAt(item, 'metadata', 'name');
  return name === undefined ? (textAt(item, 'name') ?? '') : `${textAt(item, 'kind')}/${name}`;
}

function partsOf(value: unknown): Map<string, unknown> | undefined {
  if (value === undefined || value === null || isMapping(value)) return new Map(Object.entries(value ?? {}));
  const items: unknown = typeof value === 'string' && value.includes('\n') ? value.split('\n') : value;
  if (!Array.isArray(items)) return undefined;
  const groups = [...groupBy<unknown, string>(items, labelOf)];
  return new Map(
    groups.map(([label, group]) => [label, label && group.length === 1 ? group[0] : JSON.stringify(group)]),
  );
}

/** The name of an object or container in the new chart: the same name, or that of its only possible replacement. */
function successor(label: string, old: readonly string[], next: readonly string[], isToggled: boolean): string {
  const only = (these: readonly string[], others: readonly string[]): string[] =>
    these.filter((name) => !others.includes(name) && name.replace(/[^/]*$/, '') === label.replace(/[^/]*$/, ''));
  const [gone, fresh] = [only(old, next), only(next, old)];
  const holds = (long: string, short: string) => wordsOf([short]).every((word) => wordsOf([long]).includes(word));
  const alike = fresh.filter((name) => holds(name, label) || holds(label, name));
  // An object that is not in every old render is switched by a value, so being the only new one is no sign of a rename.
  const [found = label, other] = alike.length === 0 && gone.length === 1 && !isToggled ? fresh : alike;
  return next.includes(label) || other ? label : found;
}

function covers(old: Effect, next: Effect, words: readonly string[], field: string, isItem = false): boolean {
  if (isDeepStrictEqual(...old) || old.every((side) => typeof side === 'string' && DIGEST.test(side))) return true;
  if (isDeepStrictEqual(...next) || (old[1] === undefined) !== (next[1] === undefined)) return false;
  const [was, now] = [old.map(partsOf), next.map(partsOf)];
  // If a whole object or list item appears or disappears, its other fields come from the chart and are not compared.
  if ([...was, ...now].includes(undefined) || (isItem && old.includes(undefined))) {
    const [before = '', after = ''] = [old[1], next[1]].map((side) => JSON.stringify(side));
    return words.every((word) => !before.includes(word) || after.includes(word));
  }
  const [oldLabels = [], newLabels = []] = [was, now].map((sides) =>
    unique(sides.flatMap((parts) => [...(parts?.keys() ?? [])])),
  );
  return oldLabels.every((label) => {
    const isToggled = !was.every((parts) => parts?.has(label));
    const renamed = /^(|containers|initContainers)$/.test(field)
      ? successor(label, oldLabels, newLabels, isToggled)
      : label;
    const [oldPart, newPart] = [
      [was[0]?.get(label), was[1]?.get(label)],
      [now[0]?.get(renamed), now[1]?.get(renamed)],
    ] as const;
    return covers(oldPart, newPart, words, label || '-', old.some(Array.isArray));
  });
}

/** False too if the value changed nothing, or a render is missing. Where a field showed the value, it must still show it. */
export function keepsEffect(
  old: Effect<string | undefined>,
  next: Effect<string | undefined>,
  value: unknown,
): boolean {
  const renders = [...old, ...next].map((text) =>
    text === undefined ? text : attempt(() => parseManifests(Buffer.from(text), 'a render')),
  );
  if (renders.some((objects) => !objects || objects instanceof Failure)) return false;
  const shown = leavesOf(value, 'items').filter((leaf) => ['string', 'number', 'bigint'].includes(typeof leaf.value));
  const words = shown.map((leaf) => JSON.stringify(String(leaf.value)).slice(1, -1));
  const [a, b, c, d] = renders;
  return !isDeepStrictEqual(a, b) && covers([a, b], [c, d], words, '');
}
