import type { Failure } from '../../../base/failure.ts';
import type { Reference } from '../../../model/format.ts';
import type { Remote } from '../../../sources/remote.ts';
import type { Located } from '../../../tree/tree.ts';
import type { KeyPath } from '../../../yaml/data.ts';
import type { Step, Written } from './fields.ts';
import type { KustomizationFile } from './file.ts';
import type { Marks } from './marks.ts';

/** Something that a kustomization loads. */
export interface Entry extends Omit<Written, 'path'> {
  step: Step;
  /** The kustomization, or a plugin config that it lists. */
  file: string;
  /** Undefined where the file does not spell it out as a value of its own. */
  path: KeyPath | undefined;
  /** What it names in the tree. For a reference, that is the vendored copy. */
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

/** Whether a split made it, as a piece of the layer above. */
export function isGenerated({ copyOf, isCommon, holds }: Marks): boolean {
  return Boolean(copyOf ?? holds ?? isCommon);
}

/** The directory of the layer that an entry includes, if it includes one of the user's. */
export function includedDirectory({ local, reference, chartHome }: Entry): string | undefined {
  return local?.type === 'directory' && !reference && !chartHome ? local.path : undefined;
}

export function entriesOf(kustomization: Kustomization, step: Step): Entry[] {
  return kustomization.entries.filter((entry) => entry.step === step);
}

export function referencesIn(kustomizations: readonly Kustomization[]): Reference[] {
  return kustomizations.flatMap(({ entries }) => entries.flatMap(({ reference }) => reference ?? []));
}

/** The value that stands for a remote in a kustomization. */
export function writtenAs(remote: Remote): string {
  return remote.kind === 'chart' ? (remote.version ?? '') : remote.text;
}
