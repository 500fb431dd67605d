import { memoize } from '../base/collections.ts';
import { LIMITS, STEPS, type Meter } from '../base/limits.ts';
import { at, isMapping } from '../data/access.ts';
import { Unknown } from '../data/unknown.ts';
import { FUNCTIONS, growthOf, type Functions } from './functions.ts';
import { parse, type Node, type Operand, type Pipeline } from './parse.ts';
import {
  asInteger,
  asString,
  invalid,
  isNil,
  isTrue,
  show,
  sortedEntries,
  TemplateError,
  unsupported,
} from './values.ts';

export interface TemplateOptions {
  /** Is charged for the work, in the name of `file`. */
  meter: Meter;
  file: string;
  /** Go's option `missingkey`. In a map of any values, `zero` prints `<no value>` as `default` does. */
  missingKey?: 'error' | 'zero' | 'default' | undefined;
  /** These are added to the standard functions, and replace those of the same name. */
  functions?: Functions;
  /** Whether Go types this map as a map of strings, whose zero value is the empty string. */
  holdsStrings?(map: object): boolean;
  /** Is told of each `Unknown` that a condition or a `default` takes for empty. Without it, those are errors. */
  assumeEmpty?(unknown: Unknown): void;
  /** Gives what to write in place of the text that the action at `offset` prints. */
  rewrite?: ((text: string, offset: number) => string) | undefined;
}

interface Scope {
  dot: unknown;
  variables: Map<string, unknown>;
  outer?: Scope;
}

type Jump = 'break' | 'continue' | undefined;

/** The functions that ask only whether an argument is empty. */
const TESTS = new Set(['default', 'empty', 'not', 'coalesce']);

/** The functions that pass their arguments on without reading through them. */
const SELECTORS = new Set([...TESTS, 'get', 'getOrNil', 'hasKey', 'dig', 'required', 'ternary', 'list', 'dict', 'tpl']);

class Evaluation {
  output = '';
  private readonly unknowns = new WeakMap<object, Unknown | undefined>();
  private readonly options: TemplateOptions;

  constructor(options: TemplateOptions) {
    this.options = options;
  }

  private spend(steps: number): void {
    this.options.meter.spend(steps, this.options.file);
  }

  private allow(steps: number): number {
    this.options.meter.allow(steps, this.options.file);
    return steps;
  }

  private unknownIn(value: unknown, depth = 0): Unknown | undefined {
    if (value instanceof Unknown) return value;
    if (typeof value !== 'object' || value === null) return undefined;
    if (depth > LIMITS.nestingDepth) unsupported(`more than ${LIMITS.nestingDepth} levels of nesting`);
    return memoize(this.unknowns, value, () =>
      Object.values(value)
        .map((child) => this.unknownIn(child, depth + 1))
        .find(Boolean),
    );
  }

  private write(text: string): void {
    this.spend(text.length * STEPS.character);
    this.allow((this.output.length + text.length) * STEPS.character);
    this.output += text;
  }

  private decided(value: unknown): unknown {
    if (!(value instanceof Unknown)) return value;
    if (!this.options.assumeEmpty) unsupported(`a condition on ${value.expression}`);
    this.options.assumeEmpty(value);
    return undefined;
  }

  private field(value: unknown, key: string): unknown {
    const { missingKey, holdsStrings } = this.options;
    if (value instanceof Unknown) return value.field(key);
    if (isMapping(value) && Object.hasOwn(value, key)) return value[key];
    if (value !== undefined && !isMapping(value)) invalid(`the field ${key} of a value that is not a map`);
    if (missingKey === 'error') invalid(`the missing key ${key}`);
    if (missingKey !== 'zero' || !value) return undefined;
    return holdsStrings?.(value) ? '' : null;
  }

  private index(value: unknown, key: unknown): unknown {
    if (key instanceof Unknown) return key;
    if (value instanceof Unknown) return value.field(show(key));
    if (isMapping(value)) return at(value, asString(key)) ?? (this.options.holdsStrings?.(value) ? '' : undefined);
    if (!Array.isArray(value)) invalid('an index into a value that is neither a list nor a map');
    return asInteger(key) in value ? value[asInteger(key)] : invalid('an index that is out of range');
  }

  private call(name: string, lazy: (() => unknown)[]): unknown {
    if (name === 'and' || name === 'or') {
      let value;
      for (const next of lazy) if (isTrue((value = this.decided(next()))) === (name === 'or')) break;
      return value;
    }
    const values = lazy.map((next) => (TESTS.has(name) ? this.decided(next()) : next()));
    if (name === 'index') return values.slice(1).reduce((value, key) => this.index(value, key), values[0]);
    const work = [this.options.functions ?? {}, FUNCTIONS].find((table) => Object.hasOwn(table, name))?.[name];
    if (!work) unsupported(`the function ${name}`);
    if (values.length < work.length) invalid(`a call of ${name} with too few arguments`);
    const unknown = this.unknownIn(values);
    if (unknown) return new Unknown(`${unknown.expression} | ${name}`);
    const size = this.allow(this.options.meter.sizeOf(values));
    this.spend(STEPS.expression + (SELECTORS.has(name) ? 0 : size + this.allow(growthOf(name, values))));
    return work(...values);
  }

