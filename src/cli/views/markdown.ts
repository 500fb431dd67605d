import { structuredPatch } from 'diff';
import { count, truncate, unique } from '../../base/collections.ts';
import { describeObject, objectKey } from '../../kube/identity.ts';
import type { ChangedObject, Report } from '../../report/report.ts';
import { withoutPlaceholders } from '../../secrets/values.ts';
import { harmless, oneLine, withoutWorkflowCommands } from '../../system/terminal.ts';
import { isBookkeeping, limit } from './changed-lines.ts';
import { objectAsYaml } from './object-yaml.ts';
import { findingSections, outlineOf, type Detail, type Section } from './outline.ts';
import { groupReports, type ReportGroup } from './report-groups.ts';
import { groundsOf, verdictOfRun, type Run } from './run.ts';

// The changed objects as a unified diff of their YAML.

/** Comparing takes time by the square of this, and a longer diff would not fit a comment. */
const MOST_EDITS = 2000;

/** At most `most` lines below the object's name. Empty if only secrets or a CRD's schema differ. */
function objectDiff({ id, sides }: ChangedObject, most: number): string[] {
  if (!sides) return [];
  const [old = '', next = ''] = sides().map((body) => objectAsYaml(body));
  const patch = structuredPatch('', '', old, next, undefined, undefined, { context: 3, maxEditLength: MOST_EDITS });
  const lines = patch?.hunks.flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines.map(withoutPlaceholders),
  ]) ?? ['… too many lines differ to show them'];
  return lines.length > 0 ? [`# ${describeObject(id)}`, ...limit(lines, most)] : [];
}

/** GitHub's limit on a comment, less the final newline. */
const COMMENT_LIMIT = 65_535;
const LONGEST_LINE = 1000;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

interface MarkdownDetail extends Detail {
  /** How many lines of diff a changed object gets, and how many if only its version labels change. */
  diff?: { most: number; mostOfLabels: number };
}

