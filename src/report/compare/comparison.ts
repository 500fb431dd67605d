import { distance } from 'fastest-levenshtein';
import { isDeepStrictEqual } from 'node:util';
import { byText, groupBy } from '../../base/collections.ts';
import { textAt } from '../../data/access.ts';
import type { Cluster } from '../../kube/api-server/apply.ts';
import { isHelmCrd, type Manifest, type Neighbour } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { clusterScopedTypes, describeObject, identify, objectKey, type KubeObject } from '../../kube/identity.ts';
import type { Operation } from '../../kube/lifecycle/hooks.ts';
import type { LiveCluster } from '../../kube/live-cluster.ts';

const RELATED_KINDS = [
  /^(Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob|Pod)$/,
  /^(Cluster)?Role$/,
  /^(Cluster)?RoleBinding$/,
  /^(ConfigMap|Secret)$/,
];
/** Beyond this, comparing every pair costs more than the hints are worth. */
const MOST_PAIRS = 250_000;

function similarity(a: string, b: string): number {
  if (a === b) return 1;
  if (a.includes(b) || b.includes(a)) return 0.9;
  const [words, others] = [a.split(/[-.:]/), b.split(/[-.:]/)];
  const shared = words.filter((word) => others.includes(word)).length;
  if (shared >= 2 && shared >= Math.max(words.length, others.length) - 1 && words.at(-1) === others.at(-1)) return 0.8;
  return 1 - distance(a, b) / Math.max(a.length, b.length);
}

function likeness({ id: old, body }: KubeObject, { id: next, body: nextBody }: KubeObject): number {
  if (old.kind !== next.kind) {
    return old.name === next.name && RELATED_KINDS.some((kinds) => kinds.test(old.kind) && kinds.test(next.kind))
      ? 2
      : 0;
  }
  if (old.name === next.name) return 3;
  const hasContent = Object.keys(body).length > 3;
  const isSameContent = hasContent && isDeepStrictEqual({ ...body, metadata: null }, { ...nextBody, metadata: null });
  // A generated name ends in a hash of the content.
  const names = similarity(old.name.replace(/-[a-z\d]{10}$/, ''), next.name.replace(/-[a-z\d]{10}$/, ''));
  return Number(isSameContent) + (names >= 0.8 && old.kind !== 'CustomResourceDefinition' ? names : 0);
}

/** For each removed object that seems to be renamed, moved or replaced, a hint that names its successor. */
function successorHints(removed: readonly KubeObject[], added: readonly KubeObject[]): Map<KubeObject, string> {
  const hints = new Map<KubeObject, string>();
  if (removed.length * added.length > MOST_PAIRS) return hints;
  const pairs = removed
    .flatMap((old) => added.map((next) => ({ old, next, score: likeness(old, next) })))
    .filter(({ score }) => score > 0);
  const taken = new Set<KubeObject>();
  const byOld = groupBy(pairs, ({ old }) => old);
  for (const { old, next, score } of pairs.sort((a, b) => b.score - a.score)) {
    if (hints.has(old) || taken.has(next)) continue;
    // A name that several new objects share as well, such as the release's, says nothing.
    const rivals = byOld.get(old)?.filter((rival) => rival.score >= score && !taken.has(rival.next)) ?? [];
    if (score < 1 && rivals.length > 1) continue;
    taken.add(next);
    const how = old.id.kind !== next.id.kind ? 'changed kind' : old.id.name === next.id.name ? 'moved' : 'renamed';
    const gainsNamespace = how === 'moved' && !old.id.namespace;
    hints.set(
      old,
      gainsNamespace
        ? `the same object if it was applied in ${next.id.namespace}; --namespace says so`
        : `probably ${how}: now ${describeObject(next.id)}`,
    );
  }
  return hints;
}

export interface ReportSettings extends Cluster {
  /** Whether to assume server-side apply for objects that default to client-side apply. */
  serverSide?: boolean | undefined;
  verbose?: boolean | undefined;
  /** Whether to ask the registries for the images that are new. */
  images?: boolean | undefined;
  /** The cluster before the change, where the change may give it another version. */
  earlier?: Cluster | undefined;
  /** The cluster that --context names. */
  live?: LiveCluster | undefined;
}

export interface VersionMove {
  addon: string;
  upstream?: string;
  from: string | undefined;
  to: string | undefined;
  /** The releases on each side. A branch or commit is given as the release that it points at. */
  before?: string[];
  after?: string[];
  /** The old and the new release of each use that moves. */
  steps?: Step[];
}

export interface Step {
  from: string;
  to: string;
  /** Whether they are versions of the application itself, and not of a chart or another package around it. */
  isApplication: boolean;
}

export interface Sides {
  before: readonly Manifest[];
  after: readonly Manifest[];
  versions?: VersionMove[];
  /** The version changes behind the difference, which may be those of a base. The default is `versions`. */
  causes?: readonly VersionMove[];
  /** Absent where the rest of the cluster is not known, as for two files that are compared by themselves. */
  restOfCluster?: RestOfCluster | undefined;
}

/** What the lookups for this change found among the cluster's other objects. */
export interface RestOfCluster<T = Neighbour> {
  neighbours: readonly T[];
  /** Whether something that could not be rendered, such as Terraform or a chart that is down, may make this name. */
  mayHide(name: string): boolean;
}

export type Deployed = KubeObject & Manifest;

export interface Pair {
  before: Deployed;
  after: Deployed;
}

