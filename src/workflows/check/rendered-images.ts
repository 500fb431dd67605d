// The images that some targets run, with those of what their Applications and Flux objects deploy.
import { uniqueBy } from '../../base/collections.ts';
import { asFailure, describeFailure, Failure, type Place } from '../../base/failure.ts';
import { deploymentGraph, DeploymentGraph, keyOfInstance, type Instance } from '../../graph/graph.ts';
import { instancesOfTarget, roleOf, targetsOfGraphs } from '../../graph/targets.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { identify, type ObjectId } from '../../kube/identity.ts';
import { imagesOf } from '../../kube/image-uses.ts';
import { isTestHook } from '../../kube/lifecycle/hooks.ts';
import type { Target } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';
import { failureAsFinding } from './survey.ts';

export interface ImageUse {
  image: string;
  object: ObjectId;
  /** Whether values of a Secret went into the object, so that the image may not be shown. */
  isSensitive: boolean;
  place: Place;
  target: string;
}

export interface RenderedImages {
  uses: ImageUse[];
  /** An error for each deployment that does not render. */
  problems: Finding[];
}

function notRendered(name: string, failure: Failure, place: Place, target: string): Finding {
  const finding = failureAsFinding(failure, [target]);
  return {
    ...finding,
    ...placeOf(place),
    rule: failure.isMissing ? 'unreadable' : finding.rule,
    message: `The images of ${name} were not checked, since it cannot be rendered: ${describeFailure(failure)}`,
  };
}

async function collect(
  graph: DeploymentGraph,
  instance: Instance,
  target: string,
  found: RenderedImages,
  seen: Set<string>,
) {
  const { name, place, spec } = instance.deployment;
  // A cluster's own sync leads back to itself. The sources of one Application share its key.
  const key = JSON.stringify([keyOfInstance(instance), spec.content.dir, spec.content.remote?.text]);
  if (seen.has(key)) return;
  seen.add(key);
  const manifests = await graph.manifestsOf(instance);
  if (manifests instanceof Failure) {
    found.problems.push(notRendered(name, manifests, place, target));
    return;
  }
  for (const { body, isSensitive = false } of manifests.filter((one) => !isTestHook(one))) {
    const object = identify(body, new Set()).id;
    found.uses.push(...imagesOf(body).map((image) => ({ image, object, isSensitive, place, target })));
  }
  for (const child of await graph.children(instance)) await collect(graph, child, target, found, seen);
}

export async function renderedImages(view: View, where: string, reached: readonly Target[]): Promise<RenderedImages> {
  const graph = await deploymentGraph(view, new Fetcher()).discover();
  // A deployed directory runs images even if it holds no version to pin.
  const below = targetsOfGraphs([graph]).filter(({ path }) => isWithin(path, where));
  const targets = uniqueBy([...reached, ...below], ({ path }) => path);
  // An overlay may replace the images of its base, so a base counts only where none of its overlays is checked.
  const deployed = targets.filter((target) => roleOf([graph], target) === 'deployed');
  const all = await Promise.all(
    (deployed.length > 0 ? deployed : targets).map(async (target) => {
      const found: RenderedImages = { uses: [], problems: [] };
      const instances = await instancesOfTarget(graph, target).catch(asFailure);
      const seen = new Set<string>();
      if (instances instanceof Failure) {
        found.problems.push(notRendered(target.path, instances, { file: target.path }, target.path));
      } else {
        for (const instance of instances) await collect(graph, instance, target.path, found, seen);
      }
      return found;
    }),
  );
  return { uses: all.flatMap(({ uses }) => uses), problems: all.flatMap(({ problems }) => problems) };
}
