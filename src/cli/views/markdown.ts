// Reports as a comment on a pull request.
import { count, memoize, truncate, unique } from '../../base/collections.ts';
import { objectKey } from '../../kube/identity.ts';
import type { Report } from '../../report/report.ts';
import { harmless, oneLine, withoutWorkflowCommands } from '../../system/terminal.ts';
import { limit, SEE_VERBOSE } from './changed-lines.ts';
import { objectDiffs } from './object-diff.ts';
import { findingSections, outlineOf, type Detail, type Section } from './outline.ts';
import { groupReports, type ReportGroup } from './report-groups.ts';
import { groundsOf, splitAtCode, verdictOfRun, type Run } from './run.ts';

/** GitHub's limit on a comment, less the final newline. */
const COMMENT_LIMIT = 65_535;
/** Diffs may not make a comment longer than this. */
const READABLE = 16_000;
const LONGEST_LINE = 1000;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

interface MarkdownDetail extends Detail {
  /** How many lines of diff an object gets, and how many characters a report. */
  diff?: { lines: number; characters: number };
  /** The size of a comment with this much detail, if it is less than a host allows. */
  size?: number;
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

export function withCode(text: string): string {
  // Secrets are hidden first, since one may contain backticks.
  return splitAtCode(shortened(oneLine(harmless(text))))
    .map((part, index) => (index % 2 ? `\`${part}\`` : escapeMarkdown(part)))
    .join('');
}

/** Each of `links` becomes a link under the name of its file, and the text around them is escaped. */
function withLinks(text: string, links: readonly string[]): string {
  const link = links.find((link) => text.includes(link));
  if (!link) return withCode(text);
  const address = link.replace(/[()&]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
  const label = escapeMarkdown(link.slice(link.lastIndexOf('/') + 1));
  return text
    .split(link)
    .map((part) => withLinks(part, links))
    .join(`[${label}](${address})`);
}

function sectionAsMarkdown({ title, lines, remedy, links = [] }: Section): string {
  const items = lines.map((line) => {
    const [, indent = '', sign, rest = ''] = /^( {4})?(?:([-+~]) )?(.*)$/s.exec(line) ?? [];
    const lead = title === 'Images' && sign !== '~' ? (sign === '+' ? 'new: ' : 'gone: ') : '';
    return `${indent && '  '}- ${lead}${withLinks(rest, links).replace(/^([-+=]|\d+(?=[.)]))/, '\u200B$1')}`;
  });
  const body = [items.join('\n'), ...(remedy ? [withLinks(remedy, links)] : [])].join('\n\n');
  return title.startsWith('note fixed') ? collapsed(title, body) : `**${title}**\n\n${body}`;
}

function diffAsMarkdown(diffs: readonly string[][], diff: NonNullable<MarkdownDetail['diff']>): string[] {
  if (diffs.length === 0) return [];
  const asText = (line: string): string => shortened(withoutWorkflowCommands(oneLine(harmless(line))));
  const texts = diffs.map((lines) => limit(lines, diff.lines).map(asText).join('\n'));
  // The shortest diffs are shown first, so that one Grafana dashboard does not crowd out ten small settings.
  let size = 0;
  const fitting = new Set(
    texts.toSorted((a, b) => a.length - b.length).filter(({ length }) => (size += length) <= diff.characters),
  );
  const shown = texts.filter((text) => fitting.has(text));
  const rest = diffs.length - shown.length;
  const body = [...shown, ...(rest > 0 ? [`… and ${count(rest, 'more object')} ${SEE_VERBOSE}`] : [])].join('\n\n');
  // No run of backticks in an object may close the block.
  const fence = '`'.repeat((body.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2) + 1);
  const title = `Diff of ${count(diffs.length, 'object')}, without secrets, CRD schemas and version labels`;
  return [collapsed(title, `${fence}diff\n${body}\n${fence}`)];
}

function countUnchanged({ present, added, changed, isRendered }: Report): number {
  const touched = new Set([...added, ...changed.map(({ id }) => id)].map(objectKey));
  return isRendered ? unique(present.map(objectKey)).filter((key) => !touched.has(key)).length : 0;
}

function groupAsMarkdown(group: ReportGroup, detail: MarkdownDetail, diffs: () => string[][]): string {
  const { heading, summary, sections, footnote } = outlineOf(group, { ...detail, hasDiff: detail.diff !== undefined });
  const [unchanged = 0, other] = unique(group.all.map(countUnchanged));
  const rest = unchanged > 0 && other === undefined ? ` Unchanged: ${count(unchanged, 'object')}.` : '';
  return [
    `### ${escapeMarkdown(heading)}`,
    escapeMarkdown(summary) + rest,
    ...sections.map(sectionAsMarkdown),
    ...(footnote ? [escapeMarkdown(footnote)] : []),
    ...(detail.diff ? diffAsMarkdown(diffs(), detail.diff) : []),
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
    ...(['error', 'warning'] as const).flatMap((level) =>
      findingSections(notes, level, 3).slice(0, 5).map(sectionAsMarkdown),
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
  { most: 10, mostValues: 6, diff: { lines: 60, characters: 10_000 }, size: READABLE },
  { most: 10, mostValues: 5, diff: { lines: 25, characters: 4000 }, size: READABLE },
  { most: 10, mostValues: 3, diff: { lines: 15, characters: 1000 }, size: READABLE },
  { most: 10, mostValues: 3 },
  { most: 3, mostUrgent: 100 },
  { most: 0, mostUrgent: 10 },
];

/** To fit a comment, drops diffs first, then other detail, and then whole reports, starting with the least severe. */
export function runAsMarkdown(run: Run, verbose = false): string {
  const [lead, groups] = [leadOf(run), groupReports(run.reports)];
  const everything: MarkdownDetail[] = [
    { most: Infinity, diff: { lines: Infinity, characters: Infinity } },
    { most: 15, diff: { lines: 400, characters: 50_000 } },
    { most: Infinity },
  ];
  const diffs = new Map<ReportGroup, string[][]>();
  let blocks: string[] = [];
  for (const detail of [...(verbose ? everything : []), ...DETAILS]) {
    blocks = [];
    // Room is kept for the line that counts the reports that did not fit, and for CI's link to the HTML page.
    let size = Buffer.byteLength(lead) + 600;
    for (const group of groups) {
      const block = groupAsMarkdown(group, detail, () => memoize(diffs, group, () => objectDiffs(group.report)));
      size += Buffer.byteLength(block) + 2;
      if (size > (detail.size ?? COMMENT_LIMIT)) break;
      blocks.push(block);
    }
    if (blocks.length === groups.length) return [lead, ...blocks].join('\n\n');
  }
  return [
    lead,
    ...blocks,
    `**${count(groups.length - blocks.length, 'more report')} did not fit.** Run the command with \`--format text --verbose\` for all.`,
  ].join('\n\n');
}
