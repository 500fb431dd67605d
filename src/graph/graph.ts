// Everything that one state of a repository deploys, as its deployers see it: an Application or a Flux object counts as
// it comes out of the render above it, once for each cluster. Only what deploys further deployers is rendered up front.
import { setImmediate } from 'node:timers/promises';
import { memoize, once, unique } from '../base/collections.ts';
import { asFailure, Failure } from '../base/failure.ts';
import { STEPS, type Meter } from '../base/limits.ts';
import type { Mapping } from '../data/access.ts';
import { contentFiles } from '../engines/inputs.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import { manifestsOf, render, type Rendered } from '../engines/render.ts';
import { loadParsers } from '../formats/targets.ts';
import { deploymentsIn, deploymentsOfFile } from '../gitops/deployments.ts';
import { definitionsOf, type Definition } from '../gitops/flux/data.ts';
import { fluxObjects } from '../gitops/flux/objects.ts';
import { chartTemplates, gitopsFile, isGitopsObject, objectsAmong } from '../gitops/read/objects.ts';
import { nearest, surroundedBy, type Surroundings } from '../gitops/read/surroundings.ts';
import {
  chartDeploymentsAmong,
  chartObjectsIn,
  installsChart,
  resourceDeployments,
} from '../gitops/resources/deployments.ts';
import { resourceFile } from '../gitops/resources/files.ts';
import type { Manifest } from '../kube/deployer.ts';
import {
  isLocal,
  leftOut,
  plainDeployment,
  type ClusterFacts,
  type Deployment,
  type ObjectName,
} from '../model/deployment.ts';
import type { States } from '../model/format.ts';
import { Fetcher } from '../project/fetcher.ts';
import { perView, type View } from '../project/project.ts';
import { dirname } from '../tree/paths.ts';
import { bootstrapRoots, holdsResourceSet, isWritten, outermost, rootCandidates, type Root } from './roots.ts';

/** A deployment in one cluster. */
export interface Instance {
  deployment: Deployment;
  /** A destination's name, or else the directory from which the cluster's deployment starts. */
  cluster: string;
  parent?: Instance | undefined;
  surroundings?: Surroundings;
}

export function keyOfInstance({ cluster, deployment: { scope = '', id } }: Instance): string {
  return `${cluster}\n${scope}\n${id}`;
}

export function rootInstance(deployment: Deployment): Instance {
  const { destination, origin, place, spec } = deployment;
  const start = origin ? dirname(place.file) : isLocal(deployment) ? spec.content.dir : '';
  return { deployment, cluster: deployment.cluster ?? destination ?? start };
}

/** The directory of the project that the instance deploys, unless its content is remote. */
export function directoryOf({ deployment }: Instance): string | undefined {
  return isLocal(deployment) ? deployment.spec.content.dir : undefined;
}

