// Policies that start to refuse what was allowed.
import { groupBy, truncate } from '../../base/collections.ts';
import { at, listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { describeObjects, typeOf } from '../../kube/identity.ts';
import { matchesSelector, podTemplateOf } from '../../kube/pods.ts';
import { mayShareNamespace } from '../../kube/references.ts';
import { arrivals, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

const PEERS = { Ingress: 'from', Egress: 'to' } as const;
type Direction = keyof typeof PEERS;

const policiesAmong = (objects: readonly Deployed[]) =>
  objects.filter(({ id }) => typeOf(id) === 'networking.k8s.io/NetworkPolicy');

function governs({ body }: Deployed, direction: Direction): boolean {
  const types = textsAt(body, 'spec', 'policyTypes');
  return types.length > 0
    ? types.includes(direction)
    : direction === 'Ingress' || listAt(body, 'spec', 'egress').length > 0;
}

function allowsAll({ body }: Deployed, direction: Direction): boolean {
  const isOpen = (rule: unknown) => ['ports', PEERS[direction]].every((key) => listAt(rule, key).length === 0);
  return listAt(body, 'spec', direction.toLowerCase()).some(isOpen);
}

function selects(policy: Deployed, workload: Deployed): boolean {
  const pod = podTemplateOf(workload);
  const selector = at(policy.body, 'spec', 'podSelector');
  return (
    pod !== undefined &&
    mayShareNamespace(policy.id, workload.id) &&
    matchesSelector(selector, mappingAt(pod, 'metadata', 'labels'))
  );
}

/** Policies add up: pods are limited once one selects them, unless another allows everything. */
function limiterOf(workload: Deployed, policies: readonly Deployed[], direction: Direction): Deployed | undefined {
  const own = policies.filter((policy) => governs(policy, direction) && selects(policy, workload));
  return own.some((policy) => allowsAll(policy, direction)) ? undefined : own[0];
}

function networkPolicies({ before, after, kept, added, cluster }: Comparison): Finding[] {
  const others = cluster?.neighbours.filter(({ presence }) => presence !== 'unused') ?? [];
  const [old, next] = [policiesAmong([...before, ...others]), policiesAmong([...after, ...others])];
  if (next.length === 0) return [];
  const running = [...kept, ...others.map((object) => ({ before: object, after: object }))];
  const limits = (['Ingress', 'Egress'] as const).flatMap((direction) => {
    const known = running.flatMap((pair) => {
      const policy = limiterOf(pair.after, next, direction);
      return policy && !limiterOf(pair.before, old, direction) ? [{ policy, direction, pods: [pair.after] }] : [];
    });
    // A policy that selects no rendered pod is assumed to be for pods that another deployment runs.
    const unknown = policiesAmong(added)
      .filter((policy) => governs(policy, direction) && !allowsAll(policy, direction))
      .filter((policy) => ![...after, ...others].some((workload) => selects(policy, workload)))
      .filter(({ id }) => !old.some((other) => other.id.namespace === id.namespace && governs(other, direction)))
      .filter(() => before.length > 0 || !after.some(podTemplateOf));
    return [...known, ...unknown.map((policy) => ({ policy, direction, pods: [] }))];
  });
  return [...groupBy(limits, ({ policy }) => policy)].map(([policy, own]) => {
    const directions = [...groupBy(own, ({ direction }) => direction.toLowerCase()).keys()].join(' and ');
    const pods = describeObjects([...new Set(own.flatMap((limit) => limit.pods))], 3) || 'the pods that it selects';
    const remedy = 'Check that it allows all the traffic that those pods have today, or turn it off.';
    return warningOn(policy.id, 'new-policy', `starts to limit the ${directions} of ${pods}`, remedy);
  });
}

/** Whether the object makes an admission controller deny requests, where it could also only audit them. */
function denies(object: Deployed | undefined): boolean {
  const [type, spec] = [object ? typeOf(object.id) : '', object?.body.spec];
  if (/\/ValidatingAdmissionPolicyBinding$|kyverno\.io\/\w*ValidatingPolicy$/.test(type)) {
    return textsAt(spec, 'validationActions').includes('Deny');
  }
  if (type.startsWith('constraints.gatekeeper.sh/')) return (textAt(spec, 'enforcementAction') ?? 'deny') === 'deny';
  const actions = [
    at(spec, 'validationFailureAction'),
    ...listAt(spec, 'rules').map((rule) => at(rule, 'validate', 'failureAction')),
  ];
  return type.startsWith('kyverno.io/') && actions.some((action) => /^enforce$/i.test(textAt(action) ?? ''));
}

function admissionPolicies(comparison: Comparison): Finding[] {
  const remedy = 'Check that your objects pass it, and that a rollback would. Or have it only audit at first.';
  return arrivals(comparison).flatMap(({ before, after }) => {
    const policyName = textAt(after.body, 'spec', 'policyName');
    const isRenamed = comparison.removed.some(
      (old) => policyName && denies(old) && textAt(old.body, 'spec', 'policyName') === policyName,
    );
    if (!denies(after) || denies(before) || isRenamed) return [];
    const policy = comparison.after.find(({ id }) => id.kind === 'ValidatingAdmissionPolicy' && id.name === policyName);
    const resources = listAt(policy?.body, 'spec', 'matchConstraints', 'resourceRules').flatMap((rule) =>
      textsAt(rule, 'resources'),
    );
    return [
      warningOn(
        after.id,
        'new-policy',
        `starts to deny requests${resources[0] ? ` for ${truncate(resources, 3)}` : ''}`,
        remedy,
      ),
    ];
  });
}

export const newPolicies: Rule = (comparison) => [...networkPolicies(comparison), ...admissionPolicies(comparison)];
