// The addons of a module and of the modules that it calls: releases, Applications, manifests and other objects.
import { once } from '../../base/collections.ts';
import { STEPS } from '../../base/limits.ts';
import { holdsUnknown } from '../../data/unknown.ts';
import type { Block } from '../../hcl/syntax.ts';
import { isLocal, unevaluated, type Deployment, type Gap } from '../../model/deployment.ts';
import { ofManifest } from './application.ts';
import { addressOf, disabledBy, instancesOf } from './blocks.ts';
import { DEPLOYER_RESOURCES, typedDeployment } from './deployers.ts';
import { downloadsOf, ofDownload } from './download.ts';
import { Evaluator } from './evaluate.ts';
import { ofRelease } from './helm-release.ts';
import { ofModuleInputs } from './module-inputs.ts';
import { calleeOf, CLUSTER_RESOURCE } from './module.ts';
import { objectDeployment } from './objects.ts';
import { argumentGaps, usesRootVariable, wholly } from './opaque.ts';
import { providerGaps } from './providers.ts';
import type { Installed } from './version.ts';

export interface Addon extends Installed {
  /** The address within its own module. */
  address: string;
  /** The address from the root module, with the key of its `for_each`. */
  instance: string;
  block: Block;
  evaluator: Evaluator;
  isEnabled: boolean;
  /** False where it is switched off by something that no tfvars file can change. */
  mayBeEnabled: boolean;
}

function installedBy(evaluator: Evaluator, block: Block): Installed | undefined {
  const [type = ''] = block.labels;
  const deployer = DEPLOYER_RESOURCES.get(type);
  if (deployer) return { versions: [], deployments: () => deployer(evaluator, block) };
  if (type === 'helm_release') return ofRelease(evaluator, block);
  const body = block.attributes.get(type === 'kubectl_manifest' ? 'yaml_body' : 'manifest');
  if (!body) return { versions: [], deployments: () => [typedDeployment(evaluator, block)] };
  const found = ofManifest(evaluator, body.value);
  if (found?.isApplication) return found;
  return { versions: found?.versions ?? [], deployments: () => [objectDeployment(evaluator, block, body.value)] };
}

/** The unknown parts of what decides the instances of a block, and of the calls of its module. */
function unknownInstances(evaluator: Evaluator, block: Block): Gap[] {
  // If the keys of `for_each` are known, each instance tracks the values that it uses, so `for_each` is left out.
  const names = ['count', ...(evaluator.each('key') === undefined ? ['for_each'] : [])];
  const { call } = evaluator;
  const own = argumentGaps(
    evaluator,
    block,
    (name) => names.includes(name),
    (value) => (holdsUnknown(value) ? wholly(value) : []),
  );
  return [...own, ...(call ? unknownInstances(call.caller, call.block) : [])];
}

/** If no object can be shown, a single warning says that the resource was changed, added or removed. */
function asOneGap(evaluator: Evaluator, block: Block, gaps: readonly Gap[]): Gap[] {
  const inputs = gaps.flatMap((gap) => (gap.kind === 'unevaluated' ? [gap.input] : []));
  const whole = unevaluated([inputs], evaluator.placeOf(block), 'the resource as a whole');
  return [...gaps.filter(({ kind }) => kind !== 'unevaluated'), ...(inputs.length > 0 ? whole : [])];
}

/** All resources of a module are taken to share one cluster, and no other deployer patches them. */
function asResource(evaluator: Evaluator, block: Block, { origin, ...deployment }: Deployment): Deployment {
  const { settings } = deployment.spec;
  const gaps = [
    ...deployment.gaps,
    ...unknownInstances(evaluator, block),
    ...providerGaps(evaluator, block),
    ...argumentGaps(evaluator, block, (name) =>
      ['yaml_body', 'manifest', 'override_namespace', 'apply_only'].includes(name),
    ),
  ];
  return {
    ...deployment,
    // Argo CD or Flux goes on syncing a directory of the project, which makes it a root of the graph.
    ...(origin && isLocal(deployment) ? { origin } : { destination: deployment.destination ?? '' }),
    gaps: settings.tool === 'manifests' && settings.objects.length === 0 ? asOneGap(evaluator, block, gaps) : gaps,
  };
}

function addonOf(evaluator: Evaluator, block: Block, found: Installed): Addon {
  evaluator.meter.spend(STEPS.deployment, block.file);
  const switches = [...disabledBy(evaluator, block), ...(found.disabledBy ?? [])];
  // A resource with an empty `for_each` has no instances, so a version read from `each` does not exist.
  const forEach = block.attributes.get('for_each')?.value;
  const isEmpty = forEach !== undefined && evaluator.instances(forEach)?.length === 0;
  const isOwnResource = block.type === 'resource' && !evaluator.call;
  return {
    ...found,
    versions: found.versions.filter(
      ({ remote, holder }) => !(isEmpty && remote.kind === 'unsupported' && holder.kind === 'computed'),
    ),
    deployments: once(() => found.deployments().map((deployment) => asResource(evaluator, block, deployment))),
    address: (block.type === 'resource' ? block.labels : [block.type, ...block.labels]).join('.'),
    instance: addressOf(evaluator, block) + (found.key ? `.${found.key}` : ''),
    block,
    evaluator,
    isEnabled: switches.length === 0,
    mayBeEnabled: isOwnResource || switches.every((switchOn) => usesRootVariable(evaluator, switchOn)),
  };
}

/** The root module's evaluator, then one for each instance of each module of this project that it calls. */
export function withCallees(evaluator: Evaluator, depth = 1): Evaluator[] {
  const { view, module } = evaluator;
  const callees = module.calls.flatMap((block) => {
    const callee = calleeOf(view, module, block);
    if (!callee || evaluator.isInside(callee)) return [];
    const callers = instancesOf(evaluator, block);
    evaluator.meter.spend(callers.length * STEPS.include(depth), block.file);
    return callers.map((caller) => new Evaluator(view, callee, block.attributes, { caller, block }));
  });
  return [evaluator, ...callees.flatMap((callee) => withCallees(callee, depth + 1))];
}

/** The `module` blocks whose code cannot be read here. */
export function foreignCalls({ view, module }: Evaluator): Block[] {
  return module.calls.filter((block) => !calleeOf(view, module, block));
}

export function addonsOf(evaluator: Evaluator): Addon[] {
  const read = (block: Block, installed: (instance: Evaluator) => Installed[] | Installed | undefined): Addon[] =>
    instancesOf(evaluator, block).flatMap((instance) =>
      [installed(instance) ?? []].flat().map((found) => addonOf(instance, block, found)),
    );
  const downloads = downloadsOf(evaluator);
  const resources = [...evaluator.module.resources.values()].filter(
    (block) =>
      CLUSTER_RESOURCE.test(block.labels[0] ?? '') && !downloads.some(({ appliedBy }) => appliedBy.includes(block)),
  );
  return [
    ...resources.flatMap((block) => read(block, (instance) => installedBy(instance, block))),
    ...foreignCalls(evaluator).flatMap((block) => read(block, (instance) => ofModuleInputs(instance, block))),
    ...downloads.flatMap((download) =>
      read(download.source, (instance) => ofDownload(instance, download, downloads)).map((addon) => {
        // Terraform's state holds the objects under the address of the resource that applies them.
        const [resource] = download.appliedBy;
        return resource ? { ...addon, instance: addressOf(addon.evaluator, resource) } : addon;
      }),
    ),
  ];
}
