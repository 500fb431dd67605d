// `status` as one HTML page, with a row for each addon and a column for each wave.
import { count, groupBy, unique } from '../../base/collections.ts';
import type { Status, TargetStatus, WaveStatus } from '../../workflows/status/status.ts';
import { FILTER, markup, pageOf, type Content } from './html-page.ts';
import { findingsAsMarkup } from './html.ts';

function since(date: string | null | undefined): string {
  return date ? ` since ${date.slice(0, 10)}` : '';
}

function targetAsMarkup(target: TargetStatus): Content {
  const names = target.applications?.join(', ') || target.path;
  return markup`<li>${names}<small>${since(target.since)}${!!target.syncedSince && `, synced${since(target.syncedSince)}`}</small></li>`;
}

/** Targets with the same versions share an entry. */
function waveAsMarkup({ targets, waiting, next }: WaveStatus): Content {
  const states = groupBy(targets, ({ version, staged, synced }) => JSON.stringify({ version, staged, synced }));
  const entries = [...states.values()].map((alike) => {
    const [{ version, staged, synced }] = alike;
    const branches = Object.entries({ staged, synced })
      .filter(([, release]) => release !== undefined)
      .map(([branch, release]) => markup`<br>${branch} ${release ?? 'none'}`);
    return markup`<details><summary><b>${version}</b> <small>${count(alike.length, 'target')}</small>${branches}</summary><ul>${alike.map(targetAsMarkup)}</ul></details>`;
  });
  return markup`${entries}${waiting && markup`<p>${waiting}</p>`}${next && markup`<p>Next: ${next}</p>`}`;
}

export function statusAsHtml({ addons, findings }: Status, order: readonly { name: string }[]): string {
  const present = addons.flatMap(({ waves }) => waves.map(({ name }) => name));
  const columns = unique([...order.map(({ name }) => name), ...present]).filter((name) => present.includes(name));
  const titles = columns.map((name) => markup`<th scope="col">${name ?? (columns[1] ? 'In no wave' : 'Version')}</th>`);
  const rows = addons.map(({ addon, upstream, waves }) => {
    const cells = columns.map(
      (name) => markup`<td>${waves.filter((wave) => wave.name === name).map(waveAsMarkup)}</td>`,
    );
    return markup`<tr data-item><td><b>${addon}</b><br><small>${upstream}</small></td>${cells}</tr>\n`;
  });
  return pageOf(
    'addonpin: what runs where',
    markup`<h1>What runs where</h1>${findings.length > 0 && findingsAsMarkup({ reports: [], notes: findings })}${FILTER}
${rows.length > 0 ? markup`<section><table><tr><th scope="col">Addon</th>${titles}</tr>${rows}</table></section>` : markup`<p>No remote references.</p>`}`,
  );
}
