import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { Node, Parser } from 'web-tree-sitter';
import { memoize, once } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import { lineAt } from '../yaml/source.ts';
import { childrenOf, spanOf, toExpression, type Source } from './expression.ts';
import type { Attribute, Block, Body, Expression } from './syntax.ts';
import fs from 'node:fs';

let parser: Parser | undefined;

/** Both WebAssembly files lie beside the bundle, also inside the binary. From source, they come from their packages. */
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
