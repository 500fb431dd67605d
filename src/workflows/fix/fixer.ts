import type { Target } from '../../model/format.ts';
import type { Plan, TextEdit } from '../plan/plan.ts';

/** An edit that a render has proven. */
export interface Fix {
  file: string;
  /** Where the setting is once the fixer's edits are made. */
  line: number | undefined;
  /** A sentence in the past tense. It quotes no value, which may be a secret. */
  description: string;
  apply: TextEdit;
}

/** Compares the target in `plan.before` and `plan.view`, and changes neither. Its fixes are applied in order. */
export type Fixer = (plan: Plan, target: Target) => Promise<Fix[]>;
