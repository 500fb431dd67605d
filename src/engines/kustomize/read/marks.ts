// The `# addonpin:` comments that identify generated files. Users commit them, so their wording must not change.
import { lineEnding } from '../../../yaml/source.ts';

export interface CopiedFile {
  file: string;
  original: string;
  /** The checksum of the copied bytes, which tells an edit of the copy from an edit of the original. */
  checksum: string;
}

/** Paths are relative to the directory of the marked file. */
export interface Marks {
  /** Set in an overlay's copy of a shared base. The checksum shows whether more than its versions was edited. */
  copyOf?: { original: string; checksum: string } | undefined;
  /** Set in the part of a split base that every version shares. */
  isCommon?: boolean | undefined;
  /** Set in the part of a split base that holds the version of one upstream: that upstream. */
  holds?: string | undefined;
  /** Set in the outer file of a split base: the directory of its common part. */
  splitInto?: string | undefined;
  /** Set in a part that holds a chart: the part that the chart's namespace was copied from. */
  namespaceFrom?: string | undefined;
  vendoredFrom?: string | undefined;
  copies: CopiedFile[];
  /** Set in an overlay copy whose upstream version has a file at another path than the original's version does. */
  replaces: { own: string; original: string }[];
}

export const NO_MARKS: Marks = { copies: [], replaces: [] };

/** Starts the comment inside a patch that `pin` wrote. It belongs to that patch, and not to the file. */
export const PATCH_MARK = '# addonpin: overrides the version of ';

/** Starts the comment inside a patch that goes with an overlay's own version of an addon. */
export const SETTINGS_MARK = '# addonpin: settings for the version of ';

const LINE = /^\uFEFF?[ \t]*# addonpin: (?!(?:overrides|settings for) the version of )(.*?)[ \t]*(?:\r?\n|$)/gm;

export function readMarks(text: string): Marks {
  if (!text.includes('# addonpin: ')) return NO_MARKS;
  const marks = structuredClone(NO_MARKS);
  for (const [, line = ''] of text.matchAll(LINE)) {
    const [, original, checksum] = /^stands in for (.+), with its own versions \((\w+)\)$/.exec(line) ?? [];
    if (original && checksum) marks.copyOf = { original, checksum };
    const [, file, source, fileChecksum] = /^(.+) is a copy of (.+) \((\w+)\)$/.exec(line) ?? [];
    if (file && source && fileChecksum) marks.copies.push({ file, original: source, checksum: fileChecksum });
    const [, own, other] = /^at this version, (.+) replaces (.+)$/.exec(line) ?? [];
    if (own && other) marks.replaces.push({ own, original: other });
    marks.isCommon ||= line.startsWith('shared by every version');
    marks.holds ??= /^holds the version of (\S+)$/.exec(line)?.[1];
    marks.splitInto ??= /^make changes in (.+?)\/, /.exec(line)?.[1];
    marks.namespaceFrom ??= /^repeats the namespace of (.+)$/.exec(line)?.[1];
    marks.vendoredFrom ??= /^vendored from (\S+)$/.exec(line)?.[1];
  }
  return marks;
}

export function markLines(marks: Marks): string {
  const { copyOf, isCommon, holds, splitInto, namespaceFrom, vendoredFrom, copies, replaces } = marks;
  return [
    copyOf && `stands in for ${copyOf.original}, with its own versions (${copyOf.checksum})`,
    isCommon && 'shared by every version of the layer above',
    holds && `holds the version of ${holds}`,
    splitInto && `make changes in ${splitInto}/, which pinned overlays share; they do not see this file`,
    namespaceFrom && `repeats the namespace of ${namespaceFrom}`,
    vendoredFrom && `vendored from ${vendoredFrom}`,
    ...replaces.map(({ own, original }) => `at this version, ${own} replaces ${original}`),
    ...copies.map(({ file, original, checksum }) => `${file} is a copy of ${original} (${checksum})`),
  ]
    .flatMap((line) => (line ? `# addonpin: ${line.replace(/[\p{Cc}\u2028\u2029]/gu, encodeURIComponent)}\n` : []))
    .join('');
}

export function withoutMarks(text: string): string {
  return text.replace(LINE, (line) => (line.startsWith('\uFEFF') ? '\uFEFF' : ''));
}

export function withMarks(text: string, marks: Marks): string {
  return withoutMarks(text).replace(/^\uFEFF?/, (bom) => bom + markLines(marks).replaceAll('\n', lineEnding(text)));
}
