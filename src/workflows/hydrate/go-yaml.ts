// YAML as go-yaml 3 writes it at indent 2. Argo CD uses that, so a change of hydrator leaves no diff.
import { memoize } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';

const OTHER_TYPE = [
  /^(|~|null|Null|NULL|<<|true|True|TRUE|false|False|FALSE|y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/,
  /^[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$/,
  /^\d{4}-\d\d?-\d\d?([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)| +\d\d?:\d\d?:\d\d?(\.\d+)?)?$/,
];
const NUMBER = /^[-+]?(0[xX][\da-fA-F]+|0[oO][0-7]+|0[bB][01]+|(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?)$/;
const UNPRINTABLE = /[^\n\t\x20-\x7E\xA0-\u2027\u202A-\uD7FF\uE000-\uFEFE\uFF00-\uFFFD]/;
const NOT_PLAIN = /^([#,[\]{}&*!|>'"%@` ]|[-?]( |$)|---|\.\.\.)|:( |$)| #| $/;
const ESCAPES: Record<string, string> = {
  '\0': '0',
  '\x07': 'a',
  '\b': 'b',
  '\t': 't',
  '\n': 'n',
  '\v': 'v',
  '\f': 'f',
  '\r': 'r',
  '\x1b': 'e',
  '"': '"',
  '\\': '\\',
  '\x85': 'N',
  '\u2028': 'L',
  '\u2029': 'P',
};
const LONGEST_SIMPLE_KEY = 128;

function doubleQuoted(text: string): string {
  const escaped = text.replace(
    /["\\]|[^\x20-\x7E\xA0-\u2027\u202A-\uD7FF\uE000-\uFEFE\uFF00-\uFFFD]/gu,
    (character) => {
      const code = character.codePointAt(0) ?? 0;
      const [letter, width] = code <= 0xff ? ['x', 2] : code <= 0xffff ? ['u', 4] : ['U', 8];
      return `\\${ESCAPES[character] ?? letter + code.toString(16).toUpperCase().padStart(width, '0')}`;
    },
  );
  return `"${escaped}"`;
}

function inline(text: string): string {
  const isNumber = /^[-+.\d]/.test(text) && NUMBER.test(text.replaceAll('_', ''));
  if (isNumber || /[\t\n]/.test(text) || UNPRINTABLE.test(text) || OTHER_TYPE.some((pattern) => pattern.test(text))) {
    return doubleQuoted(text);
  }
  return NOT_PLAIN.test(text) ? `'${text.replaceAll("'", "''")}'` : text;
}

function literal(text: string, indent: string): string {
  // go-yaml omits the indentation indicator before a leading tab, and then cannot read its own output.
  if (/ \n| $|^\t/.test(text) || UNPRINTABLE.test(text)) return `${doubleQuoted(text)}\n`;
  const chomping = !text.endsWith('\n') ? '-' : text === '\n' || text.endsWith('\n\n') ? '+' : '';
  return `|${/^[ \n]/.test(text) ? '2' : ''}${chomping}\n${text.replace(/^(?=[^\n])/gm, indent)}${chomping === '-' ? '\n' : ''}`;
}

function number(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? '.nan' : `${value < 0 ? '-' : ''}.inf`;
  const isPlain = Number.isInteger(value)
    ? Math.abs(value) < 2 ** 63
    : Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6;
  return isPlain ? String(value) : value.toExponential().replace(/(?<=e[-+])(?=\d$)/, '0');
}

const isDigit = (character = ''): boolean => character >= '0' && character <= '9' && character !== '';
const isLetter = (character: string): boolean => /\p{L}/u.test(character);

/** Runs of digits compare as numbers, and letters come after other characters. */
function compareKeys(a: string, b: string): number {
  let place = 0;
  while (place < a.length && a[place] === b[place]) place++;
  const [first, second] = [a[place], b[place]];
  if (first === undefined || second === undefined) return a.length - b.length;
  const byCode = first < second ? -1 : 1;
  if (isLetter(first) && isLetter(second)) return byCode;
  if (isLetter(first) || isLetter(second)) return isLetter(first) === isDigit(a[place - 1]) ? -1 : 1;
  const lead = (first === '0' || second === '0') && /[1-9]\d*$/.test(a.slice(0, place)) ? '1' : '0';
  const [digits = '', other = ''] = [a, b].map((key) => /^\d*/.exec(key.slice(place))?.[0]);
  return Number(lead + digits) - Number(lead + other) || digits.length - other.length || byCode;
}

/** Cached because apps share most of their objects, and all of their schemas. */
const written = new Map<string, WeakMap<object, string | undefined>>();

/** The lines of a collection, of which the first lacks its indentation. Undefined for a scalar or an empty one. */
function block(value: unknown, indent: string): string | undefined {
  const inner = `${indent}  `;
  const after = (sign: string, child: unknown): string => `${sign} ${block(child, inner) ?? scalar(child, inner)}`;
  if (Array.isArray(value)) return value.map((item) => after('-', item)).join(indent) || undefined;
  if (!isMapping(value)) return undefined;
  const pair = (key: string): string => {
    if (key.includes('\n') || Buffer.byteLength(key) > LONGEST_SIMPLE_KEY) {
      return after('?', key) + indent + after(':', value[key]);
    }
    const nested = block(value[key], inner);
    return `${inline(key)}:${nested ? `\n${inner}${nested}` : ` ${scalar(value[key], inner)}`}`;
  };
  const write = (): string | undefined => Object.keys(value).sort(compareKeys).map(pair).join(indent) || undefined;
  // Caching every nesting level would store each line many times.
  return indent === '' || 'openAPIV3Schema' in value
    ? memoize(
        memoize(written, indent, () => new WeakMap()),
        value,
        write,
      )
    : write();
}

function scalar(value: unknown, indent: string): string {
  if (typeof value === 'string') return value.includes('\n') ? literal(value, indent) : `${inline(value)}\n`;
  if (typeof value === 'number') return `${number(value)}\n`;
  if (typeof value === 'boolean' || typeof value === 'bigint') return `${value}\n`;
  return Array.isArray(value) ? '[]\n' : isMapping(value) ? '{}\n' : 'null\n';
}

export function goYaml(documents: readonly unknown[]): string {
  return documents.map((document) => block(document, '') ?? scalar(document, '  ')).join('---\n');
}
