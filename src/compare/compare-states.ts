// The one comparison of two states: it pairs their deployments, and renders those that differ and what they deploy in turn.
import { groupBy, memoize, unique, uniqueBy } from '../base/collections.ts';
import { asFailure, Failure } from '../base/failure.ts';
import { isChartRendering } from '../engines/helm/render.ts';
import { mergeSources } from '../engines/argocd/merge-sources.ts';
import type { Rendered } from '../engines/render.ts';
import {
  DeploymentGraph,
  discoverBoth,
  graphsOf,
  keyOfInstance,
  type GraphRenderOptions,
  type Instance,
  type Side,
} from '../graph/graph.ts';
import { Pairing, type InstancePair } from '../graph/pairing.ts';
import { manifestsByOwner, removalFromAbove, removalUnder } from '../graph/removal.ts';
import { instancesOfTarget, roleOf } from '../graph/targets.ts';
import type { Manifest } from '../kube/deployer.ts';
import type { Finding } from '../kube/finding.ts';
import { BuildFailure, type Deployment, type Rendering } from '../model/deployment.ts';
import type { States, Target } from '../model/format.ts';
import { undefinedVariables } from './flux-variables.ts';
import { driftOfDeployerPatches } from './deployer-patches.ts';
import { changedForeignDeployers } from './foreign-deployers.ts';
import { chartFindings, emptyDirectory, gapFindings } from './gaps.ts';
import { openApiFindings } from './open-apis.ts';
import { stabilizeRandomFields } from './random-fields.ts';
import { valueFindings } from './values/findings.ts';
import { configured, refusesValues, renderedPastSchema, schemaFindings } from './values/schema.ts';

/** Some instances of each state to start from. */
export interface Selection {
  /** The path under which the reports are listed. */
  path: string;
  instances: Record<Side, Instance[] | Failure>;
  /** Leaves out what its Applications and Flux objects deploy. */
  isShallow?: boolean;
}

export interface CompareOptions {
  /** Takes the two sides of each selection for one deployment, whatever they are called, and ignores the repository's roots. */
  isStandalone?: boolean;
  /** Leaves out a deployment whose output is the same byte for byte, and looks for no findings. */
  isProof?: boolean;
  /** Makes an upstream that is down cost the result for that deployment only, and not the run. */
  isTolerant?: boolean;
}

/** What one Application, release or kustomization gives its cluster, before and after. */
export interface Difference extends Record<Side, readonly Manifest[]> {
  name: string;
  cluster: string;
  instances: InstancePair;
  /** The deployments of those instances, as they were rendered. */
  deployments: Record<Side, Deployment[]>;
  findings: Finding[];
  /** Whether a chart went into it, whose random values have been made equal. */
  mayVary?: boolean;
  /** Why a side could not be rendered. Both sides are then empty. */
  failure?: Partial<Record<Side, Failure | undefined>>;
  /** The differences of what it deploys. A cluster's own sync is among its own children. */
  children: Difference[];
}

/** What the target deploys in each state. */
export async function selectTarget(states: States, target: Target, isOwnOnly = false): Promise<Selection> {
  const graphs = await discoverBoth(states);
  const select = (side: Side) => instancesOfTarget(graphs[side], target, isOwnOnly).catch(asFailure);
  const instances = await Promise.all([select('before'), select('after')]);
  // A directory that gains or loses its deployer is not deployed in the other state.
  const hasDeployer = instances.flat().some((found) => !(found instanceof Failure) && found.deployment.origin);
  const deployed = (found: Instance[] | Failure) =>
    found instanceof Failure || !hasDeployer || !target.format.isDirectory
      ? found
      : found.filter(({ deployment }) => deployment.origin);
  return {
    path: target.path,
    instances: { before: deployed(instances[0]), after: deployed(instances[1]) },
    // The releases of a base are not complete until an overlay has patched them.
    isShallow: roleOf([graphs.before, graphs.after], target) !== 'deployed',
  };
}

