// What changed in each object, in a line or three.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { describeObject, type ObjectId } from '../../kube/identity.ts';
import { namesImage } from '../../kube/images.ts';
import { BOOKKEEPING, CHECKSUM, innerPath, shortName, type FieldChange } from '../../report/compare/fields.ts';
import type { ChangedObject } from '../../report/report.ts';
import { HIDDEN } from '../../secrets/spans.ts';

const SHORT_VALUE = 40;
const SHORT_ENTRY = 80;
const MOST_ENTRIES = 6;
const MOST_NAMES = 3;
/** Images have a section of their own, and the RBAC findings say what a change of rules amounts to. */
const TOLD_ELSEWHERE = ['image', 'rules', 'subjects', 'schema', CHECKSUM];

/** Lists objects of one kind, naming the kind only once. */
export function nameObjects(ids: readonly ObjectId[], most: number): string {
  const names = ids.map((id) => describeObject(id).slice(id.kind.length + 1));
  return `${ids[0]?.kind} ${truncate(names, most)}`;
}

export function limit(lines: readonly string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `… and ${lines.length - most} more`] : [...lines];
}

export function isBookkeeping({ fields }: ChangedObject): boolean {
  return fields.every((field) => shortName(field) === BOOKKEEPING);
}

/** The values of a ConfigMap are free text, so quotes show where each ends. */
function oldAndNew(field: FieldChange): string {
  const isText = innerPath(field).startsWith('data.');
  const show = (value: string | undefined): string =>
    value === undefined ? '(none)' : isText || value === '' ? `"${value}"` : value;
  return `${show(field.before)} -> ${show(field.after)}`;
}

function labelOf(field: FieldChange): string {
  return innerPath(field).replace(/^(template\.)?metadata\./, (_prefix, pod) => (pod ? 'pod ' : ''));
}

function isShort({ before = '', after = '' }: FieldChange): boolean {
  return [before, after].every((text) => text.length <= SHORT_VALUE && !text.includes('\n') && text !== HIDDEN);
}

/** An argument or variable that only moves an image, which the section on images shows. */
function movesImage(field: FieldChange): boolean {
  const [, name = ''] = /^(?:args|env)\[([^\]]*)\]/.exec(innerPath(field)) ?? [];
  const isImage = (text = ''): boolean => namesImage(name, text.replace(/^-[\w.-]+[= ]/, ''));
  return name !== '' && isImage(field.before) && isImage(field.after);
}

/** The argument or variable that the field is, or is in. A list that changes as a whole has none. */
function entryOf(field: FieldChange): string[] {
  const [, list, name, rest] = /^(args|env)\[([^\]]*)\](.*)$/s.exec(innerPath(field)) ?? [];
  if (!list) return [];
  const [before, after] = [field.before, field.after].map((value) => {
    if (value === undefined) return undefined;
    const text = list === 'args' ? value : rest === '.value' ? `${name}=${value}` : `${name} (by reference)`;
    return text.length > SHORT_ENTRY ? `${text.slice(0, SHORT_ENTRY)}…` : text;
  });
  if (before === undefined || after === undefined) return [after === undefined ? `drops ${before}` : `adds ${after}`];
  return [before === after ? `changes ${after}` : `${before} -> ${after}`];
}

/** New variables that are read from elsewhere show no value, so they share one entry. */
function withReferencesJoined(entries: readonly string[]): string[] {
  const nameIn = (entry: string): string | undefined => /^adds (\S+) \(by reference\)$/.exec(entry)?.[1];
  const names = entries.flatMap((entry) => nameIn(entry) ?? []);
  const others = entries.filter((entry) => !nameIn(entry));
  return names.length > 0 ? [...others, `adds ${truncate(names, 3)} (by reference)`] : others;
}

interface Description {
  id: ObjectId;
  /** The names of the changed fields, some with their values. */
  parts: string[];
  /** A line each for its args and env. */
  entries: string[];
}

function describeChange({ id, fields }: ChangedObject, withEntries: boolean): Description {
  const named = groupBy(fields, (field) => (movesImage(field) ? 'image' : shortName(field)));
  named.delete(BOOKKEEPING);
  if (named.size > 1) named.delete(CHECKSUM);
  const parts = [...named].map(([name, group]) => {
    if (TOLD_ELSEWHERE.includes(name)) return { names: [name], entries: [] };
    // What is dropped or changed matters more than what is new, so it comes first.
    const entries = unique(group.toSorted((a, b) => Number(!a.before) - Number(!b.before)).flatMap(entryOf));
    if (entries.length > 0) {
      const line = `    ${name}: ${truncate(withReferencesJoined(entries), MOST_ENTRIES)}`;
      return { names: [name], entries: withEntries ? line : [] };
    }
    const values = unique(group.map((field) => `${labelOf(field)} ${oldAndNew(field)}`));
    return { names: values.length <= 2 && group.every(isShort) ? values : [name], entries: [] };
  });
  return { id, parts: parts.flatMap(({ names }) => names), entries: parts.flatMap(({ entries }) => entries) };
}

function isWorkload({ id }: Description): boolean {
  return /^(Deployment|StatefulSet|DaemonSet)$/.test(id.kind);
}

/** Objects that change alike share a line. So do the many of one kind that have no value to show, such as dashboards. */
function sharingLines(descriptions: readonly Description[]): [Description, ...Description[]][] {
  const isBare = (description: Description): boolean =>
    !isWorkload(description) && !/ -> /.test(description.parts.join()) && !description.entries[0];
  const bare = groupBy(descriptions.filter(isBare), ({ id }) => id.kind);
  const keyOf = (description: Description): string =>
    isBare(description) && (bare.get(description.id.kind)?.length ?? 0) > MOST_NAMES
      ? description.id.kind
      : JSON.stringify([description.parts.toSorted(), description.entries]);
  return [...groupBy(descriptions, keyOf).values()];
}

function linesOf(group: [Description, ...Description[]]): string[] {
  const kinds = groupBy(
    group.map(({ id }) => id),
    ({ kind }) => kind,
  );
  const names = [...kinds.values()].map((ids) => nameObjects(ids, MOST_NAMES)).join('; ');
  const parts = unique(group.flatMap((one) => one.parts));
  const isUnion = group.some((one) => one.parts.length < parts.length);
  return [`~ ${names}: ${isUnion ? 'some of ' : ''}${truncate(parts, isUnion ? 4 : 8)}`, ...group[0].entries];
}

/** `most` is the number of objects, with `Infinity` for every field. Objects that share a line count as one. */
export function changedLines(changed: readonly ChangedObject[], most: number, withEntries: boolean): string[] {
  if (most === Infinity) {
    return changed.flatMap(({ id, fields }) => [
      `~ ${describeObject(id)}`,
      ...fields.map((field) => `    ${field.path}: ${oldAndNew(field)}`),
    ]);
  }
  const real = changed.filter((one) => !isBookkeeping(one)).map((one) => describeChange(one, withEntries));
  // Workloads come first, so that they are never among what is cut.
  const groups = sharingLines(real.toSorted((a, b) => Number(isWorkload(b)) - Number(isWorkload(a))));
  const [cut, rest] = [groups.slice(most).flat().length, changed.length - real.length];
  return [
    ...groups.slice(0, most).flatMap(linesOf),
    ...(cut > 0 ? [`… and ${cut} more`] : []),
    ...(rest > 0 ? [`~ ${count(rest, 'object')}: only ${BOOKKEEPING}`] : []),
  ];
}
