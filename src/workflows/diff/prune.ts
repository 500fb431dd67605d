// Decides which removed objects are safe to list in the prune file, and writes it.
import fs from 'node:fs';
import path from 'node:path';
import { asFailure, Failure } from '../../base/failure.ts';
import { manifestsOf } from '../../engines/render.ts';
import { clusterScopedTypes, identify, objectKey, type ObjectId } from '../../kube/identity.ts';
import { exists, read, type States, type Target } from '../../model/format.ts';
import type { Project } from '../../project/project.ts';
import { updatePruneFile, type Neighbour } from '../../report/prune-file.ts';
import type { Report } from '../../report/report.ts';
import { toTreePath } from '../../tree/disk-tree.ts';
import type { Change } from '../../tree/draft.ts';
import { gateTargets } from './deployed-targets.ts';
import { instancesOfTarget, roleOf } from './instances.ts';
import { openFleets, type Fleets } from './pairs.ts';
import type { ReportOptions } from './report-options.ts';

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'];

async function objectsOf({ after: fleet }: Fleets, target: Target, namespace: string | undefined): Promise<ObjectId[]> {
  const instances = await instancesOfTarget(fleet, target);
  const renders = await Promise.all(instances.map(async (one) => fleet.render(await fleet.settle(one))));
  const bodies = renders.flatMap(manifestsOf).map(({ body }) => body);
  const clusterScoped = clusterScopedTypes(bodies);
  return bodies.map((body) => identify(body, clusterScoped, namespace).id);
}

/** The targets outside the run that may share a cluster with one in it. Two that run the same workload cannot. */
async function neighboursOf(
  fleets: Fleets,
  others: readonly Target[],
  reports: readonly Report[],
  namespace: string | undefined,
): Promise<Neighbour[]> {
  const workloads = (ids: readonly ObjectId[]) => ids.filter(({ kind }) => WORKLOADS.includes(kind)).map(objectKey);
  const own = reports.map(({ present, removed }) => workloads([...present, ...removed.map(({ id }) => id)]));
  const found = others.map(async (target): Promise<Neighbour[]> => {
    const present = await objectsOf(fleets, target, namespace).catch(asFailure);
    if (present instanceof Failure) {
      // A target that does not render is taken to have every object that its files name.
      const { view } = fleets.after;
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
  const fleets = await openFleets(states);
  const targets = gateTargets(fleets);
  // The objects of a bare base have other names than those that its overlays deploy.
  const bases = new Set(targets.filter((target) => roleOf(fleets, target) !== 'deployed').map((target) => target.path));
  const reports = all.filter((report) => !bases.has(report.path));
  const removing = reports.filter(({ removed }) => removed.length > 0);
  const others = targets.filter(
    (target) =>
      !bases.has(target.path) && exists(states.after, target) && !all.some((report) => report.path === target.path),
  );
  return { reports, neighbours: removing.length > 0 ? await neighboursOf(fleets, others, removing, namespace) : [] };
}

/** The change to --prune-file, which may be outside the project. Without `states`, the reports stand alone. */
export async function pruneFileChange(
  project: Project,
  all: readonly Report[],
  { pruneFile, namespace }: ReportOptions,
  states?: States,
): Promise<Change[]> {
  if (pruneFile === undefined) return [];
  const file = path.resolve(pruneFile);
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
