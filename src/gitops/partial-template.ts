// Evaluates a template of helmfile or Helm as far as the repository allows. An action that cannot be evaluated becomes a
// placeholder, so that it does not hide the rest of the file.
import { memoize, once } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import type { Meter } from '../base/limits.ts';
import { isMapping } from '../data/access.ts';
import { isUnknown, Unknown, UNKNOWN_PATTERN, unknownFrom } from '../data/unknown.ts';
import { TemplateError, unsupported } from '../gotemplate/values.ts';
import { renderTemplate } from '../gotemplate/evaluate.ts';
import type { Functions } from '../gotemplate/functions.ts';
import { ACTION } from '../gotemplate/parse.ts';
import { HEAD, Reach, type Surroundings } from '../gotemplate/reach.ts';
import { lineAt } from '../yaml/source.ts';

/** Something that a file needs and the repository does not determine. */
export interface TemplateGap {
  file: string;
  line?: number | undefined;
  /** A noun phrase, such as `the function exec`. */
  what: string;
  /** A digest of all that the gap depends on. Set only if no placeholder represents the gap in the output. */
  digest?: string | undefined;
  mayHoldReleases?: boolean;
}

export interface TemplateContext {
  file: string;
  /** The line of the file at which the text starts, if it is a part of the file's text. */
  firstLine?: number;
  functions: Functions;
  surroundings?: Surroundings;
  meter: Meter;
  /** Whether conditions and `default` treat an unknown as set. A file with unknowns is evaluated both ways. */
  assumesSet: boolean;
  gaps: TemplateGap[];
  /** Helmfile fails on a missing key, and Helm does not. */
  missingKey?: 'error' | 'default';
}

