// `check --images`: asks the registries whether each rendered image still exists.
import pLimit from 'p-limit';
import { count, groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, describeFailure, Failure, type Place } from '../../base/failure.ts';
import { deploymentGraph, DeploymentGraph, keyOfInstance, type Instance } from '../../graph/graph.ts';
import { instancesOfTarget, roleOf, targetsOfGraphs } from '../../graph/targets.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { describeObject, identify, type ObjectId } from '../../kube/identity.ts';
import { imagesOf, isPlaceholderImage, isValidImage, parseImage } from '../../kube/images.ts';
import { isTestHook } from '../../kube/lifecycle/hooks.ts';
import type { Target } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { Project, View } from '../../project/project.ts';
import { Registry } from '../../sources/oci/registry.ts';
import { isWithin } from '../../tree/paths.ts';
import { applyExceptions } from './exceptions.ts';
import { failureAsFinding, surveyPath } from './survey.ts';

// The images that some targets run, with those of what their Applications and Flux objects deploy.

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
  for (const { body, isSensitive = false } of manifests.filter((manifest) => !isTestHook(manifest))) {
    const object = identify(body, new Set()).id;
    found.uses.push(...imagesOf(body).map((image) => ({ image, object, isSensitive, place, target })));
  }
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

const REQUESTS_PER_REGISTRY = 4;

type Uses = readonly [ImageUse, ...ImageUse[]];

const targetsOf = (uses: readonly ImageUse[]): string[] => unique(uses.map(({ target }) => target));
const isShown = (uses: readonly ImageUse[]): boolean => uses.every(({ isSensitive }) => !isSensitive);
const nameOf = (uses: Uses): string =>
  isShown(uses) ? uses[0].image : `an image of ${describeObject(uses[0].object)}`;

function missing(uses: Uses, why: string): Finding {
  const users = unique(uses.map(({ object }) => describeObject(object)));
  return {
    rule: 'image-missing',
    severity: 'error',
    message: `${truncate(users, 3)} cannot pull ${isShown(uses) ? uses[0].image : 'an image'}: ${why}.`,
    remedy: 'Running pods last only until they move to another node. Point the image at a copy, or upgrade the addon.',
    ...placeOf(uses[0].place),
    object: uses[0].object,
    targets: targetsOf(uses),
  };
}

/** One finding for all the images about which a registry gave no answer for the same cause. */
function unanswered(registry: string, images: readonly Uses[], { cause, message }: Failure): Finding {
  const uses = images.flat();
  const isRefused = cause === 'unauthorised';
  const where = isShown(uses) ? registry : 'REGISTRY';
  return {
    rule: isRefused ? 'unauthorised' : 'unreachable',
    severity: 'error',
    message: `${count(images.length, 'image')} could not be checked: ${truncate(images.map(nameOf), 3)}.${isShown(uses) ? ` ${message}` : ''}`,
    remedy: isRefused
      ? `Run \`docker login ${where}\`. Some registries give this answer for a repository that is gone, too.`
      : 'Try again later. A login raises the rate limit of most registries.',
    targets: targetsOf(uses),
  };
}

async function askRegistry(registry: string, images: readonly Uses[]): Promise<Finding[]> {
  const limit = pLimit(REQUESTS_PER_REGISTRY);
  // A registry that is down or limits the rate is not asked about the remaining images.
  let outage: Failure | undefined;
  const ask = async (uses: Uses) => {
    const { repository, reference } = parseImage(uses[0].image);
    const answer = outage ?? (await new Registry(`${registry}/${repository}`).hasManifest(reference).catch(asFailure));
    if (answer instanceof Failure && answer.cause === 'unreachable') outage = answer;
    return { uses, answer };
  };
  const answers = await Promise.all(images.map((uses) => limit(() => ask(uses))));
  const failed = answers.flatMap(({ uses, answer }) => (answer instanceof Failure ? [{ uses, failure: answer }] : []));
  return [
    ...answers.flatMap(({ uses, answer }) =>
      answer === false ? [missing(uses, 'its registry does not have it')] : [],
    ),
    ...[...groupBy(failed, ({ failure }) => failure.cause === 'unauthorised').values()].map((group) =>
      unanswered(
        registry,
        group.map(({ uses }) => uses),
        group[0].failure,
      ),
    ),
  ];
}

function unknowable(uses: Uses): Finding {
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
  const all = [...groupBy(uses, ({ image }) => JSON.stringify(parseImage(image))).values()];
  const named = all.filter(([{ image }]) => !isPlaceholderImage(image));
  const valid = named.filter(([{ image }]) => isValidImage(parseImage(image)));
  const asking = [...groupBy(valid, ([{ image }]) => parseImage(image).registry)].map(([registry, images]) =>
    askRegistry(registry, images),
  );
  const findings = [
    ...[...groupBy(problems, ({ message }) => message).values()].map((same) => ({
      ...same[0],
      targets: unique(same.flatMap((one) => one.targets ?? [])),
    })),
    ...named.filter((one) => !valid.includes(one)).map((one) => missing(one, 'that is not a valid image name')),
    ...(await Promise.all(asking)).flat(),
    ...all.filter((one) => !named.includes(one)).map(unknowable),
  ];
  const now = new Date();
  return {
    findings: findings.flatMap((finding) => applyExceptions(view.config, finding, undefined, now)),
    images: named.length,
  };
}
