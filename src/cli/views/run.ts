// The outcome of a whole run, over all of its reports.
import { truncate, unique } from '../../base/collections.ts';
import { verdictOf, type Report, type ReportFinding, type Verdict } from '../../report/report.ts';

export interface Run {
  reports: readonly Report[];
  /** Findings that are not about one target. */
  notes?: readonly ReportFinding[];
  /** The targets that were proven to render as before. */
  unchanged?: readonly string[];
  /** Why the command refuses or fails. It blocks the run whatever the findings are. */
  failure?: string | undefined;
}

function findingsOf({ reports, notes = [] }: Run): ReportFinding[] {
  return [...reports.flatMap(({ findings }) => findings), ...notes];
}

export function verdictOfRun(run: Run): Verdict {
  return run.failure === undefined ? verdictOf(findingsOf(run)) : 'blocked';
}

/** "Warnings: removed." would read as if the warnings were gone. */
const labelOf = ({ rule }: ReportFinding): string => (rule === 'removed' ? 'removed objects' : rule);

/** The rules that decide the verdict, and those that would have counted if they had not been allowed. */
export function groundsOf(run: Run): string[] {
  const [findings, verdict] = [findingsOf(run), verdictOfRun(run)];
  const sentence = (lead: string, some: readonly ReportFinding[]): string[] =>
    some.length > 0 ? [`${lead}: ${truncate(unique(some.map(labelOf)))}.`] : [];
  const [severity, lead] = verdict === 'blocked' ? ['error', 'Errors'] : ['warning', 'Warnings'];
  return [
    ...sentence(
      lead,
      findings.filter((finding) => finding.severity === severity),
    ),
    ...sentence(
      'Allowed',
      findings.filter(({ allowedBy }) => allowedBy),
    ),
  ];
}

/** Splits a text at the commands that it advises, which become the odd parts. Nothing in them needs escaping. */
export function splitAtCode(text: string): string[] {
  return text.split(/`((?:addonpin|argocd|git|helm|helmfile|kubectl|kustomize|terraform) [\w ./=-]+)`/);
}
