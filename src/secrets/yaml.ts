// Finds the secret values of a YAML or JSON text, and of any text that may hold YAML.
import type { Mapping } from '../data/access.ts';
import { isAlias, isMap, isNode, isScalar, isSeq, parseNodes, type Document, type Scalar } from '../yaml/source.ts';
import { isHiddenWhole, scopeOfItem, scopeOfValue, type Scope } from './classify.ts';
import { shiftSpans } from './spans.ts';
import { credentialsInText } from './text.ts';
import type { FoundValue } from './value-finder.ts';

const DEEPEST_EMBEDDING = 5;

/** As much of a node as the classifier reads. */
function outlineOf(node: unknown, levels: number): unknown {
  if (isScalar(node)) return node.value;
  if (!isMap(node) || levels === 0) return isSeq(node) ? [] : {};
  return Object.fromEntries(node.items.map(({ key, value }) => [keyOf(key), outlineOf(value, levels - 1)]));
}

function keyOf(key: unknown): string {
  return isScalar(key) ? String(key.value) : '';
}

function inPlainText(text: string): FoundValue[] {
  return credentialsInText(text).map((span) => ({ ...span, value: text.slice(span.start, span.end) }));
}

/** The credentials inside one string. Patches, Helm values and config files are often YAML in a string. */
export function secretsInString(text: string, scope: Scope = 'open', depth = 0): FoundValue[] {
  const mayBeYaml = /[\n{]/.test(text) && depth < DEEPEST_EMBEDDING;
  return [...inPlainText(text), ...(mayBeYaml ? scan(text, scope, depth + 1) : [])];
}

function inScalar(text: string, node: Scalar, scope: Scope, depth: number): FoundValue[] {
  const [start = 0, end = 0] = node.range ?? [];
  const value = typeof node.value === 'string' ? node.value : '';
  const body = node.type?.startsWith('BLOCK') ? text.indexOf('\n', start) + 1 || end : start;
  const whole = { start: body, end, value };
  if (isHiddenWhole(value, scope)) return value ? [whole] : [];
  if (scope === 'literal') {
    const [key = ''] = /^[\w.-]+=/.exec(value) ?? [];
    return [{ start: node.type === 'PLAIN' ? start + key.length : body, end, value: value.slice(key.length) }];
  }
  const source = text.slice(body, end);
  if (node.type === 'BLOCK_LITERAL') return shiftSpans(secretsInString(source, scope, depth), body);
  // Where the string is folded or escaped, offsets into it do not match the file's.
  const [inner, offset] = [secretsInString(value, scope, depth), source.indexOf(value)];
  return offset < 0 ? inner.map((found) => ({ ...whole, value: found.value })) : shiftSpans(inner, body + offset);
}

function scan(text: string, outer: Scope, depth: number): FoundValue[] {
  const found: FoundValue[][] = [];
  const visited = new Map<unknown, Scope[]>();
  const visit = (document: Document, written: unknown, key: string, scope: Scope): void => {
    const node = isAlias(written) ? written.resolve(document) : written;
    const scopes = visited.get(node) ?? [];
    if (scopes.includes(scope)) return;
    visited.set(node, [...scopes, scope]);
    if (isScalar(node)) found.push(inScalar(text, node, scope, depth));
    else if (isSeq(node)) {
      const items = node.items.map((item) => outlineOf(item, 0));
      node.items.forEach((item, at) => visit(document, item, key, scopeOfItem(items[at - 1], items[at], scope)));
    } else if (isMap(node)) {
      const parent = outlineOf(node, 2) as Mapping;
      for (const pair of node.items) {
        visit(document, pair.value, keyOf(pair.key), scopeOfValue(parent, key, keyOf(pair.key), scope));
      }
    }
  };
  for (const document of parseNodes(text)) {
    const { contents, errors, range } = document;
    const isStructured = isNode(contents) && !isScalar(contents);
    if (isStructured) visit(document, contents, '', outer);
    if (isStructured && errors.length === 0) continue;
    const source = text.slice(range[0], range[2]);
    found.push(shiftSpans(inPlainText(source), range[0]));
    // Where a Secret's text cannot be parsed, its values cannot be told from the rest.
    const isOfSecret = /\bstringData\b|\bkind\W+Secret\b/.test(source);
    if (isOfSecret || (errors.length > 0 && outer === 'secret-object')) {
      found.push([{ start: range[0], end: range[2], value: source }]);
    }
  }
  for (const { 0: comment, index } of text.matchAll(/(?<!\S)#.*/g)) found.push(shiftSpans(inPlainText(comment), index));
  return found.flat();
}

/** The values of Secrets, of their patches and generators, and the credentials anywhere else. */
export function secretValuesIn(text: string): FoundValue[] {
  return scan(text, 'open', 0);
}

/** Every value of the text, for a file in which any value may be a secret. */
export function allValuesIn(text: string): FoundValue[] {
  return scan(text, 'secret', 0);
}
