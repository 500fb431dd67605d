import type { Mapping } from '../data/access.ts';

/** What becomes of an object that is no longer in the render. `if-pruned` is up to whoever runs the sync. */
export type Removal = 'stays' | 'if-pruned' | 'deleted';

/** What Helm does with a chart's `crds/`: nothing, create the missing ones, or also update the others. */
export type CrdPolicy = 'skip' | 'create' | 'replace';

/** The options of a Helm release that decide what an install or an upgrade does. */
export interface ReleaseOptions {
  /** The tool that runs Helm. Remedies use that tool's names for options. */
  runner: 'flux' | 'terraform' | 'helm';
  /** The namespace of Helm's record of the release, where that can be chosen. */
  storage?: string | undefined;
  /** Whether a chart of another name is installed anew, after the old one has been uninstalled. */
  isBoundToChartName?: boolean;
  install: { crds: CrdPolicy; takesOwnership: boolean; runsHooks: boolean };
  upgrade: { crds: CrdPolicy; takesOwnership: boolean; runsHooks: boolean };
}

/** The tool that puts objects into the cluster, and how it treats them. */
export interface Deployer {
  tool: 'kubectl' | 'argocd' | 'flux' | 'helm';
  apply: 'client-side' | 'server-side' | 'replace' | 'three-way';
  removal: Removal;
  /** What becomes of all its objects when the Application, Kustomization or release itself is deleted. */
  deletion: Removal;
  /** For a generated Application: what becomes of its objects when its ApplicationSet stays, and stops making it. */
  ungenerated?: Removal | undefined;
  /** On the old side of a report: whether the change deletes the Application, Kustomization or release itself. */
  isDeleted?: boolean | undefined;
  /** Whether it deletes an object whose update is refused, and creates it again. */
  force?: boolean | undefined;
  /** The AppProject of an Application. */
  project?: string | undefined;
  /** Present if the tool is Helm. */
  release?: ReleaseOptions | undefined;
}

export const TOOL_NAMES: Record<Deployer['tool'], string> = {
  kubectl: 'kubectl',
  argocd: 'Argo CD',
  flux: 'Flux',
  helm: 'Helm',
};

export const KUBECTL: Deployer = { tool: 'kubectl', apply: 'client-side', removal: 'if-pruned', deletion: 'if-pruned' };

/** A rendered object with the deployer that applies it. */
export interface Manifest {
  body: Mapping;
  /** On the old side of a report, `removal` is what this change would do to the object if it were gone. */
  deployer: Deployer;
  /** The id of the deployment that it belongs to. */
  owner?: string | undefined;
  /** Whether it comes from a chart's `crds/` directory instead of a template. */
  isFromCrds?: boolean | undefined;
  /** Whether values of a Secret went into it, so that no report may show its fields. */
  isSensitive?: boolean | undefined;
}

/** An object that another deployment gives the same cluster. */
export interface Neighbour extends Manifest {
  /** `likely` where the repository does not say that the cluster is the same, and `unused` where no deployer applies it. */
  presence: 'sure' | 'likely' | 'unused';
  /** The name of its deployment, or else of its file. */
  deployment: string;
  /** Whether the same change edits its deployment. */
  isChanged?: boolean;
}

/** Only Helm itself treats `crds/` specially. Argo CD and kustomize apply those files like any other. */
export function isHelmCrd({ deployer, isFromCrds }: Manifest): boolean {
  return deployer.tool === 'helm' && isFromCrds === true;
}

export function appliedBy(bodies: readonly Mapping[], deployer = KUBECTL): Manifest[] {
  return bodies.map((body) => ({ body, deployer }));
}
