import type { Place } from '../base/failure.ts';
import { describeObject, type ObjectId } from './identity.ts';
import type { RuleName } from './rules.ts';

export const SEVERITIES = ['error', 'warning', 'note'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  rule: RuleName;
  severity: Severity;
  message: string;
  remedy?: string | undefined;
  file?: string | undefined;
  line?: number | undefined;
  object?: ObjectId | undefined;
  field?: string | undefined;
  /** Whether `kubectl apply` would refuse the new object, in a cluster that holds the old ones. */
  rejected?: boolean | undefined;
  /** The targets that the finding affects. */
  targets?: string[] | undefined;
  /** The names of the user's settings that it is about. */
  settings?: string[] | undefined;
  /** The part of the message that quotes upstream's notes. */
  quote?: string | undefined;
  /** The range of releases that upstream's notes say to stop at on the way. */
  stopAt?: string | undefined;
  /** The addresses in the message or remedy that addonpin has made itself. No other text may become a link. */
  links?: string[] | undefined;
}

/** Ends the remedy of a finding that --fix may repair. */
export const FIX_ADVICE = '`addonpin pin --fix` makes this edit where a render proves it.';

/** Copies a place. Its line may be a lazy getter, which a spread would miss. */
export function placeOf({ file, line }: Place): Place {
  return { file, line };
}

export function bySeverity(a: Finding, b: Finding): number {
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
}

/** A warning whose message is the object's name followed by `what`. */
export function warningOn(object: ObjectId, rule: RuleName, what: string, remedy: string, field?: string): Finding {
  return { rule, severity: 'warning', object, field, message: `${describeObject(object)} ${what}.`, remedy };
}

/** An error for an object that the API server will refuse. */
export function rejectionOf(object: ObjectId, rule: RuleName, why: string, remedy: string, field: string): Finding {
  return { ...warningOn(object, rule, `will be refused: ${why}`, remedy, field), severity: 'error', rejected: true };
}
