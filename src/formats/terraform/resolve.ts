import { LIMITS } from '../../base/limits.ts';
import type { Expression } from '../../hcl/syntax.ts';
import type { Evaluator, Scope } from './evaluate.ts';

function entriesOf(
  evaluator: Evaluator,
  expression: Expression | undefined,
  scope: Scope | undefined,
  depth: number,
): [Expression, Expression][] {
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

/** Follows `expression` through variables, locals and object keys to the expression that defines it. */
export function resolve(
  evaluator: Evaluator,
  expression: Expression,
  scope?: Scope,
  depth = 0,
): { expression: Expression; scope?: Scope | undefined; variable?: string | undefined } {
  const definition = evaluator.definitionOf(expression, scope);
  const follow = (next: Expression | undefined, nextScope: Scope | undefined, variable?: string) => {
    if (!next || depth > LIMITS.nestingDepth) return { expression, scope, variable };
    const resolved = resolve(evaluator, next, nextScope, depth + 1);
    return { ...resolved, variable: variable ?? resolved.variable };
  };
  if (definition) return follow(definition.value, undefined, /^var\.(.*)/.exec(definition.name)?.[1]);
  const lookUp = (parent: ReturnType<typeof resolve>, key: unknown) => {
    const entries = entriesOf(evaluator, parent.expression, parent.scope, depth);
    const [, value] = entries.findLast(([name]) => evaluator.value(name, parent.scope) === key) ?? [];
    return follow(value, parent.scope, parent.variable);
  };
  if (expression.kind === 'name' && scope?.given) return lookUp(follow(scope.given, undefined), expression.name);
  if (expression.kind !== 'member') return follow(undefined, scope);
  return lookUp(follow(expression.object, scope), evaluator.value(expression.key, scope));
}
