import { groupBy } from '../../base/collections.ts';
import { at, listAt, textAt, textsAt } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import type { KubeObject } from '../../kube/identity.ts';
import { containersOf, podSpecsOf } from '../../kube/pods.ts';
import { arrivals, isSensitive, type Rule } from '../compare/comparison.ts';

/** Lists a privilege once for each container or pod that has it. */
function privilegesOf(object: KubeObject | undefined): string[] {
  const pods = podSpecsOf(object?.body);
  const contexts = [...pods, ...containersOf(object?.body)].map((holder) => holder.securityContext);
  return [
    ...contexts.flatMap((context) =>
      ['privileged', 'allowPrivilegeEscalation'].filter((flag) => at(context, flag) === true),
    ),
    ...contexts.flatMap((context) => (at(context, 'runAsUser') === 0 ? ['runAsUser 0'] : [])),
    // Even the restricted Pod Security Standard allows this one.
    ...contexts.flatMap((context) =>
      textsAt(context, 'capabilities', 'add')
        .filter((name) => name !== 'NET_BIND_SERVICE')
        .map((name) => `capability ${name}`),
    ),
    ...pods.flatMap((pod) => ['hostNetwork', 'hostPID', 'hostIPC'].filter((flag) => pod[flag] === true)),
    ...pods
      .flatMap((pod) => listAt(pod, 'volumes').flatMap((volume) => textAt(volume, 'hostPath', 'path') ?? []))
      .map((path) => `hostPath ${path}`),
    // On the host's network, every port is a host port whether or not it is declared.
    ...(pods.some((pod) => pod.hostNetwork === true) ? [] : containersOf(object?.body))
      .flatMap((container) => listAt(container, 'ports').map((port) => Number(at(port, 'hostPort'))))
      .flatMap((port) => (port > 0 ? [`hostPort ${port}`] : [])),
  ];
}

export const privileged: Rule = (comparison) =>
  arrivals(comparison).flatMap(({ before, after }): Finding[] => {
    const had = groupBy(privilegesOf(before), String);
    const gained = [...groupBy(privilegesOf(after), String)].flatMap(([privilege, { length }]) => {
      const earlier = had.get(privilege)?.length ?? 0;
      return length > earlier ? [earlier > 0 ? `${privilege} in more places` : privilege] : [];
    });
    if (gained.length === 0) return [];
    const remedy = "Check that you want this, and that the namespace's Pod Security level admits it.";
    const what = isSensitive({ before, after }) ? 'more privileges' : gained.join(', ');
    return [warningOn(after.id, 'privileged', `now runs with ${what}`, remedy)];
  });
