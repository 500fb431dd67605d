// The changed values that matter most, each with its old and new value.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { describeObject, type ObjectId } from '../../kube/identity.ts';
import { BOOKKEEPING, CHECKSUM, innerPath, shortName, type FieldChange } from '../../report/compare/fields.ts';
import type { ChangedObject, ImageChange } from '../../report/report.ts';
import { redact } from '../../secrets/known.ts';

const LONGEST_VALUE = 60;
const CONTEXT = 20;
/** A value that does not fit a line of this length together with its object gets a line of its own. */
const FULL_LINE = 116;
/** How many of the displayed values one object may use while other objects still have values to show. */
const FAIR_SHARE = 3;

export const SEE_VERBOSE = '(--verbose shows all)';

/** Lists objects by kind, and names only once a kind that they share, and a namespace unless `inFull`. */
export function nameObjects(ids: readonly ObjectId[], most: number, { inFull = false } = {}): string {
  const kinds = [...groupBy(ids, ({ kind }) => kind)].map(([kind, own]) => {
    const [{ namespace }] = own;
    const isShared = !inFull && namespace && own.length > 1 && own.every((id) => id.namespace === namespace);
    const names = own.map((id) => (isShared ? id.name : describeObject(id).slice(kind.length + 1)));
    return `${kind} ${truncate(names, most)}${isShared ? ` in ${namespace}` : ''}`;
  });
  return kinds.join('; ');
}

/** Cuts the list and counts the rest. A single extra line is kept, since the count would take a line too. */
export function limit(lines: readonly string[], most: number): string[] {
  if (lines.length <= most + 1) return [...lines];
  return [...lines.slice(0, most), `… and ${lines.length - most} more ${SEE_VERBOSE}`];
}

/** Whether the field is a version label or a checksum, or only moves an image that `images` lists. */
export function isRoutine(field: FieldChange, images: readonly ImageChange[]): boolean {
  if ([BOOKKEEPING, CHECKSUM].includes(shortName(field))) return true;
  const around = (text: string | undefined, side: 'before' | 'after'): string | undefined =>
    images
      .flatMap((image) => image[side].map((tag) => `${image.name}${tag.startsWith('@') ? '' : ':'}${tag}`))
      .flatMap((image) => (text?.endsWith(image) ? text.slice(0, -image.length) : []))[0];
  const prefix = around(field.before, 'before');
  return prefix !== undefined && prefix === around(field.after, 'after');
}

export function isBookkeeping({ fields }: ChangedObject): boolean {
  return fields.every((field) => isRoutine(field, []));
}

/** The values of a ConfigMap are free text, so quotes show where each ends. */
function oldAndNew(field: FieldChange): string {
  const isText = innerPath(field).startsWith('data.');
  const show = (value: string | undefined): string =>
    value === undefined ? '(none)' : isText || value === '' ? `"${value}"` : value;
  return `${show(field.before)} -> ${show(field.after)}`;
}

/** Long values are cut down to where they differ. `isCut` says that some of the difference is lost. */
function excerptOf(field: FieldChange): FieldChange & { isCut: boolean } {
  const [before, after] = [field.before, field.after].map((text) => text && redact(text).replace(/\s*\n\s*/g, ' '));
  const [old, next] = [before ?? '', after ?? ''];
  if (Math.max(old.length, next.length) <= LONGEST_VALUE) return { ...field, before, after, isCut: false };
  let [start, end] = [0, 0];
  while (start < old.length && old[start] === next[start]) start++;
  while (end < Math.min(old.length, next.length) - start && old.at(-end - 1) === next.at(-end - 1)) end++;
  // Whole words read better, where they are short enough.
  const from = start - (/[\w-]*\W?[\w-]*$/.exec(old.slice(Math.max(0, start - CONTEXT), start))?.[0].length ?? 0);
  const tail = /^[\w-]*\W?[\w-]*/.exec(old.slice(old.length - end).slice(0, CONTEXT))?.[0].length ?? 0;
  const cut = (text: string): string => {
    const to = Math.min(text.length - end + tail, from + LONGEST_VALUE);
    return `${from > 0 ? '…' : ''}${text.slice(from, to)}${to < text.length ? '…' : ''}`;
  };
  const isCut = Math.max(old.length, next.length) - end - from > LONGEST_VALUE;
  return { ...field, before: before && cut(before), after: after && cut(after), isCut };
}

interface Entry {
  id: ObjectId;
  text: string;
  /** Entries with a lower rank are shown first. */
  rank: number;
}

