// The ways in which a text may spell a Helm value's key, each with the edit that moves it. The caller tries them.
import { escapeRegExp, uniqueBy } from '../../base/collections.ts';
import { attempt } from '../../base/failure.ts';
import { dotted } from '../../compare/values/paths.ts';
import { textAt } from '../../data/access.ts';
import { formatPointer } from '../../data/patch.ts';
import { parseLoose } from '../../yaml/data.ts';
import { keyMoves, type KeyMove } from '../../yaml/move-key.ts';
import { lineAt, splice, type Splice } from '../../yaml/source.ts';

export interface ValueEdit {
  line: number;
  text: string;
}

/** What follows the path of an operation whose value is one word or string. */
const SCALAR_VALUE = /^(["']?,?\s+"?value"?: +)("[^"\n]*"|'[^'\n]*'|[\w.-]+)(?=[ \t]*(?:[,}#\r\n]|$))/;
const QUOTED = /(?<=[:=[(,-]\s*)(?:"(?:\\[^]|[^"\\])*"|'(?:''|[^'])*')/g;

function replacing({ 0: match, index }: RegExpExecArray, text: string): Splice {
  return { start: index, end: index + match.length, text };
}

/** A name such as `--set` takes, either as the value of a field or as a key of a flat mapping. */
function inNames(text: string, { from, to }: KeyMove): Splice[][] {
  const spellings = [(name: string) => name, (name: string) => JSON.stringify(name).slice(1, -1)];
  return spellings.flatMap((spell) => {
    const [old, name] = [escapeRegExp(spell(dotted(from))), spell(dotted(to))];
    const asValue = `(?<=\\b(?:name|targetPath)"?[ \\t]*[:=][ \\t]*["']?)${old}(?![^\\s"',}[])`;
    const asKey = `(?<![^\\s"'{,])${old}(?=(?:\\[\\d\\S*?)?["']?[ \\t]*[:=])`;
    return [...text.matchAll(new RegExp(`${asValue}|${asKey}`, 'g'))].map((match) => {
      // HCL would read a bare key with dots as a reference.
      const isBare = /^[ \t]*=/.test(text.slice(match.index + match[0].length));
      return [replacing(match, isBare ? `"${name}"` : name)];
    });
  });
}

/** A JSON patch adds nothing below a missing mapping, so the end of the new key may have to go into its value. */
function inPointers(text: string, { from, to }: KeyMove): Splice[][] {
  const pointer = `(?<=/values(?:Object)?(?:/\\S+)?)${escapeRegExp(formatPointer(from))}(?![^\\s"',}/])`;
  return [...text.matchAll(new RegExp(pointer, 'g'))].flatMap((match) => {
    const end = match.index + match[0].length;
    const [, lead = '', value] = SCALAR_VALUE.exec(text.slice(end)) ?? [];
    const nested = to.slice(1).flatMap((_key, index) => {
      if (!value) return [];
      const inner = to.slice(index + 1).reduceRight((all, key) => `{ ${JSON.stringify(key)}: ${all} }`, value);
      const start = end + lead.length;
      return [
        [replacing(match, formatPointer(to.slice(0, index + 1))), { start, end: start + value.length, text: inner }],
      ];
    });
    return [[replacing(match, formatPointer(to))], ...nested];
  });
}

/** A quoted string that holds YAML. It keeps single quotes unless it needs a line break. */
function inStrings(text: string, move: KeyMove): Splice[][] {
  return [...text.matchAll(QUOTED)].flatMap((match) => {
    const [quoted] = match;
    const inner =
      quoted.includes(':') &&
      textAt(
        attempt(() => parseLoose(quoted, 'a string')),
        0,
      );
    return (inner ? keyMoves(inner, move) : []).map(({ text: moved }) => {
      const isSingle = quoted.startsWith("'") && !moved.includes('\n');
      return [replacing(match, isSingle ? `'${moved.replaceAll("'", "''")}'` : JSON.stringify(moved))];
    });
  });
}

/** In the order of the text, so that an edit does not change which edits come before it. */
export function valueEdits(text: string, move: KeyMove): ValueEdit[] {
  if (!text.includes(move.from[0]?.split('.')[0] ?? '')) return [];
  const spliced = (move.isCopy ? [inStrings] : [inStrings, inNames, inPointers])
    .flatMap((find) => find(text, move))
    .map((splices) => ({ line: lineAt(text, splices[0]?.start ?? 0), text: splice(text, splices) }));
  return uniqueBy([...keyMoves(text, move), ...spliced], (edit) => edit.text).sort((a, b) => a.line - b.line);
}
