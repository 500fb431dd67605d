// Every byte that addonpin prints goes through here, so that the process can wait for all of it before it exits.
import { currentContext, perRun } from '../base/context.ts';
import { errorCode } from '../base/failure.ts';

type Write = Promise<Error | null | undefined>;

const pendingWrites = perRun(() => ({ stdout: [] as Write[], stderr: [] as Write[] }));

export function writeTo(stream: 'stdout' | 'stderr', content: string | Buffer): void {
  const writes = pendingWrites();
  // The write's callback gets the error. Without a listener, the stream would also throw it.
  if (writes[stream].length === 0) currentContext()[stream].on('error', () => {});
  writes[stream].push(new Promise((resolve) => currentContext()[stream].write(content, resolve)));
}

/**
 * Waits until the system has taken all output, and returns the error that cut standard output short, if any. Each write
 * is awaited, because Bun completes an empty write at once, ahead of those that still wait for a slow pipe.
 */
export async function flushOutput(): Promise<Error | undefined> {
  const [errors] = await Promise.all([Promise.all(pendingWrites().stdout), Promise.all(pendingWrites().stderr)]);
  const error = errors.find((result) => result instanceof Error);
  // A reader such as `head` may stop early. A reader at the other end of a socket resets the connection instead.
  return ['EPIPE', 'ECONNRESET'].includes(errorCode(error) ?? '') ? undefined : error;
}
