import { attempt, Failure } from '../../base/failure.ts';
import { LIMITS } from '../../base/limits.ts';
import type { KeyPath } from '../../data/access.ts';
import { dataAsExpression } from '../../hcl/data.ts';
import { spanOf, type Expression } from '../../hcl/syntax.ts';
import type { Evaluator, Scope } from './evaluate.ts';
import { fileNamedBy } from './files.ts';
import { unroll } from './unroll.ts';
import { asText, memberOf } from './values.ts';

function entriesOf(
  evaluator: Evaluator,
  expression: Expression | undefined,
  scope?: Scope,
): [Expression, Expression][] {
  if (expression?.kind === 'for') return entriesOf(evaluator, unroll(evaluator, expression, scope), scope);
  if (expression?.kind === 'tuple') {
    return expression.items.map((item, index) => [{ ...item, kind: 'literal', value: index }, item]);
  }
  return expression?.kind === 'object' ? expression.entries : [];
}

/** The content of the file in `yamldecode(file(…))` or `jsondecode(file(…))`. */
function decodedFile(evaluator: Evaluator, call: Expression, scope?: Scope): Expression | undefined {
  const [argument] = call.kind === 'call' && /^(yaml|json)decode$/.test(call.name) ? call.args : [];
  const isFile = argument?.kind === 'call' && argument.name === 'file';
  const file = isFile ? fileNamedBy(evaluator.homeOf(call), argument.args[0], scope) : undefined;
  const data = file === undefined ? undefined : attempt(() => dataAsExpression(evaluator.view.tree.text(file), file));
  return data instanceof Failure ? undefined : data;
}

function chosenBranch(evaluator: Evaluator, expression: Expression, scope?: Scope): Expression | undefined {
  const [condition, yes, no] =
    expression.kind === 'operation' && expression.operator === '?' ? expression.operands : [];
  const choice = condition && evaluator.value(condition, scope);
  return typeof choice === 'boolean' ? (choice ? yes : no) : undefined;
}

/**
 * The key's lookups in the arguments of a `merge`, from the last argument back to the one that has the key. Empty if an
 * unknown argument may have it.
 */
function mergedAt(evaluator: Evaluator, { expression, scope }: Resolved, key: unknown): Expression[] {
  const parts = expression.kind === 'call' && expression.name === 'merge' ? expression.args.toReversed() : [];
  const holder = parts.findIndex((part) => memberOf(evaluator.value(part, scope), key) !== undefined);
  return parts.slice(0, holder + 1).map((part) => memberAt(part, [asText(key)]));
}

/** The expression `object.a.b`, for the path `['a', 'b']`. */
export function memberAt(object: Expression, path: KeyPath): Expression {
  const span = spanOf(object);
  return path.reduce<Expression>(
    (outer, value) => ({ kind: 'member', object: outer, key: { kind: 'literal', value, ...span }, ...span }),
    object,
  );
}

/** The alternatives of a `try`, `lookup` or `coalesce`, up to the one that gives its value. */
function alternativesOf(evaluator: Evaluator, call: Expression, scope: Scope | undefined): Expression[] {
  if (call.kind !== 'call' || !['try', 'lookup', 'coalesce'].includes(call.name)) return [];
  const [object, key, ...fallback] = call.args;
  const all: Expression[] =
    call.name === 'lookup' && object && key ? [{ ...call, kind: 'member', object, key }, ...fallback] : call.args;
  const isEmpty = (value: unknown): boolean => call.name === 'coalesce' && (value === null || value === '');
  const chosen = all.findIndex(
    (argument) => evaluator.works(argument, scope) && !isEmpty(evaluator.value(argument, scope)),
  );
  return all.slice(0, chosen + 1);
}

export interface Resolved {
  expression: Expression;
  scope?: Scope | undefined;
  /** The variable of the root module whose value it is. */
  variable?: string | undefined;
  /** For the default of a `try`, `lookup` or `coalesce`: the first choice, which is not set. */
  preferred?: Expression | undefined;
}

/** Follows `expression` through variables, arguments, locals, object keys and defaults to the expression that defines it. */
export function resolve(evaluator: Evaluator, expression: Expression, scope?: Scope, depth = 0): Resolved {
  const definition = evaluator.definitionOf(expression, scope);
  const follow = (next: Expression | undefined, nextScope: Scope | undefined, variable?: string): Resolved => {
    if (!next || depth > LIMITS.nestingDepth) return { expression, scope, variable };
    const resolved = resolve(evaluator, next, nextScope, depth + 1);
    return { ...resolved, variable: variable ?? resolved.variable };
  };
  if (definition) {
    const variable = evaluator.homeOf(expression).call ? undefined : /^var\.(.*)/.exec(definition.name)?.[1];
    return follow(definition.value, undefined, variable);
  }
  const [first, ...defaults] = alternativesOf(evaluator, expression, scope);
  if (first) {
    const found = follow(defaults.at(-1) ?? first, scope);
    return defaults.length > 0 && !scope ? { ...found, preferred: first } : found;
  }
  const lookUp = (parent: Resolved, key: unknown) => {
    const [strongest, ...weaker] = mergedAt(evaluator, parent, key);
    if (strongest) {
      const found = follow(weaker.at(-1) ?? strongest, parent.scope);
      return weaker.length > 0 && !parent.scope ? { ...found, preferred: strongest } : found;
    }
    const entries = entriesOf(evaluator, parent.expression, parent.scope);
    const [, value] = entries.findLast(([name]) => evaluator.value(name, parent.scope) === key) ?? [];
    return follow(value, parent.scope, parent.variable);
  };
  if (expression.kind === 'name' && scope?.given) return lookUp(follow(scope.given, undefined), expression.name);
  const data = decodedFile(evaluator, expression, scope);
  if (data) return follow(data, undefined);
  if (expression.kind !== 'member') return follow(chosenBranch(evaluator, expression, scope), scope);
  return lookUp(follow(expression.object, scope), evaluator.value(expression.key, scope));
}
