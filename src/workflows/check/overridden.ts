import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { targetAt } from '../../formats/targets.ts';
import { outermostUsers } from '../../gitops/fleet/roots.ts';
import { gitopsFile, writtenObjects } from '../../gitops/read/objects.ts';
import { read, type Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';

/** Whether no cluster gets the version of this Application or Flux object, because every overlay patches in its own. */
export function isOverriddenEverywhere(view: View, { file, remote }: Reference): boolean {
  const { objects } = gitopsFile(view, file);
  const patchFiles = writtenObjects(view)
    .filter(
      (other) => other.file !== file && objects.some(({ kind, name }) => kind === other.kind && name === other.name),
    )
    .map((other) => other.file)
    .filter((other) => {
      const target = targetAt(view, other);
      return (
        target &&
        read(view, target).references.some((one) => one.file === other && one.remote.upstream === remote.upstream)
      );
    });
  const overlays = patchFiles.length > 0 ? outermostUsers(view, file) : [];
  const isPatched = ({ dir }: Kustomization): boolean =>
    graphOf(view)
      .reachable(dir)
      .some(({ entries }) =>
        entries.some(({ step, local }) => step.field.startsWith('patches') && patchFiles.includes(local?.path ?? '')),
      );
  return overlays.length > 0 && overlays.every(isPatched);
}
