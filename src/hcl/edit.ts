import { lineEnding, type Splice } from '../yaml/source.ts';
import type { Span } from './syntax.ts';

/** A quoted string in which nothing is interpolated. */
export function hclString(value: string): string {
  return JSON.stringify(value)
    .replace(/\\([bf\\])/g, (whole, letter: string) =>
      letter === '\\' ? whole : `\\u000${letter === 'b' ? '8' : 'c'}`,
    )
    .replace(/([$%])(?=[$%]+\{)/g, (sign) => `\\u00${sign === '$' ? 24 : 25}`)
    .replace(/([$%])\{/g, '$1$1{');
}

/** Appends text after a blank line, so that `terraform fmt` does not realign the lines above it. */
export function appended(text: string, paragraph: string): string {
  const end = lineEnding(text);
  const gap =
    text.replace('\uFEFF', '').trim() === ''
      ? ''
      : (text.endsWith('\n') ? '' : end) + (/\n\r?\n$/.test(text) ? '' : end);
  return text + gap + paragraph.replaceAll('\n', end);
}

/** Adds an attribute on the line after another, with its `=` in the same column where it fits. */
export function lineAfter(text: string, other: Span, name: string, value: string): Splice {
  const lineStart = text.lastIndexOf('\n', other.start) + 1;
  const width = text.indexOf('=', other.start) - other.start - 1;
  const lineEnd = other.end + (/^[^\r\n]*/.exec(text.slice(other.end))?.[0].length ?? 0);
  const end = lineEnding(text);
  const line = `${end}${text.slice(lineStart, other.start)}${name.padEnd(width)} = ${value}`;
  const isLast = /^\s*\n\s*(\}|\r?\n)/.test(text.slice(lineEnd));
  return { start: lineEnd, end: lineEnd, text: width >= name.length ? line : end + line + (isLast ? '' : end) };
}

/** Removes the lines of an attribute. At the end of the file, the blank line before it is removed too. */
export function withoutLines(text: string, { start, end }: Span): string {
  const rest = text.slice(end).replace(/^.*(\r?\n)?/, '');
  const before = text.slice(0, Math.max(text.lastIndexOf('\n', start) + 1, Number(text.startsWith('\uFEFF'))));
  return (rest === '' ? before.replace(/(?<=\n)\r?\n$/, '') : before) + rest;
}

/** Removes an entry of an HCL or JSON object with its comma, and its lines if it has them to itself. */
export function withoutEntry(text: string, { start, end }: Span): string {
  const [comma = ''] = /^[ \t]*,/.exec(text.slice(end)) ?? [];
  const rest = text.slice(end + comma.length);
  // JSON allows no comma after what becomes the last entry.
  const before = comma || !/^\s*\}/.test(rest) ? text.slice(0, start) : text.slice(0, start).replace(/,(\s*)$/, '$1');
  const [lineEnd] = /^[ \t]*(?:(?:#|\/\/).*)?\r?\n/.exec(rest) ?? [];
  if (!lineEnd || !/\n[ \t]*$/.test(before)) {
    return comma ? before + rest.replace(/^[ \t]+/, '') : before.trimEnd() + rest;
  }
  const after = rest.slice(lineEnd.length);
  return before.replace(/[ \t]*$/, '') + (/\{\s*$/.test(before) ? after.replace(/^\r?\n/, '') : after);
}
