import type { Mapping } from '../yaml/data.ts';

/** The tool that puts objects into the cluster, and how it updates one that exists. */
export interface Deployer {
  tool: 'kubectl' | 'argocd' | 'flux' | 'helm';
  apply: 'client-side' | 'server-side' | 'replace' | 'three-way';
}

export const KUBECTL: Deployer = { tool: 'kubectl', apply: 'client-side' };

/** A rendered object with the deployer that applies it. */
export interface Manifest {
  body: Mapping;
  deployer: Deployer;
}

export function appliedBy(bodies: readonly Mapping[], deployer = KUBECTL): Manifest[] {
  return bodies.map((body) => ({ body, deployer }));
}
