import { stripVTControlCharacters } from 'node:util';
import { groupBy, uniqueBy } from '../../base/collections.ts';
import { formatPlace } from '../../base/failure.ts';
import { wavesOfReference } from '../../formats/targets.ts';
import type { Reference, Target } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { oneLine, paint, table } from '../../system/terminal.ts';
import { shortVersion } from '../../versions/version.ts';
import { skewOf, wavesAsText } from '../../workflows/check/skew.ts';
import type { Survey } from '../../workflows/check/survey.ts';
import { finishHints } from '../../workflows/rollout/overlays.ts';
import { findingAsText } from './findings.ts';
import { COLUMNS, summaryAsText } from './list-summary.ts';

const MOST_ROWS = 50;
/** A table with at most this many rows is easy to read even if the rows wrap. */
const FEW_ROWS = 5;

export function referenceAsJson({ lock }: View, reference: Reference, targets: string[]) {
  const { file, line, remote, vendored, unpinnable } = reference;
  return {
    file,
    line,
    addon: remote.addon,
    upstream: remote.upstream,
    url: remote.url,
    version: remote.version ?? null,
    floating: !vendored && lock.isFloating(remote),
    vendored: vendored !== undefined,
    reason: unpinnable,
    targets,
    includes: lock.chainsBelow(remote).map((chain) => ({
      chain: chain.map(({ url }) => url),
      floating: chain.slice(-1).some((inner) => lock.get(inner)?.ref === 'floating'),
    })),
  };
}

function rowsFor(view: View, target: string, reference: Reference): string[][] {
  const { floating, vendored, reason, includes, addon } = referenceAsJson(view, reference, []);
  const notes = [
    floating && paint('yellow', 'floating'),
    vendored && 'vendored',
    reason && paint('yellow', oneLine(`not pinnable: ${reason}`)),
  ];
  const wave = wavesOfReference(view, target, reference).join(', ');
  const row = [
    wave ? `${target} (${wave})` : target,
    addon,
    shortVersion(view.lock.releaseOf(reference.remote)),
    formatPlace(reference),
  ].map(oneLine);
  const inner = includes.map(({ chain, floating: floats }) => [
    ...row.map(() => ''),
    oneLine(`includes ${chain.join(' -> ')}`) + (floats && !vendored ? ` ${paint('yellow', 'floating')}` : ''),
  ]);
  return [[...row, notes.filter(Boolean).join(', ')], ...inner];
}

export function referencesAsText(
  view: View,
  reached: Survey['references'],
  order: readonly Target[],
  verbose = false,
): string {
  const byTarget = groupBy(
    [...reached].flatMap(([reference, targets]) => targets.map((target) => ({ reference, target }))),
    ({ target }) => target,
  );
  const rows = order.flatMap(({ path: target }) =>
    uniqueBy(byTarget.get(target) ?? [], ({ reference }) => reference).flatMap(({ reference }) =>
      rowsFor(view, target, reference),
    ),
  );
  if (rows.length === 0) return 'No remote references.';
  const skews = skewOf(view, reached).map((skew) => {
    const warning = skew.outOfOrder ? paint('red', ' (a later wave is ahead)') : '';
    return `${paint('yellow', 'skew')}  ${oneLine(`${skew.addon}: ${wavesAsText(skew)}`)}${warning}`;
  });
  const hints = finishHints(
    view,
    [...reached.keys()].map(({ remote }) => remote.upstream),
  ).map((hint) => `\n${findingAsText(hint)}`);
  const header = ['TARGET', 'ADDON', 'VERSION', 'WRITTEN IN'].map((title) => paint('bold', title));
  const full = table([header, ...rows]);
  const fits =
    rows.length <= MOST_ROWS && full.split('\n').every((line) => stripVTControlCharacters(line).length <= COLUMNS);
  const isShort = !verbose && !fits && rows.length > FEW_ROWS;
  return [isShort ? summaryAsText(view, reached) : full, ...(skews.length > 0 ? ['', ...skews] : []), ...hints].join(
    '\n',
  );
}
