// Kustomize loads no file from outside its root, so a file that two roots need is copied. This keeps copies current.
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { withMarks, type CopiedFile } from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext } from '../../../model/format.ts';
import { sha256 } from '../../../system/cache.ts';
import type { Draft } from '../../../tree/draft.ts';
import { join, relative } from '../../../tree/paths.ts';
import type { Tree } from '../../../tree/tree.ts';

export function checksumOf(content: Buffer | string): string {
  return sha256(content.toString().replaceAll('\r\n', '\n')).slice(0, 8);
}

export function copyMark(tree: Tree, dir: string, file: string, original: string): CopiedFile {
  return {
    file: relative(dir, file),
    original: relative(dir, original),
    checksum: checksumOf(tree.read(original) ?? ''),
  };
}

export interface StaleCopy {
  file: string;
  original: string;
  isEdited: boolean;
}

export function staleCopies(tree: Tree, { dir, marks }: Kustomization): StaleCopy[] {
  return marks.copies.flatMap((mark) => {
    const [file, original] = [join(dir, mark.file), join(dir, mark.original)];
    const [copy, source] = [tree.read(file), tree.read(original)];
    // A copy whose original was deleted is not stale.
    if (!source || (copy && checksumOf(copy) === checksumOf(source))) return [];
    return [{ file, original, isEdited: copy !== undefined && checksumOf(copy) !== mark.checksum }];
  });
}

export function discardEdit({ risks }: PlanContext, file: string, original: string): void {
  risks.require('split-diverged', `${file} is a copy of ${original}, and its edits would be lost.`, {
    otherwise: `Make the edits in ${original} or in the overlay and restore the copy with git`,
  });
}

export function refreshCopiedFiles(context: PlanContext, kustomization: Kustomization): void {
  const { tree } = context.view;
  for (const { file, original, isEdited } of staleCopies(tree, kustomization)) {
    if (isEdited) discardEdit(context, file, original);
    tree.copy(original, file);
  }
  const { dir, text, marks } = kustomization;
  const checksum = (name: string): string => checksumOf(tree.read(join(dir, name)) ?? '');
  const copies = marks.copies.map((mark) => ({ ...mark, checksum: checksum(mark.file) }));
  tree.write(kustomization.file, withMarks(text, { ...marks, copies }));
}

/** The old directory is pruned later, if nothing uses it any more. */
export function copyVendored(tree: Draft, from: string, to: string): void {
  for (const file of tree.walk(from)) tree.write(join(to, relative(from, file)), tree.read(file) ?? '');
}
