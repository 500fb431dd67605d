// A run as one HTML page: the verdict, the findings, and then each deployment's diff by cluster and object.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { bySeverity } from '../../kube/finding.ts';
import { describeObject, type ObjectId } from '../../kube/identity.ts';
import { BOOKKEEPING, shortName } from '../../report/compare/fields.ts';
import { verdictOf, type ChangedObject, type Report, type ReportFinding } from '../../report/report.ts';
import { harmless } from '../../system/terminal.ts';
import { asksNothing, byCause, statementsOf, titleOf } from './causes.ts';
import { statement } from './findings.ts';
import { diffAsMarkup } from './html-diff.ts';
import { FILTER, markup, pageOf, type Content, type Markup } from './html-page.ts';
import { objectAsYaml } from './object-yaml.ts';
import { headingOf, summaryOf } from './outline.ts';
import { groundsOf, splitAtCode, verdictOfRun, type Run } from './run.ts';

/** Lists of deployments, and the extra lines of a finding, start folded when they are longer than this. */
const MOST_UNFOLDED = 5;

interface Page {
  reports: readonly Report[];
  withSchemas: boolean;
  /** The number of each diff that the page holds already. A fleet repeats most of them. */
  diffs: Map<string, number>;
}

/** Only the addresses that addonpin has made become links. */
function withLinks(text: string, links: readonly string[]): Content {
  const link = links.find((address) => /^https?:\/\//.test(address) && text.includes(address));
  if (!link) return splitAtCode(text).map((part, index) => (index % 2 ? markup`<code>${part}</code>` : part));
  const anchor = markup`<a href="${link}">${link.slice(link.lastIndexOf('/') + 1) || link}</a>`;
  return text.split(link).map((part, index) => [index > 0 && anchor, withLinks(part, links)]);
}

function fold(summary: string, body: Content): Markup {
  return markup`<details><summary>${summary}</summary>${body}</details>`;
}

function list(items: readonly Content[]): Content {
  const asList = (some: readonly Content[]): Markup => markup`<ul>${some.map((item) => markup`<li>${item}</li>`)}</ul>`;
  const rest = items.slice(MOST_UNFOLDED);
  return rest.length < 2
    ? asList(items)
    : [asList(items.slice(0, MOST_UNFOLDED)), fold(`${rest.length} more`, asList(rest))];
}

/** A cluster that is known only as the project's own directory has no name to show. */
function clusterOf({ cluster }: Report): string | undefined {
  return cluster === '.' ? undefined : cluster;
}

function nameOf(report: Report): string {
  return [report.deployment ?? report.path, clusterOf(report) ?? []].flat().join(' in ');
}

type PlacedFinding = ReportFinding & { report?: Report };

/** Shows the findings that share a cause. Each message lists the deployments that it applies to. */
function causeAsMarkup(cause: [PlacedFinding, ...PlacedFinding[]], reports: readonly Report[]): Markup {
  const [{ severity, remedy, allowedBy }] = cause;
  const links = cause.flatMap((finding) => finding.links ?? []);
  const placesOf = (findings: readonly PlacedFinding[]): Report[] =>
    unique(findings.flatMap(({ report }) => report ?? []));
  const alike = groupBy([...groupBy(cause, statement).values()], (same) =>
    placesOf(same)
      .map((report) => reports.indexOf(report))
      .join(),
  );
  const blocks = [...alike.values()].map((groups) => {
    const lines = statementsOf(groups.flat(), Infinity).map((text) => withLinks(harmless(text), links));
    const places = placesOf(reports.length > 1 ? groups[0] : []).map(
      (report, index) =>
        markup`${index > 0 ? ', ' : 'In '}<a href="#report-${reports.indexOf(report)}">${nameOf(report)}</a>`,
    );
    const where =
      places.length > MOST_UNFOLDED
        ? fold(count(places.length, 'deployment'), places)
        : markup`<small>${places}</small>`;
    return [list(lines), where];
  });
  const allowed = allowedBy && `allowed by ${allowedBy === 'accept' ? '--accept' : 'an exception'}`;
  return markup`<article class="${severity}"><span class="tag">${titleOf(cause)}</span> ${allowed}
${blocks}${remedy && markup`<p>${withLinks(harmless(remedy), links)}</p>`}</article>`;
}

export function findingsAsMarkup({ reports, notes = [] }: Run): Content {
  const placed = reports.flatMap((report) => report.findings.map((finding) => ({ ...finding, report })));
  const findings = [...notes, ...placed].sort(bySeverity);
  const cards = (some: readonly PlacedFinding[]): Markup[] =>
    [...groupBy(some, ({ allowedBy }) => allowedBy).values()]
      .flatMap(byCause)
      .map((cause) => causeAsMarkup(cause, reports));
  const [major, minor] = [
    cards(findings.filter((finding) => !asksNothing(finding))),
    cards(findings.filter(asksNothing)),
  ];
  return markup`<h2>Findings</h2>${major.length > 0 ? major : markup`<p>Nothing needs your attention.</p>`}
${minor.length > 0 && fold(count(minor.length, 'minor note'), minor)}`;
}

/** Takes the old and the new body. Both are absent where all of the object is secret. */
function diffOf({ withSchemas, diffs }: Page, sides: unknown[] = []): Content {
  if (!sides.some(Boolean)) return markup`<p>Its content is secret, and is not shown.</p>`;
  const [before = '', after = ''] = sides.map((body) => (body ? objectAsYaml(body, { withSchemas }) : ''));
  if (before === after) return [];
  const key = `${before}\0${after}`;
  if (diffs.has(key)) return markup`<a class="same" href="#diff-${diffs.get(key)}">The same diff as above</a>`;
  diffs.set(key, diffs.size);
  return markup`<div id="diff-${diffs.get(key)}">${diffAsMarkup(before, after)}</div>`;
}

function namesOfFields({ fields }: ChangedObject): string[] {
  return unique(fields.map(shortName)).filter((name) => name !== BOOKKEEPING);
}

function objectsOf(page: Page, { removed, added, changed, bodyOf }: Report): Content {
  const row = (action: string, id: ObjectId, remark: string | undefined, diff: Content): Markup =>
    markup`<details data-item class="${action}"><summary><span class="tag">${action}</span> ${describeObject(id)} <small>${remark}</small></summary>${diff}</details>\n`;
  const changes = changed.map((object) => ({ ...object, names: namesOfFields(object) }));
  return [
    removed.map(({ id, hint }) => row('removed', id, hint, diffOf(page, [bodyOf?.(id)]))),
    added.map((id) => row('added', id, undefined, diffOf(page, [undefined, bodyOf?.(id)]))),
    changes
      .toSorted((a, b) => Number(a.names.length === 0) - Number(b.names.length === 0))
      .map(({ id, names, sides }) =>
        row('changed', id, truncate(names, 6) || `only ${BOOKKEEPING}`, [
          !page.withSchemas && names.includes('schema') && markup`<p>Its schema differs, which --verbose shows.</p>`,
          diffOf(page, sides?.()),
        ]),
      ),
  ];
}

function reportAsMarkup(page: Page, report: Report): Markup {
  const { path, deployment, images, restarts = [], findings } = report;
  const [verdict, heading] = [verdictOf(findings), headingOf([path], report)];
  const tags = (some: readonly string[]): string => some.join(', ') || '(none)';
  const facts: [string, string[]][] = [
    ['Images', images.map(({ name, before, after }) => `${name} ${tags(before)} → ${tags(after)}`)],
    ['Restarts', restarts.map(describeObject)],
  ];
  const rows = facts
    .filter(([, lines]) => lines.length > 0)
    .map(
      ([title, lines]) => markup`<tr><th>${title}</th><td>${lines.map((line) => markup`<div>${line}</div>`)}</td></tr>`,
    );
  return markup`<details id="report-${page.reports.indexOf(report)}" data-group="${deployment} ${heading}" ${page.reports.length <= MOST_UNFOLDED && 'open'}>
<summary><span class="tag ${verdict}">${verdict}</span> <b>${heading}</b> <small>${deployment && `${deployment}: `}${summaryOf(report)}</small></summary>
${rows.length > 0 && markup`<table>${rows}</table>`}${objectsOf(page, report)}</details>\n`;
}

export function runAsHtml(run: Run, verbose = false): string {
  const { reports, unchanged = [], failure } = run;
  const page: Page = { reports, withSchemas: verbose, diffs: new Map() };
  const verdict = verdictOfRun(run);
  const clusters = [...groupBy(reports, clusterOf)].map(([cluster, own], _index, all) => {
    const title = cluster ? `Cluster ${cluster}` : all.length > 1 && 'No named cluster';
    return markup`<section data-group="${cluster}">${title && markup`<h3>${title}</h3>`}${own.map((report) => reportAsMarkup(page, report))}</section>`;
  });
  return pageOf(
    `addonpin: ${verdict}`,
    markup`<h1 class="${verdict}">Verdict: ${verdict}</h1><p>${[...groundsOf(run), failure ?? []].flat().join(' ')}</p>
${findingsAsMarkup(run)}<h2>Changes</h2>${FILTER}${reports.length > 0 ? clusters : markup`<p>No target changes.</p>`}
${unchanged.length > 0 && markup`<p>Proven to render as before: ${unchanged.join(', ')}.</p>`}`,
  );
}
