// Argo CD matches paths with four libraries, which disagree on stars, braces and negated classes.
import picomatch from 'picomatch';

export type Matcher = (path: string) => boolean;

interface Dialect {
  /** What `?` matches, as a regular expression. */
  any: string;
  /** The characters that negate a class. */
  negations: string;
  hasBraces?: boolean;
}

const TOKEN = /\\.|\*+|\[(?:\[:\w+:\]|\\.|[^\]])+\]|./gsu;
const NAMED_CLASSES: Partial<Record<string, string>> = {
  '[:alnum:]': 'a-zA-Z0-9',
  '[:alpha:]': 'a-zA-Z',
  '[:digit:]': '0-9',
  '[:lower:]': 'a-z',
  '[:upper:]': 'A-Z',
  '[:xdigit:]': '0-9a-fA-F',
};

function literal(token: string): string {
  return `\\u{${token.codePointAt(token.startsWith('\\') ? 1 : 0)?.toString(16)}}`;
}

/** A malformed pattern matches nothing. */
function compile(pattern: string, { any, negations, hasBraces }: Dialect): Matcher {
  let depth = 0;
  const source = pattern.replace(TOKEN, (token) => {
    if (token.startsWith('*')) return `${any}*`;
    if (token === '?') return any;
    if (hasBraces && (token === '{' || (token === '}' && depth > 0))) {
      depth += token === '{' ? 1 : -1;
      return token === '{' ? '(?:' : ')';
    }
    if (token === ',' && depth > 0) return '|';
    if (!token.startsWith('[')) return literal(token);
    if (token === '[') return '(?!)';
    const isNegated = negations.includes(token.charAt(1));
    const items = token
      .slice(isNegated ? 2 : 1, -1)
      .replace(/\[:\w+:\]|\\.|[^-]/gsu, (item) => NAMED_CLASSES[item] ?? literal(item));
    return `[${isNegated ? '^' : ''}${items}]`;
  });
  try {
    const expression = new RegExp(`^${source}$`, 'su');
    return (path) => expression.test(path);
  } catch {
    return () => false;
  }
}

/** Matches a directory source's `include` and `exclude`. A star crosses slashes, and `**` means the same as `*`. */
export function gobwasGlob(pattern: string): Matcher {
  return compile(pattern, { any: '.', negations: '!', hasBraces: true });
}

/** Go's path.Match, for a git generator's `directories`. */
export function pathMatch(pattern: string): Matcher {
  return compile(pattern, { any: '[^/]', negations: '^' });
}

/** `git ls-files`, for a git generator's `files`. A star crosses slashes, and a directory stands for all below it. */
export function pathspec(pattern: string): Matcher {
  const matches = compile(pattern, { any: '.', negations: '!^' });
  return (path) => pattern === '.' || `${path}/`.startsWith(`${pattern}/`) || matches(path);
}

/** For `valueFiles`, and for a git generator's `files` under the new globbing. */
export function doublestar(pattern: string): Matcher {
  const matches = picomatch(pattern, { dot: true, nonegate: true, noextglob: true, posix: true });
  return (path) => matches(path);
}
