// The annotations and labels by which one object departs from its deployer's settings.
import { textAt, type Mapping } from '../../data/access.ts';
import type { Deployer, Manifest } from '../deployer.ts';

/** The items of an annotation that holds a comma-separated list. */
export function annotationItems(body: Mapping, name: string): string[] {
  const items = textAt(body, 'metadata', 'annotations', name)?.split(',') ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}

export function syncOptionsOf(body: Mapping): string[] {
  return annotationItems(body, 'argocd.argoproj.io/sync-options');
}

/** Flux reads its policies from labels as well as annotations, in any case. */
export function hasFluxPolicy(body: Mapping, name: string, value: string): boolean {
  return ['labels', 'annotations'].some(
    (map) =>
      textAt(body, 'metadata', map, `kustomize.toolkit.fluxcd.io/${name}`)?.toLowerCase() === value.toLowerCase(),
  );
}

/** The policy by which Flux neither applies nor deletes the object, if it has one. */
export function fluxExclusion(body: Mapping): string | undefined {
  if (hasFluxPolicy(body, 'reconcile', 'disabled')) return 'kustomize.toolkit.fluxcd.io/reconcile: disabled';
  return hasFluxPolicy(body, 'ssa', 'Ignore') ? 'kustomize.toolkit.fluxcd.io/ssa: Ignore' : undefined;
}

export function isKeptByHelm(body: Mapping): boolean {
  return textAt(body, 'metadata', 'annotations', 'helm.sh/resource-policy') === 'keep';
}

/** The deployer as it applies this object. `Replace` and `force` count on the live object too. */
export function deployerFor({ body, deployer }: Manifest, live: Mapping = {}): Deployer {
  if (deployer.tool === 'flux') {
    const isForced = [body, live].some((side) => hasFluxPolicy(side, 'force', 'enabled'));
    return isForced ? { ...deployer, force: true } : deployer;
  }
  if (deployer.tool !== 'argocd') return deployer;
  const own = syncOptionsOf(body);
  const either = [...own, ...syncOptionsOf(live)];
  const force = either.includes('Force=true');
  if (deployer.apply === 'replace' || either.includes('Replace=true')) return { ...deployer, apply: 'replace', force };
  const isServerSide =
    !own.includes('ServerSideApply=false') &&
    (deployer.apply === 'server-side' || own.includes('ServerSideApply=true'));
  // kubectl, which Argo CD embeds, cannot force a server-side apply.
  return isServerSide ? { ...deployer, apply: 'server-side' } : { ...deployer, apply: 'client-side', force };
}
