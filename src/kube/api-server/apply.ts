import { isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import type { Manifest } from '../deployer.ts';
import { DEFAULTS } from './defaults.ts';

/** What a report assumes of the cluster. */
export interface Cluster {
  /** The namespace of objects that name none. */
  namespace?: string | undefined;
  /** The minor version: 34 for Kubernetes 1.34. */
  kubeVersion?: number | undefined;
}

/** An update as the server's validation sees it. */
export interface Update {
  live: Mapping;
  next: Mapping;
  /** The new manifest, as written. */
  applied: Mapping;
  /** Whether the manifest replaces the live object, so that what the server had filled in is lost. */
  isReplace: boolean;
  cluster: Cluster;
}

/** Fields that the old manifest had and the new one lacks are deleted. Fields that the server filled in stay. */
function merge(live: unknown, old: unknown, applied: unknown, serverSide: boolean): unknown {
  if (!isMapping(applied)) return applied;
  const merged = new Map(Object.entries(mappingAt(live)));
  for (const key of Object.keys(mappingAt(old))) if (!Object.hasOwn(applied, key)) merged.delete(key);
  for (const [key, value] of Object.entries(applied)) {
    // Server-side, null gives up a field; it does not delete one that only the server has set.
    if (value === null && serverSide && !Object.hasOwn(mappingAt(old), key)) continue;
    // kubectl clears the rest of a Deployment's strategy when it changes.
    const base = key === 'strategy' && !serverSide ? undefined : merged.get(key);
    merged.set(key, merge(base, mappingAt(old)[key], value, serverSide));
  }
  return Object.fromEntries(merged);
}

/** A copy to fill defaults into. A CRD's schema is shared instead, because it is large and gets no defaults. */
function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  return isMapping(value) && !value.openAPIV3Schema
    ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, copyOf(child)]))
    : value;
}

function withDefaults(type: string, object: unknown): Mapping {
  const copy = mappingAt(copyOf(object));
  DEFAULTS[type]?.(copy);
  return copy;
}

/** Plays the deployer's apply of the old manifest and then of the new one. */
export function simulateApply(
  type: string,
  old: Mapping,
  { body: applied, deployer }: Manifest,
  cluster: Cluster,
): Update {
  const live = withDefaults(type, old);
  const isReplace = deployer.apply === 'replace';
  // Helm's three-way patch is the strategic merge of client-side apply, with the old manifest kept in the release.
  const next = isReplace ? applied : merge(live, old, applied, deployer.apply === 'server-side');
  return { live, next: withDefaults(type, next), applied, isReplace, cluster };
}
