// One step of an addon through the waves.
import { truncate, unique } from '../../base/collections.ts';
import { Failure, withLocation } from '../../base/failure.ts';
import { NO_INHERITANCE, type VersionChange } from '../../model/format.ts';
import { rangesFor, violatedRange } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { isAncestorOf } from '../../sources/url/branch-tip.ts';
import { shellWord } from '../../system/process.ts';
import { newerReleases } from '../../upstream/newer.ts';
import { isSameMinor, withinStep } from '../../versions/select.ts';
import { isDowngrade, isHash, parseVersion, shortVersion } from '../../versions/version.ts';
import { prepareUpdate, type UpdateOptions } from './newest.ts';
import type { Plan } from '../plan/plan.ts';
import { preparePromotion } from '../plan/promotion.ts';
import { inPinningOrder, type VersionUse } from '../plan/uses.ts';
import { finishRollout } from './finish.ts';
import { isStopped } from './holds.ts';
import type { Wave } from './membership.ts';
import { floats, isComplete, pathsAsText, releasesOf, rolloutsOf, usesIn } from './overlays.ts';
import { soakingUntil } from './soak.ts';

export type Prepared = VersionUse & { move: false | Omit<VersionChange, 'target' | 'upstream'> };

function note(plan: Plan, message: string, remedy?: string): void {
  plan.notes.push({ rule: 'rollout', severity: 'note', message, remedy });
}

/** Why the config or --level keeps the release from this target, and what to do about it. */
async function obstacle({ view }: Plan, { target, references }: VersionUse, release: string, { level }: UpdateOptions) {
  const range = violatedRange(rangesFor(view.config, target.path, references[0].remote), release);
  if (range) return { reason: `it lies outside the range ${range}`, remedy: 'Widen the range in .addonpinrc.' };
  const wanted = parseVersion(release);
  if (level === 'latest' || !wanted) return undefined;
  const { version, releases = [] } = await newerReleases(references, view.lock, true);
  if (!version || withinStep(version, releases, level).some((release) => isSameMinor(release.version, wanted))) {
    return undefined;
  }
  const { addon } = references[0].remote;
  return {
    reason: `that is more than --level ${level} allows`,
    remedy: `Let it catch up, with \`addonpin update --level next-minor --addon ${shellWord(addon)} ${shellWord(target.path)}\`.`,
  };
}

/** Whether the release would take the target forward. Of two commits, only upstream's history can tell. */
async function standingOf({ lock }: View, { references }: VersionUse, release: string) {
  const standings = await Promise.all(
    references.map(async (reference) => {
      const own = lock.releaseOf(reference.remote);
      if (own === release) return 'same';
      if (isHash(own) && isHash(release)) {
        const isOlder = await withLocation(reference, isAncestorOf(reference.remote, release));
        // Digests cannot be ordered, so a wave with a different digest is taken to be behind the previous wave.
        return isOlder === false ? 'unordered' : 'behind';
      }
      if (isDowngrade(release, own)) return 'behind';
      if (isDowngrade(own, release)) return 'ahead';
      return parseVersion(own) && parseVersion(release) ? 'same' : 'unordered';
    }),
  );
  return (['ahead', 'behind', 'unordered'] as const).find((standing) => standings.includes(standing));
}

async function advance(plan: Plan, earlier: Wave, wave: Wave, options: UpdateOptions): Promise<Prepared[]> {
  const { view } = plan;
  const releases = releasesOf(view, earlier.uses);
  const [[source], [release]] = [earlier.uses, releases];
  if (!source || !release || wave.uses.length === 0) return [];
  const { addon } = source.references[0].remote;
  if (releases.length > 1 || floats(view, earlier.uses)) {
    note(
      plan,
      `${addon} does not advance to ${wave.name}, because ${earlier.name} has no single fixed version of it.`,
      'Give its targets one version, with `addonpin pin --version`.',
    );
    return [];
  }
  const standings = await Promise.all(wave.uses.map((use) => standingOf(view, use, release)));
  const behind: VersionUse[] = [];
  for (const use of wave.uses.filter((_use, index) => standings[index] === 'behind')) {
    if (!(await isStopped(plan, use, release))) behind.push(use);
  }
  const unordered = wave.uses.filter((_use, index) => standings[index] === 'unordered');
  if (unordered.length > 0) {
    const versions = truncate(releasesOf(view, unordered).map(shortVersion));
    note(
      plan,
      `${pathsAsText(unordered)} does not get ${addon} ${shortVersion(release)}, which may be older than its ${versions}.`,
      `If it should, run \`addonpin promote --addon ${shellWord(addon)} ${shellWord(source.target.path)} TARGET\`.`,
    );
  }
  if (behind.length === 0) return [];
  const waiting = await soakingUntil(plan, earlier.uses, release, earlier.soak);
  if (waiting) {
    note(plan, `${addon} ${shortVersion(release)} is in ${earlier.name}, so ${wave.name} waits ${waiting}.`);
    return [];
  }
  const preparing = behind.map(async (use): Promise<Prepared[]> => {
    const found = await obstacle(plan, use, release, options);
    if (found) note(plan, `${use.target.path} does not get ${addon} ${release}: ${found.reason}.`, found.remedy);
    return found ? [] : [await preparePromotion(plan, use, source.references, source.target.path)];
  });
  return (await Promise.all(preparing)).flat();
}

