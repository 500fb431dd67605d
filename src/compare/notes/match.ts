// Finds the sentences of upgrade notes that say that a setting of the user's changes.
import type { Place } from '../../base/failure.ts';
import type { Passage } from './passages.ts';

export interface Setting {
  kind: 'value' | 'key' | 'flag' | 'variable';
  /** A Helm value's path with dots, a ConfigMap key, a flag with its dashes, or an environment variable. */
  name: string;
  place: Place;
}

export interface Mention {
  setting: Setting;
  passage: Passage;
  sentence: string;
}

const BREAKS =
  /\b(remov(e|ed|es|al)|renam(e|ed|es)|deprecat(e|ed|es|ion)|drop(s|ped)?|replace[ds]?|moved?|no longer|breaking|incompatible|not compatible|ignored|superseded)\b|^[\w ()./-]{1,60}!:/i;
const CHANGES =
  /\b(now|chang(e|ed|es)|switch(ed|es)|must|(needs?|ha(ve|s)) to|(is|are|be) (affected|impacted)|instead|split|will (break|fail))\b/i;
const ANNOUNCES =
  /\b(add(s|ed)?|introduc(e|ed|es)|new (option|field|flag|value|parameter|setting)|now (also )?(supports?|allows?|accepts?|possible|available)|(can|may) now|now (can|may))\b|^feat\b/i;
const REASSURES = /\b(unaffected|unchanged|not (be )?(affected|impacted|changed)|can still|no (action|changes?) )/i;
const BUMPS = /^(\w+\(deps[\w-]*\)|bump|(update|upgrade)[ds]? \S+( \S+){0,3} to v?\d)/i;
/** Words that precede a setting's replacement, as in "renamed to". A user who sets the replacement is unaffected. */
const BEFORE_SUCCESSOR =
  /(\b(to|into|in favou?r of|(replaced|superseded) (by|with)|use)|→|->|=>)( the)?( new)?( \w+)? `?$/i;
const BEFORE_ABSENT = /\b(new|without( an?)?|(not|don't) (have|set)( an?)?|can( now)? set( the)?) `?$/i;
const GOES_BEFORE = /\b(remove|rename|move|deprecate|replace|drop(pe)?)[ds]?:?( the)? `?$/i;
const GOES_AFTER =
  /^\*?`?( \w+)? (is|are|was|were|has been|have been)( now)? (removed|renamed|moved|deprecated|replaced|dropped)\b/i;
const WORD = /[\w-](?:[\w./-]|\\\.|(?<=\.)"|"(?=\.))*/g;

/** Whether the sentence tells of a change that those who upgrade must act on. */
export function isWarning(sentence: string, isGuidance: boolean): boolean {
  // The name of a setting, such as `drop` or `change.cause`, says nothing of what happens to it.
  const prose = sentence.replace(/`[^`]*`/g, '``');
  if (BUMPS.test(prose) || REASSURES.test(prose)) return false;
  if (!isGuidance && /^(fix|docs?|test|ci)\b(?![^:]*!:)/i.test(prose)) return false;
  if (!isGuidance && ANNOUNCES.test(prose) && !/!:|\b(breaking|deprecate|remove|rename)d?\b/i.test(prose)) return false;
  return BREAKS.test(prose) || (isGuidance && CHANGES.test(prose) && !ANNOUNCES.test(prose));
}

/** Whether the word can only be the name of a setting. `enabled` and `image` are common words, even in backticks. */
function isDistinctive(word: string, isCode: boolean): boolean {
  if (word.startsWith('--')) return word.length > 4;
  return /\w[._]\w/.test(word) || (isCode ? /[a-z][A-Z]|\w-\w/ : /^[a-z]{2,}[A-Z][a-z]/).test(word);
}

interface Named {
  name: string;
  /** Whether the sentence says that this very setting goes or moves, and so all that lies under it. */
  goes: boolean;
}

/** The settings that a sentence names, without those that it offers as replacements. */
function namesIn(sentence: string): Named[] {
  return [...sentence.matchAll(WORD)].flatMap(({ 0: word, index }) => {
    const before = sentence.slice(0, index).replace(/\.$/, '');
    const name = word.replace(/^Values\.|["\\]|\.$/g, '');
    const isCode = before.split('`').length % 2 === 0;
    if (!word.startsWith('Values.') && !isDistinctive(name, isCode)) return [];
    const near = before.slice(-60);
    const isSuccessor = BEFORE_SUCCESSOR.test(near) && !/\b(you|who|that) use `?$/i.test(near);
    if (isSuccessor || BEFORE_ABSENT.test(near) || /\binstead\b(?! of)/.test(before)) return [];
    return [{ name, goes: GOES_BEFORE.test(near) || GOES_AFTER.test(sentence.slice(index + word.length)) }];
  });
}

export function sentencesOf({ text }: Passage): string[] {
  return text.split(/(?<=[.!?])(?<!\b(?:e\.g|i\.e|etc|vs)\.) (?=[A-Z`])/);
}

/** For each setting, the sentence that says most plainly what becomes of it. */
export function mentionsOf(settings: readonly Setting[], passages: readonly Passage[]): Mention[] {
  const warnings = passages.flatMap((passage) =>
    sentencesOf(passage)
      .filter((sentence) => isWarning(sentence, passage.isGuidance))
      .map((sentence) => ({ passage, sentence, names: namesIn(sentence), breaks: BREAKS.test(sentence) })),
  );
  const ranked = warnings.toSorted((a, b) => Number(b.breaks) - Number(a.breaks));
  return settings.flatMap((setting) => {
    // A lone word with a hyphen is more often the name of a subchart than of its values.
    const isParent = ({ name, goes }: Named): boolean =>
      goes && setting.kind === 'value' && setting.name.startsWith(`${name}.`) && !/^\w+(-\w+)+$/.test(name);
    const found =
      ranked.find(({ names }) => names.some(({ name }) => name === setting.name)) ??
      ranked.find(({ names }) => names.some(isParent));
    if (!found) return [];
    // The items of one list share its introduction, and so one finding.
    const item = `: \`${setting.name}\``;
    const sentence = found.sentence.endsWith(item) ? `${found.sentence.slice(0, -item.length)}: …` : found.sentence;
    return [{ setting, passage: found.passage, sentence }];
  });
}
