// Cuts upstream's upgrade pages and changelogs into passages, each with the version that it is about.
import markdownIt from 'markdown-it';
import { basename } from '../../tree/paths.ts';

// Reads the headings and paragraphs of a Markdown document.

/** Each line can make dozens of tokens, so the rest of a longer document is not read. */
const MOST_LINES = 40_000;
const LONGEST_BLOCK = 2000;

export interface Block {
  /** The level of a heading, or 0 for a passage. */
  level: number;
  /** The text, with its inline Markdown. */
  text: string;
  /** The paragraph above the list or table that this is a part of. */
  lead?: Block | undefined;
}

/** Fenced code is left out, since it shows settings without saying what becomes of them. */
export function blocksOf(markdown: string): Block[] {
  // Indented text is prose in MkDocs' admonitions. A table counts by rows, so it needs no token for each cell.
  // Quote marks are dropped beforehand, because nested quotes take the parser quadratic time.
  const parser = markdownIt({ maxNesting: 20 }).disable(['code', 'table', 'blockquote', 'reference', 'inline']);
  const lines = markdown.split(/\r\n?|\n/, MOST_LINES).map((line) => line.replace(/^[ \t>]*> ?/, ''));
  const tokens = parser.parse(lines.join('\n'), {});
  const blocks: Block[] = [];
  let lead: Block | undefined;
  for (const [index, { type, content }] of tokens.entries()) {
    if (type !== 'inline') continue;
    const level = Number(/^h(\d)$/.exec(tokens[index - 1]?.tag ?? '')?.[1] ?? 0);
    const isItem = tokens[index - 2]?.type === 'list_item_open';
    const [paragraph = '', ...rows] = content.split(/^[ \t]*\|/m).map((text) => text.slice(0, LONGEST_BLOCK));
    const block = { level, text: paragraph.trim(), lead: isItem ? lead : undefined };
    if (!isItem && paragraph) lead = level > 0 ? undefined : block;
    if (paragraph) blocks.push(block);
    for (const text of rows) blocks.push({ level: 0, text, lead });
  }
  return blocks;
}

/** The versions of an upgrade, as numbers. Notes count if they are about a version above `from`, up to `to`. */
export interface Span {
  from: readonly number[];
  to: readonly number[];
}

/** One paragraph, list item or table row. */
export interface Passage {
  file: string;
  version: string;
  text: string;
  /** Whether upstream wrote it for those who upgrade. Any other passage is one entry of a changelog. */
  isGuidance: boolean;
  /** The headings above it, outermost first, and a line in bold that serves as one. */
  titles?: string[];
  /** Where a chart's file can be read, or else the repository that the chart names as its source. */
  link?: string | undefined;
}

/** Only this much of a file is read. That is enough, since a changelog has its newest entries first. */
export const LARGEST_DOCUMENT = 2 * 1024 * 1024;
const LONGEST_HEADING = 200;

const NUMBER = String.raw`v?(\d{1,6}(?:\.(?:\d{1,6}|x)){0,2})(?![\d]|\.\d)`;
const WORDS = String.raw`(?:(?:upgrad\w+|updat\w+|migrat\w+|breaking|changes?|notes?|guide|helm|chart|versions?|release|from|to|in|for|the)\b[\s:-]*)*`;
const HEADING_VERSION = new RegExp(
  String.raw`^${WORDS}(?:[<>=]+ ?)?${NUMBER}(?:\+? ?(?:to|->|=>|→) ?${WORDS}(?:[<>=]+ ?)?${NUMBER})?`,
  'i',
);
const FILE_VERSION = new RegExp(String.raw`(?<![\d.])${NUMBER}(?:-(?:alpha|beta|rc)[.\d]*)?\.\w+$`, 'i');
const GUIDANCE = /upgrad|migrat|breaking|action required|deprecations|removals/i;
const CHANGELOG = /^(change-?log|changes|release[-_]?notes)/i;
const NOTES_NAME = /^(upgrad|migrat|breaking|change-?log|changes\b|release[-_]?notes)/i;

function compare(a: readonly number[], b: readonly number[]): number {
  return [0, 1, 2].map((place) => (a[place] ?? 0) - (b[place] ?? 0)).find(Boolean) ?? 0;
}

export function isInSpan(version: string, { from, to }: Span): boolean {
  const numbers = version.split('.').map((part) => Number(part) || 0);
  return compare(from, numbers) < 0 && compare(numbers, to) <= 0;
}

