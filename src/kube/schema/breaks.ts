// The changes to a CRD that its existing objects may not survive.
import { at, isMapping, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../data/access.ts';
import { crdVersions } from '../crd.ts';
import type { KubeObject } from '../identity.ts';

const EACH = '[]';
/** The API server keeps apiVersion, kind and metadata whatever the schema says, and controllers rewrite status. */
const SERVER_FIELDS = ['apiVersion', 'kind', 'metadata', 'status'];

export interface Break {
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
          ? inner.map((found) => ({ ...found, isInPod: found.path.length > path.length + 2 }))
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

export function isAffected({ apiVersion, body }: KubeObject, { version, how, path, known }: Break): boolean {
  if (!apiVersion.endsWith(`/${version}`)) return false;
  if (known) {
    return valuesAt(body, path).some((value) => Object.keys(mappingAt(value)).some((key) => !known.includes(key)));
  }
  if (how !== 'now requires') return valuesAt(body, path).length > 0;
  return valuesAt(body, path.slice(0, -1)).some((parent) => at(parent, path.at(-1) ?? '') === undefined);
}

export function fieldName({ path }: Break): string {
  return path.join('.').replaceAll(`.${EACH}`, EACH) || 'its objects';
}

/** The fields of the object that `other` declares and `crd` does not. */
export function fieldsMissingFrom(crd: KubeObject, other: KubeObject, object: KubeObject): string[] {
  return crdVersions(other.body)
    .flatMap(({ name: version, schema }) => {
      const own = crdVersions(crd.body).find(({ name }) => name === version);
      return breaksIn(schema, own?.schema, []).map((change) => ({ ...change, version }));
    })
    .filter((loss) => loss.how === 'removes' && isAffected(object, loss))
    .map(fieldName);
}

/** The breaking schema changes in the versions that both CRDs serve. */
export function schemaBreaks(old: Mapping, next: Mapping): Break[] {
  const served = (crd: Mapping) => crdVersions(crd).filter(({ isServed }) => isServed);
  return served(old).flatMap(({ name: version, schema }) =>
    breaksIn(schema, served(next).find(({ name }) => name === version)?.schema, []).map((change) => ({
      ...change,
      version,
    })),
  );
}

/** Values are not validated against their new type, so a type change is not a certain refusal. */
export function isRefusal({ how }: Pick<Break, 'how'>): boolean {
  return how !== 'changes the type of';
}