/** Template functions that change a map in place, and so affect every later use of that map. */
const MUTATION = /(?<![\w.$"])(set|unset|setValueAtPath|(mustM|m)erge(Overwrite)?)\s/;
const PRINTED_UNKNOWN = /\{\{\0.*?\}\}/g;
const LONE_PLACEHOLDER = new RegExp(`^[ \\t]*${UNKNOWN_PATTERN.source}[ \\t]*$`, 'gm');
const MOST_MASKS = 1000;

function unknownValue(name: string): Unknown {
  return new Unknown(`\0${name}`);
}

/**
 * The data with an `Unknown` for each placeholder, so that no condition takes one for a real value. They are not
 * enumerable, or `get` and `hasKey` on any map above one would be unknown too.
 */
function withUnknowns(value: unknown): unknown {
  if (isUnknown(value)) return unknownValue(unknownFrom(String(value)));
  if (Array.isArray(value)) return value.map(withUnknowns);
  if (!isMapping(value)) return value;
  const result = {};
  for (const [key, child] of Object.entries(value)) {
    Object.defineProperty(result, key, { value: withUnknowns(child), enumerable: !isUnknown(child) });
  }
  return result;
}

/** What takes the place of an action's body. A block keeps its keyword, so that its `end` still matches. */
function maskFor(body: string, placeholder: string, assumesSet: boolean): string {
  const [, keyword, variables = ''] = HEAD.exec(body) ?? [];
  if (keyword === 'define' || keyword === 'block') return `if ${keyword === 'block'}`;
  if (keyword === 'range') return `range ${variables} list ${assumesSet ? `"${placeholder}"` : ''}`;
  if (keyword) return `${keyword} ${variables} "${assumesSet ? placeholder : ''}"`;
  if (variables) return `${variables} unknownValue "${placeholder}"`;
  return `"${/\bnindent\b/.test(body) ? '\\n' : ''}${placeholder}"`;
}

/** Whether an action on a line of its own is indented so that it could emit a release or a top-level section. */
function standsForReleases(before: string, body: string): boolean {
  const section = [...before.matchAll(/^(\w+):/gm)].at(-1)?.[1];
  const indent = /\bn?indent (\d+)/.exec(body)?.[1] ?? before.length - before.lastIndexOf('\n') - 1;
  return Number(indent) === 0 || (Number(indent) <= 2 && (section === 'releases' || section === 'helmfiles'));
}

function masked(text: string, error: TemplateError, context: TemplateContext, digestAt: (offset: number) => string) {
  const { file, firstLine, assumesSet, gaps } = context;
  const match = error.offset === undefined ? null : ACTION.exec(text.slice(error.offset));
  if (error.offset === undefined || match?.index !== 0) return undefined;
  const [whole, left = '', body = '', right = ''] = match;
  const [before, after] = [text.slice(0, error.offset), text.slice(error.offset + whole.length)];
  const fillsLine = !HEAD.exec(body)?.[0].trim() && /^\s*$/.test(before.slice(before.lastIndexOf('\n') + 1));
  const placeholder = digestAt(error.offset);
  const decidesText = /\b(if|with|range)$/.test(HEAD.exec(body)?.[1] ?? '');
  gaps.push({
    file,
    line: firstLine && firstLine + lineAt(text, error.offset) - 1,
    what: error.construct.replace(/\0(env \w+)?.*/s, (_all, variable) => variable ?? 'an unknown'),
    digest: decidesText || MUTATION.test(body) ? placeholder : undefined,
    mayHoldReleases: fillsLine && standsForReleases(before, body),
  });
  const result = `${before}{{${left}${maskFor(body, placeholder, assumesSet)}${body.replace(/[^\n]/g, '')}${right}}}${after}`;
  return result === text ? undefined : result;
}

/** For a template that does not even parse: its text, with every branch kept. */
function withoutActions(text: string): string {
  return text.replace(new RegExp(ACTION, 'g'), (whole, _left, body: string) =>
    HEAD.exec(body)?.[0].trim() || /^\s*(end|else)?\s*$/.test(body) ? '' : unknownFrom(whole),
  );
}

export function expand(template: string, data: unknown, context: TemplateContext): string {
  if (!template.includes('{{')) return template;
  const { file, firstLine, assumesSet, gaps } = context;
  const variable = (name: unknown): Unknown => {
    gaps.push({ file, what: `the environment variable ${String(name)}` });
    return unknownValue(`env ${String(name)}`);
  };
  const options = {
    file,
    meter: context.meter,
    missingKey: context.missingKey ?? 'error',
    assumeEmpty: assumesSet ? undefined : () => void gaps.push({ file, what: 'a condition or default on an unknown' }),
    functions: {
      ...context.functions,
      env: variable,
      requiredEnv: variable,
      unknownValue: (name: unknown) => unknownValue(String(name)),
      tpl: (text: unknown, scope: unknown): string => {
        const inner = { ...options, functions: { ...options.functions, tpl: () => unsupported('a nested tpl') } };
        const result = attempt(() => renderTemplate(String(text), scope, inner));
        // The error's offset is one in the inner text, so a new error takes its place.
        return result instanceof Failure ? unsupported('a tpl that cannot be evaluated') : result;
      },
    },
  };
  const reach = once(() => new Reach(template, data, context.surroundings));
  const digests = new Map<number, string>();
  const withoutLonePlaceholders = (filled: string): string =>
    filled.replace(LONE_PLACEHOLDER, (line) => {
      gaps.push({ file, what: 'the lines that a template writes', digest: line.trim() });
      return '';
    });
  const dot = assumesSet ? withUnknowns(data) : data;
  let text: string | undefined = template;
  for (let masks = 0; text !== undefined && masks < MOST_MASKS; masks++) {
    const current: string = text;
    // Masking an action shifts the offsets of later actions, but keeps their order.
    const offsets = once(() => [...current.matchAll(new RegExp(ACTION, 'g'))].map(({ index }) => index));
    const digestAt = (offset: number): string => {
      const position = offsets().indexOf(offset);
      return memoize(digests, position, () => reach().digest(position, assumesSet));
    };
    const rewrite = (printed: string, offset: number): string =>
      printed.replace(
        PRINTED_UNKNOWN,
        (unknown) => (/nindent/.test(unknown) ? '\n' : '') + unknownFrom(unknown, digestAt(offset)),
      );
    const result = attempt(() => renderTemplate(current, dot, { ...options, rewrite }));
    if (typeof result === 'string') return firstLine ? withoutLonePlaceholders(result) : result;
    text = result instanceof TemplateError ? masked(current, result, context, digestAt) : undefined;
  }
  const digest = unknownFrom(template, data);
  gaps.push({ file, line: firstLine, what: 'a template that cannot be parsed', digest, mayHoldReleases: true });
  return withoutActions(template).replace(LONE_PLACEHOLDER, '');
}
