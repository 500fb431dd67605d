import fs from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { Node, Parser } from 'web-tree-sitter';
import { memoize, once } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import { textAt } from '../data/access.ts';
import { parseJson } from '../yaml/data.ts';
import { lineAt } from '../yaml/source.ts';
import {
  SPLAT_ITEM,
  type Attribute,
  type Block,
  type Body,
  type Expression,
  type Span,
  type TemplatePart,
} from './syntax.ts';

// Converts tree-sitter's HCL nodes to expressions.

/** The text that was parsed. The file's own content starts at `offset` in it. */
export interface Source {
  file: string;
  text: string;
  offset: number;
}

const PRECEDENCE = [['||'], ['&&'], ['==', '!='], ['<', '<=', '>', '>='], ['+', '-'], ['*', '/', '%']];

function spanOf({ file, offset }: Source, first: Node, last = first): Span {
  return { file, start: first.startIndex - offset, end: last.endIndex - offset };
}

export function childrenOf(node: Node | undefined, ...types: string[]): Node[] {
  return (node?.children ?? []).filter(
    (child) => child.type !== 'comment' && (types.length === 0 || types.includes(child.type)),
  );
}

function unescape(text: string, isQuoted: boolean): string {
  const plain = text.replace(/([$%])\1\{/g, '$1{');
  return !isQuoted
    ? plain
    : plain.replace(/\\(?:U(\w{8})|u(\w{4})|.)/g, (whole, long?: string, short?: string) =>
        (long ?? short)
          ? String.fromCodePoint(Math.min(Number.parseInt(long ?? short ?? '', 16) || 0, 0x10ffff))
          : (textAt(parseJson(`"${whole}"`)) ?? whole),
      );
}

/** The template parts between two offsets. Text is sliced from the source, as the grammar's literals lose spaces. */
function partsBetween(source: Source, parent: Node, start: number, end: number, isQuoted: boolean): TemplatePart[] {
  const { text } = source;
  const parts: TemplatePart[] = [];
  let position = start;
  const addText = (until: number): void => {
    let slice = text.slice(position, until);
    // `~` strips the white space on its side.
    if (text.slice(position - 2, position) === '~}') slice = slice.replace(/^[ \t]*\r?\n|^[ \t]+/, '');
    if (/^[$%]\{~/.test(text.slice(until, until + 3))) slice = slice.replace(/\r?\n[ \t]*$|[ \t]+$/, '');
    if (slice !== '') parts.push(unescape(slice, isQuoted));
  };
  for (const node of childrenOf(parent, 'template_interpolation', 'template_directive')) {
    if (node.startIndex < start || node.endIndex > end) continue;
    const opening = node.startIndex + Math.max(0, node.text.search(/[$%]\{/));
    addText(opening);
    const lead = text.slice(text.lastIndexOf('\n', opening - 1) + 1, opening);
    const column = /^ *$/.test(lead) ? lead.length : undefined;
    parts.push(
      node.type === 'template_directive'
        ? directive(source, childrenOf(node)[0] ?? node, isQuoted)
        : { kind: 'value', value: inner(source, node), column },
    );
    position = node.endIndex;
  }
  addText(end);
  return parts;
}

function inner(source: Source, node: Node): Expression {
  const [expression] = childrenOf(node, 'expression');
  return expression ? toExpression(source, expression) : { kind: 'opaque', ...spanOf(source, node) };
}

function directive(source: Source, node: Node, isQuoted: boolean): TemplatePart {
  const nodes = childrenOf(node);
  const [open = node, close = node] = [nodes[0], nodes.at(-1)];
  const between = (from: Node, to: Node): TemplatePart[] =>
    partsBetween(source, node, from.endIndex, to.startIndex + Math.max(0, to.text.indexOf('%{')), isQuoted);
  if (node.type === 'template_for') {
    const names = childrenOf(open, 'identifier').map(({ text }) => text);
    return { kind: 'for', names, collection: inner(source, open), body: between(open, close) };
  }
  const [middle] = childrenOf(node, 'template_else_intro');
  const otherwise = middle ? between(middle, close) : [];
  return { kind: 'if', condition: inner(source, open), body: between(open, middle ?? close), otherwise };
}

function template(source: Source, node: Node): Expression {
  const nodes = childrenOf(node);
  const [first = node, last = node] = [nodes[0], nodes.at(-1)];
  const span = spanOf(source, node);
  if (node.type !== 'heredoc_template') {
    const parts = partsBetween(source, node, source.text.indexOf('"', first.startIndex) + 1, last.endIndex - 1, true);
    return parts.every((part) => typeof part === 'string')
      ? { kind: 'literal', value: parts.join(''), ...span }
      : { kind: 'template', parts, ...span };
  }
  const start = source.text.indexOf('\n', first.startIndex) + 1;
  const end = source.text.lastIndexOf('\n', last.endIndex - 1) + 1;
  const parts = partsBetween(source, node, start, end, false);
  if (first.text !== '<<-') return { kind: 'template', parts, ...span };
  const indent = Math.min(
    ...(source.text.slice(start, end).match(/^[ \t]*(?=\S)/gm) ?? ['']).map(({ length }) => length),
  );
  const strip = (text: string, index: number): string =>
    text.replace(new RegExp(`(${index === 0 ? '^|' : ''}\\n)[ \\t]{0,${indent}}`, 'g'), '$1');
  const dedented = parts.map((part, index) => (typeof part === 'string' ? strip(part, index) : part));
  return { kind: 'template', parts: dedented, ...span };
}

function operand(source: Source, node: Node): Expression {
  const span = spanOf(source, node);
  const expressions = (parent: Node | undefined): Expression[] =>
    childrenOf(parent, 'expression').map((child) => toExpression(source, child));
  const [first] = childrenOf(node);
  switch (node.type) {
    case 'expression':
      return toExpression(source, node);
    case 'literal_value':
    case 'template_expr':
    case 'collection_value':
    case 'for_expr':
      return first ? operand(source, first) : { kind: 'opaque', ...span };
    case 'string_lit':
    case 'quoted_template':
    case 'heredoc_template':
      return template(source, node);
    case 'numeric_lit':
      return { kind: 'literal', value: Number(node.text), ...span };
    case 'bool_lit':
    case 'null_lit':
      return { kind: 'literal', value: node.text === 'null' ? null : node.text === 'true', ...span };
    case 'variable_expr':
      return { kind: 'name', name: node.text, ...span };
    case 'conditional':
      return { kind: 'operation', operator: '?', operands: expressions(node), ...span };
    case 'tuple':
      return { kind: 'tuple', items: expressions(node), ...span };
    case 'object': {
      const entries = childrenOf(node, 'object_elem').flatMap((element): [Expression, Expression][] => {
        const [key, value] = expressions(element);
        const isBare = key?.kind === 'name' && !element.text.startsWith('(');
        return key && value ? [[isBare ? { ...key, kind: 'literal', value: key.name } : key, value]] : [];
      });
      return { kind: 'object', entries, ...span };
    }
    case 'for_tuple_expr':
    case 'for_object_expr': {
      const [[intro], [filter]] = [childrenOf(node, 'for_intro'), childrenOf(node, 'for_cond')];
      const [[collection], [condition], [value, key]] = [
        expressions(intro),
        expressions(filter),
        expressions(node).toReversed(),
      ];
      const names = childrenOf(intro, 'identifier').map(({ text }) => text);
      if (!collection || !value) return { kind: 'opaque', ...span };
      const loop = { kind: 'for', names, collection, key, value, condition, ...span } as const;
      if (!key || childrenOf(node, 'ellipsis').length === 0) return loop;
      const pair: Expression = { kind: 'tuple', items: [key, value], ...span };
      return { kind: 'call', name: '...', args: [{ ...loop, key: undefined, value: pair }], ...span };
    }
    case 'function_call': {
      const [args] = childrenOf(node, 'function_arguments');
      const spread = childrenOf(args, 'ellipsis').length > 0 ? '...' : '';
      return { kind: 'call', name: (first?.text ?? '') + spread, args: expressions(args), ...span };
    }
    default:
      return { kind: 'opaque', ...span };
  }
}

function member(source: Source, object: Expression, step: Node, span: Span): Expression {
  const [bracketed] = childrenOf(step, 'new_index');
  const key: Expression = bracketed
    ? inner(source, bracketed)
    : { kind: 'literal', value: step.text.replace(/^\s*\./, ''), ...spanOf(source, step) };
  return { kind: 'member', object, key, ...span };
}

/** `list[*].name` is short for a `for`. After the older `.*`, an index applies to the result, which is not followed. */
function splat(source: Source, collection: Expression, node: Node, span: Span): Expression {
  const steps = childrenOf(childrenOf(node)[0], 'get_attr', 'index');
  const item: Expression = { kind: 'name', name: SPLAT_ITEM, ...span };
  const value = steps.reduce<Expression>((object, step) => member(source, object, step, span), item);
  const loop: Expression = {
    kind: 'for',
    names: [SPLAT_ITEM],
    collection,
    key: undefined,
    value,
    condition: undefined,
    ...span,
  };
  return steps.some(({ type }) => type === 'index') ? { kind: 'call', name: '[*]', args: [loop], ...span } : loop;
}

/** The grammar leaves `.name` and `[key]` as siblings, even across an operation, so operators are grouped again here. */
function tokensOf(source: Source, node: Node): (Expression | string)[] {
  const flat = (node: Node): Node[] => (node.type.endsWith('operation') ? childrenOf(node).flatMap(flat) : [node]);
  const tokens: (Expression | string)[] = [];
  for (const token of childrenOf(node).flatMap(flat)) {
    if (token.type === '(' || token.type === ')') continue;
    const object = tokens.at(-1);
    if (typeof object !== 'object' || !/^(get_attr|index|splat)$/.test(token.type)) {
      tokens.push(token.isNamed ? operand(source, token) : token.type);
      continue;
    }
    const span = { ...spanOf(source, token), start: object.start };
    tokens[tokens.length - 1] =
      token.type === 'splat' ? splat(source, object, token, span) : member(source, object, token, span);
  }
  return tokens;
}

function group(tokens: readonly (Expression | string)[], span: Span): Expression {
  for (const operators of PRECEDENCE) {
    const at = tokens.findLastIndex(
      (token, index) => typeof token === 'string' && operators.includes(token) && typeof tokens[index - 1] === 'object',
    );
    const operator = tokens[at];
    if (typeof operator === 'string') {
      const operands = [tokens.slice(0, at), tokens.slice(at + 1)].map((side) => group(side, span));
      return { kind: 'operation', operator, operands, ...span };
    }
  }
  const [first, ...rest] = tokens;
  if (typeof first === 'string') return { kind: 'operation', operator: first, operands: [group(rest, span)], ...span };
  return first && rest.length === 0 ? first : { kind: 'opaque', ...span };
}

function toExpression(source: Source, node: Node): Expression {
  return group(tokensOf(source, node), spanOf(source, node));
}

let parser: Parser | undefined;

/** In the bundle and the binary, the WebAssembly files lie beside the code. Otherwise they come from their packages. */
function readWasm(specifier: string): Buffer {
  const bundled = fileURLToPath(new URL(specifier.split('/').at(-1) ?? '', import.meta.url));
  return fs.readFileSync(fs.existsSync(bundled) ? bundled : createRequire(import.meta.url).resolve(specifier));
}

/** Loads the parser. Await it before calling `parseHcl` or `parseTemplate`. */
export const loadHcl = once(async () => {
  const { Language, Parser: TreeSitter } = await import('web-tree-sitter');
  await TreeSitter.init({ wasmBinary: readWasm('web-tree-sitter/web-tree-sitter.wasm') });
  const grammar = await Language.load(readWasm('@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm'));
  parser = new TreeSitter().setLanguage(grammar);
});

function unreadable({ file, text, offset }: Source, at: number, message: string): Failure {
  return new Failure(message, {
    cause: 'unreadable',
    place: { file, line: lineAt(text.slice(offset), Math.max(0, at - offset)) },
    remedy: 'Fix the syntax. `terraform validate` gives more detail.',
  });
}

function firstError(node: Node): Node {
  const inner = node.isError ? undefined : node.children.find((child) => child.hasError || child.isMissing);
  return inner ? firstError(inner) : node;
}

function checkNesting(source: Source): void {
  let depth = 0;
  for (const { 0: bracket, index } of source.text.matchAll(/[[{(]|[\]})]|\n/g)) {
    // Brackets in strings and comments may be unbalanced, so an unindented line resets the depth.
    if (bracket === '\n') depth = /^\w/.test(source.text[index + 1] ?? '') ? 0 : depth;
    else depth = Math.max(0, depth + ('[{('.includes(bracket) ? 1 : -1));
    if (depth > LIMITS.yamlDepth) throw unreadable(source, index, `This HCL nests more than ${LIMITS.yamlDepth} deep.`);
  }
}

function parse<T>(source: Source, convert: (body: Node | undefined) => T): T {
  checkNesting(source);
  const tree = parser?.parse(source.text);
  if (!tree) throw new Error('the HCL parser is not loaded');
  try {
    if (tree.rootNode.hasError) throw unreadable(source, firstError(tree.rootNode).startIndex, 'Not valid HCL.');
    return convert(childrenOf(tree.rootNode, 'body')[0]);
  } finally {
    tree.delete();
  }
}

function toBody(source: Source, node: Node | undefined): Pick<Body, 'attributes' | 'blocks'> {
  const attributes = new Map<string, Attribute>();
  let lastRow = -1;
  for (const attribute of childrenOf(node, 'attribute')) {
    const [name, , value] = childrenOf(attribute);
    if (!name || !value) continue;
    // The grammar accepts both of these mistakes, but Terraform rejects them.
    if (attributes.has(name.text)) throw unreadable(source, name.startIndex, `${name.text} is set twice.`);
    if (name.startPosition.row === lastRow) {
      throw unreadable(source, name.startIndex, 'Two attributes are on one line.');
    }
    lastRow = value.endPosition.row;
    attributes.set(name.text, { ...spanOf(source, attribute), value: toExpression(source, value) });
  }
  const blocks = childrenOf(node, 'block').map((block): Block => {
    const [type = '', ...labels] = childrenOf(block, 'identifier', 'string_lit').map(({ text }) =>
      text.trim().replace(/^"|"$/g, ''),
    );
    const mentions = (type === 'resource' ? block.descendantsOfType('variable_expr') : []).flatMap(
      ({ startIndex }) => /^[\w-]+\.[\w-]+/.exec(source.text.slice(startIndex, startIndex + 300)) ?? [],
    );
    return { type, labels, mentions, ...spanOf(source, block), ...toBody(source, childrenOf(block, 'body')[0]) };
  });
  return { attributes, blocks };
}

const bodies = new Map<string, Body>();

export function parseHcl(text: string, file: string): Body {
  const source = { file, text, offset: 0 };
  return memoize(bodies, `${file}\n${text}`, () =>
    parse(source, (body) => ({ file, start: 0, end: text.length, ...toBody(source, body) })),
  );
}

const END = 'ADDONPIN_END_OF_TEMPLATE';

/** A template file has the syntax of a heredoc's body, so it is wrapped in a heredoc and parsed. */
function toTemplate(text: string, file: string, start: number): Expression {
  const opening = `template = <<${END}\n`;
  const heredoc = `${opening}${text}${text.endsWith('\n') ? '' : '\n'}${END}\n`;
  const source = { file, text: heredoc, offset: opening.length - start };
  const value = parse(source, (body) => toBody(source, body).attributes.get('template')?.value);
  if (value?.kind !== 'template') throw unreadable(source, 0, 'Not a valid template.');
  const last = value.parts.at(-1);
  if (text.endsWith('\n') || typeof last !== 'string') return value;
  return { ...value, parts: [...value.parts.slice(0, -1), last.slice(0, -1)].filter((part) => part !== '') };
}

const templates = new Map<string, Map<string, Expression>>();

/** Each tfvars file of a module evaluates the same templates, so they are parsed once. */
export function parseTemplate(text: string, file: string, start = 0): Expression {
  const ofPlace = memoize(templates, `${file}:${start}`, () => new Map<string, Expression>());
  return memoize(ofPlace, text, () => toTemplate(text, file, start));
}
