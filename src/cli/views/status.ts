// `status` as a table. Targets and neighbouring waves that are alike share a row, so that a fleet fits one screen.
import { count, groupBy, unique } from '../../base/collections.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import type { Status, TargetStatus, WaveStatus } from '../../workflows/status/status.ts';
import { wrap } from './list-summary.ts';
import { escapeMarkdown, withCode } from './markdown.ts';

const NOTHING = 'No remote references.';

interface Row {
  waves: WaveStatus[];
  targets: TargetStatus[];
}

function stateOf({ version, staged, synced }: TargetStatus): string {
  return JSON.stringify({ version, staged, synced });
}

function rowsOf(waves: readonly WaveStatus[], verbose: boolean): Row[] {
  const rows: Row[] = [];
  let last: string | undefined;
  for (const wave of waves) {
    const groups = groupBy(wave.targets, (target) => (verbose ? target : stateOf(target)));
    const isUniform = !verbose && groups.size === 1 && wave.name !== undefined;
    const key = isUniform ? JSON.stringify([...groups.keys(), wave.waiting, wave.next]) : undefined;
    const row = key && key === last ? rows.at(-1) : undefined;
    row?.waves.push(wave);
    row?.targets.push(...wave.targets);
    if (!row) rows.push(...[...groups.values()].map((targets) => ({ waves: [wave], targets })));
    last = key;
  }
  return rows;
}

/** The day on which the last of the targets got the version. */
function dayOf(dates: readonly (string | null | undefined)[]): string {
  return dates.every(Boolean) ? (dates.toSorted().at(-1)?.slice(0, 10) ?? '') : '-';
}

function cellsOf(addon: string, { waves, targets }: Row): Record<string, string> {
  const [{ version = '', staged, synced } = {}] = targets as Partial<TargetStatus>[];
  const names = targets.flatMap(({ path, applications }) => (applications?.[0] ? applications : path));
  const onBranch = (release: string | null | undefined): string => (release === null ? 'none' : (release ?? ''));
  return {
    Addon: addon,
    Wave: unique([waves[0]?.name ?? '', waves.at(-1)?.name ?? '']).join(' to '),
    Targets: names.length === 1 ? names.join() : count(names.length, 'target'),
    Source: version,
    Since: dayOf(targets.map(({ since }) => since)),
    Staged: onBranch(staged),
    Synced: onBranch(synced),
    'Synced since': synced ? dayOf(targets.map(({ syncedSince }) => syncedSince)) : '',
  };
}

/** The header and the rows, without the columns that no row fills, and a line for each thing that waits. */
function layoutOf({ addons }: Status, verbose: boolean) {
  const nameOf = ({ addon, upstream }: Status['addons'][number]): string =>
    addons.some((other) => other.addon === addon && other.upstream !== upstream) ? upstream : addon;
  const cells = addons.flatMap((entry) =>
    rowsOf(entry.waves, verbose).map((row, index) => cellsOf(index === 0 ? nameOf(entry) : '', row)),
  );
  const header = Object.keys(cells[0] ?? {}).filter((title) => cells.some((row) => row[title]));
  const steps = addons.flatMap((entry) => {
    const sentencesOf = ({ waiting, next }: WaveStatus): string =>
      [waiting, next && `\`addonpin update\` gives it ${next}.`].filter(Boolean).join(' ');
    return [...groupBy(entry.waves.filter(sentencesOf), sentencesOf)].map(([text, waves]) => {
      const names = waves.flatMap(({ name }) => name ?? (entry.waves.length > 1 ? 'no wave' : [])).join(', ');
      return `${nameOf(entry)}${names && ` in ${names}`}: ${text}`;
    });
  });
  return { header, rows: cells.map((row) => header.map((title) => row[title] ?? '')), steps };
}

export function statusAsText(status: Status, verbose = false): string {
  const { header, rows, steps } = layoutOf(status, verbose);
  if (rows.length === 0) return NOTHING;
  const lines = table([
    header.map((title) => paint('bold', title.toUpperCase())),
    ...rows.map((row) => row.map(oneLine)),
  ]);
  return [lines, steps.map((step) => wrap(oneLine(step))).join('\n') || 'Nothing waits.'].join('\n\n');
}

export function statusAsMarkdown(status: Status, verbose = false): string {
  const { header, rows, steps } = layoutOf(status, verbose);
  const lines = [header, header.map(() => '---'), ...rows.map((row) => row.map(escapeMarkdown))];
  const items = [...steps, ...status.findings.map(({ message }) => message)].map((text) => `- \u200B${withCode(text)}`);
  const body = rows.length > 0 ? lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n') : NOTHING;
  return ['### What runs where', body, items.join('\n') || 'Nothing waits.'].join('\n\n');
}
