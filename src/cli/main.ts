import { CommanderError } from 'commander';
import { describeFailure, errorCode, errorMessage, Failure } from '../base/failure.ts';
import { installCleanup } from '../system/cleanup.ts';
import { enableProgress, logFailure, stopProgress } from '../system/terminal.ts';
import { createProgram } from './program.ts';

const EXIT_FAILURE = 2;

function explain(error: unknown): string {
  if (error instanceof Failure) return [describeFailure(error), error.remedy ?? []].flat().join('\n');
  // The system refused something, such as a write to a full disk.
  if (/^E[A-Z]+$/.test(errorCode(error) ?? '')) return errorMessage(error);
  return `${error instanceof Error ? error.stack : String(error)}\nThis is a bug in addonpin; please report it.`;
}

let outputError: Error | undefined;

/** Exits once output is flushed, without waiting for downloads, builds or V8's compiler threads. */
function exitOnceWritten(code: typeof process.exitCode): void {
  process.stdout.write('', (latest) => {
    // A reader such as `head` may stop early, but a full disk must not pass for success.
    const error = [outputError, latest].find((one) => one && errorCode(outputError ?? one) !== 'EPIPE');
    process.stderr.write(error ? `error: The output could not be written: ${error.message}\n` : '', () =>
      process.exit(error ? EXIT_FAILURE : code),
    );
  });
}

function fail(error: unknown): void {
  logFailure(explain(error));
  exitOnceWritten(EXIT_FAILURE);
}

export async function main(args: readonly string[]): Promise<void> {
  installCleanup();
  process.on('uncaughtException', fail);
  process.stdout.on('error', (error) => (outputError ??= error));
  try {
    await enableProgress();
    await createProgram().parseAsync(args, { from: 'user' });
    stopProgress();
    exitOnceWritten(process.exitCode);
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT_FAILURE;
    else fail(error);
  }
}
