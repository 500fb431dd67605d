import { groupBy, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { mappingAt } from '../../data/access.ts';
import { manifestsOf, type Rendered } from '../../engines/render.ts';
import { deployedTargetAt } from '../../formats/deployed.ts';
import { adoptTemplate } from '../../formats/kustomize/envsubst/template.ts';
import { allTargets, noTarget, requireReadable, type Named } from '../../formats/targets.ts';
import {
  deploymentGraph,
  DeploymentGraph,
  directoryOf,
  keyOfInstance,
  rootInstance,
  type Instance,
} from '../../graph/graph.ts';
import {
  ambiguousName,
  fullName,
  hasName,
  mayNameDeployment,
  pathOfArgument,
  writtenDeployments,
} from '../../graph/names.ts';
import { distinctDeployments, instancesOfTarget, instancesToBuild, renderInstances } from '../../graph/targets.ts';
import { clusterScopedTypes, identify } from '../../kube/identity.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { BuildFailure, isLocal } from '../../model/deployment.ts';
import type { Reference, Target } from '../../model/format.ts';
import { matchesAddon } from '../../project/policy.ts';
import { Project } from '../../project/project.ts';
import { requireLockedContent } from '../../upstream/locking.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { toVersion } from '../plan/destinations.ts';
import { Plan } from '../plan/plan.ts';
import { selectAddon, usesOf } from '../plan/uses.ts';

export interface BuildOptions {
  set?: { addon: string; version: string }[];
  accept?: Acceptable[];
  cluster?: string;
}

/** A release that only its own tool deploys has no cluster, and goes by its Terraform target or its helmfile. */
function clusterOf({ cluster, deployment, parent }: Instance): string {
  return cluster || (parent ? clusterOf(parent) : (deployment.scope ?? deployment.place.file));
}

/** Every instance of the project. Remote content is searched for further deployers only in the given cluster. */
async function allInstances(graph: DeploymentGraph, cluster: string | undefined): Promise<Instance[]> {
  const { view, instances } = await graph.discover();
  const releases = writtenDeployments(view).flatMap(({ deployment }) =>
    deployment.origin ? [] : rootInstance(deployment),
  );
  const all: Instance[] = [];
  const keyOf = (instance: Instance): string => `${clusterOf(instance)}\n${keyOfInstance(instance)}`;
  for (let level = [...instances, ...releases]; level.length > 0;) {
    all.push(...level);
    const known = new Set(all.map(keyOf));
    const parents = level.filter((instance) => isLocal(instance.deployment) || clusterOf(instance) === cluster);
    const children = await Promise.all(parents.map((instance) => graph.children(instance)));
    level = children.flat().filter((instance) => !known.has(keyOf(instance)));
  }
  // flux-system deploys its own Kustomization, so the rendered instance replaces the one that was read from the file.
  const rendered = new Set(all.filter(({ parent }) => parent).map(keyOf));
  return all.filter((instance) => instance.parent ?? !rendered.has(keyOf(instance)));
}

async function instancesInCluster(graph: DeploymentGraph, cluster: string | undefined): Promise<Instance[]> {
  const all = await allInstances(graph, cluster);
  const found = all.filter((instance) => cluster === undefined || clusterOf(instance) === cluster);
  if (found.length > 0 || cluster === undefined) return found;
  const names = unique(all.map(clusterOf)).sort();
  throw new Failure(`There is no cluster ${cluster}.`, {
    remedy:
      names.length > 0 ? `The clusters are: ${names.join(', ')}.` : 'Nothing here is seen to deploy to a cluster.',
  });
}

/** A deployment that several clusters get alike is not ambiguous. */
async function instancesNamed(graph: DeploymentGraph, name: string, cluster: string | undefined): Promise<Instance[]> {
  const found = (await instancesInCluster(graph, cluster)).filter(({ deployment }) => hasName(deployment, name));
  const groups = groupBy(found, (instance) => `${fullName(instance.deployment)} in the cluster ${clusterOf(instance)}`);
  const count = async (instances: readonly Instance[]) => (await distinctDeployments(graph, instances)).length;
  const [first = []] = groups.values();
  if ((await count(found)) === (await count(first))) return first;
  throw ambiguousName(name, [...groups.keys()], 'Write KIND/NAMESPACE/NAME, or add --cluster.');
}

/** The objects as their deployers apply them, each namespaced one in its namespace. */
function asApplied(renders: readonly Rendered[]): Buffer {
  const bodies = renders.flatMap(manifestsOf).map(({ body }) => body);
  const clusterScoped = clusterScopedTypes(bodies);
  const documents = bodies.map((body) => {
    const namespace = identify(body, clusterScoped).id.namespace || undefined;
    return `---\n${dumpYaml({ ...body, metadata: { ...mappingAt(body, 'metadata'), namespace } }, { skipInvalid: true })}`;
  });
  return Buffer.from(documents.join(''));
}

/** The edits are made in a draft that is never written. */
async function setVersions(plan: Plan, argument: string, named: Named[], set: NonNullable<BuildOptions['set']>) {
  for (const { addon, version } of set) {
    for (const use of selectAddon(usesOf(plan.view, named), addon, [argument], { single: true })) {
      const { target, upstream } = use;
      const destinations = await toVersion(plan, use, version);
      await plan.lock(target, use.references, destinations);
      const move = { target: target.path, upstream, destinations, vendor: false };
      await (target.format.layering?.substitute ?? target.format.setVersion)(plan, move);
    }
  }
}

/** Renders one target, one deployment or all that a cluster gets, at the versions that --set gives. */
export async function buildTarget(
  project: Project,
  argument: string | undefined,
  { set = [], accept, cluster }: BuildOptions,
): Promise<{ text: Buffer; omissions: string[] }> {
  const label = argument ?? cluster;
  if (label === undefined || (argument === undefined && set.length > 0)) {
    throw new Failure(
      `${set.length > 0 ? '--set needs' : 'Name a cluster with --cluster, or'} a target or a deployment.`,
    );
  }
  const plan = await Plan.open(project, { accept });
  const { view, fetcher } = plan;
  const path = project.pathOf(argument ?? '.');
  if (argument) adoptTemplate(plan, path, (remote) => set.some(({ addon }) => matchesAddon(addon, remote)));
  const target = argument === undefined ? undefined : deployedTargetAt(view, path);
  if (argument !== undefined && !target && !mayNameDeployment(project, view, argument)) throw noTarget(view, path);
  if (set.length > 0) {
    const holder = target ?? deployedTargetAt(view, pathOfArgument(project, view, label));
    if (!holder) throw noTarget(view, path);
    await setVersions(plan, label, [{ target: holder }], set);
  }

  const graph = deploymentGraph(view, fetcher);
  const select = async (): Promise<Instance[]> => {
    if (argument === undefined) return instancesInCluster(graph, cluster);
    if (!target) return instancesNamed(graph, argument, cluster);
    if (cluster === undefined) return instancesToBuild(graph, target);
    await instancesInCluster(graph, cluster);
    return (await instancesOfTarget(graph, target)).filter((instance) => clusterOf(instance) === cluster);
  };
  const lockedIn = (targets: readonly Target[]) => targets.flatMap((found) => requireReadable(view, found));
  const verify = (references: Reference[]) =>
    Promise.all(references.map((reference) => requireLockedContent(view, fetcher, reference)));
  if (target) await verify(lockedIn([target]));
  const instances = await select();
  if (!target) {
    if (instances.length === 0) throw noTarget(view, path);
    const files = new Set(instances.flatMap(({ deployment }) => [deployment.scope, deployment.place.file]));
    for (const instance of instances) files.add(directoryOf(instance));
    await verify(lockedIn(allTargets(view).filter((found) => files.has(found.path))));
  }
  const name = target?.path ?? label;
  const { renders, omissions } = await renderInstances(graph, instances, true).catch((error: unknown) => {
    throw error instanceof BuildFailure ? new Failure(`${name} cannot be built: ${error.message}`) : error;
  });
  if (renders.length === 0) {
    throw new Failure(`${name} has nothing to build. ${omissions.join(' ')}`.trim(), {
      remedy: 'If it deploys a directory of this repository, name that directory.',
    });
  }
  if (!target || cluster !== undefined) return { text: asApplied(renders), omissions };
  const documents = renders.flatMap(({ output: { text } }) =>
    target.format.buildsAlone || text.toString('latin1', 0, 4) === '---\n' ? [text] : [Buffer.from('---\n'), text],
  );
  return { text: Buffer.concat(documents), omissions };
}
