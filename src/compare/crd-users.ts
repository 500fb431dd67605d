// Finds the objects, anywhere in the repository, that use a CRD version or field that a change takes away.
import { truncate, unique } from '../base/collections.ts';
import { attempt, attemptList, Failure } from '../base/failure.ts';
import { isMapping, listAt, textAt, type KeyPath, type Mapping } from '../data/access.ts';
import { manifestFiles } from '../gitops/read/objects.ts';
import { ClusterContents } from '../graph/cluster.ts';
import type { DeploymentGraph } from '../graph/graph.ts';
import { crdVersions, definedType, droppedStorageVersion } from '../kube/crd.ts';
import type { Manifest } from '../kube/deployer.ts';
import { placeOf, warningOn, type Finding } from '../kube/finding.ts';
import { describeObject, identify, typeOf, type KubeObject } from '../kube/identity.ts';
import { parseManifests } from '../kube/parse.ts';
import { fieldName, isAffected, isRefusal, schemaBreaks } from '../kube/schema/breaks.ts';
import { isIgnored } from '../project/policy.ts';
import { perViewAndKey, type View } from '../project/project.ts';
import type { Pair } from '../report/compare/comparison.ts';
import { predict } from '../report/compare/predict.ts';
import { lazyPlace } from '../yaml/source.ts';
import { parseTyped } from '../yaml/typed.ts';
import type { Difference } from './compare-states.ts';

/** Beyond this many objects of one CRD, the rest share a finding. */
const MOST_FINDINGS = 5;

/** A change to a CRD that can break its existing custom resources. */
interface Loss {
  hits(object: KubeObject): boolean;
  /** A clause that follows the CRD's name. */
  what: string;
  path: string[];
  field: string;
  isRefused: boolean;
  /** Whether crd-breaking names the objects that it hits, if they are in the same render as the CRD. */
  isNamedByRule: boolean;
}

interface Written extends KubeObject {
  file: string;
  path: KeyPath;
}

interface ChangedCrd extends Pair {
  contents: ClusterContents;
  /** The objects of its type that the report's own rules see. */
  rendered: KubeObject[];
}

const objectOf = (body: Mapping): KubeObject => identify(body, new Set());
const isCrd = ({ body }: Pick<Manifest, 'body'>): boolean => body.kind === 'CustomResourceDefinition';

function lossesOf({ before, after }: Pair): Loss[] {
  const served = (crd: KubeObject) => crdVersions(crd.body).flatMap(({ name, isServed }) => (isServed ? [name] : []));
  const versions = served(before)
    .filter((name) => !served(after).includes(name))
    .map((name): Loss => ({
      hits: ({ apiVersion }) => apiVersion.endsWith(`/${name}`),
      what: `no longer serves ${name}`,
      path: ['apiVersion'],
      field: 'apiVersion',
      isRefused: true,
      isNamedByRule: name !== droppedStorageVersion(before.body, after.body),
    }));
  const fields = schemaBreaks(before.body, after.body).map((change): Loss => ({
    hits: (object) => isAffected(object, change),
    what: `${change.how} ${fieldName(change)}`,
    path: change.path,
    field: fieldName(change),
    isRefused: isRefusal(change),
    isNamedByRule: true,
  }));
  return [...versions, ...fields];
}

/** Every object in the file, with its place. Many CRDs may change at once, so a file is parsed only for the first. */
const writtenIn = perViewAndKey((view, file: string): Written[] =>
  attemptList(() => parseTyped(view.tree.text(file), file))
    .flatMap((body, index) => [
      { body, path: [index] },
      ...listAt(body, 'items').map((item, position) => ({ body: item, path: [index, 'items', position] })),
    ])
    .flatMap(({ body, path }) => (isMapping(body) ? [{ ...objectOf(body), file, path }] : [])),
);

/** The objects of the CRD's type, as the repository's files have them. */
function writtenObjects(view: View, crd: Mapping): Written[] {
  const kind = textAt(crd, 'spec', 'names', 'kind') ?? '';
  return manifestFiles(view).flatMap((file) => {
    const bytes = view.tree.read(file);
    if (!bytes?.includes(kind) || isIgnored(view.config, file)) return [];
    // A vendored CRD names its own kind. The quick parser, which keeps no places, rules such a large file out.
    const bodies = attempt(() => parseManifests(bytes, file));
    if (!(bodies instanceof Failure) && !bodies.some((body) => body.kind === kind)) return [];
    return writtenIn(view, file).filter(({ id }) => typeOf(id) === definedType(crd) && id.name !== '');
  });
}

