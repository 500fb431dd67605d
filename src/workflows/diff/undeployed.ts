// Manifests that nothing in the repository is seen to deploy. A script, Terraform or another repository may apply them.
import { attempt, Failure } from '../../base/failure.ts';
import { kustomizationFiles } from '../../engines/kustomize/read/file.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { isManifestFile } from '../../gitops/read/files.ts';
import type { Finding } from '../../kube/finding.ts';
import { clusterScopedTypes, describeObjects, identify, objectKey } from '../../kube/identity.ts';
import { heldBy } from '../../kube/lifecycle/removal.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { States } from '../../model/format.ts';
import { matchesPath } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { dirname } from '../../tree/paths.ts';

/** By convention, these directories hold nothing that is applied as it stands. */
const NOT_DEPLOYED = /(^|\/)(tests?|testdata|fixtures|examples?|samples?|docs?|vendor|templates)\//;

function objectsIn(view: View, file: string) {
  const bytes = isManifestFile(view, file) ? view.tree.read(file) : undefined;
  const bodies = bytes ? attempt(() => parseManifests(bytes, file)) : [];
  return bodies instanceof Failure ? [] : bodies.map((body) => identify(body, clusterScopedTypes([])));
}

/** A file that the kustomization or deployer of its own directory passes over is known not to be deployed. */
function mayBeApplied({ before, after }: States, file: string): boolean {
  return (
    !NOT_DEPLOYED.test(file) &&
    !after.config.ignore.some((pattern) => matchesPath(pattern, file)) &&
    kustomizationFiles(before.tree, dirname(file)).length === 0 &&
    deploymentsOfDirectory(before, dirname(file)).length === 0
  );
}

/** A warning for each changed file that loses an object which holds data, unless another of them gains it. */
export function undeployedLosses(states: States, changedFiles: readonly string[]): Finding[] {
  const holders = changedFiles
    .filter((file) => mayBeApplied(states, file))
    .map((file) => ({ file, objects: objectsIn(states.before, file).filter(heldBy) }))
    .filter(({ objects }) => objects.length > 0);
  if (holders.length === 0) return [];
  const kept = new Set(changedFiles.flatMap((file) => objectsIn(states.after, file).map(({ id }) => objectKey(id))));
  return holders.flatMap(({ file, objects }): Finding[] => {
    const gone = objects.filter(({ id }) => !kept.has(objectKey(id)));
    const message = `This file no longer holds ${describeObjects(gone)}, and nothing in this repository says how it is applied.`;
    const remedy =
      'Check whether something applies it and prunes, which would delete data. If nothing does, list it under ignore in .addonpinrc.';
    return gone.length > 0 ? [{ rule: 'unproven', severity: 'warning', message, remedy, file }] : [];
  });
}
