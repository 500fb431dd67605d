// Finds the secret values of a YAML or JSON text by the keys that they are under.
import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseAllDocuments,
  type Document,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import { assignedCredentials, isCredentialName, type SecretSpan } from '../base/credentials.ts';
import { SOURCE_OPTIONS } from './source.ts';

export interface SecretValue extends SecretSpan {
  value: string;
}

/**
 * What is known of a node from the keys above it. All of a `secret` node is hidden, and all of a `credential` node
 * but its names and versions. A `secret-object` is a Secret, a patch of one, or a generator of one.
 */
type Scope = 'open' | 'secret-object' | 'literal' | 'credential' | 'secret';

const NAMES_SOMETHING =
  /^(name|namespace|kind|enabled|create|chart|tag|repoURL)$|(secretName|existingSecret|version|revision)$/i;
const HOLDS_VALUES = /^(data|stringData|binaryData|annotations|value)$/;
const DEEPEST_EMBEDDING = 5;

function textIn(map: unknown, key: string): string {
  const value: unknown = isMap(map) ? map.get(key) : undefined;
  return typeof value === 'string' ? value : '';
}

function scopeOfValue(map: YAMLMap, key: string, scope: Scope): Scope {
  if (scope === 'secret' || key === 'stringData') return 'secret';
  const kinds = [textIn(map, 'kind'), textIn(map.get('target'), 'kind')];
  const isOfSecret = scope === 'secret-object' || kinds.some((kind) => kind === 'Secret' || kind === 'SecretGenerator');
  if (key === 'literals') return isOfSecret ? 'literal' : scope;
  if (isOfSecret && HOLDS_VALUES.test(key)) return 'secret';
  if (key === 'value') {
    // A JSON patch in a file of its own does not say which kind it targets.
    const [, root, ...rest] = textIn(map, 'path').split('/');
    if (root === 'data' || root === 'stringData') return 'secret';
    if ([rest.at(-1) ?? '', textIn(map, 'name')].some(isCredentialName)) return 'credential';
  }
  if (NAMES_SOMETHING.test(key)) return 'open';
  if (isCredentialName(key)) return 'credential';
  return isOfSecret || key.toLowerCase() === 'secretgenerator' ? 'secret-object' : scope;
}

function inScalar(text: string, node: Scalar, scope: Scope, depth: number): SecretValue[] {
  const [start = 0, end = 0] = node.range ?? [];
  const value = typeof node.value === 'string' ? node.value : '';
  const body = node.type?.startsWith('BLOCK') ? text.indexOf('\n', start) + 1 || end : start;
  const whole = { start: body, end, value };
  if (scope === 'secret' || scope === 'credential') return value ? [whole] : [];
  if (scope === 'literal') {
    const [key = ''] = /^[\w.-]+=/.exec(value) ?? [];
    const isPlain = node.type === 'PLAIN';
    return [{ start: isPlain ? start + key.length : body, end, value: value.slice(key.length) }];
  }
  if (!/[:=]/.test(value) || depth >= DEEPEST_EMBEDDING) return [];
  // Patches and Helm values are YAML inside a string. Only in a literal block do its offsets match the file's.
  if (node.type !== 'BLOCK_LITERAL') {
    return scan(value, scope, depth + 1).map((one) => ({ ...whole, value: one.value }));
  }
  const inner = scan(text.slice(body, end), scope, depth + 1);
  return inner.map((one) => ({ ...one, start: body + one.start, end: body + one.end }));
}

function scan(text: string, outer: Scope, depth: number): SecretValue[] {
  const found: SecretValue[] = [];
  const addAssignments = (start: number, end: number): void => {
    const spans = assignedCredentials(text.slice(start, end), start);
    found.push(...spans.map((span) => ({ ...span, value: text.slice(span.start, span.end) })));
  };
  const visited = new Map<unknown, Scope[]>();
  const visit = (document: Document, written: unknown, scope: Scope): void => {
    const node = isAlias(written) ? written.resolve(document) : written;
    const scopes = visited.get(node) ?? [];
    if (scopes.includes(scope)) return;
    visited.set(node, [...scopes, scope]);
    if (isScalar(node)) found.push(...inScalar(text, node, scope, depth));
    else if (isSeq(node)) for (const item of node.items) visit(document, item, scope);
    else if (isMap(node)) {
      for (const { key, value } of node.items) {
        visit(document, value, scopeOfValue(node, isScalar(key) ? String(key.value) : '', scope));
      }
    }
  };
  for (const document of parseAllDocuments(text, SOURCE_OPTIONS)) {
    const { contents, errors, range } = document;
    const isStructured = isNode(contents) && !isScalar(contents);
    if (isStructured) visit(document, contents, outer);
    if (isStructured && errors.length === 0) continue;
    addAssignments(range[0], range[2]);
    // Where a Secret's text cannot be parsed, its values cannot be told from the rest.
    const source = text.slice(range[0], range[2]);
    const isOfSecret = outer === 'secret-object' || /\bstringData\b|\bkind\W+Secret\b/.test(source);
    if (errors.length > 0 && isOfSecret) found.push({ start: range[0], end: range[2], value: source });
  }
  for (const { 0: comment, index } of text.matchAll(/(?<!\S)#.*/g)) addAssignments(index, index + comment.length);
  return found;
}

/** The values of Secrets, of their patches and generators, and of keys that are named like credentials. */
export function secretValuesIn(text: string): SecretValue[] {
  return scan(text, 'open', 0);
}

/** Every value of the text, for a file in which any value may be a secret. */
export function allValuesIn(text: string): SecretValue[] {
  return scan(text, 'secret', 0);
}
