// Workflow commands, which GitHub Actions shows as annotations.
import { truncate } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { verdictOf, type Report } from '../../report/report.ts';
import { harmless, oneLine, withoutWorkflowCommands } from '../../system/terminal.ts';
import { join } from '../../tree/paths.ts';
import { describeDeployments, headingOf, summaryOf } from './outline.ts';
import { groupReports } from './report-groups.ts';

function data(text: string): string {
  return withoutWorkflowCommands(oneLine(harmless(text))).replaceAll('%', '%25');
}

function command(level: string, properties: Record<string, string | number | undefined>, message: string): string {
  const pairs = Object.entries(properties).flatMap(([key, value]) =>
    value === undefined ? [] : [`${key}=${data(String(value)).replace(/[:,]/g, encodeURIComponent)}`],
  );
  return `::${level} ${pairs.join(',')}::${data(message)}\n`;
}

/** `top` is the project's directory in the repository, where GitHub's paths start. */
export function findingAsAnnotation(
  { severity, rule, file, line, message, remedy, targets = [] }: Finding,
  top: string,
): string {
  const title = targets.length > 0 ? `${rule} in ${truncate(targets, 3)}` : rule;
  return command(
    severity === 'note' ? 'notice' : severity,
    { file: file && join(top, file), line, title },
    [message, remedy ?? []].flat().join(' '),
  );
}

export function reportsAsAnnotations(reports: readonly Report[], top: string): string {
  return groupReports(reports)
    .flatMap(({ paths, report, all }) => [
      ...report.findings.map((finding) => findingAsAnnotation({ ...finding, targets: paths }, top)),
      command(
        'notice',
        { title: headingOf(paths, report) },
        `${[describeDeployments(all) ?? [], summaryOf(report)].flat().join(': ')} Verdict: ${verdictOf(report.findings)}.`,
      ),
    ])
    .join('');
}
