import { spawn } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { currentContext, perRun } from '../base/context.ts';

const cleanup = perRun(() => ({ tasks: new Set<() => void>(), hasEnded: false }));

/** Runs `task` when the run ends, newest first, or at once for work that outlives its run. Returns a function that cancels it. */
export function onExit(task: () => void): () => void {
  const { tasks, hasEnded } = cleanup();
  if (hasEnded) task();
  else tasks.add(task);
  return () => tasks.delete(task);
}

export function cleanUp(): void {
  cleanup().hasEnded = true;
  for (const task of [...cleanup().tasks].reverse()) task();
}

export function installCleanup(): void {
  process.on('exit', cleanUp);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.exit(128 + os.constants.signals[signal]));
  }
}

export function removeAll(target: string): void {
  // A child that was just killed may still be writing there.
  fs.rmSync(target, { recursive: true, force: true, maxRetries: 5, retryDelay: 20 });
}

export function temporaryDirectory(): string {
  return currentContext().env.TMPDIR || os.tmpdir();
}

/** A private directory that lasts until the run ends. */
export function scratchDirectory(parent = temporaryDirectory()): string {
  const dir = fs.mkdtempSync(path.join(parent, 'addonpin-'));
  onExit(() => removeAll(dir));
  return dir;
}

/** Builds hold secrets. No handler runs after SIGKILL, so a shell removes them once its pipe from this process closes. */
const buildsDirectory = perRun(() => {
  const dir = scratchDirectory();
  const script = 'read -r _; command -p rm -rf -- "$0"';
  const shell = spawn('/bin/sh', ['-c', script, dir], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  // Windows has no such shell.
  shell.on('error', () => undefined).unref();
  onExit(() => shell.stdin?.destroy());
  return dir;
});

/** A private directory that holds `files` until the run ends. */
export function stageFiles(files: ReadonlyMap<string, Buffer>): string {
  const dir = scratchDirectory(buildsDirectory());
  const made = new Set([dir]);
  for (const [name, bytes] of files) {
    const file = path.join(dir, name);
    if (!file.startsWith(dir + path.sep)) throw new Error(`${name} leads out of the scratch directory`);
    const parent = path.dirname(file);
    if (!made.has(parent)) fs.mkdirSync(parent, { recursive: true });
    made.add(parent);
    fs.writeFileSync(file, bytes);
  }
  return dir;
}

/** Calls `work` with a private directory that holds `files`, and removes it afterwards. */
export async function withFiles<T>(files: ReadonlyMap<string, Buffer>, work: (dir: string) => Promise<T>): Promise<T> {
  const dir = stageFiles(files);
  try {
    return await work(dir);
  } finally {
    // Removal waits for the disk, so it runs in the background. What it leaves is removed when the run ends.
    fs.promises.rm(dir, { recursive: true, force: true }).catch(() => undefined);
  }
}
