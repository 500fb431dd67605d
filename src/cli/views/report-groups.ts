// Which reports say the same, and are printed once.
import { groupBy } from '../../base/collections.ts';
import type { ChangedObject, Report } from '../../report/report.ts';
import { verdictOf } from '../../report/verdict.ts';

/** Targets that change alike. `report` is that of the first. */
export interface ReportGroup {
  paths: string[];
  report: Report;
  all: Report[];
  /** Targets whose reports say the same, less the change to the object that deploys it all. */
  alsoFor: string[];
}

/** Sorts reports by their verdict, and those with removals first. */
function weightOf({ findings, removed }: Report): number {
  return { blocked: 4, review: 2, clear: 0 }[verdictOf(findings)] + Number(removed.length > 0);
}

function likenessOf(report: Report): string {
  // The size in a too-large finding differs with every label that an overlay adds.
  const findings = report.findings.map((one) => (one.rule === 'too-large' ? { ...one, message: '' } : one));
  return JSON.stringify({ ...report, findings, path: '', present: [] });
}

function isDeployer({ id }: ChangedObject): boolean {
  return id.group.endsWith('.toolkit.fluxcd.io') || (id.group === 'argoproj.io' && id.kind.startsWith('Application'));
}

/** What a report says of the deployed objects. An overlay and the release that it holds agree in this. */
function effectOf(report: Report): string {
  return likenessOf({ ...report, versions: [], changed: report.changed.filter((one) => !isDeployer(one)) });
}

function includes(outer: Report, inner: Report): boolean {
  const isWithin = (pick: (report: Report) => readonly unknown[]): boolean => {
    const said = new Set(pick(outer).map((one) => JSON.stringify(one)));
    return pick(inner).every((one) => said.has(JSON.stringify(one)));
  };
  const hasEffect = inner.removed.length + inner.added.length + inner.changed.length + inner.findings.length > 0;
  return hasEffect && isWithin(({ versions }) => versions) && isWithin(({ changed }) => changed.filter(isDeployer));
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
    paths: groups.flatMap(({ paths }) => paths),
    report: { ...groups[0].report, findings },
    all: groups.flatMap(({ all }) => all),
    alsoFor: [],
  };
}

/** Groups targets that change alike, the most severe first. */
export function groupReports(reports: readonly Report[]): ReportGroup[] {
  const alike = [...groupBy(reports, likenessOf).values()].map((all): ReportGroup => ({
    paths: all.map(({ path }) => path),
    report: all[0],
    all,
    alsoFor: [],
  }));
  const sizeOf = ({ report }: ReportGroup): number => report.changed.length + report.versions.length;
  const folded = new Set<ReportGroup>();
  for (const similar of groupBy(alike, ({ report }) => effectOf(report)).values()) {
    const largestFirst = similar.toSorted((a, b) => sizeOf(b) - sizeOf(a));
    for (const inner of similar) {
      const outer = largestFirst.find((one) => sizeOf(one) > sizeOf(inner) && includes(one.report, inner.report));
      outer?.alsoFor.push(...inner.paths);
      if (outer) folded.add(inner);
    }
  }
  const kept = alike.filter((group) => !folded.has(group));
  const groups = groupBy(kept, (group) => hasOnlyRemarks(group) || group);
  return [...groups]
    .map(([key, same]) => (key === true ? joined(same) : same[0]))
    .sort((a, b) => weightOf(b.report) - weightOf(a.report));
}
