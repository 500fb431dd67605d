// What is wrong with an object by its schema. Whether a deployer minds is decided by the caller.
import { once } from '../../base/collections.ts';
import { at, isMapping, listAt, mappingAt, textsAt, type KeyPath, type Mapping } from '../../data/access.ts';
import { isFilledInLater } from '../../data/unknown.ts';
import { isOldBoolean } from '../../yaml/typed.ts';
import { BUILT_IN_CONSTRAINTS, scalarBreach } from './constraints.ts';

/** The part of OpenAPI that validation reads. In Kubernetes' own schemas, a string names another type of the table. */
export interface Schema {
  type?: string;
  properties?: Record<string, Schema | string>;
  additionalProperties?: Schema | string | boolean;
  items?: Schema | string;
  required?: string[];
  nullable?: boolean;
  default?: unknown;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-list-type'?: string;
  'x-kubernetes-list-map-keys'?: string[];
  /** The fields by which server-side apply tells the items of a built-in list apart. */
  keys?: string[];
  /** Whether the API server's validation also refuses two items with the same `keys`. */
  unique?: boolean;
}

interface Table {
  /** The minor version of the Kubernetes release that the table describes. */
  kubeVersion: number;
  /** Type names by `apiVersion/Kind`. */
  kinds: Record<string, string>;
  types: Record<string, Schema>;
}

/** The table that scripts/kubernetes-schemas.mjs derives during the build. */
export const builtInSchemas = once(() => require('#kubernetes-schemas') as Table);

export type Problem =
  | 'wrong-type'
  | 'missing'
  /** A value of the right type that validation refuses. */
  | 'invalid'
  /** A null in a custom resource's field that is not nullable. */
  | 'null'
  | 'unknown'
  | 'unknown-null'
  /** An unknown field of a custom resource in a place where server-side apply lets the server prune it. */
  | 'pruned'
  /** Two list items with the same keys, which only server-side apply refuses. */
  | 'same-keys'
  /** Two list items with the same keys, which the API server's validation refuses. */
  | 'not-unique'
  | 'repeated-key';

export interface Fault {
  problem: Problem;
  path: KeyPath;
  /** What follows the field's name in a message. It never holds a value. */
  detail: string;
  /** Whether a CRD's schema says so, and not one of Kubernetes' own. */
  isCustom: boolean;
}

interface Place {
  path: KeyPath;
  isCustom: boolean;
  /** Whether a schema above preserves unknown fields. */
  isOpen: boolean;
  /** What the previous version of the object has here. */
  old: unknown;
}

const TYPES: Record<string, [name: string, test: (value: unknown) => boolean]> = {
  object: ['a map', isMapping],
  array: ['a list', Array.isArray],
  string: ['a string', (value) => typeof value === 'string'],
  // The parsed value does not tell `yes` from "yes".
  boolean: ['a boolean', (value) => typeof value === 'boolean' || (typeof value === 'string' && isOldBoolean(value))],
  integer: ['an integer', Number.isInteger],
  number: ['a number', (value) => typeof value === 'number'],
  quantity: ['a quantity', (value) => typeof value === 'number' || typeof value === 'string'],
  intOrString: ['an integer or a string', (value) => Number.isInteger(value) || typeof value === 'string'],
};

/** The fields that every object has, whatever its CRD says. */
const OBJECT_FIELDS: Record<string, string> = { apiVersion: 'string', kind: 'string', metadata: 'ObjectMeta' };

/** Whether something else will be put in this value's place: by Flux, a template or argocd-vault-plugin. */
function isPlaceholder(value: unknown): boolean {
  if (typeof value === 'string') return isFilledInLater(value);
  // YAML reads an unquoted {{ name }} as a map whose key is a map.
  return isMapping(value) && Object.hasOwn(value, '[object Object]');
}

function fault(problem: Problem, { path, isCustom }: Place, detail: string): Fault {
  return { problem, path, detail, isCustom };
}

function below(place: Place, key: string | number): Place {
  const { path, isCustom, isOpen, old } = place;
  return { path: path.concat(key), isCustom, isOpen, old: at(old, key) };
}

/** Native JSON is several times faster than a walk that V8 has not compiled yet. */
function isSame(value: unknown, old: unknown): boolean {
  if (value === old) return true;
  return typeof value === 'object' && typeof old === 'object' && JSON.stringify(value) === JSON.stringify(old);
}

