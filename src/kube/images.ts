// How container runtimes read the name of an image.
import { isFilledInLater } from '../data/unknown.ts';
import { splitImage } from './pods.ts';

const DOCKER_HUB = 'docker.io';
const HOST = /^(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[\da-f:]+\])(?::\d{1,5})?$/;
const PATH_PART = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^[a-z0-9]+:[\da-f]{32,}$/;

export interface ImageName {
  registry: string;
  repository: string;
  /** The digest if there is one, since the runtime then ignores the tag. */
  reference: string;
}

/** The registry that a name starts with. A first part with no dot or port is a Docker Hub account instead. */
export function leadingRegistry(name: string): string | undefined {
  const [first = '', ...rest] = name.split('/');
  return rest.length > 0 && /[.:A-Z]|^localhost$/.test(first) ? first.toLowerCase() : undefined;
}

export function parseImage(image: string): ImageName {
  const { name, tag, digest } = splitImage(image);
  const written = leadingRegistry(name);
  const path = written ? name.slice(written.length + 1) : name;
  const isHub = !written || /^((index|registry-1)\.)?docker\.io$/.test(written);
  return {
    registry: isHub ? DOCKER_HUB : written,
    repository: isHub && !path.includes('/') ? `library/${path}` : path,
    reference: digest ?? tag ?? 'latest',
  };
}

export function isValidImage({ registry, repository, reference }: ImageName): boolean {
  return (
    HOST.test(registry) &&
    URL.canParse(`https://${registry}`) &&
    repository.split('/').every((part) => PATH_PART.test(part)) &&
    (TAG.test(reference) || DIGEST.test(reference))
  );
}

/** Whether something else is put in its place later: by Flux, a template, or Istio's webhook for `auto`. */
export function isPlaceholderImage(image: string): boolean {
  return image === 'auto' || image === '' || isFilledInLater(image) || image.includes('$(');
}
