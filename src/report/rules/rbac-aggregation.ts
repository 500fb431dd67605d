import { listAt, mappingAt } from '../../data/access.ts';
import type { Finding } from '../../kube/finding.ts';
import type { KubeObject } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Rule } from '../compare/comparison.ts';
import { dangerousAmong, isRole, permissionsOf, widened } from './rbac-roles.ts';

function aggregationsOf(role: KubeObject | undefined): string[] {
  const joins = Object.entries(mappingAt(role?.body, 'metadata', 'labels')).flatMap(([key, value]) => {
    const name = /\/aggregate-to-(.+)/.exec(key)?.[1];
    return name && value === 'true' ? [`adds its rules to ClusterRole ${name}`] : [];
  });
  const selectors = listAt(role?.body, 'aggregationRule', 'clusterRoleSelectors');
  return [
    ...joins,
    ...selectors.map((selector) => `takes the rules of every role that matches ${JSON.stringify(selector)}`),
  ];
}

/** Aggregation widens access with no rule or binding changing. */
export const rbacAggregation: Rule = (comparison) =>
  arrivals(comparison).flatMap(({ before, after }): Finding[] => {
    const gained = isRole(after)
      ? aggregationsOf(after).filter((aggregation) => !aggregationsOf(before).includes(aggregation))
      : [];
    const what = isSensitive({ before, after }) ? 'is aggregated with more roles' : gained.join(', and ');
    if (gained.length === 0) return [];
    const isDangerous = Boolean(after.body.aggregationRule) || dangerousAmong(permissionsOf(after), [], []).length > 0;
    return [{ ...widened(after.id, `now ${what}`), severity: isDangerous ? 'warning' : 'note' }];
  });
