import { Failure, type Place } from '../base/failure.ts';
import { KUBECTL, type Deployer } from '../kube/deployer.ts';
import type { View } from '../project/project.ts';
import type { Remote } from '../sources/remote.ts';
import type { Mapping } from '../yaml/data.ts';

/** The directory that a deployment renders, once it has been fetched. */
export interface Content {
  view: View;
  dir: string;
  /** The tree's path of the root of the repository or chart archive. */
  root: string;
  /** Turns a path of the tree into a path from that root. */
  fromRoot(path: string): string;
  /** The commit or digest, where there is one. */
  revision: string;
}

export interface KustomizeSettings {
  tool: 'kustomize';
  /** Edits of the outer kustomization, under the keys of an Application's `kustomize` settings. */
  overrides: Mapping;
  /** Builds as Flux does: a directory with no kustomization gets one, and variables are substituted. */
  flux?: FluxSettings;
}

/** The fields of a Flux source that keep files out of its artifact. */
export interface SourceFilter {
  ignore?: string | undefined;
  sparseCheckout?: readonly string[] | undefined;
}

export interface FluxSettings extends SourceFilter {
  variables: Variables | undefined;
}

/** The variables of a Flux Kustomization's `postBuild`. */
export interface Variables {
  /** Null for a variable that is set, but encrypted. */
  values: Record<string, string | null>;
  /** False where a ConfigMap or Secret that may set more of them is not in the repository. */
  isComplete: boolean;
}

/** A file for helm to read, with the path under which it is shown. */
export interface HelmFile {
  path: string;
  bytes: Buffer;
  /** Its path in the tree, if it was read from there. */
  source?: string | undefined;
}

export interface HelmSettings {
  tool: 'helm';
  release: string;
  namespace: string | undefined;
  includeCrds: boolean;
  /** The files that take the place of the chart's values.yaml, weakest first. */
  defaults?: HelmFile[];
  /** The files of the chart's directory that do not reach the deployer. */
  leftOut?: string[];
  /** The values files, weakest first. */
  values: HelmFile[];
  parameters?: { name: string; value: string | HelmFile; isString?: boolean | undefined }[];
  kubeVersion?: string | undefined;
  apiVersions?: string[];
  /** Kustomize `patches` and `images` that are applied to the output, one after another. */
  postRenderers?: Mapping[];
  skipTests?: boolean;
  skipSchemaValidation?: boolean;
}

/** What is known of the cluster that a chart is rendered for. */
export interface ClusterFacts {
  /** Its config describes the cluster, and its files hold the CRDs that the cluster gets. */
  project: View;
  /** Whether this is the state that is deployed, which is known to render. */
  isOld: boolean;
  /** The APIs that the deployed state cannot render without. The old and the new render share this set. */
  assumedApis: Set<string>;
  /** Renders that are given the same object share one run of helm for the same chart and flags, random values included. */
  batch?: object | undefined;
}

export interface DirectorySettings {
  tool: 'directory';
  recurse: boolean;
  include?: string | undefined;
  exclude?: string | undefined;
  disableExtensionFilter?: boolean;
}

export type Settings = KustomizeSettings | HelmSettings | DirectorySettings;

export interface ObjectName {
  kind: string;
  name: string;
}

/** One deployer that applies one directory or chart with its own settings. */
export interface Deployment {
  /** The same in two states for the same Application, release or Kustomization of one cluster. */
  id: string;
  /** For an override of a merge generator: the id of the deployment that its clusters get without it. */
  baseId?: string | undefined;
  /** Whether it is a target's only because that target is the file of a git generator that holds its version. */
  isFromGeneratorFile?: boolean;
  /** What messages call it, such as `HelmRelease kelp`. */
  name: string;
  place: Place;
  /** The Argo CD or Flux object that makes it. Whatever deploys that object may patch it first. */
  origin?: ObjectName;
  /** Without a remote, `dir` is a directory of the project. With one, it lies below what the remote names. */
  content: {
    dir: string;
    remote?: Remote;
    /** For a directory of the project: the same one at the branch or tag that the deployer names. */
    published?: Remote | undefined;
  };
  /** A function of the content, because deployers choose their tool by its files and read settings from them. */
  settings(content: Content): Settings;
  /** What to try if the render fails, where placeholders may be the cause. */
  fallback?: ((content: Content) => Settings) | undefined;
  /** All that the project says of the settings, as plain data, so that two states can be compared unrendered. */
  declared: unknown;
  /** The other files of the project that the settings come from. */
  inputs?: string[];
  /** The objects that it names and that did not come out of the same render, and how to describe it once they have. */
  lookups?: { names: ObjectName[]; retry(found: readonly Mapping[]): Deployment } | undefined;
  /** The cluster that it deploys to, if that is not the one that runs the deployer. */
  destination?: string | undefined;
  /** The namespace of objects that name none. */
  namespace?: string | undefined;
  /** Labels and annotations that the deployer puts on every object. */
  commonMetadata?: Mapping | undefined;
  deployer: Deployer;
  /** A sentence for each input that the repository does not hold. */
  unknowns: string[];
  /** Whether each of those inputs is a single value for which a placeholder stands, so that none can turn an object on unseen. */
  hasPlaceholdersOnly?: boolean;
  /** What the repository shows of those inputs, such as their ciphertext. If that changes, the inputs may have too. */
  opaque?: unknown;
  /** Whether values of a Secret go into it. */
  isSensitive?: boolean;
}

/** A directory as `kubectl apply -k` deploys it. */
export function plainDeployment(dir: string): Deployment {
  return {
    id: dir,
    name: dir,
    place: { file: dir },
    content: { dir },
    settings: () => ({ tool: 'kustomize', overrides: {} }),
    declared: null,
    deployer: KUBECTL,
    unknowns: [],
  };
}

/** The deployment does not render, or the tool to render it with is missing. A network error is never one of these. */
export class BuildFailure extends Failure {
  readonly lacksRenderer: boolean;

  constructor(message: string, lacksRenderer = false) {
    super(message);
    this.lacksRenderer = lacksRenderer;
  }
}

/** What an engine prints. */
export interface Rendering {
  readonly text: Buffer;
  /** The text with a digest in place of each CRD schema, where the engine has made one. */
  brief?: Buffer;
  /** The YAML of each schema that `brief` leaves out, by its digest. */
  schemas?: ReadonlyMap<string, Buffer>;
  /** The objects of `text` that come from a chart's `crds/` directory, as `parseManifests` gives them. */
  fromCrds?: ReadonlySet<Mapping>;
  /** A sentence for each thing that the engine had to assume or leave out. */
  assumptions?: string[];
  /** Whether a chart went into it, whose templates can give other output each time. */
  mayVary?: boolean;
}
