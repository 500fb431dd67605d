// Decides which removed objects are safe to list in the prune file, and writes it.
import fs from 'node:fs';
import path from 'node:path';
import { fromWorkingDirectory } from '../../base/context.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import type { ReportOptions } from '../../compare/options.ts';
import { manifestsOf } from '../../engines/render.ts';
import { DeploymentGraph, discoverBoth } from '../../graph/graph.ts';
import { instancesOfTarget, roleOf, targetsOfGraphs } from '../../graph/targets.ts';
import { clusterScopedTypes, identify, objectKey, type ObjectId } from '../../kube/identity.ts';
import { exists, read, type States, type Target } from '../../model/format.ts';
import type { Project } from '../../project/project.ts';
import { updatePruneFile, type Neighbour } from '../../report/prune-file.ts';
import type { Report } from '../../report/report.ts';
import { toTreePath } from '../../tree/disk-tree.ts';
import type { Change } from '../../tree/draft.ts';

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'];

async function objectsOf(graph: DeploymentGraph, target: Target, namespace: string | undefined): Promise<ObjectId[]> {
  const instances = await instancesOfTarget(graph, target);
  const renders = await Promise.all(instances.map(async (instance) => graph.render(await graph.settle(instance))));
  const bodies = renders.flatMap(manifestsOf).map(({ body }) => body);
  const clusterScoped = clusterScopedTypes(bodies);
  return bodies.map((body) => identify(body, clusterScoped, namespace).id);
}

/** The targets outside the run that may share a cluster with one in it. Two that run the same workload cannot. */
async function neighboursOf(
  graph: DeploymentGraph,
  others: readonly Target[],
  reports: readonly Report[],
  namespace: string | undefined,
): Promise<Neighbour[]> {
  const workloads = (ids: readonly ObjectId[]) => ids.filter(({ kind }) => WORKLOADS.includes(kind)).map(objectKey);
  const own = reports.map(({ present, removed }) => workloads([...present, ...removed.map(({ id }) => id)]));
  const found = others.map(async (target): Promise<Neighbour[]> => {
    const present = await objectsOf(graph, target, namespace).catch(asFailure);
    if (present instanceof Failure) {
      // A target that does not render is taken to have every object that its files name.
      const { view } = graph;
      const texts = read(view, target)
        .inputs()
        .map((file) => view.tree.read(file));
      const removed = reports.flatMap((report) => report.removed.map(({ id }) => id));
      return [{ path: target.path, present: removed.filter(({ name }) => texts.some((text) => text?.includes(name))) }];
    }
    const theirs = new Set(workloads(present));
    return own.every((keys) => keys.some((key) => theirs.has(key))) ? [] : [{ path: target.path, present }];
  });
  return (await Promise.all(found)).flat();
}

async function amongTargets(states: States, all: readonly Report[], namespace: string | undefined) {
  const graphs = await discoverBoth(states);
  const both = [graphs.after, graphs.before] as const;
  const targets = targetsOfGraphs(both);
  // The objects of a bare base have other names than those that its overlays deploy.
  const bases = new Set(targets.filter((target) => roleOf(both, target) !== 'deployed').map((target) => target.path));
  const reports = all.filter((report) => !bases.has(report.path));
  const removing = reports.filter(({ removed }) => removed.length > 0);
  const others = targets.filter(
    (target) =>
      !bases.has(target.path) &&
      exists(states.after, target) &&
      !all.some((report) => [report.path, ...(report.otherPaths ?? [])].includes(target.path)),
  );
  return {
    reports,
    neighbours: removing.length > 0 ? await neighboursOf(graphs.after, others, removing, namespace) : [],
  };
}

/** The change to --prune-file, which may be outside the project. Without `states`, the reports stand alone. */
export async function pruneFileChange(
  project: Project,
  all: readonly Report[],
  { pruneFile, namespace }: ReportOptions,
  states?: States,
): Promise<Change[]> {
  if (pruneFile === undefined) return [];
  const file = path.resolve(fromWorkingDirectory(pruneFile));
  const parent = path.dirname(file);
  const isOutside = toTreePath(project.root, parent).startsWith('..') && fs.existsSync(parent);
  const real = isOutside ? path.join(fs.realpathSync(parent), path.basename(file)) : file;
  const stat = fs.lstatSync(real, { throwIfNoEntry: false });
  if (stat?.isDirectory()) throw new Failure(`${pruneFile} is a directory.`, { remedy: 'Give --prune-file a file.' });
  if (stat?.isSymbolicLink()) {
    throw new Failure(`${pruneFile} is a symbolic link.`, { remedy: 'Name the file that it points to.' });
  }
  const { reports, neighbours } = states
    ? await amongTargets(states, all, namespace)
    : { reports: all, neighbours: [] };
  const before = stat && fs.readFileSync(real);
  const after = updatePruneFile(before, pruneFile, reports, neighbours);
  return before?.equals(after) ? [] : [{ path: toTreePath(project.root, real), before, after }];
}
