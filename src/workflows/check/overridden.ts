import { objectVersions } from '../../formats/kustomize/objects/versions.ts';
import { outermostUsers } from '../../graph/roots.ts';
import { gitopsFile } from '../../gitops/read/objects.ts';
import type { Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';

/** Whether no cluster gets the version of this Application or Flux object, because every overlay patches in its own. */
export function isOverriddenEverywhere(view: View, { file, remote }: Reference): boolean {
  const overlays = gitopsFile(view, file).objects.length > 0 ? outermostUsers(view, file) : [];
  const isPatched = (dir: string): boolean => {
    const versions = objectVersions(view, dir).filter(
      (one) => one.object.written.file === file && one.remote.upstream === remote.upstream,
    );
    return versions.length > 0 && versions.every(({ origin }) => origin.patch);
  };
  return overlays.length > 0 && overlays.every(({ dir }) => isPatched(dir));
}
