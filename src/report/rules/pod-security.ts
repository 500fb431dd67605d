import { truncate, unique } from '../../base/collections.ts';
import { textAt } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { isTestHook } from '../../kube/lifecycle/hooks.ts';
import { ENFORCE_LABEL, violationsOf } from '../../kube/pod-security.ts';
import { arrivals, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

function levelAmong(objects: readonly Deployed[], namespace: string): string | undefined {
  const found = objects.filter(({ id }) => id.kind === 'Namespace' && id.name === namespace);
  // If copies of a Namespace disagree on the level, the level that the cluster enforces is unknown.
  const [level, other] = unique(found.map(({ body }) => textAt(body, 'metadata', 'labels', ENFORCE_LABEL)));
  return found.length > 1 && other !== undefined ? undefined : level;
}

function newViolations(before: Deployed | undefined, after: Deployed, level?: string, oldLevel = level): string[] {
  const known = violationsOf(before, oldLevel);
  return unique(violationsOf(after, level)).filter((violation) => !known.includes(violation));
}

/** Whether some level would refuse pods of this change that it admitted before. */
export function mayViolatePodSecurity(comparison: Comparison): boolean {
  return arrivals(comparison).some(({ before, after }) => newViolations(before, after, 'restricted').length > 0);
}

/** The existing namespaces that get another level. */
export function relabelledNamespaces({ changed, before, after }: Comparison): string[] {
  const names = changed.filter((pair) => pair.after.id.kind === 'Namespace').map((pair) => pair.after.id.name);
  return names.filter((name) => levelAmong(before, name) !== levelAmong(after, name));
}

export const podSecurity: Rule = (comparison) => {
  const { before, after, added, kept, cluster } = comparison;
  const neighbours = cluster?.neighbours.filter(({ presence }) => presence !== 'unused') ?? [];
  const namespacesIn = (objects: readonly Deployed[]) => objects.filter(({ id }) => id.kind === 'Namespace');
  const [old, next, others] = [namespacesIn(before), namespacesIn(after), namespacesIn(neighbours)];
  const workloads: { before?: Deployed; after: Deployed }[] = [
    ...added.map((object) => ({ after: object })),
    ...kept,
    ...neighbours.map((object) => ({ before: object, after: object })),
  ];
  return workloads.flatMap((pair): Finding[] => {
    const { id } = pair.after;
    const isOwn = next.some((namespace) => namespace.id.name === id.namespace);
    const level = levelAmong(isOwn ? next : others, id.namespace);
    const oldLevel = isOwn ? (levelAmong(old, id.namespace) ?? 'privileged') : level;
    const violations = isTestHook(pair.after) ? [] : newViolations(pair.before, pair.after, level, oldLevel);
    const what = `gets no new pods, since its namespace enforces the ${level} Pod Security level and ${truncate(violations, 2)}`;
    const remedy = `Set its securityContext to meet that level, or change the namespace's label ${ENFORCE_LABEL}.`;
    return violations.length > 0 ? [warningOn(id, 'pod-security', what, remedy)] : [];
  });
};
