// Reports as text that fits a screen.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import type { Report } from '../../report/report.ts';
import { redact } from '../../secrets/known.ts';
import { paint } from '../../system/terminal.ts';
import { SEE_VERBOSE } from './changed-lines.ts';
import { COLOURS } from './findings.ts';
import { outlineOf, outlinesOf, type Detail, type Outline, type Section } from './outline.ts';
import { groupReports } from './report-groups.ts';
import { groundsOf, verdictOfRun, type Run } from './run.ts';
import { wrap } from './wrap.ts';

const SCREEN = 45;
/** The reports get at least this many lines, however much else the command prints. */
const LEAST_ROOM = 15;
/** Lines reserved for the refusal that follows on stderr. */
const REFUSAL_LINES = 5;
const VERDICT_COLOURS = { blocked: 'red', review: 'yellow', clear: 'green' } as const;

interface TextDetail extends Detail {
  /** Messages are cut to this many characters. */
  longest?: number;
}

const USUAL: TextDetail = { most: 6, mostUrgent: 30, mostValues: 6 };
const LEAST: TextDetail = { most: 1, mostUrgent: 3, mostValues: 0, longest: 320 };
const DETAILS: readonly TextDetail[] = [
  USUAL,
  { most: 5, mostUrgent: 20, mostValues: 3 },
  { most: 4, mostUrgent: 15, mostValues: 1 },
  { most: 3, mostUrgent: 10, mostValues: 0, longest: 700 },
  { most: 2, mostUrgent: 6, mostValues: 0, longest: 440 },
  LEAST,
];
const URGENCY: readonly Section['tone'][] = ['error', 'removed', 'warning', 'note', 'plain'];

function sectionLines({ title, tone, lines, remedy }: Section, longest = Infinity): string[] {
  const colour = tone === 'plain' ? [] : ([tone === 'removed' ? 'red' : COLOURS[tone]] as const);
  const clipped = lines
    .map((line) => redact(line))
    .map((line) => (line.length > longest ? `${line.slice(0, longest).replace(/ \S*$/, '')} … ${SEE_VERBOSE}` : line));
  const body = clipped.flatMap((line) => wrap(line, 2, line.startsWith(' ') ? 8 : 4));
  return [
    paint([...colour, 'bold'], title),
    ...body.map((line) => (tone === 'removed' ? paint('red', line) : line)),
    ...(remedy ? wrap(`=> ${remedy}`, 2, 5) : []),
  ];
}

/** Starts with the empty line that sets the report off. */
function outlineLines({ heading, summary, sections, footnote }: Outline, longest?: number): string[] {
  return [
    '',
    ...wrap(heading).map((line) => paint('bold', line)),
    ...wrap(summary),
    ...sections.flatMap((section) => sectionLines(section, longest)),
    ...wrap(footnote ?? '').map((line) => paint('dim', line)),
  ];
}

/** Counts what is left out, errors first. */
function omissionLines(sections: readonly Section[], outlines: readonly Outline[]): string[] {
  const nouns = { error: 'error', removed: 'removal list', warning: 'warning', note: 'note', plain: 'change list' };
  const counts = [...groupBy(sections, ({ tone }) => tone)].map(([tone, { length }]) => count(length, nouns[tone]));
  const paths = unique(outlines.map(({ heading }) => heading.split(': ')[0] ?? ''));
  const reports = outlines.length > 0 ? [`${count(outlines.length, 'more report')} (${truncate(paths, 2)})`] : [];
  return ['', ...wrap(`Not shown: ${[...counts, ...reports].join(', ')} ${SEE_VERBOSE}`)];
}

/** If even the briefest form is too long, only the most urgent sections across all reports are printed. */
function mostUrgentLines(outlines: readonly Outline[], room: number): string[] {
  const queue = outlines
    .flatMap((outline) => outline.sections.map((section) => ({ outline, section })))
    .sort((a, b) => URGENCY.indexOf(a.section.tone) - URGENCY.indexOf(b.section.tone));
  const linesWith = (amount: number): string[] => {
    const kept = groupBy(queue.slice(0, amount), ({ outline }) => outline);
    const shown = outlines.flatMap((outline) => {
      const sections = kept.get(outline)?.map(({ section }) => section);
      return sections ? outlineLines({ ...outline, sections, footnote: undefined }, LEAST.longest) : [];
    });
    const rest = queue.slice(amount).map(({ section }) => section);
    const others = outlines.filter((outline) => !kept.has(outline));
    return rest.length + others.length > 0 ? [...shown, ...omissionLines(rest, others)] : shown;
  };
  let amount = 1;
  while (amount < queue.length && linesWith(amount + 1).length <= room) amount++;
  return linesWith(amount);
}

/** Prints the reports with as much detail as fits in `room` lines, counting the blank line before them. */
export function reportsAsText(reports: readonly Report[], verbose = false, room = SCREEN): string {
  const groups = groupReports(reports);
  const outlinesAt = (detail: Detail): Outline[] => groups.map((group) => outlineOf(group, detail));
  // Each report takes three lines at least.
  const details: readonly TextDetail[] = verbose ? [{ most: Infinity }] : 3 * groups.length > room ? [] : DETAILS;
  for (const detail of details) {
    const lines = outlinesAt(detail).flatMap((outline) => outlineLines(outline, detail.longest));
    if (verbose || lines.length <= room) return lines.slice(1).join('\n');
  }
  return mostUrgentLines(outlinesAt(LEAST), room).slice(1).join('\n');
}

/** What the reports remove, and their errors and warnings, without the objects that are added or changed. */
export function risksAsText(reports: readonly Report[]): string[] {
  return outlinesOf(reports, USUAL)
    .flatMap(({ sections }) => sections.filter(({ tone }) => tone !== 'plain' && tone !== 'note'))
    .map((section) => sectionLines(section).join('\n'));
}

export function verdictAsText(run: Run, outcome?: string): string {
  const verdict = verdictOfRun(run);
  const lead = `Verdict: ${verdict}.`;
  const text = wrap([lead, ...groundsOf(run), outcome ?? []].flat().join(' ')).join('\n');
  return paint([VERDICT_COLOURS[verdict], 'bold'], lead) + text.slice(lead.length);
}

const ANSWERS = {
  blocked: 'Do not merge yet: resolve the errors first.',
  review: 'Review the warnings before you merge.',
  clear: 'Clear to merge: no errors or warnings.',
};

/** What a command prints after its reports. */
interface Closing {
  summary?: string | undefined;
  /** How many lines of the summary are a diff that the user asked for, and need not fit the screen. */
  diffLines?: number | undefined;
  /** Text appended to the last line. */
  outcome?: string | undefined;
}

/** Opens with whether to merge, and ends with the verdict, which is where a terminal leaves the reader. */
export function runAsText(
  run: Run,
  verbose: boolean | undefined,
  { summary, diffLines = 0, outcome }: Closing,
): string {
  const verdict = verdictOfRun(run);
  const closing = [summary, verdictAsText(run, outcome)].filter(Boolean).join('\n\n');
  if (run.reports.length === 0) return closing;
  const answer = wrap(ANSWERS[verdict]).map((line) => paint([VERDICT_COLOURS[verdict], 'bold'], line));
  const taken = answer.length + 1 + closing.split('\n').length - diffLines + (run.failure ? REFUSAL_LINES : 0);
  const reports = reportsAsText(run.reports, verbose, Math.max(LEAST_ROOM, SCREEN - taken));
  return [answer.join('\n'), reports, closing].join('\n\n');
}
