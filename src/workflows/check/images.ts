// `check --images`: asks the registries whether each rendered image still exists.
import { groupBy, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, describeFailure, Failure, type Place } from '../../base/failure.ts';
import { askRegistries, imageUses, keyOfImage, type ImageUse } from '../../compare/images.ts';
import { deploymentGraph, DeploymentGraph, keyOfInstance, type Instance } from '../../graph/graph.ts';
import { instancesOfTarget, roleOf, targetsOfGraphs } from '../../graph/targets.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { describeObject } from '../../kube/identity.ts';
import { isPlaceholderImage } from '../../kube/images.ts';
import type { Target } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { Project, View } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';
import { applyExceptions } from './exceptions.ts';
import { failureAsFinding, surveyPath } from './survey.ts';

// The images that some targets run, with those of what their Applications and Flux objects deploy.

interface PlacedUse extends ImageUse {
  place: Place;
  target: string;
}

interface RenderedImages {
  uses: PlacedUse[];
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
  found.uses.push(...imageUses(manifests).map((use) => ({ ...use, place, target })));
  for (const child of await graph.children(instance)) await collect(graph, child, target, found, seen);
}

async function renderedImages(view: View, where: string, reached: readonly Target[]): Promise<RenderedImages> {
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

const targetsOf = (uses: readonly PlacedUse[]): string[] => unique(uses.map(({ target }) => target));

function unknowable(uses: [PlacedUse, ...PlacedUse[]]): Finding {
  return {
    rule: 'unmanaged',
    severity: 'note',
    message: `An image of ${describeObject(uses[0].object)} was not checked, since its name is completed only when it is deployed.`,
    ...placeOf(uses[0].place),
    targets: targetsOf(uses),
  };
}

export async function checkImages(project: Project, argument: string | undefined) {
  const { view, where, targets } = await surveyPath(project, argument);
  const { uses, problems } = await renderedImages(view, where, targets);
  const all = [...groupBy(uses, keyOfImage).values()];
  const named = all.filter(([{ image }]) => !isPlaceholderImage(image));
  const findings = [
    ...[...groupBy(problems, ({ message }) => message).values()].map((same) => ({
      ...same[0],
      targets: unique(same.flatMap((one) => one.targets ?? [])),
    })),
    ...(await askRegistries(uses)).map(({ finding, uses: own }) => ({
      ...finding,
      ...(finding.object && own[0] && placeOf(own[0].place)),
      targets: targetsOf(own),
    })),
    ...all.filter((one) => !named.includes(one)).map(unknowable),
  ];
  const now = new Date();
  return {
    findings: findings.flatMap((finding) => applyExceptions(view.config, finding, undefined, now)),
    images: named.length,
  };
}
