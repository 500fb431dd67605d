// The addons that failed while a command went on with the others.
import { describeFailure, Failure } from '../../base/failure.ts';
import { log, logFailure } from '../../system/terminal.ts';
import type { AddonFailure } from '../../workflows/plan/result.ts';
import { runAsJson } from './reports.ts';
import { reportsAsText } from './text.ts';

export function failureAsLine({ addon, message, place }: AddonFailure): string {
  return `${addon} failed: ${describeFailure(new Failure(message, { place }))}`;
}

export function failureAsJson({ addon, upstream, message, remedy, place, reports }: AddonFailure): object {
  return {
    addon,
    upstream,
    message,
    remedy,
    file: place?.file,
    line: place?.line,
    ...runAsJson({ reports, failure: message }),
  };
}

/** The report on a refused change goes to stderr with its refusal, apart from the report on what is written. */
export function logFailures(failures: readonly AddonFailure[], withReports: boolean): void {
  for (const failure of failures) {
    if (withReports && failure.reports.length > 0) log(`\n${reportsAsText(failure.reports)}\n`);
    logFailure([failureAsLine(failure), failure.remedy ?? []].flat().join('\n'));
  }
}
