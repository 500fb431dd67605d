import { Failure, type Place } from '../base/failure.ts';
import type { Mapping } from '../data/access.ts';
import { KUBECTL, type Deployer } from '../kube/deployer.ts';
import type { View } from '../project/project.ts';
import type { Remote } from '../sources/remote.ts';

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

export interface FluxChart {
  /** The files that take the place of the chart's values.yaml, weakest first, from the root of the source. */
  valuesFiles: string[];
  ignoresMissingFiles: boolean;
  /** What Flux adds to the chart's version after a `+`: the source's revision, or the HelmChart's generation. */
  buildMetadata?: 'revision' | 'generation' | undefined;
  /** Set for a chart in a git repository. */
  filter: SourceFilter | undefined;
}

export interface HelmSettings {
  tool: 'helm';
  release: string;
  namespace: string | undefined;
  includeCrds: boolean;
  /** How Flux's source-controller packages the chart. */
  fluxChart?: FluxChart;
  /** The values files, weakest first. */
  values: HelmFile[];
  /** With `isVerbatim`, commas in the value are not escaped, so Helm takes each for the start of another pair. */
  parameters?: { name: string; value: string | HelmFile; isString?: boolean | undefined; isVerbatim?: boolean }[];
  kubeVersion?: string | undefined;
  apiVersions?: string[];
  /** Kustomize `patches` and `images` that are applied to the output, one after another. */
  postRenderers?: Mapping[];
  skipTests?: boolean;
  skipSchemaValidation?: boolean;
  /** When an upgrade keeps the installed release's values: under `--reuse-values`, or as Helm does if it is given none. */
  reusesValues?: 'always' | 'if-none-given' | undefined;
}

/** What is known of the cluster that a chart is rendered for. */
export interface ClusterFacts {
  /** Its config describes the cluster, and its files hold the CRDs that the cluster gets. */
  project: View;
  /** Whether this is the state that is deployed, which is known to render. */
  isOld: boolean;
  /** The APIs that the deployed state cannot render without. The old and the new render share this set. */
  assumedApis: Set<string>;
  /** Collects the APIs that a chart asks for, and that the cluster may or may not serve. */
  openApis?: Set<string>;
  /** The states that are compared. An API that either uses is served in both. */
  states?: readonly View[];
  /** The chart, in `chart/`, and the settings of the release that is upgraded. */
  installed?: { files: ReadonlyMap<string, Buffer>; settings: HelmSettings } | undefined;
}

export interface DirectorySettings {
  tool: 'directory';
  recurse: boolean;
  include?: string | undefined;
  exclude?: string | undefined;
  disableExtensionFilter?: boolean;
}

/** Objects that have been rendered already, as those of a file or a hydrated branch have. */
export interface ManifestSettings {
  tool: 'manifests';
  objects: Mapping[];
}

export type Settings = KustomizeSettings | HelmSettings | DirectorySettings | ManifestSettings;

/** A source of an Application. Argo CD chooses its tool, and reads further settings, from the files that it finds there. */
export interface ArgoSettings {
  tool: 'argocd';
  /** The source, without its repoURL and targetRevision. */
  source: Mapping;
  application: { name: string | undefined; namespace: string | undefined };
  destinationNamespace: string | undefined;
  /** Whether it is the dry source of a hydrator. */
  isDrySource: boolean;
  /** What only Argo CD's build environment passes on. */
  environment?: Partial<Record<'project' | 'repoURL' | 'targetRevision', string | undefined>> | undefined;
  /** The values files that other sources of the Application lend, by their `$ref/path` spelling. */
  lent: ReadonlyMap<string, HelmFile>;
  isKustomizePlugin: boolean;
}

/** All that a deployment is rendered from, and so all that two states of it are compared by. */
export interface DeploymentSpec {
  /** Without a remote, `dir` is a directory of the project. With one, it lies below what the remote names. */
  content: {
    dir: string;
    remote?: Remote;
    /** For a directory of the project: the same one at the branch or tag that the deployer names. */
    published?: Remote | undefined;
  };
  settings: Settings | ArgoSettings;
  /** What to try if the render fails, where placeholders may be the cause. */
  fallback?: Settings | undefined;
  /** The namespace of objects that name none. */
  namespace?: string | undefined;
  /** For each source of an Application but the first: its position. The last source that gives an object wins. */
  sourceIndex?: number | undefined;
  /** Labels and annotations that the deployer puts on every object. */
  commonMetadata?: Mapping | undefined;
}

