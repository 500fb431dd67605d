import { uniqueBy } from '../../base/collections.ts';
import type { Exception } from '../../project/policy.ts';
import type { Report } from '../../report/report.ts';
import { Failure } from '../../base/failure.ts';
import type { Finding, Severity } from '../../kube/finding.ts';
import type { Vendored } from '../../project/lock.ts';
import { Project } from '../../project/project.ts';
import type { Change } from '../../tree/draft.ts';

// The exceptions that let a pull-request gate pass what --accept has allowed in this run.

/** Long enough to review and merge a change, and short enough not to cover the next one for good. */
const DAYS_VALID = 30;

/** A glob that matches only this text. */
function literal(text: string): string {
  return /[*?[{]/.test(text) ? text.replace(/[\\*?[\]{}()!+@|]/g, '\\$&') : text;
}

/** Only for what fails the gate: errors, and warnings too where this run's --fail-on says so. */
export function exceptionsToCommit(reports: readonly Report[], now: Date, failOn?: Severity | 'none'): Exception[] {
  const expires = new Date(now.getTime() + DAYS_VALID * 86_400_000).toISOString().slice(0, 10);
  const failing = failOn === 'warning' || failOn === 'note' ? ['error', 'warning'] : ['error'];
  const exceptions = reports.flatMap(({ path, versions, findings }) => {
    const moves = versions.map(({ addon, to = 'none' }) => `${addon} to ${to}`);
    const reason = moves.length > 0 ? `Accepted for the move of ${moves.join(', ')}.` : 'Accepted with --accept.';
    return findings
      .filter(({ rule, acceptedSeverity = 'note' }) => failing.includes(acceptedSeverity) && rule !== 'removed')
      .map(({ rule, object }): Exception => ({
        rule,
        path: literal(path),
        ...(object
          ? { object: literal([object.kind, object.namespace, object.name].filter(Boolean).join('/')) }
          : versions.length === 1 && { addon: versions[0]?.addon }),
        reason,
        expires,
      }));
  });
  return uniqueBy(exceptions, (exception) => JSON.stringify(exception));
}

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
