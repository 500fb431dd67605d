// Every byte that addonpin prints goes through here, so that the process can wait for all of it before it exits.
import { errorCode } from '../base/failure.ts';

type Write = Promise<Error | null | undefined>;

const writes = { stdout: [] as Write[], stderr: [] as Write[] };

export function writeTo(stream: keyof typeof writes, content: string | Buffer): void {
  // The write's callback gets the error. Without a listener, the stream would also throw it.
  if (writes[stream].length === 0) process[stream].on('error', () => {});
  writes[stream].push(new Promise((resolve) => process[stream].write(content, resolve)));
}

/**
 * Waits until the system has taken all output, and returns the error that cut standard output short, if any. Each write
 * is awaited, because Bun completes an empty write at once, ahead of those that still wait for a slow pipe.
 */
export async function flushOutput(): Promise<Error | undefined> {
  const [errors] = await Promise.all([Promise.all(writes.stdout), Promise.all(writes.stderr)]);
  const error = errors.find((result) => result instanceof Error);
  // A reader such as `head` may stop early. A reader at the other end of a socket resets the connection instead.
  return ['EPIPE', 'ECONNRESET'].includes(errorCode(error) ?? '') ? undefined : error;
}
