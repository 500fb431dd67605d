import { groupBy, unique } from '../../base/collections.ts';
import { allTargets, referencesLoadedBy, waveOf, wavesOfReference } from '../../formats/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Reference } from '../../model/format.ts';
import type { Project, View } from '../../project/project.ts';
import { shellWord } from '../../system/process.ts';
import { isDowngrade, shortVersion } from '../../versions/version.ts';
import { perVersionString, whyStopped } from '../rollout/holds.ts';
import { waveOfUse } from '../rollout/membership.ts';
import { deployedUses, releasesOf } from '../rollout/overlays.ts';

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

/** A release that is held, or that an earlier wave has gone back from, must not be promoted to even the waves out. */
async function remedyFor(project: Project, view: View, { addon, waves }: Skew): Promise<string> {
  const deployed = [...deployedUses(view).values()].filter(([use]) => use.references[0].remote.addon === addon);
  for (const use of deployed.flat().flatMap(perVersionString)) {
    const index = waves.findIndex(({ wave }) => wave === waveOfUse(view, use));
    const earlier = waves.slice(0, Math.max(index, 0)).flatMap(({ versions }) => versions);
    const release = releasesOf(view, [use]).find((own) => earlier.some((old) => isDowngrade(own, old)));
    const stop = release && (await whyStopped(project, view, use, release));
    if (!stop) continue;
    const command = `addonpin rollback --addon ${shellWord(addon)} --version ${shellWord(release)} --reason TEXT`;
    return `${stop.message.replace(/\.?$/, '.')} Take it back from the later waves too, with \`${command}\`.`;
  }
  return 'Give the earlier wave that version, with `addonpin promote`.';
}

export function waveOrderFindings(
  project: Project,
  view: View,
  reached: ReadonlyMap<Reference, string[]>,
): Promise<Finding[]> {
  const skews = skewOf(view, reached).filter(({ outOfOrder }) => outOfOrder);
  return Promise.all(
    skews.map(async (skew): Promise<Finding> => ({
      rule: 'wave-order',
      severity: 'warning',
      message: `A later wave is ahead of an earlier one in ${skew.addon}: ${wavesAsText(skew)}.`,
      remedy: await remedyFor(project, view, skew),
    })),
  );
}
