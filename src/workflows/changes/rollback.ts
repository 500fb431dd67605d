// Gives targets the version that they had before a bad release, and holds that release.
import { truncate, unique, uniqueBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { CONFIG_NAMES, parseConfig } from '../../project/config.ts';
import { holdsOn, type Hold } from '../../project/policy.ts';
import { draftOf, type Project, type View } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';
import { describeChange } from '../../upstream/locking.ts';
import type { References } from '../../upstream/resolve.ts';
import { isDowngrade, isSameRelease, shortVersion } from '../../versions/version.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { lineEnding } from '../../yaml/source.ts';
import { appendItem } from '../../yaml/structure.ts';
import { applyFixes } from '../fix/fix.ts';
import { restoreSettings, type VersionStep } from '../fix/restore.ts';
import { conclude } from '../plan/conclude.ts';
import { toVersion } from '../plan/destinations.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import { preparePromotion } from '../plan/promotion.ts';
import type { PlanResult } from '../plan/result.ts';
import { inPinningOrder, namedTargets, selectAddon, usesOf, type VersionUse } from '../plan/uses.ts';
import { historyOf, sameUsesIn } from '../rollout/history.ts';
import { perVersionString } from '../rollout/holds.ts';
import { deployedUses, releasesOf } from '../rollout/overlays.ts';

interface RollbackOptions extends PlanOptions {
  addon: string;
  reason: string;
  /** The bad release. */
  version?: string;
  /** The version to return to, in place of the one that history gives. */
  to?: string;
}

function newestOf(releases: readonly (string | undefined)[]): string | undefined {
  return releases.find((release) => !releases.some((other) => isDowngrade(other, release)));
}

function releasesIn(view: View, use: VersionUse): (string | undefined)[] {
  return releasesOf(view, sameUsesIn(view, [use]));
}

async function lacksHistory({ project, before }: Plan, message: string): Promise<Failure> {
  return (await historyOf(project, before).isShallow())
    ? new Failure(`${message} This clone is shallow.`, {
        remedy: 'Fetch the history with `git fetch --unshallow`, or name the version to return to with --to.',
      })
    : new Failure(message, { remedy: 'Name the version to return to with --to.' });
}

/** The newest release of the last change of versions. If that change went back, the release that it left. */
async function latestStep({ project, before }: Plan, uses: readonly VersionUse[]): Promise<string | undefined> {
  for await (const { view } of historyOf(project, before).states(uses)) {
    const stepped = uses.flatMap((use) => {
      const [from, to] = [releasesIn(view, use), releasesIn(before, use)];
      const gained = from.length > 0 ? to.filter((release) => !from.includes(release)) : [];
      return gained.map((release) => from.find((old) => isDowngrade(old, release)) ?? release);
    });
    if (stepped.length > 0) return newestOf(stepped);
  }
  return undefined;
}

function isHeld({ config }: View, { references }: VersionUse, release: string | undefined): boolean {
  return holdsOn(config, references[0].remote).some(({ version }) => isSameRelease(version, release));
}

/** The last state in which the target had a fixed version that is neither held nor newer than the bad one. */
async function stateBefore({ project, before }: Plan, use: VersionUse, bad: string, to: string | undefined) {
  for await (const { view, uses, releases } of historyOf(project, before).periods([use])) {
    if (releases.includes(bad)) continue;
    const release = newestOf(
      releases.filter((old) => (to ? isSameRelease(old, to) : !isDowngrade(old, bad) && !isHeld(before, use, old))),
    );
    const [first, ...more] = uses
      .flatMap(({ references }) => references)
      .filter(({ remote }) => view.lock.releaseOf(remote) === release);
    if (!first || !release) continue;
    // The content that a floating reference had at that commit is unknown, so it cannot be restored.
    if (!first.vendored && view.lock.isFloating(first.remote)) return undefined;
    return { view, release, references: [first, ...more] satisfies References };
  }
  return undefined;
}

/** Each change of the target's version, or of the file that holds it, since the state `then`. The newest comes first. */
async function stepsSince({ project, before }: Plan, use: VersionUse, then: View): Promise<VersionStep[]> {
  const written = (view: View): string =>
    sameUsesIn(view, [use])
      .flatMap(({ references }) => references.map(({ file, remote }) => `${file} ${remote.text}`))
      .join();
  const steps: VersionStep[] = [];
  let later = before;
  for await (const { view, uses } of historyOf(project, before).states([use])) {
    if (uses.length === 0) continue;
    if (written(view) !== written(later)) steps.push([view, later]);
    if (view === then) break;
    later = view;
  }
  return steps;
}

/** The use as the draft has it, limited to its references at this release. */
function atRelease(
  view: View,
  { target, upstream, scope, applications }: VersionUse,
  release: string,
): VersionUse | undefined {
  const use = usesOf(view, [{ target, scope, applications }]).find((other) => other.upstream === upstream);
  const [first, ...more] = use?.references.filter(({ remote }) => view.lock.releaseOf(remote) === release) ?? [];
  return use && first && { ...use, references: [first, ...more] };
}

/** Removes an override that the target did not have then, if its base gives it the release. Returns whether it did. */
async function inheritAgain(plan: Plan, use: VersionUse, then: View, release: string): Promise<boolean> {
  const { target, upstream } = use;
  const { inheritance } = target.format;
  const overrides = (view: View): boolean => inheritance.overridden(view, target.path).includes(upstream);
  if (overrides(then) || !overrides(plan.view)) return false;
  const trial = { view: draftOf(plan.view), fetcher: plan.fetcher, risks: plan.risks };
  await inheritance.removeOverride(trial, target.path, upstream);
  if (!atRelease(trial.view, { ...use, scope: undefined }, release)) return false;
  plan.allowChange(target, upstream);
  await inheritance.removeOverride(plan, target.path, upstream);
  if (!target.format.layering) plan.editedInPlace.set(target.path, target);
  await plan.lockNew(target);
  return true;
}

async function takeBack(
  plan: Plan,
  original: VersionUse,
  then: Awaited<ReturnType<typeof stateBefore>>,
  bad: string,
  to: string | undefined,
): Promise<void> {
  // The target may have moved with its base by now, and perhaps to another version than it had itself.
  const [own] = releasesIn(plan.view, original);
  const follows = !atRelease(plan.view, original, bad);
  if (follows && (!then || original.target.format.sharesReleases || own === then.release)) return;
  const use = atRelease(plan.view, original, follows ? (own ?? bad) : bad);
  if (!use) return;
  const { target, references } = use;
  plan.name(target);
  if (then) {
    for (const { remote } of then.references) {
      const [locked, { id }] = [then.view.lock.get(remote)?.content, await plan.fetcher.current(remote)];
      if (locked && locked !== id) plan.risks.require('upstream-changed', describeChange(remote, locked, id));
    }
    if (await inheritAgain(plan, use, then.view, then.release)) return;
    const { move } = await preparePromotion(plan, use, then.references, target.path, { pastView: then.view });
    if (move) await plan.move(use, move);
    return;
  }
  const { addon, text } = references[0].remote;
  if (!to) throw await lacksHistory(plan, `No commit shows a version of ${addon} for ${target.path} to return to.`);
  const destinations = await toVersion(plan, use, to);
  const destination = destinations.get(text);
  const release = destination?.release ?? destination?.remote.version;
  if (isSameRelease(release, bad) || isDowngrade(release, bad)) {
    throw new Failure(`--to gives ${addon} ${release}, which is not older than ${bad}.`);
  }
  await plan.lock(target, references, destinations);
  await plan.move(use, { destinations, vendor: undefined });
}

/** An overlay that went back ahead of its base has settings that undo the base's, and that would fail once those go back. */
async function rejoinBase(plan: Plan, base: VersionUse, then: View): Promise<void> {
  const { view } = plan;
  const { target, upstream, references } = base;
  const [release] = releasesIn(view, base);
  const source = { view, target: target.path };
  for (const use of deployedUses(plan.before).get(upstream) ?? []) {
    const { format, path } = use.target;
    const isAhead =
      releasesIn(plan.before, use).join() === release &&
      format.layering?.lineageFiles(view, path).includes(references[0].file) &&
      format.layering.differsInSettings(view, source, path, upstream);
    if (release && isAhead) await inheritAgain(plan, use, then, release);
  }
}

function addHold({ view: { tree } }: Plan, hold: Hold): void {
  const file = CONFIG_NAMES.find((name) => tree.locate(name)?.type === 'file') ?? '.addonpinrc';
  const text = tree.read(file)?.toString() ?? '';
  let edited = appendItem(text, 'holds', hold);
  // The file is empty, or has only comments.
  if (edited === text) {
    const item = file.endsWith('.json') ? `${JSON.stringify({ holds: [hold] })}\n` : dumpYaml({ holds: [hold] });
    edited += (/(^|\n)$/.test(text) ? item : `\n${item}`).replaceAll('\n', lineEnding(text));
  }
  parseConfig(edited, file);
  tree.write(file, edited);
}

export async function planRollback(
  project: Project,
  args: readonly string[],
  options: RollbackOptions,
): Promise<PlanResult> {
  const { addon, reason, version, to } = options;
  const plan = await Plan.open(project, { ...options, fix: true });
  const { before } = plan;
  const where = args.length > 0 ? args : [project.root];
  const scopes = where.map((argument) => project.pathOf(argument));
  const named = usesOf(before, namedTargets(plan, where, { wholeProject: true }));
  const selected = selectAddon(named, addon, args.length > 0 ? args : ['The project'], { single: false });
  // Called only to refuse a name that matches several addons.
  selectAddon(selected, addon, args.length > 0 ? args : ['the project'], { single: true });
  const deployed = (deployedUses(before).get(selected[0]?.upstream ?? '') ?? []).filter(({ target }) =>
    scopes.some((scope) => isWithin(target.path, scope)),
  );
  const uses = uniqueBy([...selected, ...deployed], ({ target }) => target.path).flatMap(perVersionString);

  const releases = releasesOf(before, uses);
  const wanted = version ?? (await latestStep(plan, uses)) ?? (to && newestOf(releases));
  if (!wanted) throw await lacksHistory(plan, `No commit shows an earlier version of ${addon}.`);
  const bad = releases.find((release) => isSameRelease(release, wanted));
  const having = uses.filter((use) => releasesOf(before, [use]).includes(bad));
  if (!bad || !having[0]) {
    const message = version
      ? `No target${args.length > 0 ? ` of ${truncate(args)}` : ''} has ${addon} ${version}.`
      : `The latest step of ${addon} was itself a rollback, from ${shortVersion(wanted)}.`;
    const remedy = `The versions in use are ${truncate(releases.map(shortVersion))}. Name the bad one with --version.`;
    throw new Failure(message, { remedy });
  }

  // Bases go first, so that an overlay which only inherits the release needs no override.
  const ordered = inPinningOrder(
    before,
    having.map((use) => ({ use, target: use.target, scope: '.' })),
  );
  const returned = new Map<VersionUse, View>();
  for (const { use } of ordered) {
    const then = await stateBefore(plan, use, bad, to);
    await takeBack(plan, use, then, bad, to);
    if (then) returned.set(use, then.view);
  }
  for (const [use, then] of returned) await rejoinBase(plan, use, then);
  for (const [use, then] of returned) await restoreSettings(plan, use, await stepsSince(plan, use, then));
  // History cannot give back a value that was edited after it had moved, but a render can show where it belongs.
  await applyFixes(plan);
  if (!isHeld(before, having[0], bad)) addHold(plan, { addon, version: bad, reason });

  const left = (deployedUses(plan.view).get(having[0].upstream) ?? []).filter((use) =>
    releasesOf(plan.view, [use]).includes(bad),
  );
  const paths = unique(left.map(({ target }) => target.path));
  const name = `${addon} ${shortVersion(bad)}`;
  plan.notes.push(
    {
      rule: 'held',
      severity: 'note',
      message: `${name} is held in .addonpinrc${paths.length > 0 ? `, and is still on ${truncate(paths)}` : ''}: ${reason}`,
    },
    {
      rule: 'rollout',
      severity: 'note',
      message: `A rollback cannot undo what ${name} has done in a cluster: migrated data, objects stored in a newer API version, and deleted objects' state.`,
      remedy: 'The objects that it added stay until they are pruned.',
    },
  );
  return conclude(plan, { allowDowngrade: true });
}
