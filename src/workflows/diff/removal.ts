// What a change does to the objects that a deployment no longer renders.
import { isDeepStrictEqual } from 'node:util';
import { asFailure, Failure } from '../../base/failure.ts';
import { manifestsOf, openContent, type Rendered } from '../../engines/render.ts';
import type { Fleet, Instance } from '../../gitops/fleet/fleet.ts';
import { writtenObjects } from '../../gitops/read/objects.ts';
import type { Deployer, Manifest, Removal } from '../../kube/deployer.ts';
import { fateOf } from '../../kube/lifecycle/removal.ts';
import { join } from '../../tree/paths.ts';
import { parseLoose, textAt } from '../../yaml/data.ts';
import { counterparts, type Fleets } from './pairs.ts';

type Outcome = Pick<Deployer, 'removal' | 'isDeleted'>;

const BY_HARM: readonly Removal[] = ['stays', 'if-pruned', 'deleted'];

/** The Application or Flux object of `child`, as `parent` renders it. */
async function objectOf(fleet: Fleet, parent: Instance, { deployment: { origin } }: Instance) {
  const manifests = await fleet
    .render(await fleet.settle(parent))
    .then(manifestsOf)
    .catch(asFailure);
  const isOwn = ({ body }: Manifest) => body.kind === origin?.kind && textAt(body, 'metadata', 'name') === origin?.name;
  return manifests instanceof Failure ? undefined : manifests.find(isOwn);
}

/** An ApplicationSet's controller deletes what it no longer makes, whether or not the set's own deployer prunes. */
async function keepsItsSet(fleets: Fleets, instance: Instance): Promise<boolean> {
  const { parent, deployment } = instance;
  if (!parent) {
    return writtenObjects(fleets.after.view).some(
      ({ kind, name, file }) =>
        kind === deployment.origin?.kind && name === deployment.origin.name && file === deployment.place.file,
    );
  }
  const [now] = await counterparts(parent, fleets.before, fleets.after);
  return now !== undefined && (await objectOf(fleets.after, now, instance)) !== undefined;
}

/** `now` is the instance in the new state, where the caller knows it. */
export async function removalUnder(fleets: Fleets, instance: Instance, now?: Instance): Promise<Outcome> {
  const next = now ?? (await counterparts(instance, fleets.before, fleets.after))[0];
  if (next) return { removal: next.deployment.deployer.removal };
  const { parent, deployment } = instance;
  const { ungenerated } = deployment.deployer;
  if (ungenerated && (await keepsItsSet(fleets, instance))) return { removal: ungenerated, isDeleted: true };
  if (!parent) return { removal: deployment.deployer.deletion, isDeleted: true };
  return removalBelow(fleets, instance, parent, await removalUnder(fleets, parent));
}

/** A deleted Application or release deletes nothing unless its parent prunes it. */
async function removalBelow(fleets: Fleets, instance: Instance, parent: Instance, above: Outcome): Promise<Outcome> {
  const object = await objectOf(fleets.before, parent, instance);
  const { removal } = object ? fateOf({ ...object, deployer: { ...object.deployer, ...above } }) : above;
  const least = BY_HARM.find((one) => one === removal || one === instance.deployment.deployer.deletion);
  return { removal: least ?? removal, isDeleted: true };
}

/** Deleting an ApplicationSet deletes its Applications, even if something else then makes some of the same names. */
async function removalWithSet(fleets: Fleets, old: Instance, now: Instance | undefined): Promise<Outcome | undefined> {
  const { origin, deployer } = old.deployment;
  if (!now || origin?.kind !== 'ApplicationSet' || isDeepStrictEqual(origin, now.deployment.origin)) return undefined;
  if (await keepsItsSet(fleets, old)) return undefined;
  return old.parent
    ? removalBelow(fleets, old, old.parent, await removalUnder(fleets, old.parent))
    : { removal: deployer.deletion, isDeleted: true };
}

async function removalWithParent(
  fleets: Fleets,
  old: Instance,
  now: Instance | undefined,
): Promise<Outcome | undefined> {
  const { parent } = old;
  if (!parent?.deployment.origin || parent.deployment.id === old.deployment.id) return undefined;
  const isSameParent = now?.parent?.deployment.id === parent.deployment.id;
  const above = isSameParent ? await removalFromAbove(fleets, parent, now?.parent) : await removalUnder(fleets, parent);
  return above?.isDeleted ? removalBelow(fleets, old, parent, above) : undefined;
}

/** Defined if the deployment is deleted along with a deleted or renamed deployer above it, even if another makes it again. */
export async function removalFromAbove(
  fleets: Fleets,
  old: Instance,
  now: Instance | undefined,
): Promise<Outcome | undefined> {
  const outcome = (await removalWithSet(fleets, old, now)) ?? (await removalWithParent(fleets, old, now));
  return outcome?.removal === 'stays' ? undefined : outcome;
}

/** Sets the owner of a Helm release's objects to what identifies the release. If that changes, it is uninstalled. */
export async function manifestsByOwner({ view, fetcher }: Fleet, rendered: Rendered): Promise<Manifest[]> {
  const { deployment, settings } = rendered;
  const { release } = deployment.deployer;
  if (!release || settings.tool !== 'helm') return manifestsOf(rendered);
  const chart = release.isBoundToChartName ? await openContent(deployment, view, fetcher) : undefined;
  const metadata = chart?.view.tree.read(join(chart.dir, 'Chart.yaml'))?.toString() ?? '';
  const chartName = textAt(parseLoose(metadata, 'Chart.yaml')[0], 'name');
  const owner = JSON.stringify([deployment.id, settings.release, settings.namespace, release.storage, chartName]);
  return manifestsOf(rendered).map((manifest) => ({ ...manifest, owner }));
}
