import { unique } from '../../base/collections.ts';
import { describeObject } from '../../kube/identity.ts';
import { imagesOf, splitImage } from '../../kube/pods.ts';
import type { Rule } from '../compare/comparison.ts';

const MOVING_TAG = /^(latest|stable|main|master|edge|nightly|canary|dev|develop|head)(-[a-z]+)?$/i;

function floats(image: string): boolean {
  const { tag, digest } = splitImage(image);
  // Istio writes `auto` for an image that its webhook fills in.
  return !digest && image !== 'auto' && (!tag || MOVING_TAG.test(tag));
}

export const floatingImage: Rule = ({ after }) =>
  after.flatMap(({ id, body }) =>
    unique(imagesOf(body).filter(floats)).map((image) => ({
      rule: 'floating-image',
      severity: 'warning',
      object: id,
      message: `${describeObject(id)} runs ${image}, which can change under any version.`,
      remedy: 'Give it a tag or digest under images.',
    })),
  );
