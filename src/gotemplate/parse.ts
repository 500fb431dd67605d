import { invalid, unsupported } from './values.ts';
import { LIMITS } from '../base/limits.ts';

export interface Token {
  type: 'string' | 'number' | 'word' | 'variable' | 'field' | 'sign';
  /** For a string, its value. */
  text: string;
  start: number;
  end: number;
}

/** What stands between `{{` and `}}`. */
export interface Action {
  tokens: Token[];
  start: number;
}

/** One action, also if it cannot be lexed. The groups are the left trim marker, the body and the right trim marker. */
export const ACTION = /\{\{(-\s)?(?:\/\*[^]*?\*\/)?((?:"(?:[^"\\\n]|\\.)*"|`[^`]*`|[^"`])*?)(\s-)?\}\}/;
const TOKEN =
  /(?<string>"(?:[^"\\\n]|\\.)*"|`[^`]*`)|(?<number>[-+]?\.?\d[\w.]*)|(?<word>[\p{L}_][\p{L}\d_]*)|(?<variable>\$[\p{L}\d_]*)|(?<field>\.[\p{L}\d_]*)|(?<sign>:=|[=|(),])/uy;
const TYPES = ['string', 'number', 'word', 'variable', 'field', 'sign'] as const;
const OPEN = /\{\{(-[ \t\r\n])?(\/\*[^]*?\*\/)?/g;
const CLOSE = /[ \t\r\n]-\}\}[ \t\r\n]*|\}\}/y;
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\', '"': '"' };