/** Something about a deployment that its render does not show. compare/gaps.ts says what each kind does to a verdict. */
export type Gap =
  /** An input is missing from the render, and could turn objects on or off. */
  | { kind: 'left-out'; message: string }
  /** A placeholder stands for one value, so no object is hidden. */
  | { kind: 'placeholder'; message: string }
  /**
   * What the repository shows of an input that is not evaluated, such as its ciphertext, or a digest of its expression
   * and of all that the expression mentions. `what` names it, as in "the hooks of release web".
   */
  | { kind: 'unevaluated'; input: unknown; what?: string | undefined; place?: Place | undefined }
  /** A setting of the deployer that is neither modelled nor known to have no bearing on the result. */
  | { kind: 'unmodelled'; setting: string; value: unknown; place?: Place | undefined }
  /** The deployer would refuse the deployment, which is more than addonpin not knowing what it does. */
  | { kind: 'refused'; message: string; remedy?: string | undefined; place?: Place | undefined };

export function leftOut(messages: readonly string[]): Gap[] {
  return messages.map((message) => ({ kind: 'left-out', message }));
}

export function unevaluated(inputs: readonly unknown[], place?: Place, what?: string): Gap[] {
  return inputs.map((input) => ({ kind: 'unevaluated', input, place, what }));
}

/** The part of a gap that two states are compared by. It omits the location, as moving a line changes nothing. */
export function substanceOf(gap: Gap): unknown {
  if (gap.kind === 'unevaluated') return [gap.input];
  return gap.kind === 'unmodelled' ? [gap.setting, gap.value] : gap.message;
}

/** A sentence for each input that the render lacks. */
export function describeGaps({ gaps }: Deployment): string[] {
  return gaps.flatMap((gap) => (gap.kind === 'left-out' || gap.kind === 'placeholder' ? gap.message : []));
}

export interface ObjectName {
  kind: string;
  name: string;
}

/** One deployer that applies one directory or chart with its own settings. */
export interface Deployment {
  /** Identifies the deployer within a cluster by kind, namespace and name, and never by file name. */
  id: string;
  /** Separates deployments with equal ids that are tracked apart, such as those of two Terraform states. */
  scope?: string | undefined;
  /** For an override of a merge generator: the id of the deployment that its clusters get without it. */
  baseId?: string | undefined;
  /** Whether it is a target's only because that target is the file of a git generator that holds its version. */
  isFromGeneratorFile?: boolean;
  /** What messages call it, such as `HelmRelease kelp`. */
  name: string;
  place: Place;
  /** The Argo CD or Flux object that makes it. Whatever deploys that object may patch it first. */
  origin?: ObjectName;
  spec: DeploymentSpec;
  /** The other files of the project that the settings come from. */
  inputs?: string[];
  /** The objects that it names and that did not come out of the same render, and how to describe it once they have. */
  lookups?: { names: ObjectName[]; retry(found: readonly Mapping[]): Deployment } | undefined;
  /** The cluster that it deploys to, if that is not the one that runs the deployer. */
  destination?: string | undefined;
  /** Set for a root that no file of Argo CD or Flux objects holds: the name of the cluster that starts from it. */
  cluster?: string | undefined;
  deployer: Deployer;
  gaps: Gap[];
  /** For manifests that were rendered earlier: the deployment whose charts gave them. */
  renderedFrom?: Deployment | undefined;
  /** Whether values of a Secret go into it. */
  isSensitive?: boolean;
}

/** A directory as `kubectl apply -k` deploys it. */
export function plainDeployment(dir: string, spec: Partial<DeploymentSpec> = {}): Deployment {
  return {
    id: dir,
    name: dir,
    place: { file: dir },
    spec: { content: { dir }, settings: { tool: 'kustomize', overrides: {} }, ...spec },
    deployer: KUBECTL,
    gaps: [],
  };
}

/** Objects as `kubectl apply -f` deploys them. */
export function manifestDeployment(name: string, objects: Mapping[]): Deployment {
  return plainDeployment(name, { content: { dir: '.' }, settings: { tool: 'manifests', objects } });
}

export function isLocal({ spec }: Deployment): boolean {
  return !spec.content.remote;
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
  /** The variables with no default that a Flux Kustomization uses, and is known not to define. */
  undefinedVariables?: string[];
  /** Whether a chart went into it, whose templates can give other output each time. */
  mayVary?: boolean;
}
