import type { Finding } from '../kube/finding.ts';

export type Verdict = 'blocked' | 'review' | 'clear';

export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some(({ severity }) => severity === 'error')) return 'blocked';
  return findings.some(({ severity }) => severity === 'warning') ? 'review' : 'clear';
}
