// Values that the repository does not decide. In data, an unknown is a token of text, so that it survives templates,
// encoding and a chart's render. Whoever makes one records where it is written in a `Gap` of the deployment.
import { hash } from 'node:crypto';

export const UNKNOWN_PREFIX = 'addonpin-unknown-';
export const UNKNOWN_PATTERN = new RegExp(`${UNKNOWN_PREFIX}[a-z\\d]*`);

/** The token for a value that has a name, such as a variable. It is valid in the name of a Kubernetes object. */
export function unknownNamed(name: string): string {
  return UNKNOWN_PREFIX + name.toLowerCase().replaceAll('_', '-');
}

/** The token for what is computed from `inputs`. It changes whenever one of them does, also one that is unknown. */
export function unknownFrom(...inputs: unknown[]): string {
  return unknownNamed(hash('sha256', JSON.stringify(inputs)).slice(0, 8));
}

/** The token that says nothing of what it depends on. */
export const UNKNOWN = unknownNamed('value');

/** Whether the value is a text that is unknown, as a whole or in part. */
export function isUnknown(value: unknown): boolean {
  return typeof value === 'string' && value.includes(UNKNOWN_PREFIX);
}

/** Whether a text or a key matches, at any depth. */
export function holdsText(value: unknown, pattern: RegExp): boolean {
  if (typeof value === 'string') return pattern.test(value);
  if (typeof value !== 'object' || value === null) return false;
  for (const key in value) if (pattern.test(key) || holdsText(value[key as keyof object], pattern)) return true;
  return false;
}

export function holdsUnknown(value: unknown): boolean {
  return holdsText(value, UNKNOWN_PATTERN);
}

/** Whether the text is unknown, or has a placeholder that envsubst, a template or argocd-vault-plugin fills in later. */
export function isFilledInLater(text: string): boolean {
  return isUnknown(text) || /\$\{|\{\{|<path:/.test(text);
}

/** An unknown while a template is evaluated. Its fields, and the results of functions that take it, are unknown too. */
export class Unknown {
  /** The expression that gives it, such as `.metadata.labels`. */
  readonly expression: string;
  /** Those of its fields that are known. */
  readonly known: Record<string, unknown>;

  constructor(expression: string, known: Record<string, unknown> = {}) {
    this.expression = expression;
    this.known = known;
  }

  field(key: string): unknown {
    return Object.hasOwn(this.known, key) ? this.known[key] : new Unknown(`${this.expression}.${key}`);
  }
}
