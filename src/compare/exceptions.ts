// Lets the findings pass that an exception in .addonpinrc or --accept allows.
import { bySeverity, type Finding } from '../kube/finding.ts';
import { objectKey } from '../kube/identity.ts';
import type { Config } from '../project/config-schema.ts';
import { exceptionsFor, inForce, type Exception } from '../project/policy.ts';
import type { Report, ReportFinding } from '../report/report.ts';

export interface Allowances {
  config: Config;
  accept?: readonly string[] | undefined;
  /** The paths by which an exception can name the target, if they are not the report's own. */
  paths?: readonly string[];
}

/**
 * A finding does not say which addon caused it. So where several addons move, an exception for an addon has to cover
 * them all, or name the object.
 */
function exceptionsOf(
  { rule, object }: Finding,
  { path, otherPaths = [], versions }: Report,
  { config, paths = [path, ...otherPaths] }: Allowances,
): Exception[] {
  return paths.flatMap((path) => {
    const byAddon = versions.map(({ addon, upstream = addon }) =>
      exceptionsFor(config, rule, path, { addon, upstream }, object),
    );
    const ofAddons = byAddon
      .flat()
      .filter((exception) => exception.object ?? byAddon.every((some) => some.includes(exception)));
    return [...exceptionsFor(config, rule, path, undefined, object), ...ofAddons];
  });
}

/** The finding as a note, if --accept names its rule. */
export function withAccepted(finding: Finding, accept: readonly string[] = []): ReportFinding {
  if (finding.severity === 'note' || !accept.includes(finding.rule)) return finding;
  const remedy = [`Allowed by --accept ${finding.rule}.`, finding.remedy ?? []].flat().join(' ');
  return { ...finding, severity: 'note', allowedBy: 'accept', acceptedSeverity: finding.severity, remedy };
}

function judge(finding: Finding, report: Report, allowances: Allowances): ReportFinding {
  const exceptions = finding.severity === 'note' ? [] : exceptionsOf(finding, report, allowances);
  const current = inForce(exceptions);
  if (current) {
    const remedy = `Allowed${current.expires ? ` until ${current.expires}` : ''}: ${current.reason}`;
    return { ...finding, severity: 'note', allowedBy: 'exception', remedy };
  }
  const expiry = exceptions[0] ? ` Its exception expired on ${exceptions[0].expires}.` : '';
  return withAccepted({ ...finding, message: finding.message + expiry }, allowances.accept);
}

/** The report with each allowed finding as a note, which fails no gate and does not count for the verdict. */
export function withExceptions(report: Report, allowances: Allowances): Report {
  const judged = report.findings.map((finding) => judge(finding, report, allowances));
  const losses = new Map(
    judged.flatMap(({ rule, object, allowedBy }) =>
      rule === 'data-loss' && object && allowedBy ? [[objectKey(object), allowedBy]] : [],
    ),
  );
  // Whoever allows the loss of an object's data has allowed the object's removal.
  const findings = judged.map((finding): ReportFinding => {
    const allowedBy = finding.rule === 'removed' && finding.object && losses.get(objectKey(finding.object));
    return allowedBy ? { ...finding, severity: 'note', allowedBy } : finding;
  });
  return { ...report, findings: findings.sort(bySeverity) };
}
