// Keeps rendered manifests on disk until they are committed, since a fleet's manifests do not fit in memory.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { once } from '../../base/collections.ts';

/** The file loses its name before anything is written, so the system frees it however the process ends. */
const descriptor = once(() => {
  const file = path.join(os.tmpdir(), `addonpin-${randomUUID()}`);
  const opened = fs.openSync(file, 'ax+', 0o600);
  fs.unlinkSync(file);
  return opened;
});

/** Appends the bytes to a private temporary file, and returns a function that reads them back. */
export function spool(bytes: Buffer): () => Buffer {
  const [start, length] = [fs.fstatSync(descriptor()).size, bytes.length];
  fs.appendFileSync(descriptor(), bytes);
  return () => {
    const read = Buffer.alloc(length);
    fs.readSync(descriptor(), read, 0, length, start);
    return read;
  };
}
