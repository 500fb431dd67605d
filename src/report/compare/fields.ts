// Which fields of an object changed.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, truncate, unique } from '../../base/collections.ts';
import { at, isMapping, mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { HIDDEN } from '../../secrets/spans.ts';
import { masked, withoutPlaceholders } from '../../secrets/values.ts';

export interface FieldChange {
  path: string;
  /** As text, and absent on the side that lacks the field. */
  before?: string | undefined;
  after?: string | undefined;
}

type Path = readonly string[];

const LONGEST_VALUE = 2000;
const CONTEXT = 100;
const VERSION_LABEL =
  /metadata\.(labels|annotations)\.(([\w.-]+\/)?((bundle-|app-?)?version|chart)|[\w.-]+\/release)$/i;

/** Elsewhere an empty value can mean something, as an empty selector does. */
const SAME_IF_EMPTY =
  /(metadata\.(labels|annotations)|(^|\.)(securityContext|resources|imagePullSecrets|tolerations|affinity|volumes|volumeMounts))$/;

export const BOOKKEEPING = 'version labels or status';
/** The pod annotation by which a chart restarts its pods when their config changes. */
export const CHECKSUM = 'config checksum';

/** `spec.template.spec.containers[web].env[MODE].value` reads as `env[MODE].value`. */
export function innerPath({ path }: FieldChange): string {
  return path
    .replace(/^spec\.(jobTemplate\.spec\.)?(template\.spec\.)?/, '')
    .replace(/^(init)?containers\[[^\]]*\]\./i, '');
}

/** `spec.template.spec.containers[web].env[MODE].value` reads as `env`. */
export function shortName(field: FieldChange): string {
  const { path } = field;
  if (VERSION_LABEL.test(path) || /^status\b|creationTimestamp$/.test(path)) return BOOKKEEPING;
  const isBlank = (text = '{}'): boolean => ['{}', '[]', 'null'].includes(text);
  if (SAME_IF_EMPTY.test(path) && isBlank(field.before) && isBlank(field.after)) return BOOKKEEPING;
  // Helm sets this label itself, whatever the chart says.
  const managers = [field.before, field.after].map((text = 'Helm') => text);
  if (path === 'metadata.labels.app.kubernetes.io/managed-by' && managers[0] === managers[1]) return BOOKKEEPING;
  if (/template\.metadata\.annotations\.(checksum\b|.*[-/]checksum$)/.test(path)) return CHECKSUM;
  if (path.includes('openAPIV3Schema')) return 'schema';
  const inner = innerPath(field);
  const [, pod = '', name] = /^(template\.)?metadata\.(\w+)/.exec(inner) ?? [];
  return name ? `${pod && 'pod '}${name}` : (/^(data|stringData|binaryData)\..*|^[^.[]*/.exec(inner)?.[0] ?? inner);
}

/** Summarises the changes. Version labels and status are mentioned only if nothing else changed. */
export function summarise(changes: readonly FieldChange[]): string {
  const names = unique(changes.map(shortName));
  return truncate(names.length > 1 ? names.filter((name) => name !== BOOKKEEPING) : names, 8);
}

function byName(list: readonly unknown[]): Mapping | undefined {
  const named = list.map((item): [string, unknown] => [`[${textAt(item, 'name') ?? ''}]`, item]);
  const names = new Set(named.map(([name]) => name));
  return names.size === list.length && !names.has('[]') ? Object.fromEntries(named) : undefined;
}

/** The two values as mappings to compare key by key, where they have that shape. */
function asMappings(before: unknown, after: unknown): [Mapping, Mapping] | undefined {
  if (isMapping(before) && isMapping(after)) return [before, after];
  if (!Array.isArray(before) || !Array.isArray(after)) return undefined;
  const [old, next] = [byName(before), byName(after)];
  if (old && next) return isDeepStrictEqual(old, next) ? undefined : [old, next];
  const byIndex = (list: unknown[]): Mapping => Object.fromEntries(list.map((item, index) => [`[${index}]`, item]));
  return before.length === after.length && before.every(isMapping) ? [byIndex(before), byIndex(after)] : undefined;
}

/** Cuts two long texts down to the lines that differ, with a little context. */
function differingParts(before: string, after: string): string[] {
  let [start, end] = [0, 0];
  while (start < before.length && before[start] === after[start]) start++;
  while (end < Math.min(before.length, after.length) - start && before.at(-end - 1) === after.at(-end - 1)) end++;
  const from = Math.max(before.slice(0, start).lastIndexOf('\n') + 1, start - CONTEXT);
  return [before, after].map((text) => {
    const lineEnd = text.indexOf('\n', text.length - end);
    const to = Math.min(lineEnd < 0 ? text.length : lineEnd, text.length - end + CONTEXT);
    return `${from > 0 ? '…' : ''}${text.slice(from, to)}${to < text.trimEnd().length ? '…' : ''}`;
  });
}

function show(values: readonly [unknown, unknown], isSecret: boolean): (string | undefined)[] {
  if (isSecret) return values.map((value) => (value === undefined ? undefined : HIDDEN));
  const written = values.map((value) =>
    typeof value === 'string' ? value : (JSON.stringify(value) as string | undefined),
  );
  const plain = written.map((text) => text && withoutPlaceholders(text));
  const [before, after] = plain;
  if (before === after && written[0] !== written[1]) return before?.includes('\n') ? [HIDDEN, HIDDEN] : plain;
  const isLong = plain.some((text = '') => text.length > LONGEST_VALUE || text.includes('\n'));
  const parts = isLong && before && after ? differingParts(before, after) : plain;
  // Quotes tell "1" from 1, and show a change of white space.
  const needsQuotes = parts[0]?.replace(/\s+/g, ' ').trim() === parts[1]?.replace(/\s+/g, ' ').trim();
  return parts.map((part, index) => {
    const text = needsQuotes && typeof values[index] === 'string' ? JSON.stringify(part) : part;
    return text && text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
  });
}

/** A container's arguments by their flags, each with its value. A repeated flag has all of its values. */
function byFlag(list: unknown): Mapping | undefined {
  if (!Array.isArray(list) || !list.every((item) => typeof item === 'string')) return undefined;
  const entries: string[] = [];
  for (const item of list) {
    const isValue = /^-[\w.-]+$/.test(entries.at(-1) ?? '') && !item.startsWith('-');
    entries.push(isValue ? `${entries.pop()} ${item}` : item);
  }
  const groups = groupBy(entries, (entry) => `[${/^-[\w.-]+/.exec(entry)?.[0] ?? ''}]`);
  return Object.fromEntries([...groups].map(([flag, group]) => [flag, group.join(' ')]));
}

function byVariable(list: unknown): Mapping | undefined {
  const entries = Array.isArray(list) ? byName(list) : undefined;
  const unnamed = ({ name: _name, ...rest }: Mapping): Mapping => rest;
  return (
    entries && Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, unnamed(mappingAt(entry))]))
  );
}

