import os from 'node:os';
import pLimit from 'p-limit';
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { Readable } from 'node:stream';
import { currentContext } from '../base/context.ts';
import { errorCode, Failure } from '../base/failure.ts';
import { LIMITS, megabytes } from '../base/limits.ts';
import { onExit } from './cleanup.ts';

/** Limits concurrent renders to one per CPU core. */
export const renderSlot = pLimit(os.availableParallelism());

/** Quotes text, if needed, so that a POSIX shell reads it as one literal word. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  /** Lets the child ask the user for a passphrase. */
  terminal?: boolean;
}

export interface StreamOptions extends Omit<RunOptions, 'input'> {
  input?: string | Buffer | Readable;
}

export interface ProcessResult {
  status: number;
  stdout: Buffer;
  stderr: string;
}

/** The shell's status for a program that is not installed. */
export const NOT_INSTALLED = 127;

function notInstalled(command: string): ProcessResult {
  return { status: NOT_INSTALLED, stdout: Buffer.alloc(0), stderr: `${command} is not installed` };
}

function surroundings({ cwd = currentContext().cwd(), env }: StreamOptions) {
  // Windows would otherwise find a git.exe in the checkout before the one on PATH.
  return { cwd, env: { ...currentContext().env, NoDefaultCurrentDirectoryInExePath: '1', ...env } };
}

function kill(child: ChildProcess, wholeGroup: boolean): void {
  try {
    if (wholeGroup && child.pid !== undefined) process.kill(-child.pid, 'SIGKILL');
    else child.kill('SIGKILL');
  } catch {
    // The child has already exited.
  }
}

/** Runs a program without a shell. A failing status is an outcome, not an error. */
export function run(command: string, args: readonly string[], options: StreamOptions = {}): Promise<ProcessResult> {
  // A detached child has no terminal to prompt on, and can be killed together with its own children.
  const detached = !options.terminal && process.platform !== 'win32';
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { ...surroundings(options), detached, windowsHide: true });
    const forget = onExit(() => kill(child, detached));
    const abort = (why: string): void => {
      kill(child, detached);
      reject(new Failure(`${command} ${why}.`));
    };
    const seconds = LIMITS.transferSeconds;
    const timer = setTimeout(() => abort(`ran for more than ${seconds} s`), seconds * 1000);
    let size = 0;
    const collect = (chunks: Buffer[]) => (chunk: Buffer) => {
      size += chunk.length;
      if (size > LIMITS.unpackedBytes) abort(`printed more than ${megabytes(LIMITS.unpackedBytes)}`);
      else chunks.push(chunk);
    };
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    child.stdout.on('data', collect(stdout));
    child.stderr.on('data', collect(stderr));
    child.stdin.on('error', () => {});
    if (options.input instanceof Readable) {
      options.input.on('error', ({ message }) => abort(`did not get all of its input: ${message}`)).pipe(child.stdin);
    } else child.stdin.end(options.input);
    child.on('error', (error) => (errorCode(error) === 'ENOENT' ? resolve(notInstalled(command)) : reject(error)));
    child.on('close', (status) => {
      clearTimeout(timer);
      forget();
      resolve({ status: status ?? 1, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString().trim() });
    });
  });
}

/** For quick local commands only: it cannot be interrupted. */
export function runSync(command: string, args: readonly string[], options: RunOptions = {}): ProcessResult {
  const { input } = options;
  const result = spawnSync(command, args, { ...surroundings(options), input, maxBuffer: LIMITS.unpackedBytes });
  if (errorCode(result.error) === 'ENOENT') return notInstalled(command);
  if (errorCode(result.error) === 'ENOBUFS') {
    throw new Failure(`${command} printed more than ${megabytes(LIMITS.unpackedBytes)}.`);
  }
  return { status: result.status ?? 1, stdout: result.stdout, stderr: result.stderr.toString().trim() };
}
