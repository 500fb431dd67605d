// The patches of a kustomization.
import { attempt, Failure } from '../../../base/failure.ts';
import { isInline, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf, valueOf } from '../../../engines/kustomize/read/file.ts';
import { entriesOf, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { View } from '../../../project/project.ts';
import { parsePatch, type Patch } from '../../../trace/patches.ts';

export interface KustomizePatch extends Patch {
  kustomization: Kustomization;
  step: Step;
}

export function isPatchStep({ field }: Step): boolean {
  return field === 'patches' || field === 'patchesJson6902' || field === 'patchesStrategicMerge';
}

export function patchOf({ tree }: View, kustomization: Kustomization, step: Step): KustomizePatch {
  const { value } = step;
  const own = typeof value === 'string' && isInline(value) ? value : textOf(value, 'patch');
  const local = entriesOf(kustomization, step).find((entry) => entry.local?.type === 'file')?.local;
  const file = (own === undefined && local?.path) || kustomization.file;
  const read = own ?? (local ? attempt(() => tree.text(file)) : '');
  const text = read instanceof Failure ? '' : read;
  const inline = own === undefined ? undefined : [...pathOfStep(step), ...[keyOf(value, 'patch') ?? []].flat()];
  const documents = () => parsePatch(text, file);
  return { kustomization, step, file, inline, text, target: valueOf(value, 'target'), documents };
}
