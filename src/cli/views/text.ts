import type { Report } from '../../report/report.ts';
import { oneLine, paint } from '../../system/terminal.ts';
import { COLOURS } from './findings.ts';
import { outlinesOf, type Section } from './outline.ts';
import { groundsOf, verdictOfRun, type Run } from './run.ts';

const USUAL_LINES = 15;

function sectionAsText({ title, tone, lines, remedy }: Section): string {
  const colour = tone === 'plain' ? [] : ([tone === 'removed' ? 'red' : COLOURS[tone]] as const);
  const body = lines.map((line) => `  ${tone === 'removed' ? paint('red', oneLine(line)) : oneLine(line)}`);
  return [
    paint([...colour, 'bold'], title),
    ...body,
    ...(remedy ? [`  ${paint('dim', `=> ${oneLine(remedy)}`)}`] : []),
  ].join('\n');
}

export function reportsAsText(reports: readonly Report[], verbose = false): string {
  const outlines = outlinesOf(reports, { most: verbose ? Infinity : USUAL_LINES });
  return outlines
    .map(({ heading, summary, sections }) =>
      [paint('bold', oneLine(heading)), oneLine(summary), ...sections.map(sectionAsText)].join('\n'),
    )
    .join('\n\n');
}

/** What the reports remove, and their errors and warnings, without the objects that are added or changed. */
export function risksAsText(reports: readonly Report[]): string[] {
  return outlinesOf(reports, { most: USUAL_LINES })
    .flatMap(({ sections }) => sections.filter(({ tone }) => tone !== 'plain' && tone !== 'note'))
    .map(sectionAsText);
}

export function verdictAsText(run: Run): string {
  const verdict = verdictOfRun(run);
  const colour = ({ blocked: 'red', review: 'yellow', clear: 'green' } as const)[verdict];
  return [paint([colour, 'bold'], `Verdict: ${verdict}.`), ...groundsOf(run)].join(' ');
}