  private holder(name: string, scope: Scope | undefined): Map<string, unknown> {
    if (!scope) invalid(`the undefined variable ${name}`);
    return scope.variables.has(name) ? scope.variables : this.holder(name, scope.outer);
  }

  private term(operand: Operand, scope: Scope, lazy: (() => unknown)[]): unknown {
    if (operand.type === 'function' && operand.fields.length === 0) return this.call(operand.name, lazy);
    if (lazy.length > 0) unsupported(`arguments to ${operand.fields.at(-1) ?? 'a value'} as if it were a method`);
    if (operand.type === 'constant') return operand.value;
    if (operand.type === 'dot') return scope.dot;
    if (operand.type === 'group') return this.declare(operand.pipeline, scope);
    return operand.type === 'variable'
      ? this.holder(operand.name, scope).get(operand.name)
      : this.call(operand.name, []);
  }

  private operand(operand: Operand, scope: Scope, lazy: (() => unknown)[] = []): unknown {
    this.spend(STEPS.expression);
    return operand.fields.reduce((value, key) => this.field(value, key), this.term(operand, scope, lazy));
  }

  private pipeline({ commands }: Pipeline, scope: Scope): unknown {
    let piped: unknown[] = [];
    for (const [head, ...rest] of commands) {
      const lazy = [
        ...rest.map((argument) => () => this.operand(argument, scope)),
        ...piped.map((value) => () => value),
      ];
      piped = [this.operand(head, scope, lazy) ?? undefined];
    }
    return piped[0];
  }

  private bind({ variables, assigns }: Pipeline, scope: Scope, values: unknown[]): void {
    for (const [index, name] of variables.entries()) {
      (assigns ? this.holder(name, scope) : scope.variables).set(name, values.at(index - variables.length));
    }
  }

  private declare(pipeline: Pipeline, scope: Scope): unknown {
    const value = this.pipeline(pipeline, scope);
    this.bind(pipeline, scope, [value]);
    return value;
  }

  private range(node: Node & { body: Node[]; otherwise: Node[]; pipeline: Pipeline }, scope: Scope): Jump {
    const value = this.decided(this.pipeline(node.pipeline, scope)) ?? [];
    if (typeof value !== 'object') unsupported('a range over a scalar');
    const entries = isMapping(value) ? sortedEntries(value) : [...(value as unknown[]).entries()];
    this.spend(entries.length * STEPS.item);
    for (const entry of entries) {
      const inner = { dot: entry[1], variables: new Map(), outer: scope };
      this.bind(node.pipeline, inner, entry);
      if (this.run(node.body, inner) === 'break') break;
    }
    return entries.length > 0 ? undefined : this.run(node.otherwise, scope);
  }

  private node(node: Node, outer: Scope): Jump {
    if (node.type === 'text') this.write(node.text);
    else if (node.type === 'print') {
      const value = this.declare(node.pipeline, outer);
      if (node.pipeline.variables.length === 0) {
        this.spend(this.allow(this.options.meter.sizeOf(value)));
        const text = isNil(value) ? '<no value>' : show(value);
        this.write(this.options.rewrite?.(text, node.start) ?? text);
      }
    } else if ('body' in node) {
      const scope = { dot: outer.dot, variables: new Map(), outer };
      if (node.type === 'range') return this.range(node, scope);
      const value = this.decided(this.declare(node.pipeline, scope));
      if (!isTrue(value)) return this.run(node.otherwise, scope);
      return this.run(node.body, node.type === 'with' ? { ...scope, dot: value } : scope);
    } else return node.type;
    return undefined;
  }

  run(nodes: readonly Node[], scope: Scope): Jump {
    for (const node of nodes) {
      try {
        this.spend(1);
        const jump = this.node(node, scope);
        if (jump) return jump;
      } catch (error) {
        if (error instanceof TemplateError) error.offset ??= node.start;
        throw error;
      }
    }
    return undefined;
  }
}

/** Evaluates a template against plain data, or throws a `TemplateError`. An `Unknown` prints as `{{expression}}`. */
export function renderTemplate(template: string, data: unknown, options: TemplateOptions): string {
  if (!template.includes('{{')) return template;
  options.meter.spend(template.length * STEPS.character, options.file);
  const evaluation = new Evaluation(options);
  const jump = evaluation.run(parse(template), { dot: data, variables: new Map([['$', data]]) });
  return jump ? invalid(`a ${jump} outside a range`) : evaluation.output;
}
