// A report as headings and lines. Text and Markdown only differ in how they mark those up.
import { count, groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import type { Finding, Severity } from '../../kube/finding.ts';
import { CRD, describeObject, objectKey, typeOf, type ObjectId } from '../../kube/identity.ts';
import { BOOKKEEPING, shortName } from '../../report/compare/fields.ts';
import type { ChangedObject, ImageChange, RemovedObject, Report, ReportFinding } from '../../report/report.ts';
import { dirname } from '../../tree/paths.ts';
import { changedLines, isBookkeeping, limit, nameObjects } from './changed-lines.ts';
import { statement } from './findings.ts';
import { groupReports, type ReportGroup } from './report-groups.ts';

export interface Section {
  title: string;
  tone: Severity | 'removed' | 'plain';
  lines: string[];
  remedy?: string | undefined;
  links?: string[];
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
  /** Set where a diff shows the entries of args and env. */
  hasDiff?: boolean;
}

/** A heading whose paths are longer than this names only the first few. */
const LONGEST_PATHS = 200;

function imageLine({ name, before, after }: ImageChange, most: number): string {
  const tags = (list: readonly string[]): string =>
    list.map((tag) => (most === Infinity ? tag : tag.replace(/(@sha256:\w{8})\w+/, '$1'))).join(', ');
  if (before.length === 0 || after.length === 0) {
    return `${after.length > 0 ? '+' : '-'} ${name} ${tags([...before, ...after])}`;
  }
  return `~ ${name} ${tags(before)} -> ${tags(after)}`;
}

/** Findings that say the same of several objects of one kind share a line. */
function statements(findings: readonly Finding[], mostNames: number): string[] {
  const parts = findings.map((finding) => {
    const [text, { object }] = [statement(finding), finding];
    const subject = object && [`${describeObject(object)} `, `CRD ${object.name} `].find((one) => text.startsWith(one));
    return subject ? { text, object, rest: text.slice(subject.length) } : { text };
  });
  const groups = groupBy(
    uniqueBy(parts, ({ text }) => text),
    ({ text, object, rest }) => (object ? `${object.kind} ${rest}` : text),
  );
  return [...groups.values()].map((group) => {
    const ids = group.flatMap(({ object }) => object ?? []);
    return ids.length > 1 ? `${nameObjects(ids, mostNames)}: each ${group[0].rest}` : group[0].text;
  });
}

export function findingSections(findings: readonly ReportFinding[], severity: Severity, most: number): Section[] {
  const own = findings.filter((finding) => finding.severity === severity && finding.rule !== 'removed');
  return [...groupBy(own, ({ rule, remedy }) => `${rule} ${remedy}`).values()].map((group) => ({
    title: `${severity} ${group[0].rule}`,
    tone: severity,
    lines: limit(statements(group, most === Infinity ? most : 3), most),
    remedy: group[0].remedy,
    links: group.flatMap(({ links = [] }) => links),
  }));
}

/** The CRDs of one API group share a line once there are more than two. */
function removedLines(removed: readonly RemovedObject[]): string[] {
  const apiGroupOf = ({ id }: RemovedObject): string => id.name.slice(id.name.indexOf('.') + 1);
  const groups = groupBy(removed, (one) => (typeOf(one.id) === CRD && !one.hint ? apiGroupOf(one) : one));
  return [...groups.values()].flatMap((group) => {
    if (group.length <= 2) return group.map(({ id, hint }) => `- ${describeObject(id)}${hint ? ` (${hint})` : ''}`);
    const plurals = group.map(({ id }) => id.name.split('.')[0]);
    return [`- ${count(group.length, group[0].id.kind)} of ${apiGroupOf(group[0])}: ${plurals.join(', ')}`];
  });
}

/** One section for each thing that can become of a removed object. An object that data-loss names is not repeated. */
function removedSections({ removed, findings }: Report, most: number): Section[] {
  const remediesOf = (wanted: Finding['rule']) =>
    new Map(
      findings.flatMap(({ rule, object, remedy }) => (rule === wanted && object ? [[objectKey(object), remedy]] : [])),
    );
  const [remedies, losses] = [remediesOf('removed'), remediesOf('data-loss')];
  const rest = removed.filter(({ id, hint }) => hint ?? !losses.has(objectKey(id)));
  return [...groupBy(rest, ({ id }) => remedies.get(objectKey(id)))].map(([remedy, group]) => ({
    title: 'REMOVED',
    tone: 'removed',
    lines: limit(removedLines(group), most),
    remedy,
  }));
}

/** Kinds whose new objects have the same names share a line, as a role and its binding often do. */
function addedLines(added: readonly ObjectId[], most: number): string[] {
  const kinds = [...groupBy(added, ({ kind }) => kind).values()];
  const groups = groupBy(kinds, (ids) => JSON.stringify(ids.map(({ namespace, name }) => [namespace, name])));
  return [...groups.values()].map((group) => {
    const [ids = [], ...others] = group.toReversed();
    return `+ ${[...others.toReversed().map(([{ kind }]) => kind), nameObjects(ids, most)].join(', ')}`;
  });
}

/** The changed objects, less the roles and bindings whose whole change an RBAC finding describes. */
function notYetTold({ changed, findings }: Report): ChangedObject[] {
  const told = new Set(
    findings.flatMap(({ rule, object, field }) =>
      rule.startsWith('rbac-') && object ? [`${objectKey(object)} ${field}`] : [],
    ),
  );
  return changed.filter(
    (one) =>
      isBookkeeping(one) ||
      one.fields.map(shortName).some((name) => name !== BOOKKEEPING && !told.has(`${objectKey(one.id)} ${name}`)),
  );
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
  return [
    truncate(paths, paths.slice(0, 12).join().length > LONGEST_PATHS ? 3 : 12),
    ...(moves.length > 0 ? [truncate(moves, 8)] : []),
  ].join(': ');
}

/** The deployments and clusters that the reports are about, where their paths do not say it all. */
export function describeDeployments(reports: readonly Report[]): string | undefined {
  const named = reports.filter(({ deployment }) => deployment);
  const subjects = [...groupBy(named, ({ deployment }) => deployment)].map(([deployment, own]) => {
    // A cluster that is known only by the target's own directory goes without saying.
    const clusters = unique(own.flatMap(({ path, cluster }) => (cluster && cluster !== dirname(path) ? cluster : [])));
    return clusters.length > 0 ? `${deployment} in ${truncate(clusters)}` : `${deployment}`;
  });
  return subjects.length > 0 ? truncate(subjects, 8) : undefined;
}

/** One rule can have findings of several severities, with the same remedy. */
function withRemediesOnce(sections: readonly Section[]): Section[] {
  return sections.map((section, index) =>
    sections.findIndex(({ remedy }) => remedy === section.remedy) < index ? { ...section, remedy: undefined } : section,
  );
}

export function outlineOf(
  { paths, report, all }: ReportGroup,
  { most, mostUrgent = Infinity, hasDiff }: Detail,
): Outline {
  const { added, images, findings } = report;

  const imageLines = images.map((image) => imageLine(image, most));
  const sections: Section[] = [
    ...findingSections(findings, 'error', mostUrgent),
    ...removedSections(report, mostUrgent),
    ...findingSections(findings, 'warning', most),
    ...findingSections(
      findings.filter(({ allowedBy }) => allowedBy),
      'note',
      mostUrgent,
    ),
    { title: 'Images', tone: 'plain', lines: limit(imageLines, most) },
    {
      title: 'Added',
      tone: 'plain',
      lines: limit(addedLines(added, most === Infinity ? most : Math.min(most, 5)), most),
    },
    {
      title: 'Changed',
      tone: 'plain',
      lines: changedLines(most === Infinity ? report.changed : notYetTold(report), most, !hasDiff),
    },
    ...findingSections(
      findings.filter(({ allowedBy }) => !allowedBy),
      'note',
      most,
    ),
  ];
  return {
    heading: headingOf(paths, report),
    summary: [describeDeployments(all) ?? [], summaryOf(report)].flat().join(': '),
    sections: withRemediesOnce(sections.filter(({ lines }) => lines.length > 0)),
  };
}

export function outlinesOf(reports: readonly Report[], detail: Detail): Outline[] {
  return groupReports(reports).map((group) => outlineOf(group, detail));
}
