// Puts the questions that a change raises to the rest of its cluster. A change that raises none renders nothing more.
import { memoize, unique, uniqueBy } from '../base/collections.ts';
import { attempt } from '../base/failure.ts';
import { textAt } from '../data/access.ts';
import { ClusterContents } from '../graph/cluster.ts';
import type { DeploymentGraph, Instance } from '../graph/graph.ts';
import { definedType } from '../kube/crd.ts';
import type { Manifest, Neighbour } from '../kube/deployer.ts';
import type { Finding } from '../kube/finding.ts';
import { isBuiltIn, typeOf, type ObjectId } from '../kube/identity.ts';
import { ENFORCE_LABEL } from '../kube/pod-security.ts';
import { SHARED_KINDS, type Need } from '../kube/references.ts';
import { perView } from '../project/project.ts';
import { arrivals, type ReportSettings, type RestOfCluster } from '../report/compare/comparison.ts';
import { predict } from '../report/compare/predict.ts';
import { projectsAtStake } from '../report/rules/app-project.ts';
import { mayViolatePodSecurity, relabelledNamespaces } from '../report/rules/pod-security.ts';
import { brokenReferences, openUses, withdrawnOffers } from '../report/rules/references.ts';
import { isExclusive } from '../report/rules/shared-object.ts';
import { dirname } from '../tree/paths.ts';
import type { Difference } from './compare-states.ts';

export type ClusterChange = Pick<Difference, 'cluster' | 'instances' | 'before' | 'after'>;

/** Terraform, helmfile and scripts make objects that no render here shows. */
const otherTools = perView(({ tree }) =>
  tree
    .files()
    .filter((file) => /\.(tf|tofu|sh|j2|gotmpl|tpl)$|helmfile|Makefile|justfile|Taskfile/i.test(file))
    .map((file) => attempt(() => tree.searchText(file)))
    .filter((text) => typeof text === 'string'),
);

const isCrd = ({ body }: Manifest): boolean => body.kind === 'CustomResourceDefinition';

/** The words of an API group that may be in the name of the addon that brings it: `gateway` of gateway.networking.k8s.io. */
function wordsOfGroup({ group }: ObjectId): string[] {
  const labels = group.replaceAll('-', '').split('.').slice(0, -1);
  return labels.filter((label) => !/^(x?k8s|networking|toolkit|storage|config|operator|core)$/.test(label));
}

async function crdsOf(contents: ClusterContents, ids: readonly ObjectId[]): Promise<Neighbour[]> {
  const found = uniqueBy(ids, typeOf).map(async (id) => {
    const defines = (manifest: Manifest) => isCrd(manifest) && definedType(manifest.body) === typeOf(id);
    const mutates = ({ body }: Manifest) => body.kind === 'MutatingWebhookConfiguration';
    const holding = new Set(contents.filesWith('CustomResourceDefinition'));
    const files = contents.filesWith(id.kind).filter((file) => holding.has(file));
    const written = await contents.renderedFrom(files);
    // Every chart upgrade edits a Flux or Argo CD object, which must not trigger a download of their CRDs.
    const isSettled = written.some(defines) || /fluxcd\.io$|^argoproj\.io$/.test(id.group);
    const all = isSettled ? written : await contents.fromUpstreams(wordsOfGroup(id));
    return all.filter((object) => object.presence !== 'unused' && (defines(object) || mutates(object)));
  });
  return (await Promise.all(found)).flat();
}

/** An Application and its AppProject are in the cluster that runs Argo CD, wherever the Application deploys to. */
function managingCluster({ parent, deployment }: Instance): string {
  return parent?.cluster ?? dirname(deployment.place.file);
}

