// Prints a plan's file changes as a list or as a diff.
import { count, groupBy, truncate } from '../../base/collections.ts';
import type { Vendored } from '../../project/lock.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import type { Change } from '../../tree/draft.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';
import { movesIn } from '../../workflows/plan/guards.ts';
import type { PlanResult } from '../../workflows/plan/result.ts';
import { limit } from './changed-lines.ts';
import { findingAsText } from './findings.ts';
import { wrap } from './wrap.ts';

const MOST_FILES = 8;
const MOST_NOTES = 3;

export interface FileAction {
  action: 'create' | 'edit' | 'move' | 'copy' | 'delete';
  path: string;
  from?: string;
}

export function fileActions(changes: readonly Change[]): FileAction[] {
  const origins = new Set(changes.map(({ origin }) => origin));
  const moves = new Set(movesIn(changes));
  return changes.flatMap((change): FileAction[] => {
    const { path, before, after, origin } = change;
    if (!after) return origins.has(path) ? [] : [{ action: 'delete', path }];
    if (before || !origin) return [{ action: before ? 'edit' : 'create', path }];
    return [{ action: moves.has(change) ? 'move' : 'copy', path, from: origin }];
  });
}

/** A vendored directory takes one line, however many files it has. */
function actionsAsText(changes: readonly Change[], vendored: readonly Vendored[], most: number): string {
  const groups = groupBy(
    fileActions(changes),
    ({ action, path }) => `${action} ${vendoredDirectoryOf(vendored, path) ?? path}`,
  );
  const rows = [...groups.values()].map((group) => {
    const [{ action, path, from }] = group;
    if (group.length > 1) {
      return [action, oneLine(`${vendoredDirectoryOf(vendored, path)}/ (${count(group.length, 'file')})`)];
    }
    return [action, oneLine(from ? `${from} -> ${path}` : path)];
  });
  const lines = limit(table(rows).split('\n'), most);
  return lines.flatMap((line) => wrap(line, 2, 10)).join('\n');
}

/** Leaves out moved and copied files, which may hold secrets, and vendored files. Hides secret values in the rest. */
export async function unifiedDiff({ changes, vendored }: PlanResult): Promise<string> {
  const [{ structuredPatch, formatPatch, FILE_HEADERS_ONLY }, { withHiddenValues }] = await Promise.all([
    import('diff'),
    import('../../secrets/files.ts'),
  ]);
  const origins = new Set(changes.map(({ origin }) => origin));
  const shown = changes.filter(
    ({ path, origin, before, after }) =>
      !origin &&
      !origins.has(path) &&
      !vendoredDirectoryOf(vendored, path) &&
      (before?.length ?? 0) + (after?.length ?? 0) < 1_000_000,
  );
  const patch = async ({ path, before, after }: Change): Promise<string> => {
    const texts = [before?.toString() ?? '', after?.toString() ?? ''] as const;
    const names = [before ? `a/${path}` : '/dev/null', after ? `b/${path}` : '/dev/null'] as const;
    // The real texts are compared, so that a line whose hidden value changes is still marked.
    const real = structuredPatch(...names, ...texts, undefined, undefined, { context: 3 });
    const [old = [], next = []] = (await withHiddenValues(path, texts)).map((text) => text.split('\n'));
    const hunks = real.hunks.map((hunk) => {
      let [oldLine, newLine] = [hunk.oldStart - 1, hunk.newStart - 1];
      const lines = hunk.lines.map((line) => {
        if (line.startsWith('-')) return `-${old[oldLine++]}`;
        if (line.startsWith('+')) return `+${next[newLine++]}`;
        if (!line.startsWith(' ')) return line;
        const [was, now] = [old[oldLine++], next[newLine++]];
        return ` ${line === ` ${was}` ? now : was}`;
      });
      return { ...hunk, lines };
    });
    return formatPatch({ ...real, hunks }, FILE_HEADERS_ONLY);
  };
  return (await Promise.all(shown.map(patch))).join('');
}

function paintDiff(diff: string): string {
  const colours = { '+': 'green', '-': 'red', '@': 'cyan' } as const;
  return diff
    .trimEnd()
    .replace(/^([-+@])[^\r\n]*/gm, (line, sign: keyof typeof colours) => paint(colours[sign], oneLine(line)));
}

export function planAsText(
  { changes, notes, unchanged, vendored }: PlanResult,
  diff: string | undefined,
  verbose = false,
): string {
  const heading = paint('bold', diff === undefined ? 'Files' : 'Files (dry run: nothing was written)');
  // A dry run lists every file, since its purpose is to show what would be written.
  const actions = actionsAsText(changes, vendored, verbose || diff !== undefined ? Infinity : MOST_FILES);
  const files = changes.length > 0 ? `${heading}\n${actions}` : 'No file needs to change.';
  const proof = unchanged.length > 0 ? wrap(`Proven to render as before: ${truncate(unchanged)}.`) : [];
  const remarks = [...groupBy(notes, ({ severity, rule }) => `${severity} ${rule}`).values()].map((same) =>
    limit(same.map(findingAsText), verbose ? Infinity : MOST_NOTES).join('\n'),
  );
  return [...remarks, [files, ...proof].join('\n'), ...(diff ? [paintDiff(diff)] : [])].join('\n\n');
}
