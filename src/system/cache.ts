import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { memoize } from '../base/collections.ts';
import { currentContext, perRun } from '../base/context.ts';
import { scratchDirectory } from './cleanup.ts';

export function sha256(content: Buffer | string): string {
  return createHash('sha256').update(content).digest('hex');
}

export function homeDirectory(): string {
  return (process.platform !== 'win32' && currentContext().env.HOME) || os.homedir();
}

export function cacheHome(): string {
  return path.join(currentContext().env.XDG_CACHE_HOME || path.join(homeDirectory(), '.cache'), 'addonpin');
}

const directories = perRun(() => new Map<string, string>());

export function cacheDirectory(name: string): string {
  return memoize(directories(), name, () => {
    const dir = path.join(cacheHome(), name);
    try {
      fs.mkdirSync(dir, { recursive: true, mode: 0o700 });
      fs.accessSync(dir, fs.constants.W_OK);
      return dir;
    } catch {
      // Containers often have no writable home, and a cache is not worth failing for.
      return scratchDirectory();
    }
  });
}

const DIGEST_LENGTH = 64;

/** What was stored under `key`. Each entry starts with its own digest, so a damaged one reads as absent. */
export function readCache(key: string): Buffer | undefined {
  try {
    const entry = fs.readFileSync(path.join(cacheDirectory('content'), sha256(key)));
    const bytes = entry.subarray(DIGEST_LENGTH);
    return entry.toString('latin1', 0, DIGEST_LENGTH) === sha256(bytes) ? bytes : undefined;
  } catch {
    return undefined;
  }
}

export function writeCache(key: string, bytes: Buffer): void {
  try {
    const file = path.join(cacheDirectory('content'), sha256(key));
    fs.writeFileSync(file, Buffer.concat([Buffer.from(sha256(bytes)), bytes]));
  } catch {
    // A failed write only costs a download next time.
  }
}
