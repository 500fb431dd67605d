// Everything that one state of a repository deploys, as its deployers see it: an Application or a Flux object counts as
// it comes out of the render above it, once for each cluster. Only what deploys further deployers is rendered up front.
import { memoize, unique } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { STEPS, type Meter } from '../../base/limits.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { manifestsOf, render, type Rendered } from '../../engines/render.ts';
import { plainDeployment, type ClusterFacts, type Deployment, type ObjectName } from '../../model/deployment.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { perView, type View } from '../../project/project.ts';
import { dirname } from '../../tree/paths.ts';
import type { Mapping } from '../../yaml/data.ts';
import { deploymentsIn, deploymentsOfFile } from '../deployments.ts';
import { definitionsOf, type Definition } from '../flux/data.ts';
import { fluxObjects } from '../flux/objects.ts';
import { chartTemplates } from '../read/files.ts';
import { gitopsFile, objectsAmong } from '../read/objects.ts';
import { nearest, surroundedBy, type Surroundings } from '../read/surroundings.ts';
import { chartDeploymentsAmong, chartObjectsIn, resourceDeployments } from '../resources/deployments.ts';
import { resourceFile } from '../resources/files.ts';
import { outermost, rootCandidates } from './roots.ts';

/** A deployment in one cluster. */
export interface Instance {
  deployment: Deployment;
  /** A destination's name, or else the directory from which the cluster's deployment starts. */
  cluster: string;
  parent?: Instance | undefined;
  surroundings?: Surroundings;
}

export function keyOfInstance({ cluster, deployment }: Instance): string {
  return `${cluster}\n${deployment.id}`;
}

export function rootInstance(deployment: Deployment): Instance {
  const { destination, origin, place, content } = deployment;
  return { deployment, cluster: destination ?? (origin ? dirname(place.file) : content.remote ? '' : content.dir) };
}

function isNamed({ origin }: Deployment, { kind, name }: ObjectName): boolean {
  return origin?.kind === kind && origin.name === name;
}

export class Fleet {
  readonly view: View;
  readonly fetcher: Fetcher;
  /** All but what the innermost kustomizations hold, which `children` gives on demand. */
  instances: Instance[] = [];
  readonly #readers = new Map<string, Instance[]>();
  readonly #settled = new Map<Instance, Promise<Deployment>>();
  readonly #renders = new Map<Deployment, Promise<Rendered>>();
  readonly #children = new Map<Instance, Promise<Instance[]>>();
  readonly #meter: Meter;

  private constructor(view: View, fetcher: Fetcher) {
    this.#meter = view.tree.budget.meter(['fleet']);
    this.view = view;
    this.fetcher = fetcher;
  }

  static async open(view: View, fetcher: Fetcher): Promise<Fleet> {
    const fleet = new Fleet(view, fetcher);
    for (let pending = rootCandidates(view); pending.length > 0;) {
      const roots = outermost(view, pending);
      await fleet.#discover(roots.flatMap(({ deployments }) => deployments.map(rootInstance)));
      pending = pending.filter((root) => !roots.includes(root) && fleet.readersOf(root.file).length === 0);
    }
    fleet.#dropFalseRoots();
    return fleet;
  }

  async #discover(roots: readonly Instance[]): Promise<void> {
    for (let level = roots, depth = 1; level.length > 0; depth++) {
      for (const instance of level) {
        this.instances.push(instance);
        for (const file of this.filesOf(instance)) memoize(this.#readers, file, () => []).push(instance);
      }
      const parents = level.filter((one) => this.#holdsDeployers(one));
      for (const { deployment } of parents) this.#meter.spend(STEPS.render(depth), deployment.place.file);
      const children = await Promise.all(parents.map((one) => this.children(one)));
      // A cluster's own sync deploys its definition again, and whatever was reached before keeps its first parent.
      const known = new Set(this.instances.filter(({ parent }) => parent).map(keyOfInstance));
      level = children.flat().filter((one) => !known.has(keyOfInstance(one)));
    }
  }

  /** A root is not one after all if a patched `path` leads to it, or if the cluster's own sync deploys it. */
  #dropFalseRoots(): void {
    const rootOf = (instance: Instance): Instance => (instance.parent ? rootOf(instance.parent) : instance);
    const isFalse = (root: Instance): boolean => {
      const { origin, content, place } = root.deployment;
      const file = origin ? place.file : (graphOf(this.view).kustomization(content.dir)?.file ?? '');
      return this.readersOf(file).some((reader) => rootOf(reader) !== root && !isFalseAlready.has(rootOf(reader)));
    };
    const isFalseAlready = new Set<Instance>();
    for (const root of this.instances.filter(({ parent }) => !parent)) if (isFalse(root)) isFalseAlready.add(root);
    const isKept = (instance: Instance): boolean => !isFalseAlready.has(rootOf(instance));
    this.instances = this.instances.filter(isKept);
    for (const [file, readers] of this.#readers) this.#readers.set(file, readers.filter(isKept));
  }

  #holdsDeployers(instance: Instance): boolean {
    const templates = chartTemplates(this.view);
    return [...this.filesOf(instance)].some((file) =>
      templates.includes(file)
        ? /argoproj\.io\/v|toolkit\.fluxcd\.io\/v/.test(String(this.view.tree.read(file)))
        : gitopsFile(this.view, file).objects.some(({ tool, kind }) => tool === 'argocd' || kind === 'Kustomization'),
    );
  }

