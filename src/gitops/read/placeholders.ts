import { truncate } from '../../base/collections.ts';
import { isMapping, textAt } from '../../data/access.ts';
import { holdsText } from '../../data/unknown.ts';
import { mapTexts } from '../../data/walk.ts';
import { parseTyped } from '../../yaml/typed.ts';

/** Values that cannot be known from the repository, and what decides them. */
export interface Unknowns {
  pattern: RegExp;
  origin: string;
}

/** What `withoutUnknowns` leaves out, each with its path. */
export function unknownParts(value: unknown, pattern: RegExp, path = ''): unknown[] {
  if (Array.isArray(value)) return value.filter((item) => holdsText(item, pattern)).map((item) => [path, item]);
  if (!isMapping(value)) return holdsText(value, pattern) ? [[path, value]] : [];
  return Object.keys(value)
    .sort()
    .flatMap((key) =>
      pattern.test(key) ? [[path, key, value[key]]] : unknownParts(value[key], pattern, `${path}.${key}`),
    );
}

/** Parses YAML whose placeholders stay text. Unquoted, `{{name}}` would be read as a map. */
export function parseWithUnknowns(text: string, pattern: RegExp): unknown {
  const found: string[] = [];
  const masked = text.replace(new RegExp(pattern, 'g'), (placeholder) => `\uE010${found.push(placeholder) - 1}\uE011`);
  const restore = (scalar: string): string =>
    scalar.replace(/\uE010(\d+)\uE011/g, (whole, index) => found[+index] ?? whole);
  return mapTexts(parseTyped(masked, '')[0], restore, restore);
}

/** What an ApplicationSet fills in. */
export const TEMPLATE_ACTION = /\{\{(?:[^{}]*\}\})?/;

/** Leaves out what is unknown, and adds its path to `dropped`. */
export function withoutUnknowns(value: unknown, pattern: RegExp, dropped: string[], path = ''): unknown {
  const isKnown = (key: string, child: unknown): boolean => {
    // Half an item of a list, such as a parameter with no value, would be worse than none.
    const isUnknown =
      pattern.test(key) || ((typeof child === 'string' || Array.isArray(value)) && holdsText(child, pattern));
    if (isUnknown) {
      dropped.push(Array.isArray(value) ? (textAt(child, 'name') ?? path) : `${path}.${key}`.replace(/^\./, ''));
    }
    return !isUnknown;
  };
  if (Array.isArray(value)) return value.filter((item) => isKnown('', item));
  if (!isMapping(value)) return value;
  const known = Object.entries(value).filter(([key, child]) => isKnown(key, child));
  return Object.fromEntries(
    known.map(([key, child]) => [key, withoutUnknowns(child, pattern, dropped, `${path}.${key}`.replace(/^\./, ''))]),
  );
}

export function describeUnknowns(name: string, dropped: readonly string[], { origin }: Unknowns): string[] {
  const paths = truncate(dropped.map((path) => path.replace(/^helm\.valuesObject\./, '')));
  return dropped.length > 0 ? [`${name}: the chart's defaults are used for what depends on ${origin}: ${paths}.`] : [];
}

/** What Terraform, Flux or envsubst fills in. */
export const PLACEHOLDER = /\$\{[^}]*\}/;

/** A template as YAML of the same length: each placeholder becomes a word, and a line that is only one goes blank. */
export function withoutPlaceholders(text: string): string {
  return text.replace(/(?<![$%])[$%]\{(?:[^{}\n]|\{[^{}\n]*\})*\}/g, (whole, start: number) => {
    const line =
      text.slice(text.lastIndexOf('\n', start) + 1, start) +
      /^.*/.exec(text.slice(start + whole.length, start + whole.length + 80))?.[0];
    return (whole.startsWith('%') || line.trim() === '' ? ' ' : 'x').repeat(whole.length);
  });
}
