// Terraform modules and their tfvars files.
import { unique } from '../../base/collections.ts';
import { attemptList, describeFailure, formatPlace } from '../../base/failure.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { loadHcl } from '../../hcl/parse.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { BuildFailure, type Deployment } from '../../model/deployment.ts';
import { defineFormat, type Reach, type Reading, type States } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { basename, dirname, join } from '../../tree/paths.ts';
import { destroyedResources } from './destroyed.ts';
import { changedAddonModules } from './foreign-modules.ts';
import { lint } from './lint.ts';
import { addonModules, AUTOMATIC, mentionsTerraform, TFVARS } from './module.ts';
import { moveTerraform, overriddenUpstreams, unpinTerraform } from './move.ts';
import { blueprintsOf, configurationOf, isHelmRelease, renderedAddons, terraformTargets, type Use } from './target.ts';

function usesIn(view: View, target: string): Use[] {
  return configurationOf(view, target)?.uses ?? [];
}

function ownedBy(view: View, target: string, upstream: string): Use[] {
  return usesIn(view, target).filter(
    ({ reference }) => reference.owner === target && reference.remote.upstream === upstream,
  );
}

function readTarget(view: View, target: string): Reading | undefined {
  const configuration = configurationOf(view, target);
  if (!configuration) return undefined;
  const { uses, problems, inputs, evaluator } = configuration;
  const those = (isActive: boolean) =>
    unique(uses.flatMap((use) => (use.isActive === isActive ? [use.reference] : [])));
  const deployments = (): Deployment[] => {
    const [problem] = problems;
    if (problem) {
      const message = `${describeFailure(problem)} ${problem.remedy ?? ''}`.trim();
      // A file with no known module may well build, so it is unproven and not broken.
      throw new BuildFailure(message, configuration.isAmbiguous);
    }
    // Terraform loads all automatic files together, so they stand for one state.
    const isAutomatic = AUTOMATIC.some((pattern) => pattern.test(basename(target)));
    const scope = isAutomatic ? join(dirname(target), 'terraform.tfvars') : target;
    return renderedAddons(view, target)
      .flatMap((addon) => addon.deployments().map((deployment) => ({ deployment, written: addon.block.file })))
      .map(({ deployment, written }) => {
        const { origin, cluster = deployment.destination ?? scope } = deployment;
        // An Application's place is its template, and the resource that fills that in names its values files.
        const files = [...(deployment.inputs ?? []), written];
        return { ...deployment, inputs: files, scope, ...(origin && { cluster }) };
      });
  };
  return {
    references: those(true),
    disabled: those(false),
    problems,
    // Values files are read only when a release's values are evaluated.
    inputs() {
      const content = attemptList(deployments).flatMap((deployment) => [
        ...(deployment.inputs ?? []),
        ...contentFiles(deployment, view),
      ]);
      return unique([...inputs, ...(evaluator?.filesRead ?? []), ...content]);
    },
    deployments,
  };
}

function reach(view: View, target: string, upstream: string): Reach {
  const dir = configurationOf(view, target)?.evaluator?.module.dir ?? target;
  const file = target === dir ? (configurationOf(view, dir)?.inputs[0] ?? '') : target;
  const usesOfAddon = (dir: string) => usesIn(view, dir).filter((use) => use.reference.remote.upstream === upstream);
  const inheriting = blueprintsOf(view, dir)
    .filter((blueprint) => blueprint !== target && configurationOf(view, blueprint)?.inputs.includes(file))
    .filter(
      (blueprint) =>
        !ownedBy(view, blueprint, upstream)[0] ||
        usesOfAddon(blueprint).some((use) => use.reference.owner !== blueprint),
    );
  // A variable can feed a second addon, which a tfvars file may enable alone.
  const dependents = inheriting.filter((caller) => usesOfAddon(caller).some((use) => use.isActive));
  const parts = inheriting.filter((caller) => !dependents.includes(caller));
  if (target !== dir) return { dependents, parts };
  // The callers of a module, and the modules that it calls, may use the very same string.
  const own = new Set(usesOfAddon(target).map((use) => formatPlace(use.reference)));
  const sharing = terraformTargets(view).filter(
    (other) =>
      other !== target &&
      !inheriting.includes(other) &&
      usesOfAddon(other).some((use) => own.has(formatPlace(use.reference))),
  );
  const isDeployed = (dir: string): boolean =>
    configurationOf(view, dir)?.addons.length !== 0 && usesOfAddon(dir).some((use) => use.isActive);
  return {
    dependents: [...dependents, ...sharing.filter(isDeployed)],
    parts: [...parts, ...sharing.filter((dir) => !isDeployed(dir))],
  };
}

/** Notes the addons that move while they are disabled, and the tfvars files that keep a version of their own. */
async function notMoved({ before, after }: States, target: string): Promise<Finding[]> {
  const uses = usesIn(after, target);
  const isAmong = (list: Use[], { reference }: Use) =>
    list.some((use) => use.reference.remote.text === reference.remote.text);
  const moved = unique(
    uses.filter((use) => !isAmong(usesIn(before, target), use)).map((use) => use.reference.remote.upstream),
  );
  const disabled = uses
    .filter(
      ({ addon, reference }) => TFVARS.test(target) && !addon.isEnabled && moved.includes(reference.remote.upstream),
    )
    .map(({ addon }): Finding => {
      const message = `${addon.address} is not enabled here, so nothing of it is rendered.`;
      return { rule: 'partial-render', severity: 'note', message };
    });
  const overrides = blueprintsOf(after, target)
    .flatMap((file) => moved.flatMap((upstream) => ownedBy(after, file, upstream)))
    .filter((use) => !isAmong(uses, use))
    .map(({ reference }): Finding => {
      const message = `This file overrides the default, and keeps ${reference.remote.addon} at ${reference.remote.version}.`;
      const remedy = "Pin that file to move it, or unpin it to inherit the module's version.";
      return { rule: 'overridden', severity: 'note', message, remedy, ...placeOf(reference) };
    });
  return [...disabled, ...overrides];
}

export const terraform = defineFormat({
  description: 'Terraform module or tfvars file',
  load: async (tree) => (mentionsTerraform(tree) ? loadHcl() : undefined),
  targets: terraformTargets,
  claims: (view) =>
    addonModules(view).flatMap((dir) => configurationOf(view, dir)?.addons.flatMap(({ file }) => file ?? []) ?? []),
  read: readTarget,
  setVersion: moveTerraform,
  isReconciled: (view, reference) => !isHelmRelease(view, reference),
  inheritance: {
    reach,
    overridden: overriddenUpstreams,
    removeOverride: unpinTerraform,
  },
  checks: [(view, targets) => targets.flatMap((target) => lint(view, target))],
  reviews: [notMoved, destroyedResources, changedAddonModules],
});
