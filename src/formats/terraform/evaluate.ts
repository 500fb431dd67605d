// Evaluates a module's expressions without Terraform. A value that needs state or a provider is an unknown, which
// depends on all that went into it.
import { memoize, unique } from '../../base/collections.ts';
import { Failure, type Place } from '../../base/failure.ts';
import { LIMITS, STEPS, type Meter } from '../../base/limits.ts';
import { isMapping, type Mapping } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { parseTemplate } from '../../hcl/parse.ts';
import type { Attribute, Block, Expression, Span } from '../../hcl/syntax.ts';
import type { Finding } from '../../kube/finding.ts';
import type { RuleName } from '../../kube/rules.ts';
import type { View } from '../../project/project.ts';
import { relative } from '../../tree/paths.ts';
import { lineAt } from '../../yaml/source.ts';
import { decodeYaml, fileNamedBy, filesMatching, fileSet } from './files.ts';
import type { Module } from './module.ts';
import { resolve } from './resolve.ts';
import { codeOf } from './opaque.ts';
import { stateValue } from './state.ts';
import { isWhollyUnknown, Unknowns } from './unknowns.ts';
import { fillIn } from './template.ts';
import { constant, unroll, withUnknownItem } from './unroll.ts';
import { asText, costOf, FUNCTIONS, memberOf, operate } from './values.ts';

type Entry = [key: Expression, value: Expression];

function nameOf([key]: Entry): unknown {
  return key.kind === 'literal' ? key.value : undefined;
}

/** A variable's value with the defaults that `optional(string, "1.0.0")` gives at any depth of its type. */
function withDefaults(value: Expression, type: Expression | undefined): Expression {
  if (type?.kind !== 'call') return value;
  const [inner] = type.args;
  if (type.name === 'optional') return withDefaults(value, inner);
  if (value.kind === 'tuple' && type.name !== 'tuple') {
    return { ...value, items: value.items.map((item) => withDefaults(item, inner)) };
  }
  if (value.kind !== 'object') return value;
  const fields = type.name === 'object' && inner?.kind === 'object' ? inner.entries : [];
  const defaults = fields.flatMap(([key, field]): Entry[] =>
    field.kind === 'call' && field.name === 'optional' ? [[key, field.args[1] ?? field]] : [],
  );
  const typeOf = (entry: Entry) =>
    type.name === 'map' ? inner : fields.find((field) => nameOf(field) === nameOf(entry))?.[1];
  return {
    ...value,
    entries: [...defaults, ...value.entries].map((entry) => [entry[0], withDefaults(entry[1], typeOf(entry))]),
  };
}

/** The variables inside a template file, and the argument of `templatefile` that passed them. */
export interface Scope {
  values: Mapping;
  given?: Expression | undefined;
}

/** The `module` block that calls a module, and the evaluator of the module that holds that block. */
export interface Call {
  caller: Evaluator;
  block: Block;
}

interface Definition {
  name: string;
  value: Expression | undefined;
  /** The value of a sensitive variable, which has no `value` field. */
  hidden?: Expression | undefined;
}

export class Evaluator {
  readonly view: View;
  readonly module: Module;
  /** Undefined for the root module. */
  readonly call: Call | undefined;
  /** What the tfvars files set, or the arguments of the call. */
  readonly settings: ReadonlyMap<string, Attribute>;
  /** Errors found during evaluation, which would break `terraform plan` or the Application. */
  readonly faults: Finding[];
  readonly filesRead: Set<string>;
  readonly meter: Meter;
  readonly unknowns: Unknowns;
  #named = new Map<string, unknown>();
  /** `each.key` and `each.value`, or `count.index`, in an instance of a resource. */
  #each = new Map<string, Expression>();
  /** The `for_each` that made this instance, with its value, which every use of `each.value` needs. */
  #forEach: [Expression, unknown] | undefined;
  #depth = 0;

