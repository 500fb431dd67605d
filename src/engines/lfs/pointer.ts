import { BuildFailure } from '../../model/deployment.ts';

/** The Git LFS specification keeps a pointer below this size. */
const POINTER_BYTES = 1024;
const POINTER = /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(.*\r?\n)*oid sha256:[\da-f]{64}\r?\n/;

function isLfsPointer(bytes: Buffer | undefined): boolean {
  return bytes !== undefined && bytes.length < POINTER_BYTES && POINTER.test(bytes.toString('latin1'));
}

/** A tool would skip a pointer, or put its text where the content belongs. */
export function refuseLfsPointer(file: string, bytes: Buffer | undefined): void {
  if (!isLfsPointer(bytes)) return;
  throw new BuildFailure(
    `${file} is a Git LFS pointer, so its content cannot be rendered. Commit the file without LFS.`,
  );
}
