// Go's view of plain data.
import { Failure } from '../base/failure.ts';
import { byText } from '../base/collections.ts';
import { isMapping, type Mapping } from '../data/access.ts';
import { Unknown } from '../data/unknown.ts';

/** A template that cannot be evaluated. */
export class TemplateError extends Failure {
  /** Go fails on an `invalid` template too. An `unsupported` one may work there. */
  readonly kind: 'invalid' | 'unsupported';
  /** A noun phrase for what stopped it, such as `the function exec` or `the missing key version`. */
  readonly construct: string;
  /** Where the action starts in the template. */
  offset: number | undefined;

  constructor(kind: TemplateError['kind'], construct: string, offset?: number) {
    super(
      kind === 'invalid'
        ? `The template fails on ${construct}.`
        : `The template uses ${construct}, which addonpin does not evaluate.`,
      { cause: 'unreadable' },
    );
    this.kind = kind;
    this.construct = construct;
    this.offset = offset;
  }
}

export function invalid(construct: string, offset?: number): never {
  throw new TemplateError('invalid', construct, offset);
}

export function unsupported(construct: string, offset?: number): never {
  throw new TemplateError('unsupported', construct, offset);
}

export function isNil(value: unknown): value is null | undefined {
  return value === null || value === undefined;
}

export function isTrue(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

export function sortedEntries(value: Mapping): [string, unknown][] {
  return Object.entries(value).sort(([a], [b]) => byText(a, b));
}

/** As the verb `%v` prints it. */
export function show(value: unknown): string {
  if (value instanceof Unknown) return `{{${value.expression}}}`;
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (Array.isArray(value)) return `[${value.map(show).join(' ')}]`;
  if (!isMapping(value)) return '<nil>';
  const entries = sortedEntries(value).map(([key, child]) => `${key}:${show(child)}`);
  return `map[${entries.join(' ')}]`;
}

export function asString(value: unknown): string {
  return typeof value === 'string' ? value : invalid('an argument that is not a string');
}

export function asInteger(value: unknown): number {
  return Number.isInteger(value) ? Number(value) : invalid('an argument that is not an integer');
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : invalid('an argument that is not a list');
}

export function asMap(value: unknown): Mapping {
  return isMapping(value) ? value : isNil(value) ? {} : invalid('an argument that is not a map');
}

export function printf(format: unknown, ...values: unknown[]): string {
  let used = 0;
  const text = asString(format).replace(/%[^a-zA-Z%]*[a-zA-Z%]?/g, (verb) => {
    if (verb === '%%') return '%';
    const value = values[used++];
    if (verb === '%q' && typeof value === 'string') return JSON.stringify(value);
    const fitting =
      typeof value === 'string' ? '%s' : typeof value === 'boolean' ? '%t' : Number.isInteger(value) && '%d';
    return verb === '%v' || verb === fitting ? show(value) : unsupported(`the printf verb ${verb} with such a value`);
  });
  return used === values.length ? text : unsupported('a printf whose verbs and arguments differ in number');
}
