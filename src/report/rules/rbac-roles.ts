import { groupBy, truncate, unique } from '../../base/collections.ts';
import { listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { describeObject, typeOf, type KubeObject, type ObjectId } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

interface Permission {
  verb: string;
  /** Absent for a URL. */
  group?: string;
  resource: string;
  name?: string | undefined;
}

const WRITE = 'create update patch';
const RBAC = 'rbac.authorization.k8s.io';

/** The grants that let their holder read credentials, run code, or widen its own access: verbs, a group and its resources. */
const DANGEROUS: Permission[] = [
  [`get list watch ${WRITE}`, '', 'secrets'],
  ['get create', '', 'pods/exec pods/attach pods/portforward nodes/proxy'],
  [WRITE, '', 'pods pods/ephemeralcontainers serviceaccounts/token persistentvolumes nodes'],
  ['impersonate', '', 'users groups serviceaccounts'],
  [WRITE, 'apps', 'deployments daemonsets statefulsets replicasets'],
  [WRITE, 'batch', 'jobs cronjobs'],
  // A deployer applies whatever its objects name.
  ['create', 'argoproj.io', 'applications applicationsets'],
  ['create', 'kustomize.toolkit.fluxcd.io', 'kustomizations'],
  ['create', 'helm.toolkit.fluxcd.io', 'helmreleases'],
  [`bind escalate ${WRITE}`, RBAC, 'roles clusterroles rolebindings clusterrolebindings'],
  [`delete ${WRITE}`, 'admissionregistration.k8s.io', 'mutatingwebhookconfigurations validatingwebhookconfigurations'],
  ['update patch', 'certificates.k8s.io', 'certificatesigningrequests/approval'],
  ['delete deletecollection', '', 'namespaces persistentvolumeclaims'],
  ['delete deletecollection', 'apiextensions.k8s.io', 'customresourcedefinitions'],
  ['use', 'security.openshift.io', 'securitycontextconstraints'],
].flatMap(([verbs = '', group = '', resources = '']) =>
  verbs.split(' ').flatMap((verb) => resources.split(' ').map((resource) => ({ verb, group, resource }))),
);

/** Verbs that give the same power. */
const EQUAL_VERBS = [
  ['list', 'watch'],
  ['update', 'patch'],
];

export function isRole({ id }: KubeObject): boolean {
  return /^rbac\.authorization\.k8s\.io\/(Cluster)?Role$/.test(typeOf(id));
}

export function widened(id: ObjectId, what: string, field?: string): Finding {
  return warningOn(
    id,
    'rbac-widened',
    what,
    'This can expose credentials or run code. If you do not want that, take it out with a value or a patch.',
    field,
  );
}

export function permissionsOf(role: KubeObject | undefined): Permission[] {
  return listAt(role?.body, 'rules').flatMap((rule) => {
    const names = textsAt(rule, 'resourceNames');
    const things = textsAt(rule, 'apiGroups').flatMap((group) =>
      textsAt(rule, 'resources').flatMap((resource) =>
        (names.length > 0 ? names : [undefined]).map((name) => ({ group, resource, name })),
      ),
    );
    const urls = textsAt(rule, 'nonResourceURLs').map((resource) => ({ resource }));
    return [...things, ...urls].flatMap((thing) => textsAt(rule, 'verbs').map((verb) => ({ ...thing, verb })));
  });
}

function covers(held: Permission, wanted: Permission): boolean {
  if (held.verb !== '*' && held.verb !== wanted.verb) return false;
  if (held.group === undefined || wanted.group === undefined) {
    const isBelow = held.resource.endsWith('*') && wanted.resource.startsWith(held.resource.slice(0, -1));
    return held.group === wanted.group && (held.resource === wanted.resource || isBelow);
  }
  const resources = ['*', wanted.resource, wanted.resource.replace(/^[^/]*\//, '*/')];
  return (
    ['*', wanted.group].includes(held.group) &&
    resources.includes(held.resource) &&
    (held.name === undefined || held.name === wanted.name)
  );
}

/** `get, list on pods, services; * on applications.argoproj.io`. */
function describe(permissions: readonly Permission[], most: number): string {
  const typeName = ({ group, resource }: Permission): string =>
    resource.replace(/^[^/]+/, (plain) => (group ? `${plain}.${group}` : plain));
  const named = groupBy(
    permissions.filter(({ name }) => name),
    (permission) => `${typeName(permission)} ${permission.verb}`,
  );
  const nameOf = (permission: Permission): string => {
    const names =
      permission.name && named.get(`${typeName(permission)} ${permission.verb}`)?.map(({ name = '' }) => name);
    return typeName(permission) + (names ? ` named ${truncate(unique(names), Math.ceil(most / 6))}` : '');
  };
  const resources = [...groupBy(permissions, nameOf)];
  const byVerbs = groupBy(resources.slice(0, most), ([, held]) =>
    unique(held.map(({ verb }) => verb))
      .sort()
      .join(', '),
  );
  const names = (group: typeof resources): string[] => group.map(([name]) => name);
  const text = [...byVerbs].map(([verbs, group]) => `${verbs} on ${truncate(names(group), most)}`).join('; ');
  return resources.length > most ? `${text}; and verbs on ${resources.length - most} more resources` : text;
}

/** The dangerous powers in a permission. With `resourceNames`, the addon is taken to manage its own objects. */
function powersIn(permission: Permission): Permission[] {
  const { name, resource, verb } = permission;
  if (verb === 'use' && /^(nonroot|restricted)/.test(name ?? '')) return [];
  if (name !== undefined && !/^(bind|escalate|impersonate|use)$/.test(verb) && resource !== 'serviceaccounts/token') {
    return [];
  }
  return DANGEROUS.map((power) => ({ ...power, name })).filter((power) => covers(permission, power));
}

function holds(held: readonly Permission[], power: Permission): boolean {
  const verbs = EQUAL_VERBS.find((equal) => equal.includes(power.verb)) ?? [power.verb];
  const isImplied = power.verb === 'get' && power.resource === 'secrets';
  return [...verbs, ...(isImplied ? ['list'] : [])].some((verb) => held.some((own) => covers(own, { ...power, verb })));
}

function isAggregated({ body }: KubeObject, objects: readonly KubeObject[]): boolean {
  const selectors = objects.flatMap((object) => listAt(object.body, 'aggregationRule', 'clusterRoleSelectors'));
  const selected = selectors.flatMap((selector) => Object.keys(mappingAt(selector, 'matchLabels')));
  return Object.keys(mappingAt(body, 'metadata', 'labels')).some(
    (key) => key.includes('/aggregate-to-') || selected.includes(key),
  );
}

/** A subject of a binding, and the namespace in which it has the role. A ClusterRoleBinding has none. */
export interface Holder {
  subject: string;
  scope: string | undefined;
}

export function holdersIn({ id, body }: KubeObject): Holder[] {
  return (typeOf(id).startsWith(`${RBAC}/`) ? listAt(body, 'subjects') : []).map((subject) => {
    const kind = textAt(subject, 'kind') ?? '';
    const namespace = kind === 'ServiceAccount' ? (textAt(subject, 'namespace') ?? id.namespace) : '';
    const name = textAt(subject, 'name') ?? '';
    return {
      subject: describeObject({ group: '', kind, namespace, name }),
      scope: id.kind === 'RoleBinding' ? id.namespace : undefined,
    };
  });
}

export function binds({ id, body }: KubeObject, role: KubeObject): boolean {
  const isNamed = textAt(body, 'roleRef', 'name') === role.id.name && textAt(body, 'roleRef', 'kind') === role.id.kind;
  return isNamed && (role.id.kind === 'ClusterRole' || id.namespace === role.id.namespace);
}

function holdersOf(role: KubeObject, objects: readonly KubeObject[]): Holder[] {
  return objects.filter((binding) => binds(binding, role)).flatMap(holdersIn);
}

const includesHolder = (holders: readonly Holder[], { subject, scope }: Holder): boolean =>
  holders.some((other) => other.subject === subject && (other.scope === undefined || other.scope === scope));

/** Those of the permissions that give one of the holders a dangerous power which it had through no role before. */
export function dangerousAmong(
  permissions: readonly Permission[],
  holders: readonly Holder[],
  before: readonly KubeObject[],
  own: readonly Permission[] = [],
): Permission[] {
  const powerful = permissions.filter((permission) => !powersIn(permission).every((power) => holds(own, power)));
  if (holders.length === 0 || powerful.length === 0) return powerful;
  const roles = before.filter(isRole).map((role) => ({ role, holders: holdersOf(role, before) }));
  const held = holders.map((holder) =>
    roles.flatMap((old) => (includesHolder(old.holders, holder) ? permissionsOf(old.role) : [])),
  );
  return powerful.filter((permission) => held.some((had) => !powersIn(permission).every((power) => holds(had, power))));
}

/** The removed role that all holders of a new role had. Renaming a role gives nobody more access. */
function predecessorOf(role: Deployed, { before, after, removed }: Comparison): Deployed | undefined {
  const holders = holdersOf(role, after);
  const candidates = holders.length > 0 ? removed.filter(isRole) : [];
  return candidates.find((old) => holders.every((holder) => includesHolder(holdersOf(old, before), holder)));
}

export const rbacRoles: Rule = (comparison) =>
  arrivals(comparison)
    .filter(({ after }) => isRole(after))
    .flatMap(({ before: own, after }): Finding[] => {
      const before = own ?? predecessorOf(after, comparison);
      const [old, next] = [permissionsOf(before), permissionsOf(after)];
      const beyond = (some: Permission[], others: Permission[]): Permission[] =>
        some.filter((wanted) => !others.some((held) => covers(held, wanted)));
      const [gained, lost] = [beyond(next, old), own ? beyond(old, next) : []];
      const list = (permissions: Permission[], most: number): string =>
        isSensitive({ before, after })
          ? 'permissions'
          : describe(permissions, comparison.settings.verbose ? Infinity : most);
      // A role that is aggregated has holders that no binding in the render shows.
      const holders = isAggregated(after, comparison.after) ? [] : holdersOf(after, comparison.after);
      const dangerous = dangerousAmong(gained, holders, comparison.before, old);
      const severity = dangerous.length > 0 ? 'warning' : 'note';
      const shown = list(dangerous.length > 0 && !comparison.settings.verbose ? dangerous : gained, 12);
      const gain = widened(after.id, `${before ? 'gains' : 'is new, with'} ${shown}`, 'rules');
      const remedy = 'Check your own workloads that are bound to this role.';
      const loss = warningOn(after.id, 'rbac-narrowed', `loses ${list(lost, 4)}`, remedy, 'rules');
      return [
        ...(gained.length > 0 ? [{ ...gain, severity } as const] : []),
        ...(lost.length > 0 ? [{ ...loss, severity: 'note' } as const] : []),
      ];
    });