function shortened(line: string): string {
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

function collapsed(title: string, body: string): string {
  return `<details><summary>${title}</summary>\n\n${body}\n\n</details>`;
}

/** Escapes markup, and adds a zero-width space wherever a git host would create a link, mention or CI command. */
export function escapeMarkdown(text: string): string {
  return shortened(oneLine(harmless(text)))
    .replace(/@|#|:(?=\/\/|:)|\bwww(?=\.)/gi, '$&\u200B')
    .replace(/[\\`*_[\]|~$]/g, '\\$&')
    .replace(/[&<>]/g, (character) => ENTITIES[character] ?? '');
}

/** Each of `links` becomes a link under the name of its file, and the text around them is escaped. */
function withLinks(text: string, links: readonly string[]): string {
  const link = links.find((link) => text.includes(link));
  if (!link) return escapeMarkdown(text);
  const address = link.replace(/[()&]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
  const label = escapeMarkdown(link.slice(link.lastIndexOf('/') + 1));
  return text
    .split(link)
    .map((part) => withLinks(part, links))
    .join(`[${label}](${address})`);
}

function sectionAsMarkdown({ title, tone, lines, remedy, links = [] }: Section): string {
  const items = lines.map((line) => {
    const [, indent = '', sign, rest = ''] = /^( {4})?(?:([-+~]) )?(.*)$/s.exec(line) ?? [];
    const lead = title === 'Images' && sign !== '~' ? (sign === '+' ? 'new: ' : 'gone: ') : '';
    return `${indent && '  '}- ${lead}${withLinks(rest, links).replace(/^([-+=]|\d+(?=[.)]))/, '\u200B$1')}`;
  });
  const body = [items.join('\n'), ...(remedy ? [withLinks(remedy, links)] : [])].join('\n\n');
  const isDetail = tone === 'note' || title === 'Added';
  return isDetail ? collapsed(title, body) : `**${title}**\n\n${body}`;
}

function diffAsMarkdown({ changed }: Report, { diff }: MarkdownDetail): string[] {
  if (!diff) return [];
  const diffs = changed
    .toSorted((a, b) => Number(isBookkeeping(a)) - Number(isBookkeeping(b)))
    .map((one) => ({ one, most: isBookkeeping(one) ? diff.mostOfLabels : diff.most }))
    .map(({ one, most }) => (most > 0 ? objectDiff(one, most) : []))
    .filter((lines) => lines.length > 0);
  if (diffs.length === 0) return [];
  const asText = (line: string): string => shortened(withoutWorkflowCommands(oneLine(harmless(line))));
  const body = diffs.map((lines) => lines.map(asText).join('\n')).join('\n\n');
  // No run of backticks in an object may close the block.
  const fence = '`'.repeat((body.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2) + 1);
  const title = `Diff of ${count(diffs.length, 'object')}, without secrets and CRD schemas`;
  return [collapsed(title, `${fence}diff\n${body}\n${fence}`)];
}

function countUnchanged({ present, added, changed, isRendered }: Report): number {
  const touched = new Set([...added, ...changed.map(({ id }) => id)].map(objectKey));
  return isRendered ? unique(present.map(objectKey)).filter((key) => !touched.has(key)).length : 0;
}

function groupAsMarkdown(group: ReportGroup, detail: MarkdownDetail): string {
  const { heading, summary, sections } = outlineOf(group, { ...detail, hasDiff: detail.diff !== undefined });
  const [unchanged = 0, other] = unique(group.all.map(countUnchanged));
  const rest = unchanged > 0 && other === undefined ? ` Unchanged: ${count(unchanged, 'object')}.` : '';
  return [
    `### ${escapeMarkdown(heading)}`,
    escapeMarkdown(summary) + rest,
    ...sections.map(sectionAsMarkdown),
    ...diffAsMarkdown(group.report, detail),
  ].join('\n\n');
}

/** The verdict, and what holds for the whole run. */
function leadOf(run: Run): string {
  const { reports, notes = [], unchanged = [], failure } = run;
  const verdict = verdictOfRun(run);
  const isExplained = verdict === verdictOfRun({ reports, notes });
  return [
    [`**Verdict: ${verdict}.**`, ...groundsOf(run)].join(' '),
    ...(failure && !isExplained ? [escapeMarkdown(failure)] : []),
    ...(['error', 'warning'] as const).flatMap((one) =>
      findingSections(notes, one, 3).slice(0, 5).map(sectionAsMarkdown),
    ),
    ...findingSections(
      notes.filter(({ rule }) => ['fixed', 'urgent', 'held'].includes(rule)),
      'note',
      Infinity,
    ).map(sectionAsMarkdown),
    ...(reports.length === 0 ? ['No target changes.'] : []),
    ...(unchanged.length > 0 ? [`Proven to render as before: ${escapeMarkdown(truncate(unchanged, 12))}.`] : []),
  ].join('\n\n');
}

const DETAILS: readonly MarkdownDetail[] = [
  { most: 15, diff: { most: 400, mostOfLabels: 40 } },
  { most: 15, diff: { most: 100, mostOfLabels: 0 } },
  { most: 15, diff: { most: 25, mostOfLabels: 0 } },
  { most: 15 },
  { most: 3, mostUrgent: 100 },
  { most: 0, mostUrgent: 10 },
];

/** To fit a comment, drops diffs first, then other detail, and then whole reports, starting with the least severe. */
export function runAsMarkdown(run: Run, verbose = false): string {
  const [lead, groups] = [leadOf(run), groupReports(run.reports)];
  const everything = [{ most: Infinity, diff: { most: Infinity, mostOfLabels: Infinity } }, { most: Infinity }];
  let blocks: string[] = [];
  for (const detail of [...(verbose ? everything : []), ...DETAILS]) {
    blocks = [];
    // Room is kept for the line that counts the reports that did not fit.
    let size = Buffer.byteLength(lead) + 200;
    for (const group of groups) {
      const block = groupAsMarkdown(group, detail);
      size += Buffer.byteLength(block) + 2;
      if (size > COMMENT_LIMIT) break;
      blocks.push(block);
    }
    if (blocks.length === groups.length) return [lead, ...blocks].join('\n\n');
  }
  return [
    lead,
    ...blocks,
    `**${count(groups.length - blocks.length, 'more report')} did not fit.** Run the command with \`--format text\` for all.`,
  ].join('\n\n');
}
