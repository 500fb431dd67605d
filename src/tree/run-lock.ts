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
/** For a run whose process cannot be looked up, as from another container. */
const SILENCE_MS = 30_000;
const HOST = sha256(os.hostname()).slice(0, 8);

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
    const file = path.join(dir, name);
    const silence = Date.now() - (fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    // A process that is still there may only be suspended, so it gets longer.
    const isRunning =
      host === HOST ? isAlive(Number(pid)) && silence < LIMITS.transferSeconds * 1000 : silence < SILENCE_MS;
    if (!isRunning) fs.rmSync(file, { force: true });
    return isRunning;
  });
}

/**
 * Waits until this is the only run that holds `dir`, and returns the way to let go.
 * Each run announces itself and then looks for others, so no lock is ever taken away from a live one.
 */
export async function acquireRunLock(dir: string, onWait: () => void): Promise<() => void> {
  fs.mkdirSync(dir, { recursive: true });
  const own = `run-${HOST}-${process.pid}-${randomUUID()}`;
  const file = path.join(dir, own);
  const withdraw = (): void => fs.rmSync(file, { force: true });
  const forget = onExit(withdraw);
  const deadline = Date.now() + LIMITS.transferSeconds * 1000;
  for (;;) {
    fs.closeSync(fs.openSync(file, 'w'));
    if (!othersAreRunning(dir, own)) break;
    withdraw();
    if (Date.now() > deadline) throw new Failure('Another addonpin run is still changing this project.');
    onWait();
    await sleep(50 + Math.random() * 150);
  }
  const heartbeat = setInterval(() => fs.utimes(file, new Date(), new Date(), () => {}), HEARTBEAT_MS).unref();
  return () => {
    clearInterval(heartbeat);
    forget();
    withdraw();
  };
}
