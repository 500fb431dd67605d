// Matches the deployments of two states, and tells which of them differ.
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { groupBy, memoize, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { Fleet, fleetOf, keyOfInstance, type Instance } from '../../gitops/fleet/fleet.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { States } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { isWithin } from '../../tree/paths.ts';

export interface Fleets {
  before: Fleet;
  after: Fleet;
}

/** One Application, release or kustomization in both states. An Application has an instance for each of its sources. */
export interface InstancePair {
  cluster: string;
  before: Instance[];
  after: Instance[];
}

export async function openFleets({ before, after, fetcher }: States): Promise<Fleets> {
  // The pause lets the first state start its builds, which then run while the second state is read.
  const [old, next] = await Promise.all([fleetOf(before, fetcher), setImmediate().then(() => fleetOf(after, fetcher))]);
  return { before: old, after: next };
}

const byKey = new WeakMap<Fleet, Map<string, Instance[]>>();

function withKey(fleet: Fleet, key: string): Instance[] {
  return memoize(byKey, fleet, () => groupBy(fleet.instances, keyOfInstance)).get(key) ?? [];
}

/** A cluster that is known only by a directory keeps its identity when files move into, out of or with that directory. */
function mayBeSameCluster(one: Instance, other: Instance, there: Fleet): boolean {
  if (one.deployment.destination !== other.deployment.destination) return false;
  const isGone = !there.instances.some(({ cluster }) => cluster === one.cluster);
  return (
    isGone ||
    !one.parent !== !other.parent ||
    isWithin(one.cluster, other.cluster) ||
    isWithin(other.cluster, one.cluster)
  );
}

/** The deployments of the same name in the other state that may be in the same cluster. */
async function namesakes(instance: Instance, here: Fleet, there: Fleet): Promise<Instance[]> {
  const { parent, deployment } = instance;
  const key = keyOfInstance(instance);
  if (withKey(there, key).length > 0) return withKey(there, key);
  const parents = parent ? await counterparts(parent, here, there) : [];
  const siblings = (await Promise.all(parents.map((one) => there.children(one)))).flat();
  const same = siblings.filter(
    (one) => one.deployment.id === deployment.id && one.deployment.destination === deployment.destination,
  );
  if (same.length > 0) return same;
  const bases = (parent ? siblings : there.instances).filter((one) => one.deployment.id === deployment.baseId);
  if (bases.length > 0) return bases;
  const moved = there.instances.filter(
    (one) =>
      one.deployment.id === deployment.id &&
      withKey(here, keyOfInstance(one)).length === 0 &&
      (mayBeSameCluster(instance, one, there) || mayBeSameCluster(one, instance, here)),
  );
  return moved.filter((one) => one.cluster === moved[0]?.cluster);
}

function ancestry(instance: Instance): [Instance, ...Instance[]] {
  return instance.parent ? [...ancestry(instance.parent), instance] : [instance];
}

/**
 * Whether `other` only comes from files that the instance's deployers no longer reach. Those files then look like a new
 * root, but the cluster loses the instance as it would if they had been deleted.
 */
async function isLeftBehind(instance: Instance, here: Fleet, other: Instance, there: Fleet): Promise<boolean> {
  const [[root], line] = [ancestry(instance), ancestry(other)];
  if (root === instance || withKey(here, keyOfInstance(line[0])).some(({ parent }) => !parent)) return false;
  const sameRoots = new Set((await namesakes(root, here, there)).map(keyOfInstance));
  if (sameRoots.size > 0) return !line.some((one) => sameRoots.has(keyOfInstance(one)));
  return root.deployment.origin !== undefined && root.deployment.deployer.deletion !== 'stays';
}

async function stillDeployed(instance: Instance, here: Fleet, others: readonly Instance[], there: Fleet) {
  const isLeft = await Promise.all(others.map((other) => isLeftBehind(instance, here, other, there)));
  return others.filter((_, index) => !isLeft[index]);
}

/** The same deployment in the other state, wherever it is written there and whatever it deploys there. */
export async function counterparts(instance: Instance, here: Fleet, there: Fleet): Promise<Instance[]> {
  return stillDeployed(instance, here, await namesakes(instance, here, there), there);
}

export async function pairUp(
  fleets: Fleets,
  before: readonly Instance[],
  after: readonly Instance[],
): Promise<InstancePair[]> {
  const [old, next] = [groupBy(before, keyOfInstance), groupBy(after, keyOfInstance)];
  const pairs: InstancePair[] = [];
  for (const [key, group] of old) {
    const found = await counterparts(group[0], fleets.before, fleets.after);
    // An object can move between the sources of an Application, so all of them are compared.
    const whole = withKey(fleets.before, key).length > group.length ? withKey(fleets.before, key) : group;
    const own = await stillDeployed(group[0], fleets.before, next.get(key) ?? [], fleets.after);
    const others = found.length > own.length ? found : own;
    for (const one of others) next.delete(keyOfInstance(one));
    pairs.push({ cluster: (others[0] ?? group[0]).cluster, before: whole, after: others });
  }
  for (const [key, group] of next) {
    const whole = withKey(fleets.after, key).length > group.length ? withKey(fleets.after, key) : group;
    const earlier = await namesakes(group[0], fleets.after, fleets.before);
    if (earlier[0] && (await isLeftBehind(earlier[0], fleets.before, group[0], fleets.after))) continue;
    pairs.push({ cluster: group[0].cluster, before: earlier, after: whole });
  }
  return pairs;
}

export function haveSameFiles(views: readonly [View, View], old: Iterable<string>, next: Iterable<string>): boolean {
  const [one, other] = [new Set(old), new Set(next)];
  const isSame = (file: string): boolean => {
    const [a, b] = views.map(({ tree }) => tree.read(file));
    return other.has(file) && (a === b || (a !== undefined && b !== undefined && a.equals(b)));
  };
  return one.size === other.size && [...one].every(isSame);
}

async function haveSameContent({ before, after }: Fleets, old: Deployment, next: Deployment): Promise<boolean> {
  const [was, now] = [old.content.remote, next.content.remote];
  if (old.content.dir !== next.content.dir || old.content.published?.version !== next.content.published?.version) {
    return false;
  }
  if (!was || !now) {
    return (
      was === now &&
      haveSameFiles([before.view, after.view], contentFiles(old, before.view), contentFiles(next, after.view))
    );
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
export async function isSameDeployment(fleets: Fleets, old: Deployment, next: Deployment): Promise<boolean> {
  const facts = ({ declared, namespace, commonMetadata, deployer, opaque, origin }: Deployment) => [
    origin,
    declared,
    namespace,
    commonMetadata,
    deployer,
    opaque,
  ];
  return isDeepStrictEqual(facts(old), facts(next)) && haveSameContent(fleets, old, next);
}

/** The instances of the pair that have no equal on the other side. */
export async function withoutEqual(fleets: Fleets, pair: InstancePair): Promise<InstancePair> {
  const [before, after] = [new Set(pair.before), new Set(pair.after)];
  // A cluster's own sync reaches a deployment twice, so one instance may be the equal of several.
  for (const old of pair.before) {
    for (const next of pair.after) {
      if (!(await isSameDeployment(fleets, await fleets.before.settle(old), await fleets.after.settle(next)))) continue;
      before.delete(old);
      after.delete(next);
    }
  }
  return { ...pair, before: [...before], after: [...after] };
}
