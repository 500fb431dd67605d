// The patches of a kustomization.
import { attempt, Failure } from '../../../base/failure.ts';
import { isInline, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf, valueOf } from '../../../engines/kustomize/read/file.ts';
import { entriesOf, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { PatchText } from '../../../gitops/patches.ts';
import type { View } from '../../../project/project.ts';
import { parseLoose } from '../../../yaml/data.ts';

export interface Patch extends PatchText {
  kustomization: Kustomization;
  step: Step;
  target: unknown;
  /** One list of operations for a JSON patch, else the objects of a strategic merge patch. */
  documents(): unknown[];
}

export function isPatchStep({ field }: Step): boolean {
  return field === 'patches' || field === 'patchesJson6902' || field === 'patchesStrategicMerge';
}

/** A patch that cannot be read counts as empty, and the build says what is wrong with it. */
export function patchOf({ tree }: View, kustomization: Kustomization, step: Step): Patch {
  const { value } = step;
  const own = typeof value === 'string' && isInline(value) ? value : textOf(value, 'patch');
  const local = entriesOf(kustomization, step).find((entry) => entry.local?.type === 'file')?.local;
  const file = (own === undefined && local?.path) || kustomization.file;
  const read = own ?? (local ? attempt(() => tree.text(file)) : '');
  const text = read instanceof Failure ? '' : read;
  const inline = own === undefined ? undefined : [...pathOfStep(step), ...[keyOf(value, 'patch') ?? []].flat()];
  const documents = (): unknown[] => {
    const parsed = attempt(() => parseLoose(text, file));
    return parsed instanceof Failure ? [] : parsed;
  };
  return { kustomization, step, file, inline, text, target: valueOf(value, 'target'), documents };
}
