import { memoize } from './collections.ts';
import { currentContext } from './context.ts';
import { OverBudget } from './failure.ts';

const MB = 1024 * 1024;

/** Bounds on what is read, each well above real use. docs/limits.md lists the main ones. */
export const LIMITS = {
  downloadBytes: 128 * MB,
  unpackedBytes: 256 * MB,
  unpackedFiles: 200_000,
  fileBytes: 128 * MB,
  yamlDepth: 100,
  /** What a run may spend on expanding expressions, templates, generators, aliases and includes. See `STEPS`. */
  runSteps: 20_000_000,
  /** The most steps that one expanded value may take, which equals 16 MB of text. */
  valueSteps: 1024 * 1024,
  nestingDepth: 100,
  remoteDepth: 20,
  /** Kustomize follows the same number of redirects. */
  redirects: 9,
  attempts: 4,
  retryAfterSeconds: 60,
  get stallSeconds() {
    return Number(currentContext().env.ADDONPIN_TIMEOUT) || 30;
  },
  transferSeconds: 600,
} as const;

export function megabytes(bytes: number): string {
  return `${Math.round(bytes / MB)} MB`;
}

/** The cost of each operation in steps of the budget, roughly in proportion to its time and memory. */
export const STEPS = {
  character: 1 / 16,
  /** An item of a list or a map. */
  item: 4,
  expression: 3,
  /** One result of an ApplicationSet's generator. */
  parameters: 50,
  /** An Application, or an instance of a Terraform block. */
  deployment: 300,
  /** A kustomization that one build includes again. */
  repeat: 2500,
  /** Free for each root module or tfvars file, since a fleet may have thousands that each fill in the same templates. */
  terraformAllowance: 200_000,
  /** Deeper levels cost more, so that includes which double at each level are stopped before many are evaluated. */
  include: (depth: number) => 100 * depth ** 2,
  /** A deployment that has to be rendered to find the deployments below it. */
  render: (depth: number) => 1000 * depth ** 2,
} as const;

/** Returns the steps of a value written out in full. A part that it shares counts each time, but is measured once. */
export function sizeOf(value: unknown, sizes = new WeakMap<object, number>()): number {
  if (typeof value === 'string') return value.length * STEPS.character;
  if (typeof value !== 'object' || value === null) return 0;
  return memoize(sizes, value, () => {
    // A value that contains itself is infinitely large.
    sizes.set(value, Infinity);
    const parts = Array.isArray(value) ? value : Object.values(value);
    const keys = Array.isArray(value) ? 0 : Object.keys(value).reduce((sum, key) => sum + sizeOf(key), 0);
    return parts.reduce<number>((sum, part) => sum + STEPS.item + sizeOf(part, sizes), keys);
  });
}

/** How many pieces the text splits into, counted without making them. */
export function countPieces(text: string, separator: string): number {
  if (separator === '') return text.length;
  let pieces = 1;
  for (let at = text.indexOf(separator); at >= 0; at = text.indexOf(separator, at + separator.length)) pieces++;
  return pieces;
}

/** Charges one piece of work to the run's budget. Each method throws `OverBudget`, which names `file`. */
export interface Meter {
  spend(steps: number, file: string): void;
  /** Refuses a single value of this size. */
  allow(steps: number, file: string): void;
  sizeOf(value: unknown): number;
}

/** Bounds what the files of a repository expand to, all together. A run has one, which its trees share. */
export class Budget {
  #spent = 0;
  readonly #highest = new Map<string, number>();
  readonly #sizes = new WeakMap<object, number>();

  /** Measures each content once, however many trees hold it. */
  measured(bytes: Buffer, measure: (bytes: Buffer) => number): number {
    return memoize(this.#sizes, bytes, () => measure(bytes));
  }

  /**
   * A plan repeats the same work for many states of the repository, so among meters with the same `work` only the
   * highest is charged. The first `allowance` steps of a meter are free.
   */
  meter(work: readonly unknown[], allowance = 0): Meter {
    const key = JSON.stringify(work);
    let own = -allowance;
    return {
      spend: (steps, file) => {
        own += steps;
        const more = own - (this.#highest.get(key) ?? 0);
        if (more > 0) {
          this.#highest.set(key, own);
          this.#spent += more;
        }
        if (this.#spent > LIMITS.runSteps) {
          refuse(file, `Expanding this file takes the run past its limit of ${LIMITS.runSteps / 1e6} million steps.`);
        }
      },
      allow: (steps, file) => {
        if (steps > LIMITS.valueSteps) refuse(file, `A value in this file expands past the limit of ${VALUE_LIMIT}.`);
      },
      sizeOf: (value) => sizeOf(value, this.#sizes),
    };
  }
}

export const VALUE_LIMIT = `${megabytes(LIMITS.valueSteps / STEPS.character)} or ${LIMITS.valueSteps / STEPS.item} items`;

function refuse(file: string, message: string): never {
  throw new OverBudget(message, {
    place: { file },
    remedy: 'Look for a loop, a matrix, an alias or an include that multiplies at each level.',
  });
}
