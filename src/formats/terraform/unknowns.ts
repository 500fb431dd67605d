// What each unknown value of one configuration depends on, so that two states can tell whether any of that has changed.
import { byText, memoize } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';
import { isUnknown, UNKNOWN, UNKNOWN_PREFIX, unknownFrom } from '../../data/unknown.ts';
import { sha256 } from '../../system/cache.ts';

const TOKENS = new RegExp(`${UNKNOWN_PREFIX}[a-f\\d]{8}`, 'g');

export function tokensIn(value: unknown): string[] {
  return JSON.stringify([value]).match(TOKENS) ?? [];
}

/** Whether nothing is known of the value, not even that it is a text. */
export function isWhollyUnknown(value: unknown): boolean {
  return typeof value === 'string' && value.length < 40 && value.replace(TOKENS, UNKNOWN) === UNKNOWN;
}

interface Source {
  /** The address of the block that the unknown comes from. Empty if it is computed from other values. */
  address: string;
  inputs(): unknown;
  /** Whether it is an attribute of a managed resource, or an output of a module from elsewhere. */
  isManaged?: boolean;
}

export class Unknowns {
  readonly #sources = new Map<string, Source>();
  readonly #masked = new WeakMap<object, unknown>();

  /** The unknown that is computed from these values. */
  from(...inputs: unknown[]): string {
    const [token, inner] = [unknownFrom(...inputs), tokensIn(inputs)];
    this.#sources.set(token, { address: '', inputs: () => inner });
    return token;
  }

  /** The unknown that a reference names. Its inputs are evaluated only for a digest, since modules may refer to each other. */
  at(reference: string, source: Source): string {
    const token = unknownFrom(reference);
    memoize(this.#sources, token, () => source);
    return token;
  }

  /** A digest of the value and of all that its unknowns depend on. A source that is not followed adds only its name. */
  digestOf(value: unknown, isFollowed = (_source: Source) => true): string {
    const reached = new Set(tokensIn(value));
    const parts: string[] = [];
    for (const token of reached) {
      const source = this.#sources.get(token);
      const inputs = source && isFollowed(source) ? source.inputs() : undefined;
      parts.push(token + sha256(JSON.stringify([inputs])));
      for (const inner of tokensIn(inputs)) reached.add(inner);
    }
    return sha256(JSON.stringify([value, parts.sort(byText)]));
  }

  /** The value as it may be shown. A token can be the digest of a secret, and would make every render differ. */
  masked(value: unknown): unknown {
    if (typeof value === 'string') return isUnknown(value) ? value.replace(TOKENS, UNKNOWN) : value;
    if (!Array.isArray(value) && !isMapping(value)) return value;
    return memoize(this.#masked, value, () =>
      Array.isArray(value)
        ? value.map((item) => this.masked(item))
        : Object.fromEntries(Object.entries(value).map(([key, child]) => [this.masked(key), this.masked(child)])),
    );
  }
}
