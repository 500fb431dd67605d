import { invalid, unsupported } from './error.ts';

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
export function lex(template: string): (string | Action)[] {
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
      const type = TYPES.find((one) => match?.groups?.[one]);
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
