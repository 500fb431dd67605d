import { isDeepStrictEqual } from 'node:util';
import { memoize, once } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { at, isMapping, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../data/access.ts';
import { decodeText } from '../yaml/data.ts';
import { repeatedKeys } from '../yaml/repeats.ts';
import { parseInBlocks, parseTyped, type Dialect } from '../yaml/typed.ts';

function flatten(document: unknown, source: string): Mapping[] {
  if (document === null || document === undefined || (isMapping(document) && Object.keys(document).length === 0)) {
    return [];
  }
  const kind = textAt(document, 'kind');
  if (isMapping(document) && kind?.endsWith('List') && 'items' in document) {
    // The API server omits `kind` from the items of a typed list.
    const type = kind === 'List' ? undefined : { apiVersion: document.apiVersion, kind: kind.slice(0, -'List'.length) };
    return listAt(document, 'items').flatMap((item) =>
      flatten(type && isMapping(item) && !item.kind ? { ...type, ...item } : item, source),
    );
  }
  const name = textAt(document, 'metadata', 'name') ?? textAt(document, 'metadata', 'generateName');
  if (isMapping(document) && kind && (name || kind.endsWith('List'))) return [document];
  const missing = kind ? `metadata.name (a ${kind})` : 'kind';
  const message = `The file holds a document with no ${missing}, which is not a Kubernetes object.`;
  throw new Failure(message, { cause: 'unreadable', place: { file: source } });
}

/** Finds an object's repeated keys on demand, since few deployers mind them. */
const repeatFinders = new WeakMap<object, () => KeyPath[]>();

/** A body and its nested values. The values are still there in a copy that was given a namespace. */
function partsOf(body: Mapping): object[] {
  const parts = [body, ...Object.values(body), ...Object.values(mappingAt(body, 'metadata'))];
  return parts.filter((part) => typeof part === 'object' && part !== null);
}

/** The paths of the keys that the object's YAML repeats. In the body, the last of them has won. */
export function repeatedKeysOf(body: Mapping): KeyPath[] {
  const part = partsOf(body).find((part) => repeatFinders.has(part));
  return (part && repeatFinders.get(part)?.()) ?? [];
}

/** For text that the block parser turned down, as it does all text with a repeated key. */
function parseWhole(text: string, source: string, dialect: Dialect): Mapping[] {
  const bodies = parseTyped(text, source, dialect).flatMap((document) => flatten(document, source));
  const repeats = once(() => repeatedKeys(text, dialect));
  for (const body of bodies) {
    const find = (): KeyPath[] =>
      repeats().flatMap(({ document, path }) => {
        if (isDeepStrictEqual(document, body)) return [path];
        return path[0] === 'items' && isDeepStrictEqual(at(document, ...path.slice(0, 2)), body) ? [path.slice(2)] : [];
      });
    for (const part of partsOf(body)) repeatFinders.set(part, find);
  }
  return bodies;
}

const parsed = { kustomize: new WeakMap<Buffer, Mapping[]>(), exact: new WeakMap<Buffer, Mapping[]>() };

/** The objects in a stream of manifests, with lists replaced by their items. They are shared: do not change them. */
export function parseManifests(bytes: Buffer, source: string, dialect: Dialect = 'kustomize'): Mapping[] {
  return memoize(parsed[dialect], bytes, () => {
    const text = decodeText(bytes, source);
    return (
      parseInBlocks(text, dialect)?.flatMap((document) => flatten(document, source)) ??
      parseWhole(text, source, dialect)
    );
  });
}
