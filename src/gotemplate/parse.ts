import { LIMITS } from '../base/limits.ts';
import { invalid, unsupported } from './error.ts';
import { lex, type Action, type Token } from './lex.ts';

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
