/** The kinds of failure that callers handle differently. */
export type Cause = 'unreachable' | 'unauthorised' | 'missing-version' | 'missing-path' | 'unreadable' | 'other';

export interface Place {
  readonly file: string;
  readonly line?: number | undefined;
}

interface Details {
  cause?: Cause;
  place?: Place | undefined;
  remedy?: string | undefined;
}

/** An error meant for the user. It ends the run with exit code 2 and no stack trace. */
export class Failure extends Error {
  override readonly cause: Cause;
  readonly place: Place | undefined;
  readonly remedy: string | undefined;

  constructor(message: string, { cause = 'other', place, remedy }: Details = {}) {
    super(message);
    this.cause = cause;
    this.place = place;
    this.remedy = remedy;
  }

  /** This failure with the given location, unless it already has one. */
  at(place: Place): Failure {
    return this.place ? this : new Failure(this.message, { cause: this.cause, place, remedy: this.remedy });
  }

  get isMissing(): boolean {
    return this.cause === 'missing-version' || this.cause === 'missing-path';
  }
}

/** The run has used up its budget. Unlike other failures, it never becomes a finding or a skip: it ends the run. */
export class OverBudget extends Failure {}

export function formatPlace({ file, line }: Place): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function describeFailure({ place, message }: Failure): string {
  return place ? `${formatPlace(place)}: ${message}` : message;
}

/** Turns a Failure into a value, so that one bad item does not hide the rest. Bugs and `OverBudget` still throw. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure && !(error instanceof OverBudget)) return error;
  throw error;
}

export function attempt<T>(work: () => T): T | Failure {
  try {
    return work();
  } catch (error) {
    return asFailure(error);
  }
}

/** Like `attempt`, but a Failure gives an empty list. Use it only where skipping the input cannot hide a fault. */
export function attemptList<T>(work: () => T[]): T[] {
  const items = attempt(work);
  return items instanceof Failure ? [] : items;
}

export function withLocation<T>(place: Place, work: Promise<T>): Promise<T> {
  return work.catch((error) => Promise.reject(asFailure(error).at(place)));
}

/** A `catch` handler that gives undefined where upstream lacks the version or path, and rethrows any other error. */
export function ignoreMissing(error: unknown): undefined {
  if (!asFailure(error).isMissing) throw error;
}

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
