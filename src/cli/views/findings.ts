import { groupBy, truncate } from '../../base/collections.ts';
import { formatPlace } from '../../base/failure.ts';
import type { Finding, Severity } from '../../kube/finding.ts';
import { oneLine, paint } from '../../system/terminal.ts';

export const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const satisfies Record<Severity, string>;

function label({ severity, rule }: Finding): string {
  return paint([COLOURS[severity], 'bold'], `${severity} ${rule}`);
}

export function statement({ file, line, message }: Finding): string {
  return oneLine(file ? `${formatPlace({ file, line })}: ${message}` : message);
}

export function findingAsText(finding: Finding): string {
  const { file, targets, remedy } = finding;
  return [
    `${label(finding)}  ${statement(finding)}`,
    ...(targets?.some((target) => target !== '.' && target !== file)
      ? [`  Affects ${oneLine(truncate(targets, 8))}.`]
      : []),
    ...(remedy ? [`  ${oneLine(remedy)}`] : []),
  ].join('\n');
}

const MOST_REPEATED = 5;

/** Many findings of one rule with one remedy take a line each, and share that remedy. */
export function findingsAsParagraphs(findings: readonly Finding[]): string[] {
  const groups = groupBy(findings, ({ severity, rule, remedy }) => [severity, rule, remedy].join('\n'));
  return [...groups.values()].flatMap((group) => {
    if (group.length <= MOST_REPEATED) return group.map(findingAsText);
    const [{ remedy }] = group;
    return [
      ...group.map((one) => `${label(one)}  ${statement(one)}`),
      ...(remedy ? [`  ${oneLine(remedy)}`] : []),
    ].join('\n');
  });
}
