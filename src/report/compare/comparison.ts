import { isDeepStrictEqual } from 'node:util';
import { byText } from '../../base/collections.ts';
import type { Cluster } from '../../kube/api-server/apply.ts';
import type { Manifest } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { clusterScopedTypes, identify, objectKey, type KubeObject } from '../../kube/identity.ts';
import { textAt } from '../../yaml/data.ts';
import { successorHints } from './successors.ts';

export interface ReportSettings extends Cluster {
  /** Whether to assume server-side apply for objects that default to client-side apply. */
  serverSide?: boolean | undefined;
  verbose?: boolean | undefined;
}

export interface VersionMove {
  addon: string;
  from: string | undefined;
  to: string | undefined;
  /** The releases on each side. A branch or commit is given as the release that it points at. */
  before?: string[];
  after?: string[];
}

export interface Sides {
  before: readonly Manifest[];
  after: readonly Manifest[];
  versions?: VersionMove[];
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
export interface Comparison {
  settings: ReportSettings;
  clusterScoped: ReadonlySet<string>;
  versions: VersionMove[];
  before: Deployed[];
  after: Deployed[];
  removed: Removed[];
  added: Deployed[];
  /** The objects on both sides, changed or not. */
  kept: Pair[];
  changed: Pair[];
}

export type Rule = (comparison: Comparison) => Finding[];

/** The added and changed objects, each with its previous version if it has one. */
export function arrivals({ added, changed }: Comparison): { before?: Deployed; after: Deployed }[] {
  return [...added.map((after) => ({ after })), ...changed];
}

export function compare({ before, after, versions = [] }: Sides, settings: ReportSettings): Comparison {
  const clusterScoped = clusterScopedTypes([...before, ...after].map(({ body }) => body));
  const index = (manifests: readonly Manifest[]): Map<string, Deployed> => {
    const objects = manifests.map(({ body, deployer }): Deployed => ({
      ...identify(body, clusterScoped, settings.namespace),
      deployer:
        settings.serverSide && deployer.apply === 'client-side' ? { ...deployer, apply: 'server-side' } : deployer,
    }));
    const seen = new Map<string, number>();
    const keyed = objects.map((object): [string, Deployed] => {
      const key = objectKey(object.id);
      // Of objects with the same name the last wins, but each generateName creates a separate object.
      if (!textAt(object.body, 'metadata', 'name')) seen.set(key, (seen.get(key) ?? 0) + 1);
      return [seen.has(key) ? `${key}\n${seen.get(key)}` : key, object];
    });
    return new Map(keyed.sort(([a, first], [b, second]) => byText(first.id.kind, second.id.kind) || byText(a, b)));
  };
  const [old, next] = [index(before), index(after)];
  const removed = [...old].flatMap(([key, object]) => (next.has(key) ? [] : [object]));
  const added = [...next].flatMap(([key, object]) => (old.has(key) ? [] : [object]));
  const kept = [...next].flatMap(([key, object]) =>
    [old.get(key) ?? []].flat().map((was) => ({ before: was, after: object })),
  );
  const hints = successorHints(removed, added);
  return {
    settings,
    clusterScoped,
    versions,
    before: [...old.values()],
    after: [...next.values()],
    removed: removed.map((object) => ({ ...object, hint: hints.get(object) })),
    added,
    kept,
    changed: kept.filter((pair) => !isDeepStrictEqual(pair.before.body, pair.after.body)),
  };
}
