// The values and patches that stand beside a version. An overlay's copy of that kustomization may have its own.
import { unique } from '../../../base/collections.ts';
import { at, type KeyPath } from '../../../data/access.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import { isPatchStep } from '../../../engines/kustomize/read/fields.ts';
import { listOf } from '../../../engines/kustomize/read/file.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { readMarks } from '../../../engines/kustomize/read/marks.ts';
import { isWithin } from '../../../tree/paths.ts';

const PATCH_FIELDS = ['patches', 'patchesStrategicMerge', 'patchesJson6902'];
const VALUES_FIELDS = ['valuesInline', 'valuesFile', 'additionalValuesFiles', 'valuesMerge'];

/** The upstreams whose version the kustomization itself holds. */
export function heldBy({ marks, entries }: Kustomization): string[] {
  return marks.holds ? [marks.holds] : entries.flatMap(({ reference }) => reference?.remote.upstream ?? []);
}

/** The places where the kustomization can have settings. A list of patches that names a remote holds a version instead. */
export function settingPaths(holder: Kustomization): KeyPath[] {
  if (heldBy(holder).length === 0) return [];
  const hasRemotePatch = holder.entries.some(({ step, reference }) => reference && isPatchStep(step));
  return [
    ...(hasRemotePatch ? [] : PATCH_FIELDS.map((field) => [field])),
    ...listOf(holder.data, 'helmCharts').flatMap((_, index) => VALUES_FIELDS.map((key) => ['helmCharts', index, key])),
  ];
}

/** The settings at these places as text, which is the same at any depth of the tree. Empty if there are none. */
export function settingsText(data: unknown, paths: readonly KeyPath[]): string {
  const present = paths.flatMap((path) => (at(data, ...path) === undefined ? [] : [[path, at(data, ...path)]]));
  const withoutDirectory = (_key: string, value: unknown): unknown =>
    typeof value === 'string' ? value.replace(/^\.\.\/\S*\/|^\.\.\//, '') : value;
  return present.length > 0 ? JSON.stringify(present, withoutDirectory) : '';
}

/** The places where `data` has other settings than the kustomization. */
export function differingPaths(holder: Kustomization, data: unknown): KeyPath[] {
  return settingPaths(holder).filter((path) => settingsText(holder.data, [path]) !== settingsText(data, [path]));
}

/** The files of values and patches in the kustomization's own directory. */
export function settingFiles(holder: Kustomization): string[] {
  const files = (heldBy(holder).length > 0 ? holder.entries : []).flatMap(({ step, local, reference }) =>
    !reference && local?.type === 'file' && (step.field === 'helmCharts' || isPatchStep(step)) ? [local.path] : [],
  );
  return unique(files).filter((file) => isWithin(file, holder.dir));
}

/** The text of a kustomization with what `source` has at these places, comments included. */
export function withSettingsOf(source: Kustomization, paths: readonly KeyPath[], text: string): string {
  if (paths.length === 0) return text;
  const [document, from] = [text, source.text].map((side) => new KustomizationDocument(side, source.file));
  for (const path of paths) if (from) document?.takeField(path, from);
  return document?.toText(readMarks(text)) ?? text;
}
