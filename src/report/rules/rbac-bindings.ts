import { truncate } from '../../base/collections.ts';
import { listAt, textAt } from '../../data/access.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObject, typeOf, type KubeObject } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Rule } from '../compare/comparison.ts';
import { isRole, widened } from './rbac-roles.ts';

function roleOf({ body }: KubeObject): string {
  return `${textAt(body, 'roleRef', 'kind')} ${textAt(body, 'roleRef', 'name')}`;
}

/** Each subject of a binding, keyed by the subject, the role and the scope of the grant. */
function grantsOf(binding: KubeObject): [key: string, subject: string][] {
  if (!/^rbac\.authorization\.k8s\.io\/(Cluster)?RoleBinding$/.test(typeOf(binding.id))) return [];
  return listAt(binding.body, 'subjects').map((subject) => {
    const kind = textAt(subject, 'kind') ?? '';
    const namespace = kind === 'ServiceAccount' ? (textAt(subject, 'namespace') ?? binding.id.namespace) : '';
    const who = describeObject({ group: '', kind, namespace, name: textAt(subject, 'name') ?? '' });
    return [JSON.stringify([who, roleOf(binding), binding.id.kind, binding.id.namespace]), who];
  });
}

/** A binding widens access with no role changing, as when it names cluster-admin. */
export const rbacBindings: Rule = (comparison) => {
  const granted = new Set(comparison.before.flatMap(grantsOf).map(([key]) => key));
  const newRoles = new Set(comparison.added.filter(isRole).map(({ id }) => `${id.kind} ${id.name}`));
  return arrivals(comparison).flatMap(({ before, after }): Finding[] => {
    const subjects = grantsOf(after).flatMap(([key, who]) => (granted.has(key) ? [] : [who]));
    // A new role is already reported with its rules, so its binding matters only for users and groups.
    const isCovered = newRoles.has(roleOf(after)) && subjects.every((who) => who.startsWith('ServiceAccount '));
    if (subjects.length === 0 || isCovered) return [];
    const what = isSensitive({ before, after })
      ? 'a role to a new subject'
      : `${roleOf(after)} to ${truncate(subjects)}`;
    return [widened(after.id, `gives ${what}`, 'subjects')];
  });
};

export const rbacUnbound: Rule = ({ after: all, changed }) => {
  const granted = new Set(all.flatMap(grantsOf).map(([key]) => key));
  return changed.flatMap(({ before, after }): Finding[] => {
    const subjects = grantsOf(before).flatMap(([key, who]) => (granted.has(key) ? [] : [who]));
    if (subjects.length === 0) return [];
    const what = isSensitive({ before, after })
      ? 'a role from a subject'
      : `${roleOf(before)} from ${truncate(subjects)}`;
    const message = `${describeObject(before.id)} takes ${what}.`;
    const remedy = 'Check your own workloads that run as these subjects.';
    return [{ rule: 'rbac-narrowed', severity: 'note', object: before.id, field: 'subjects', message, remedy }];
  });
};
