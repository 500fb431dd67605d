// Renders the deployments that differ between two states, and those that they deploy in turn.
import { memoize } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { Fleet, keyOfInstance } from '../../gitops/fleet/fleet.ts';
import { isGitopsObject } from '../../gitops/read/objects.ts';
import { installsChart } from '../../gitops/resources/deployments.ts';
import type { Manifest } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { BuildFailure, type ClusterFacts, type Deployment } from '../../model/deployment.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { Sides } from '../../report/compare/comparison.ts';
import { changedForeignDeployers } from './foreign-deployers.ts';
import { pairUp, withoutEqual, type Fleets, type InstancePair } from './pairs.ts';
import { manifestsByOwner, removalFromAbove, removalUnder } from './removal.ts';
import { unknownsOf } from './unknowns.ts';
import { valueFindings } from './values/findings.ts';
import { withoutVarying } from './varying.ts';

/** What one Application, release or kustomization gives its cluster, before and after. */
export interface Difference extends Sides {
  cluster: string;
  findings: Finding[];
  /** Why a side could not be rendered. Both sides are then empty. */
  failure?: { before?: Failure; after?: Failure };
}

/** The repository does not say enough of the content to fetch it, as for a Flux source that nothing here uses. */
export class Unfetchable extends BuildFailure {}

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
  if (unknown) return new Unfetchable(`${unknown.url} cannot be fetched, since ${unknown.unpinnable}.`, true);
  const rendering = async () => {
    const renders = await Promise.all(deployments.map((one) => fleet.render(one, facts)));
    return { renders, manifests: (await Promise.all(renders.map((one) => manifestsByOwner(fleet, one)))).flat() };
  };
  return rendering().catch(asFailure);
}

/** Several targets can reach one release. A control render shows what is random, so it shares no run with a first one. */
const batches = new WeakMap<Fetcher, Record<'first' | 'control', object>>();

async function compareInstances(fleets: Fleets, pair: InstancePair, whole: InstancePair): Promise<Difference> {
  const { cluster } = pair;
  const settled = (side: keyof Fleets) => Promise.all(pair[side].map((one) => fleets[side].settle(one)));
  const [was, now] = await Promise.all([settled('before'), settled('after')]);
  const deployments = {
    before: was.map((one) => atPublishedRevision(one, now)),
    after: now.map((one) => atPublishedRevision(one, was)),
  };
  const assumedApis = new Set<string>();
  const batch = memoize(batches, fleets.after.fetcher, () => ({ first: {}, control: {} }));
  const [old, first] = await Promise.all([
    renderSide(fleets.before, deployments.before, { isOld: true, assumedApis, batch: batch.first }),
    renderSide(fleets.after, deployments.after, { isOld: was.length === 0, assumedApis, batch: batch.first }),
  ]);
  // A copy of a deployment is rendered anew, here with the APIs that the old side has shown the cluster to have.
  const anew = (side: keyof Fleets, purpose: keyof typeof batch) =>
    renderSide(
      fleets[side],
      deployments[side].map((one) => ({ ...one })),
      { isOld: side === 'before', assumedApis, batch: batch[purpose] },
    );
  const next = assumedApis.size > 0 && was.length > 0 ? await anew('after', 'first') : first;
  // What is new removes nothing, so it need not fail the gate where only the cluster can fetch it.
  if (was.length === 0 && next instanceof Unfetchable) {
    const message = `What ${now[0]?.name} installs is not shown: ${next.message}`;
    return { cluster, before: [], after: [], findings: [{ rule: 'partial-render', severity: 'warning', message }] };
  }
  if (old instanceof Failure || next instanceof Failure) {
    const failure = { ...(old instanceof Failure && { before: old }), ...(next instanceof Failure && { after: next }) };
    return { cluster, before: [], after: [], findings: [], failure };
  }

  const fromAbove = pair.before[0] && (await removalFromAbove(fleets, pair.before[0], whole.after[0]));
  const fate = fromAbove ?? (pair.before[0] && (await removalUnder(fleets, pair.before[0], whole.after[0])));
  // A deployment that is deleted and made again is another owner, although it has the same name.
  const ownerOf = ({ owner }: Manifest) => (fromAbove ? `deleted ${owner}` : owner);
  const rendered = {
    before: old.manifests.map((one) => ({ ...one, owner: ownerOf(one), deployer: { ...one.deployer, ...fate } })),
    after: next.manifests,
  };
  const mayVary = next.renders.length > 0 && old.renders.some(({ output }) => output.mayVary);
  const renderAgain = async (side: keyof Fleets) =>
    anew(side, 'control').then((again) => (again instanceof Failure ? rendered[side] : again.manifests));
  const [sides, ofValues] = await Promise.all([
    mayVary ? withoutVarying(rendered, renderAgain) : rendered,
    valueFindings(fleets, pair.after, old.renders, next.renders),
  ]);
  return {
    cluster,
    ...sides,
    findings: [
      ...(await unknownsOf(fleets, old.renders, next.renders, sides)),
      ...changedForeignDeployers(sides),
      ...ofValues,
    ],
  };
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
  // The base of a merge generator is also compared with each override that goes.
  const [old] = whole.before;
  // What one parent drops and another adds has the same key twice, and the addition must not hide the removal.
  const key = first && `${old ? 'had' : 'adds'} ${keyOfInstance(old?.deployment.baseId ? old : first)}`;
  if (!first || !key || seen.has(key)) return [];
  seen.add(key);
  const isMadeAgain = old && (await removalFromAbove(fleets, old, whole.after[0]));
  const pair = isForced || isMadeAgain ? whole : await withoutEqual(fleets, whole);
  if (pair.before.length + pair.after.length === 0) return [];
  const own = { ...(await compareInstances(fleets, pair, whole)), name: first.deployment.name };
  if (own.failure || isShallow) return [own];
  const childrenOf = async (side: keyof Fleets) =>
    own[side].some(({ body }) => isGitopsObject(body) || installsChart(body))
      ? (await Promise.all(pair[side].map((one) => fleets[side].children(one)))).flat()
      : [];
  const pairs = await pairUp(fleets, await childrenOf('before'), await childrenOf('after'));
  return [own, ...(await Promise.all(pairs.map((one) => differencesOf(fleets, one, { seen })))).flat()];
}
