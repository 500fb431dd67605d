import { at, isMapping, listAt, textAt, type Mapping } from '../data/access.ts';

export function splitImage(image: string): { name: string; tag: string | undefined; digest: string | undefined } {
  const [, name = image, tag, digest] = /^(.*?)(?::([^:/@]*))?(?:@(.*))?$/.exec(image) ?? [];
  return { name, tag, digest };
}

function search(value: unknown): Mapping[] {
  if (typeof value !== 'object' || value === null) return [];
  const isPod = isMapping(value) && (Array.isArray(value.containers) || Array.isArray(value.initContainers));
  return isPod ? [value] : Object.values(value).flatMap(search);
}

/** Pod specs are recognised by their shape, so that those in custom resources are found too. */
export function podSpecsOf(body: unknown): Mapping[] {
  return textAt(body, 'kind') === 'CustomResourceDefinition' ? [] : search(at(body, 'spec'));
}

export function containersOf(body: unknown): Mapping[] {
  return podSpecsOf(body)
    .flatMap((spec) => [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')])
    .filter(isMapping);
}
