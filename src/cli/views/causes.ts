// Merges the findings that have one cause, and tells the notes that ask something of the reader from the rest.
import { count, groupBy, uniqueBy } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObject } from '../../kube/identity.ts';
import type { RuleName } from '../../kube/rules.ts';
import type { ReportFinding } from '../../report/report.ts';
import { nameObjects, SEE_VERBOSE } from './changed-lines.ts';
import { statement } from './findings.ts';

/** These rules give a note where they have judged a change to be harmless. */
const HARMLESS_AS_NOTES: readonly RuleName[] = ['rbac-widened', 'rbac-narrowed', 'new-webhook', 'crd-breaking'];
const WORKLOAD_NAME = /\b(Deployment|StatefulSet|DaemonSet) [\w./-]*\w/g;

export function asksNothing({ severity, rule, remedy, allowedBy }: ReportFinding): boolean {
  if (severity !== 'note' || allowedBy) return false;
  return HARMLESS_AS_NOTES.includes(rule) || (!remedy && (rule === 'version-jump' || rule === 'crds-skipped'));
}

/** Groups findings, sorted by severity, by their cause. Version jumps of a chart and its application are one cause. */
export function byCause(findings: readonly ReportFinding[]): [ReportFinding, ...ReportFinding[]][] {
  const causeOf = ({ rule, severity, remedy, allowedBy }: ReportFinding): string =>
    rule === 'version-jump' && !allowedBy ? rule : `${severity} ${rule} ${remedy}`;
  return [...groupBy(findings, causeOf).values()];
}

export function titleOf(cause: readonly [Finding, ...Finding[]]): string {
  const [{ severity, rule }] = cause;
  const places = uniqueBy(
    cause.filter(({ object, file }) => object ?? file),
    ({ object, file, line }) => JSON.stringify([object, file, line]),
  );
  return `${severity} ${rule}${places.length > 1 ? ` (${count(places.length, 'place')})` : ''}`;
}

/** Findings that say the same of several objects share a line. So do warnings that differ only in the workload they hit. */
export function statementsOf(cause: readonly Finding[], mostNames: number): string[] {
  const parts = uniqueBy(cause, statement).map((finding) => {
    const [text, { object, severity }] = [statement(finding), finding];
    const subject =
      object && [`${describeObject(object)} `, `CRD ${object.name} `].find((name) => text.startsWith(name));
    if (!subject) return { text, shape: text };
    const rest = text.slice(subject.length);
    const isExact = severity === 'error' || mostNames === Infinity;
    return { text, object, rest, shape: ` ${isExact ? rest : rest.replace(WORKLOAD_NAME, '')}` };
  });
  return [...groupBy(parts, ({ shape }) => shape).values()].map((group) => {
    const [{ text, rest }] = group;
    const ids = group.flatMap(({ object }) => object ?? []);
    if (ids.length < 2) return text;
    const isSame = group.every((part) => part.rest === rest);
    // The reader may search for these names, or copy them into an exception.
    const names = nameObjects(ids.slice(isSame ? 0 : 1), mostNames, { inFull: true });
    const line = isSame ? `${names}: each ${rest}` : `${text} Likewise ${names}.`;
    return / and \d+ more/.test(names) ? `${line} ${SEE_VERBOSE}` : line;
  });
}
