// What a change does to the objects that a deployment no longer renders.
import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../base/failure.ts';
import { textAt } from '../data/access.ts';
import { manifestsOf, openContent, type Rendered } from '../engines/render.ts';
import { writtenObjects } from '../gitops/read/objects.ts';
import type { Deployer, Manifest, Removal } from '../kube/deployer.ts';
import { removalOf } from '../kube/lifecycle/removal.ts';
import { join } from '../tree/paths.ts';
import { parseLoose } from '../yaml/data.ts';
import { DeploymentGraph, type Instance } from './graph.ts';
import { Pairing } from './pairing.ts';

type RemovalOutcome = Pick<Deployer, 'removal' | 'isDeleted'>;

const BY_HARM: readonly Removal[] = ['stays', 'if-pruned', 'deleted'];

/** The Application or Flux object of `child`, as `parent` renders it. */
async function objectOf(graph: DeploymentGraph, parent: Instance, { deployment: { origin } }: Instance) {
  const manifests = await graph.manifestsOf(parent);
  const isOwn = ({ body }: Manifest) => body.kind === origin?.kind && textAt(body, 'metadata', 'name') === origin?.name;
  return manifests instanceof Failure ? undefined : manifests.find(isOwn);
}

/** An ApplicationSet's controller deletes what it no longer makes, whether or not the set's own deployer prunes. */
async function keepsItsSet(pairing: Pairing, instance: Instance): Promise<boolean> {
  const { parent, deployment } = instance;
  if (!parent) {
    return writtenObjects(pairing.graphs.after.view).some(
      ({ kind, name, file }) =>
        kind === deployment.origin?.kind && name === deployment.origin.name && file === deployment.place.file,
    );
  }
  const [now] = await pairing.counterparts(parent);
  return now !== undefined && (await objectOf(pairing.graphs.after, now, instance)) !== undefined;
}

/** `now` is the instance in the new state, where the caller knows it. */
export async function removalUnder(pairing: Pairing, instance: Instance, now?: Instance): Promise<RemovalOutcome> {
  const next = now ?? (await pairing.counterparts(instance))[0];
  if (next) return { removal: next.deployment.deployer.removal };
  const { parent, deployment } = instance;
  const { ungenerated } = deployment.deployer;
  if (ungenerated && (await keepsItsSet(pairing, instance))) return { removal: ungenerated, isDeleted: true };
  if (!parent) return { removal: deployment.deployer.deletion, isDeleted: true };
  return removalBelow(pairing, instance, parent, await removalUnder(pairing, parent));
}

/** A deleted Application or release deletes nothing unless its parent prunes it. */
async function removalBelow(
  pairing: Pairing,
  instance: Instance,
  parent: Instance,
  above: RemovalOutcome,
): Promise<RemovalOutcome> {
  const object = await objectOf(pairing.graphs.before, parent, instance);
  const { removal } = object ? removalOf({ ...object, deployer: { ...object.deployer, ...above } }) : above;
  const least = BY_HARM.find((policy) => policy === removal || policy === instance.deployment.deployer.deletion);
  return { removal: least ?? removal, isDeleted: true };
}

/** Deleting an ApplicationSet deletes its Applications, even if something else then makes some of the same names. */
async function removalWithSet(
  pairing: Pairing,
  old: Instance,
  now: Instance | undefined,
): Promise<RemovalOutcome | undefined> {
  const { origin, deployer } = old.deployment;
  if (!now || origin?.kind !== 'ApplicationSet' || isDeepStrictEqual(origin, now.deployment.origin)) return undefined;
  if (await keepsItsSet(pairing, old)) return undefined;
  return old.parent
    ? removalBelow(pairing, old, old.parent, await removalUnder(pairing, old.parent))
    : { removal: deployer.deletion, isDeleted: true };
}

async function removalWithParent(
  pairing: Pairing,
  old: Instance,
  now: Instance | undefined,
): Promise<RemovalOutcome | undefined> {
  const { parent } = old;
  if (!parent?.deployment.origin || parent.deployment.id === old.deployment.id) return undefined;
  const isSameParent = now?.parent?.deployment.id === parent.deployment.id;
  const above = isSameParent
    ? await removalFromAbove(pairing, parent, now?.parent)
    : await removalUnder(pairing, parent);
  return above?.isDeleted ? removalBelow(pairing, old, parent, above) : undefined;
}

/** Defined if the deployment is deleted along with a deleted or renamed deployer above it, even if another makes it again. */
export async function removalFromAbove(
  pairing: Pairing,
  old: Instance,
  now: Instance | undefined,
): Promise<RemovalOutcome | undefined> {
  if (pairing.isGiven(old)) return undefined;
  const outcome = (await removalWithSet(pairing, old, now)) ?? (await removalWithParent(pairing, old, now));
  return outcome?.removal === 'stays' ? undefined : outcome;
}

/** Sets the owner of a Helm release's objects to what identifies the release. If that changes, it is uninstalled. */
export async function manifestsByOwner({ view, fetcher }: DeploymentGraph, rendered: Rendered): Promise<Manifest[]> {
  const { deployment, settings } = rendered;
  const { release } = deployment.deployer;
  if (!release || settings.tool !== 'helm') return manifestsOf(rendered);
  const chart = release.isBoundToChartName ? await openContent(deployment, view, fetcher) : undefined;
  const metadata = chart?.view.tree.read(join(chart.dir, 'Chart.yaml'))?.toString() ?? '';
  const chartName = textAt(parseLoose(metadata, 'Chart.yaml')[0], 'name');
  const owner = JSON.stringify([deployment.id, settings.release, settings.namespace, release.storage, chartName]);
  return manifestsOf(rendered).map((manifest) => ({ ...manifest, owner }));
}
