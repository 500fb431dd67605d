// Keeps rendered manifests on disk until they are committed, since a fleet's manifests do not fit in memory.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { perRun } from '../../base/context.ts';
import { onExit, temporaryDirectory } from '../../system/cleanup.ts';

/** The file loses its name before anything is written, so the system frees it however the process ends. */
const descriptor = perRun(() => {
  const file = path.join(temporaryDirectory(), `addonpin-${randomUUID()}`);
  const opened = fs.openSync(file, 'ax+', 0o600);
  fs.unlinkSync(file);
  onExit(() => fs.closeSync(opened));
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