/** The repository does not say enough of the content to fetch it, as for a Flux source that nothing here uses. */
export class Unfetchable extends BuildFailure {}

/** The working tree is taken for any revision of this repository, unless the change is to deploy another. */
function atPublishedRevision(deployment: Deployment, others: readonly Deployment[]): Deployment {
  const { published } = deployment.spec.content;
  const isSwitched =
    others.length > 0 &&
    others.every(({ spec: { content } }) => content.published && content.published.version !== published?.version);
  const isDefault = /^(HEAD|main|master)$/.test(published?.version ?? 'HEAD');
  return published && isSwitched && !isDefault
    ? { ...deployment, spec: { ...deployment.spec, content: { dir: '.', remote: published } } }
    : deployment;
}

async function renderAll(graph: DeploymentGraph, deployments: readonly Deployment[], options: GraphRenderOptions) {
  const unknown = deployments.map(({ spec }) => spec.content.remote).find((remote) => remote?.kind === 'unsupported');
  if (unknown) return new Unfetchable(`${unknown.url} cannot be fetched, since ${unknown.unpinnable}.`, true);
  return Promise.all(deployments.map((deployment) => graph.render(deployment, options))).catch(asFailure);
}

async function manifestsIn(graph: DeploymentGraph, renders: readonly Rendered[]): Promise<Manifest[] | Failure> {
  const parts = renders.map(async (rendered) => ({
    deployment: rendered.deployment,
    manifests: await manifestsByOwner(graph, rendered),
  }));
  return Promise.all(parts).then(mergeSources, asFailure);
}

function isSameOutput(old: readonly Rendered[], next: readonly Rendered[]): boolean {
  const isSame = (was: Rendering, now: Rendering | undefined) =>
    now && ((now.brief && was.brief?.equals(now.brief)) || was.text.equals(now.text));
  return old.length === next.length && old.every(({ output }, index) => isSame(output, next[index]?.output));
}

function failureOf(before: unknown, after: unknown): NonNullable<Difference['failure']> {
  return {
    before: before instanceof Failure ? before : undefined,
    after: after instanceof Failure ? after : undefined,
  };
}

function emptyDifference(instances: InstancePair, path = ''): Difference {
  const [first] = [...instances.after, ...instances.before];
  const [name, cluster] = [first?.deployment.name ?? path, first?.cluster ?? ''];
  const deployments = { before: [], after: [] };
  return { name, cluster, instances, deployments, before: [], after: [], findings: [], children: [] };
}

/** Manifests that were rendered earlier stand for their source, where its charts can still be rendered. */
async function withSources(graph: DeploymentGraph, renders: readonly Rendered[]): Promise<Rendered[]> {
  const sources = renders.map(async (rendered) => {
    const { renderedFrom } = rendered.deployment;
    const source = renderedFrom ? await graph.render(renderedFrom).catch(asFailure) : rendered;
    return source instanceof Failure ? rendered : source;
  });
  return Promise.all(sources);
}