/** The first wave gets the newest release, and each later one what the wave before it has held for long enough. */
export async function prepareStep(
  plan: Plan,
  waves: readonly Wave[],
  options: UpdateOptions,
  isInScope: (use: VersionUse) => boolean,
): Promise<Prepared[]> {
  const [first, ...later] = waves;
  if (!first) return [];
  if (options.urgent) {
    const patches = waves.flatMap(({ uses }) => uses.filter(isInScope)).map((use) => prepareUpdate(plan, use, options));
    return (await Promise.all(patches)).filter(({ move }) => move);
  }
  const versions = releasesOf(
    plan.view,
    waves.flatMap(({ uses }) => uses),
  ).flatMap((release) => parseVersion(release) ?? []);
  // If the first wave ran ahead, a later one would have to skip a minor version to follow it.
  const mustWait =
    options.level === 'next-minor' && versions.some((version) => !isSameMinor(version, versions[0] ?? version));
  if (mustWait) {
    const addon = first.uses[0]?.references[0].remote.addon;
    note(plan, `The next minor version of ${addon} waits until every wave has the same one.`);
  }
  const leading = options.subset?.skipsNewReleases ? [] : first.uses.filter(isInScope);
  const steps = await Promise.all([
    Promise.all(leading.map((use) => prepareUpdate(plan, use, mustWait ? { ...options, level: 'patch' } : options))),
    ...later.map((wave, index) =>
      advance(plan, waves[index] ?? first, { ...wave, uses: wave.uses.filter(isInScope) }, options),
    ),
  ]);
  return steps.flat().filter(({ move }) => move);
}

/** A helmfile also shows the releases of other waves, so only the files that the use began with count for it. */
function releasesNow(view: View, { target, upstream, references }: VersionUse): string {
  const now = usesIn(view, target)
    .flatMap((use) => (use.upstream === upstream ? use.references : []))
    .filter(({ owner }) => !target.format.sharesReleases || references.some((reference) => reference.owner === owner));
  return unique(now.map(({ remote }) => view.lock.releaseOf(remote))).join();
}

/** Drafts the step. A target that only inherits from a moving one first gets an override that keeps its version. */
export async function takeStep(plan: Plan, waves: readonly Wave[], step: readonly Prepared[]): Promise<void> {
  const { before, view } = plan;
  const moving = new Set(step.map(({ target }) => target.path));
  const staying = waves.flatMap(({ uses }) => uses).filter(({ target }) => !moving.has(target.path));
  const heirs = new Set(
    step.flatMap(({ target, upstream }) => target.format.inheritance.reach(view, target.path, upstream).dependents),
  );
  const held = staying
    .filter(
      ({ target }) =>
        heirs.has(target.path) && !target.format.sharesReleases && target.format.inheritance !== NO_INHERITANCE,
    )
    .map((use): Prepared => {
      const destinations = new Map(use.references.map(({ remote }) => [remote.text, { remote, release: undefined }]));
      return { ...use, move: { destinations, vendor: undefined } };
    });
  for (const { target } of step) plan.name(target);
  if (held[0]) {
    note(
      plan,
      `${pathsAsText(held)} inherits from a target that moves, but is not in its wave, so an override keeps its version of ${held[0].references[0].remote.addon}.`,
      'To move them together, list both in one wave.',
    );
  }
  for (const { move, ...use } of inPinningOrder(view, [...held, ...step])) if (move) await plan.move(use, move);

  const dragged = staying.filter((use) => releasesNow(view, use) !== releasesOf(before, [use]).join());
  const [first] = dragged;
  if (!first) return;
  throw new Failure(
    `${pathsAsText(dragged)} would get ${first.references[0].remote.addon} before its turn: it shares the version with an earlier wave.`,
    {
      place: first.references[0],
      remedy: 'Give each wave a version of its own, or put these targets into one wave.',
    },
  );
}

/** Ends the addon's rollouts once the last wave has soaked. */
export async function finishAfterWaves(
  plan: Plan,
  waves: readonly Wave[],
  upstream: string,
  isInScope: (use: VersionUse) => boolean,
): Promise<void> {
  const { before } = plan;
  const last = waves.at(-1);
  for (const rollout of rolloutsOf(before).filter(
    (rollout) => rollout.upstream === upstream && isComplete(before, rollout),
  )) {
    if (!rollout.bases.every(isInScope)) continue;
    const [release = ''] = releasesOf(before, rollout.overlays);
    if (rollout.bases[0] && (await isStopped(plan, rollout.bases[0], release))) continue;
    const own = last?.uses.filter((use) => rollout.overlays.includes(use)) ?? [];
    // A base that changes in another addon too could not be proven, so that change goes first.
    const waiting = rollout.bases.some(({ target }) => plan.reached.has(target.path))
      ? 'for the next run'
      : own.length > 0 && (await soakingUntil(plan, own, release, last?.soak));
    if (waiting) {
      note(
        plan,
        `${rollout.addon} ${shortVersion(release)} is in every wave, and the end of its rollout waits ${waiting}.`,
      );
    } else await finishRollout(plan, rollout);
  }
}
