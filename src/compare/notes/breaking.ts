// Finds where upstream itself calls a change breaking, whatever the user has set.
import { sentencesOf } from './match.ts';
import type { Passage } from './passages.ts';

const IN_TEXT =
  /\bbreaking[ -]changes?\b|(^|[[(])\W*breaking\W*[:\])]|\b(is|are) breaking\b|\bbackwards?[ -]incompatible|\bnot backwards?[ -]compatible|\baction required\b|^\w+(\([^()]*\))?!:/i;
const IN_TITLE = /\bbreaking\b|\baction required\b|\bincompatible changes\b/i;
const ENDS_SUPPORT = /\bsupport\b.* (removed|dropped)\b|^(removed?|drop(ped)?) support\b/i;
/** Words that deny a breaking change, undo one, or put it off. */
const DENIES =
  /(\b(no|non|not|never|without|avoid\w*|prevent\w*|revert\w*|fix(es|ed)?|any|future|upcoming)\b|n't)[^.,;:!]{0,30}\b(breaking|action required|incompatible)|\b(future|next major|upcoming) (release|version)|\bwill be (removed|dropped)|(changes?|required)\W+(none|n\/a|no)\W*$/i;
const IS_EMPTY = /^\W*(none|n\/a|nothing|no|there (are|is) no(ne)?)\b(\W*$|.{0,30}\b(breaking|changes|release)\b)/i;

function says(pattern: RegExp, text: string): boolean {
  const prose = text.replace(/`[^`]*`/g, '``');
  return pattern.test(prose) && !DENIES.test(prose);
}

/** The words that tell best what breaks, if the passage announces a breaking change. */
export function breakingChangeIn(passage: Passage): string | undefined {
  const { text, titles = [], isGuidance } = passage;
  const sentences = sentencesOf(passage);
  if (IS_EMPTY.test(text) || titles.includes(text)) return undefined;
  const section = titles.findIndex((title) => says(IN_TITLE, title));
  // A heading inside the section sums up one change, unless it only names a version.
  if (section >= 0) return titles.slice(section + 1).find((title) => /[a-z] \D+ /i.test(title)) ?? text;
  const start = sentences.findIndex((sentence) => says(IN_TEXT, sentence));
  if (start >= 0) return sentences.slice(Math.max(0, start - 1), start + 2).join(' ');
  return isGuidance ? titles.find((title) => says(ENDS_SUPPORT, title)) : undefined;
}
