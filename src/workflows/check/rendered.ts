// Renders some targets, with what their Applications and Flux objects deploy.
import { uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure, type Place } from '../../base/failure.ts';
import { deploymentGraph, keyOfInstance, type DeploymentGraph, type Instance } from '../../graph/graph.ts';
import { instancesOfTarget, roleOf, targetsOfGraphs } from '../../graph/targets.ts';
import type { Manifest } from '../../kube/deployer.ts';
import type { Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';

export interface RenderedDeployment {
  name: string;
  place: Place;
  target: Target;
  /** The addon that is its whole content, as a release's chart is. */
  upstream?: string | undefined;
  manifests: Manifest[] | Failure;
}

async function renderBelow(graph: DeploymentGraph, target: Target): Promise<RenderedDeployment[]> {
  const instances = await instancesOfTarget(graph, target).catch(asFailure);
  if (instances instanceof Failure) {
    return [{ name: target.path, place: { file: target.path }, target, manifests: instances }];
  }
  const [found, seen]: [RenderedDeployment[], Set<string>] = [[], new Set()];
  const collect = async (instance: Instance): Promise<void> => {
    const { name, place, spec } = instance.deployment;
    // Prevents a loop: flux-system deploys its own Kustomization. The sources of one Application share an instance key.
    const key = JSON.stringify([keyOfInstance(instance), spec.content.dir, spec.content.remote?.text]);
    if (seen.has(key)) return;
    seen.add(key);
    const manifests = await graph.manifestsOf(instance);
    found.push({ name, place, target, upstream: spec.content.remote?.upstream, manifests });
    if (!(manifests instanceof Failure)) for (const child of await graph.children(instance)) await collect(child);
  };
  for (const instance of instances) await collect(instance);
  return found;
}

/** With `where`, the directories deployed below it count too, even if they hold no version to pin. */
export async function renderDeployed(view: View, fetcher: Fetcher, reached: readonly Target[], where?: string) {
  const graph = await deploymentGraph(view, fetcher).discover();
  const below = where === undefined ? [] : targetsOfGraphs([graph]).filter(({ path }) => isWithin(path, where));
  const targets = uniqueBy([...reached, ...below], ({ path }) => path);
  // An overlay may change its base's objects, so a base is checked only if none of its overlays is.
  const deployed = targets.filter((target) => roleOf([graph], target) === 'deployed');
  const wanted = deployed.length > 0 ? deployed : targets;
  return (await Promise.all(wanted.map((target) => renderBelow(graph, target)))).flat();
}
