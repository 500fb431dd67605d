import { groupBy, memoize, unique } from '../base/collections.ts';
import { contentFiles } from '../engines/inputs.ts';
import { isLocal, type Deployment } from '../model/deployment.ts';
import { perView, type View } from '../project/project.ts';
import { isWithin } from '../tree/paths.ts';
import { applicationDeployments } from './argocd/deployments.ts';
import { sourcesOf } from './argocd/sources.ts';
import { fluxDeployments } from './flux/deployments.ts';
import { asFluxObject } from './flux/schema.ts';
import { gitopsFile, gitopsFiles, pathInProject, writtenObjects, type GitopsObject } from './read/objects.ts';
import { UNRENDERED } from './read/surroundings.ts';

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

/** What these Applications, HelmReleases and Flux Kustomizations deploy. */
export function deploymentsIn(objects: readonly GitopsObject[], view: View, surroundings = UNRENDERED): Deployment[] {
  return objects.flatMap((object) =>
    object.tool === 'argocd'
      ? applicationDeployments(view, object)
      : fluxDeployments(view, asFluxObject(object), surroundings),
  );
}

const written = perView(() => new Map<string, Deployment[]>());

/** What the objects of a file deploy as they are written, before anything has patched them. */
export function deploymentsOfFile(view: View, file: string): Deployment[] {
  return memoize(written(view), file, () => deploymentsIn(gitopsFile(view, file).objects, view));
}

const byDirectory = perView((view) =>
  groupBy(
    gitopsFiles(view)
      .flatMap((file) => deploymentsOfFile(view, file))
      .filter(isLocal),
    ({ spec }) => spec.content.dir,
  ),
);

/** The directories of the project that its own Applications and Flux Kustomizations deploy. */
export function deployedDirectories(view: View): string[] {
  // A patch of an Application names no repository, and may set a path of this one.
  const patched = writtenObjects(view)
    .flatMap(sourcesOf)
    .flatMap(({ source }) => (!source.repoURL && source.path ? [pathInProject(view, source.path)] : []));
  return unique([...byDirectory(view).keys(), ...patched]);
}

export function deploymentsOfDirectory(view: View, dir: string): Deployment[] {
  return byDirectory(view).get(dir) ?? [];
}
