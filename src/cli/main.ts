import { CommanderError } from 'commander';
import { PassThrough, Readable } from 'node:stream';
import { withContext, type Context } from '../base/context.ts';
import { describeFailure, errorCode, errorMessage, Failure } from '../base/failure.ts';
import { cleanUp, installCleanup } from '../system/cleanup.ts';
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

function errorAsJson(error: unknown): JsonError {
  if (error instanceof CommanderError) return { message: error.message.replace(/^error: /, '') };
  if (!(error instanceof Failure)) return { message: errorMessage(error) };
  return { message: error.message, remedy: error.remedy, file: error.place?.file, line: error.place?.line };
}

/** Returns the exit code once all output is written. `crashes` reject with errors that no caller could catch. */
async function execute(args: readonly string[], ...crashes: Promise<never>[]): Promise<number> {
  // The arguments are read here because a usage error stops their parser.
  const wantsJson = (args.includes('--') ? args.slice(0, args.indexOf('--')) : args).includes('--json');
  let code = 0;
  let failure: JsonError | undefined;
  try {
    await enableProgress();
    await Promise.race([createProgram((result) => (code = result)).parseAsync(args, { from: 'user' }), ...crashes]);
  } catch (error) {
    if (!(error instanceof CommanderError)) logFailure(explain(error));
    code = error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_FAILURE;
    failure = errorAsJson(error);
  }
  stopProgress();
  if (wantsJson) flushJson(code === EXIT_FAILURE ? (failure ?? loggedFailures()) : undefined);
  const unwritten = await flushOutput();
  if (!unwritten) return code;
  logFailure(`The output could not be written: ${unwritten.message}`);
  await flushOutput();
  return EXIT_FAILURE;
}

/** Exits without waiting for downloads, builds or V8's compiler threads. */
export async function main(args: readonly string[]): Promise<void> {
  installCleanup();
  process.exit(await execute(args, new Promise((_resolve, reject) => process.on('uncaughtException', reject))));
}

interface Invocation {
  cwd: string;
  env: Context['env'];
  stdin?: string | Buffer;
}

/** Runs one command in this process. No two calls share anything that depends on the run. */
export async function runCommand(args: readonly string[], { cwd, env, stdin = '' }: Invocation) {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const printed = Promise.all([stdout.toArray(), stderr.toArray()]);
  const context = { cwd: () => cwd, env, stdin: Readable.from([Buffer.from(stdin)]), stdout, stderr };
  const code = await withContext(context, () => execute(args).finally(cleanUp));
  stdout.end();
  stderr.end();
  const [out, err] = await printed;
  return { code, stdout: Buffer.concat(out).toString(), stderr: Buffer.concat(err).toString() };
}
