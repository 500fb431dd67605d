// Renders the deployments that differ between two states, and those that they deploy in turn.
import { isDeepStrictEqual } from 'node:util';
import { unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { manifestsOf, type Rendered } from '../../engines/render.ts';
import { Fleet, keyOfInstance, type Instance } from '../../gitops/fleet/fleet.ts';
import { isGitopsObject } from '../../gitops/read/objects.ts';
import type { Removal } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { BuildFailure, type ClusterFacts, type Deployment } from '../../model/deployment.ts';
import type { Sides } from '../../report/compare/comparison.ts';
import { counterparts, pairUp, withoutEqual, type Fleets, type InstancePair } from './pairs.ts';
import { withoutVarying } from './varying.ts';

/** What one Application, release or kustomization gives its cluster, before and after. */
export interface Difference extends Sides {
  cluster: string;
  findings: Finding[];
  /** Why a side could not be rendered. Both sides are then empty. */
  failure?: { before?: Failure; after?: Failure };
}

const BY_HARM: readonly Removal[] = ['stays', 'if-pruned', 'deleted'];

/** What this change does to an object that the instance no longer renders. */
async function removalUnder(fleets: Fleets, instance: Instance, now?: Instance): Promise<Removal> {
  const next = now ?? (await counterparts(instance, fleets.before, fleets.after))[0];
  if (next) return next.deployment.deployer.removal;
  // A deleted Application or release deletes nothing unless its parent prunes it.
  const removals = [
    instance.deployment.deployer.deletion,
    instance.parent && (await removalUnder(fleets, instance.parent)),
  ];
  return BY_HARM.find((removal) => removals.includes(removal)) ?? 'deleted';
}

/** The working tree is taken for any revision of this repository, unless the change is to deploy another. */
function atPublishedRevision(deployment: Deployment, others: readonly Deployment[]): Deployment {
  const { published } = deployment.content;
  const isSwitched =
    others.length > 0 &&
    others.every(({ content }) => content.published && content.published.version !== published?.version);
  const isDefault = /^(HEAD|main|master)$/.test(published?.version ?? 'HEAD');
  return published && isSwitched && !isDefault
    ? { ...deployment, content: { dir: '.', remote: published } }
    : deployment;
}

async function renderSide(fleet: Fleet, deployments: readonly Deployment[], facts: Omit<ClusterFacts, 'project'>) {
  const unknown = deployments.find(({ content }) => content.remote?.kind === 'unsupported')?.content.remote;
  if (unknown) return new BuildFailure(`${unknown.url} cannot be fetched, since ${unknown.unpinnable}.`, true);
  const rendering = Promise.all(deployments.map((one) => fleet.render(one, facts)));
  return rendering.then((renders) => ({ renders, manifests: renders.flatMap(manifestsOf) })).catch(asFailure);
}

function unknownsOf(name: string, old: readonly Rendered[], next: readonly Rendered[]): Finding[] {
  const messages = [...old, ...next].flatMap(({ deployment, output }) => [
    ...deployment.unknowns,
    ...(output.assumptions ?? []),
  ]);
  const notes = unique(messages).map((message): Finding => ({ rule: 'partial-render', severity: 'note', message }));
  const [was, now] = [old, next].map((side) => side.flatMap(({ deployment }) => deployment.opaque ?? []));
  if (old.length === 0 || next.length === 0 || isDeepStrictEqual(was, now)) return notes;
  const message = `An input of ${name} that cannot be read here has changed, so the report may lack some of its effect.`;
  return [{ rule: 'partial-render', severity: 'warning', message, remedy: 'Review that change by itself.' }, ...notes];
}

async function compareInstances(fleets: Fleets, pair: InstancePair, whole: InstancePair): Promise<Difference> {
  const { cluster } = pair;
  const settled = (side: keyof Fleets) => Promise.all(pair[side].map((one) => fleets[side].settle(one)));
  const [was, now] = await Promise.all([settled('before'), settled('after')]);
  const deployments = {
    before: was.map((one) => atPublishedRevision(one, now)),
    after: now.map((one) => atPublishedRevision(one, was)),
  };
  const assumedApis = new Set<string>();
  const [old, first] = await Promise.all([
    renderSide(fleets.before, deployments.before, { isOld: true, assumedApis }),
    renderSide(fleets.after, deployments.after, { isOld: was.length === 0, assumedApis }),
  ]);
  // A copy of a deployment is rendered anew, here with the APIs that the old side has shown the cluster to have.
  const anew = (side: keyof Fleets) =>
    renderSide(
      fleets[side],
      deployments[side].map((one) => ({ ...one })),
      { isOld: side === 'before', assumedApis },
    );
  const next = assumedApis.size > 0 && was.length > 0 ? await anew('after') : first;
  if (old instanceof Failure || next instanceof Failure) {
    const failure = { ...(old instanceof Failure && { before: old }), ...(next instanceof Failure && { after: next }) };
    return { cluster, before: [], after: [], findings: [], failure };
  }

  const removal = pair.before[0] ? await removalUnder(fleets, pair.before[0], whole.after[0]) : 'deleted';
  const rendered = {
    before: old.manifests.map((one) => ({ ...one, deployer: { ...one.deployer, removal } })),
    after: next.manifests,
  };
  const mayVary = next.renders.length > 0 && old.renders.some(({ output }) => output.mayVary);
  const renderAgain = async (side: keyof Fleets) =>
    anew(side).then((again) => (again instanceof Failure ? rendered[side] : again.manifests));
  const sides = mayVary ? await withoutVarying(rendered, renderAgain) : rendered;
  return { cluster, ...sides, findings: unknownsOf((now[0] ?? was[0])?.name ?? '', old.renders, next.renders) };
}

export interface Walk {
  /** Renders the pair even where it seems the same, because a remote inside it may have changed. */
  isForced?: boolean;
  /** Leaves out what its Applications and Flux objects deploy. */
  isShallow?: boolean;
  /** The pairs that have been compared. A cluster's own sync leads back to itself. */
  seen: Set<string>;
}

export type NamedDifference = Difference & { name: string };

/** The pair's own difference first, then those of what it deploys. Empty if nothing differs. */
export async function differencesOf(
  fleets: Fleets,
  whole: InstancePair,
  { isForced, isShallow, seen }: Walk,
): Promise<NamedDifference[]> {
  const [first] = [...whole.after, ...whole.before];
  if (!first || seen.has(keyOfInstance(first))) return [];
  seen.add(keyOfInstance(first));
  const pair = isForced ? whole : await withoutEqual(fleets, whole);
  if (pair.before.length + pair.after.length === 0) return [];
  const own = { ...(await compareInstances(fleets, pair, whole)), name: first.deployment.name };
  if (own.failure || isShallow) return [own];
  const childrenOf = async (side: keyof Fleets) =>
    own[side].some(({ body }) => isGitopsObject(body))
      ? (await Promise.all(pair[side].map((one) => fleets[side].children(one)))).flat()
      : [];
  const pairs = await pairUp(fleets, await childrenOf('before'), await childrenOf('after'));
  return [own, ...(await Promise.all(pairs.map((one) => differencesOf(fleets, one, { seen })))).flat()];
}
