// What the result of an action can depend on, read from the text alone, so that it works for any function.
import { isMapping } from '../data/access.ts';
import { unknownFrom } from '../data/unknown.ts';
import { ACTION } from './parse.ts';

/** The keyword that opens a block, and the variables that the action declares or assigns. */
export const HEAD = /^\s*((?:else\s+)?(?:if|with|range|define|block)\b)?\s*(\$\w*(?:\s*,\s*\$\w*)?\s*:?=)?/;
const STRING = /"((?:[^"\\\n]|\\.)*)"|`([^`]*)`/g;
const MENTION = /(?<![\w)])(?:\$\w*|(?=\.))(?:\.[^\s.()|,]*)*/g;
const KEY_LOOKUP = /^([$.][\w.]*)\s*\|\s*get(?:OrNil)?\s+"([\w.-]+)"/;
const DEFAULTED_VARIABLE = /^(env\s+"\w+")\s*\|\s*default\s+(?:"[^"\\]*"|[\w-][\w.]*)/;
const CALL = /\b(?:include|template)\s+"([^"]*)"(\s+[.$](?![\w.]))?/g;
const COMPUTED_READ = /\b(?:readFile|readDir\w*|isFile|isDir)\b(?!\s+")/;

/** What a template can read besides its data. */
export interface Surroundings {
  /** What the file or directory at a path holds, if there is one. */
  contentOf(path: string): unknown;
  /** The text of the files whose `define` blocks the template can call. */
  partials(): string;
}

interface Step {
  /** The text between the action before it and this one. */
  before: string;
  body: string;
  keyword: string;
  variables: string[];
  /** The innermost block opener or `else` that encloses this step. */
  parent: Step | undefined;
  children: Step[];
}

/** An `else` is the last child of its head, and an `end` that of the last branch. */
function stepsOf(template: string): Step[] {
  const open: Step[] = [];
  let end = 0;
  return [...template.matchAll(new RegExp(ACTION, 'g'))].map(({ 0: whole, 2: written = '', index }) => {
    const body = written.trim();
    const [, head, declared = ''] = HEAD.exec(body) ?? [];
    const keyword = head ?? /^(else|end)$/.exec(body)?.[0] ?? '';
    const [before, variables] = [template.slice(end, index), [...(declared.match(/\$\w*/g) ?? [])]];
    const step: Step = { before, body, keyword, variables, parent: open.at(-1), children: [] };
    end = index + whole.length;
    step.parent?.children.push(step);
    if (keyword === 'end' || keyword.startsWith('else')) open.pop();
    if (keyword && keyword !== 'end') open.push(step);
    return step;
  });
}

function ancestorsOf({ parent }: Step): Step[] {
  const found: Step[] = [];
  for (let step = parent; step; step = step.parent) found.push(step);
  return found;
}

function descendantsOf({ children }: Step): Step[] {
  const found = [...children];
  for (const step of found) found.push(...step.children);
  return found;
}

/** In a block scalar, a line that starts with `#` is content. */
function withoutComments(texts: string[]): string {
  const text = texts.join('');
  return /[|>][-+\d]*[ \t]*\n/.test(text) ? text : text.replace(/\n[ \t]*(#[^\n\0]*)?(?=\n)/g, '');
}

export class Reach {
  readonly #steps: Step[];
  readonly #data: unknown;
  readonly #surroundings: Surroundings | undefined;

  constructor(template: string, data: unknown, surroundings?: Surroundings) {
    const partials = /\b(include|template|tpl)\b/.test(template) ? surroundings?.partials() : undefined;
    this.#steps = [...stepsOf(template), ...stepsOf(partials ?? '')];
    this.#data = data;
    this.#surroundings = surroundings;
  }

  /**
   * A token that changes with anything that the action at this position can read. For a block, that includes the
   * branches that are not rendered in its place: all but the first of an `if`. With `assumesSet`, the default of an
   * environment variable is left out if the evaluation that takes it for unset is sure to show that default.
   */
  digest(position: number, assumesSet: boolean): string {
    const start = this.#steps[position];
    const inputs: unknown[] = [];
    // A loop over a Set also visits the members that are added during the loop.
    const steps = new Set(start ? [start] : []);
    const addBlock = (head: Step): void => {
      const inner = descendantsOf(head);
      inputs.push(withoutComments(inner.flatMap(({ before, body }) => [before, body && '\0'])));
      for (const step of [head, ...inner]) steps.add(step);
    };
    const last = start?.children.at(-1);
    if (start && last && !start.keyword.endsWith('if')) addBlock(start);
    else if (last?.keyword.startsWith('else')) addBlock(last);
    for (const step of steps) {
      if (step.body === '') continue;
      const isShown = assumesSet && step === start && !step.parent;
      const body = isShown ? step.body.replace(DEFAULTED_VARIABLE, '$1') : step.body;
      const called = [...body.matchAll(CALL)].map(([, name]) => `"${name}"`);
      const callsAny = /\b(include|template|tpl)\b/.test(body.replace(CALL, '').replace(STRING, ''));
      for (const other of called.length > 0 || callsAny ? this.#steps : []) {
        const isCalled = callsAny || called.some((name) => other.body.includes(name));
        if (isCalled && /^(define|block)$/.test(other.keyword)) addBlock(other);
      }
      // A `define` that gets the whole dot reads only what its own body mentions.
      const code = body
        .replace(HEAD, '')
        .trim()
        .replace(KEY_LOOKUP, '$1.$2')
        .replace(CALL, (call, _name, dot) => (dot && this.#scopesOf(step).length === 0 ? '' : call));
      const mentions = code.replace(STRING, '""').match(MENTION) ?? [];
      inputs.push(body, this.#filesOf(body), ...mentions.map((mention) => this.#valueOf(mention, step, steps)));
    }
    return unknownFrom(inputs);
  }

  #filesOf(body: string): unknown[] {
    if (!/\b(read|exec|envExec|isFile|isDir)/.test(body)) return [];
    const words = [...body.matchAll(STRING)].flatMap(([, quoted, raw]) => (quoted ?? raw ?? '').match(/\S+/g) ?? []);
    const paths = COMPUTED_READ.test(body) ? ['.'] : words.filter((word) => /\w/.test(word));
    return paths.map((path) => this.#surroundings?.contentOf(path));
  }

  /** The heads that give the dot another value. */
  #scopesOf(step: Step): Step[] {
    return ancestorsOf(step).filter(({ keyword }) => /(with|range)$/.test(keyword));
  }

  /** The data at a path such as `.Values.a` or `$item.name`. The actions that decide it are added to `steps`. */
  #valueOf(mention: string, step: Step, steps: Set<Step>): unknown {
    const [variable = '', ...keys] = mention.split('.');
    if (variable.length > 1) {
      const setters = this.#steps.filter(({ variables }) => variables.includes(variable));
      const [setter, another] = setters;
      const alias = setter && !another ? /^\$\w+\s*:=\s*(\$?(?:\.\w*)*)$/.exec(setter.body)?.[1] : undefined;
      if (setter && alias) return this.#valueOf([alias, ...keys].join('.'), setter, steps);
      for (const source of setters.flatMap((head) => [head, ...(another ? ancestorsOf(head) : [])])) steps.add(source);
      return undefined;
    }
    const scopes = variable === '' ? this.#scopesOf(step) : [];
    for (const scope of scopes) steps.add(scope);
    // The `else` of a `with` or a `range` has the outer dot again.
    if (scopes.length > 0 && !ancestorsOf(step).some(({ keyword }) => keyword.startsWith('else'))) return undefined;
    return keys.filter(Boolean).reduce((value, key) => (isMapping(value) ? value[key] : value), this.#data);
  }
}
