import { Failure } from '../../base/failure.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Vendored } from '../../project/lock.ts';
import type { Exception } from '../../project/policy.ts';
import { Project } from '../../project/project.ts';
import type { Report } from '../../report/report.ts';
import type { Change } from '../../tree/draft.ts';

/** An addon that a command left as it was, while it went on with the others. */
export interface AddonFailure extends Pick<Failure, 'message' | 'place' | 'remedy'> {
  addon: string;
  upstream: string;
  /** The reports on a change that was refused. */
  reports: Report[];
}

/** What a command would change, as plain data. Computing it writes nothing to the project. */
export interface PlanResult {
  changes: Change[];
  reports: Report[];
  /** Findings that are not about one target. */
  notes: Finding[];
  /** The targets that were proven to render as before. */
  unchanged: string[];
  /** The vendored copies before and after the changes. */
  vendored: Vendored[];
  /** A risk in the reports that the user has not accepted. The reports are kept, so that the user can decide. */
  refusal: Pick<Failure, 'message' | 'place' | 'remedy'> | undefined;
  /** The exceptions that would allow what --accept has allowed, and whether .addonpinrc has others. */
  toCommit?: { exceptions: Exception[]; hasOthers: boolean };
  /** Whether the reports fail --fail-on. */
  isGated: boolean;
  /** The addons that `changes` and `reports` leave out. */
  failures?: AddonFailure[];
}

/** Writes the changes to disk in one transaction, unless the plan is refused or gated. Returns whether it did. */
export function writePlan(project: Project, { changes, refusal, isGated }: PlanResult): boolean {
  if (refusal || isGated) return false;
  project.apply(changes);
  return true;
}
