// Resources that Terraform destroys although their objects are still in the render, so that no comparison shows it.
import { asFailure, describeFailure, Failure } from '../../base/failure.ts';
import { manifestsOf, render } from '../../engines/render.ts';
import type { Finding } from '../../kube/finding.ts';
import { clusterScopedTypes, describeObjects, identify, objectKey } from '../../kube/identity.ts';
import { heldBy, removalOf } from '../../kube/lifecycle/removal.ts';
import type { States } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import type { Addon } from './addons.ts';
import { addressOf, attributeValue, modulePrefix } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { codeOf } from './opaque.ts';
import { configurationOf, renderedAddons } from './target.ts';

/** The address that `moved` blocks give an instance. Undefined if a `removed` block forgets it. */
function movedAddress(evaluators: readonly Evaluator[], instance: string): string | undefined {
  const moves = evaluators.flatMap((evaluator) =>
    evaluator.module.refactorings.map(({ type, attributes, blocks }) => {
      const [from = '', to = ''] = ['from', 'to'].map((name) => {
        const value = attributes.get(name)?.value;
        // Terraform moves between `name` and `name[0]` by itself.
        return value && modulePrefix(evaluator) + codeOf(evaluator, value).replaceAll('[0]', '');
      });
      const isForgotten = blocks.some((inner) => attributeValue(evaluator, inner, 'destroy') === false);
      return { type, from, to, isForgotten };
    }),
  );
  const pending = new Set(moves);
  for (let address = instance; ;) {
    const move = [...pending].find(({ from }) => ['[', '.'].some((next) => (address + next).startsWith(from + next)));
    if (!move) return address;
    if (move.type === 'removed') return move.isForgotten ? undefined : address;
    pending.delete(move);
    address = move.to + address.slice(move.from.length);
  }
}

/** A new name or namespace replaces a release, even at the same address. */
function isSameRelease(old: Addon, next: Addon): boolean {
  return !old.isRelease || old.deployments()[0]?.id === next.deployments()[0]?.id;
}

async function objectsOf(addons: readonly Addon[], view: View, fetcher: Fetcher) {
  const cluster = { project: view, isOld: true, assumedApis: new Set<string>() };
  const renders = addons
    .flatMap((addon) => addon.deployments())
    .map((deployment) => render(deployment, view, fetcher, { cluster }));
  const manifests = (await Promise.all(renders)).flatMap(manifestsOf);
  const clusterScoped = clusterScopedTypes(manifests.map(({ body }) => body));
  return manifests.map((manifest) => ({ ...manifest, id: identify(manifest.body, clusterScoped).id }));
}

async function findingsFor(
  { before, after, fetcher }: States,
  old: Addon,
  others: readonly Addon[],
): Promise<Finding[]> {
  const [was, now] = await Promise.all([objectsOf([old], before, fetcher), objectsOf(others, after, fetcher)]);
  const remaining = new Set(now.map(({ id }) => objectKey(id)));
  const deleted = was.filter(({ id, deployer, ...manifest }) => {
    const fate = removalOf({ ...manifest, deployer: { ...deployer, removal: deployer.deletion, isDeleted: true } });
    return remaining.has(objectKey(id)) && fate.removal === 'deleted';
  });
  if (deleted.length === 0) return [];
  const same = others.find(({ instance }) => instance === old.instance);
  const [cause, remedy] = !same
    ? ['that address is gone', 'If the resource was renamed, add a moved block.']
    : same.isEnabled
      ? ['its release has a new name or namespace', 'Keep the name and namespace, or back up the data first.']
      : ['it is now disabled', 'Keep it enabled, or back up the data first.'];
  const start = `Terraform destroys ${old.instance} because ${cause}. That deletes`;
  const losses = deleted.filter(heldBy).map((object): Finding => {
    const message = `${start} ${describeObjects([object])} and ${heldBy(object)}.`;
    return { rule: 'data-loss', severity: 'error', object: object.id, message, remedy };
  });
  const rule = same?.isEnabled === false ? 'removed' : 'recreated';
  return [...losses, { rule, severity: 'warning', message: `${start} ${describeObjects(deleted)}.`, remedy }];
}

export async function destroyedResources(states: States, target: string): Promise<Finding[]> {
  const [old, next] = [configurationOf(states.before, target), configurationOf(states.after, target)];
  const evaluator = next?.evaluator;
  if (!old || !evaluator || old.problems.length + next.problems.length > 0) return [];
  const others = new Set(renderedAddons(states.after, target));
  const destroyed = old.addons.filter((addon) => {
    const address = movedAddress(next.evaluators, addon.instance);
    const kept = next.addons.find(
      (other) => other.instance === address && other.isEnabled === addon.isEnabled && isSameRelease(addon, other),
    );
    if (kept) others.delete(kept);
    // The addresses inside a module that is not in this project are unknown.
    const isMovedAway = address !== addon.instance && address?.startsWith('module.') === true;
    // A download that no resource applies has nothing in the state.
    const isInState = addon.instance !== addressOf(addon.evaluator, addon.block) || addon.block.type !== 'data';
    return addon.isEnabled && isInState && !kept && address !== undefined && !isMovedAway;
  });
  if (others.size === 0) return [];
  const findings = destroyed.map(async (addon): Promise<Finding[]> => {
    const found = await findingsFor(states, addon, [...others]).catch(asFailure);
    if (!(found instanceof Failure)) return found;
    const message = `Terraform destroys ${addon.instance}, and what that deletes is unknown: ${describeFailure(found)}`;
    return [
      { rule: 'unproven', severity: 'error', message, remedy: 'If the resource was renamed, add a moved block.' },
    ];
  });
  return (await Promise.all(findings)).flat();
}
