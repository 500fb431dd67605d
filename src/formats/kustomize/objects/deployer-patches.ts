import { Failure } from '../../../base/failure.ts';
import { at, listAt } from '../../../data/access.ts';
import { deploymentsOfDirectory } from '../../../gitops/deployments.ts';
import { selects } from '../../../trace/patches.ts';
import { gitopsFile } from '../../../gitops/read/objects.ts';
import { setsVersion } from '../../../gitops/version-patches.ts';
import type { Deployment } from '../../../model/deployment.ts';
import type { View } from '../../../project/project.ts';
import type { ObjectVersion } from './versions.ts';

/** The patches that a Flux Kustomization or an Application adds to the kustomization that it deploys. */
function patchesOf(view: View, { origin, place }: Deployment): unknown[] {
  const { objects } = gitopsFile(view, place.file);
  const spec = at(
    objects.find(({ kind, name }) => kind === origin?.kind && name === origin.name),
    'body',
    'spec',
  );
  return [...listAt(spec, 'patches'), ...listAt(spec, 'source', 'kustomize', 'patches')];
}

/** A pin would reach no cluster if everything that deploys the overlay patches the version again. */
export function requireNoDeployerPatch(view: View, dir: string, { object, remote }: ObjectVersion): void {
  const deployments = deploymentsOfDirectory(view, dir);
  const overrides = (patch: unknown): boolean =>
    Boolean(at(patch, 'target')) && selects(at(patch, 'target'), object) && setsVersion(patch);
  const [first] = deployments;
  if (!first || !deployments.every((one) => patchesOf(view, one).some(overrides))) return;
  throw new Failure(
    `${first.name} deploys ${dir} with a patch that sets the version of ${remote.addon}, so a pin would have no effect.`,
    {
      place: first.place,
      remedy: `Move that patch into ${dir}, then run again.`,
    },
  );
}