async function compareInstances(
  pairing: Pairing,
  pair: InstancePair,
  whole: InstancePair,
  { isProof }: CompareOptions,
) {
  const { graphs } = pairing;
  const settled = (side: Side) => Promise.all(pair[side].map((instance) => graphs[side].settle(instance)));
  const [was, now] = await Promise.all([settled('before'), settled('after')]);
  const deployments = {
    before: was.map((deployment) => atPublishedRevision(deployment, now)),
    after: now.map((deployment) => atPublishedRevision(deployment, was)),
  };
  const empty: Difference = { ...emptyDifference(whole), instances: pair, deployments };

  const [assumedApis, openApis] = [new Set<string>(), new Set<string>()];
  const facts = { assumedApis, openApis, states: [graphs.before.view, graphs.after.view] };
  const [old, first] = await Promise.all([
    renderAll(graphs.before, deployments.before, facts),
    renderAll(graphs.after, deployments.after, { ...facts, isOld: was.length === 0 }),
  ]);
  const reusesValues = now.some(({ spec: { settings } }) => settings.tool === 'helm' && settings.reusesValues);
  const [oldOutput] = old instanceof Failure ? [] : old.map(({ output }) => output);
  const installed = reusesValues && oldOutput && isChartRendering(oldOutput) ? oldOutput.run : undefined;
  const renderAgain = (side: Side, options: GraphRenderOptions = {}, wanted = deployments[side]) => {
    const copies = wanted.map((deployment) => ({ ...deployment }));
    const isOld = side === 'before';
    return renderAll(graphs[side], copies, { ...facts, isOld, installed: isOld ? undefined : installed, ...options });
  };
  // Renders the new state again if the old one revealed APIs of the cluster, or has values that the upgrade reuses.
  const next = installed || (assumedApis.size > 0 && was.length > 0) ? await renderAgain('after') : first;
  const refusals = gapFindings(was, now, true).filter(({ severity }) => severity === 'error');
  // A new deployment removes nothing, so it need not fail the gate if only the cluster can fetch its source.
  if (was.length === 0 && next instanceof Unfetchable) {
    const message = `What ${empty.name} installs is not shown: ${next.message}`;
    return {
      ...empty,
      findings: [...refusals, { rule: 'partial-render', severity: 'warning', message }],
    } satisfies Difference;
  }
  if (!isProof && !(old instanceof Failure) && refusesValues(next)) {
    const given = (await Promise.all(deployments.after.map((each) => configured(graphs.after, each)))).flat();
    const lenient = await Promise.all(given.map((each) => renderedPastSchema(graphs.after, each)));
    const ofKeys = schemaFindings(graphs.after, given, next);
    const failure = ofKeys.length > 0 ? new BuildFailure("the chart's schema refuses its values.") : next;
    const findings = [...refusals, ...ofKeys, ...(await valueFindings(graphs, pair.after, old, lenient))];
    return { ...empty, failure: failureOf(old, failure), findings };
  }
  if (old instanceof Failure || next instanceof Failure) {
    return {
      ...empty,
      failure: failureOf(old, next),
      findings: refusals,
    };
  }
  if (isProof && isSameOutput(old, next)) return undefined;
  const [before, after] = await Promise.all([manifestsIn(graphs.before, old), manifestsIn(graphs.after, next)]);
  if (before instanceof Failure || after instanceof Failure) return { ...empty, failure: failureOf(before, after) };

  const [earlier] = pair.before;
  const fromAbove = earlier && (await removalFromAbove(pairing, earlier, whole.after[0]));
  const removal = fromAbove ?? (earlier && (await removalUnder(pairing, earlier, whole.after[0])));
  const asDeployed = (manifests: readonly Manifest[]): Manifest[] =>
    manifests.map((manifest) => ({
      ...manifest,
      // A deployment that is deleted and made again is another owner, although it has the same name.
      owner: fromAbove ? `deleted ${manifest.owner}` : manifest.owner,
      deployer: { ...manifest.deployer, ...removal },
    }));
  const rendered = { before: asDeployed(before), after };
  const manifestsAgain = async (side: Side, options: GraphRenderOptions): Promise<Manifest[] | Failure> => {
    const again = await renderAgain(side, options);
    return again instanceof Failure ? again : manifestsIn(graphs[side], again);
  };
  const mayVary = next.length > 0 && old.some(({ output }) => output.mayVary);
  const control = async (side: Side): Promise<Manifest[]> => {
    const manifests = await manifestsAgain(side, { isControl: true });
    return manifests instanceof Failure ? rendered[side] : manifests;
  };
  const ofOpenApis = async (): Promise<Finding[]> => {
    const apis = [...openApis].filter((api) => !assumedApis.has(api));
    // A new deployment is skipped: it removes nothing, whichever APIs the cluster serves.
    if (apis.length === 0 || was.length === 0) return [];
    const served = (side: Side) => manifestsAgain(side, { assumedApis: new Set([...assumedApis, ...apis]) });
    const [earlierServed, laterServed] = await Promise.all([served('before'), served('after')]);
    if (earlierServed instanceof Failure) return [];
    const sides =
      laterServed instanceof Failure ? laterServed : { before: asDeployed(earlierServed), after: laterServed };
    return openApiFindings(empty.name, apis, rendered, sides);
  };
  const ofValues = async (): Promise<Finding[]> =>
    valueFindings(graphs, pair.after, await withSources(graphs.before, old), await withSources(graphs.after, next));
  const ofPatches = () =>
    driftOfDeployerPatches(graphs, deployments, (side, probed) => renderAgain(side, {}, [probed]));
  const [sides, findings] = await Promise.all([
    mayVary ? stabilizeRandomFields(rendered, control) : rendered,
    isProof ? [] : Promise.all([ofValues(), ofOpenApis(), ofPatches()]).then((all) => all.flat()),
  ]);
  const ofGaps = isProof
    ? []
    : [
        ...gapFindings(was, now, before.length + after.length > 0),
        ...(await chartFindings(graphs, old, next, sides)),
        ...changedForeignDeployers(sides),
        ...(was.length === 0 && after.length === 0 ? now.flatMap(emptyDirectory) : []),
        ...undefinedVariables(old, next),
      ];
  return { ...empty, before: sides.before, after: sides.after, mayVary, findings: [...ofGaps, ...findings] };
}

