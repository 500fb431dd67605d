// The short form of `list`, for a repository whose full table would not fit a terminal.
import { byText, count, groupBy, truncate, unique } from '../../base/collections.ts';
import { formatPlace } from '../../base/failure.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import { shortVersion } from '../../versions/version.ts';
import type { Survey } from '../../workflows/check/survey.ts';

export const COLUMNS = 120;
const MOST_FILES = 10;

/** Cuts out the middle, since both ends of a path or a name tell it from others. */
function shorten(text: string, width: number): string {
  const head = Math.floor((width - 1) / 3);
  return text.length <= width ? text : `${text.slice(0, head)}…${text.slice(head + 1 - width)}`;
}

/** Breaks a line between words, and indents what follows. */
export function wrap(text: string): string {
  const lines = text.match(new RegExp(`\\S.{0,${COLUMNS - 5}}(?= |$)|\\S{1,${COLUMNS - 4}}`, 'g')) ?? [];
  return lines.join('\n    ');
}

function noteOf({ lock }: View, { remote, vendored, unpinnable }: Reference): string {
  const inner = lock.chainsBelow(remote).flatMap((chain) => chain.slice(-1));
  const floats = lock.isFloating(remote) || inner.some((nested) => lock.get(nested)?.ref === 'floating');
  return vendored ? 'vendored' : unpinnable ? 'not pinnable' : floats ? 'floating' : '';
}

function reasonsAsText(references: readonly Reference[]): string[] {
  const byReason = groupBy(
    references.filter(({ unpinnable }) => unpinnable),
    // The table has the place of a computed version.
    ({ unpinnable }) => unpinnable?.replace(/, at .*:\d+$/, ''),
  );
  return [...byReason].map(([reason, group]) => {
    const addons = truncate(unique(group.map(({ remote }) => remote.addon)), 6);
    return wrap(oneLine(`Not pinnable, as ${reason}: ${addons}.`));
  });
}

/** One row for each addon and version, however many places and targets have it. */
export function summaryAsText(view: View, reached: Survey['references']): string {
  const references = [...reached.keys()];
  const cellsOf = (reference: Reference): string[] =>
    [reference.remote.addon, shortVersion(view.lock.releaseOf(reference.remote)), noteOf(view, reference)].map(oneLine);
  const rows = [...groupBy(references, (reference) => [...cellsOf(reference), reference.remote.upstream].join('\n'))]
    .sort(([a], [b]) => byText(a, b))
    .map(([, group]) => {
      const [addon = '', version = '', note = ''] = cellsOf(group[0]);
      const more = group.length > 1 ? ` +${group.length - 1}` : '';
      return {
        addon: shorten(addon, 36),
        version: shorten(version, 24),
        note,
        more,
        place: oneLine(formatPlace(group[0])),
      };
    });
  const widest = (key: 'addon' | 'version' | 'note'): number =>
    Math.max(key.length, ...rows.map((row) => row[key].length));
  const room = COLUMNS - widest('addon') - widest('version') - widest('note') - 6;
  const header = ['ADDON', 'VERSION', 'WRITTEN IN'].map((title) => paint('bold', title));
  const lines = rows.map(({ addon, version, note, more, place }) => [
    addon,
    version,
    shorten(place, room - more.length) + more,
    note && note !== 'vendored' ? paint('yellow', note) : note,
  ]);
  const total = `${count(references.length, 'reference')} in ${count(unique([...reached.values()].flat()).length, 'target')}`;
  const footer = `${total}. +N counts further places. \`addonpin list --verbose\` shows each one.`;
  return [table([header, ...lines]), '', ...reasonsAsText(references), footer].join('\n');
}

export function copiesAsText(copies: readonly Finding[], verbose = false): string {
  const files = copies.map(({ file = '' }) => oneLine(file));
  const shown = verbose ? files : files.slice(0, MOST_FILES).map((file) => shorten(file, COLUMNS - 2));
  const more = files.length > shown.length ? [`and ${files.length - shown.length} more, which --verbose shows`] : [];
  const heading = 'These files look like downloaded copies. `addonpin pin --url URL FILE` adopts one:';
  return [heading, ...[...shown, ...more].map((line) => `  ${line}`)].join('\n');
}