/** Entries of this rank or higher are minor, and are shown only if little else changes. */
const MINOR = 4;

function entryOf(id: ObjectId, field: FieldChange): Entry {
  const excerpt = excerptOf(field);
  const { before, after } = excerpt;
  const path = innerPath(field);
  const [, list, name, rest] = /^(args|env)\[([^\]]*)\](.*)$/s.exec(path) ?? [];
  const initContainer = /\binitContainers\[[^\]]*\]\./.exec(field.path)?.[0] ?? '';
  const label = initContainer + path.replace(/^(template\.)?metadata\./, (_prefix, pod) => (pod ? 'pod ' : ''));
  const isReference = rest === '.valueFrom' && (before === undefined || after === undefined);
  const verb = before === undefined ? 'adds' : after === undefined ? 'drops' : undefined;
  const text = isReference
    ? `${verb} env ${name} (by reference)`
    : list === 'args' && verb
      ? `${verb} arg ${before ?? after}`
      : `${list === 'env' && rest === '.value' ? `env ${name}` : list === 'args' && before?.startsWith('-') ? 'arg' : label} ${oldAndNew(excerpt)}`;
  const isMinor = excerpt.isCut || (isReference && !before) || /metadata\.|Probe\./.test(path);
  const isSetting = list !== undefined || /^(data\.|stringData\.|replicas|command|resources)/.test(path);
  // A removed or changed field ranks above a new field.
  return { id, text, rank: (isMinor ? MINOR : isSetting ? 0 : 2) + Number(!before) };
}

function subjectOf(ids: readonly ObjectId[]): string {
  const kinds = unique(ids.map(({ kind }) => kind));
  return kinds.length > 2 ? `${count(ids.length, 'object')} (${truncate(kinds, 3)})` : nameObjects(ids, 2);
}

export interface ChangedValues {
  lines: string[];
  /** Lines that count the changes that are not shown. */
  rest: string[];
}

/** The `most` values that matter most. A value that changes alike in several objects is shown once. */
export function changedValues(
  changed: readonly ChangedObject[],
  most: number,
  images: readonly ImageChange[] = [],
): ChangedValues {
  if (most === Infinity) {
    const lines = changed.flatMap(({ id, fields }) => [
      `~ ${describeObject(id)}`,
      ...fields.map((field) => `    ${field.path}: ${oldAndNew(field)}`),
    ]);
    return { lines, rest: [] };
  }
  const isSchema = (field: FieldChange): boolean => shortName(field) === 'schema';
  const entries = changed.flatMap(({ id, fields }) =>
    fields.filter((field) => !isRoutine(field, images) && !isSchema(field)).map((field) => entryOf(id, field)),
  );
  const values = [...groupBy(entries, ({ text }) => text).values()]
    .map((same) => ({ ...same[0], ids: unique(same.map(({ id }) => id)) }))
    .filter(({ rank }, _index, all) => rank < MINOR || all.length <= most)
    .sort((a, b) => a.rank - b.rank);
  const byObjects = (some: typeof values) => [...groupBy(some, ({ ids }) => ids.map(describeObject).join()).values()];
  const waiting = new Set(byObjects(values).flatMap((group) => group.slice(FAIR_SHARE)));
  const shown = [...values.filter((value) => !waiting.has(value)), ...waiting].slice(0, most);
  const lines = byObjects(shown).flatMap((group) => {
    const [subject, texts] = [`~ ${subjectOf(group[0].ids)}:`, group.map(({ text }) => text)];
    const line = `${subject} ${texts.join(', ')}`;
    return line.length <= FULL_LINE ? line : [subject, ...texts.map((text) => `    ${text}`)];
  });
  const hidden = entries.filter(({ text }) => !shown.some((value) => value.text === text));
  const objects = unique(hidden.map(({ id }) => id));
  const schemas = changed.filter(({ fields }) => fields.some(isSchema)).length;
  const labelled = changed.filter(isBookkeeping).length;
  const where = objects.length === 1 ? nameObjects(objects, 1) : count(objects.length, 'object');
  const rest = [
    ...(hidden.length > 0 ? [`${count(hidden.length, 'changed field')} in ${where}`] : []),
    ...(schemas > 0 ? [count(schemas, 'CRD schema')] : []),
    ...(labelled > 0 ? [`version labels or checksums in ${count(labelled, 'object')}`] : []),
  ];
  return { lines, rest };
}