async function comparePair(
  pairing: Pairing,
  whole: InstancePair,
  options: CompareOptions,
): Promise<Difference | undefined> {
  const [old] = whole.before;
  const isForced =
    old && ((pairing.isGiven(old) && !options.isProof) || (await removalFromAbove(pairing, old, whole.after[0])));
  const pair = isForced ? whole : await pairing.withoutEqual(whole);
  const [changed, all] = [
    [...pair.before, ...pair.after],
    [...whole.before, ...whole.after],
  ];
  if (changed.length === 0) return undefined;
  const hasOtherSources = changed.length < all.length && all.some(({ deployment }) => deployment.spec.sourceIndex);
  if (!hasOtherSources || options.isProof) return compareInstances(pairing, pair, whole, options);
  // A source that is unchanged may override an object of one that changes, or be overridden by it.
  const merged = await compareInstances(pairing, whole, whole, options);
  if (!merged?.failure) return merged && { ...merged, instances: pair };
  const alone = await compareInstances(pairing, pair, whole, options);
  if (!alone || alone.failure) return alone;
  const message = `Another source of ${alone.name} cannot be rendered, so an object that both give may be reported wrongly.`;
  const finding: Finding = {
    rule: 'partial-render',
    severity: 'warning',
    message,
    remedy: 'Check that they share no object.',
  };
  return { ...alone, findings: [...alone.findings, finding] };
}

/** Tells the pairs of one run apart, however many selections and parents lead to each. */
function keyOfPair({ before, after }: InstancePair): string {
  return JSON.stringify([before, after].map(([first]) => first && [keyOfInstance(first), first.deployment.place.file]));
}

/** Pairs instances of the same name and cluster, then of the same name. All that remains makes one pair. */
function pairLoosely(instances: InstancePair): InstancePair[] {
  // Parents are dropped, so that instances are not paired through a common parent.
  const detached = (side: Side) => instances[side].map((instance): Instance => ({ ...instance, parent: undefined }));
  let rest = { before: detached('before'), after: detached('after') };
  const pairs: InstancePair[] = [];
  for (const keyOf of [keyOfInstance, ({ deployment }: Instance) => deployment.id]) {
    const [old, next] = [groupBy(rest.before, keyOf), groupBy(rest.after, keyOf)];
    for (const [key, before] of old) if (next.has(key)) pairs.push({ before, after: next.get(key) ?? [] });
    rest = {
      before: rest.before.filter((instance) => !next.has(keyOf(instance))),
      after: rest.after.filter((instance) => !old.has(keyOf(instance))),
    };
  }
  return rest.before.length + rest.after.length > 0 ? [...pairs, rest] : pairs;
}

