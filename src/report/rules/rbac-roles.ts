import { groupBy, truncate, unique } from '../../base/collections.ts';
import { listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, typeOf, type KubeObject, type ObjectId } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

interface Permission {
  verb: string;
  /** Absent for a URL. */
  group?: string;
  resource: string;
  name?: string | undefined;
}

/** These resources allow privilege escalation, so they are listed first. */
const SENSITIVE = /^(\*|secrets|pods\/exec|nodes\/proxy|serviceaccounts\/token|(cluster)?role(binding)?s)\b|^\*/;

/** Reading these shows how the cluster is laid out, and nothing that a workload keeps. */
const LAYOUT = [
  '/namespaces',
  '/nodes',
  '/services',
  '/endpoints',
  '/events',
  'discovery.k8s.io/endpointslices',
  'networking.k8s.io/ingressclasses',
  'storage.k8s.io/storageclasses',
  'apiextensions.k8s.io/customresourcedefinitions',
];

export function isRole({ id }: KubeObject): boolean {
  return /^rbac\.authorization\.k8s\.io\/(Cluster)?Role$/.test(typeOf(id));
}

export function widened(id: ObjectId, what: string, field?: string): Finding {
  return warningOn(id, 'rbac-widened', what, 'Check that the addon needs this access.', field);
}

function permissionsOf(role: KubeObject | undefined): Permission[] {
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
    (one) => `${typeName(one)} ${one.verb}`,
  );
  const nameOf = (one: Permission): string => {
    const names = one.name && named.get(`${typeName(one)} ${one.verb}`)?.map(({ name = '' }) => name);
    return typeName(one) + (names ? ` named ${truncate(unique(names), Math.ceil(most / 6))}` : '');
  };
  const resources = [...groupBy(permissions, nameOf)].sort(
    ([a], [b]) => Number(SENSITIVE.test(b)) - Number(SENSITIVE.test(a)),
  );
  const byVerbs = groupBy(resources.slice(0, most), ([, held]) =>
    unique(held.map(({ verb }) => verb))
      .sort()
      .join(', '),
  );
  const names = (group: typeof resources): string[] => group.map(([name]) => name);
  const text = [...byVerbs].map(([verbs, group]) => `${verbs} on ${truncate(names(group), most)}`).join('; ');
  return resources.length > most ? `${text}; and verbs on ${resources.length - most} more resources` : text;
}

/**
 * Whether every controller needs such a permission: to read the cluster's layout, record events, elect a leader in its
 * namespace, read or report on its own kinds, and manage a kind that comes with this change.
 */
function isRoutine({ verb, group, resource }: Permission, role: Deployed, comparison: Comparison): boolean {
  const { before, after, skipped } = comparison;
  const [plural, subresource] = resource.split('/');
  const defines = ({ id }: KubeObject): boolean => id.name === `${plural}.${group}` && typeOf(id) === CRD;
  const isOwn = after.some(defines) || skipped.some((one) => defines(one.after));
  if (isOwn && !before.some(defines) && !isAggregated(role, after)) return true;
  if (/^(events\.k8s\.io)?\/events$/.test(`${group}/${resource}`) && /^(create|patch|update)$/.test(verb)) return true;
  if (role.id.kind === 'Role' && `${group}/${resource}` === 'coordination.k8s.io/leases') return true;
  const reads = ['get', 'list', 'watch'].includes(verb);
  return isOwn ? reads || subresource === 'status' : reads && LAYOUT.includes(`${group}/${resource}`);
}

function isAggregated({ body }: KubeObject, objects: readonly KubeObject[]): boolean {
  const selectors = objects.flatMap((object) => listAt(object.body, 'aggregationRule', 'clusterRoleSelectors'));
  const selected = selectors.flatMap((selector) => Object.keys(mappingAt(selector, 'matchLabels')));
  return Object.keys(mappingAt(body, 'metadata', 'labels')).some(
    (key) => key.includes('/aggregate-to-') || selected.includes(key),
  );
}

/** Who holds the role, and where. */
function holdersOf(role: KubeObject, objects: readonly KubeObject[]): string[] {
  return objects
    .filter(
      ({ body }) =>
        textAt(body, 'roleRef', 'kind') === role.id.kind && textAt(body, 'roleRef', 'name') === role.id.name,
    )
    .filter(({ id }) => role.id.kind === 'ClusterRole' || id.namespace === role.id.namespace)
    .flatMap(({ id, body }) =>
      listAt(body, 'subjects').map((subject) =>
        JSON.stringify([id.kind, id.namespace, ...['kind', 'namespace', 'name'].map((key) => textAt(subject, key))]),
      ),
    );
}

/** The removed role that all holders of a new role had. Renaming a role gives nobody more access. */
function predecessorOf(role: Deployed, { before, after, removed }: Comparison): Deployed | undefined {
  const holders = holdersOf(role, after);
  const candidates = holders.length > 0 ? removed.filter(isRole) : [];
  return candidates.find((old) => holders.every((holder) => holdersOf(old, before).includes(holder)));
}

/** Whether every holder of the role had these permissions before, through other roles. */
function wereHeld(permissions: readonly Permission[], role: Deployed, { before, after }: Comparison): boolean {
  const holders = holdersOf(role, after);
  // A role that is aggregated has holders that no binding in the render shows.
  if (holders.length === 0 || isAggregated(role, after)) return false;
  const roles = before.filter(isRole).map((old) => ({ old, holders: holdersOf(old, before) }));
  return holders.every((holder) => {
    const held = roles.flatMap((role) => (role.holders.includes(holder) ? permissionsOf(role.old) : []));
    return permissions.every((wanted) => held.some((one) => covers(one, wanted)));
  });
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
      const gain = widened(after.id, `${before ? 'gains' : 'is new, with'} ${list(gained, 12)}`, 'rules');
      const notable = gained.filter((one) => !isRoutine(one, after, comparison));
      const severity = notable.length === 0 || wereHeld(notable, after, comparison) ? 'note' : 'warning';
      const remedy = 'Check your own workloads that are bound to this role.';
      const loss = warningOn(after.id, 'rbac-narrowed', `loses ${list(lost, 4)}`, remedy, 'rules');
      return [
        ...(gained.length > 0 ? [{ ...gain, severity } as const] : []),
        ...(lost.length > 0 ? [{ ...loss, severity: 'note' } as const] : []),
      ];
    });
