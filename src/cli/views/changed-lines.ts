// What changed in each object, in a line or three.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { describeObject, type ObjectId } from '../../kube/identity.ts';
import { BOOKKEEPING, innerPath, shortName, type FieldChange } from '../../report/compare/fields.ts';
import { HIDDEN } from '../../report/compare/masking.ts';
import type { ChangedObject } from '../../report/report.ts';

const SHORT_VALUE = 40;
const SHORT_ENTRY = 80;
const MOST_ENTRIES = 6;
/** Images have a section of their own, and the RBAC findings say what a change of rules amounts to. */
const TOLD_ELSEWHERE = ['image', 'rules', 'subjects', 'schema'];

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

/** What follows the object's name, and then a line each for its args and env. */
function describeChange({ fields }: ChangedObject, withEntries: boolean): string[] {
  const groups = [...groupBy(fields, shortName)].filter(([name]) => name !== BOOKKEEPING);
  const parts = groups.map(([name, group]) => {
    // What is dropped or changed matters more than what is new, so it comes first.
    const entries = unique(group.toSorted((a, b) => Number(!a.before) - Number(!b.before)).flatMap(entryOf));
    if (entries.length > 0) {
      return { names: [name], entries: withEntries ? `    ${name}: ${truncate(entries, MOST_ENTRIES)}` : [] };
    }
    const values = unique(group.map((field) => `${labelOf(field)} ${oldAndNew(field)}`));
    const isShown = values.length <= 2 && group.every(isShort) && !TOLD_ELSEWHERE.includes(name);
    return { names: isShown ? values : [name], entries: [] };
  });
  return [
    truncate(
      parts.flatMap(({ names }) => names),
      8,
    ),
    ...parts.flatMap(({ entries }) => entries),
  ];
}

/** `most` is the number of objects, with `Infinity` for every field. Objects that change alike count as one. */
export function changedLines(changed: readonly ChangedObject[], most: number, withEntries: boolean): string[] {
  if (most === Infinity) {
    return changed.flatMap(({ id, fields }) => [
      `~ ${describeObject(id)}`,
      ...fields.map((field) => `    ${field.path}: ${oldAndNew(field)}`),
    ]);
  }
  const real = changed
    .filter((one) => !isBookkeeping(one))
    .map((one) => ({ id: one.id, lines: describeChange(one, withEntries) }));
  const groups = [...groupBy(real, ({ id, lines }) => JSON.stringify([id.kind, lines])).values()];
  const shown = groups.slice(0, most).flatMap((group) => {
    const [summary, ...entries] = group[0].lines;
    return [
      `~ ${nameObjects(
        group.map(({ id }) => id),
        3,
      )}: ${summary}`,
      ...entries,
    ];
  });
  const [cut, rest] = [groups.slice(most).flat().length, changed.length - real.length];
  return [
    ...shown,
    ...(cut > 0 ? [`… and ${cut} more`] : []),
    ...(rest > 0 ? [`~ ${count(rest, 'object')}: only ${BOOKKEEPING}`] : []),
  ];
}
