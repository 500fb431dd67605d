import { groupBy, unique } from '../../base/collections.ts';
import { allTargets, referencesLoadedBy, waveOf, wavesOfReference } from '../../formats/targets.ts';
import type { Finding } from '../../kube/finding.ts';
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
  if (view.config.waves.length === 0) return [];
  const upstreams = new Set([...reached.keys()].map(({ remote }) => remote.upstream));
  // An overlay may take its version from the Application or Flux file of a base, which is in no wave.
  const loaded = allTargets(view).flatMap((target) => {
    const wave = waveOf(view, target.path);
    if (!wave) return [];
    return referencesLoadedBy(view, target).flatMap(({ remote }) =>
      upstreams.has(remote.upstream) ? [{ remote, wave }] : [],
    );
  });
  const uses = [...reached]
    .flatMap(([reference, targets]) =>
      targets
        .flatMap((target) => wavesOfReference(view, target, reference))
        .map((wave) => ({ remote: reference.remote, wave })),
    )
    .concat(loaded);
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

export function wavesAsText({ waves }: Skew): string {
  return waves.map(({ wave, versions }) => `${wave} ${versions.join(' and ')}`).join(', ');
}

export function waveOrderFindings(view: View, reached: ReadonlyMap<Reference, string[]>): Finding[] {
  return skewOf(view, reached)
    .filter(({ outOfOrder }) => outOfOrder)
    .map((skew) => ({
      rule: 'wave-order',
      severity: 'warning',
      message: `A later wave is ahead of an earlier one in ${skew.addon}: ${wavesAsText(skew)}.`,
      remedy: 'Give the earlier wave that version, with `addonpin promote`.',
    }));
}
