// What `update --branches` and `--pr` did with each branch.
import { unique } from '../../base/collections.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import type { BranchesResult } from '../../workflows/branches/branches.ts';
import { titleOf } from '../../workflows/branches/steps.ts';
import type { PlanResult } from '../../workflows/plan/result.ts';
import { failureAsJson, failureAsLine } from './failures.ts';
import { findingAsText } from './findings.ts';
import { fileActions } from './plan.ts';
import { runAsJson } from './reports.ts';
import { verdictOfRun, type Run } from './run.ts';

export function runOfStep({ reports, notes, unchanged, refusal }: PlanResult): Run {
  return { reports, notes, unchanged, failure: refusal?.message };
}

/** All steps as one run. */
export function runOfBranches({ branches, notes, failures }: BranchesResult): Run {
  const runs = branches.map(({ result }) => runOfStep(result));
  return {
    reports: runs.flatMap(({ reports }) => reports),
    notes: [...notes, ...runs.flatMap((run) => run.notes ?? [])],
    failure: [...failures.map(failureAsLine), ...runs.flatMap(({ failure }) => failure ?? [])].join(' ') || undefined,
  };
}

export function branchesAsJson(outcome: BranchesResult): object {
  const { branches, withdrawn, notes, failures, warnings } = outcome;
  return {
    verdict: verdictOfRun(runOfBranches(outcome)),
    branches: branches.map(({ result, ...branch }) => ({
      ...branch,
      ...runAsJson(runOfStep(result)),
      files: fileActions(result.changes),
      findings: result.notes,
    })),
    withdrawn,
    findings: notes,
    warnings,
    failures: failures.length > 0 ? failures.map(failureAsJson) : undefined,
  };
}

export function branchesAsText(outcome: BranchesResult, isDryRun = false): string {
  const rows = outcome.branches.map((branchResult) => {
    const { branch, action, reason, pullRequest: request, result } = branchResult;
    if (reason) return [branch, 'left alone', oneLine(`because ${reason}`)];
    const link = request
      ? `, ${request.isDraft ? 'draft ' : ''}pull request ${request.action} ${request.url ?? ''}`
      : '';
    return [branch, action, oneLine(`${titleOf(branchResult)} (${verdictOfRun(runOfStep(result))})${link}`.trimEnd())];
  });
  for (const { branch, closed } of outcome.withdrawn) {
    rows.push([
      branch,
      'deleted',
      oneLine(`Its step is no longer needed${closed ? `, pull request closed ${closed}` : ''}`),
    ]);
  }
  const heading = paint('bold', isDryRun ? 'Branches (dry run: nothing was written)' : 'Branches');
  const notes = unique((runOfBranches(outcome).notes ?? []).map(findingAsText));
  // An addon that failed may well need its branch changed.
  const nothing = outcome.failures.length > 0 ? [] : ['No branch needs to change.'];
  return [...notes, ...(rows.length > 0 ? [`${heading}\n${table(rows, '  ')}`] : nothing)].join('\n\n');
}
