import type { Failure, Place } from '../../../base/failure.ts';
import type { KeyPath } from '../../../data/access.ts';
import type { Reference } from '../../../model/format.ts';
import type { Remote } from '../../../sources/remote.ts';
import type { Located } from '../../../tree/tree.ts';
import { lineOf } from '../../../yaml/source.ts';
import { pathOfStep, type Step, type Written } from './fields.ts';
import type { KustomizationFile } from './file.ts';
import type { Marks } from './marks.ts';

/** Something that a kustomization loads. */
export interface Entry extends Omit<Written, 'path'> {
  step: Step;
  /** The kustomization, or a plugin config that it lists. */
  file: string;
  /** The position of the value in `file`. Undefined if it is not a YAML value of its own, as in an inline config. */
  path: KeyPath | undefined;
  /** The file or directory that the entry names. For a reference, that is the vendored copy. */
  local?: Located | undefined;
  /** Set for a chart, which is loaded as plain files. */
  chartHome?: string;
  /** What would let a build of this chart run code. */
  danger?: string;
  reference?: Reference | undefined;
}

/** A kustomization directory with everything that it names resolved. */
export interface Kustomization extends KustomizationFile {
  dir: string;
  isComponent: boolean;
  marks: Marks;
  steps: Step[];
  entries: Entry[];
  problems: Failure[];
}

/** Whether a split created the kustomization, as a part of the one in its parent directory. */
export function isGenerated({ copyOf, isCommon, holds }: Marks): boolean {
  return Boolean(copyOf ?? holds ?? isCommon);
}

/** The directory that an entry includes, if that is one of the user's own kustomizations. */
export function includedDirectory({ local, reference, chartHome }: Entry): string | undefined {
  return local?.type === 'directory' && !reference && !chartHome ? local.path : undefined;
}

export function entriesOf(kustomization: Kustomization, step: Step): Entry[] {
  return kustomization.entries.filter((entry) => entry.step === step);
}

export function placeOfStep({ file, text }: Kustomization, step: Step): Place {
  return { file, line: lineOf(text, pathOfStep(step)) };
}

export function referencesIn(kustomizations: readonly Kustomization[]): Reference[] {
  return kustomizations.flatMap(({ entries }) => entries.flatMap(({ reference }) => reference ?? []));
}

/** The value by which a kustomization names a remote. */
export function writtenAs(remote: Remote): string {
  return remote.kind === 'chart' ? (remote.version ?? '') : remote.text;
}