/** The graph's instances, and the selected releases that it does not hold because nothing but their own tool deploys them. */
function knownInstances(graph: DeploymentGraph, selected: readonly Instance[][]): Instance[] {
  const keys = new Set(graph.instances.map(keyOfInstance));
  const slotOf = (instance: Instance): string => `${keyOfInstance(instance)}\n${instance.deployment.place.file}`;
  const groups = selected
    .map((instances) =>
      instances.filter((instance) => !instance.deployment.origin && !keys.has(keyOfInstance(instance))),
    )
    .flatMap((instances) => [...groupBy(instances, slotOf).values()]);
  // Several targets can list one release.
  const largestFirst = groups.sort((a, b) => b.length - a.length);
  return [...graph.instances, ...uniqueBy(largestFirst, ([first]) => slotOf(first)).flat()];
}

/** The differences that each selection starts with. A deployment that several reach is compared once, and shared. */
export async function compareStates<T extends Selection>(
  states: States,
  selections: readonly T[],
  options: CompareOptions = {},
): Promise<Map<T, Difference[]>> {
  const graphs = options.isStandalone ? graphsOf(states) : await discoverBoth(states);
  const readable = new Map<T, InstancePair>();
  const starts = new Map<T, Difference[]>();
  for (const selection of selections) {
    const { before, after } = selection.instances;
    const unread = { ...emptyDifference({ before: [], after: [] }, selection.path), failure: failureOf(before, after) };
    starts.set(selection, before instanceof Failure || after instanceof Failure ? [unread] : []);
    if (!(before instanceof Failure || after instanceof Failure)) readable.set(selection, { before, after });
  }
  const given = new Map(
    options.isStandalone ? [...readable].map(([selection, pair]) => [selection, pairLoosely(pair)]) : [],
  );
  const known = (side: Side): Instance[] =>
    options.isStandalone
      ? []
      : knownInstances(
          graphs[side],
          [...readable.values()].map((pair) => pair[side]),
        );
  const pairing = new Pairing(graphs, { before: known('before'), after: known('after') }, [...given.values()].flat());

  const compared = new Map<string, Promise<Difference | undefined>>();
  const compareAll = async (pairs: readonly InstancePair[]): Promise<Difference[]> => {
    const differences = pairs.map((pair) =>
      memoize(compared, keyOfPair(pair), () =>
        comparePair(pairing, pair, options).catch((error: unknown): Difference => {
          if (!options.isTolerant) throw error;
          return { ...emptyDifference(pair), failure: { after: asFailure(error) } };
        }),
      ),
    );
    return unique((await Promise.all(differences)).filter((difference) => difference !== undefined));
  };
  const expanded = new Set<Difference>();
  const expand = async (difference: Difference): Promise<void> => {
    if (difference.failure || expanded.has(difference)) return;
    expanded.add(difference);
    const childrenOf = async (side: Side): Promise<Instance[]> =>
      (await Promise.all(difference.instances[side].map((instance) => graphs[side].children(instance)))).flat();
    const children = { before: await childrenOf('before'), after: await childrenOf('after') };
    difference.children = await compareAll(await pairing.pairUp(children));
    await Promise.all(difference.children.map(expand));
  };
  const walks = [...readable].map(async ([selection, instances]) => {
    const differences = await compareAll(given.get(selection) ?? (await pairing.pairUp(instances)));
    starts.set(selection, differences);
    if (!selection.isShallow) await Promise.all(differences.map(expand));
  });
  await Promise.all(walks);
  return starts;
}
