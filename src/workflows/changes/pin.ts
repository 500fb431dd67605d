import { uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { adoptTemplate } from '../../formats/kustomize/envsubst/template.ts';
import { read } from '../../model/format.ts';
import { lockKey } from '../../project/lock.ts';
import { matchesAddon } from '../../project/policy.ts';
import { Project } from '../../project/project.ts';
import { lockCurrent } from '../../upstream/locking.ts';
import { applyFixes } from '../fix/fix.ts';
import { conclude } from '../plan/conclude.ts';
import { toFrozen, toUrl, toVersion, type Destinations } from '../plan/destinations.ts';
import { findHandEdits, withHandEdits } from '../plan/hand-edits.ts';
import { noteFrozenRanges, withoutLeftFloating } from '../plan/left-floating.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import { buildChecks } from '../plan/refusals.ts';
import type { PlanResult } from '../plan/result.ts';
import { inPinningOrder, namedTargets, selectAddon, usesOf, type VersionUse } from '../plan/uses.ts';
import { isAdoptable, planAdoption } from './adopt.ts';
import { replaceWorkarounds, type PinnedUse } from './replace-workarounds.ts';
import { noteFirstSplit } from './split.ts';

interface PinOptions extends PlanOptions {
  version?: string;
  url?: string;
  vendor?: boolean;
  prerelease?: boolean;
}

function choose(
  plan: Plan,
  use: VersionUse,
  { url, version, prerelease }: PinOptions,
  vendor: boolean | undefined,
): Promise<Destinations> {
  if (url) return toUrl(plan, use, url, version);
  return version ? toVersion(plan, use, version, prerelease) : toFrozen(plan, use, vendor);
}

async function prepare(plan: Plan, use: VersionUse, options: PinOptions, isTyped: boolean) {
  const { config, lock } = plan.view;
  const { references } = use;
  const canVendor = references.every(({ canVendor }) => canVendor);
  // A named directory may also hold Applications. They cannot be vendored, but the other targets still can.
  const asked = canVendor || use.scope === undefined ? options.vendor : undefined;
  const vendor = asked ?? (config.mode === 'vendor' && canVendor ? true : undefined);
  const destinations = await choose(plan, use, options, vendor);
  // Without --version or --url, a vendored copy is kept even if upstream has changed since.
  const fresh = references.filter(
    ({ vendored, remote }) => isTyped || !vendored || vendor === false || !lock.get(remote),
  );
  await plan.lock(use.target, fresh, destinations);

  const changesFiles = references.some(({ remote, vendored }) => {
    const to = destinations.get(remote.text);
    return to && (to.remote.text !== remote.text || vendor === !vendored);
  });
  if (!isTyped && changesFiles) {
    plan.noteOverride(use);
    noteFrozenRanges(plan, use, destinations);
  }
  // An explicit version gives the overlay an override even if its base already has that version.
  return {
    ...use,
    move: (isTyped || changesFiles) && { destinations, vendor, isCarried: fresh.length < references.length },
  };
}

/** Locks the versions that stay in the target's base, so that `check` passes. The report fetches them anyway. */
async function lockInherited(plan: Plan, { target, references }: VersionUse): Promise<void> {
  const { before, view } = plan;
  const fetched = target.format.layering ? read(before, target).references : references;
  const wanted = fetched.filter(
    ({ remote, vendored, owner }) =>
      (owner !== target.path || remote.upstream !== references[0].remote.upstream) &&
      remote.kind !== 'unsupported' &&
      !vendored &&
      !view.lock.isFloating(remote) &&
      !view.lock.get(remote),
  );
  // A pin must be able to leave a version that upstream has deleted. The report names such a failure.
  const locking = uniqueBy(wanted, ({ remote }) => lockKey(remote)).map((reference) =>
    lockCurrent(plan, reference, { remote: reference.remote, release: undefined }).catch(asFailure),
  );
  await Promise.all(locking);
}

export async function planPin(project: Project, args: readonly string[], options: PinOptions): Promise<PlanResult> {
  const { addon, version, url } = options;
  if (version?.trim() === '') {
    throw new Failure('--version is empty.', {
      remedy: 'If it comes from a variable, check that the variable is set.',
    });
  }
  const plan = await Plan.open(project, options);
  const copy = args.map((argument) => project.pathOf(argument)).find((path) => url && isAdoptable(plan.view, path));
  if (url && copy !== undefined) {
    if (args.length === 1 && version === undefined && options.vendor !== false) return planAdoption(plan, copy, url);
    throw new Failure(
      `--url adopts ${copy} as a vendored copy, which takes no other target, --version or --no-vendor.`,
      {
        remedy: 'Adopt it first, and pin its kustomization afterwards.',
      },
    );
  }
  for (const path of args.map((argument) => project.pathOf(argument))) {
    const finding = adoptTemplate(plan, path, (remote) => version !== undefined && matchesAddon(addon, remote));
    if (finding) plan.note(path, finding);
  }

  const isTyped = version !== undefined || url !== undefined;
  const named = namedTargets(plan, args, { wholeProject: !isTyped });
  const selected = selectAddon(usesOf(plan.view, named), addon, args, { single: isTyped });
  for (const { target } of isTyped || addon ? selected : named) plan.name(target);
  if (isTyped) for (const use of selected) plan.renderAhead(use);
  const { uses, baselines } = await replaceWorkarounds(plan, selected, { isTyped, version });
  const wanted: PinnedUse[] = isTyped ? uses : await withoutLeftFloating(plan, uses, args);
  const prepared = await Promise.all(
    wanted.map((use) =>
      use.version === undefined
        ? prepare(plan, use, options, isTyped)
        : prepare(plan, use, { vendor: options.vendor, version: use.version }, true),
    ),
  );
  for (const { move, ...use } of inPinningOrder(plan.view, prepared)) if (move) await plan.move(use, move);
  for (const { target } of uses) if (target.format.layering) noteFirstSplit(plan, target.path);
  const overriding = uses.filter((use) => isTyped || use.version !== undefined);
  await Promise.all(overriding.map((use) => lockInherited(plan, use)));
  await applyFixes(plan);
  const edits = await findHandEdits(plan, [...plan.named.values()]);
  const builds = buildChecks(plan, uses, isTyped);
  return withHandEdits(plan, edits, await conclude(plan, { allowDowngrade: true, isUpgrade: true, baselines, builds }));
}
