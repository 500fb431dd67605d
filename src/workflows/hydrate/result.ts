import { Failure } from '../../base/failure.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Report } from '../../report/report.ts';
import type { Group } from './app-index.ts';

type Written = 'committed' | 'unchanged' | 'promoted';
type NotWritten = 'current' | 'overtaken' | 'gated' | 'behind' | 'edited' | 'ready' | 'failed';

/** What `hydrate` or `promote --branch` did to one branch. */
export interface BranchResult {
  branch: string;
  apps: string[];
  state: Written | NotWritten;
  drySha?: string | undefined;
  commit?: string | undefined;
  reports: Report[];
  findings: Finding[];
  failure?: Failure | undefined;
}

/** A branch counts as failed until a later step gives it another state. */
export function initialResult(branch: string, group: Group): BranchResult {
  return { branch, apps: group.map(({ name }) => name), state: 'failed', reports: [], findings: [] };
}
