// Matches the deployments of two states, and tells which of them differ.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, unique } from '../base/collections.ts';
import { asFailure, Failure } from '../base/failure.ts';
import { contentFiles } from '../engines/inputs.ts';
import { substanceOf, type Deployment } from '../model/deployment.ts';
import type { View } from '../project/project.ts';
import { isWithin } from '../tree/paths.ts';
import { keyOfInstance, type Graphs, type Instance, type Side } from './graph.ts';

/** One Application, release or kustomization in both states. An Application has an instance for each of its sources. */
export type InstancePair = Record<Side, Instance[]>;

const OTHER = { before: 'after', after: 'before' } as const;

/** Two files that nothing deploys can each hold a deployment of one name, for clusters that the repository does not name. */
function mayBeOneDeployment(instance: Instance, other: Instance): boolean {
  return Boolean(instance.parent ?? other.parent) || instance.deployment.place.file === other.deployment.place.file;
}

function groupInstances(instances: readonly Instance[]): [Instance, ...Instance[]][] {
  return [...groupBy(instances, keyOfInstance).values()].flatMap((group) =>
    group.some(({ parent }) => parent)
      ? [group]
      : [...groupBy(group, ({ deployment }) => deployment.place.file).values()],
  );
}

function ancestry(instance: Instance): [Instance, ...Instance[]] {
  return instance.parent ? [...ancestry(instance.parent), instance] : [instance];
}

export class Pairing {
  readonly graphs: Graphs;
  /** The instances among which a deployment is looked for once it has moved. */
  readonly #known: Record<
    Side,
    { byKey: Map<string, Instance[]>; byId: Map<string, Instance[]>; clusters: Set<string> }
  >;
  readonly #given = new Map<Instance, Instance[]>();

  /** The instances of each pair in `given` are each other's counterparts, whatever they are called. */
  constructor(graphs: Graphs, known: InstancePair, given: readonly InstancePair[] = []) {
    const index = (instances: readonly Instance[]) => ({
      byKey: groupBy(instances, keyOfInstance),
      byId: groupBy(instances, ({ deployment }) => deployment.id),
      clusters: new Set(instances.map(({ cluster }) => cluster)),
    });
    this.graphs = graphs;
    this.#known = { before: index(known.before), after: index(known.after) };
    for (const pair of given) {
      for (const side of ['before', 'after'] as const) {
        for (const instance of pair[side]) this.#given.set(instance, pair[OTHER[side]]);
      }
    }
  }

  isGiven(instance: Instance): boolean {
    return this.#given.has(instance);
  }