  constructor(view: View, module: Module, settings: ReadonlyMap<string, Attribute>, call?: Call, outer = call?.caller) {
    this.call = call;
    this.view = view;
    this.module = module;
    this.settings = settings;
    this.faults = outer?.faults ?? [];
    this.filesRead = outer?.filesRead ?? new Set();
    this.unknowns = outer?.unknowns ?? new Unknowns();
    const work = () => ['terraform', module.dir, ...unique([...settings.values()].map(({ file }) => file))];
    this.meter = outer?.meter ?? view.tree.budget.meter(work(), STEPS.terraformAllowance);
  }

  /** Terraform reads relative paths from the directory of the root module. */
  get rootDir(): string {
    return this.call?.caller.rootDir ?? this.module.dir;
  }

  /** The evaluator of the module in which an expression is written. For an argument, that is a caller. */
  homeOf(span: Span): Evaluator {
    const home = this.module.files.includes(span.file) ? undefined : this.call?.caller.homeOf(span);
    return home?.module.files.includes(span.file) ? home : this;
  }

  /** Whether this is that module, or is called from it. */
  isInside(module: Module): boolean {
    return this.module === module || this.call?.caller.isInside(module) === true;
  }

  /** The value of `each.key`, `each.value` or `count.index`. Undefined outside such an instance. */
  each(name: 'key' | 'value' | 'index'): unknown {
    const expression = this.#each.get(name);
    return expression && this.value(expression);
  }

  /** An evaluator for each instance of a `for_each`. Undefined if its keys are unknown. */
  instances(forEach: Expression): Evaluator[] | undefined {
    const items = this.traced(forEach);
    const keys = Array.isArray(items) ? unique(items.map(asText)) : isMapping(items) ? Object.keys(items) : [UNKNOWN];
    if (keys.some(isUnknown)) return undefined;
    const { file, start, end } = forEach;
    const object = this.#chosen(forEach);
    return keys.map((name) => {
      const key = constant(name, forEach);
      const value: Expression = Array.isArray(items) ? key : { kind: 'member', object, key, file, start, end };
      const instance = this.instanceWith({ key, value });
      instance.#forEach = [object, items];
      return instance;
    });
  }

  instanceWith(each: Record<string, Expression>): Evaluator {
    const instance = new Evaluator(this.view, this.module, this.settings, this.call, this);
    instance.#named = this.#named;
    instance.#each = new Map(Object.entries(each));
    return instance;
  }