function unquote(quoted: string, start: number): string {
  const body = quoted.slice(1, -1);
  if (quoted.startsWith('`')) return body.replaceAll('\r', '');
  return body.replace(/\\(?:u([\da-fA-F]{4})|(.))/g, (whole, code: string | undefined, letter: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : (ESCAPES[letter] ?? unsupported(`the escape ${whole}`, start)),
  );
}

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

function withoutTrailingSpace(text: string): string {
  let end = text.length;
  while (end > 0 && ' \t\r\n'.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

/** The text and the actions of a template, with trim markers applied and comments left out. */
function lex(template: string): (string | Action)[] {
  const parts: (string | Action)[] = [];
  let index = 0;
  for (let open; (open = matchAt(OPEN, template, index));) {
    const [opening, trims, comment] = open;
    const text = template.slice(index, open.index);
    parts.push(trims ? withoutTrailingSpace(text) : text);
    const tokens: Token[] = [];
    index = open.index + opening.length;
    let close;
    while (!(close = matchAt(CLOSE, template, index))) {
      const next = template.charAt(index);
      if (!next || comment) invalid('an action that is not closed', open.index);
      if (' \t\r\n'.includes(next)) {
        index++;
        continue;
      }
      if (next === "'") unsupported('a character constant', open.index);
      const match = matchAt(TOKEN, template, index);
      const type = TYPES.find((type) => match?.groups?.[type]);
      if (!match || !type) invalid(`the character ${next} in an action`, open.index);
      const end = index + match[0].length;
      tokens.push({ type, text: type === 'string' ? unquote(match[0], open.index) : match[0], start: index, end });
      index = end;
    }
    if (!comment) parts.push({ tokens, start: open.index });
    index += close[0].length;
  }
  return [...parts, template.slice(index)];
}

export type Operand = { fields: string[] } & (
  | { type: 'constant'; value: unknown }
  | { type: 'dot' }
  | { type: 'variable' | 'function'; name: string }
  | { type: 'group'; pipeline: Pipeline }
);

export interface Pipeline {
  variables: string[];
  /** Whether `=` sets variables that exist, as opposed to `:=`. */
  assigns: boolean;
  commands: [Operand, ...Operand[]][];
}

export type Node = { start: number } & (
  | { type: 'text'; text: string }
  | { type: 'break' | 'continue' }
  | { type: 'print'; pipeline: Pipeline }
  | { type: 'if' | 'with' | 'range'; pipeline: Pipeline; body: Node[]; otherwise: Node[] }
);

const CONSTANTS = new Map<string, unknown>(Object.entries({ true: true, false: false, nil: null }));

function isSign(token: Token | undefined, ...signs: string[]): boolean {
  return token?.type === 'sign' && signs.includes(token.text);
}

function keywordOf({ tokens: [first] }: Action): string {
  return first?.type === 'word' ? first.text : '';
}

function checkDepth(depth: number, start: number): void {
  if (depth > LIMITS.nestingDepth) unsupported(`more than ${LIMITS.nestingDepth} levels of nesting`, start);
}

function parsePipeline({ tokens, start }: Action, skip: number): Pipeline {
  let index = skip;
  const term = (token: Token, depth: number): Operand => {
    const { type, text } = token;
    const constant = (value: unknown): Operand => ({ type: 'constant', value, fields: [] });
    if (type === 'string') return constant(text);
    if (type === 'number') {
      return /^[-+]?(0|[1-9]\d*)(\.\d+)?$/.test(text)
        ? constant(Number(text))
        : unsupported(`the number ${text}`, start);
    }
    if (type === 'field') return { type: 'dot', fields: text === '.' ? [] : [text.slice(1)] };
    if (type === 'variable') return { type, name: text, fields: [] };
    if (type === 'word') {
      return CONSTANTS.has(text) ? constant(CONSTANTS.get(text)) : { type: 'function', name: text, fields: [] };
    }
    if (text !== '(') invalid(`an unexpected ${text}`, start);
    const inner = pipeline(depth + 1);
    if (!isSign(tokens[index++], ')')) invalid('a parenthesis that is not closed', start);
    return { type: 'group', pipeline: inner, fields: [] };
  };
  const command = (depth: number): [Operand, ...Operand[]] => {
    const operands: Operand[] = [];
    for (let token; (token = tokens[index]) && !isSign(token, '|', ')');) {
      const previous = token.start === tokens[index - 1]?.end ? operands.at(-1) : undefined;
      index++;
      if (!previous) operands.push(term(token, depth));
      else if (token.type === 'field' && token.text !== '.') previous.fields.push(token.text.slice(1));
      else invalid('two operands with no space between them', start);
    }
    const [first, ...rest] = operands;
    return first ? [first, ...rest] : invalid('an action with no value', start);
  };
  const pipeline = (depth: number): Pipeline => {
    checkDepth(depth, start);
    const length = isSign(tokens[index + 1], ',') ? 3 : 1;
    const sign = tokens[index + length];
    const declared = tokens[index]?.type === 'variable' && isSign(sign, ':=', '=');
    const names = declared ? tokens.slice(index, index + length).filter(({ type }) => type === 'variable') : [];
    if (declared) index += length + 1;
    const commands = [command(depth)];
    while (isSign(tokens[index], '|')) {
      index++;
      commands.push(command(depth));
    }
    return { variables: names.map(({ text }) => text), assigns: declared && sign?.text === '=', commands };
  };
  const whole = pipeline(0);
  return index < tokens.length ? invalid('an unexpected )', start) : whole;
}

export function parse(template: string): Node[] {
  const parts = lex(template);
  let index = 0;
  const block = (type: 'if' | 'with' | 'range', action: Action, skip: number, depth: number): Node => {
    const { start } = action;
    checkDepth(depth, start);
    const pipeline = parsePipeline(action, skip);
    const [body, stop] = list(depth + 1);
    if (!stop) invalid(`a ${type} block with no end`, start);
    const node = { type, pipeline, body, start };
    if (keywordOf(stop) === 'end') return { ...node, otherwise: [] };
    const chained = stop.tokens[1]?.text;
    if (chained === 'if' || chained === 'with') return { ...node, otherwise: [block(chained, stop, 2, depth + 1)] };
    const [otherwise, end] = list(depth + 1);
    if (chained || !end || keywordOf(end) !== 'end') invalid('a misplaced else', stop.start);
    return { ...node, otherwise };
  };
  const list = (depth: number): [Node[], Action?] => {
    const nodes: Node[] = [];
    for (let part; (part = parts[index++]) !== undefined;) {
      if (typeof part === 'string') {
        nodes.push({ type: 'text', text: part, start: 0 });
        continue;
      }
      const [type, start] = [keywordOf(part), part.start];
      if (type === 'end' || type === 'else') return [nodes, part];
      if (['define', 'template', 'block'].includes(type)) unsupported(`the action ${type}`, start);
      if (type === 'if' || type === 'with' || type === 'range') nodes.push(block(type, part, 1, depth));
      else if (type === 'break' || type === 'continue') nodes.push({ type, start });
      else nodes.push({ type: 'print', pipeline: parsePipeline(part, 0), start });
    }
    return [nodes];
  };
  const [nodes, stray] = list(0);
  return stray ? invalid(`an unexpected ${keywordOf(stray)}`, stray.start) : nodes;
}
