// What Helm counts as part of a release.
import { textAt } from '../../data/access.ts';
import { isHelmCrd, type Manifest, type ReleaseOptions } from '../deployer.ts';
import { hookOf, lingers, type Operation } from './hooks.ts';

export function optionsFor(
  { deployer: { release } }: Manifest,
  operation: Operation,
): ReleaseOptions['upgrade'] | undefined {
  return operation === 'sync' ? undefined : release?.[operation];
}

/** Whether Helm records the object in its release, and so updates and deletes it. Hooks and `crds/` are not recorded. */
export function isInRelease(manifest: Manifest): boolean {
  return manifest.deployer.tool === 'helm' && !isHelmCrd(manifest) && !hookOf(manifest);
}

/** Whether the object is in a `crds/` that its release never applies, so that something else must install it. */
export function isUnmanagedCrd(manifest: Manifest): boolean {
  const { install, upgrade } = manifest.deployer.release ?? {};
  return isHelmCrd(manifest) && install?.crds === 'skip' && upgrade?.crds === 'skip';
}

/** Whether Helm finds the old object in the cluster without the labels and annotations of the new one's release. */
export function needsAdoption(before: Manifest, after: Manifest): boolean {
  if (!isInRelease(after)) return false;
  if (isInRelease(before)) return before.owner !== after.owner;
  const hook = hookOf(before);
  const isPrepared =
    textAt(before.body, 'metadata', 'labels', 'app.kubernetes.io/managed-by') === 'Helm' &&
    ['name', 'namespace'].every((key) => textAt(before.body, 'metadata', 'annotations', `meta.helm.sh/release-${key}`));
  return !isPrepared && (!hook || lingers(hook));
}
