import { groupBy } from '../base/collections.ts';
import type { Deployment } from '../model/deployment.ts';
import { perView, type View } from '../project/project.ts';
import { applicationDeployments } from './argocd/deployments.ts';
import { fluxDeployments } from './flux/deployments.ts';
import { fluxObjectsAmong, sourcesFor } from './flux/objects.ts';
import { writtenObjects, type GitopsObject } from './read/objects.ts';

/** What these Applications, HelmReleases and Flux Kustomizations deploy. */
export function deploymentsIn(objects: readonly GitopsObject[], view: View): Deployment[] {
  const flux = fluxObjectsAmong(objects);
  return [
    ...objects.flatMap((object) => applicationDeployments(view, object)),
    ...flux.flatMap((object) => fluxDeployments(view, object, sourcesFor(view, object, flux)[0])),
  ];
}

const byDirectory = perView((view) =>
  groupBy(
    deploymentsIn(writtenObjects(view), view).filter(({ content }) => !content.remote),
    ({ content }) => content.dir,
  ),
);

/** The directories of the project that its own Applications and Flux Kustomizations deploy. */
export function deployedDirectories(view: View): string[] {
  return [...byDirectory(view).keys()];
}

export function deploymentsOfDirectory(view: View, dir: string): Deployment[] {
  return byDirectory(view).get(dir) ?? [];
}
