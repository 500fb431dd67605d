import { CommanderError } from 'commander';
import { describeFailure, errorCode, errorMessage, Failure } from '../base/failure.ts';
import { installCleanup } from '../system/cleanup.ts';
import { flushOutput } from '../system/output.ts';
import {
  enableProgress,
  flushJson,
  logFailure,
  loggedFailures,
  stopProgress,
  type JsonError,
} from '../system/terminal.ts';
import { createProgram } from './program.ts';

const EXIT_FAILURE = 2;

function explain(error: unknown): string {
  if (error instanceof Failure) return [describeFailure(error), error.remedy ?? []].flat().join('\n');
  // The system refused something, such as a write to a full disk.
  if (/^E[A-Z]+$/.test(errorCode(error) ?? '')) return errorMessage(error);
  return `${error instanceof Error ? error.stack : String(error)}\nThis is a bug in addonpin; please report it.`;
}

/** Exits once output is flushed, without waiting for downloads, builds or V8's compiler threads. */
async function exitOnceWritten(code: typeof process.exitCode): Promise<void> {
  const error = await flushOutput();
  if (error) {
    logFailure(`The output could not be written: ${error.message}`);
    await flushOutput();
  }
  process.exit(error ? EXIT_FAILURE : code);
}

function errorAsJson(error: unknown): JsonError {
  if (error instanceof CommanderError) return { message: error.message.replace(/^error: /, '') };
  if (!(error instanceof Failure)) return { message: errorMessage(error) };
  return { message: error.message, remedy: error.remedy, file: error.place?.file, line: error.place?.line };
}

export async function main(args: readonly string[]): Promise<void> {
  // The arguments are read here because a usage error stops their parser.
  const wantsJson = (args.includes('--') ? args.slice(0, args.indexOf('--')) : args).includes('--json');
  let isFinished = false;
  const finish = (code: typeof process.exitCode, error?: JsonError): void => {
    if (isFinished) return;
    isFinished = true;
    stopProgress();
    if (wantsJson) flushJson(code === EXIT_FAILURE ? (error ?? loggedFailures()) : undefined);
    void exitOnceWritten(code);
  };
  const fail = (error: unknown): void => {
    if (!(error instanceof CommanderError)) logFailure(explain(error));
    finish(error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_FAILURE, errorAsJson(error));
  };
  installCleanup();
  process.on('uncaughtException', fail);
  try {
    await enableProgress();
    await createProgram().parseAsync(args, { from: 'user' });
    finish(process.exitCode);
  } catch (error) {
    fail(error);
  }
}
