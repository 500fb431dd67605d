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
  // A variable among them could be set elsewhere, and an unknown part could override the others.
  const isPlain = parts.every((part) => part.expression.kind === 'object' && !part.variable && part.scope === scope);
  if (expression?.kind === 'object') return expression.entries;
  return isPlain ? parts.flatMap((part) => entriesOf(evaluator, part.expression, scope, depth + 1)) : [];
}

/** The expression that `expression` comes down to, through variables, locals and the keys of objects. */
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
  const isKey = expression.kind === 'name' && scope?.given;
  const parent = isKey
    ? follow(scope.given, undefined)
    : expression.kind === 'member'
      ? follow(expression.object, scope)
      : undefined;
  const key =
    expression.kind === 'name'
      ? expression.name
      : expression.kind === 'member'
        ? evaluator.value(expression.key, scope)
        : undefined;
  const entries = entriesOf(evaluator, parent?.expression, parent?.scope, depth);
  return follow(
    entries.findLast(([name]) => evaluator.value(name, parent?.scope) === key)?.[1],
    parent?.scope,
    parent?.variable,
  );
}
