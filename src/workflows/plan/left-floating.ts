// The floating references that `pin` and `update` leave as they are when no version is typed.
import { withLocation } from '../../base/failure.ts';
import { namesOwnRepository } from '../../engines/kustomize/read/read.ts';
import { isUnversionedRelease } from '../../formats/terraform/target.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { Reference, VersionChange } from '../../model/format.ts';
import { exceptionsFor, inForce } from '../../project/policy.ts';
import { isHelmRange } from '../../versions/helm-range.ts';
import { pinCommand } from '../rules/offline.ts';
import type { Plan } from './plan.ts';
import type { VersionUse } from './uses.ts';

/** Whether it names a branch or a moving tag, and not a range of releases. Only upstream can tell which `1.x` is. */
async function tracksName({ fetcher }: Plan, reference: Reference): Promise<boolean> {
  const { remote } = reference;
  if (remote.kind === 'chart') return false;
  if (!remote.version || !isHelmRange(remote.version)) return true;
  const { release = remote.version } = await withLocation(reference, fetcher.current(remote));
  return release === remote.version;
}

/** A base stays floating if a target that inherits from it is excepted, since freezing the base would freeze that too. */
function exceptionNote({ view }: Plan, { target, upstream }: VersionUse, { remote }: Reference): Finding | undefined {
  if (!view.config.exceptions.some(({ rule }) => rule === 'floating')) return undefined;
  for (const path of [target.path, ...target.format.inheritance.reach(view, target.path, upstream).dependents]) {
    const exception = inForce(exceptionsFor(view.config, 'floating', path, remote));
    if (!exception) continue;
    const message = `${remote.addon} is left floating, as .addonpinrc allows for ${path}: ${exception.reason}`;
    const remedy =
      path === target.path ? undefined : `To freeze another target that inherits from ${target.path}, name it.`;
    return { rule: 'excepted', severity: 'note', message, remedy };
  }
  return undefined;
}

async function reasonToLeave(
  plan: Plan,
  use: VersionUse,
  reference: Reference,
  args: readonly string[],
): Promise<Finding | undefined> {
  const { remote, vendored, unpinnable } = reference;
  if (vendored || !plan.view.lock.isFloating(remote)) return undefined;
  const isAddonNamed = plan.options.addon !== undefined;
  const excepted = isAddonNamed ? undefined : exceptionNote(plan, use, reference);
  if (excepted || unpinnable) return excepted;
  if (isUnversionedRelease(plan.view, reference)) {
    const message = `The helm_release of ${remote.addon} has no version, so only Terraform's state knows which one runs. It is left as it is.`;
    const remedy = `Find the version with \`helm list\`, then run ${pinCommand(reference, ' --version VERSION')}.`;
    return { rule: 'floating', severity: 'warning', message, remedy };
  }
  // Where the project's top is itself a target, `pin .` still means the whole project.
  const isFileNamed =
    use.scope === undefined && args.some((argument) => plan.project.pathOf(argument) === use.target.path);
  // A kustomization is named for the sake of its addons, so naming it does not freeze a URL of this repository.
  const isDelivered =
    namesOwnRepository(remote) || (!isFileNamed && use.target.format.isReconciled(plan.view, reference));
  if (isAddonNamed || !isDelivered) return undefined;
  if (!(await tracksName(plan, reference))) return undefined;
  const message = `${remote.addon} is left tracking ${remote.version ?? 'HEAD'}, because freezing it would stop its continuous delivery.`;
  const remedy = `Freeze it with ${pinCommand(reference)}, or except it from floating in .addonpinrc.`;
  return { rule: 'floating', severity: 'warning', message, remedy };
}

/** The uses without the references that are to keep floating. Each of those gets a finding that says why. */
export async function withoutLeftFloating(
  plan: Plan,
  uses: readonly VersionUse[],
  args: readonly string[],
): Promise<VersionUse[]> {
  const reasons = await Promise.all(
    uses.map((use) => Promise.all(use.references.map((reference) => reasonToLeave(plan, use, reference, args)))),
  );
  return uses.flatMap((use, useIndex) => {
    const [first, ...rest] = use.references.filter((reference, index) => {
      const reason = reasons[useIndex]?.[index];
      if (!reason) return true;
      plan.name(use.target);
      plan.note(use.target.path, { ...reason, ...placeOf(reference) });
      return false;
    });
    return first ? [{ ...use, references: [first, ...rest] }] : [];
  });
}

/** Says that a deployer will no longer upgrade by itself, where a whole directory is frozen. */
export function noteFrozenRanges(plan: Plan, use: VersionUse, destinations: VersionChange['destinations']): void {
  if (use.scope === undefined || plan.options.addon !== undefined) return;
  for (const reference of use.references.filter((reference) => use.target.format.isReconciled(plan.view, reference))) {
    const { remote } = reference;
    const to = destinations.get(remote.text)?.remote;
    if (!to || to.text === remote.text) continue;
    const message = `${remote.addon} is frozen at ${to.version}, so its deployer no longer installs new releases within ${remote.version ?? '*'}.`;
    const remedy = 'To keep automatic upgrades, restore the range and except it from floating in .addonpinrc.';
    plan.note(use.target.path, { rule: 'pinned', severity: 'warning', message, remedy, ...placeOf(reference) });
  }
}
