// A report as headings and lines. Text and Markdown only differ in how they mark those up.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { bySeverity, type Finding, type Severity } from '../../kube/finding.ts';
import { CRD, describeObject, objectKey, typeOf, type ObjectId } from '../../kube/identity.ts';
import { shortName } from '../../report/compare/fields.ts';
import type { ChangedObject, ImageChange, RemovedObject, Report, ReportFinding } from '../../report/report.ts';
import { dirname } from '../../tree/paths.ts';
import { asksNothing, byCause, statementsOf, titleOf } from './causes.ts';
import { changedValues, isBookkeeping, limit, nameObjects } from './changed-lines.ts';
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
  /** Counts the fields and notes that are left out. */
  footnote: string | undefined;
}

/** How many lines a section may take, with `Infinity` for every detail. */
export interface Detail {
  most: number;
  /** The limit for removed objects and errors. */
  mostUrgent?: number;
  /** The limit for changed values. */
  mostValues?: number;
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

/** A section for each cause whose worst finding has this severity. */
export function findingSections(findings: readonly ReportFinding[], severity: Severity, most: number): Section[] {
  const causes = byCause(findings.filter(({ rule }) => rule !== 'removed').sort(bySeverity));
  return causes
    .filter(([worst]) => worst.severity === severity)
    .map((cause) => ({
      title: titleOf(cause),
      tone: severity,
      lines: limit(statementsOf(cause, Math.max(most, 3)), most),
      remedy: cause[0].remedy,
      links: cause.flatMap(({ links = [] }) => links),
    }));
}

/** The CRDs of one API group share a line once there are more than two. */
function removedLines(removed: readonly RemovedObject[]): string[] {
  const apiGroupOf = ({ id }: RemovedObject): string => id.name.slice(id.name.indexOf('.') + 1);
  const groups = groupBy(removed, (object) =>
    typeOf(object.id) === CRD && !object.hint ? apiGroupOf(object) : object,
  );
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

/** The changed objects, less the rules and subjects that an RBAC finding describes, and what a diff shows better. */
function notYetTold({ changed, findings }: Report, hasDiff: boolean): ChangedObject[] {
  const told = new Set(
    findings.flatMap(({ rule, object, field }) =>
      rule.startsWith('rbac-') && object ? [`${objectKey(object)} ${field}`] : [],
    ),
  );
  return changed.flatMap((object) => {
    const isTold = (name: string): boolean =>
      told.has(`${objectKey(object.id)} ${name}`) ||
      (hasDiff && object.sides !== undefined && /^(args|env)$/.test(name));
    const fields = object.fields.filter((field) => !isTold(shortName(field)));
    return fields.length < object.fields.length && isBookkeeping({ ...object, fields }) ? [] : [{ ...object, fields }];
  });
}

/** Lists the workloads that restart. "Nothing restarts" is said only if a ConfigMap or Secret has changed. */
function restartLines({ restarts = [], changed, present, findings }: Report, most: number): string[] {
  const kinds = [...groupBy(restarts, ({ kind }) => kind).values()];
  if (kinds.length > 0) return kinds.map((ids) => nameObjects(ids, Math.max(2 * most, 6)));
  const isConfig = ({ id, fields }: ChangedObject): boolean =>
    /^(ConfigMap|Secret)$/.test(id.kind) && fields.some(({ path }) => /^(data|stringData)\b/.test(path));
  const hasPods = present.some(({ group }) => group === 'apps') && !findings.some(({ rejected }) => rejected);
  return hasPods && changed.some(isConfig) ? ['None: running pods get the new config only if they reload it.'] : [];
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

/** First what the reader has to do, and then what will happen. */
export function outlineOf(
  { paths, report, all }: ReportGroup,
  { most, mostUrgent = Infinity, mostValues = most, hasDiff = false }: Detail,
): Outline {
  const { added, images } = report;
  const isVerbose = most === Infinity;
  const counted = isVerbose ? [] : report.findings.filter(asksNothing);
  const findings = report.findings.filter((finding) => !counted.includes(finding));
  const [allowed, open] = [
    findings.filter(({ allowedBy }) => allowedBy),
    findings.filter(({ allowedBy }) => !allowedBy),
  ];
  const plain = (title: string, lines: string[]): Section => ({ title, tone: 'plain', lines });
  const imageLines = images.map((image) => imageLine(image, most));
  const values = changedValues(isVerbose ? report.changed : notYetTold(report, hasDiff), mostValues, images);
  const sections: Section[] = [
    ...findingSections(open, 'error', mostUrgent),
    ...removedSections(report, mostUrgent),
    ...findingSections(open, 'warning', most),
    ...findingSections(allowed, 'note', mostUrgent),
    ...findingSections(open, 'note', most),
    plain('Images', limit(imageLines, 2 * most)),
    plain('Restarts', restartLines(report, most)),
    plain('Added', limit(addedLines(added, isVerbose ? most : Math.min(most + 1, 5)), most)),
    plain('Changed', values.lines),
  ];
  const rules = unique(counted.map(({ rule }) => rule)).join(', ');
  const rest = [...values.rest, ...(rules ? [`${count(counted.length, 'minor note')} (${rules})`] : [])];
  return {
    heading: headingOf(paths, report),
    summary: [describeDeployments(all) ?? [], summaryOf(report)].flat().join(': '),
    sections: withRemediesOnce(sections.filter(({ lines }) => lines.length > 0)),
    footnote: rest.length > 0 ? `--verbose also shows ${rest.join('; ')}.` : undefined,
  };
}

export function outlinesOf(reports: readonly Report[], detail: Detail): Outline[] {
  return groupReports(reports).map((group) => outlineOf(group, detail));
}
