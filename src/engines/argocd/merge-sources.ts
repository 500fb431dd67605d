import { textAt } from '../../data/access.ts';
import type { Manifest } from '../../kube/deployer.ts';
import { clusterScopedTypes, identify, objectKey } from '../../kube/identity.ts';
import type { Deployment } from '../../model/deployment.ts';

/** Where several sources of one Application give the same object, Argo CD applies that of the last. */
export function mergeSources(renders: readonly { deployment: Deployment; manifests: Manifest[] }[]): Manifest[] {
  const all = renders.flatMap(({ manifests }) => manifests);
  if (!renders.some(({ deployment }) => deployment.spec.sourceIndex)) return all;
  const clusterScoped = clusterScopedTypes(all.map(({ body }) => body));
  const entries = renders.flatMap(({ deployment: { id, destination, spec }, manifests }) =>
    manifests.map((manifest) => {
      const key = [id, destination, objectKey(identify(manifest.body, clusterScoped).id)].join('\n');
      return { manifest, key, index: spec.sourceIndex ?? 0 };
    }),
  );
  const last = new Map(entries.toSorted((a, b) => a.index - b.index).map(({ key, index }) => [key, index]));
  // An object with a generateName is a new one each time.
  return entries
    .filter(({ manifest, key, index }) => last.get(key) === index || !textAt(manifest.body, 'metadata', 'name'))
    .map(({ manifest }) => manifest);
}
