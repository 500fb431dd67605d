import { groupBy, truncate } from '../../base/collections.ts';
import { formatPlace } from '../../base/failure.ts';
import type { Finding, Severity } from '../../kube/finding.ts';
import { oneLine, paint } from '../../system/terminal.ts';
import { wrap } from './wrap.ts';

export const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const satisfies Record<Severity, string>;

export function statement({ file, line, message }: Finding): string {
  return oneLine(file ? `${formatPlace({ file, line })}: ${message}` : message);
}

function headline(finding: Finding): string {
  const label = `${finding.severity} ${finding.rule}`;
  const text = wrap(`${label}  ${statement(finding)}`, 0, 4).join('\n');
  return text.replace(label, () => paint([COLOURS[finding.severity], 'bold'], label));
}

export function findingAsText(finding: Finding): string {
  const { file, targets = [], remedy = '' } = finding;
  const affects = targets.some((target) => target !== '.' && target !== file) ? `Affects ${truncate(targets, 8)}.` : '';
  return [headline(finding), ...wrap(affects, 2), ...wrap(remedy, 2)].join('\n');
}

const MOST_REPEATED = 5;

/** Many findings of one rule with one remedy take a line each, and share that remedy. */
export function findingsAsParagraphs(findings: readonly Finding[]): string[] {
  const groups = groupBy(findings, ({ severity, rule, remedy }) => [severity, rule, remedy].join('\n'));
  return [...groups.values()].flatMap((group) => {
    if (group.length <= MOST_REPEATED) return group.map(findingAsText);
    return [...group.map(headline), ...wrap(group[0].remedy ?? '', 2)].join('\n');
  });
}