/** The version that a page such as `2.14-3.0.md` or `helm-chart-4.12.0.md` leads to. */
function versionOfFile(file: string): string | undefined {
  const name = basename(file);
  const version = FILE_VERSION.exec(name)?.[1];
  // A bare number, as in `migration-2.md`, may only count the pages.
  return version && (version.includes('.') || name.includes(`v${version}`)) ? version : undefined;
}

/** Whether a file of a chart or a repository may hold notes on this upgrade, judged by its path from the root. */
export function isNotesFile(file: string, span: Span): boolean {
  const parts = file.split('/');
  const [top = ''] = parts;
  if (!/\.(md|markdown)$/i.test(file) && !/^(UPGRADING|CHANGELOG)$/.test(file)) return false;
  // Other folders hold the notes of subcharts, libraries and tools, which have versions of their own.
  const isOwn = parts.length === 1 || /^(docs?|documentation|site|website)$/i.test(top) || NOTES_NAME.test(top);
  if (!isOwn || !parts.some((part) => NOTES_NAME.test(part))) return false;
  const version = versionOfFile(file);
  return version ? isInSpan(version, span) : NOTES_NAME.test(basename(file));
}

function withoutMarkup(text: string): string {
  return text
    .replace(/(!?)\[([^[\]]*)\]\([^()]*\)/g, (_link, image: string, label: string) => (image ? '' : label))
    .replace(/\*\*|\[![A-Z]+\]/g, '')
    .replace(/\s+/g, ' ')
    .trim();
}

function versionOfHeading(title: string): string | undefined {
  const [whole = '', first, second] = HEADING_VERSION.exec(title.replace(/[[\]`]|^[^\w<>[]+/g, '')) ?? [];
  const version = second ?? first;
  if (!version || (!second && /\bfrom\b/i.test(whole))) return undefined;
  // "1. Back up" is a step, and "Migrating to Helm 3" is about another program.
  return version.includes('.') || /(\bto |v)\d+$/i.test(whole) ? version : undefined;
}

/** A list item that is only a name says nothing without the sentence that introduces the list. */
function withLead({ text, lead }: Block): string {
  const introduction = withoutMarkup(lead?.text ?? '');
  const isName = /^`[^`]+`[.,;]?\s*$/.test(text);
  return isName && introduction.endsWith(':') ? `${introduction} ${text}` : text;
}

interface Heading {
  level: number;
  title: string;
  version: string | undefined;
}

export async function passagesIn(file: string, markdown: string, span: Span): Promise<Passage[]> {
  const isChangelog = file.split('/').some((part) => CHANGELOG.test(part)) && !GUIDANCE.test(file);
  const isReadme = /^readme/i.test(file);
  const ofFile = versionOfFile(file);
  const passages: Passage[] = [];
  let headings: Heading[] = [];
  let release: string | undefined;
  let bold: string | undefined;
  for (const block of blocksOf(markdown.slice(0, LARGEST_DOCUMENT).replace(/^\uFEFF/, ''))) {
    const { level, text } = block;
    if (level > 0) {
      const title = withoutMarkup(text).slice(0, LONGEST_HEADING);
      const version = versionOfHeading(title);
      headings = [...headings.filter((heading) => heading.level < level), { level, title, version }];
      // Some changelogs put "Breaking changes" at the same level as the release that it belongs to.
      release = version ?? (/^\W*unreleased/i.test(title) ? undefined : release);
      bold = undefined;
      continue;
    }
    if (/^\*\*[^*]+\*\*:?\s*$/.test(text)) bold = withoutMarkup(text);
    const ofHeading = headings.find((heading) => heading.version)?.version;
    const version = isChangelog ? (release ?? ofFile) : (ofFile ?? ofHeading);
    if (!version || !isInSpan(version, span)) continue;
    const titles = [...headings.map(({ title }) => title), ...(bold ? [bold] : [])];
    const isUnderGuidance = titles.some((title) => GUIDANCE.test(title));
    if (isReadme && !isUnderGuidance && !headings.some(({ title }) => /change/i.test(title))) continue;
    const isGuidance = !isChangelog || isUnderGuidance;
    passages.push({ file, version, text: withoutMarkup(withLead(block)), isGuidance, titles });
  }
  return passages;
}
