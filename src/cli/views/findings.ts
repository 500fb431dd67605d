import { truncate } from '../../base/collections.ts';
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
