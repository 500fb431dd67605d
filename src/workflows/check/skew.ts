import { groupBy, unique } from '../../base/collections.ts';
import { waveOf } from '../../formats/targets.ts';
import type { Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { isDowngrade, shortVersion } from '../../versions/version.ts';

export interface Skew {
  addon: string;
  waves: { wave: string; versions: string[] }[];
  /** Whether a later wave runs a newer version than an earlier wave. */
  outOfOrder: boolean;
}

/** The addons whose version differs between waves. */
export function skewOf(view: View, reached: ReadonlyMap<Reference, string[]>): Skew[] {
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
