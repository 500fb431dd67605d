import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import { sha256 } from '../system/cache.ts';
import { onExit } from '../system/cleanup.ts';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const HEARTBEAT_MS = 2000;
/** A run on another host or container counts as dead after this long without a heartbeat. */
const SILENCE_MS = 30_000;
const HOST = sha256(os.hostname()).slice(0, 8);
/** The start time tells this process's other runs from a dead process that had the same id. */
const THIS_PROCESS = `run-${HOST}-${process.pid}-${Math.round(performance.timeOrigin)}-`;

function isAlive(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

function othersAreRunning(dir: string, own: string): boolean {
  return fs.readdirSync(dir).some((name) => {
    const [, host, pid] = /^run-(\w+)-(\d+)-/.exec(name) ?? [];
    if (!pid || name === own) return false;
    if (name.startsWith(THIS_PROCESS)) return true;
    const file = path.join(dir, name);
    const silence = Date.now() - (fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    // A live process may only be suspended, so it is allowed a longer silence.
    const isRunning =
      host === HOST ? isAlive(Number(pid)) && silence < LIMITS.transferSeconds * 1000 : silence < SILENCE_MS;
    if (!isRunning) fs.rmSync(file, { force: true });
    return isRunning;
  });
}

/**
 * Waits until this is the only run that holds `dir`, and returns a function that releases the lock.
 * Each run creates its own file and then looks for others, so a live run never loses the lock.
 */
export async function acquireRunLock(dir: string, onWait: () => void): Promise<() => void> {
  fs.mkdirSync(dir, { recursive: true });
  const own = THIS_PROCESS + randomUUID();
  const file = path.join(dir, own);
  const withdraw = (): void => fs.rmSync(file, { force: true });
  const heartbeat = setInterval(() => fs.utimes(file, new Date(), new Date(), () => {}), HEARTBEAT_MS).unref();
  const release = (): void => {
    clearInterval(heartbeat);
    forget();
    withdraw();
  };
  const forget = onExit(release);
  const deadline = Date.now() + LIMITS.transferSeconds * 1000;
  for (;;) {
    fs.closeSync(fs.openSync(file, 'w'));
    if (!othersAreRunning(dir, own)) break;
    withdraw();
    if (Date.now() > deadline) throw new Failure('Another addonpin run is still changing this project.');
    onWait();
    await sleep(50 + Math.random() * 150);
  }
  return release;
}
