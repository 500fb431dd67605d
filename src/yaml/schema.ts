// Building blocks for the schemas of Argo CD and Flux objects. A field of the wrong type reads as absent,
// because templates put placeholders in any field, and the API server refuses the rest.
import * as v from 'valibot';
import { once } from '../base/collections.ts';
import { isMapping, type Mapping } from '../data/access.ts';

export const text = v.fallback(
  v.optional(
    v.pipe(
      v.union([v.string(), v.boolean()]),
      v.transform((value) => String(value) || undefined),
    ),
  ),
  undefined,
);
export const flag = v.fallback(v.boolean(), false);
export const mapping = v.fallback(v.optional(v.custom<Mapping>(isMapping)), undefined);

export function list<T extends v.GenericSchema>(item: T) {
  return v.fallback(v.array(item), []);
}

export const texts = list(v.string());

/** A nested object, which reads as empty where it is absent. Keys that the schema does not name are kept. */
export function section<T extends v.ObjectEntries>(entries: T) {
  const schema = v.looseObject(entries);
  return v.fallback(
    schema,
    once(() => v.parse(schema, {})),
  );
}
