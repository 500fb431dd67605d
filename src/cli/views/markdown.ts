import { count } from '../../base/collections.ts';
import type { Report } from '../../report/report.ts';
import { harmless, oneLine } from '../../system/terminal.ts';
import { outlinesOf, type Outline, type Section } from './outline.ts';

/** GitHub's limit on a comment, less the final newline. */
const COMMENT_LIMIT = 65_535;
const LONGEST_LINE = 1000;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** Escapes markup, and adds a zero-width space wherever a git host would create a link, mention or CI command. */
function escapeMarkdown(text: string): string {
  const line = oneLine(harmless(text));
  return (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line)
    .replace(/@|#|:(?=\/\/|:)|\bwww(?=\.)/gi, '$&\u200B')
    .replace(/[\\`*_[\]|~$]/g, '\\$&')
    .replace(/[&<>]/g, (character) => ENTITIES[character] ?? '');
}

function sectionAsMarkdown({ title, tone, lines, remedy }: Section): string {
  const items = lines.map((line) => {
    const [, indent = '', sign, rest = ''] = /^( {4})?(?:([-+~]) )?(.*)$/s.exec(line) ?? [];
    const lead = title === 'Images' && sign !== '~' ? (sign === '+' ? 'new: ' : 'gone: ') : '';
    return `${indent && '  '}- ${lead}${escapeMarkdown(rest).replace(/^([-+=]|\d+(?=[.)]))/, '\u200B$1')}`;
  });
  const body = [items.join('\n'), ...(remedy ? [escapeMarkdown(remedy)] : [])].join('\n\n');
  return tone === 'plain' || tone === 'note'
    ? `<details><summary>${title}</summary>\n\n${body}\n\n</details>`
    : `**${title}**\n\n${body}`;
}

function outlineAsMarkdown({ heading, summary, sections }: Outline): string {
  return [`### ${escapeMarkdown(heading)}`, summary, ...sections.map(sectionAsMarkdown)].join('\n\n');
}

/** To fit a comment, drops detail first and then whole reports, starting with the least severe. */
export function reportsAsMarkdown(reports: readonly Report[], verbose = false): string {
  const details = [
    ...(verbose ? [{ most: Infinity }] : []),
    { most: 15 },
    { most: 3, mostUrgent: 100 },
    { most: 0, mostUrgent: 10 },
  ];
  let blocks: string[] = [];
  for (const detail of details) {
    blocks = outlinesOf(reports, detail).map(outlineAsMarkdown);
    if (Buffer.byteLength(blocks.join('\n\n')) <= COMMENT_LIMIT) return blocks.join('\n\n');
  }
  let size = 200;
  const shown = blocks.filter((block) => (size += Buffer.byteLength(block) + 2) <= COMMENT_LIMIT);
  return [
    ...shown,
    `**${count(blocks.length - shown.length, 'more report')} did not fit.** Run the command with \`--format text\` for all.`,
  ].join('\n\n');
}
