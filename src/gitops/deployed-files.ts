import { contentFiles } from '../engines/inputs.ts';
import type { View } from '../project/project.ts';
import { isWithin } from '../tree/paths.ts';
import { deployedDirectories, deploymentsOfDirectory } from './deployments.ts';

/** An outside directory or symbolic link through which files in `dir` may be deployed, if there is one. */
export function deployedThrough(view: View, dir: string): string | undefined {
  const { tree } = view;
  const isInside = (path: string): boolean => isWithin(tree.locate(path)?.path ?? path, dir);
  const deploysIt = (deployed: string): boolean =>
    isInside(deployed) ||
    deploymentsOfDirectory(view, deployed).some(
      (deployment) => !isInside(deployment.place.file) && [...contentFiles(deployment, view)].some(isInside),
    );
  return (
    deployedDirectories(view).find(deploysIt) ??
    tree.files().find((file) => !isWithin(file, dir) && tree.isLink(file) && isInside(file))
  );
}
