import type { Report } from '../../report/report.ts';

export function reportsAsJson(reports: readonly Report[]): object[] {
  return reports.map(({ path, versions, removed, added, changed, images, findings }) => ({
    path,
    versions: versions.map(({ addon, from = null, to = null }) => ({ addon, from, to })),
    removed: removed.map(({ id }) => id),
    added,
    changed: changed.map(({ id, fields }) => ({ ...id, fields })),
    images,
    findings,
  }));
}
