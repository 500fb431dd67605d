import { isMap, isScalar, isSeq, parseAllDocuments } from 'yaml';
import { attempt } from '../base/failure.ts';
import { listAt, type KeyPath } from '../data/access.ts';
import { documentsOf } from './blocks.ts';
import { hasUniqueKeys, parseTyped, type Dialect } from './typed.ts';

function repeatsIn(node: unknown, path: KeyPath): KeyPath[] {
  if (isSeq(node)) return node.items.flatMap((item, index) => repeatsIn(item, [...path, index]));
  if (!isMap(node)) return [];
  const seen = new Set<string>();
  return node.items.flatMap(({ key, value }) => {
    if (!isScalar(key)) return [];
    const name = String(key.value);
    if (seen.has(name)) return [[...path, name]];
    seen.add(name);
    return repeatsIn(value, [...path, name]);
  });
}

/** Each key that a mapping repeats, with the parsed document that holds it. */
export function repeatedKeys(text: string, dialect: Dialect): { document: unknown; path: KeyPath }[] {
  // Only the slower parser keeps both entries, so it gets just the documents that need it.
  const suspects = documentsOf(text).filter((part) => !hasUniqueKeys(part));
  return suspects.flatMap((part) =>
    [...parseAllDocuments(part, { schema: 'failsafe', uniqueKeys: false })].flatMap(({ contents, range }) => {
      const [document] = listAt(attempt(() => parseTyped(part.slice(range[0], range[2]), '', dialect)));
      return repeatsIn(contents, []).map((path) => ({ document, path }));
    }),
  );
}
