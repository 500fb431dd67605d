import type { Place } from '../base/failure.ts';
import type { ObjectId } from './identity.ts';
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
  /** The targets that it affects. */
  targets?: string[] | undefined;
}

/** Reads a place whose line is worked out on demand, which a spread would miss. */
export function placeOf({ file, line }: Place): Place {
  return { file, line };
}

export function bySeverity(a: Finding, b: Finding): number {
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
}
