import { groupBy, truncate, unique } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObjects } from '../../kube/identity.ts';
import { imagesOf, isPlaceholderImage, leadingRegistry, parseImage, type ImageName } from '../../kube/images.ts';
import { isTestHook } from '../../kube/lifecycle/hooks.ts';
import { splitImage } from '../../kube/pods.ts';
import type { Deployed, Rule } from '../compare/comparison.ts';

/** A mirror often keeps images under the name of their public registry, as in `mirror.example/quay.io/…`. */
const PUBLIC_REGISTRY = /(^|\.)(docker\.io|quay\.io|ghcr\.io|gcr\.io|k8s\.io|ecr\.aws|mcr\.microsoft\.com)$/;

interface Use extends ImageName {
  name: string;
  object: Deployed;
}

function usesIn(objects: readonly Deployed[]): Use[] {
  return objects
    .filter((object) => !isTestHook(object))
    .flatMap((object) =>
      imagesOf(object.body)
        .filter((image) => !isPlaceholderImage(image))
        .map((image) => ({ ...parseImage(image), name: splitImage(image).name, object })),
    );
}

function findingFor(uses: readonly [Use, ...Use[]], says: (isShown: boolean) => string, remedy: string): Finding {
  const objects = unique(uses.map(({ object }) => object));
  const isShown = objects.every(({ isSensitive }) => !isSensitive);
  const names = unique(uses.map(({ name }) => name));
  const images = isShown ? truncate(names, 3) : `An image of ${describeObjects(objects, 3)}`;
  return {
    rule: 'image-registry',
    severity: 'warning',
    object: uses[0].object.id,
    field: 'image',
    message: `${images} ${isShown && names.length > 1 ? 'come' : 'comes'} from ${says(isShown)}.`,
    remedy,
  };
}

export const imageRegistry: Rule = ({ before, after }) => {
  const old = usesIn(before);
  if (old.length === 0) return [];
  const known = new Set(old.map(({ registry }) => registry));
  const mirrorIn = ({ registry, repository }: Use): string | undefined => {
    const inner = leadingRegistry(repository);
    const isMirrored = PUBLIC_REGISTRY.test(inner ?? '') && !PUBLIC_REGISTRY.test(registry);
    return inner && known.has(inner) && !isMirrored ? inner : undefined;
  };
  const arriving = usesIn(after).filter((use) => !old.some(({ name }) => name === use.name));
  const doubled = groupBy(arriving.filter(mirrorIn), mirrorIn);
  const strangers = groupBy(
    arriving.filter((use) => !mirrorIn(use) && !known.has(use.registry)),
    ({ registry }) => registry,
  );
  return [
    ...[...doubled].map(([mirror, uses]) =>
      findingFor(
        uses,
        (isShown) => `a second registry that is put in front of ${isShown ? mirror : 'yours'}`,
        "The pull will most likely fail. Set the registry in a value of its own, and take it out of the repository's name.",
      ),
    ),
    ...[...strangers].map(([registry, uses]) =>
      findingFor(
        uses,
        // An image of Docker Hub need not name its registry.
        (isShown) =>
          `${isShown && !uses[0].name.startsWith(registry) ? `${registry}, ` : ''}a registry that is new to this target`,
        'Check that your nodes may pull from it, and that your mirrors and image policies cover it.',
      ),
    ),
  ];
};