  filesOf({ deployment }: Instance): ReadonlySet<string> {
    return contentFiles(deployment, this.view);
  }

  /** The instances whose render reads the file. */
  readersOf(file: string): Instance[] {
    return this.#readers.get(file) ?? [];
  }

  render(deployment: Deployment, cluster?: Omit<ClusterFacts, 'project'>): Promise<Rendered> {
    const facts = { project: this.view, isOld: true, assumedApis: new Set<string>(), ...cluster };
    const run = (): Promise<Rendered> => render(deployment, this.view, this.fetcher, { cluster: facts });
    return memoize(this.#renders, deployment, run);
  }

  /** The objects of that name that other deployments of the cluster give. */
  async #provided(cluster: string, wanted: ObjectName): Promise<Mapping[]> {
    const isData = wanted.kind === 'ConfigMap' || wanted.kind === 'Secret';
    const definitions: Definition[] = isData
      ? definitionsOf(this.view, wanted)
      : (fluxObjects(this.view).byName.get(`${wanted.kind}/${wanted.name}`) ?? []);
    const readers = unique(definitions.flatMap(({ file }) => this.readersOf(file)));
    const own = readers.filter((one) => one.cluster === cluster).map(({ deployment }) => deployment);
    const generated = nearest(`${cluster}/.`, definitions).flatMap(({ generator }) =>
      generator ? [plainDeployment(generator.dir)] : [],
    );
    const renders = await Promise.all(
      (own.length > 0 ? own : generated).map((one) => this.render(one).catch(asFailure)),
    );
    const bodies = renders.flatMap((one) => (one instanceof Failure ? [] : manifestsOf(one).map(({ body }) => body)));
    return surroundedBy(bodies).find(wanted);
  }

  readonly #lookups = new Map<string, Promise<Mapping[]>>();

  /** The instance's deployment, once the sources, values and variables that it names have been rendered too. */
  settle(instance: Instance): Promise<Deployment> {
    return memoize(this.#settled, instance, async () => {
      const { deployment, cluster } = instance;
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

  /** Where the parent does not render, its objects count as they are written, and say so. */
  children(parent: Instance): Promise<Instance[]> {
    return memoize(this.#children, parent, async () => {
      const rendered = await this.render(await this.settle(parent)).catch(asFailure);
      const manifests = rendered instanceof Failure ? rendered : attempt(() => manifestsOf(rendered));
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
        .map((one) => ({
          deployment: { ...one, unknowns: [...one.unknowns, reason], lookups: undefined },
          cluster: one.destination ?? parent.cluster,
          parent,
        }));
    });
  }

  /** The instances of a deployment that a format has read from a file, in each cluster that gets the file. */
  async instancesOf(deployment: Deployment): Promise<Instance[]> {
    const { origin, place } = deployment;
    const parents = origin ? this.readersOf(place.file) : [];
    if (!origin || parents.length === 0) return [rootInstance(deployment)];
    const found = await Promise.all(
      parents.map(async (parent) => {
        const ofKind = (await this.children(parent)).filter((one) => one.deployment.origin?.kind === origin.kind);
        const exact = ofKind.filter((one) => isNamed(one.deployment, origin));
        // The file of a git generator stands for only some of the Applications of its set.
        const same = exact.filter((one) => one.deployment.name === deployment.name);
        if (same.length > 0 && deployment.isFromGeneratorFile) return same;
        // A prefix, a patch or a variable may have changed its name.
        const files = [...this.filesOf(parent)].flatMap((file) => [
          ...gitopsFile(this.view, file).objects,
          ...chartObjectsIn(this.view, file),
        ]);
        return exact.length > 0
          ? exact
          : ofKind.filter((one) => !files.some((object) => isNamed(one.deployment, object)));
      }),
    );
    return found.flat();
  }
}

const fleets = perView(() => new WeakMap<Fetcher, Promise<Fleet>>());

export function fleetOf(view: View, fetcher: Fetcher): Promise<Fleet> {
  return memoize(fleets(view), fetcher, () => Fleet.open(view, fetcher));
}
