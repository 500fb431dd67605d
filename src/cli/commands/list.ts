import { groupBy, unique, uniqueBy } from '../../base/collections.ts';
import { formatPlace } from '../../base/failure.ts';
import { openView, targetsReached, waveOf } from '../../formats/targets.ts';
import type { Reference } from '../../model/format.ts';
import { Project, type View } from '../../project/project.ts';
import { log, oneLine, paint, print, printJson, table } from '../../system/terminal.ts';
import { isDowngrade, shortVersion } from '../../versions/version.ts';
import { isUndecided, survey } from '../../workflows/check/survey.ts';
import { findingAsText } from '../views/findings.ts';

type Reached = ReadonlyMap<Reference, string[]>;

interface Skew {
  addon: string;
  waves: { wave: string; versions: string[] }[];
  /** Whether a later wave runs something newer than an earlier one. */
  outOfOrder: boolean;
}

function skewOf(view: View, reached: Reached): Skew[] {
  const uses = [...reached].flatMap(([{ remote }, targets]) =>
    targets.map((target) => ({ remote, wave: waveOf(view, target) })),
  );
  return [...groupBy(uses, ({ remote }) => remote.upstream).values()].flatMap((group) => {
    const versionsIn = (wave: string): string[] =>
      unique(group.filter((use) => use.wave === wave).map(({ remote }) => shortVersion(view.lock.releaseOf(remote))));
    const waves = view.config.waves
      .map(({ name }) => ({ wave: name, versions: versionsIn(name) }))
      .filter(({ versions }) => versions.length > 0);
    const outOfOrder = waves.some(({ versions }, index) =>
      waves
        .slice(0, index)
        .some((earlier) => earlier.versions.some((old) => versions.some((next) => isDowngrade(next, old)))),
    );
    return unique(waves.flatMap(({ versions }) => versions)).length > 1
      ? [{ addon: group[0].remote.addon, waves, outOfOrder }]
      : [];
  });
}

function asJson({ lock }: View, reference: Reference, targets: string[]) {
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
  const { floating, vendored, reason, includes, addon } = asJson(view, reference, []);
  const notes = [
    floating && paint('yellow', 'floating'),
    vendored && 'vendored',
    reason && paint('yellow', oneLine(`not pinnable: ${reason}`)),
  ];
  const wave = waveOf(view, target);
  const row = [
    wave ? `${target} (${wave})` : target,
    addon,
    shortVersion(view.lock.releaseOf(reference.remote)),
    formatPlace(reference),
  ].map(oneLine);
  const inner = includes.map(({ chain, floating: floats }) => [
    '',
    '',
    '',
    '',
    oneLine(`includes ${chain.join(' -> ')}`) + (floats && !vendored ? ` ${paint('yellow', 'floating')}` : ''),
  ]);
  return [[...row, notes.filter(Boolean).join(', ')], ...inner];
}

function asText(view: View, reached: Reached, order: readonly string[]): string {
  const byTarget = groupBy(
    [...reached].flatMap(([reference, targets]) => targets.map((target) => ({ reference, target }))),
    ({ target }) => target,
  );
  const rows = order.flatMap((target) =>
    uniqueBy(byTarget.get(target) ?? [], ({ reference }) => reference).flatMap(({ reference }) =>
      rowsFor(view, target, reference),
    ),
  );
  if (rows.length === 0) return 'No remote references.';
  const skews = skewOf(view, reached).map(({ addon, waves, outOfOrder }) => {
    const steps = waves.map(({ wave, versions }) => `${wave} ${versions.join(' and ')}`).join(', ');
    return `${paint('yellow', 'skew')}  ${oneLine(`${addon}: ${steps}`)}${outOfOrder ? paint('red', ' (a later wave is ahead)') : ''}`;
  });
  const header = ['TARGET', 'ADDON', 'VERSION', 'WRITTEN IN'].map((title) => paint('bold', title));
  return [table([header, ...rows]), ...(skews.length > 0 ? ['', ...skews] : [])].join('\n');
}

export async function run([argument]: readonly string[], options: { json?: boolean }): Promise<number> {
  const project = await Project.open({ named: argument });
  const view = await openView(project.tree);
  const targets = targetsReached(view, argument === undefined ? '.' : project.pathOf(argument));
  const { references, problems } = survey(view, targets);

  if (options.json) {
    printJson({
      references: [...references].map(([reference, reached]) => asJson(view, reference, reached)),
      skew: skewOf(view, references),
      findings: problems,
    });
  } else {
    print(
      asText(
        view,
        references,
        targets.map(({ path }) => path),
      ),
    );
  }
  for (const problem of problems) log(findingAsText(problem));
  return problems.some(isUndecided) ? 2 : 0;
}
