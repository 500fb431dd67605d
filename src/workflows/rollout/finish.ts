// Ends a rollout: the version and its settings go into the base, and the overrides are removed.
import { count, groupBy, truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { allTargets, readsAny } from '../../formats/targets.ts';
import type { View } from '../../project/project.ts';
import { isDowngrade, shortVersion } from '../../versions/version.ts';
import type { Plan } from '../plan/plan.ts';
import { preparePromotion } from '../plan/promotion.ts';
import { deployedTargets, pathsAsText, releasesOf, type Rollout } from './overlays.ts';

/** Names the overlays that do not have the newest of the versions. */
export function lagging(view: View, rollout: Rollout): Failure {
  const versions = releasesOf(view, rollout.overlays);
  const newest = versions.find((version) => !versions.some((other) => isDowngrade(other, version)));
  const byVersion = groupBy(rollout.overlays, (use) => releasesOf(view, [use]).map(shortVersion).join(' and '));
  const behind = [...byVersion].filter(([version]) => version !== shortVersion(newest));
  const list = behind.map(
    ([version, uses]) =>
      `${truncate(
        uses.map(({ target }) => target.path),
        20,
      )} at ${version}`,
  );
  return list.length === 0
    ? new Failure(`${rollout.addon} floats in the overlays of ${pathsAsText(rollout.bases)}.`, {
        remedy: 'Freeze it first, with `addonpin pin`.',
      })
    : new Failure(
        `Not every overlay of ${pathsAsText(rollout.bases)} has ${rollout.addon} ${shortVersion(newest)}: ${list.join('; ')}.`,
        {
          remedy: 'Give them one version first, with `addonpin promote`.',
        },
      );
}

/** Drafts the end of a complete rollout. No deployed target is allowed to change by it, so each of them is proven. */
export async function finishRollout(plan: Plan, rollout: Rollout): Promise<void> {
  const { before, view } = plan;
  const { upstream, addon, bases, overriding, overlays } = rollout;
  const source = overlays.find(({ target }) => overriding.includes(target)) ?? overlays[0];
  if (!source) return;
  const allowed = new Map([...plan.reached].map(([path, moves]) => [path, [...moves]]));
  const earlier = new Map(view.tree.changes().map(({ path, after }) => [path, after]));
  // A plain overlay must not become vendored, or the reverse, because another one is.
  const vendor =
    source.references.some(({ vendored }) => vendored) &&
    overlays.every(({ references }) => references.some(({ vendored }) => vendored));
  for (const base of bases) {
    const { move } = await preparePromotion(
      plan,
      base,
      source.references,
      source.target.path,
      vendor ? {} : { vendor: base.references.some(({ vendored }) => vendored) },
    );
    if (move) await plan.move(base, { ...move, settingsFrom: undefined });
  }
  for (const { format, path } of overriding) await format.inheritance.removeOverride(plan, path, upstream);
  // The settings are moved last, since the overrides build on the settings that the base had.
  const { format, path: from } = source.target;
  for (const { target } of bases) {
    await format.layering?.carrySettings(plan, { view: before, target: from }, { target: target.path, upstream });
  }

  plan.reached.clear();
  for (const [path, moves] of allowed) plan.reached.set(path, moves);
  const edited = new Set(
    view.tree.changes().flatMap(({ path, after }) => (after && earlier.get(path)?.equals(after) ? [] : [path])),
  );
  const deployed = new Set(deployedTargets(before));
  for (const target of allTargets(before)) {
    if (deployed.has(target)) plan.parts.delete(target.path);
    else if (readsAny(before, target, (file) => edited.has(file))) plan.parts.add(target.path);
  }
  const version = shortVersion(releasesOf(before, overlays)[0]);
  const message = `The rollout of ${addon} ${version} is finished: ${pathsAsText(rollout.bases)} holds the version, in place of ${count(overriding.length, 'override')}.`;
  plan.notes.push({ rule: 'rollout', severity: 'note', message });
}
