// A run as one HTML page: the verdict, the findings, and then each deployment's diff by cluster and object.
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { SEVERITIES } from '../../kube/finding.ts';
import { describeObject, type ObjectId } from '../../kube/identity.ts';
import { BOOKKEEPING, shortName } from '../../report/compare/fields.ts';
import { verdictOf, type ChangedObject, type Report, type ReportFinding } from '../../report/report.ts';
import { harmless } from '../../system/terminal.ts';
import { statement } from './findings.ts';
import { diffAsMarkup } from './html-diff.ts';
import { FILTER, markup, pageOf, type Content, type Markup } from './html-page.ts';
import { objectAsYaml } from './object-yaml.ts';
import { headingOf, summaryOf } from './outline.ts';
import { groundsOf, verdictOfRun, type Run } from './run.ts';

/** With more deployments than this, they start folded. So do a finding's further lines. */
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
  if (!link) return text;
  const anchor = markup`<a href="${link}">${link.slice(link.lastIndexOf('/') + 1) || link}</a>`;
  return text.split(link).map((part, index) => [index > 0 && anchor, withLinks(part, links)]);
}

function list(items: readonly Content[], noun: string): Content {
  const asList = (some: readonly Content[]): Content =>
    some.length > 0 && markup`<ul>${some.map((item) => markup`<li>${item}</li>`)}</ul>`;
  const rest = items.slice(MOST_UNFOLDED);
  if (rest.length < 2) return asList(items);
  return markup`${asList(items.slice(0, MOST_UNFOLDED))}<details><summary>${count(rest.length, `more ${noun}`)}</summary>${asList(rest)}</details>`;
}

/** A cluster that is known only as the project's own directory has no name to show. */
function clusterOf({ cluster }: Report): string | undefined {
  return cluster === '.' ? undefined : cluster;
}

function nameOf(report: Report): string {
  return [report.deployment ?? report.path, clusterOf(report) ?? []].flat().join(' in ');
}

/** Findings with one rule and remedy share a card, whichever deployments they come from. Notes start folded. */
export function findingsAsMarkup({ reports, notes = [] }: Run): Content {
  const placed: (ReportFinding & { report?: Report })[] = [
    ...notes,
    ...reports.flatMap((report) => report.findings.map((finding) => ({ ...finding, report }))),
  ];
  const [errors = [], warnings = [], remarks = []] = SEVERITIES.map((wanted) => {
    const own = placed.filter(({ severity }) => severity === wanted);
    return [...groupBy(own, ({ rule, remedy, allowedBy }) => `${rule} ${allowedBy} ${remedy}`).values()].map(
      (group) => {
        const [{ rule, remedy, allowedBy }] = group;
        const links = group.flatMap((finding) => finding.links ?? []);
        const lines = unique(group.map(statement)).map((text) => withLinks(harmless(text), links));
        const places = unique(group.flatMap(({ report }) => report ?? [])).map(
          (report) => markup`<a href="#report-${reports.indexOf(report)}">${nameOf(report)}</a>`,
        );
        const where = places.map((place, index) => [index > 0 && ', ', place]);
        return markup`<article class="${wanted}"><span class="tag">${wanted}</span> <b>${rule}</b> ${allowedBy && `(allowed by ${allowedBy === 'accept' ? '--accept' : 'an exception'})`}
${list(lines, 'line')}${remedy && markup`<p>${withLinks(harmless(remedy), links)}</p>`}
${reports.length > 1 && places.length > 0 && markup`<details><summary>In ${count(places.length, 'deployment')}</summary>${where}</details>`}</article>`;
      },
    );
  });
  const isQuiet = errors.length + warnings.length === 0;
  return markup`<h2>Findings</h2>${errors}${warnings}${isQuiet && markup`<p>No errors or warnings.</p>`}
${remarks.length > 0 && markup`<details><summary>${count(remarks.length, 'note')}</summary>${remarks}</details>`}`;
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
