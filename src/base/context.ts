import { AsyncLocalStorage } from 'node:async_hooks';
import path from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { memoize } from './collections.ts';

type Terminal = Partial<Pick<NodeJS.WriteStream, 'isTTY' | 'columns'>>;

/** What a run takes from the outside. `process` is one, and `runCommand` makes another for each call. */
export interface Context {
  cwd(): string;
  env: NodeJS.ProcessEnv;
  stdin: Readable & Terminal;
  stdout: Writable & Terminal & { fd?: number };
  stderr: Writable & Terminal & { fd?: number };
}

/** The command line never enters this storage, which would slow every promise on Node 20. */
const storage = new AsyncLocalStorage<Context>();

export function currentContext(): Context {
  return storage.getStore() ?? process;
}

export function withContext<T>(context: Context, work: () => T): T {
  return storage.run(context, work);
}

/** State that depends on the run, such as what a server answered. Each run makes its own on first use. */
export function perRun<T>(make: () => T): () => T {
  const values = new WeakMap<Context, T>();
  return () => memoize(values, currentContext(), make);
}

export function fromWorkingDirectory(file: string): string {
  return path.isAbsolute(file) ? file : `${currentContext().cwd()}${path.sep}${file}`;
}