/** `others` are the other changes of the run, whose objects are rendered already. */
export async function restOfCluster(
  graph: DeploymentGraph,
  change: ClusterChange,
  others: readonly ClusterChange[],
  settings: ReportSettings,
): Promise<RestOfCluster> {
  const own = [...change.instances.after, ...change.instances.before];
  const contents = new ClusterContents(graph, change.cluster, own, [...change.before, ...change.after]);
  const sides = { before: change.before, after: change.after };
  const comparison = predict(sides, settings);
  const open = openUses(comparison).map(({ need }) => need);
  const shared = open.filter(({ kind }) => SHARED_KINDS.test(kind));
  const namesOf = (needs: readonly Need[]) => needs.flatMap(({ name }) => name ?? []);
  // The many users of a shared object are rendered only if the few files that define its kind do not settle it.
  const sought = [
    ...withdrawnOffers(comparison).flatMap(({ words }) => words),
    ...namesOf(open.filter((need) => !shared.includes(need))),
  ];
  const names = [...sought, ...namesOf(shared)];
  const added = comparison.added.filter(isExclusive);
  const projects = unique(projectsAtStake(comparison));
  const defined = new Set(change.after.filter(isCrd).map(({ body }) => definedType(body)));
  const custom = arrivals(comparison)
    .map(({ after }) => after.id)
    .filter((id) => !isBuiltIn(id) && !defined.has(typeOf(id)));
  const withBoth = (within: ClusterContents, words: readonly string[], kinds: readonly string[]) => {
    const ofKinds = new Set(words.length > 0 ? kinds.flatMap((kind) => within.filesWith(kind)) : []);
    return within.renderedFrom(
      unique(words.flatMap((word) => within.filesWith(word))).filter((file) => ofKinds.has(file)),
    );
  };
  const managing = own[0] ? new ClusterContents(graph, managingCluster(own[0]), [], []) : contents;
  const found = await Promise.all([
    contents.mentioning([...sought, ...relabelledNamespaces(comparison)]),
    contents.renderedFrom(unique(shared.map(({ kind }) => kind)).flatMap((kind) => contents.filesDefining(kind))),
    withBoth(contents, unique(added.map(({ id }) => id.name)), unique(added.map(({ id }) => id.kind))),
    withBoth(managing, projects, ['AppProject']).then((all) => all.filter(({ body }) => body.kind === 'AppProject')),
    comparison.changed.some(({ after }) => after.id.kind === 'AppProject') ? contents.mentioning(projects) : [],
    mayViolatePodSecurity(comparison) ? contents.renderedFrom(contents.filesWith(ENFORCE_LABEL)) : [],
    crdsOf(contents, custom),
  ]);
  const ofRun = (names.length + added.length + custom.length > 0 ? others : []).flatMap(({ instances, after }) => {
    const [instance] = instances.after;
    if (!instance || !contents.mayHold(instance)) return [];
    return contents.neighboursIn(instance, after).map((object) => ({ ...object, isChanged: true }));
  });
  const hidden = new Map<string, boolean>();
  const mayHide = (name: string): boolean =>
    memoize(hidden, name, () => {
      const stem = stemOf(name);
      const isUnread = [...contents.unread].some((deployment) => deployment.name.replaceAll('-', '').includes(stem));
      return isUnread || otherTools(graph.view).some((text) => text.includes(name));
    });
  // Several lookups may return the same object, or an object that is part of the change itself.
  const ownBodies = new Set(change.after.map(({ body }) => body));
  const withNeighbours = (all: readonly Neighbour[]): RestOfCluster => ({
    neighbours: uniqueBy(all, ({ deployment, body }) =>
      JSON.stringify([deployment, body.kind, textAt(body, 'metadata', 'namespace'), textAt(body, 'metadata', 'name')]),
    ).filter(({ body, owner }) => owner !== undefined || !ownBodies.has(body)),
    mayHide,
  });
  const rest = withNeighbours([...ofRun, ...found.flat()]);
  const isBroken =
    names.length > 0 && brokenReferences(predict({ ...sides, restOfCluster: rest }, settings)).length > 0;
  if (!isBroken) return rest;
  const more = [contents.mentioning(namesOf(shared)), contents.fromUpstreams(unique(names.map(stemOf)))];
  return withNeighbours([...rest.neighbours, ...(await Promise.all(more)).flat()]);
}

/** A chart names its objects after itself or its release. */
function stemOf(name: string): string {
  return name.split(/[-.]/).find((word) => word.length > 3) ?? name;
}

/** Some addons keep their CRDs in a chart of their own, which is released under the same versions. */
export async function crdReleasesLeftBehind(graph: DeploymentGraph, difference: Difference): Promise<Finding[]> {
  const [was, now] = [difference.deployments.before, difference.deployments.after].map(
    (side) => side[0]?.spec.content.remote,
  );
  if (now?.kind !== 'chart' || was?.upstream !== now.upstream || was.version === now.version) return [];
  const names = [`${now.addon}-crds`, `${now.addon}-crd`];
  const contents = new ClusterContents(graph, difference.cluster, difference.instances.after, []);
  const files = names.flatMap((name) => contents.filesWith(name));
  return (await contents.describedIn(files)).flatMap(({ deployment: { name, place, spec } }): Finding[] => {
    const { addon = '', version } = spec.content.remote ?? {};
    if (!names.includes(addon) || version !== was.version) return [];
    const message = `${name} holds the CRDs of ${now.addon}, and stays at ${version} while ${difference.name} moves to ${now.version}.`;
    return [{ rule: 'mixed-versions', severity: 'warning', message, remedy: 'Move the CRDs first.', file: place.file }];
  });
}
