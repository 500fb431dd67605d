import { memoize } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { decodeText, isMapping, listAt, textAt, type Mapping } from '../yaml/data.ts';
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

const parsed = { kustomize: new WeakMap<Buffer, Mapping[]>(), exact: new WeakMap<Buffer, Mapping[]>() };

/** The objects in a stream of manifests, with lists replaced by their items. They are shared: do not change them. */
export function parseManifests(bytes: Buffer, source: string, dialect: Dialect = 'kustomize'): Mapping[] {
  return memoize(parsed[dialect], bytes, () => {
    const text = decodeText(bytes, source);
    return (parseInBlocks(text, dialect) ?? parseTyped(text, source, dialect)).flatMap((document) =>
      flatten(document, source),
    );
  });
}
