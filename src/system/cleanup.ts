import { spawn } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { once } from '../base/collections.ts';

const tasks = new Set<() => void>();

/** Runs `task` when the process ends, newest first. Returns a function that cancels it. */
export function onExit(task: () => void): () => void {
  tasks.add(task);
  return () => tasks.delete(task);
}

export function installCleanup(): void {
  process.on('exit', () => {
    for (const task of [...tasks].reverse()) task();
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.exit(128 + os.constants.signals[signal]));
  }
}

export function removeAll(target: string): void {
  // A child that was just killed may still be writing there.
  fs.rmSync(target, { recursive: true, force: true, maxRetries: 5, retryDelay: 20 });
}

/** A private directory that lasts until the process ends. */
export function scratchDirectory(parent = os.tmpdir()): string {
  const dir = fs.mkdtempSync(path.join(parent, 'addonpin-'));
  onExit(() => removeAll(dir));
  return dir;
}

/** Builds hold secrets. No handler runs after SIGKILL, so a shell removes them once its pipe from this process closes. */
const buildsDirectory = once(() => {
  const dir = scratchDirectory();
  const script = 'read -r _; command -p rm -rf -- "$0"';
  spawn('/bin/sh', ['-c', script, dir], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] })
    // Windows has no such shell.
    .on('error', () => undefined)
    .unref();
  return dir;
});

/** Calls `work` with a private directory that holds `files`, and removes it afterwards. */
export async function withFiles<T>(files: ReadonlyMap<string, Buffer>, work: (dir: string) => Promise<T>): Promise<T> {
  const dir = scratchDirectory(buildsDirectory());
  try {
    const made = new Set([dir]);
    for (const [name, bytes] of files) {
      const file = path.join(dir, name);
      if (!file.startsWith(dir + path.sep)) throw new Error(`${name} leads out of the scratch directory`);
      const parent = path.dirname(file);
      if (!made.has(parent)) fs.mkdirSync(parent, { recursive: true });
      made.add(parent);
      fs.writeFileSync(file, bytes);
    }
    return await work(dir);
  } finally {
    // Removal waits for the disk, so it runs in the background. What it leaves is removed when the process ends.
    fs.promises.rm(dir, { recursive: true, force: true }).catch(() => undefined);
  }
}
