// The exceptions that let a pull-request gate pass what --accept has allowed in this run.
import { uniqueBy } from '../../base/collections.ts';
import type { Exception } from '../../project/policy.ts';
import type { Report } from '../../report/report.ts';

/** Long enough to review and merge a change, and short enough not to cover the next one for good. */
const DAYS_VALID = 30;

/** A glob that matches only this text. */
function literal(text: string): string {
  return /[*?[{]/.test(text) ? text.replace(/[\\*?[\]{}()!+@|]/g, '\\$&') : text;
}

export function exceptionsToCommit(reports: readonly Report[], now: Date): Exception[] {
  const expires = new Date(now.getTime() + DAYS_VALID * 86_400_000).toISOString().slice(0, 10);
  const exceptions = reports.flatMap(({ path, versions, findings }) => {
    const moves = versions.map(({ addon, to = 'none' }) => `${addon} to ${to}`);
    const reason = moves.length > 0 ? `Accepted for the move of ${moves.join(', ')}.` : 'Accepted with --accept.';
    return findings
      .filter(({ rule, allowedBy }) => allowedBy === 'accept' && rule !== 'removed')
      .map(({ rule, object }): Exception => ({
        rule,
        path: literal(path),
        ...(object
          ? { object: literal([object.kind, object.namespace, object.name].filter(Boolean).join('/')) }
          : versions.length === 1 && { addon: versions[0]?.addon }),
        reason,
        expires,
      }));
  });
  return uniqueBy(exceptions, (exception) => JSON.stringify(exception));
}
