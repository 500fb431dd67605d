// Prints the result for each branch.
import { count } from '../../base/collections.ts';
import { describeFailure } from '../../base/failure.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import type { BranchResult } from '../../workflows/hydrate/result.ts';
import { findingAsText } from './findings.ts';

const STATES: Record<BranchResult['state'], string> = {
  committed: 'new commit',
  unchanged: 'same manifests; only the note advances',
  overtaken: 'skipped: a later dry commit or later settings apply',
  gated: 'not written: its report fails --fail-on',
  current: 'up to date',
  behind: 'behind its source',
  edited: 'edited by hand',
  promoted: 'advanced to the staged commit',
  ready: 'would advance to the staged commit',
  failed: 'not written',
};

/** The states that give exit code 1. */
export function needsAttention(state: BranchResult['state']): boolean {
  return ['gated', 'behind', 'edited'].includes(state);
}

export function resultsAsJson(results: readonly BranchResult[]): object[] {
  return results.map(({ reports: _reports, failure, ...result }) => ({
    ...result,
    error: failure && describeFailure(failure),
  }));
}

export function resultsAsText(results: readonly BranchResult[]): string {
  const rows = results.map(({ branch, apps, state, commit = '', drySha }) => {
    const isBad = state === 'failed' || needsAttention(state);
    const words = state === 'failed' && commit ? 'pushed without its note' : STATES[state];
    return [
      oneLine(branch),
      commit.slice(0, 7),
      drySha?.slice(0, 7) ?? '',
      apps.length > 3 ? count(apps.length, 'app') : oneLine(apps.join(', ')),
      isBad ? paint('red', words) : words,
    ];
  });
  const findings = results.flatMap((result) => result.findings.map(findingAsText));
  return [
    table([['BRANCH', 'COMMIT', 'DRY', 'APPS', ''].map((title) => paint('bold', title)), ...rows]),
    ...findings,
  ].join('\n\n');
}
