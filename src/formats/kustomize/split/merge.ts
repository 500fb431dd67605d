// Two branches that each pin or unpin another addon in one overlay both edit the lists of its copy. This merges them.
import { conflictSides } from '../../../base/conflicts.ts';
import { Failure } from '../../../base/failure.ts';
import { isKustomizationFile } from '../../../engines/kustomize/read/file.ts';
import { readMarks } from '../../../engines/kustomize/read/marks.ts';
import type { Draft } from '../../../tree/draft.ts';
import { dirname, join } from '../../../tree/paths.ts';

/** Of the overlay's own directory for an addon and the base's, the overlay's counts if the merge has kept it. */
function mergedLine(tree: Draft, dir: string, ours: string, theirs: string): string | undefined {
  if (ours === theirs) return ours;
  const ownDir = (line: string): string | undefined => /^ *- ['"]?(\w[\w.-]*)['"]?\r?$/.exec(line)?.[1];
  const [own, shared] = ownDir(ours) ? [ours, theirs] : [theirs, ours];
  const name = ownDir(own);
  if (!name || !/^ *- ['"]?\.\.\//.test(shared)) return undefined;
  return tree.locate(join(dir, name, 'kustomization.yaml')) ? own : shared;
}

export function mergeOverlayCopies(tree: Draft, covers: (file: string) => boolean): void {
  for (const file of tree.files().filter((one) => isKustomizationFile(one) && covers(one))) {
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
