// Keeps rendered manifests on disk until they are committed, since a fleet's manifests do not fit in memory.
import fs from 'node:fs';
import path from 'node:path';
import { once } from '../../base/collections.ts';
import { scratchDirectory } from '../../system/cleanup.ts';

const directory = once(scratchDirectory);
let files = 0;

/** Writes the bytes to a private temporary file, and returns a function that reads them back. */
export function spool(bytes: Buffer): () => Buffer {
  const file = path.join(directory(), String(files++));
  fs.writeFileSync(file, bytes);
  return () => fs.readFileSync(file);
}
