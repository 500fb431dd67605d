import { join } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { isMapping, mappingAt, textAt, type Mapping } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';

/** RFC 7386: lists are replaced whole, and null deletes. */
function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const merged = new Map(Object.entries(mappingAt(target)));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** Outside Argo CD's own namespace, an application's name starts with its namespace. */
function overrideFiles(tree: Tree, dir: string, application: unknown): string[] {
  const [namespace = 'argocd', name] = ['namespace', 'name'].map((key) => textAt(application, 'metadata', key));
  const exists = (file: string): boolean => tree.locate(file)?.type === 'file';
  const own = [`${namespace}_${name}`, name].map((one) => join(dir, `.argocd-source-${one}.yaml`)).find(exists);
  return [join(dir, '.argocd-source.yaml'), own ?? []].flat().filter(exists);
}

/** An application's source as Argo CD sees it, after the `.argocd-source` files in its directory. */
export function sourceWithOverrideFiles(tree: Tree, dir: string, source: unknown, application: unknown): Mapping {
  const patches = overrideFiles(tree, dir, application).map((file) => parseTyped(tree.text(file), file)[0] ?? {});
  return mappingAt(patches.reduce(mergePatch, source));
}