/** `args` and `env` as mappings of their entries, unless only their order has changed. */
function asEntries(key: string | undefined, before: unknown = [], after: unknown = []): [Mapping, Mapping] | undefined {
  const read = key === 'args' ? byFlag : key === 'env' ? byVariable : undefined;
  const [old, next] = [read?.(before), read?.(after)];
  return old && next && !isDeepStrictEqual(old, next) ? [old, next] : undefined;
}

function walk(before: unknown, after: unknown, path: Path, isSecret: boolean, expandSchemas: boolean): FieldChange[] {
  if (isDeepStrictEqual(before, after)) return [];
  const name = withoutPlaceholders(path.join('.').replaceAll('.[', '['));
  if (path.at(-1) === 'openAPIV3Schema' && !expandSchemas) {
    return [{ path: name, before: before ? '(schema)' : undefined, after: after ? '(schema)' : undefined }];
  }
  // When a whole map of labels or data, or an env entry, is added or removed, its keys are still listed one by one.
  const blank =
    /^(labels|annotations|data|stringData)$/.test(path.at(-1) ?? '') || path.at(-2) === 'env' ? {} : undefined;
  const entries = isSecret ? undefined : asEntries(path.at(-1), before, after);
  const [old, next] = entries ?? asMappings(before ?? blank, after ?? blank) ?? [];
  if (!old || !next || isDeepStrictEqual(old, next)) {
    const [was, now] = show([before, after], isSecret);
    return [{ path: name, before: was, after: now }];
  }
  return unique([...Object.keys(old), ...Object.keys(next)]).flatMap((key) =>
    walk(at(old, key), at(next, key), [...path, key], isSecret, expandSchemas),
  );
}

/** List items are matched by name. Credentials are hidden, and so are the values of a Secret, even an embedded one. */
export function changedFields(
  before: unknown,
  after: unknown,
  { expandSchemas = false, hideValues = false } = {},
): FieldChange[] {
  const [old, next] = hideValues ? [before, after] : masked([before, after]);
  return walk(old, next, [], hideValues, expandSchemas);
}
