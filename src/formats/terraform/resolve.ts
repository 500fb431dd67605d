import { LIMITS } from '../../base/limits.ts';
import type { Expression } from '../../hcl/syntax.ts';
import type { KeyPath } from '../../yaml/data.ts';
import type { Evaluator, Scope } from './evaluate.ts';
import { unroll } from './unroll.ts';

function entriesOf(
  evaluator: Evaluator,
  expression: Expression | undefined,
  scope: Scope | undefined,
  depth: number,
): [Expression, Expression][] {
  if (expression?.kind === 'for') return entriesOf(evaluator, unroll(evaluator, expression, scope), scope, depth + 1);
  if (expression?.kind === 'tuple') {
    return expression.items.map((item, index) => [{ ...item, kind: 'literal', value: index }, item]);
  }
  const merged = expression?.kind === 'call' && expression.name === 'merge' ? expression.args : [];
  const parts = merged.map((part) => resolve(evaluator, part, scope, depth + 1));
  // Give up on a merge with a variable, which could be set elsewhere, or an unknown part, which could override.
  const isPlain = parts.every((part) => part.expression.kind === 'object' && !part.variable && part.scope === scope);
  if (expression?.kind === 'object') return expression.entries;
  return isPlain ? parts.flatMap((part) => entriesOf(evaluator, part.expression, scope, depth + 1)) : [];
}

/** The expression `object.a.b`, for the path `['a', 'b']`. */
export function memberAt(object: Expression, path: KeyPath): Expression {
  const { file, start, end } = object;
  const span = { file, start, end };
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
  const chosen = all.findIndex((one) => evaluator.works(one, scope) && !isEmpty(evaluator.value(one, scope)));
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
    const entries = entriesOf(evaluator, parent.expression, parent.scope, depth);
    const [, value] = entries.findLast(([name]) => evaluator.value(name, parent.scope) === key) ?? [];
    return follow(value, parent.scope, parent.variable);
  };
  if (expression.kind === 'name' && scope?.given) return lookUp(follow(scope.given, undefined), expression.name);
  if (expression.kind !== 'member') return follow(undefined, scope);
  return lookUp(follow(expression.object, scope), evaluator.value(expression.key, scope));
}
