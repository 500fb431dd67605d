// Asks registries whether images exist.
import pLimit from 'p-limit';
import { count, groupBy, memoize, truncate, unique } from '../base/collections.ts';
import { perRun } from '../base/context.ts';
import { asFailure, Failure } from '../base/failure.ts';
import type { Manifest } from '../kube/deployer.ts';
import type { Finding } from '../kube/finding.ts';
import { describeObject, identify, type ObjectId } from '../kube/identity.ts';
import { imagesOf, isPlaceholderImage, isValidImage, parseImage, type ImageName } from '../kube/images.ts';
import { isTestHook } from '../kube/lifecycle/hooks.ts';
import type { Sides } from '../report/compare/comparison.ts';
import { Registry } from '../sources/oci/registry.ts';

export interface ImageUse {
  image: string;
  object: ObjectId;
  /** Whether values of a Secret went into the object, so that the image may not be shown. */
  isSensitive: boolean;
}

export function imageUses(manifests: readonly Manifest[]): ImageUse[] {
  return manifests
    .filter((manifest) => !isTestHook(manifest))
    .flatMap(({ body, isSensitive = false }) =>
      imagesOf(body).map((image) => ({ image, object: identify(body, new Set()).id, isSensitive })),
    );
}

/** A key that is equal for all spellings of one image. */
export const keyOfImage = ({ image }: ImageUse): string => JSON.stringify(parseImage(image));

const REQUESTS_PER_REGISTRY = 4;

/** Asks once for each image. A registry that is down or limits the rate is not asked about the remaining ones. */
function askerOf(registry: string): (image: ImageName) => Promise<boolean | Failure> {
  const limit = pLimit(REQUESTS_PER_REGISTRY);
  const answers = new Map<string, Promise<boolean | Failure>>();
  let outage: Failure | undefined;
  const ask = async ({ repository, reference }: ImageName) => {
    const answer = outage ?? (await new Registry(`${registry}/${repository}`).hasManifest(reference).catch(asFailure));
    if (answer instanceof Failure && answer.cause === 'unreachable') outage = answer;
    return answer;
  };
  return (image) => memoize(answers, JSON.stringify(image), () => limit(() => ask(image)));
}

const askers = perRun(() => new Map<string, ReturnType<typeof askerOf>>());

type Uses<T = ImageUse> = readonly [T, ...T[]];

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
    object: uses[0].object,
  };
}

/** One finding for all the images about which a registry gave no answer for the same cause. */
function unanswered(images: Uses<Uses>, { cause, message }: Failure): Finding {
  const uses = images.flat();
  const isRefused = cause === 'unauthorised';
  const where = isShown(uses) ? parseImage(images[0][0].image).registry : 'REGISTRY';
  return {
    rule: isRefused ? 'unauthorised' : 'unreachable',
    severity: 'error',
    message: `${count(images.length, 'image')} could not be checked: ${truncate(images.map(nameOf), 3)}.${isShown(uses) ? ` ${message}` : ''}`,
    remedy: isRefused
      ? `Run \`docker login ${where}\`. Some registries give this answer for a repository that is gone, too.`
      : 'Try again later. A login raises the rate limit of most registries.',
  };
}

/** The errors for images that are missing or could not be checked, each with the uses that it is about. */
export async function askRegistries<T extends ImageUse>(all: readonly T[]): Promise<{ finding: Finding; uses: T[] }[]> {
  const named = all.filter(({ image }) => !isPlaceholderImage(image));
  const asking = [...groupBy(named, keyOfImage).values()].map(async (uses) => {
    const image = parseImage(uses[0].image);
    const ask = memoize(askers(), image.registry, () => askerOf(image.registry));
    return { uses, registry: image.registry, answer: isValidImage(image) ? await ask(image) : undefined };
  });
  const answers = await Promise.all(asking);
  const failed = answers.flatMap(({ answer, ...rest }) => (answer instanceof Failure ? { ...rest, answer } : []));
  const byCause = groupBy(failed, ({ registry, answer }) => `${registry} ${answer.cause === 'unauthorised'}`);
  return [
    ...answers.flatMap(({ uses, answer }) => {
      const why = answer === false ? 'its registry does not have it' : 'that is not a valid image name';
      return answer ? [] : { finding: missing(uses, why), uses };
    }),
    ...[...byCause.values()].map(([first, ...others]) => {
      const images = [first.uses, ...others.map(({ uses }) => uses)] as const;
      return { finding: unanswered(images, first.answer), uses: images.flat() };
    }),
  ];
}

/** `--images` on a report. A registry that gives no answer says nothing of the change, so that is only a note. */
export async function newImageFindings({ before, after }: Sides): Promise<Finding[]> {
  const old = new Set(imageUses(before).map(keyOfImage));
  const found = await askRegistries(imageUses(after).filter((use) => !old.has(keyOfImage(use))));
  const remedy = 'Correct the name, tag or digest, or wait until the image is published.';
  return found.map(({ finding }) => ({
    ...finding,
    ...(finding.rule === 'image-missing' ? { remedy } : { severity: 'note' }),
  }));
}
