// The addons that failed while a command went on with the others.
import { fstatSync } from 'node:fs';
import { currentContext } from '../../base/context.ts';
import { describeFailure, Failure } from '../../base/failure.ts';
import type { Report } from '../../report/report.ts';
import { log, logFailure } from '../../system/terminal.ts';
import type { AddonFailure } from '../../workflows/plan/result.ts';
import { runAsJson } from './reports.ts';
import { reportsAsText } from './text.ts';

export function failureAsLine({ addon, message, place }: AddonFailure): string {
  return `${addon} failed: ${describeFailure(new Failure(message, { place }))}`;
}

/** Removes the quoted finding from a refusal, because the report printed above already shows it. */
function withoutFinding(message: string, reports: readonly Report[]): string {
  const errors = reports.flatMap(({ findings }) => findings).filter(({ severity }) => severity !== 'note');
  const quoted = errors.find((finding) => message.includes(finding.message));
  if (!quoted) return message;
  return `${message.slice(0, message.indexOf(quoted.message))}The change is refused for ${quoted.rule}, as reported above.`;
}

/** If stderr is read apart from the report, the refusal keeps its full text. */
export function refusalAfterReport(message: string, reports: readonly Report[]): string {
  const { stdout, stderr } = currentContext();
  const [out, error] = [stdout, stderr].map(({ fd }) => (fd === undefined ? undefined : fstatSync(fd)));
  const isOneStream = out?.ino && out.ino === error?.ino && out.dev === error.dev;
  return isOneStream ? withoutFinding(message, reports) : message;
}

/** A refusal speaks for a whole command, but here the command went on. */
function remedyOf({ addon, remedy }: AddonFailure): string | undefined {
  return remedy?.replace(/^Nothing was changed\./, () => `${addon} stays as it was.`);
}

export function failureAsJson(failure: AddonFailure): object {
  const { addon, upstream, message, place, reports } = failure;
  return {
    addon,
    upstream,
    message,
    remedy: remedyOf(failure),
    file: place?.file,
    line: place?.line,
    ...runAsJson({ reports, failure: message }),
  };
}

/** The report on a refused change goes to stderr with its refusal, apart from the report on what is written. */
export function logFailures(failures: readonly AddonFailure[], withReports: boolean): void {
  for (const failure of failures) {
    if (withReports && failure.reports.length > 0) log(`\n${reportsAsText(failure.reports)}\n`);
    const message = withReports ? withoutFinding(failure.message, failure.reports) : failure.message;
    logFailure([failureAsLine({ ...failure, message }), remedyOf(failure) ?? []].flat().join('\n'));
  }
}
