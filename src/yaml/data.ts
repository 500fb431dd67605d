import yaml from 'js-yaml';
import { CONFLICT } from '../base/conflicts.ts';
import { attempt, Failure } from '../base/failure.ts';
import { LIMITS, sizeOf, STEPS, VALUE_LIMIT } from '../base/limits.ts';
import { isMapping, mappingAt } from '../data/access.ts';

/** Returns undefined for invalid JSON, so that the caller can report which value it needed. */
export function parseJson(content: Buffer | string): unknown {
  try {
    return JSON.parse(content.toString());
  } catch {
    return undefined;
  }
}

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** A byte order mark stays in the text, so that an edit writes it back. */
export function decodeText(bytes: Buffer, file: string): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new Failure('This file is not UTF-8 text.', {
      cause: 'unreadable',
      place: { file },
      remedy: 'Save it as UTF-8.',
    });
  }
}

/** Aliases share their nodes, so a small file can stand for a huge or endless value. Returns the steps that they add. */
function expansionOf(documents: unknown[], text: string, file: string): number {
  const seen = new Set<object>();
  // A repeated string cannot be told from its original, so the count starts below zero by the size of the file.
  let steps = -sizeOf(text);
  const visit = (value: unknown, depth: number): void => {
    if (typeof value === 'string') steps += sizeOf(value);
    if (steps > LIMITS.valueSteps || depth > LIMITS.yamlDepth + 1) {
      const limit = `${VALUE_LIMIT}, or ${LIMITS.yamlDepth} levels`;
      throw new Failure(`The YAML aliases expand to more than the limit of ${limit}.`, {
        cause: 'unreadable',
        place: { file },
      });
    }
    if (typeof value !== 'object' || value === null) return;
    const children = Object.values(value);
    if (seen.has(value)) steps += children.length * STEPS.item;
    seen.add(value);
    if (!Array.isArray(value)) for (const key of Object.keys(value)) steps += sizeOf(key);
    for (const child of children) visit(child, depth + 1);
  };
  visit(documents, 0);
  return steps;
}

/** Whether the text may define a YAML anchor. It can give false positives, but no false negatives. */
export function hasAnchors(text: string): boolean {
  return text.includes('&') && /&(?<=(?:^|[\s[{,:])&)[^\s&]/.test(text);
}

export function parseYaml(text: string, file: string, options: yaml.LoadOptions): unknown[] {
  try {
    const documents = yaml.loadAll(text, null, { maxDepth: LIMITS.yamlDepth, ...options } as yaml.LoadOptions);
    if (hasAnchors(text)) expansionOf(documents, text, file);
    return documents;
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    const conflict = text.search(CONFLICT);
    if (conflict >= 0) {
      const place = { file, line: text.slice(0, conflict).split('\n').length };
      throw new Failure('It holds a merge conflict.', { cause: 'unreadable', place, remedy: 'Resolve it.' });
    }
    const lastLine = text.trimEnd().split('\n').length;
    const place = { file, line: error.mark && Math.min(error.mark.line + 1, lastLine) };
    // What reads as an alias or a tag may be a password that lacks its quotes.
    const reason = error.reason.replace(/(?<=alias|tag|handle|characters):? ["!].*/s, '');
    throw new Failure(`Not valid YAML: ${reason}.`, { cause: 'unreadable', place, remedy: 'Fix the syntax there.' });
  }
}

/** js-yaml exports its scalar types, but its typings leave them out. */
export const scalarTypes = (
  yaml as unknown as { types: Record<'null' | 'bool' | 'int' | 'float' | 'merge', yaml.Type> }
).types;

/** Kustomize reads the first document, and never looks at the rest. */
export function firstDocument(text: string): string {
  const start = /^\uFEFF?(?:(?:[ \t]*(?:#.*)?|%.*)\r?\n)*(?:---)?/.exec(text)?.[0].length ?? 0;
  const end = text.slice(start).search(/\n(?:---|\.\.\.)(?=\s|$)/);
  return end < 0 ? text : text.slice(0, start + end + 1);
}

/** The readers of a file each make their own copy of what its aliases repeat. */
const COPIES_OF_ALIASES = 3;

const TEXT_SCHEMA = yaml.FAILSAFE_SCHEMA.extend({ implicit: [scalarTypes.null] });

/** Applies merge keys as Go's YAML reader does: keys take effect in order, so `<<` overrides the keys before it. */
function applyMerges(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(applyMerges);
  if (!isMapping(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    if (key !== '<<') return [[key, applyMerges(child)]];
    const sources = [child].flat().reverse();
    return sources.flatMap((source) => Object.entries(mappingAt(applyMerges(source))));
  });
  return Object.fromEntries(entries);
}

/** Documents with every scalar as its source text, so that `1.10` stays `1.10`. Of repeated keys the last wins. */
export function parseLoose(text: string, file: string): unknown[] {
  const documents = parseYaml(text, file, { schema: TEXT_SCHEMA, json: true });
  return text.includes('<<') ? documents.map(applyMerges) : documents;
}

/** What the aliases of a file cost. One that does not parse costs nothing here, and fails where it is used. */
export function aliasedSteps(bytes: Buffer): number {
  const text = bytes.includes('&') ? bytes.toString() : '';
  const anchors = new Set(text.match(/(?<=&)[^\s,[\]{}]+/g));
  if (anchors.size === 0 || !text.match(/(?<=\*)[^\s,[\]{}]+/g)?.some((alias) => anchors.has(alias))) return 0;
  const steps = attempt(() => expansionOf(parseYaml(text, '', { json: true }), text, ''));
  return steps instanceof Failure ? 0 : steps * COPIES_OF_ALIASES;
}

/** Like `parseLoose`, for addonpin's own files, where a repeated key is a mistake. */
export function parseStrict(text: string, file: string): unknown {
  const [first, second] = parseYaml(text, file, { schema: TEXT_SCHEMA }).filter((document) => document !== null);
  if (second === undefined) return applyMerges(first);
  throw new Failure('This file holds more than one YAML document.', {
    place: { file },
    remedy: 'Remove the --- between them.',
  });
}

export function dumpYaml(value: unknown, options: yaml.DumpOptions = {}): string {
  return yaml.dump(value, { lineWidth: -1, noRefs: true, quotingType: '"', ...options });
}

/** `value` as a one-line scalar that every YAML reader takes for this very string, in block or flow context. */
export function yamlString(value: string): string {
  const isPlain = !/[,[\]{}\n]/.test(value) && dumpYaml(value) === `${value}\n`;
  return isPlain ? value : JSON.stringify(value);
}