async function findingFor(
  graph: DeploymentGraph,
  object: Written,
  crd: ChangedCrd,
  losses: readonly Loss[],
): Promise<Finding[]> {
  const suspected = losses.filter((loss) => loss.hits(object));
  if (suspected.length === 0) return [];
  // A patch may already have corrected the object, so it is judged as it is rendered.
  const ofType = (await crd.contents.renderedFrom([object.file], { withOwn: true }))
    .map((neighbour) => ({ ...neighbour, ...objectOf(neighbour.body) }))
    .filter(({ id }) => typeOf(id) === typeOf(object.id));
  const exact = ofType.filter(({ id }) => id.name === object.id.name);
  // A prefix, a suffix or a variable may have changed its name.
  const stem = object.id.name.replace(/\$\{.*/, '');
  const copies = exact.length > 0 ? exact : ofType.filter(({ id }) => id.name.includes(stem));
  const isNamed = ({ id }: KubeObject, loss: Loss): boolean =>
    loss.isNamedByRule &&
    crd.rendered.some(
      (object) => object.id.name === id.name && [object.id.namespace, ''].includes(id.namespace) && loss.hits(object),
    );
  const found = suspected.filter((loss) => copies.some((copy) => loss.hits(copy) && !isNamed(copy, loss)));
  const [first] = found;
  if (!first) return [];

  // A file that no Argo CD or Flux object deploys may be only an example or a leftover.
  const isUnused = copies.every(({ presence }) => presence === 'unused');
  const isRefused = !isUnused && found.some((loss) => loss.isRefused);
  const changes = truncate(unique(found.map(({ what }) => what)), 3);
  const what = `${isRefused ? 'will' : 'may'} be refused: CRD ${crd.after.id.name} ${changes}`;
  const remedy = `Update the object before the upgrade, or with it.${isUnused ? ' No deployer in this repository applies its file.' : ''}`;
  return [
    {
      ...warningOn(object.id, 'crd-breaking', what, remedy, first.field),
      ...placeOf(lazyPlace(graph.view.tree, object.file, [...object.path, ...first.path])),
      severity: isRefused ? 'error' : 'warning',
    },
  ];
}

function shortened(findings: readonly Finding[], crd: string): Finding[] {
  const rest = findings.slice(MOST_FINDINGS);
  const [first] = rest;
  if (!first || rest.length === 1) return [...findings];

  const names = rest.map((user) => `${user.object && describeObject(user.object)} (${user.file}:${user.line})`);
  const summary: Finding = {
    rule: 'crd-breaking',
    severity: rest.some(({ severity }) => severity === 'error') ? 'error' : 'warning',
    message: `${rest.length} more of your objects no longer fit CRD ${crd}: ${truncate(names)}.`,
    remedy: 'Update them before the upgrade, or with it.',
  };
  return [...findings.slice(0, MOST_FINDINGS), summary];
}

/** The CRDs that change in a cluster. One that its deployer skips, as Helm does with crds/, is not among them. */
function changedCrds({ before, after }: Difference): Omit<ChangedCrd, 'contents'>[] {
  return predict({ before: before.filter(isCrd), after: after.filter(isCrd) }, {}).changed.map((pair) => ({
    ...pair,
    rendered: after.map(({ body }) => objectOf(body)).filter(({ id }) => typeOf(id) === definedType(pair.after.body)),
  }));
}

export async function usersOfChangedCrds(graph: DeploymentGraph, difference: Difference): Promise<Finding[]> {
  const found: Finding[] = [];
  for (const crd of changedCrds(difference)) {
    const losses = lossesOf(crd);
    if (losses.length === 0) continue;
    const contents = new ClusterContents(
      await graph.discover(),
      difference.cluster,
      difference.instances.after,
      difference.after,
    );
    const findings: Finding[] = [];
    for (const object of writtenObjects(graph.view, crd.after.body)) {
      findings.push(...(await findingFor(graph, object, { ...crd, contents }, losses)));
    }
    found.push(...shortened(findings, crd.after.id.name));
  }
  return found;
}
