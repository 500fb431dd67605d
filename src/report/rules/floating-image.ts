import { once, unique } from '../../base/collections.ts';
import { describeObject } from '../../kube/identity.ts';
import { imagesOf } from '../../kube/images.ts';
import { splitImage } from '../../kube/pods.ts';
import { FLOATING_NAMES } from '../../versions/version.ts';
import { arrivals, type Rule } from '../compare/comparison.ts';

function floats(image: string): boolean {
  const { tag, digest } = splitImage(image);
  // Istio writes `auto` for an image that its webhook fills in.
  return !digest && image !== 'auto' && (!tag || FLOATING_NAMES.imageTag.test(tag));
}

export const floatingImage: Rule = (comparison) => {
  const known = once(() => new Set(comparison.before.flatMap(({ body }) => imagesOf(body))));
  return arrivals(comparison).flatMap(({ after: { id, body, isSensitive, deployer } }) =>
    unique(imagesOf(body).filter((image) => floats(image) && !known().has(image))).map((image) => ({
      rule: 'floating-image',
      severity: 'warning',
      object: id,
      message: `${describeObject(id)} runs ${isSensitive ? '' : `${image}, `}a floating image that can change even when the addon is pinned.`,
      remedy: `Set a fixed tag or a digest ${deployer.tool === 'helm' ? "in the release's values" : 'where you name the image, or override it'}.`,
    })),
  );
};
