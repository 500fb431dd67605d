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
  for (const groups of groupBy(alike, ({ report }) => effectOf(report)).values()) {
    const largestFirst = groups.toSorted((a, b) => sizeOf(b) - sizeOf(a));
    for (const inner of groups) {
      const outer = largestFirst.find((one) => sizeOf(one) > sizeOf(inner) && includes(one.report, inner.report));
      outer?.alsoFor.push(...inner.paths);
      if (outer) folded.add(inner);
    }
  }
  return alike.filter((group) => !folded.has(group)).sort((a, b) => weightOf(b.report) - weightOf(a.report));
}
