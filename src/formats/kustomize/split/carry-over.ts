// Keeps an overlay's own versions when its copy of a base is regenerated, or merged after a git conflict.
import { conflictSides } from '../../../base/conflicts.ts';
import { Failure } from '../../../base/failure.ts';
import { isKustomizationFile } from '../../../engines/kustomize/read/file.ts';
import { readMarks } from '../../../engines/kustomize/read/marks.ts';
import type { Draft } from '../../../tree/draft.ts';
import { dirname, join } from '../../../tree/paths.ts';
import { groupBy } from '../../../base/collections.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Remote } from '../../../sources/remote.ts';
import { editableIn, versionlessPath, type Editable } from './overlay-copy.ts';

/** Chooses between the overlay's own directory for an addon and the base's. The overlay's wins if it still exists. */
function mergedLine(tree: Draft, dir: string, ours: string, theirs: string): string | undefined {
  if (ours === theirs) return ours;
  const ownDir = (line: string): string | undefined => /^ *- ['"]?(\w[\w.-]*)['"]?\r?$/.exec(line)?.[1];
  const [own, shared] = ownDir(ours) ? [ours, theirs] : [theirs, ours];
  const name = ownDir(own);
  if (!name || !/^ *- ['"]?\.\.\//.test(shared)) return undefined;
  return tree.locate(join(dir, name, 'kustomization.yaml')) ? own : shared;
}

/** Two branches that each pin or unpin another addon in one overlay both edit the lists of its copy. */
export function mergeOverlayCopies(tree: Draft, covers: (file: string) => boolean): void {
  for (const file of tree.files().filter((file) => isKustomizationFile(file) && covers(file))) {
    const text = tree.read(file)?.toString() ?? '';
    const [ours = [], theirs] = conflictSides(text).map((side) => side.split('\n'));
    if (!theirs || !readMarks(text).copyOf) continue;
    const lines = ours.map((line, index) => mergedLine(tree, dirname(file), line, theirs[index] ?? ''));
    if (ours.length !== theirs.length || lines.includes(undefined)) {
      throw new Failure('This copy holds a merge conflict that is not only about which addons the overlay pins.', {
        place: { file },
        remedy: 'Keep the side with the version that you want, then run `addonpin sync` again.',
      });
    }
    tree.write(file, lines.join('\n'));
  }
}

/** Whether a copy keeps its upstream file when the base names another. `wanted` is that one at the copy's version. */
export type KeepsOwnFile = (wanted: Remote) => boolean;

export interface Carried {
  /** The reference whose value is reused. Undefined if `remote` is new. */
  from: Editable | undefined;
  remote: Remote;
}

function kindOf({ entry, reference }: Editable): string {
  return `${reference.remote.upstream} ${entry.step.field.replace('bases', 'resources')}`;
}

function matchUp(originals: readonly Editable[], old: readonly Editable[]): (Editable | undefined)[] {
  const free = new Set(old);
  const matches: (Editable | undefined)[] = [];
  for (const keyOf of [(entry: Editable) => `${kindOf(entry)} ${versionlessPath(entry.reference.remote)}`, kindOf]) {
    const waiting = groupBy(free, keyOf);
    originals.forEach((original, index) => {
      const match = (matches[index] ??= waiting.get(keyOf(original))?.shift());
      if (match) free.delete(match);
    });
  }
  return matches;
}

/** Returns the version that the copy gets for each reference in `originals`. */
export function carryOver(
  originals: readonly Editable[],
  copies: readonly Kustomization[],
  keepsOwnFile: KeepsOwnFile,
): Carried[] {
  const old = editableIn(copies);
  const matches = matchUp(originals, old);
  return originals.map((original, index) => {
    const { remote, unpinnable } = original.reference;
    const match = matches[index];
    const { version } = (
      match ??
      old.find(({ reference }) => reference.remote.upstream === remote.upstream) ??
      original
    ).reference.remote;
    const wanted = version && version !== remote.version && !unpinnable ? remote.at(version) : remote;
    if (!match) return { from: wanted === remote ? original : undefined, remote: wanted };

    const [own, other] = [match.reference.remote, remote].map(versionlessPath);
    const isKnown =
      own === other ||
      copies.some(({ marks }) => marks.replaces.some((replace) => replace.own === own && replace.original === other));
    return isKnown || keepsOwnFile(wanted)
      ? { from: match, remote: match.reference.remote }
      : { from: undefined, remote: wanted };
  });
}
