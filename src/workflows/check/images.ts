// `check --images`: asks the registries whether each rendered image still exists.
import pLimit from 'p-limit';
import { count, groupBy, truncate, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { describeObject } from '../../kube/identity.ts';
import { isPlaceholderImage, isValidImage, parseImage } from '../../kube/images.ts';
import type { Project } from '../../project/project.ts';
import { Registry } from '../../sources/oci/registry.ts';
import { applyExceptions } from './exceptions.ts';
import { renderedImages, type ImageUse } from './rendered-images.ts';
import { surveyPath } from './survey.ts';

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
