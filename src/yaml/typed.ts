import yaml from 'js-yaml';
import { memoize } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import { at, isMapping, textAt } from '../data/access.ts';
import { BlockParser } from './blocks.ts';
import { parseYaml, scalarTypes } from './data.ts';

/** Go reads `0644` as octal and `1_000` as a thousand. */
function goInteger(finish: (value: bigint) => number | bigint): yaml.Type {
  return new yaml.Type('tag:yaml.org,2002:int', {
    kind: 'scalar',
    resolve: (text: string | null) =>
      /^[-+]?(0x_*[\da-fA-F][\da-fA-F_]*|0o_*[0-7][0-7_]*|0b_*[01][01_]*|\d[\d_]*)$/.test(text ?? ''),
    construct(text: string) {
      const size = BigInt(text.replace(/^[-+]|_/g, '').replace(/^0(?=[0-7]+$)/, '0o'));
      return finish(text.startsWith('-') ? -size : size);
    },
  });
}

const oldBoolean = new yaml.Type('tag:yaml.org,2002:bool', {
  kind: 'scalar',
  resolve: (text: string | null) =>
    /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON|n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text ?? ''),
  construct: (text: string) => /^(y|t|on)/i.test(text),
});

function schemaWith(boolean: yaml.Type, integer: yaml.Type): yaml.Schema {
  return yaml.FAILSAFE_SCHEMA.extend({
    implicit: [scalarTypes.null, boolean, integer, scalarTypes.float, scalarTypes.merge],
    explicit: ['binary', 'timestamp', 'value'].map(
      (tag) => new yaml.Type(`tag:yaml.org,2002:${tag}`, { kind: 'scalar' }),
    ),
  });
}

const SCHEMAS = {
  kustomize: schemaWith(scalarTypes.bool, goInteger(Number)),
  /** For text that is written out again: `yes` is true, as for kubectl, and a 64-bit integer keeps its digits. */
  exact: schemaWith(
    oldBoolean,
    goInteger((value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value)),
  ),
};
export type Dialect = keyof typeof SCHEMAS;

/** Documents with the types that Kubernetes' tools give their scalars. */
export function parseTyped(text: string, source: string, dialect: Dialect = 'kustomize'): unknown[] {
  return parseYaml(text, source, { schema: SCHEMAS[dialect], json: true });
}

/** Whether the text is valid YAML in which no mapping repeats a key. */
export function hasUniqueKeys(text: string): boolean {
  return !(attempt(() => parseYaml(text, '', { schema: SCHEMAS.kustomize })) instanceof Failure);
}

/** Whether kubectl and Helm read this text as a boolean when it has no quotes. */
export function isOldBoolean(text: string): boolean {
  return oldBoolean.resolve(text);
}

const blockParsers = new Map<Dialect, BlockParser>();

/** Like `parseTyped`, but faster on repeated content, and empty documents may differ. See `BlockParser`. */
export function parseInBlocks(text: string, dialect: Dialect = 'kustomize'): unknown[] | undefined {
  const create = () => new BlockParser((block) => parseYaml(block, '', { schema: SCHEMAS[dialect] }));
  return memoize(blockParsers, dialect, create).documents(text);
}

/** Helm values and the elements of a list generator are data for templates, which see their types. */
const TYPED_KEYS = new Set(['values', 'valuesObject', 'elements']);

export function holdsNumber(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value === 'number';
  return Object.entries(value).some(([key, child]) => !TYPED_KEYS.has(key) && holdsNumber(child));
}

/** The value with each number as its text in `source`, which is the same document with every scalar as text. */
export function numbersAsText(value: unknown, source: unknown): unknown {
  if (typeof value === 'number') return textAt(source) ?? String(value);
  if (Array.isArray(value)) return value.map((item, index) => numbersAsText(item, at(source, index)));
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [
      key,
      TYPED_KEYS.has(key) ? child : numbersAsText(child, at(source, key)),
    ]),
  );
}