export interface Removed extends Deployed {
  hint: string | undefined;
}

/** Two sets of objects, matched up. */
export interface Matches {
  before: Deployed[];
  after: Deployed[];
  removed: Removed[];
  added: Deployed[];
  /** The objects on both sides, changed or not. */
  kept: Pair[];
  /** The pairs that differ, including ConfigMaps and Secrets that an edited generator has renamed. */
  changed: Pair[];
}

/** A new or changed object of the render that its deployer does not apply. */
export interface Skipped {
  /** What the cluster keeps instead, if anything. */
  before: Deployed | undefined;
  after: Deployed;
  /** The object in the old render, whether or not the cluster has it. */
  rendered: Deployed | undefined;
  /** A clause that can follow "because". */
  reason: string;
}

/** An object that its deployer deletes and creates again. */
export interface Recreated extends Pair {
  cause: 'force' | 'hook' | 'owner';
  /** A clause that can follow "because". */
  reason: string;
}

/** The cluster before and after the deployers have run. What they skip is in `skipped` alone. */
export interface Comparison extends Matches {
  settings: ReportSettings;
  clusterScoped: ReadonlySet<string>;
  versions: VersionMove[];
  causes: readonly VersionMove[];
  cluster: RestOfCluster<Deployed & Neighbour> | undefined;
  skipped: Skipped[];
  recreated: Recreated[];
  /** The kept objects that are updated in place, which the API server can refuse. */
  updated: Pair[];
  /** What the object's deployer runs. A Helm release that only the new side has is installed. */
  operationOf: (manifest: Manifest) => Operation;
}

export type Rule = (comparison: Comparison) => Finding[];

/** The added and changed objects, each with its previous version if it has one. */
export function arrivals({ added, changed }: Matches): { before?: Deployed; after: Deployed }[] {
  return [...added.map((after) => ({ after })), ...changed];
}

/** Identifies the objects of one side, in the order of their kinds and names. */
export function indexObjects(
  manifests: readonly Manifest[],
  clusterScoped: ReadonlySet<string>,
  settings: ReportSettings,
): Map<string, Deployed> {
  const objects = manifests.map(({ deployer, ...manifest }): Deployed => ({
    ...manifest,
    ...identify(manifest.body, clusterScoped, settings.namespace),
    deployer:
      settings.serverSide && deployer.apply === 'client-side' ? { ...deployer, apply: 'server-side' } : deployer,
  }));
  const seen = new Map<string, number>();
  // A CRD in a chart's crds/ loses to any other copy of that CRD, because only the other copy gets updated.
  const keyed = objects
    .toSorted((a, b) => Number(isHelmCrd(b)) - Number(isHelmCrd(a)))
    .map((object): [string, Deployed] => {
      const key = objectKey(object.id);
      // Of objects with the same name the last wins, but each generateName creates a separate object.
      if (!textAt(object.body, 'metadata', 'name')) seen.set(key, (seen.get(key) ?? 0) + 1);
      return [seen.has(key) ? `${key}\n${seen.get(key)}` : key, object];
    });
  return new Map(keyed.sort(([a, first], [b, second]) => byText(first.id.kind, second.id.kind) || byText(a, b)));
}

/** The key of a ConfigMap or Secret without the hash of its content that a kustomize generator puts in its name. */
function generatorOf({ id }: KubeObject): string | undefined {
  const stem = /^(ConfigMap|Secret)$/.test(id.kind) && /^(.+)-[245-9bcdfghkmt]{10}$/.exec(id.name)?.[1];
  return stem ? objectKey({ ...id, name: stem }) : undefined;
}

export function matchObjects(old: ReadonlyMap<string, Deployed>, next: ReadonlyMap<string, Deployed>): Matches {
  const gone = [...old].flatMap(([key, object]) => (next.has(key) ? [] : [object]));
  const fresh = [...next].flatMap(([key, object]) => (old.has(key) ? [] : [object]));
  const [was, now] = [groupBy(gone, generatorOf), groupBy(fresh, generatorOf)];
  const regenerated = [...was].flatMap(([key, [before, second]]) => {
    const [after, rival] = now.get(key) ?? [];
    return key && after && !second && !rival ? [{ before, after }] : [];
  });
  const removed = gone.filter((object) => !regenerated.some(({ before }) => before === object));
  const added = fresh.filter((object) => !regenerated.some(({ after }) => after === object));
  const kept = [...next].flatMap(([key, object]) =>
    [old.get(key) ?? []].flat().map((was) => ({ before: was, after: object })),
  );
  const hints = successorHints(removed, added);
  return {
    before: [...old.values()],
    after: [...next.values()],
    removed: removed.map((object) => ({ ...object, hint: hints.get(object) })),
    added,
    kept,
    changed: [...regenerated, ...kept.filter((pair) => !isDeepStrictEqual(pair.before.body, pair.after.body))],
  };
}

/** Compares two renders as they are written. `predict` compares what their deployers make of them. */
export function compare({ before, after }: Sides, settings: ReportSettings): Matches {
  const clusterScoped = clusterScopedTypes([...before, ...after].map(({ body }) => body));
  return matchObjects(indexObjects(before, clusterScoped, settings), indexObjects(after, clusterScoped, settings));
}

/** Whether either side was rendered with the values of a Secret, so that none of its fields may be quoted. */
export function isSensitive({ before, after }: { before?: Manifest | undefined; after: Manifest }): boolean {
  return before?.isSensitive === true || after.isSensitive === true;
}
