// What a target deploys, and what it is to the cluster.
import { isDeepStrictEqual } from 'node:util';
import { unique, uniqueBy } from '../base/collections.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../engines/kustomize/read/kustomization.ts';
import { includedCharts, ownCharts } from '../formats/chart/read.ts';
import { directoryTarget, writtenTargets } from '../formats/deployed.ts';
import { deploymentsOfDirectory, deploymentsOfFile } from '../gitops/deployments.ts';
import { gitopsFile } from '../gitops/read/objects.ts';
import { describeGaps, isLocal, type Deployment } from '../model/deployment.ts';
import { read, type Target } from '../model/format.ts';
import { Fetcher } from '../project/fetcher.ts';
import { isIgnored } from '../project/policy.ts';
import type { View } from '../project/project.ts';
import { DeploymentGraph, deploymentGraph, directoryOf, rootInstance, type Instance } from './graph.ts';
import { outermostUsers } from './roots.ts';

/**
 * What the target deploys in one state. A directory that a deployer applies takes that deployer's settings.
 * `isOwnOnly` leaves out the deployments that other files describe.
 */
export async function instancesOfTarget(
  graph: DeploymentGraph,
  target: Target,
  isOwnOnly = false,
): Promise<Instance[]> {
  const { view } = await graph.discover();
  const { path, format } = target;
  const written = read(view, target)
    .deployments()
    .filter(({ place }) => !isOwnOnly || place.file === path);
  const inClusters = async (deployments: readonly Deployment[]): Promise<Instance[]> =>
    unique((await Promise.all(deployments.map((deployment) => graph.instancesOf(deployment)))).flat());
  if (!format.isDirectory) {
    // The formats of versions pass over an Application or a release that deploys a directory of the project.
    const local = gitopsFile(view, path).isTemplate ? [] : deploymentsOfFile(view, path).filter(isLocal);
    return inClusters(unique([...written, ...local]));
  }
  const nested = (await inClusters(deploymentsOfDirectory(view, path))).filter(({ parent }) => parent);
  const own = unique([...graph.instances, ...nested].filter((instance) => directoryOf(instance) === path));
  const deployed = own.filter(({ deployment }) => deployment.origin);
  if (own.length > 0) return deployed.length > 0 ? deployed : own;
  // A base is applied by whatever applies its overlays.
  const [reader] = graph.readersOf(graphOf(view).kustomization(path)?.file ?? '');
  return written
    .filter(({ origin }) => !origin)
    .map((deployment) => rootInstance({ ...deployment, deployer: reader?.deployment.deployer ?? deployment.deployer }));
}

/** A kustomization as stock kustomize builds it, and any other target as the deployers of each cluster see it. */
export async function instancesToBuild(graph: DeploymentGraph, target: Target): Promise<Instance[]> {
  return target.format.buildsAlone
    ? read(graph.view, target).deployments().map(rootInstance)
    : instancesOfTarget(graph, target);
}

/** What the instances deploy, with each deployment once, however many clusters get it alike. */
export async function distinctDeployments(
  graph: DeploymentGraph,
  instances: readonly Instance[],
): Promise<Deployment[]> {
  const deployments = await Promise.all(instances.map((instance) => graph.settle(instance)));
  const keyOf = ({ id, spec }: Deployment) => [id, spec.content.dir, spec.content.remote?.text, spec.settings];
  return deployments.filter(
    (deployment, index) =>
      !deployments.slice(0, index).some((other) => isDeepStrictEqual(keyOf(other), keyOf(deployment))),
  );
}

/** The target's renders in one state, and a sentence for each thing that the cluster gets and they lack. */
export async function renderTarget(view: View, target: Target, fetcher: Fetcher, exact = false) {
  const graph = deploymentGraph(view, fetcher);
  return renderInstances(graph, await instancesToBuild(graph, target), exact);
}

export async function renderInstances(graph: DeploymentGraph, instances: readonly Instance[], exact: boolean) {
  const deployments = await distinctDeployments(graph, instances);
  const skipped = deployments.filter(({ spec }) => spec.content.remote?.kind === 'unsupported');
  const renders = await Promise.all(
    deployments.flatMap((deployment) => (skipped.includes(deployment) ? [] : graph.render(deployment, { exact }))),
  );
  const omissions = [
    ...renders.flatMap(({ deployment, output }) => [...describeGaps(deployment), ...(output.assumptions ?? [])]),
    ...skipped.map(({ name, spec }) => `${name} is not rendered: ${spec.content.remote?.unpinnable}.`),
  ];
  return { renders, omissions };
}

/** The targets of the graphs' states, with the directories that only a rendered deployer names. */
export function targetsOfGraphs(graphs: readonly [DeploymentGraph, ...DeploymentGraph[]]): Target[] {
  const [first, ...others] = graphs;
  const views = [first.view, ...others.map(({ view }) => view)] as const;
  const dirs = unique(graphs.flatMap(({ instances }) => instances.flatMap((instance) => directoryOf(instance) ?? [])));
  const rendered = dirs.filter((dir) => !isIgnored(first.view.config, dir)).map((dir) => directoryTarget(views, dir));
  return uniqueBy([...writtenTargets(views), ...rendered], ({ path }) => path);
}

/**
 * What a kustomization or chart is to the cluster. A `base` is included by others, and may also be applied by itself.
 * A `fragment` never is: it is a component, or all that include it have a deployer.
 */
export type Role = 'deployed' | 'base' | 'fragment';

function roleIn(graph: DeploymentGraph, dir: string): Role | undefined {
  const { view } = graph;
  const kustomization = graphOf(view).kustomization(dir);
  const isNamed = (instance: Instance): boolean => directoryOf(instance) === dir;
  if (!kustomization) {
    if (!ownCharts(view).has(dir)) return undefined;
    // A chart that only other charts or kustomizations include may need their values to render.
    const isIncluded = includedCharts(view).has(dir) || graphOf(view).usersOf(dir).length > 0;
    const isDeployed = graph.instances.some(isNamed) || deploymentsOfDirectory(view, dir).length > 0;
    return isIncluded && !isDeployed ? 'base' : 'deployed';
  }
  const deployersOf = ({ file }: Kustomization) => graph.readersOf(file).filter(({ deployment }) => deployment.origin);
  if (deployersOf(kustomization).some(isNamed)) return 'deployed';
  const users = outermostUsers(view, dir);
  const isPartOfDeployed = [kustomization, ...users].every((user) => deployersOf(user).length > 0);
  if (kustomization.isComponent || isPartOfDeployed) return 'fragment';
  return users.length > 0 ? 'base' : 'deployed';
}

/** The graphs must have been discovered. A target that is deployed in any of them counts as deployed. */
export function roleOf(graphs: readonly DeploymentGraph[], { format, path }: Target): Role {
  const roles = format.isDirectory ? graphs.map((graph) => roleIn(graph, path)) : [];
  return (['deployed', 'base', 'fragment'] as const).find((role) => roles.includes(role)) ?? 'deployed';
}

/** Whether another target reads all of this one's files, as with a base that only builds inside an overlay. */
export function isPartOfAnother(view: View, part: Target, others: readonly Target[]): boolean {
  const inputs = read(view, part).inputs();
  const holdsAll = (files: readonly string[]): boolean => inputs.every((file) => files.includes(file));
  return inputs.length > 0 && others.some((other) => other.path !== part.path && holdsAll(read(view, other).inputs()));
}
