// A version in a module: what it names, and the string literal that holds it. Tracing follows references, and never
// guesses by name.
import { formatPlace, type Place } from '../../base/failure.ts';
import type { KeyPath } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { ADDRESS_KEYS, unknownSource, type Source } from '../../gitops/argocd/sources.ts';
import type { Expression, Span } from '../../hcl/syntax.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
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
  const variableIn = (expression: Expression) => /^var\.(.*)/.exec(evaluator.definitionOf(expression)?.name ?? '')?.[1];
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

/** `masked` is the file's text as plain YAML, at the same offsets. */
export type Holder =
  Origin | { kind: 'yaml'; file: string; path: KeyPath; masked: string } | { kind: 'absent'; after: Span };

export interface Version {
  remote: Remote;
  holder: Holder;
  place: Place;
  /** The placeholder in a template, where it has no quotes around it. */
  unquoted?: Span | undefined;
}

/** What one resource installs. */
export interface Installed {
  /** The Application's file. */
  file?: string | undefined;
  isApplication?: boolean;
  /** Whether the Helm provider installs it. */
  isRelease?: boolean;
  versions: Version[];
  /** The flags that switch it off, such as `create = false`. */
  disabledBy?: Expression[];
  /** Tells apart several releases of one `module` block. */
  key?: string;
  deployments(): Deployment[];
}

function placeOfHolder(evaluator: Evaluator, holder: Exclude<Holder, { kind: 'yaml' }>): Place {
  return evaluator.placeOf(
    holder.kind === 'written' ? holder.literal : holder.kind === 'absent' ? holder.after : holder.at,
  );
}

/** A version that cannot be followed to its string is listed, with the reason. */
export function versionOf(
  evaluator: Evaluator,
  source: Source,
  remote: Remote,
  holder: Exclude<Holder, { kind: 'yaml' }>,
): Version {
  const place = placeOfHolder(evaluator, holder);
  const reason =
    holder.kind === 'computed'
      ? SKIP.computed(formatPlace(place))
      : holder.kind === 'unset'
        ? SKIP.noDefault(holder.variable)
        : undefined;
  const unknown = ADDRESS_KEYS.find((key) => isUnknown(source[key]));
  const shown = Object.fromEntries(
    Object.entries(source).map(([key, value]) => [
      key,
      isUnknown(value) ? asText(value).replaceAll(UNKNOWN, '?') : value,
    ]),
  );
  if (unknown) {
    return {
      remote: unknownSource(shown, (unknown === 'targetRevision' && reason) || SKIP.terraformState(unknown)),
      holder,
      place,
    };
  }
  return { remote: reason ? { ...remote, unpinnable: reason } : remote, holder, place };
}
