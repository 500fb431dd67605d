import { groupBy, truncate, unique } from '../../base/collections.ts';
import { crdVersions, definedType } from '../../kube/crd.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, describeObjects, typeOf, type KubeObject } from '../../kube/identity.ts';
import { at, isMapping, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../yaml/data.ts';
import type { Pair, Rule } from '../compare/comparison.ts';

const EACH = '[]';
/** The API server keeps apiVersion, kind and metadata whatever the schema says, and controllers rewrite status. */
const SERVER_FIELDS = ['apiVersion', 'kind', 'metadata', 'status'];

interface Break {
  version: string;
  how: 'removes' | 'changes the type of' | 'now requires' | 'drops unknown fields of';
  path: string[];
  /** The fields that the new schema has there. */
  known?: string[];
  /** Whether it is deep in a copy of Kubernetes' own pod schema, which follows the version of the client library. */
  isInPod?: boolean;
}

function typeIn(schema: Mapping): string {
  return schema['x-kubernetes-int-or-string'] === true ? 'integer string' : (textAt(schema, 'type') ?? '');
}

function keepsUnknown(schema: Mapping): boolean {
  return schema['x-kubernetes-preserve-unknown-fields'] === true || Boolean(schema.additionalProperties);
}

function breaksIn(old: unknown, next: unknown, path: string[]): Omit<Break, 'version'>[] {
  if (!isMapping(old) || !isMapping(next) || old === next) return [];
  const [type, nextType] = [typeIn(old), typeIn(next)];
  if (type && nextType && !nextType.replace('number', 'number integer').includes(type)) {
    return [{ how: 'changes the type of', path }];
  }

  const required = textsAt(next, 'required').filter(
    (name) => !textsAt(old, 'required').includes(name) && at(next, 'properties', name, 'default') === undefined,
  );
  const known = [...Object.keys(mappingAt(next, 'properties')), ...(path.length === 0 ? SERVER_FIELDS : [])];
  const closes = keepsUnknown(old) && !keepsUnknown(next) && nextType === 'object';
  return [
    ...required.map((name) => ({ how: 'now requires' as const, path: [...path, name] })),
    ...(closes ? [{ how: 'drops unknown fields of' as const, path, known }] : []),
    ...Object.entries(mappingAt(old, 'properties')).flatMap(([name, schema]) => {
      if (path.length === 0 && SERVER_FIELDS.includes(name)) return [];
      const nextSchema = at(next, 'properties', name);
      if (nextSchema) {
        const isPod = ['containers', 'restartPolicy', 'dnsPolicy'].every((key) => at(nextSchema, 'properties', key));
        const inner = breaksIn(schema, nextSchema, [...path, name]);
        return isPod && path.length > 0
          ? inner.map((one) => ({ ...one, isInPod: one.path.length > path.length + 2 }))
          : inner;
      }
      return keepsUnknown(next) ? [] : [{ how: 'removes' as const, path: [...path, name] }];
    }),
    ...['items', 'additionalProperties'].flatMap((key) => breaksIn(old[key], next[key], [...path, EACH])),
  ];
}

function valuesAt(value: unknown, [key, ...rest]: readonly string[]): unknown[] {
  if (value === undefined || key === undefined) return value === undefined ? [] : [value];
  return (key === EACH ? [...listAt(value), ...Object.values(mappingAt(value))] : [at(value, key)]).flatMap((child) =>
    valuesAt(child, rest),
  );
}

function isAffected({ apiVersion, body }: KubeObject, { version, how, path, known }: Break): boolean {
  if (!apiVersion.endsWith(`/${version}`)) return false;
  if (known) {
    return valuesAt(body, path).some((value) => Object.keys(mappingAt(value)).some((key) => !known.includes(key)));
  }
  if (how !== 'now requires') return valuesAt(body, path).length > 0;
  return valuesAt(body, path.slice(0, -1)).some((parent) => at(parent, path.at(-1) ?? '') === undefined);
}

function fieldName({ path }: Break): string {
  return path.join('.').replaceAll(`.${EACH}`, EACH) || 'its objects';
}

/** The fields of the object that `other` declares and `crd` does not. */
export function fieldsMissingFrom(crd: KubeObject, other: KubeObject, object: KubeObject): string[] {
  return crdVersions(other.body)
    .flatMap(({ name: version, schema }) => {
      const own = crdVersions(crd.body).find(({ name }) => name === version);
      return breaksIn(schema, own?.schema, []).map((one) => ({ ...one, version }));
    })
    .filter((one) => one.how === 'removes' && isAffected(object, one))
    .map(fieldName);
}

function findingsFor({ before, after }: Pair, own: readonly KubeObject[]): Finding[] {
  const next = new Map(crdVersions(after.body).map((version) => [version.name, version]));
  const served = crdVersions(before.body).filter(({ isServed }) => isServed);
  const finding = (what: string, users: readonly KubeObject[], remedy: string, field: string): Finding => {
    const yours = users.length > 0 ? ` This hits your ${describeObjects(users)}.` : '';
    return {
      ...warningOn(after.id, 'crd-breaking', what, remedy, field),
      message: `CRD ${after.id.name} ${what}.${yours}`,
    };
  };

  // A dropped storage version is reported by crd-version-dropped instead.
  const unserved = served
    .filter(({ name, isStorage }) => !next.get(name)?.isServed && (next.has(name) || !isStorage))
    .map(({ name }) => name);
  const users = own.filter(({ apiVersion }) => unserved.some((name) => apiVersion.endsWith(`/${name}`)));
  const versionRemedy =
    'Move manifests and clients off it. If it was ever the storage version, take it out of status.storedVersions first.';
  const ofVersions =
    unserved.length > 0
      ? [finding(`no longer serves ${unserved.join(', ')}`, users, versionRemedy, 'spec.versions')]
      : [];

  const breaks = served.flatMap(({ name: version, schema }) =>
    next.get(version)?.isServed
      ? breaksIn(schema, next.get(version)?.schema, []).map((one) => ({ ...one, version }))
      : [],
  );
  const ofFields = [...groupBy(breaks, ({ how }) => how)].map(([how, group]) => {
    const weight = (one: Break): number => (own.some((object) => isAffected(object, one)) ? 0 : one.path.length);
    const fields = unique(group.toSorted((a, b) => weight(a) - weight(b)).map(fieldName));
    const hit = own.filter((object) => group.some((one) => isAffected(object, one)));
    // Values are not validated against their new type, so a type change stays a warning.
    const isRefused = hit.length > 0 && how !== 'changes the type of';
    const remedy = isRefused
      ? 'Update your objects: once the new CRD is in place, the server refuses them as they are.'
      : 'Check the stored objects: removed fields are dropped from them, and others can fail their next update.';
    const found = finding(`${how} ${truncate(fields, 3)}`, hit, remedy, fields[0] ?? '');
    if (isRefused) return { ...found, severity: 'error' as const };
    return hit.length === 0 && group.every(({ isInPod }) => isInPod) ? { ...found, severity: 'note' as const } : found;
  });
  return [...ofVersions, ...ofFields];
}

export const crdBreaking: Rule = ({ changed, after }) =>
  changed
    .filter((pair) => typeOf(pair.after.id) === CRD)
    .flatMap((pair) =>
      findingsFor(
        pair,
        after.filter(({ id }) => typeOf(id) === definedType(pair.after.body)),
      ),
    );
