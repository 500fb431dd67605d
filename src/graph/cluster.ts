// The other objects that one cluster gets from the repository. Only deployments that could answer a question are rendered.
import { escapeRegExp, groupBy, memoize, once, unique } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import { manifestFiles } from '../gitops/read/objects.ts';
import { appliedBy, type Manifest, type Neighbour } from '../kube/deployer.ts';
import { clusterScopedTypes, identify, objectKey } from '../kube/identity.ts';
import { parseManifests } from '../kube/parse.ts';
import { isLocal, plainDeployment, type Deployment } from '../model/deployment.ts';
import { isIgnored } from '../project/policy.ts';
import { isWithin } from '../tree/paths.ts';
import { keyOfInstance, rootInstance, type DeploymentGraph, type Instance } from './graph.ts';
import { outermostUsers } from './roots.ts';

/** One lookup renders at most this many deployments, the most likely first. */
const MOST_RENDERS = 24;

const ADDRESS_LINE = /^[^#\n]*(?:chart:|:\/\/|github\.com).*/gm;
const BUILT_IN_SCOPES = clusterScopedTypes([]);
const keyOf = ({ body }: Manifest): string => objectKey(identify(body, BUILT_IN_SCOPES).id);
const rootOf = (instance: Instance): Instance => (instance.parent ? rootOf(instance.parent) : instance);
const sourceFilesOf = ({ place, inputs = [] }: Deployment): string[] => [place.file, ...inputs];

function indexOf(graph: DeploymentGraph) {
  const { instances, view } = graph;
  const clustersOf = (test: (deployment: Deployment) => unknown) =>
    new Set(instances.filter(({ deployment }) => test(deployment)).map(({ cluster }) => cluster));
  const sources = instances.flatMap((instance) =>
    sourceFilesOf(instance.deployment).map((file) => ({ file, instance })),
  );
  const texts = once(() =>
    manifestFiles(view).flatMap((file) => {
      const bytes = isIgnored(view.config, file) ? undefined : attempt(() => view.tree.read(file));
      return bytes instanceof Buffer ? [{ file, bytes }] : [];
    }),
  );
  return {
    destinations: clustersOf(({ destination }) => destination),
    synced: clustersOf(({ origin }) => origin?.kind === 'Kustomization'),
    deployed: clustersOf(({ origin }) => origin),
    appliesDirectories: instances.some(({ deployment }) => deployment.origin && isLocal(deployment)),
    bySource: groupBy(sources, ({ file }) => file),
    texts,
    /** The lines of each file that may name a chart or a remote manifest, without their hyphens. */
    addresses: once(() =>
      texts().flatMap(({ file, bytes }) => {
        const lines = bytes.includes('openAPIV3Schema') ? null : bytes.toString('latin1').match(ADDRESS_LINE);
        return lines ? [{ file, text: lines.join('\n').replaceAll('-', '') }] : [];
      }),
    ),
    filesWith: new Map<string, string[]>(),
    overlays: new Map<string, Instance>(),
  };
}

const indexes = new WeakMap<DeploymentGraph, ReturnType<typeof indexOf>>();

export class ClusterContents {
  readonly #graph: DeploymentGraph;
  readonly #index: ReturnType<typeof indexOf>;
  readonly #cluster: string;
  readonly #own: readonly Instance[];
  readonly #ownKeys: () => ReadonlySet<string>;
  /** The deployments that a lookup skipped, because they failed to render or there were too many. */
  readonly unread = new Set<Deployment>();

  /** The graph must have been discovered. `own` and its `manifests` are the deployment whose neighbours are sought. */
  constructor(graph: DeploymentGraph, cluster: string, own: readonly Instance[], manifests: readonly Manifest[]) {
    this.#graph = graph;
    this.#index = memoize(indexes, graph, () => indexOf(graph));
    this.#cluster = cluster;
    this.#own = own;
    this.#ownKeys = once(() => new Set(manifests.filter(({ body }) => body.kind !== 'Namespace').map(keyOf)));
  }

  /** A cluster's name is often just a directory. Only a destination, or what Flux syncs, is surely a cluster. */
  #isElsewhere({ cluster }: Instance): boolean {
    const { destinations, synced, deployed } = this.#index;
    const both = [cluster, this.#cluster] as const;
    if (cluster === this.#cluster) return false;
    if (both.some((name) => destinations.has(name))) return both.every((name) => deployed.has(name));
    return both.every((name) => synced.has(name)) && !isWithin(...both) && !isWithin(this.#cluster, cluster);
  }

  /** Two Argo CD installations can use the same destination name, so the instances must also share their root. */
  #isSurelyHere(instance: Instance): boolean {
    const [first] = this.#own;
    return instance.cluster === this.#cluster && (!first || rootOf(first).cluster === rootOf(instance).cluster);
  }

  /** Whether the instance may be another deployment of this cluster. */
  mayHold(instance: Instance): boolean {
    const isOwn = (own: Instance) =>
      keyOfInstance(own) === keyOfInstance(instance) &&
      own.deployment.spec.content.dir === instance.deployment.spec.content.dir;
    return !this.#isElsewhere(instance) && !this.#own.some(isOwn);
  }

  /** The instance's objects as neighbours. It has none if it seems to be this deployment's twin in another cluster. */
  neighboursIn(instance: Instance, manifests: readonly Manifest[]): Neighbour[] {
    const isSure = this.#isSurelyHere(instance);
    const bodies = () => manifests.map(({ body }) => body);
    const isOwnId = ({ deployment }: Instance) => this.#own.some((own) => own.deployment.id === deployment.id);
    const isTwin = () =>
      manifests.some((manifest) => this.#ownKeys().has(keyOf(manifest))) ||
      (instance.cluster !== this.#cluster && this.#graph.instancesIn(instance, bodies()).some(isOwnId));
    if (!isSure && isTwin()) return [];
    const isUnused =
      !instance.deployment.origin && this.#index.appliesDirectories && !this.#graph.instances.includes(instance);
    const presence = isSure ? 'sure' : isUnused ? 'unused' : 'likely';
    return manifests.map((manifest) => ({ ...manifest, presence, deployment: instance.deployment.name }));
  }

  /** The manifest files that hold `word`, as a whole name. */
  filesWith(word: string): string[] {
    return memoize(this.#index.filesWith, word, () => {
      const whole = new RegExp(`(?<![\\w-])${escapeRegExp(word)}(?![\\w-])`);
      const found = this.#index
        .texts()
        .filter(({ bytes }) => bytes.includes(word) && whole.test(bytes.toString('latin1')));
      return found.map(({ file }) => file);
    });
  }

  /** The manifest files that hold an object of this kind, and not just a reference to one. */
  filesDefining(kind: string): string[] {
    const { tree } = this.#graph.view;
    return this.filesWith(kind).filter((file) => {
      const bodies = attempt(() => parseManifests(tree.read(file) ?? Buffer.alloc(0), file));
      return !(bodies instanceof Failure) && bodies.some((body) => body.kind === kind);
    });
  }

  /** What renders the file: the deployers that read it, or else the overlays that include it. */
  #readersOf(file: string): Instance[] {
    const readers = this.#graph.readersOf(file);
    if (readers.length > 0) return readers;
    return outermostUsers(this.#graph.view, file)
      .filter(({ isComponent }) => !isComponent)
      .map(({ dir }) => memoize(this.#index.overlays, dir, () => rootInstance(plainDeployment(dir))));
  }

  #limited(instances: readonly Instance[]): Instance[] {
    const sorted = unique(instances).sort((a, b) => Number(this.#isSurelyHere(b)) - Number(this.#isSurelyHere(a)));
    for (const { deployment } of sorted.slice(MOST_RENDERS)) this.unread.add(deployment);
    return sorted.slice(0, MOST_RENDERS);
  }

  /** The Applications, Kustomizations and releases that these files describe or give values to. */
  async describedIn(files: readonly string[]): Promise<Instance[]> {
    const parents = files.flatMap((file) => this.#graph.readersOf(file)).filter((parent) => !this.#isElsewhere(parent));
    const children = await Promise.all(this.#limited(parents).map((parent) => this.#graph.children(parent)));
    const known = files.flatMap((file) => this.#index.bySource.get(file) ?? []).map(({ instance }) => instance);
    const nested = children
      .flat()
      .filter(({ deployment }) => sourceFilesOf(deployment).some((file) => files.includes(file)));
    return unique([...known, ...nested]).filter((instance) => this.mayHold(instance));
  }

  async #objectsOf(instances: readonly Instance[], withOwn = false): Promise<Neighbour[]> {
    const held = instances.filter((instance) => (withOwn ? !this.#isElsewhere(instance) : this.mayHold(instance)));
    const found = this.#limited(held).map(async (instance) => {
      const manifests = await this.#graph.manifestsOf(instance);
      if (!(manifests instanceof Failure)) return this.neighboursIn(instance, manifests);
      this.unread.add(instance.deployment);
      return [];
    });
    return (await Promise.all(found)).flat();
  }

  /** The objects that are rendered from these files. A file that nothing renders gives its objects as written. */
  async renderedFrom(files: readonly string[], { withOwn = false } = {}): Promise<Neighbour[]> {
    const { tree } = this.#graph.view;
    const written = files
      .filter((file) => this.#readersOf(file).length === 0)
      .flatMap((file): Neighbour[] => {
        const described = (this.#index.bySource.get(file) ?? []).map(({ instance }) => rootOf(instance));
        if (described.length > 0 && described.every((root) => this.#isElsewhere(root))) return [];
        const bodies = attempt(() => parseManifests(tree.read(file) ?? Buffer.alloc(0), file));
        const isUnused = described.length === 0 && this.#index.appliesDirectories;
        const presence = isUnused ? 'unused' : described.some((root) => this.#isSurelyHere(root)) ? 'sure' : 'likely';
        return appliedBy(bodies instanceof Failure ? [] : bodies).map((manifest) => ({
          ...manifest,
          presence,
          deployment: file,
        }));
      });
    return [
      ...written,
      ...(await this.#objectsOf(
        files.flatMap((file) => this.#readersOf(file)),
        withOwn,
      )),
    ];
  }

  /** The objects of the deployments that mention any of the names, in a manifest or in their values. */
  async mentioning(names: readonly string[]): Promise<Neighbour[]> {
    const files = unique(unique(names).flatMap((name) => this.filesWith(name)));
    if (files.length === 0) return [];
    const releases = (await this.describedIn(files)).filter(
      ({ deployment }) => deployment.spec.settings.tool !== 'kustomize',
    );
    return (await Promise.all([this.renderedFrom(files), this.#objectsOf(releases)])).flat();
  }

  /** The objects of the charts and remote manifests whose name or address has one of the words. No file shows those. */
  async fromUpstreams(words: readonly string[]): Promise<Neighbour[]> {
    const hasWord = (text: string): boolean => words.some((word) => text.replaceAll('-', '').includes(word));
    const files = this.#index.addresses().flatMap(({ file, text }) => (hasWord(text) ? file : []));
    const overlays = files.filter((file) => /(^|\/)kustomization\.ya?ml$/.test(file));
    // A source may stand in a file of its own, beside the release that uses it.
    const parents = this.#limited(
      files.flatMap((file) => this.#graph.readersOf(file)).filter((parent) => !this.#isElsewhere(parent)),
    );
    const children = await Promise.all(parents.map((parent) => this.#graph.children(parent)));
    const remotes = [...this.#graph.instances, ...children.flat()].filter(({ deployment: { name, spec } }) =>
      hasWord(spec.content.remote ? `${name} ${spec.content.remote.text}` : ''),
    );
    return (await Promise.all([this.renderedFrom(overlays), this.#objectsOf(remotes)])).flat();
  }
}
