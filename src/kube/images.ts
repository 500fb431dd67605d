// How container runtimes read the name of an image.
import { at, isMapping, listAt, textAt, type Mapping } from '../data/access.ts';
import { isFilledInLater } from '../data/unknown.ts';
import { isCredentialName } from '../secrets/classify.ts';
import { commandLineOf, containersOf, splitImage } from './pods.ts';

// The images that an object runs, or tells an operator to run.

/** Whether the value of a field, flag or variable is an image. It needs a tag or digest, and a name or registry that tells. */
function namesImage(name: string, value: string): boolean {
  const { tag, digest } = splitImage(value);
  if (!(tag ?? digest) || !value.includes('/') || isCredentialName(name) || !isValidImage(parseImage(value))) {
    return false;
  }
  // A taint such as `example.com/gpu:NoSchedule` has the same shape, but no version.
  return /image/i.test(name) || (leadingRegistry(value) !== undefined && /^v?\d+\.\d/.test(tag ?? ''));
}

function passedTo(container: Mapping): string[] {
  const words = commandLineOf(container);
  const flags = words.map((word, index) => /^(-[\w.-]+)=(.*)/.exec(word)?.slice(1) ?? [words[index - 1], word]);
  const variables = listAt(container, 'env').map((entry) => [textAt(entry, 'name'), textAt(entry, 'value')]);
  return [...flags, ...variables].flatMap(([name = '', value = '']) => (namesImage(name, value) ? [value] : []));
}

/** Helm values are left out, since the chart decides what becomes of them. */
function inFields(value: unknown, key: string): string[] {
  if (typeof value === 'string') return /image(name)?$/i.test(key) && namesImage(key, value) ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((item) => inFields(item, ''));
  const fields = isMapping(value) && !key.startsWith('values') ? Object.entries(value) : [];
  return fields.flatMap(([name, child]) => inFields(child, name));
}

export function imagesOf(body: unknown): string[] {
  if (textAt(body, 'kind') === 'CustomResourceDefinition') return [];
  const containers = containersOf(body);
  const run = containers.flatMap((container) => textAt(container, 'image') ?? []);
  const named = [...containers.flatMap(passedTo), ...inFields(at(body, 'spec'), '')];
  return [...run, ...new Set(named.filter((image) => !run.includes(image)))];
}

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