  /** Unwraps a `tomap` call. */
  #chosen(expression: Expression): Expression {
    const { expression: found } = resolve(this, expression);
    const inner = found.kind === 'call' && found.name === 'tomap' ? found.args[0] : undefined;
    return inner ? this.#chosen(inner) : expression;
  }

  placeOf({ file, start }: Span): Place {
    return { file, line: lineAt(this.view.tree.text(file), start) };
  }

  fault(rule: RuleName, place: Place, message: string, remedy: string): typeof UNKNOWN {
    this.faults.push({ rule, severity: 'error', message, remedy, ...place });
    return UNKNOWN;
  }

  /** The expression that defines `var.x`, `local.x` or `each.x`. */
  definitionOf(expression: Expression, scope?: Scope): Definition | undefined {
    if (scope || expression.kind !== 'member') return undefined;
    const home = this.homeOf(expression);
    if (home !== this) return home.definitionOf(expression);
    if (expression.object.kind !== 'name' || expression.key.kind !== 'literal') return undefined;
    const [root, name] = [expression.object.name, String(expression.key.value)];
    if (root === 'each' || root === 'count') return { name: `each.${name}`, value: this.#each.get(name) };
    if (root === 'local') return { name: `local.${name}`, value: this.module.locals.get(name)?.value };
    const declared = this.module.variables.get(name)?.attributes;
    if (root !== 'var') return undefined;
    // A sensitive value must not reach a report.
    const sensitive = declared?.get('sensitive')?.value;
    const isSensitive = sensitive?.kind === 'literal' && sensitive.value === true;
    const given = declared && (this.settings.get(name) ?? declared.get('default'));
    const value = given && withDefaults(given.value, declared?.get('type')?.value);
    return isSensitive ? { name: `var.${name}`, value: undefined, hidden: value } : { name: `var.${name}`, value };
  }

  /** Whether an argument of `try` or `can` evaluates. Its errors are discarded, as in Terraform. */
  works(expression: Expression, scope?: Scope): boolean {
    const { length } = this.faults;
    const value = this.traced(expression, scope);
    return this.faults.splice(length).length === 0 && value !== undefined;
  }

  /** Discards the errors of code that Terraform may never evaluate, or that no addon uses. */
  quietly<T>(work: () => T): T {
    const { length } = this.faults;
    const result = work();
    this.faults.splice(length);
    return result;
  }

  /** The unknown that depends on what is done, and on the values of all these expressions. */
  #unknownOf(what: unknown, parts: readonly (Expression | undefined)[], scope?: Scope): string {
    return this.#unknownFrom(
      what,
      this.quietly(() => parts.map((part) => part && this.traced(part, scope))),
    );
  }

  #unknownFrom(...inputs: unknown[]): string {
    this.meter.spend(this.meter.sizeOf(inputs), this.module.files[0] ?? this.module.dir);
    return this.unknowns.from(...inputs);
  }

  /** Makes what a function or an operator could not work out depend on its inputs. */
  #dependent(result: unknown, ...inputs: unknown[]): unknown {
    const isOpen = typeof result === 'string' && result.includes(UNKNOWN);
    return isOpen ? result.replaceAll(UNKNOWN, this.#unknownFrom(...inputs)) : result;
  }

  /** Charges the run's budget for a value before building it. */
  #build(steps: number, { file }: Span): void {
    this.meter.allow(steps, file);
    this.meter.spend(steps, file);
  }

  /** Joins the texts of a template's parts or of a loop's items, and stops as soon as they outgrow the budget. */
  joined<T>(items: readonly T[], textOf: (item: T) => string, { file }: Span): string {
    let steps = 0;
    const texts = items.map((item) => {
      const text = textOf(item);
      this.meter.spend(1 + text.length * STEPS.character, file);
      this.meter.allow((steps += text.length * STEPS.character), file);
      return text;
    });
    return texts.join('');
  }

  #call(call: Expression & { kind: 'call' }, scope?: Scope): unknown {
    const { name, args } = call;
    const [first, second] = args;
    const file = name === 'file' || name === 'templatefile' ? fileNamedBy(this, first, scope) : undefined;
    if (file) {
      const text = this.view.tree.text(file);
      return name === 'file' ? text : this.traced(parseTemplate(text, file), this.scopeOf(second, scope));
    }
    if (name === 'try' || name === 'can') {
      const works = args.find((argument) => this.works(argument, scope));
      const value = works && this.traced(works, scope);
      if (!isWhollyUnknown(value) && (works || name === 'can')) return name === 'try' ? value : works !== undefined;
      return this.#unknownFrom(
        name,
        value,
        this.#unknownOf(name, args.slice(works ? args.indexOf(works) + 1 : 0), scope),
      );
    }
    const values = args.map((argument) => this.traced(argument, scope));
    const [path, pattern] = [asText(values[0]), asText(values[1])];
    if (/^(template)?file/.test(name)) {
      const names = name === 'fileset' ? fileSet(this, path, pattern) : UNKNOWN;
      if (names !== UNKNOWN) return names;
      return this.#unknownFrom(name, values, filesMatching(this, name === 'fileset' ? `${path}/${pattern}` : path));
    }
    if (name === 'yamldecode') {
      return this.#dependent(
        isWhollyUnknown(path) ? UNKNOWN : decodeYaml(this, call, path, first, scope),
        name,
        values,
      );
    }
    this.#build(costOf(name, values, this.meter), call);
    const result = Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name]?.(...values) : UNKNOWN;
    // An unknown argument of `coalesce` may turn out null or empty, and then a later argument gives the result.
    return this.#dependent(name === 'coalesce' && isWhollyUnknown(result) ? UNKNOWN : result, name, values);
  }

  scopeOf(given: Expression | undefined, outer?: Scope): Scope {
    const values = given && this.traced(given, outer);
    return { values: isMapping(values) ? values : { [asText(values)]: null }, given: outer ? undefined : given };
  }

  #compute(expression: Expression, scope?: Scope): unknown {
    if (expression === this.#forEach?.[0]) return this.#forEach[1];
    const definition = this.definitionOf(expression, scope);
    if (definition) {
      const compute = (): unknown =>
        definition.value ? this.traced(definition.value) : this.#unknownOf(definition.name, [definition.hidden]);
      return definition.name.startsWith('each.') ? compute() : memoize(this.#named, definition.name, compute);
    }
    const all = (list: readonly Expression[]): unknown[] => list.map((item) => this.traced(item, scope));
    switch (expression.kind) {
      case 'literal':
        return expression.value;
      case 'template': {
        const [only, second] = expression.parts;
        const isBare = !scope && !second && typeof only === 'object' && only.kind === 'value';
        return isBare
          ? this.traced(only.value)
          : this.joined(expression.parts, (part) => fillIn(this, part, scope), expression);
      }
      case 'name':
        if (!scope) {
          const module = this.call ? `./${relative(this.rootDir, this.module.dir)}` : '.';
          return expression.name === 'path' ? { module, root: '.', cwd: '.' } : this.#unknownFrom(expression.name);
        }
        if (Object.hasOwn(scope.values, expression.name) || Object.keys(scope.values).some(isUnknown) || !scope.given) {
          const value = memberOf(scope.values, expression.name);
          return value === undefined
            ? this.#unknownFrom(expression.name)
            : this.#dependent(value, expression.name, scope.values);
        }
        return this.fault(
          'broken-template',
          this.placeOf(expression),
          `templatefile is not given the key ${expression.name}.`,
          'Add it to the call, or write $${ for a literal ${.',
        );
      case 'member': {
        const state = scope?.given ? undefined : stateValue(this, expression);
        if (state) return state;
        const [object, key] = all([expression.object, expression.key]);
        return this.#dependent(memberOf(object, key), object, key);
      }
      case 'call':
        return this.#call(expression, scope);
      case 'tuple':
        return all(expression.items);
      case 'object':
        return Object.fromEntries(expression.entries.map(all).map(([key, value]) => [asText(key), value]));
      case 'operation': {
        if (expression.operator !== '?') {
          const operands = all(expression.operands);
          this.meter.spend(this.meter.sizeOf(operands), expression.file);
          return this.#dependent(operate(expression.operator, operands), expression.operator, operands);
        }
        const [condition, yes, no] = expression.operands;
        const choice = condition && this.traced(condition, scope);
        const chosen = isUnknown(choice) ? undefined : choice === true || choice === 'true' ? yes : no;
        return chosen ? this.traced(chosen, scope) : this.#unknownFrom(choice, this.#unknownOf('?', [yes, no], scope));
      }
      case 'for': {
        const unrolled = unroll(this, expression, scope);
        return unrolled ? this.traced(unrolled, scope) : this.#unknownOf('for', withUnknownItem(expression), scope);
      }
      case 'opaque': {
        // This expression's references cannot be found, so it is taken to depend on the whole module and its inputs.
        const code = this.module.files.map((file) => codeOf(this, { file, start: 0, end: Infinity }));
        const given = [...this.settings.values()].map(({ value }) => value);
        return this.#unknownOf([codeOf(this, expression), code, scope?.values], given);
      }
    }
  }

  /** The value to render or show, in which all unknowns look the same. */
  value(expression: Expression, scope?: Scope): unknown {
    return this.unknowns.masked(this.traced(expression, scope));
  }

  /** The value, with a token for each unknown that says what it depends on. */
  traced(expression: Expression, scope?: Scope): unknown {
    const home = this.homeOf(expression);
    if (home !== this) return home.traced(expression, scope);
    if (this.#depth > LIMITS.nestingDepth * 4) {
      const place = this.placeOf(expression);
      throw new Failure('This expression refers to itself, or nests too deep.', { cause: 'unreadable', place });
    }
    this.meter.spend(STEPS.expression, expression.file);
    this.#depth++;
    try {
      const value = this.#compute(expression, scope);
      this.meter.allow(this.meter.sizeOf(value), expression.file);
      return value;
    } finally {
      this.#depth--;
    }
  }
}
