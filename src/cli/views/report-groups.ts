// Which reports say the same, and are printed once.
import { groupBy, unique } from '../../base/collections.ts';
import { verdictOf, type Report } from '../../report/report.ts';

/** Targets that change alike. `report` is that of the first. */
export interface ReportGroup {
  paths: string[];
  report: Report;
  all: Report[];
}

/** Sorts reports by their verdict, and those with removals first. */
function weightOf({ findings, removed }: Report): number {
  return { blocked: 4, review: 2, clear: 0 }[verdictOf(findings)] + Number(removed.length > 0);
}

function likenessOf(report: Report): string {
  // The size in a too-large finding differs with every label that an overlay adds.
  const findings = report.findings.map((finding) =>
    finding.rule === 'too-large' ? { ...finding, message: '' } : finding,
  );
  return JSON.stringify({ ...report, findings, path: '', otherPaths: [], deployment: '', cluster: '', present: [] });
}

/** Whether nothing changes in the target, and each finding names its own file. */
function hasOnlyRemarks({ report }: ReportGroup): boolean {
  const { versions, removed, added, changed, findings, isRendered } = report;
  const isStill = isRendered && versions.length + removed.length + added.length + changed.length === 0;
  return isStill && findings.length > 0 && findings.every(({ file, severity }) => file && severity !== 'error');
}

function joined(groups: readonly [ReportGroup, ...ReportGroup[]]): ReportGroup {
  const findings = groups.flatMap(({ report }) => report.findings);
  return {
    paths: unique(groups.flatMap(({ paths }) => paths)),
    report: { ...groups[0].report, findings },
    all: groups.flatMap(({ all }) => all),
  };
}

/** Groups targets that change alike, the most severe first. */
export function groupReports(reports: readonly Report[]): ReportGroup[] {
  const alike = [...groupBy(reports, likenessOf).values()].map((all): ReportGroup => ({
    paths: unique(all.map(({ path }) => path)),
    report: all[0],
    all,
  }));
  const groups = groupBy(alike, (group) => hasOnlyRemarks(group) || group);
  return [...groups]
    .map(([key, same]) => (key === true ? joined(same) : same[0]))
    .sort((a, b) => weightOf(b.report) - weightOf(a.report));
}
