import { truncate } from '../../base/collections.ts';
import { textAt } from '../../data/access.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObject, type KubeObject } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Rule } from '../compare/comparison.ts';
import { binds, dangerousAmong, holdersIn, isRole, permissionsOf, widened } from './rbac-roles.ts';

/** Kubernetes' own roles that read no credentials and change nothing. Any other that the render lacks may do anything. */
const HARMLESS_ROLES =
  / (view|system:(auth-delegator|discovery|monitoring)|extension-apiserver-authentication-reader)$/;

function roleOf({ body }: KubeObject): string {
  return `${textAt(body, 'roleRef', 'kind')} ${textAt(body, 'roleRef', 'name')}`;
}

/** Each subject of a binding, keyed by the subject, the role and the scope of the grant. */
function grantsOf(binding: KubeObject): [key: string, subject: string][] {
  return holdersIn(binding).map(({ subject, scope }) => [JSON.stringify([subject, roleOf(binding), scope]), subject]);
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
    const role = comparison.after.find((object) => isRole(object) && binds(after, object));
    const holders = holdersIn(after).filter(({ subject }) => subjects.includes(subject));
    const isDangerous = role
      ? Boolean(role.body.aggregationRule) || dangerousAmong(permissionsOf(role), holders, comparison.before).length > 0
      : !HARMLESS_ROLES.test(roleOf(after));
    const isPublic = subjects.some((subject) => /system:(unauthenticated|anonymous)/.test(subject));
    return [
      { ...widened(after.id, `gives ${what}`, 'subjects'), severity: isDangerous || isPublic ? 'warning' : 'note' },
    ];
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