function repeatedItems(list: readonly unknown[], schema: Schema, place: Place): Fault[] {
  const listType = schema['x-kubernetes-list-type'];
  const keys = schema.keys ?? (listType === 'map' ? textsAt(schema, 'x-kubernetes-list-map-keys') : []);
  if (keys.length === 0 && listType !== 'set') return [];
  const defaultOf = (key: string): unknown =>
    place.isCustom ? at(schema, 'items', 'properties', key, 'default') : key === 'protocol' ? 'TCP' : undefined;
  const seen = new Map<string, number>();
  return list.flatMap((item, index) => {
    const values = keys.length > 0 ? keys.map((key) => at(item, key) ?? defaultOf(key)) : [item];
    if (values.some((value) => value === undefined || isPlaceholder(value))) return [];
    const identity = JSON.stringify(values);
    const first = seen.get(identity);
    if (first === undefined) {
      seen.set(identity, index);
      return [];
    }
    const detail = `repeats ${keys.length > 0 ? `the ${keys.join(' and ')} of ` : ''}item ${first}`;
    return fault(place.isCustom || schema.unique ? 'not-unique' : 'same-keys', below(place, index), detail);
  });
}

function missingFields(value: Mapping, schema: Schema, place: Place): Fault[] {
  const isMissing = (name: string): boolean => {
    const given = at(value, name);
    // Go decodes a built-in object into structs, where an empty string is the same as none.
    if (!place.isCustom) return given === undefined || given === null || given === '';
    const own = mappingAt(schema, 'properties', name);
    return own.default === undefined && (given === undefined || (given === null && own.nullable !== true));
  };
  const missing = textsAt(schema, 'required').filter(isMissing);
  if (missing.length === 0 || Object.keys(value).some(isPlaceholder)) return [];
  return missing.map((name) => fault('missing', below(place, name), 'is required'));
}

function fieldFaults(value: Mapping, schema: Schema, place: Place): Fault[] {
  const { properties, additionalProperties } = schema;
  const preserves = schema['x-kubernetes-preserve-unknown-fields'] === true;
  const isObject = place.isCustom && (place.path.length === 0 || schema['x-kubernetes-embedded-resource'] === true);
  const old = isMapping(place.old) ? place.old : {};
  const changed = Object.keys(value).filter((name) => !isSame(value[name], old[name]));
  return changed.flatMap((name) => {
    const child = value[name];
    const here = below(place, name);
    here.isOpen ||= preserves;
    if (isObject && Object.hasOwn(OBJECT_FIELDS, name)) {
      return faultsIn(child, OBJECT_FIELDS[name], { ...here, isCustom: false });
    }
    if (isObject && name === 'status') return [];
    const own = properties && Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
    if (own === true) return [];
    if (own) return faultsIn(child, own, here);
    if (preserves || isPlaceholder(name)) return [];
    if (place.isOpen || !properties) return child === null ? [] : fault('pruned', here, 'is not a known field');
    return fault(child === null ? 'unknown-null' : 'unknown', here, 'is not a known field');
  });
}

function faultsIn(value: unknown, given: Schema | string | undefined, place: Place): Fault[] {
  const schema = typeof given === 'string' ? builtInSchemas().types[given] : given;
  if (!schema) return [];
  const [expected, test] = TYPES[schema['x-kubernetes-int-or-string'] ? 'intOrString' : (schema.type ?? '')] ?? [];
  if (!test) return [];
  if (value === null) {
    if (!place.isCustom || schema.nullable || schema.default !== undefined) return [];
    return [
      fault(typeof place.path.at(-1) === 'number' ? 'wrong-type' : 'null', place, `must be ${expected}, not null`),
    ];
  }
  if (!test(value)) {
    // Go keeps a commit such as 1234e567 as a string, since no float can hold it.
    if (isPlaceholder(value) || value === Infinity) return [];
    const [found] = Object.values(TYPES).find(([, isOfType]) => isOfType(value)) ?? ['another type'];
    return [fault('wrong-type', place, `must be ${expected}, not ${found}`)];
  }
  if (isMapping(value)) {
    const breaches = (typeof given === 'string' && BUILT_IN_CONSTRAINTS[given]?.(value)) || [];
    return [
      ...missingFields(value, schema, place),
      ...fieldFaults(value, schema, place),
      ...breaches.map(([path, detail]) => fault('invalid', path.reduce(below, place), detail)),
    ];
  }
  if (!Array.isArray(value)) {
    const detail = isPlaceholder(value) ? undefined : scalarBreach(value, { ...schema });
    return detail ? [fault('invalid', place, detail)] : [];
  }
  const list = listAt(value);
  return [
    ...list.flatMap((item, index) => faultsIn(item, schema.items, below(place, index))),
    ...repeatedItems(list, schema, place),
  ];
}

/**
 * Judges by Kubernetes' own schema for the kind, or else by `crdSchema`. With neither, only metadata is judged.
 * Fields that `old` has with the same value are skipped.
 */
export function faultsOf(body: Mapping, crdSchema: unknown, old?: Mapping): Fault[] {
  const builtIn = builtInSchemas().kinds[`${String(body.apiVersion)}/${String(body.kind)}`];
  const open: Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const schema = builtIn ?? (isMapping(crdSchema) ? crdSchema : open);
  // Comparing two versions of a CRD would read their large schemas, which validation does not.
  const isCrd = body.kind === 'CustomResourceDefinition';
  return faultsIn(body, schema, { path: [], isCustom: !builtIn, isOpen: false, old: isCrd ? undefined : old });
}