  /** The known instances of that side which are the same deployment in the same cluster. */
  #matching(side: Side, instance: Instance): Instance[] {
    const sameKey = this.#known[side].byKey.get(keyOfInstance(instance)) ?? [];
    return sameKey.filter((other) => mayBeOneDeployment(instance, other));
  }

  /** A cluster that is known only by a directory keeps its identity when files move into, out of or with that directory. */
  #mayBeSameCluster(instance: Instance, other: Instance, otherSide: Side): boolean {
    return (
      !this.#known[otherSide].clusters.has(instance.cluster) ||
      !instance.parent !== !other.parent ||
      isWithin(instance.cluster, other.cluster) ||
      isWithin(other.cluster, instance.cluster)
    );
  }

  /** The deployments of the same name in the other state that may be in the same cluster. `side` is the instance's own. */
  async #findByName(instance: Instance, side: Side): Promise<Instance[]> {
    const { parent, deployment } = instance;
    const there = OTHER[side];
    const exact = this.#given.get(instance) ?? this.#matching(there, instance);
    if (exact.length > 0 || this.isGiven(instance)) return exact;

    const isAlike = ({ deployment: { id, scope, destination } }: Instance): boolean =>
      id === deployment.id && scope === deployment.scope && destination === deployment.destination;
    const parents = parent ? await this.counterparts(parent, side) : [];
    const siblings = (await Promise.all(parents.map((other) => this.graphs[there].children(other)))).flat();
    if (siblings.some(isAlike)) return siblings.filter(isAlike);

    const { byId } = this.#known[there];
    const bases = parent
      ? siblings.filter((other) => other.deployment.id === deployment.baseId)
      : byId.get(deployment.baseId ?? '');
    if (bases?.[0]) return bases;

    const moved = (byId.get(deployment.id) ?? []).filter(
      (other) =>
        isAlike(other) &&
        this.#matching(side, other).length === 0 &&
        (this.#mayBeSameCluster(instance, other, there) || this.#mayBeSameCluster(other, instance, side)),
    );
    return groupInstances(moved)[0] ?? [];
  }

  /**
   * Whether `other` only comes from files that the instance's deployers no longer reach. Those files then look like a new
   * root, but the cluster loses the instance as it would if they had been deleted.
   */
  async #isLeftBehind(instance: Instance, side: Side, other: Instance): Promise<boolean> {
    const [[root], line] = [ancestry(instance), ancestry(other)];
    if (root === instance || this.#matching(side, line[0]).some(({ parent }) => !parent)) return false;
    const sameRoots = new Set((await this.#findByName(root, side)).map(keyOfInstance));
    if (sameRoots.size > 0) return !line.some((ancestor) => sameRoots.has(keyOfInstance(ancestor)));
    return root.deployment.origin !== undefined && root.deployment.deployer.deletion !== 'stays';
  }

  async #stillDeployed(instance: Instance, side: Side, others: readonly Instance[]): Promise<Instance[]> {
    const isLeft = await Promise.all(others.map((other) => this.#isLeftBehind(instance, side, other)));
    return others.filter((_, index) => !isLeft[index]);
  }

  /** The same deployment in the other state, wherever it is written there and whatever it deploys there. */
  async counterparts(instance: Instance, side: Side = 'before'): Promise<Instance[]> {
    return this.#stillDeployed(instance, side, await this.#findByName(instance, side));
  }

  /** An object can move between the sources of an Application, so all of them are compared. */
  #withAllSources(side: Side, group: [Instance, ...Instance[]]): Instance[] {
    const all = this.#matching(side, group[0]);
    return all.length > group.length ? all : group;
  }

  async pairUp({ before, after }: InstancePair): Promise<InstancePair[]> {
    const unpaired = new Set(groupInstances(after));
    const byKey = groupBy(unpaired, ([first]) => keyOfInstance(first));
    const groupsOf = (instance: Instance) =>
      (byKey.get(keyOfInstance(instance)) ?? []).filter(([first]) => mayBeOneDeployment(instance, first));
    const pairs: InstancePair[] = [];
    for (const group of groupInstances(before)) {
      const found = await this.counterparts(group[0]);
      const own = await this.#stillDeployed(group[0], 'before', groupsOf(group[0]).flat());
      const others = found.length > own.length ? found : own;
      for (const paired of others.flatMap(groupsOf)) unpaired.delete(paired);
      pairs.push({ before: this.#withAllSources('before', group), after: others });
    }
    for (const group of unpaired) {
      const earlier = await this.#findByName(group[0], 'after');
      if (earlier[0] && (await this.#isLeftBehind(earlier[0], 'before', group[0]))) continue;
      pairs.push({ before: earlier, after: this.#withAllSources('after', group) });
    }
    return pairs;
  }

  /** The instances of the pair that have no equal on the other side. */
  async withoutEqual(pair: InstancePair): Promise<InstancePair> {
    const { graphs } = this;
    const [before, after] = [new Set(pair.before), new Set(pair.after)];
    // A cluster's own sync reaches a deployment twice, so one instance may be the equal of several.
    for (const old of pair.before) {
      for (const next of pair.after) {
        const [was, now] = [await graphs.before.settle(old), await graphs.after.settle(next)];
        if (!(await isSameDeployment(graphs, was, now))) continue;
        before.delete(old);
        after.delete(next);
      }
    }
    return { before: [...before], after: [...after] };
  }
}

export function haveSameFiles(views: readonly [View, View], old: Iterable<string>, next: Iterable<string>): boolean {
  const [earlier, later] = [new Set(old), new Set(next)];
  const isSame = (file: string): boolean => {
    const [a, b] = views.map(({ tree }) => tree.read(file));
    return later.has(file) && (a === b || (a !== undefined && b !== undefined && a.equals(b)));
  };
  return earlier.size === later.size && [...earlier].every(isSame);
}

export function haveSameKubernetes(before: View, after: View): boolean {
  return before.config.cluster.kubeVersion === after.config.cluster.kubeVersion;
}

async function haveSameContent({ before, after }: Graphs, old: Deployment, next: Deployment): Promise<boolean> {
  const [earlier, later] = [old.spec.content, next.spec.content];
  const [was, now] = [earlier.remote, later.remote];
  if (earlier.dir !== later.dir || earlier.published?.version !== later.published?.version) return false;
  if (!was || !now) {
    const views = [before.view, after.view] as const;
    return was === now && haveSameFiles(views, contentFiles(old, before.view), contentFiles(next, after.view));
  }
  if (was.text === now.text && was.version === now.version) {
    const locked = [before, after].flatMap(
      ({ view: { lock } }) => (!lock.isFloating(was) && lock.get(was)?.content) || [],
    );
    return unique(locked).length < 2;
  }
  if (was.kind === 'unsupported' || now.kind === 'unsupported' || was.path !== now.path) return false;
  // Freezing a range or a branch changes the text and not the content.
  const ids = await Promise.all([
    before.fetcher.built(was, before.view.lock),
    after.fetcher.built(now, after.view.lock),
  ]).catch(asFailure);
  return !(ids instanceof Failure) && ids[0].id === ids[1].id;
}

/** Whether both would render the same and be applied the same way, as far as can be told without rendering. */
async function isSameDeployment(graphs: Graphs, old: Deployment, next: Deployment): Promise<boolean> {
  if (!haveSameKubernetes(graphs.before.view, graphs.after.view)) return false;
  // A note that only says what is left out may name a file, and changes with nothing else.
  const facts = ({ origin, spec, deployer, gaps }: Deployment) => [
    origin,
    { ...spec, content: undefined },
    deployer,
    gaps.filter(({ kind }) => kind !== 'left-out' && kind !== 'placeholder').map(substanceOf),
  ];
  return isDeepStrictEqual(facts(old), facts(next)) && haveSameContent(graphs, old, next);
}
