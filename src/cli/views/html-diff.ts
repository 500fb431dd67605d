// One object's diff as markup.
import { diffWordsWithSpace, structuredPatch } from 'diff';
import { withoutPlaceholders } from '../../secrets/values.ts';
import { harmless } from '../../system/terminal.ts';
import { markup, type Markup } from './html-page.ts';

/** Diffing is quadratic in the number of edits. Beyond these limits, lines or words are shown as replaced whole. */
const MOST_LINE_EDITS = 3000;
const MOST_WORD_EDITS = 12;

/** Marks the words of `line` that `other` lacks. Both start with their sign. */
function withChangedWords(line: string, other: string | undefined): Markup {
  const parts = other && diffWordsWithSpace(line.slice(1), other.slice(1), { maxEditLength: MOST_WORD_EDITS });
  if (!parts) return markup`${line}`;
  const own = parts.filter(({ added }) => !added);
  return markup`${line[0]}${own.map(({ value, removed }) => (removed ? markup`<mark>${value}</mark>` : value))}`;
}

function hunkAsMarkup(rawLines: readonly string[]): Markup[] {
  // Secrets are redacted before a line is split into words, since a part of a secret would not be recognised.
  const text = rawLines.map((line) => `${line[0]}${harmless(withoutPlaceholders(line.slice(1)))}\n`).join('');
  return [...text.matchAll(/( [^\n]*)\n|((?:-[^\n]*\n)*)((?:\+[^\n]*\n)*)/g)].map(([, same, gone = '', come = '']) => {
    if (same) return markup`<span>${same}</span>`;
    const [old = [], next = []] = [gone, come].map((lines) => lines.split('\n').slice(0, -1));
    const side = (own: string[], other: string[]): Markup[] =>
      own.map((line, index) => withChangedWords(line, own.length === other.length ? other[index] : undefined));
    return markup`${side(old, next).map((line) => markup`<del>${line}</del>`)}${side(next, old).map((line) => markup`<ins>${line}</ins>`)}`;
  });
}

/** Takes masked YAML, which is empty on the side that lacks the object. Returns a block for each hunk. */
export function diffAsMarkup(before: string, after: string): Markup[] {
  const signed = (sign: string, text: string): string[] =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => sign + line);
  const options = { context: 5, maxEditLength: MOST_LINE_EDITS };
  const patch = before && after ? structuredPatch('', '', before, after, undefined, undefined, options) : undefined;
  const hunks = patch?.hunks ?? [{ lines: [...signed('-', before), ...signed('+', after)] }];
  return hunks.map(({ lines }) => markup`<pre>${hunkAsMarkup(lines)}</pre>`);
}
