import { truncate, unique } from '../../base/collections.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import { LEVELS } from '../../versions/select.ts';
import { shortVersion } from '../../versions/version.ts';
import type { OutdatedRow } from '../../workflows/check/outdated.ts';

export function outdatedAsText(rows: readonly OutdatedRow[], isComplete: boolean): string {
  const behind = rows.filter(({ latest }) => latest);
  if (behind.length === 0) {
    if (!isComplete) return 'No newer release is known.';
    return `No newer release of ${rows.length === 0 ? 'anything' : truncate(unique(rows.map(({ addon }) => addon)))}.`;
  }
  const header = ['ADDON', 'PATH', 'CURRENT', 'PATCH', 'MINOR', 'LATEST', 'RELEASE NOTES'].map((title) =>
    paint('bold', title),
  );
  const cells = (row: OutdatedRow): string[] => [
    row.addon,
    row.path,
    shortVersion(row.current ?? undefined),
    ...LEVELS.map((level) => shortVersion(row[level] ?? '-')),
    row.links[row.latest ?? ''] ?? '',
  ];
  return table([header, ...behind.map((row) => cells(row).map(oneLine))]);
}