/** The descriptions in a CRD mention these groups too, but never as the `apiVersion` at the start of a line. */
function mayMakeDeployers(template: string): boolean {
  const api = /(argoproj\.io|toolkit\.fluxcd\.io)\/v/;
  const isCrd = /^kind: *["']?CustomResourceDefinition/m.test(template);
  return isCrd ? (template.match(/^apiVersion:.*/gm) ?? []).some((line) => api.test(line)) : api.test(template);
}

export interface GraphRenderOptions extends Partial<Omit<ClusterFacts, 'project'>> {
  isControl?: boolean;
  exact?: boolean;
}

function isNamed({ origin }: Deployment, { kind, name }: ObjectName): boolean {
  return origin?.kind === kind && origin.name === name;
}

export class DeploymentGraph {
  readonly view: View;
  readonly fetcher: Fetcher;
  /** All but what the innermost kustomizations hold, which `children` gives on demand. */
  instances: Instance[] = [];
  /** The roots that the Flux operator or Terraform makes. */
  bootstraps: Deployment[] = [];
  readonly #discovered = new Set<Instance>();
  readonly #readers = new Map<string, Instance[]>();
  readonly #settled = new Map<Instance, Promise<Deployment>>();
  readonly #renders = new Map<Deployment, Promise<Rendered>>();
  readonly #children = new Map<Instance, Promise<Instance[]>>();
  readonly #meter: Meter;

  constructor(view: View, fetcher: Fetcher) {
    this.view = view;
    this.fetcher = fetcher;
    this.#meter = view.tree.budget.meter(['graph']);
  }

  /** Finds the instances, and who reads each file. What is compared without the repository around it never needs this. */
  readonly discover = once(async (): Promise<this> => {
    const view = await loadParsers(this.view);
    this.bootstraps = await bootstrapRoots(view, (deployment) => this.manifestsOf(rootInstance(deployment)));
    await this.#descend(this.bootstraps.filter((root) => !isWritten(view, root)).map(rootInstance));
    const isUnreached = ({ file }: Root): boolean => this.readersOf(file).length === 0;
    for (let pending = rootCandidates(view).filter(isUnreached); pending.length > 0;) {
      const roots = outermost(view, pending);
      await this.#descend(roots.flatMap(({ deployments }) => deployments.map(rootInstance)));
      pending = pending.filter((root) => !roots.includes(root) && isUnreached(root));
    }
    this.#dropFalseRoots();
    return this;
  });

  async #descend(roots: readonly Instance[]): Promise<void> {
    for (let level = roots, depth = 1; level.length > 0; depth++) {
      for (const instance of level) {
        this.instances.push(instance);
        this.#discovered.add(instance);
        for (const file of this.filesOf(instance)) memoize(this.#readers, file, () => []).push(instance);
      }
      const parents = level.filter((instance) => this.#holdsDeployers(instance));
      for (const { deployment } of parents) this.#meter.spend(STEPS.render(depth), deployment.place.file);
      const children = await Promise.all(parents.map((parent) => this.children(parent)));
      // A cluster's own sync deploys its definition again, and whatever was reached before keeps its first parent.
      const known = new Set(this.instances.filter(({ parent }) => parent).map(keyOfInstance));
      level = children.flat().filter((instance) => !known.has(keyOfInstance(instance)));
    }
  }

  /** A root is not one after all if a patched `path` leads to it, or if the cluster's own sync deploys it. */
  #dropFalseRoots(): void {
    const rootOf = (instance: Instance): Instance => (instance.parent ? rootOf(instance.parent) : instance);
    const isFalse = (root: Instance): boolean => {
      const { origin, spec, place, cluster } = root.deployment;
      if (cluster) return false;
      const file = origin ? place.file : (graphOf(this.view).kustomization(spec.content.dir)?.file ?? '');
      return this.readersOf(file).some((reader) => rootOf(reader) !== root && !isFalseAlready.has(rootOf(reader)));
    };
    const isFalseAlready = new Set<Instance>();
    for (const root of this.instances.filter(({ parent }) => !parent)) if (isFalse(root)) isFalseAlready.add(root);
    const isKept = (instance: Instance): boolean => !isFalseAlready.has(rootOf(instance));
    this.instances = this.instances.filter(isKept);
    for (const [file, readers] of this.#readers) this.#readers.set(file, readers.filter(isKept));
  }

  readonly #templates = once(() => new Set(chartTemplates(this.view)));

  readonly #holders = new Map<string, boolean>();

  #holdsDeployers(instance: Instance): boolean {
    const holds = (file: string): boolean =>
      this.#templates().has(file)
        ? mayMakeDeployers(String(this.view.tree.read(file)))
        : holdsResourceSet(this.view, file) ||
          gitopsFile(this.view, file).objects.some(({ tool, kind }) => tool === 'argocd' || kind === 'Kustomization');
    return [...this.filesOf(instance)].some((file) => memoize(this.#holders, file, () => holds(file)));
  }

  filesOf({ deployment }: Instance): ReadonlySet<string> {
    return contentFiles(deployment, this.view);
  }

  /** The instances whose render reads the file. */
  readersOf(file: string): Instance[] {
    return this.#readers.get(file) ?? [];
  }

  /** A deployment is rendered once, with the options of the first call. A copy of it is rendered anew. */
  render(deployment: Deployment, { isControl, exact, ...facts }: GraphRenderOptions = {}): Promise<Rendered> {
    const cluster = { project: this.view, isOld: true, assumedApis: new Set<string>(), ...facts };
    // A control render exists to reveal random values, so it must not reuse the helm run of the first render.
    const reuse = { sample: isControl ? 'control' : 'first', isKept: !deployment.isSensitive && !exact };
    const run = (): Promise<Rendered> => render(deployment, this.view, this.fetcher, { cluster, reuse, exact });
    return exact ? run() : memoize(this.#renders, deployment, run);
  }

  /** The objects that the instance gives its cluster, or why it does not render. */
  manifestsOf(instance: Instance): Promise<Manifest[] | Failure> {
    return this.settle(instance)
      .then((deployment) => this.render(deployment))
      .then(manifestsOf)
      .catch(asFailure);
  }

  /** The objects of that name that other deployments of the cluster give. */
  async #provided(cluster: string, wanted: ObjectName): Promise<Mapping[]> {
    const isData = wanted.kind === 'ConfigMap' || wanted.kind === 'Secret';
    const definitions: Definition[] = isData
      ? definitionsOf(this.view, wanted)
      : (fluxObjects(this.view).byName.get(`${wanted.kind}/${wanted.name}`) ?? []);
    const readers = unique(definitions.flatMap(({ file }) => this.readersOf(file)));
    const own = readers.filter((reader) => reader.cluster === cluster).map(({ deployment }) => deployment);
    const generated = nearest(`${cluster}/.`, definitions).flatMap(({ generator }) =>
      generator ? [plainDeployment(generator.dir)] : [],
    );
    const renders = await Promise.all(
      (own.length > 0 ? own : generated).map((deployment) => this.render(deployment).catch(asFailure)),
    );
    const bodies = renders.flatMap((render) =>
      render instanceof Failure ? [] : manifestsOf(render).map(({ body }) => body),
    );
    return surroundedBy(bodies).find(wanted);
  }

  readonly #lookups = new Map<string, Promise<Mapping[]>>();

  /** The instance's deployment, once the sources, values and variables that it names have been rendered too. */
  settle(instance: Instance): Promise<Deployment> {
    return memoize(this.#settled, instance, async () => {
      const { deployment, cluster } = instance;
      if (deployment.lookups?.names[0] && !this.#discovered.has(instance)) await this.discover();
      const lookUpOne = (wanted: ObjectName) =>
        memoize(this.#lookups, JSON.stringify([cluster, wanted, this.instances.length]), () =>
          this.#provided(cluster, wanted),
        );
      const found = (await Promise.all(deployment.lookups?.names.map(lookUpOne) ?? [])).flat();
      return found.length > 0 && deployment.lookups ? deployment.lookups.retry(found) : deployment;
    });
  }

  /** The releases of k3s, Crossplane and Flux v1 among `bodies`. */
  #chartsIn(parent: Instance, bodies: readonly Mapping[]): Deployment[] {
    const fileOf = (wanted: ObjectName): string =>
      [...this.filesOf(parent)].find((file) =>
        resourceFile(this.view, file).resources.some(
          ({ body, name }) => body.kind === wanted.kind && name === wanted.name,
        ),
      ) ?? parent.deployment.place.file;
    const reachesCluster = (file: string): boolean =>
      this.readersOf(file).length === 0 || this.readersOf(file).some(({ cluster }) => cluster === parent.cluster);
    return chartDeploymentsAmong(bodies, this.view, fileOf, reachesCluster);
  }

  /** What the Applications and Flux objects among `bodies` deploy, which `parent` has rendered. */
  instancesIn(parent: Instance, bodies: readonly Mapping[]): Instance[] {
    if (!bodies.some((body) => isGitopsObject(body) || installsChart(body) || body.items)) return [];
    const surroundings = surroundedBy(bodies, parent.surroundings, parent.deployment.deployer.tool === 'flux');
    const written = [...this.filesOf(parent)].flatMap((file) => gitopsFile(this.view, file).objects);
    const files = new Map(written.toReversed().map(({ kind, name, file }) => [`${kind}/${name}`, file]));
    const objects = objectsAmong(bodies, parent.deployment.place.file).map((object) => ({
      ...object,
      file: files.get(`${object.kind}/${object.name}`) ?? object.file,
    }));
    const deployments = [...deploymentsIn(objects, this.view, surroundings), ...this.#chartsIn(parent, bodies)];
    for (const { place } of deployments) this.#meter.spend(STEPS.deployment, place.file);
    return deployments.map((deployment) => ({
      deployment: parent.deployment.isSensitive ? { ...deployment, isSensitive: true } : deployment,
      cluster: deployment.destination ?? parent.cluster,
      parent,
      surroundings,
    }));
  }

  /** The deployments that a parent creates. If it fails to render, they are read as written, with a gap. */
  children(parent: Instance): Promise<Instance[]> {
    return memoize(this.#children, parent, async () => {
      const manifests = await this.manifestsOf(parent);
      if (!(manifests instanceof Failure)) {
        return this.instancesIn(
          parent,
          manifests.map(({ body }) => body),
        );
      }
      const reason = `${parent.deployment.name} cannot be rendered, so its patches and variables are left out: ${manifests.message}`;
      return [...this.filesOf(parent)]
        .flatMap((file) => [
          ...deploymentsOfFile(this.view, file),
          ...resourceDeployments(this.view, file).filter(({ origin }) => origin),
        ])
        .map((deployment) => ({
          deployment: { ...deployment, gaps: [...deployment.gaps, ...leftOut([reason])], lookups: undefined },
          cluster: deployment.destination ?? parent.cluster,
          parent,
        }));
    });
  }

  /** The instances of a deployment that a format has read from a file, in each cluster that gets the file. */
  async instancesOf(deployment: Deployment): Promise<Instance[]> {
    const { origin, place } = deployment;
    if (origin) await this.discover();
    const parents = origin ? this.readersOf(place.file) : [];
    if (!origin || parents.length === 0) return [rootInstance(deployment)];
    const found = await Promise.all(
      parents.map(async (parent) => {
        const ofKind = (await this.children(parent)).filter((child) => child.deployment.origin?.kind === origin.kind);
        const exact = ofKind.filter((child) => isNamed(child.deployment, origin));
        // A git generator's file gives only some of the ApplicationSet's Applications.
        const same = exact.filter((child) => child.deployment.name === deployment.name);
        if (same.length > 0 && deployment.isFromGeneratorFile) return same;
        // A prefix, a patch or a variable may have changed its name.
        const files = [...this.filesOf(parent)].flatMap((file) => [
          ...gitopsFile(this.view, file).objects,
          ...chartObjectsIn(this.view, file),
        ]);
        return exact.length > 0
          ? exact
          : ofKind.filter((child) => !files.some((object) => isNamed(child.deployment, object)));
      }),
    );
    return found.flat();
  }
}

const graphsByFetcher = perView(() => new WeakMap<Fetcher, DeploymentGraph>());

export function deploymentGraph(view: View, fetcher: Fetcher): DeploymentGraph {
  return memoize(graphsByFetcher(view), fetcher, () => new DeploymentGraph(view, fetcher));
}

export type Side = 'before' | 'after';
export type Graphs = Record<Side, DeploymentGraph>;

export function graphsOf({ before, after, fetcher }: States): Graphs {
  return { before: deploymentGraph(before, fetcher), after: deploymentGraph(after, fetcher) };
}

export async function discoverBoth(states: States): Promise<Graphs> {
  const graphs = graphsOf(states);
  // The pause lets the first state start its builds, which then run while the second state is read.
  await Promise.all([graphs.before.discover(), setImmediate().then(graphs.after.discover)]);
  return graphs;
}
