// A report as headings and lines. Text and Markdown only differ in how they mark those up.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import type { Finding, Severity } from '../../kube/finding.ts';
import { describeObject, objectKey, type ObjectId } from '../../kube/identity.ts';
import { BOOKKEEPING, summarise, type FieldChange } from '../../report/compare/fields.ts';
import type { ImageChange, Report } from '../../report/report.ts';
import { statement } from './findings.ts';

export interface Section {
  title: string;
  tone: Severity | 'removed' | 'plain';
  lines: string[];
  remedy?: string | undefined;
}

export interface Outline {
  heading: string;
  summary: string;
  sections: Section[];
}

/** How many lines a section may take, with `Infinity` for every detail. */
export interface Detail {
  most: number;
  /** The limit for removed objects and errors. */
  mostUrgent?: number;
}

function limit(lines: readonly string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `… and ${lines.length - most} more`] : [...lines];
}

/** Lists objects of one kind, naming the kind only once. */
function nameObjects(ids: readonly ObjectId[], most: number): string {
  const names = ids.map((id) => describeObject(id).slice(id.kind.length + 1));
  return `${ids[0]?.kind} ${truncate(names, most)}`;
}

function changedLines({ changed }: Report, most: number): string[] {
  if (most === Infinity) {
    const line = ({ path, before = '(none)', after = '(none)' }: FieldChange): string =>
      `    ${path}: ${before} -> ${after}`;
    return changed.flatMap(({ id, fields }) => [`~ ${describeObject(id)}`, ...fields.map(line)]);
  }
  const summaries = changed.map(({ id, fields }) => ({ id, summary: summarise(fields) }));
  const real = summaries.filter(({ summary }) => summary !== BOOKKEEPING);
  const groups = [...groupBy(real, ({ id, summary }) => `${id.kind} ${summary}`).values()];
  const lines = groups.map((group) => {
    const ids = group.map(({ id }) => id);
    return `~ ${nameObjects(ids, 3)}: ${group[0].summary}`;
  });
  const rest = summaries.length - real.length;
  return [...limit(lines, most), ...(rest > 0 ? [`~ ${count(rest, 'object')}: only ${BOOKKEEPING}`] : [])];
}

function imageLine({ name, before, after }: ImageChange, most: number): string {
  const tags = (list: readonly string[]): string =>
    list.map((tag) => (most === Infinity ? tag : tag.replace(/(@sha256:\w{8})\w+/, '$1'))).join(', ');
  if (before.length === 0 || after.length === 0) {
    return `${after.length > 0 ? '+' : '-'} ${name} ${tags([...before, ...after])}`;
  }
  return `~ ${name} ${tags(before)} -> ${tags(after)}`;
}

function findingSections(findings: readonly Finding[], severity: Severity, most: number): Section[] {
  const own = findings.filter((finding) => finding.severity === severity && finding.rule !== 'removed');
  return [...groupBy(own, ({ rule, remedy }) => `${rule} ${remedy}`).values()].map((group) => ({
    title: `${severity} ${group[0].rule}`,
    tone: severity,
    lines: limit(unique(group.map(statement)), most),
    remedy: group[0].remedy,
  }));
}

/** One section for each thing that can become of a removed object. */
function removedSections({ removed, findings }: Report, most: number): Section[] {
  const remedies = new Map(
    findings.flatMap(({ rule, object, remedy }) => (rule === 'removed' && object ? [[objectKey(object), remedy]] : [])),
  );
  return [...groupBy(removed, ({ id }) => remedies.get(objectKey(id)))].map(([remedy, group]) => ({
    title: 'REMOVED',
    tone: 'removed',
    lines: limit(
      group.map(({ id, hint }) => `- ${describeObject(id)}${hint ? ` (${hint})` : ''}`),
      most,
    ),
    remedy,
  }));
}

export function summaryOf({ removed, added, changed, findings, isRendered }: Report): string {
  const refused = unique(
    findings.flatMap(({ rejected, object }) => (rejected && object ? [describeObject(object)] : [])),
  ).length;
  if (removed.length + added.length + changed.length + refused === 0) {
    return isRendered ? 'No object changes.' : 'Not rendered.';
  }
  return `${[`${removed.length} removed`, `${added.length} added`, `${changed.length} changed`, ...(refused > 0 ? [`${refused} refused by the cluster`] : [])].join(', ')}.`;
}

export function headingOf(paths: readonly string[], { versions }: Report): string {
  const moves = versions.map(({ addon, from = 'none', to = 'none' }) => `${addon} ${from} -> ${to}`);
  // For URL operands the versions are enough, and much shorter.
  if (moves.length > 0 && paths.every((path) => path.includes('://'))) return moves.join(', ');
  return [truncate(paths, 12), ...(moves.length > 0 ? [truncate(moves, 8)] : [])].join(': ');
}

function outlineOf(paths: readonly string[], report: Report, { most, mostUrgent = Infinity }: Detail): Outline {
  const { added, images, findings } = report;
  const byKind = [...groupBy(added, ({ kind }) => kind).values()].map((ids) => `+ ${nameObjects(ids, most)}`);

  const imageLines = images.map((image) => imageLine(image, most));
  const sections: Section[] = [
    ...findingSections(findings, 'error', mostUrgent),
    ...removedSections(report, mostUrgent),
    ...findingSections(findings, 'warning', most),
    { title: 'Images', tone: 'plain', lines: limit(imageLines, most) },
    { title: 'Added', tone: 'plain', lines: limit(byKind, most) },
    { title: 'Changed', tone: 'plain', lines: changedLines(report, most) },
    ...findingSections(findings, 'note', most),
  ];
  return {
    heading: headingOf(paths, report),
    summary: summaryOf(report),
    sections: sections.filter(({ lines }) => lines.length > 0),
  };
}

/** Sorts reports with errors first, then those with removals. */
function weightOf({ findings, removed }: Report): number {
  return (findings.some(({ severity }) => severity === 'error') ? 2 : 0) + Number(removed.length > 0);
}

/** Groups targets with equal reports, the most severe first. */
export function groupReports(reports: readonly Report[]): { paths: string[]; report: Report }[] {
  const groups = groupBy(reports, (report) => JSON.stringify({ ...report, path: '', present: [] }));
  return [...groups.values()]
    .map((group) => ({ paths: group.map(({ path }) => path), report: group[0] }))
    .sort((a, b) => weightOf(b.report) - weightOf(a.report));
}

export function outlinesOf(reports: readonly Report[], detail: Detail): Outline[] {
  return groupReports(reports).map(({ paths, report }) => outlineOf(paths, report, detail));
}
