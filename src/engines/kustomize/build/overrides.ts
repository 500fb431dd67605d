// Argo CD and Flux apply their settings by editing the kustomization. Wrapping it would render differently.
import { byText } from '../../../base/collections.ts';
import { at, isMapping, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../../data/access.ts';
import { splitImage } from '../../../kube/pods.ts';
import type { View } from '../../../project/project.ts';
import { join } from '../../../tree/paths.ts';
import { dumpYaml, firstDocument } from '../../../yaml/data.ts';
import { parseTyped } from '../../../yaml/typed.ts';
import { keyOf, listOf, textOf, valueOf, type KustomizationFile } from '../read/file.ts';

/** Argo CD's `kustomize` settings. Flux's differ only in `targetNamespace` and the form of `images`. */
export type Overrides = Mapping;

const SETTINGS = [
  'namePrefix',
  'nameSuffix',
  'namespace',
  'images',
  'replicas',
  'commonLabels',
  'commonAnnotations',
  'patches',
  'components',
];

export function hasOverrides(overrides: Overrides): boolean {
  return SETTINGS.some((name) => overrides[name]);
}

/** `name:tag`, `old=new:tag` or `name@digest`, as `kustomize edit set image` reads them. */
function imageEntry(override: unknown, existing: readonly unknown[]): Mapping {
  if (typeof override !== 'string') return mappingAt(override);
  const equals = override.indexOf('=');
  const old = equals > 0 ? override.slice(0, equals) : undefined;
  const { name, tag: newTag, digest } = splitImage(override.slice(equals + 1));
  const before = existing.find((image) => textOf(image, 'name') === (old ?? name));
  const fields = Object.entries({ newName: old && name, newTag, digest }).map(([key, value]) => [
    key,
    value === '*' ? textOf(before, key) : value,
  ]);
  return { name: old ?? name, ...Object.fromEntries(fields.filter(([, value]) => value)) };
}

function replaceByName(items: readonly unknown[], additions: readonly unknown[]): unknown[] {
  const names = new Set(additions.map((item) => textOf(item, 'name')));
  return [...items.filter((item) => !names.has(textOf(item, 'name'))), ...additions];
}

/** The text of a kustomization after `edit` has changed its fields. Comments do not survive. */
export function rewriteFields(
  { text, file }: KustomizationFile,
  edit: (data: Mapping, set: (name: string, value: unknown) => void) => void,
): string {
  const data = structuredClone(mappingAt(parseTyped(firstDocument(text), file)[0]));
  edit(data, (name, value) => (data[keyOf(data, name) ?? name] = value));
  return dumpYaml(data);
}

export function withOverrides(view: View, root: KustomizationFile & { dir: string }, overrides: Overrides): string {
  return rewriteFields(root, (data, set) => {
    const append = (name: string, items: readonly unknown[]) =>
      items.length > 0 && set(name, [...listOf(data, name), ...items]);
    const merge = (name: string, pairs: unknown) =>
      isMapping(pairs) && set(name, { ...mappingAt(valueOf(data, name)), ...pairs });
    for (const name of ['namePrefix', 'nameSuffix', 'namespace']) {
      if (textAt(overrides, name)) set(name, overrides[name]);
    }

    const images = listAt(overrides, 'images').map((image) => imageEntry(image, listOf(data, 'images')));
    const byName = (a: unknown, b: unknown): number => byText(textOf(a, 'name') ?? '', textOf(b, 'name') ?? '');
    if (images.length > 0) set('images', replaceByName(listOf(data, 'images'), images).sort(byName));
    const replicas = listAt(overrides, 'replicas').map((replica) => ({
      name: at(replica, 'name'),
      count: Number(at(replica, 'count')),
    }));
    if (replicas.length > 0) set('replicas', replaceByName(listOf(data, 'replicas'), replicas));

    const { commonLabels: pairs, labelWithoutSelector, labelIncludeTemplates } = overrides;
    if (labelWithoutSelector === true && pairs) {
      append('labels', [{ pairs, includeTemplates: labelIncludeTemplates === true }]);
    } else merge('commonLabels', pairs);
    merge('commonAnnotations', overrides.commonAnnotations);
    append('patches', listAt(overrides, 'patches'));
    const isWanted = (path: string) =>
      overrides.ignoreMissingComponents !== true || view.tree.locate(join(root.dir, path));
    const components = textsAt(overrides, 'components').filter((path) => !listOf(data, 'components').includes(path));
    append('components', components.filter(isWanted));
  });
}
