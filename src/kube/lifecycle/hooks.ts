import { textAt } from '../../data/access.ts';
import { isHelmCrd, type Manifest, type ReleaseOptions } from '../deployer.ts';
import { annotationItems } from './annotations.ts';

// What Helm counts as part of a release.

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

export interface Hook {
  /** Helm's names for the events, such as `pre-upgrade`, or Argo CD's phases, such as `PreSync`. */
  events: string[];
  /** Whether the deployer deletes the object once the hook has succeeded. */
  isTransient: boolean;
}

/** What a deployer does to a set of objects. Argo CD does not tell an install from an upgrade. */
export type Operation = 'install' | 'upgrade' | 'sync';

const ARGO_PHASES = new Map([
  ['pre-install', 'PreSync'],
  ['pre-upgrade', 'PreSync'],
  ['post-install', 'PostSync'],
  ['post-upgrade', 'PostSync'],
]);

/** To kubectl and to a Flux Kustomization, an object with a hook annotation is an ordinary object. */
export function hookOf({ body, deployer: { tool }, isFromCrds }: Manifest): Hook | undefined {
  const events = annotationItems(body, 'helm.sh/hook').map((event) => event.toLowerCase());
  const isTransient = annotationItems(body, 'helm.sh/hook-delete-policy').includes('hook-succeeded');
  if (tool === 'helm') {
    // Helm never deletes a CRD by a hook's policy.
    const hook = { events, isTransient: isTransient && body.kind !== 'CustomResourceDefinition' };
    return events.length > 0 && !isFromCrds ? hook : undefined;
  }
  const phases = annotationItems(body, 'argocd.argoproj.io/hook');
  // Argo CD applies Helm 2's crd-install hooks as ordinary objects.
  if (tool !== 'argocd' || (phases.length === 0 && events.every((event) => event === 'crd-install'))) return undefined;
  return {
    events: phases.length > 0 ? phases : events.map((event) => ARGO_PHASES.get(event) ?? event),
    isTransient:
      isTransient || annotationItems(body, 'argocd.argoproj.io/hook-delete-policy').includes('HookSucceeded'),
  };
}

/** Whether the hook runs before the operation's ordinary objects are applied. */
export function runsBefore({ events }: Hook, operation: Operation): boolean {
  return events.includes(operation === 'sync' ? 'PreSync' : `pre-${operation}`);
}

export function runsIn(hook: Hook, operation: Operation): boolean {
  const later = operation === 'sync' ? ['Sync', 'PostSync', 'SyncFail'] : [`post-${operation}`];
  return runsBefore(hook, operation) || later.some((event) => hook.events.includes(event));
}

/** Whether the hook's object is still in the cluster when the next upgrade starts. */
export function lingers(hook: Hook): boolean {
  return !hook.isTransient && (['install', 'upgrade', 'sync'] as const).some((operation) => runsIn(hook, operation));
}

/** Whether only `helm test` creates the object. */
export function isTestHook(manifest: Manifest): boolean {
  return hookOf(manifest)?.events.every((event) => event.startsWith('test')) ?? false;
}

/** Hooks of one event run in rising order of this number. Argo CD takes Helm's weight where there is no sync wave. */
export function weightOf({ body, deployer }: Manifest): number {
  const [wave] = deployer.tool === 'argocd' ? annotationItems(body, 'argocd.argoproj.io/sync-wave') : [];
  return Number(wave ?? annotationItems(body, 'helm.sh/hook-weight')[0]) || 0;
}
