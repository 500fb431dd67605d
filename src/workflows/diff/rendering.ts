// One side of a report or a proof, as far as it can be rendered.
import { unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, attempt, describeFailure, Failure } from '../../base/failure.ts';
import { manifestsOf, render, type Rendered } from '../../engines/render.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { deploymentsIn } from '../../gitops/deployments.ts';
import { fleetOf } from '../../gitops/fleet/fleet.ts';
import { objectsAmong } from '../../gitops/read/objects.ts';
import { surroundedBy } from '../../gitops/read/surroundings.ts';
import { chartDeploymentsAmong } from '../../gitops/resources/deployments.ts';
import type { Manifest } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { BuildFailure, type ClusterFacts, type Deployment } from '../../model/deployment.ts';
import { read, type States, type Target } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import type { Sides } from '../../report/compare/comparison.ts';
import { join } from '../../tree/paths.ts';
import { instancesOfTarget } from './instances.ts';

export async function tryRender<T>(rendering: Promise<T>): Promise<T | BuildFailure> {
  try {
    return await rendering;
  } catch (error) {
    if (error instanceof BuildFailure) return error;
    throw error;
  }
}

export interface Side {
  renders: Rendered[];
  /** A sentence for each thing that the cluster gets and the renders lack. */
  unknowns: string[];
}

/** A target may install dozens of charts, so those from upstream that are the same in both states are left out. */
export function differing(own: readonly Deployment[], others: readonly Deployment[], views: readonly [View, View]) {
  const identity = ({ name, content: { remote, dir }, declared, namespace }: Deployment): string =>
    JSON.stringify([name, remote?.text, dir, declared, namespace]);
  const known = new Set(others.map(identity));
  return own.filter((one) => {
    const { remote } = one.content;
    const locked = views.flatMap(({ lock }) => (remote && !lock.isFloating(remote) && lock.get(remote)?.content) || []);
    return !remote || !known.has(identity(one)) || unique(locked).length > 1;
  });
}

export async function renderAll(
  deployments: readonly Deployment[],
  view: View,
  fetcher: Fetcher,
  exact = false,
): Promise<Side> {
  const known = deployments.filter(({ content }) => content.remote?.kind !== 'unsupported');
  const skipped = deployments
    .filter((one) => !known.includes(one))
    .map(({ name, content }) => `${name} is not rendered: ${content.remote?.unpinnable}.`);
  const cluster = (): ClusterFacts => ({ project: view, isOld: true, assumedApis: new Set() });
  const renders = await Promise.all(known.map((one) => render(one, view, fetcher, { exact, cluster: cluster() })));
  return {
    renders,
    unknowns: [
      ...renders.flatMap(({ deployment, output }) => [...deployment.unknowns, ...(output.assumptions ?? [])]),
      ...skipped,
    ],
  };
}

/** With `against`, the state that it will be compared with, what is the same in both is left out. */
export async function renderTarget(view: View, target: Target, fetcher: Fetcher, against?: View): Promise<Side> {
  const others = against ? attempt(() => read(against, target).deployments()) : [];
  const own = read(view, target).deployments();
  return renderAll(differing(own, others instanceof Failure ? [] : others, [view, against ?? view]), view, fetcher);
}

/** A kustomization by itself, and any other target as the deployers of each cluster see it. */
export async function renderDeployed(view: View, target: Target, fetcher: Fetcher, exact = false): Promise<Side> {
  if (target.format === kustomize) return renderAll(read(view, target).deployments(), view, fetcher, exact);
  const fleet = await fleetOf(view, fetcher);
  const instances = await instancesOfTarget(fleet, target);
  const deployments = await Promise.all(instances.map((one) => fleet.settle(one)));
  const distinct = uniqueBy(deployments, ({ id, content, declared }) =>
    JSON.stringify([id, content.remote?.text, content.dir, declared]),
  );
  return renderAll(distinct, view, fetcher, exact);
}

export function manifestsIn({ renders }: Side): Manifest[] {
  return renders.flatMap(manifestsOf);
}

export function unknownFindings(...sides: Side[]): Finding[] {
  const messages = unique(sides.flatMap(({ unknowns }) => unknowns));
  return messages.map((message) => ({ rule: 'partial-render', severity: 'note', message }));
}

/** A render may hold Applications or HelmReleases, patched by its overlay. The cluster also gets what those install. */
export async function withNested(
  { before, after, fetcher }: States,
  dir: string,
  sides: Sides,
): Promise<Sides & { findings: Finding[] }> {
  const file = join(dir, 'its render');
  const bodiesOf = (manifests: readonly Manifest[]) => manifests.map(({ body }) => body);
  const nested = (view: View, manifests: readonly Manifest[]): Deployment[] =>
    [
      ...deploymentsIn(objectsAmong(bodiesOf(manifests), file), view, surroundedBy(bodiesOf(manifests))),
      ...chartDeploymentsAmong(
        bodiesOf(manifests),
        view,
        () => file,
        () => false,
      ),
    ].filter(({ content }) => content.remote);
  const [was, now] = [nested(before, sides.before), nested(after, sides.after)];
  const rendered = await Promise.all([
    renderAll(differing(was, now, [before, after]), before, fetcher),
    renderAll(differing(now, was, [before, after]), after, fetcher),
  ]).catch(asFailure);
  if (rendered instanceof Failure) {
    const message = `What its Applications or Flux objects install cannot be rendered: ${describeFailure(rendered)}`;
    return { ...sides, findings: [{ rule: 'partial-render', severity: 'warning', message }] };
  }
  const [old, next] = rendered;
  return {
    before: [...sides.before, ...manifestsIn(old)],
    after: [...sides.after, ...manifestsIn(next)],
    findings: unknownFindings(old, next),
  };
}
