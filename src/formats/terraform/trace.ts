// Traces a version from its use to the string literal that holds it. It follows references, and never guesses by name.
import type { Expression } from '../../hcl/syntax.ts';
import type { Evaluator, Scope } from './evaluate.ts';
import { resolve } from './resolve.ts';
import { asText } from './values.ts';

/** A variable, or one key of it, that a tfvars file can set to take the place of a default. */
export interface Override {
  variable: string;
  key?: string | undefined;
}

export type Origin =
  /** A string literal to edit, and the variable whose value it is. */
  | { kind: 'written'; literal: Expression; variable: string | undefined; override?: Override | undefined }
  /** A variable with no default, which the target does not set. */
  | { kind: 'unset'; at: Expression; variable: string }
  | { kind: 'computed'; at: Expression };

/** These only change how a version is spelled. */
const RESPELLING = new Set(['trimprefix', 'trimspace', 'tostring']);

function overrideOf(evaluator: Evaluator, preferred: Expression): Override | undefined {
  if (preferred.kind !== 'member' || evaluator.homeOf(preferred).call) return undefined;
  const variableIn = (one: Expression) => /^var\.(.*)/.exec(evaluator.definitionOf(one)?.name ?? '')?.[1];
  const [whole, object] = [variableIn(preferred), variableIn(preferred.object)];
  if (whole) return { variable: whole };
  return object ? { variable: object, key: asText(evaluator.value(preferred.key)) } : undefined;
}

export function traceVersion(evaluator: Evaluator, start: Expression, startScope?: Scope): Origin {
  const { expression, scope, variable, preferred } = resolve(evaluator, start, startScope);
  const override = preferred && overrideOf(evaluator, preferred);
  const onward = (next: Expression): Origin => {
    const origin = traceVersion(evaluator, next, scope);
    return origin.kind === 'written'
      ? { ...origin, variable: variable ?? origin.variable, override: override ?? origin.override }
      : origin;
  };
  if (expression.kind === 'literal') return { kind: 'written', literal: expression, variable, override };
  if (variable && evaluator.definitionOf(expression, scope)?.name === `var.${variable}`) {
    return { kind: 'unset', at: expression, variable };
  }
  if (expression.kind === 'call' && RESPELLING.has(expression.name) && expression.args[0]) {
    return onward(expression.args[0]);
  }
  if (expression.kind === 'template') {
    const [only, second] = expression.parts.filter((part) => typeof part !== 'string');
    const around = expression.parts.filter((part) => typeof part === 'string').join('');
    if (only?.kind === 'value' && !second) {
      // The text around the placeholder may be a prefix such as `v`, but not a part of the number.
      const isPartial = /\d\.|\.\d|\.$/.test(around) || asText(evaluator.value(only.value, scope)).endsWith('.');
      if (!isPartial) return onward(only.value);
    }
  }
  return { kind: 'computed', at: expression };
}
