// Reads the headings and paragraphs of a Markdown document.
import markdownIt from 'markdown-it';

/** Each line can make dozens of tokens, so the rest of a longer document is not read. */
const MOST_LINES = 40_000;
const LONGEST_BLOCK = 2000;

export interface Block {
  /** The level of a heading, or 0 for a passage. */
  level: number;
  /** With its inline markup. */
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
