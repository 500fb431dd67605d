import { isDeepStrictEqual } from 'node:util';
import { distance } from 'fastest-levenshtein';
import { groupBy } from '../../base/collections.ts';
import { describeObject, type KubeObject } from '../../kube/identity.ts';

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
export function successorHints(removed: readonly KubeObject[], added: readonly KubeObject[]): Map<KubeObject, string> {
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
    const rivals = byOld.get(old)?.filter((one) => one.score >= score && !taken.has(one.next)) ?? [];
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
