import { memoize } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { isMapping, type Mapping } from '../../../data/access.ts';
import { basename, join } from '../../../tree/paths.ts';
import type { Tree } from '../../../tree/tree.ts';
import { decodeText, firstDocument, parseLoose } from '../../../yaml/data.ts';

export const KUSTOMIZATION = 'kustomization.yaml';
const NAMES = [KUSTOMIZATION, 'kustomization.yml', 'Kustomization'];

export interface KustomizationFile {
  file: string;
  text: string;
  data: Mapping;
}

export function isKustomizationFile(path: string): boolean {
  return NAMES.includes(basename(path));
}

/** The key that kustomize reads for `name`. It ignores case; among several spellings, the last in sort order wins. */
export function keyOf(value: unknown, name: string): string | undefined {
  if (!isMapping(value)) return undefined;
  const wanted = name.toLowerCase();
  let found: string | undefined;
  for (const key in value) {
    if (key.length === wanted.length && key.toLowerCase() === wanted && (found === undefined || key > found)) {
      found = key;
    }
  }
  return found;
}

export function valueOf(value: unknown, name: string): unknown {
  const key = keyOf(value, name);
  return key === undefined ? undefined : (value as Mapping)[key];
}

export function textOf(value: unknown, name: string): string | undefined {
  const found = valueOf(value, name);
  return typeof found === 'string' ? found : undefined;
}

export function listOf(value: unknown, name: string): unknown[] {
  const found = valueOf(value, name);
  return Array.isArray(found) ? found : [];
}

const parsed = new WeakMap<Buffer, Omit<KustomizationFile, 'file'>>();

function parse(bytes: Buffer, file: string): KustomizationFile {
  const content = memoize(parsed, bytes, () => {
    const text = decodeText(bytes, file);
    const data = parseLoose(firstDocument(text), file)[0] ?? {};
    if (isMapping(data)) return { text, data };
    const place = { file, line: 1 };
    throw new Failure('A kustomization must be a mapping of fields.', { cause: 'unreadable', place });
  });
  return { file, ...content };
}

export function kustomizationFiles(tree: Tree, dir: string): string[] {
  const listing = tree.list(dir);
  return NAMES.filter((name) => listing?.has(name)).map((name) => (dir === '.' ? name : `${dir}/${name}`));
}

const TEMPLATE = /^kustomization(\.ya?ml\.(tpl|tmpl|template|envsubst|in)|[.-](tpl|tmpl|template|envsubst)\.ya?ml)$/;

/** The name of an envsubst template for a kustomization. */
export function templateIn(tree: Tree, dir: string): string | undefined {
  return [...(tree.list(dir)?.keys() ?? [])].find((name) => TEMPLATE.test(name));
}

/** Undefined if `dir` has no kustomization. A Flux Kustomization with the same file name does not count. */
export function readKustomizationFile(tree: Tree, dir: string): KustomizationFile | undefined {
  const [file, second] = kustomizationFiles(tree, dir);
  const bytes = file && tree.read(file);
  if (!file || !bytes) return undefined;
  if (second) {
    const message = `This kustomization shares its directory with ${basename(second)}, which kustomize refuses.`;
    throw new Failure(message, { cause: 'unreadable', place: { file }, remedy: 'Keep one of the two files.' });
  }
  const kustomizationFile = parse(bytes, file);
  return textOf(kustomizationFile.data, 'apiVersion')?.includes('fluxcd.io') ? undefined : kustomizationFile;
}

export function newKustomizationFile(dir: string): string {
  return join(dir, KUSTOMIZATION);
}

export function typeHeader(isComponent: boolean): string {
  return isComponent
    ? 'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n'
    : 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n';
}
