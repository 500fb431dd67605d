// The images that an object runs, or tells an operator to run.
import { at, isMapping, listAt, textAt, textsAt, type Mapping } from '../data/access.ts';
import { isCredentialName } from '../secrets/classify.ts';
import { isValidImage, leadingRegistry, parseImage } from './images.ts';
import { containersOf, splitImage } from './pods.ts';

/** Whether the value of a field, flag or variable is an image. It needs a tag or digest, and a name or registry that tells. */
export function namesImage(name: string, value: string): boolean {
  const { tag, digest } = splitImage(value);
  if (!(tag ?? digest) || !value.includes('/') || isCredentialName(name) || !isValidImage(parseImage(value))) {
    return false;
  }
  // A taint such as `example.com/gpu:NoSchedule` has the same shape, but no version.
  return /image/i.test(name) || (leadingRegistry(value) !== undefined && /^v?\d+\.\d/.test(tag ?? ''));
}

function passedTo(container: Mapping): string[] {
  const words = ['command', 'args'].flatMap((key) => textsAt(container, key));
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
